#include "server/agent/skips.h"

#include "server/cli/inputs.h"
#include "server/cli/print.h"

#include <errno.h>
#include <inttypes.h>

#define STORED_NAME "skips.json"
#define FORMAT_VERSION 1
#define STORED_BYTES_MAX (64 * MIB)

bool skip_parse_unit(const char *text, struct skip *skip)
{
    *skip = (struct skip){.kind = SKIP_UNIT};
    return inputs_parse_token(text, skip->token);
}

bool skip_parse_lsns(const char *text, struct skip *skip)
{
    const char *const dash = strchr(text, '-');

    *skip = (struct skip){.kind = SKIP_GAP};
    if (dash == NULL ||
        !text_to_number(span_of(text, (size_t)(dash - text)), 10, &skip->first_lsn) ||
        !text_to_number(span_of_text(dash + 1), 10, &skip->at.lsn))
        return false;
    skip->at.lsn++;
    return true;
}

static bool parse_hex(const char *text, uint64_t *number)
{
    return text_to_number(span_of_text(text), 16, number);
}

static bool parse_record(json_t *record, const char **source, struct skip *skip)
{
    const char *unit = NULL;
    const char *lsns = "";
    const char *from;
    const char *at[3];

    return json_unpack(record, "{ss s?s s?s ss s[sss]}", "source", source, "unit", &unit, "lsn",
                       &lsns, "from", &from, "at", &at[0], &at[1], &at[2]) == 0 &&
           (unit != NULL ? skip_parse_unit(unit, skip) : skip_parse_lsns(lsns, skip)) &&
           parse_hex(from, &skip->from_clock) && parse_hex(at[0], &skip->at.clock) &&
           parse_hex(at[1], &skip->at.lsn) && parse_hex(at[2], &skip->at.stck);
}

static bool check_stored(const json_t *stored, const char *path, struct error *err)
{
    const json_t *const records = json_object_get(stored, "skips");
    const json_int_t version = json_integer_value(json_object_get(stored, "version"));
    bool is_sound = version == FORMAT_VERSION && json_is_array(records);
    const char *source;
    struct skip skip;

    if (version > FORMAT_VERSION)
        return error_set(err, ERROR_INPUT, where_file(path), "Run the Weir that wrote it.",
                         "the record of skips has format %lld, but this Weir reads only format %d",
                         version, FORMAT_VERSION);
    for (size_t i = 0; is_sound && i < json_array_size(records); i++)
        is_sound = parse_record(json_array_get(records, i), &source, &skip);
    return is_sound || error_set(err, ERROR_INPUT, where_file(path), "Restore it from a backup.",
                                 "the record of skips is damaged");
}

json_t *skips_load(struct site *site, struct error *err)
{
    const char *const path = site_state_path(site, STORED_NAME);
    struct buffer text = {0};
    json_t *records = NULL;

    if (file_load(path, STORED_BYTES_MAX, &text, err)) {
        json_t *const stored = json_loadb(buffer_text(&text), text.size, 0, NULL);

        if (check_stored(stored, path, err))
            records = json_incref(json_object_get(stored, "skips"));
        json_decref(stored);
    } else if (err->system_code == ENOENT) {
        records = json_array();
    }
    buffer_free(&text);
    return records;
}

bool skips_apply(struct site *site, struct error *err)
{
    json_t *const records = skips_load(site, err);

    for (size_t source = 0; source < site->source_count; source++) {
        struct source_conf *const conf = &site->sources[source];
        struct skip *const own =
            ARENA_ARRAY(&site->cab.arena, struct skip, json_array_size(records));
        const char *name;

        conf->skips = own;
        conf->skip_count = 0;
        for (size_t i = 0; i < json_array_size(records); i++)
            conf->skip_count +=
                parse_record(json_array_get(records, i), &name, &own[conf->skip_count]) &&
                strcmp(name, site->cab.sources.items[source].name) == 0;
    }

    const bool ok = records != NULL;
    json_decref(records);
    return ok;
}

static json_t *hex(uint64_t number)
{
    return json_sprintf("%016" PRIX64, number);
}

static json_t *record_of(const char *source, const struct skip *s, json_t *about)
{
    const bool is_gap = s->kind == SKIP_GAP;
    json_t *const record =
        json_pack("{ss so}", "source", source, is_gap ? "lsn" : "unit",
                  is_gap ? json_sprintf("%" PRIu64 "-%" PRIu64, s->first_lsn, s->at.lsn - 1)
                         : json_string(text_hex(span_of(s->token, TOKEN_BYTES)).text));

    json_object_update_new(record, about);
    json_object_update_new(record, json_pack("{so s[ooo]}", "from", hex(s->from_clock), "at",
                                             hex(s->at.clock), hex(s->at.lsn), hex(s->at.stck)));
    return record;
}

bool skips_add(struct site *site, size_t source, const struct skip *skip, json_t *about,
               struct error *err)
{
    json_t *const records = skips_load(site, err);
    struct buffer text = {0};

    if (records == NULL) {
        json_decref(about);
        return false;
    }
    json_array_append_new(records, record_of(site->cab.sources.items[source].name, skip, about));

    json_t *const stored = json_pack("{si so}", "version", FORMAT_VERSION, "skips", records);
    print_add_json_line(&text, stored, JSON_INDENT(2));

    const bool ok = file_replace(site_state_path(site, STORED_NAME), buffer_span(&text), err);
    json_decref(stored);
    buffer_free(&text);
    return ok;
}
