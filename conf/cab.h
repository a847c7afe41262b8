/* cab.h - the text file that describes a capture agent: its settings, sources and engines, and a
 * copy of each engine's descriptions. Settings are kept as the texts of their flags.
 *
 * Ownership: a cab holds copies of every text given to it.
 */
#pragma once

#include "conf/bundle.h"
#include "conf/word_list.h"

struct cab_setting {
    const char *name;
    const char *text;
};

typedef LIST(struct cab_entry) cab_entries;

struct cab_entry {
    const char *name;
    LIST(struct cab_setting) settings; /* A name repeats for a flag that does. */
    LIST(struct bundle_file) copies;
    cab_entries versions; /* An engine's later descriptions, named by their times, in order. */
};

/* Zero is an empty one. */
struct cab {
    struct arena arena;
    struct cab_entry agent;
    cab_entries sources;
    cab_entries engines;
};

/* The names of the settings that each kind of entry may have. */
struct cab_vocabulary {
    word_list agent;
    word_list source;
    word_list engine;
};

MUST_USE bool cab_load(struct cab *cab, const char *path, const struct cab_vocabulary *vocabulary,
                       struct error *err);
MUST_USE bool cab_store(const struct cab *cab, const char *path, struct error *err); /* Atomic. */
/* The file that the path is a link to, or else the path itself. Free it. */
char *cab_real_path(const char *path);
void cab_free(struct cab *cab);

struct cab_entry *cab_find(const cab_entries *entries, const char *name); /* Or NULL. */
struct cab_entry *cab_add(struct cab *cab, cab_entries *entries, const char *name);
void cab_remove(cab_entries *entries, struct cab_entry *entry);

const char *cab_get(const struct cab_entry *entry, const char *name); /* The first, or NULL. */
void cab_append(struct cab *cab, struct cab_entry *entry, const char *name, const char *text);
/* Removes the settings of that name whose text starts with `prefix`. */
void cab_unset(struct cab_entry *entry, const char *name, struct span prefix);
void cab_add_copy(struct cab *cab, struct cab_entry *entry, const char *path, struct span bytes);
