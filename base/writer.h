/* writer.h - appends to one file as fast as the disk goes, and resumes it after a crash.
 *
 * Bytes gather in one of two buffers while the other is written through the I/O queue, past the
 * page cache. Only one write is in flight, so someone who follows the file never sees a hole.
 *
 * Threads: a writer belongs to one. After any failure it is good only for closing.
 */
#pragma once

#include "base/fingerprint.h"

struct writer;

/* What a checkpoint records of a file. A later append rewrites the last, partial sector, and a
 * power cut may garble it then, so that is recorded too. The whole sector before it tells the file
 * from one that was edited or replaced, which must not be cut. */
struct file_extent {
    uint64_t size_bytes;
    struct span tail;
    uint64_t sector_checksum;
    bool has_fingerprint;
    struct fingerprint fingerprint; /* Of all before the tail. */
};

/* Nothing may be stored after it, since the fingerprint is there only if more bytes are. */
void file_extent_save(struct file_extent extent, struct buffer *to);
struct file_extent file_extent_load(struct cursor *from);
/* Refuses what writer_resume() would, and reads a file of any size. Changes nothing. */
MUST_USE bool file_extent_check(struct file_extent extent, const char *path, struct error *err);

/* An empty file, by FILE_CREATE or FILE_OVERWRITE. NULL on error. */
struct writer *writer_create(const char *path, enum file_mode mode, struct error *err);
/* Call before the first append. A file that is resumed goes on as it began. */
void writer_keep_fingerprint(struct writer *w);
/* Waits for any write that a killed process left in flight, cuts the file back to the extent, and
 * goes on from there. NULL on error. */
struct writer *writer_resume(const char *path, struct file_extent extent, struct error *err);
void writer_close(struct writer *w); /* Accepts NULL. Drops what was not flushed. */

MUST_USE bool writer_append(struct writer *w, struct span bytes, struct error *err);
/* Makes all of it durable, and the file's name too. Does nothing to a pipe or a device. */
MUST_USE bool writer_sync(struct writer *w, struct error *err);
/* Valid until the next append. */
struct file_extent writer_extent(const struct writer *w);
