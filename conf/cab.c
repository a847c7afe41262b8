#include "conf/cab.h"

#include <stdlib.h>

static void entry_free(struct cab_entry *entry)
{
    for (size_t i = 0; i < entry->versions.count; i++)
        entry_free(&entry->versions.items[i]);
    free(entry->versions.items);
    free(entry->settings.items);
    free(entry->copies.items);
}

static void entries_free(cab_entries *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        entry_free(&entries->items[i]);
    free(entries->items);
}

void cab_free(struct cab *cab)
{
    entry_free(&cab->agent);
    entries_free(&cab->sources);
    entries_free(&cab->engines);
    arena_free(&cab->arena);
    *cab = (struct cab){0};
}

static const char *keep(struct cab *cab, const char *text)
{
    return arena_copy(&cab->arena, span_of_text(text));
}

struct cab_entry *cab_find(const cab_entries *entries, const char *name)
{
    for (size_t i = 0; i < entries->count; i++)
        if (strcmp(entries->items[i].name, name) == 0)
            return &entries->items[i];
    return NULL;
}

struct cab_entry *cab_add(struct cab *cab, cab_entries *entries, const char *name)
{
    struct cab_entry *const entry = LIST_ADD(entries);

    *entry = (struct cab_entry){.name = keep(cab, name)};
    return entry;
}

void cab_remove(cab_entries *entries, struct cab_entry *entry)
{
    entry_free(entry);
    entries->count--;
    memmove(entry, entry + 1, (size_t)(entries->items + entries->count - entry) * sizeof *entry);
}

const char *cab_get(const struct cab_entry *entry, const char *name)
{
    for (size_t i = 0; i < entry->settings.count; i++)
        if (strcmp(entry->settings.items[i].name, name) == 0)
            return entry->settings.items[i].text;
    return NULL;
}

void cab_append(struct cab *cab, struct cab_entry *entry, const char *name, const char *text)
{
    *LIST_ADD(&entry->settings) = (struct cab_setting){keep(cab, name), keep(cab, text)};
}

void cab_unset(struct cab_entry *entry, const char *name, struct span prefix)
{
    size_t kept = 0;

    for (size_t i = 0; i < entry->settings.count; i++) {
        const struct cab_setting setting = entry->settings.items[i];

        if (strcmp(setting.name, name) != 0 ||
            strncmp(setting.text, (const char *)prefix.data, prefix.size) != 0)
            entry->settings.items[kept++] = setting;
    }
    entry->settings.count = kept;
}

void cab_add_copy(struct cab *cab, struct cab_entry *entry, const char *path, struct span bytes)
{
    *LIST_ADD(&entry->copies) =
        (struct bundle_file){keep(cab, path), span_of(arena_copy(&cab->arena, bytes), bytes.size)};
}
