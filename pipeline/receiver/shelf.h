/* shelf.h - the files of one chain in their folder: their names, and which have been saved.
 *
 *     FOLDER/NAME.0000000001.EXTENSION           detached
 *     FOLDER/NAME.0000000002.EXTENSION.open      attached
 *     FOLDER/.saved/NAME.0000000001.EXTENSION    empty: that receiver has been saved
 */
#pragma once

#include "base/writer.h"

#define ATTACHED_SUFFIX ".open"

#define RESTORE_RECEIVER                                                                           \
    "Restore the receiver from where it was saved, or replay its changes with weir convert."

/* The names in a folder, for chains that share it and look one after another. It is read when it
 * is first needed, and its owner clears it before any file that it lacks may matter. */
struct shelf_listing {
    path_list names;
    bool is_read;
};

void shelf_listing_clear(struct shelf_listing *l);

/* Zero is closed. */
struct shelf {
    char *folder; /* Absolute, as exits get it. */
    char *name;
    char *extension;
    struct shelf_listing *listing; /* Or NULL. */
};

struct shelf_item {
    uint64_t number;
    bool attached;
};

typedef LIST(struct shelf_item) shelf_items;

/* A folder that does not exist keeps the name that it is given. */
MUST_USE bool shelf_open(struct shelf *s, const char *folder, const char *name,
                         const char *extension, struct error *err);
void shelf_close(struct shelf *s);

char *shelf_path(const struct shelf *s, uint64_t number, bool attached); /* A new string. */
MUST_USE bool shelf_list(const struct shelf *s, shelf_items *items,
                         struct error *err); /* Rising. */

/* Gives a complete receiver its number, length and fingerprint to carry, if the extent has one. */
void receiver_seal(const char *path, uint64_t number, struct file_extent extent);
/* One that has no seal passes. */
MUST_USE bool receiver_check_seal(const char *path, uint64_t number, bool *is_sealed,
                                  struct error *err);

/* Renames an attached receiver. It starts afresh under the rules of deletion: of no age, and not
 * saved, whatever became of an earlier one of that name. The folder is not synced. */
MUST_USE bool receiver_detach(const char *attached, const char *detached, struct error *err);

/* These take the path of a detached receiver. */
MUST_USE bool receiver_mark_saved(const char *path, struct error *err);
bool receiver_is_saved(const char *path);
MUST_USE bool receiver_remove(const char *path, struct error *err); /* Its mark too. */
