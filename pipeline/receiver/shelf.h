/* shelf.h - the files of one chain in their folder: their names, and which have been saved.
 *
 *     FOLDER/NAME.0000000001.EXTENSION           detached
 *     FOLDER/NAME.0000000002.EXTENSION.open      attached
 *     FOLDER/.saved/NAME.0000000001.EXTENSION    empty: that receiver has been saved
 */
#pragma once

#include "base/file.h"

/* Zero is closed. */
struct shelf {
    char *folder; /* Absolute, as exits get it. */
    char *name;
    char *extension;
};

struct shelf_item {
    uint64_t number;
    bool attached;
};

typedef LIST(struct shelf_item) shelf_items;

/* The folder must exist. */
MUST_USE bool shelf_open(struct shelf *s, const char *folder, const char *name,
                         const char *extension, struct error *err);
void shelf_close(struct shelf *s);

char *shelf_path(const struct shelf *s, uint64_t number, bool attached); /* A new string. */
MUST_USE bool shelf_list(const struct shelf *s, shelf_items *items,
                         struct error *err); /* Rising. */

/* These take the path of a detached receiver. */
MUST_USE bool receiver_mark_saved(const char *path, struct error *err);
bool receiver_is_saved(const char *path);
MUST_USE bool receiver_remove(const char *path, struct error *err); /* Its mark too. */
