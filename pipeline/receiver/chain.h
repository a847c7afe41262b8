/* chain.h - a run of numbered files, of which only the last, the attached receiver, still grows.
 * A detached one is complete, synced, and never changed again. shelf.h gives their names.
 *
 * A change of receiver rides on its owner's checkpoint. chain_review() decides on it, if the
 * pre-change exit agrees; chain_save() syncs the file and records the intent; and once that record
 * is durable, chain_confirm() renames and runs the post-change exit. The intent stands until the
 * next checkpoint, so opening the chain after a crash finishes the rename and runs the exit again.
 *
 * Threads:   a chain belongs to one, which its exits keep waiting.
 * Invariant: no receiver is empty; the next file is created by the first bytes for it.
 */
#pragma once

#include "base/writer.h"
#include "pipeline/receiver/rules.h"

struct chain;

/* A file that a checkpoint vouches for. */
struct stored_file {
    char *path;
    uint64_t number;   /* In its chain; 0 for a file that stands alone. */
    bool starts_chain; /* It is the oldest of its chain that is there. */
    bool is_attached;
    struct file_extent extent; /* If it is attached. Points into the state. */
};

typedef LIST(struct stored_file) stored_files;

void stored_files_free(stored_files *files);

struct chain_conf {
    const char *folder;
    const char *name;
    const char *extension;
    const struct chain_rules *rules; /* Must outlive the chain. */
    bool compressed;           /* Its files are .zst streams. Sizes count what goes into them. */
    unsigned compressor_count; /* Threads for that; there are at least two. */
    bool holds_back;           /* Nothing is deleted until chain_keep_from() says what may be. */
    bool sealed;               /* Its files get fingerprints, for want of checksums of their own. */
    /* If set, opening changes nothing, but adds the chain's files to this, oldest first. Their
     * contents are not looked at, and the chain takes no bytes. */
    stored_files *survey;
    struct shelf_listing *listing; /* Or NULL. It must outlive the chain. */
};

/* What may still be appended before a change is due. */
struct chain_room {
    uint64_t bytes;
    uint64_t entries;
};

/* What chain_review() asks of the owner. It only ever adds to these, so one serves many chains. */
struct chain_wishes {
    bool checkpoint;       /* Before anything more is appended. */
    bool vetoed;           /* The change that was asked for was prevented. */
    int64_t review_micros; /* The next review, by clock_steady_micros(); 0 for no hurry. */
};

/* `state` is what chain_save() last gave, or empty for a new chain. To be opened again, a chain
 * must be saved before its first bytes: a file that the state does not lead to is someone's data.
 * NULL on error. */
struct chain *chain_open(const struct chain_conf *conf, struct span state, struct error *err);
void chain_close(struct chain *c); /* Accepts NULL. */

uint64_t chain_attached_number(const struct chain *c);
uint64_t chain_attached_bytes(const struct chain *c);
struct chain_room chain_room(const struct chain *c);
/* `entries` are the messages that these bytes hold, or will: they count towards the sequence. */
MUST_USE bool chain_append(struct chain *c, struct span bytes, uint64_t entries, struct error *err);
/* Receivers from this number on are still needed, and are never deleted. */
void chain_keep_from(struct chain *c, uint64_t number);

/* Call between units. Decides on a change if one is due or `asked` for, and deletes what is due. */
MUST_USE bool chain_review(struct chain *c, enum change_reason asked, struct chain_wishes *wishes,
                           struct error *err);
/* Decides on a change that no exit can prevent: what comes next cannot go in the same file. */
void chain_insist(struct chain *c, struct chain_wishes *wishes);
bool chain_is_changing(const struct chain *c);  /* The next chain_confirm() detaches a receiver. */
bool chain_awaits_retry(const struct chain *c); /* An exit has prevented a change. */
MUST_USE bool chain_save(struct chain *c, struct buffer *state, struct error *err);
MUST_USE bool chain_confirm(struct chain *c, struct error *err);
