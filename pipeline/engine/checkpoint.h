/* checkpoint.h - how far an engine has durably come. docs/formats.md gives the stored form.
 *
 * Two files take turns, each overwritten in place, so that one sync makes a checkpoint and a torn
 * write leaves the one before.
 */
#pragma once

#include "base/cursor.h"
#include "base/file.h"
#include "pipeline/change/restart.h"
#include "pipeline/engine/reload.h"

#define SECTION_TOTALS "totals" /* Capture's. */
/* Present if a target may hold changes past the checkpoint, which it will take as delivered. */
#define SECTION_AHEAD "ahead"
#define SECTION_FILES "files" /* What the engine did with each source file's changes. */

struct section {
    char *name;
    struct buffer bytes;
};

/* Zero is that of an engine that has never run. */
struct checkpoint {
    uint64_t generation;
    bool loaded;            /* Its initial load is delivered whole. */
    struct position done;   /* The script has run up to here, and all of that is delivered. */
    struct position newest; /* The last change delivered; past `done` if that was mid-block. */
    uint64_t changes;       /* Delivered, over all runs. */
    struct restart restart; /* Reading from here gives everything after `done`. */
    struct restart seen;    /* That of the newest block of which anything was delivered. */
    bool ends_inside_unit;  /* More of the unit at `done` is to come. */
    struct reload_progress reload;
    /* What targets and the script keep, by name, so that it survives a change of descriptions. */
    LIST(struct section) sections;
};

/* It is past the point at which an initial load could come. */
static inline bool checkpoint_has_begun(const struct checkpoint *c)
{
    return c->loaded || c->seen.member_count > 0;
}

/* The open files of one engine's checkpoints. Zero is closed. */
struct checkpoint_store {
    struct file slots[2];
    const char *identity;
    struct buffer bytes;
};

/* Gives only what is durable. Changes no file, so it is safe beside a running engine. */
MUST_USE bool checkpoint_load(const char *folder, const char *identity, struct checkpoint *c,
                              struct error *err);
/* Warns if the copy other than `c`, which was loaded, could not stand in for it. */
void checkpoint_check_spare(const char *folder, const char *identity, const struct checkpoint *c);
void checkpoint_free(struct checkpoint *c);
MUST_USE bool checkpoint_remove(const char *folder, struct error *err); /* The folder too. */

struct span checkpoint_section(const struct checkpoint *c, const char *name); /* Empty if absent. */
bool checkpoint_is_behind_kafka(const struct checkpoint *c);                  /* Or may be. */
struct buffer *checkpoint_add_section(struct checkpoint *c, const char *name);
void checkpoint_clear_sections(struct checkpoint *c);

/* Loads the newest checkpoint, and makes sure that it is durable before anyone acts on it. */
MUST_USE bool checkpoint_store_open(struct checkpoint_store *store, const char *folder,
                                    const char *identity, struct checkpoint *c, struct error *err);
void checkpoint_store_close(struct checkpoint_store *store);
/* Stores it as the next generation. */
MUST_USE bool checkpoint_store_write(struct checkpoint_store *store, struct checkpoint *c,
                                     struct error *err);
