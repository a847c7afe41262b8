/* fingerprint.h - 16 bytes that tell whether a file has changed, and in which sector.
 *
 * They are two sums of its sectors' hashes, the second weighted by the sector's number. So they can
 * be carried on as the file grows, and if one sector differs, the second sum is off by that
 * sector's number times as much as the first.
 */
#pragma once

#include "base/cursor.h"
#include "base/file.h"

/* The unit that a disk writes, and so may tear. Also the alignment that direct writes need. */
#define SECTOR_BYTES 4096

/* Zero is that of no bytes. */
struct fingerprint {
    uint64_t sum;
    uint64_t weighted_sum;
};

/* The offset is that of a sector. Only the file's last bytes may end inside one. */
void fingerprint_add(struct fingerprint *p, uint64_t offset, struct span bytes);
/* Reads so much of the file. `hint` is the way out if it differs. */
MUST_USE bool fingerprint_check(struct fingerprint p, const struct file *f, uint64_t size_bytes,
                                const char *hint, struct error *err);

void fingerprint_save(struct fingerprint p, struct buffer *to);
struct fingerprint fingerprint_load(struct cursor *from);
