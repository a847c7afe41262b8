#include "server/tools/check_versions.h"

#include "conf/difference.h"
#include "pipeline/format/avro/schema.h"
#include "server/agent/versions.h"
#include "server/cli/print.h"
#include "server/tools/check_resolution.h"

const struct option comparison_options[] = {
    {"effective", "TIME", OPTION_TEXT, offsetof(struct comparison_flags, effective),
     .help = "With --cab: compare the version in force just after this time. Default: the last."},
    {0},
};

/* Of one description. */
struct verdict {
    const struct description *description;
    const struct difference *differences;
    size_t difference_count;
    bool is_in_both;
    /* What keeps the new schema from reading old data, and the old from reading new; or empty. */
    struct buffer backward;
    struct buffer forward;
};

static json_t *place_json(const struct field *f)
{
    struct buffer path = {0};

    if (f == NULL)
        return json_null();
    field_path(f, PATH_OF_NAMES, &path);

    json_t *const place = json_pack("{so sI sI ss}", "path", print_json_string(buffer_text(&path)),
                                    "offset", (json_int_t)f->offset, "bytes",
                                    (json_int_t)f->size_bytes, "type", field_type_name(f).text);
    buffer_free(&path);
    return place;
}

static json_t *difference_json(const struct difference *d)
{
    static const char *const kinds[] = {
        [DIFFERENCE_SEGMENT_ADDED] = "segment_added",
        [DIFFERENCE_SEGMENT_REMOVED] = "segment_removed",
        [DIFFERENCE_SEGMENT_CHANGED] = "segment_changed",
        [DIFFERENCE_RENAMED] = "renamed",
        [DIFFERENCE_REMOVED] = "removed",
        [DIFFERENCE_ADDED] = "added",
        [DIFFERENCE_MOVED] = "moved",
        [DIFFERENCE_CHANGED] = "changed",
    };

    return json_pack("{ss so so so}", "kind", kinds[d->kind], "message", print_json_string(d->text),
                     "before", place_json(d->before), "after", place_json(d->after));
}

static json_t *direction_json(const struct verdict *v, struct buffer *obstacle)
{
    if (!v->is_in_both)
        return json_null();
    return json_pack("{sb so}", "compatible", obstacle->size == 0, "obstacle",
                     obstacle->size > 0 ? print_json_string(buffer_text(obstacle)) : json_null());
}

static json_t *verdict_json(struct verdict *v)
{
    const struct description *const d = v->description;
    json_t *const differences = json_array();

    for (size_t i = 0; i < v->difference_count; i++)
        json_array_append_new(differences, difference_json(&v->differences[i]));
    return json_pack("{ss? ss? so so so}", "database", d->dbd != NULL ? d->dbd->name : NULL,
                     "segment", d->segment != NULL ? d->segment->name : NULL, "differences",
                     differences, "backward", direction_json(v, &v->backward), "forward",
                     direction_json(v, &v->forward));
}

static void add_direction(struct buffer *to, const char *lead, struct buffer *obstacle)
{
    buffer_printf(to, "  %s: %s%s\n", lead, obstacle->size > 0 ? "NO; " : "yes",
                  buffer_text(obstacle));
}

static void add_verdict(struct buffer *to, struct verdict *v)
{
    const struct description *const d = v->description;

    if (d->dbd != NULL)
        buffer_printf(to, "Segment %s of %s\n", description_title(d), d->dbd->name);
    else
        buffer_printf(to, "Record %s\n", description_title(d));
    for (size_t i = 0; i < v->difference_count; i++)
        buffer_printf(to, "  %s\n", v->differences[i].text);
    if (v->difference_count == 0)
        buffer_add_text(to, "  its layout is the same, but its schema changes\n");
    if (v->is_in_both) {
        add_direction(to, "Backward compatible (the new schema reads old data)", &v->backward);
        add_direction(to, "Forward compatible (the old schema reads new data)", &v->forward);
    }
    buffer_add_byte(to, '\n');
}

struct report {
    difference_list differences;
    size_t next;     /* The first that no verdict has taken. */
    json_t *layouts; /* NULL for text. */
    struct buffer text;
};

/* The schemas are NULL for a description that only one side has. A schema may differ although
 * the layout does not, since it holds the keys and images of ancestors. */
static void report_on(struct report *r, const struct description *d, const char *old_schema,
                      const char *new_schema)
{
    struct verdict v = {d, .is_in_both = old_schema != NULL};

    for (; r->next < r->differences.count && r->differences.items[r->next].description == d;
         r->next++)
        if (v.difference_count++ == 0)
            v.differences = &r->differences.items[r->next];
    if (v.is_in_both && v.difference_count == 0 && strcmp(old_schema, new_schema) == 0)
        return;
    if (v.is_in_both) {
        resolution_succeeds(old_schema, new_schema, &v.backward);
        resolution_succeeds(new_schema, old_schema, &v.forward);
    }
    if (r->layouts != NULL)
        json_array_append_new(r->layouts, verdict_json(&v));
    else
        add_verdict(&r->text, &v);
    buffer_free(&v.forward);
    buffer_free(&v.backward);
}

static bool compare(struct arena *arena, const struct engine_conf *before,
                    const struct engine_conf *after, bool as_json, struct error *err)
{
    const char *const *const old = avro_schemas(arena, before, err);
    const char *const *const new = old != NULL ? avro_schemas(arena, after, err) : NULL;

    if (new == NULL)
        return false;

    struct report r = {.layouts = as_json ? json_array() : NULL};
    differences_find(arena, before, after, &r.differences);
    for (size_t i = 0; i < after->description_count; i++) {
        const struct description *const d = &after->descriptions[i];
        const struct description *const was = description_counterpart(after, d, before);

        report_on(&r, d, was != NULL ? old[was->index] : NULL, new[i]);
    }
    while (r.next < r.differences.count)
        report_on(&r, r.differences.items[r.next].description, NULL, NULL);
    if (as_json) {
        json_t *const all = json_pack("{so}", "changed", r.layouts);

        print_add_json_line(&r.text, all, JSON_COMPACT);
        json_decref(all);
    } else if (r.text.size == 0) {
        buffer_add_text(&r.text, "The layouts and schemas are the same.\n");
    }

    free(r.differences.items);
    return print_text(&r.text, err);
}

static bool check_in_site(struct site *site, const struct comparison_flags *flags,
                          const struct engine_conf *proposed, bool as_json, struct error *err)
{
    const struct edition *chosen = borrow_editions(site, &flags->borrow, err);
    const struct edition *before = NULL;
    struct position moment = position_after_clock(UINT64_MAX);

    if (chosen == NULL ||
        (flags->effective != NULL &&
         !version_parse_moment("effective", flags->effective, chosen->conf, &moment, err)))
        return false;
    for (; chosen->next != NULL && position_compare(&chosen->next->after, &moment) <= 0;
         chosen = chosen->next)
        before = chosen;
    if (proposed != NULL)
        return compare(&site->cab.arena, chosen->conf, proposed, as_json, err);
    if (before == NULL)
        return error_set(err, ERROR_INPUT, where_file(site->given_path),
                         "Give the new descriptions too, with --dbd and --copybook or --script.",
                         "engine %s has no earlier version to compare with", flags->borrow.engine);
    return compare(&site->cab.arena, before->conf, chosen->conf, as_json, err);
}

bool comparison_check(const struct comparison_flags *flags, const struct engine_conf *proposed,
                      bool as_json, struct error *err)
{
    struct site site = {0};
    const bool ok = check_in_site(&site, flags, proposed, as_json, err);

    site_close(&site);
    return ok;
}
