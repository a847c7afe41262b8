/* retained.h - a logstream receiver: blocks that are kept for replay. docs/formats.md has more.
 *
 *     head | label | block | label | block ...
 *
 * Heads and labels are small and not compressed, so a position is found without expanding anything.
 * To zstd they are skippable frames.
 *
 * Threads: a file that is being read belongs to one.
 */
#pragma once

#include "pipeline/receiver/frame.h"

#define RETAINED_NAME "logstream"
#define RETAINED_EXTENSION "rcv"

struct retained_head {
    uint64_t number;
    /* The receiver holds what follows this: the last change of the previous one, unless the chain
     * starts, or starts again, here. */
    struct position after;
    char previous[64]; /* The previous receiver's name, or "". */
};

struct retained_label {
    struct position last;
    uint32_t change_count;
    bool ends_inside_unit;
    uint64_t block_offset; /* Not stored. */
};

void retained_add_head(struct buffer *to, uint64_t number, const struct position *after);
/* For the block that frame_compress() has made this frame of. */
void retained_add_label(struct buffer *to, const struct block *b, size_t frame_bytes);

/* Zero is closed. */
struct retained_file {
    struct file file;
    struct retained_head head;
    bool is_attached; /* So it may end anywhere. */
    uint64_t size_bytes;
    uint64_t offset; /* Of the next label. It may be set back to an earlier value. */
    struct frame_codec codec;
};

enum retained_result { RETAINED_FOUND, RETAINED_END, RETAINED_FAILED };

bool retained_has_magic(const char *path); /* False for anything but a regular file. */
/* Appends the paths of the receivers in a folder, oldest first. */
MUST_USE bool retained_list(const char *folder, path_list *paths, struct error *err);

/* Follows a receiver that has been detached since it was listed. RETAINED_END is for an attached
 * one that has no head yet. Close it whatever the result. */
enum retained_result retained_open(struct retained_file *f, const char *path, struct error *err);
void retained_close(struct retained_file *f);
/* Reads the next label, and moves past its block. */
enum retained_result retained_next(struct retained_file *f, struct retained_label *label,
                                   struct error *err);
/* A new block, whose structure is checked; or NULL on error. */
struct block *retained_block(struct retained_file *f, const struct retained_label *label,
                             struct pool *pool, struct error *err);
