/* chain.h - a run of numbered files, of which only the last, the attached receiver, still grows.
 *
 *     FOLDER/NAME.0000000001.EXTENSION        detached: complete, synced, never changed again
 *     FOLDER/NAME.0000000002.EXTENSION.open   attached
 *
 * A change of receiver rides on its owner's checkpoint: chain_review() decides on it,
 * chain_save() syncs the file and records the intent, and once that record is durable
 * chain_confirm() renames. Opening the chain again cuts the attached file back to the record and
 * finishes the rename.
 *
 * Threads:   a chain belongs to one.
 * Invariant: no receiver is empty; the next file is created by the first bytes for it.
 */
#pragma once

#include "base/writer.h"

struct chain;

enum change_reason {
    REASON_NONE,
    REASON_SIZE,
    REASON_SWITCH,
    REASON_COMMAND,
    REASON_STOP,
};

struct chain_rules {
    uint64_t change_bytes;
};

struct chain_conf {
    const char *folder;
    const char *name;
    const char *extension;
    const struct chain_rules *rules; /* Must outlive the chain. */
};

/* `state` is what chain_save() last gave, or empty for a new chain. NULL on error. */
struct chain *chain_open(const struct chain_conf *conf, struct span state, struct error *err);
void chain_close(struct chain *c); /* Accepts NULL. */

uint64_t chain_attached_bytes(const struct chain *c);
/* What may still be appended before a change is due. */
uint64_t chain_room_bytes(const struct chain *c);
MUST_USE bool chain_append(struct chain *c, struct span bytes, struct error *err);

/* Call between units. Decides on a change if one is due or `asked` for, and returns whether it
 * did: then nothing may be appended until the change is confirmed. */
bool chain_review(struct chain *c, enum change_reason asked);
MUST_USE bool chain_save(struct chain *c, struct buffer *state, struct error *err);
MUST_USE bool chain_confirm(struct chain *c, struct error *err);
