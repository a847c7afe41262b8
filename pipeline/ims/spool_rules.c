#include "pipeline/ims/spool_rules.h"

#include "base/cursor.h"
#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <xxhash.h>

#define RULES_VERSION 1
#define RULES_BYTES_MAX (256 * MIB)
#define AT(member) offsetof(struct spool_rule, member)

static const char magic[] = "WEIRRULE";

/* Stored in this order, a byte each. */
static const size_t switches[] = {
    AT(is_covered),
    AT(segment.is_variable),
    AT(exit.content.key),
    AT(exit.content.data),
    AT(exit.content.path),
    AT(exit.cascade),
    AT(exit.cascade_content.key),
    AT(exit.cascade_content.data),
    AT(exit.cascade_content.path),
    AT(exit.before),
    AT(exit.dlet),
    AT(exit.fld),
};

/* And these, four bytes each. */
static const size_t numbers[] = {
    AT(segment.max_bytes),
    AT(segment.key_offset),
    AT(segment.key_bytes),
    AT(segment.concatenated_key_bytes),
};

enum coverage spool_coverage(const struct segment *segment, const char *exit_name,
                             const struct capture_exit **exit)
{
    size_t named = 0;
    bool logged = false;

    for (size_t i = 0; i < segment->exit_count; i++) {
        logged |= segment->exits[i].log;
        if (strcmp(segment->exits[i].name, exit_name) == 0) {
            *exit = &segment->exits[i];
            named++;
        }
    }
    if (named == 0 || segment->is_virtual)
        return COVERAGE_NONE;
    return logged ? COVERAGE_LOG : named > 1 ? COVERAGE_TWICE : COVERAGE_EXIT;
}

/* ---- Encoding ---- */

static void add_counted(struct buffer *to, struct span bytes)
{
    buffer_add_be16(to, (uint16_t)bytes.size);
    buffer_add(to, bytes);
}

static void add_name(struct buffer *to, const char *name)
{
    add_counted(to, span_of_text(name));
    buffer_add(to, span_of(ims_name_from_text(name).bytes, IMS_NAME_BYTES));
}

static void add_segment(struct buffer *to, const struct segment *segment, const char *exit_name)
{
    const struct capture_exit *exit = NULL;
    struct spool_rule rule = {.segment = *segment};

    if (spool_coverage(segment, exit_name, &exit) == COVERAGE_EXIT) {
        rule.is_covered = true;
        rule.exit = *exit;
    }
    add_name(to, segment->name);
    buffer_add_byte(to, segment->parent != NULL ? segment->parent->code : 0);
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        buffer_add_byte(to, *(const bool *)((const char *)&rule + switches[i]));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_add_be32(to, *(const uint32_t *)((const char *)&rule + numbers[i]));
}

static void add_database(struct buffer *to, const struct dbd *dbd, const char *exit_name)
{
    const struct span version = span_of_text(dbd->version != NULL ? dbd->version : "");
    struct buffer ebcdic = {0};

    add_name(to, dbd->name);
    add_counted(to, span_of_text(dbd->access));
    add_counted(to, version);
    (void)!codepage_from_utf8(CCSID_DEFAULT, version, &ebcdic); /* If it cannot, none is stored. */
    add_counted(to, buffer_span(&ebcdic));
    buffer_free(&ebcdic);
    buffer_add_byte(to, (uint8_t)dbd->segment_count);
    for (size_t i = 0; i < dbd->segment_count; i++)
        add_segment(to, &dbd->segments[i], exit_name);
}

void spool_rules_encode(const char *exit_name, const struct dbd *const *dbds, size_t dbd_count,
                        struct buffer *to)
{
    buffer_add_text(to, magic);
    buffer_add_be16(to, RULES_VERSION);
    add_name(to, exit_name);
    for (size_t i = 0; i < dbd_count; i++)
        add_database(to, dbds[i], exit_name);
    buffer_add_be64(to, XXH3_64bits(to->data, to->size));
}

/* ---- Decoding ---- */

static struct span take_counted(struct cursor *c, struct arena *arena)
{
    const struct span bytes = cursor_span(c, cursor_be16(c));

    return span_of(arena_copy(arena, bytes), bytes.size);
}

static const char *take_text(struct cursor *c, struct arena *arena)
{
    return (const char *)take_counted(c, arena).data;
}

static const char *take_name(struct cursor *c, struct arena *arena, struct ims_name *ims_name)
{
    const char *const name = take_text(c, arena);

    cursor_copy(c, ims_name, sizeof *ims_name);
    return name;
}

static void pad(char to[IMS_NAME_BYTES], const char *name)
{
    memset(to, ' ', IMS_NAME_BYTES);
    memcpy(to, name, strnlen(name, IMS_NAME_BYTES));
}

/* Its elders in the same database are the rules before it. */
static bool take_segment(struct cursor *c, struct spool_rules *rules, struct spool_rule *rule)
{
    struct segment *const s = &rule->segment;

    s->name = take_name(c, &rules->arena, &s->ims_name);

    const uint8_t parent_code = cursor_u8(c);
    if (parent_code >= s->code)
        return false;
    s->parent = parent_code != 0 ? &(rule - (s->code - parent_code))->segment : NULL;
    s->level = s->parent != NULL ? s->parent->level + 1 : 1;
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        *(bool *)((char *)rule + switches[i]) = cursor_u8(c) != 0;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *(uint32_t *)((char *)rule + numbers[i]) = cursor_be32(c);
    pad(rule->names[0], rule->dbd.name);
    pad(rule->names[1], s->name);
    *map_slot(&rules->by_names, span_of(rule->names, sizeof rule->names)) = rule;
    return s->level <= DBD_LEVELS_MAX;
}

static bool take_database(struct cursor *c, struct spool_rules *rules)
{
    struct spool_rule common = {
        .exit = {.name = rules->exit_name, .ims_name = rules->exit_ims_name}};

    common.dbd.name = take_name(c, &rules->arena, &common.dbd.ims_name);
    common.dbd.access = take_text(c, &rules->arena);
    common.dbd.version = take_text(c, &rules->arena);
    common.version = take_counted(c, &rules->arena);

    const uint8_t count = cursor_u8(c);
    struct spool_rule *const all = ARENA_ARRAY(&rules->arena, struct spool_rule, count);
    for (size_t i = 0; i < count; i++) {
        all[i] = common;
        all[i].segment.code = (uint8_t)(i + 1);
        if (!take_segment(c, rules, &all[i]))
            return false;
    }
    return !cursor_failed(c);
}

static bool decode(struct span stored, const char *path, struct spool_rules *rules,
                   struct error *err)
{
    const struct span body = span_of(stored.data, stored.size - MIN(stored.size, sizeof(uint64_t)));
    struct cursor c = cursor_over(body);
    bool ok = span_equal(cursor_span(&c, strlen(magic)), span_of_text(magic));
    const uint16_t version = cursor_be16(&c);

    if (ok && version > RULES_VERSION)
        return error_set(err, ERROR_INPUT, where_file(path), "Use the exit of a later release.",
                         "the spool's rules have version %u, and this exit knows %d", version,
                         RULES_VERSION);
    ok = ok && load_be64(body.data + body.size) == XXH3_64bits(body.data, body.size);
    rules->exit_name = take_name(&c, &rules->arena, &rules->exit_ims_name);
    while (ok && cursor_left(&c) > 0)
        ok = take_database(&c, rules);
    return ok || error_set(err, ERROR_INPUT, where_file(path), "Run `weir spool` again.",
                           "the spool's rules are damaged");
}

bool spool_rules_load(const char *folder, struct spool_rules *rules, struct error *err)
{
    char *const path = path_join(folder, SPOOL_RULES_NAME);
    struct buffer stored = {0};
    const bool ok = file_load(path, RULES_BYTES_MAX, &stored, err) &&
                    decode(buffer_span(&stored), path, rules, err);

    if (!ok && err->system_code == ENOENT)
        error_hint(err, "Make the spool with `weir spool`.");
    buffer_free(&stored);
    free(path);
    return ok || spool_explain_denial(folder, err);
}

void spool_rules_free(struct spool_rules *rules)
{
    map_free(&rules->by_names);
    arena_free(&rules->arena);
}

bool spool_exists(const char *folder)
{
    char *const path = path_join(folder, SPOOL_RULES_NAME);
    const bool exists = path_kind(path) == PATH_FILE;

    free(path);
    return exists;
}

bool spool_explain_denial(const char *folder, struct error *err)
{
    struct stat status;

    if (err->system_code == EACCES)
        error_hint(err, "The programs and the server must all be able to write to the spool. Put "
                        "their users in one group, then on the spool's folder: chgrp -R GROUP, "
                        "chmod -R g+rw, and chmod 2770.");
    else if (err->system_code == EPERM && stat(folder, &status) == 0 && (status.st_mode & S_ISVTX))
        error_hint(err, "The spool's folder is sticky, so one user cannot replace another's file. "
                        "Take that off with chmod -t.");
    return false;
}
