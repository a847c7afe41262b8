#include "pipeline/format/debezium.h"

#include "pipeline/format/debezium_schema.h"
#include "pipeline/format/json/record.h"

#define TAIL_BYTES (4 * TAG_ROOM_BYTES + JSON_SLACK_BYTES) /* What follows a source's literal. */
#define PUT_TEXT(to, literal) ((uint8_t *)mempcpy(to, literal, sizeof(literal) - 1))

struct debezium_description {
    const struct json_plan *plans[ROLE_COUNT];
    struct span opening;    /* Up to the value of "before". */
    struct span sources[2]; /* Up to the value of "ts_ms"; by whether it is a row. */
    size_t room_bytes;
};

/* One event, while it is written. */
struct event {
    struct formatter *formatter;
    const struct record *record;
    const struct debezium_description *all;
    struct span row_opening; /* The brace and the key's fields, once a row has them. */
    struct error *err;
};

static struct span take_literal(struct arena *arena, struct buffer *text)
{
    const struct span literal = literal_copy(arena, buffer_span(text));

    buffer_free(text);
    return literal;
}

static struct span compile_source(struct format *f, const struct description *d, bool is_row)
{
    struct buffer text = {0};

    buffer_add_text(&text, ",\"source\":{\"version\":\"" WEIR_VERSION
                           "\",\"connector\":\"weir\",\"name\":");
    json_add_string(&text, span_of_text(debezium_source_name(f->conf)));
    buffer_add_text(&text, d->dbd != NULL ? ",\"db\":" : ",\"db\":null");
    if (d->dbd != NULL)
        json_add_string(&text, span_of_text(d->dbd->name));
    buffer_add_text(&text, ",\"table\":");
    json_add_string(&text, span_of_text(d->segment != NULL ? d->segment->name : d->layout->name));
    buffer_printf(&text, ",\"snapshot\":\"%s\",\"ts_ms\":", is_row ? "true" : "false");
    return take_literal(&f->arena, &text);
}

static bool give_schema(struct format *f, struct key_plan *key, struct error *err)
{
    struct buffer usual = {0};
    struct buffer lax = {0};
    const bool ok = debezium_add_key_opening(&usual, f->conf, key, false, err) &&
                    debezium_add_key_opening(&lax, f->conf, key, true, err);

    key->opening = take_literal(&f->arena, &usual);
    key->opening_with_nulls = take_literal(&f->arena, &lax);
    return ok;
}

static bool compile_opening(struct format *f, size_t index, struct span *opening, struct error *err)
{
    struct keys *const keys = &f->keys[index];
    struct buffer text = {0};
    bool ok = true;

    if (f->target->has_schema && f->target->receives[index])
        ok = debezium_add_value_opening(&text, f->conf, &keys->concatenated,
                                        f->court.plans[index].by_role[ROLE_IMAGE], err) &&
             give_schema(f, keys->own, err) && give_schema(f, keys->root, err);
    else
        buffer_add_byte(&text, '{');
    buffer_add_text(&text, "\"before\":");
    *opening = take_literal(&f->arena, &text);
    return ok;
}

static size_t room_of(const struct debezium_description *all, size_t index,
                      const struct key_plan *key)
{
    const struct debezium_description *const d = &all[index];
    size_t row_bytes = MAX(d->plans[ROLE_IMAGE]->room_bytes, d->plans[ROLE_KEY_IMAGE]->room_bytes);

    for (size_t i = 0; i < key->field_count; i++)
        row_bytes += key->fields[i].member.size + 1;
    for (const struct description *owner = key->description; owner != NULL; owner = owner->parent)
        row_bytes += all[owner->index].plans[ROLE_KEY]->room_bytes;
    return d->opening.size + 2 * row_bytes + d->sources[false].size + TAIL_BYTES;
}

static const struct debezium_description *
describe_all(struct format *f, const struct json_kernel *kernel, struct error *err)
{
    const size_t count = f->conf->description_count;
    struct debezium_description *const all =
        ARENA_ARRAY(&f->arena, struct debezium_description, count);

    for (size_t i = 0; i < count; i++) {
        if (!compile_opening(f, i, &all[i].opening, err))
            return NULL;
        for (size_t role = 0; role < ROLE_COUNT; role++)
            all[i].plans[role] =
                json_plan_compile(&f->arena, f->court.plans[i].by_role[role], kernel);
        for (size_t is_row = 0; is_row < 2; is_row++)
            all[i].sources[is_row] = compile_source(f, &f->conf->descriptions[i], is_row);
    }
    for (size_t i = 0; i < count; i++)
        all[i].room_bytes = room_of(all, i, &f->keys[i].concatenated);
    return all;
}

static void judge(const struct event *e, const struct part *part)
{
    struct formatter *const f = e->formatter;

    if (UNLIKELY(f->walk.faults.count > 0))
        verdict_add(&f->verdict, &f->format->court, e->record, part, &f->walk, e->err);
}

/* The fields of one segment's key that the image does not have at its top level. */
static uint8_t *put_key_level(uint8_t *to, const struct event *e, const struct key_field *first,
                              const struct part *row)
{
    const bool is_own = first->owner == row->description;
    const struct plans *const plans = &e->formatter->format->court.plans[first->owner->index];
    const struct part part = {is_own ? row->section : SECTION_PARENT_KEY, ROLE_KEY, first->owner,
                              key_bytes_of(first->owner, e->record)};
    struct walk *const w = &e->formatter->walk;

    if (part.bytes.data == NULL)
        return to;
    walk_begin_whole(w, first->plan, part.bytes);
    for (const struct key_field *f = first; f != first + first->plan->slot_count; f++) {
        if (!f->is_in_image) {
            to = json_put_slot(literal_put(to, f->member), e->all[f->owner->index].plans[ROLE_KEY],
                               w, f->slot);
            *to++ = ',';
        }
    }
    walk_end(w);
    /* Those that the image shows too are judged there. */
    if (!is_own || (row->role == ROLE_IMAGE && plans_stand_in(plans) != NULL))
        judge(e, &part);
    return to;
}

static uint8_t *put_row_opening(uint8_t *to, struct event *e, const struct part *row)
{
    const struct key_plan *const key =
        &e->formatter->format->keys[e->record->description->index].concatenated;
    uint8_t *const start = to;

    if (e->row_opening.data != NULL) {
        to = mempcpy(to, e->row_opening.data, e->row_opening.size);
        to[-1] = e->row_opening.size > 1 ? ',' : '{'; /* The first row may have ended there. */
        return to;
    }
    *to++ = '{';
    for (size_t i = 0; i < key->field_count; i += key->fields[i].plan->slot_count)
        to = put_key_level(to, e, &key->fields[i], row);
    e->row_opening = span_of(start, (size_t)(to - start));
    return to;
}

static uint8_t *put_row(uint8_t *to, struct event *e, const struct part *part)
{
    struct formatter *const f = e->formatter;

    if (part == NULL)
        return PUT_TEXT(to, "null");

    /* The image's own brace goes where the opening ends, which is then put back. */
    const size_t index = part->description->index;
    uint8_t *const joint = put_row_opening(to, e, part) - 1;
    const uint8_t separator = *joint;

    to = json_put_image(joint, e->all[index].plans[part->role], &f->walk, part->bytes);
    judge(e, part);
    *joint = separator;
    if (to - joint > 2 &&
        (part->role == ROLE_IMAGE || plans_stand_in(&f->format->court.plans[index]) == NULL))
        return to;

    /* It has nothing that the opening does not. */
    to = joint + (separator == '{');
    *to = '}';
    return to + 1;
}

/* A row has no time of its own, only that of --from. */
static uint64_t micros_of(const struct record *r, const struct output_options *options)
{
    const uint64_t from = (r->unit->flags & UNIT_ROWS) ? unit_commit_clock(r->unit) : 0;
    const uint64_t stck = from != 0 ? stck_from_ordered(from) : r->change->stck;

    return stck != 0 ? (uint64_t)stck_to_unix_micros(stck, options->clock_ahead_micros) : 0;
}

static uint8_t *put_tail(uint8_t *to, const struct record *r, const struct formatter *f)
{
    const bool is_row = r->unit->flags & UNIT_ROWS;
    const uint64_t micros = micros_of(r, &f->format->conf->options);
    uint8_t time[DECIMAL_TEXT_MAX];
    const size_t micros_size = (size_t)(put_integer(time, micros) - time);
    const struct span millis = span_of(time, micros > 0 ? micros_size - 3 : 1);

    to = PUT_TEXT(literal_put(to, millis), ",\"ts_us\":");
    to = PUT_TEXT(literal_put(to, span_of(time, micros_size)), ",\"txId\":");
    to = is_row ? PUT_TEXT(to, "null") : PUT_TEXT(tag_put_uow(PUT_TEXT(to, "\""), r), "\"");
    to = tag_put_seq(PUT_TEXT(to, ",\"seq\":"), r);
    to = PUT_TEXT(tag_put_position(PUT_TEXT(to, ",\"position\":\""), r), "\"");
    if (UNLIKELY(r->unit->flags & UNIT_LATE))
        to = PUT_TEXT(to, ",\"late\":true");
    if (r->change->flags & CHANGE_CASCADE)
        to = PUT_TEXT(to, ",\"cascade\":true");
    to = PUT_TEXT(to, "},\"op\":\"");
    *to++ = (uint8_t)(f->half != HALF_NONE ? (f->half == HALF_DELETE ? 'd' : 'c')
                                           : (is_row ? "r-t" : "cud")[r->change->operation]);
    return literal_put(PUT_TEXT(to, "\",\"ts_ms\":"), millis);
}

static const struct part *find_part(const struct parts *parts, enum section section)
{
    for (size_t i = parts->count; i > 0 && parts->items[i - 1].section >= section; i--)
        if (parts->items[i - 1].section == section)
            return &parts->items[i - 1];
    return NULL;
}

static void write_event(struct formatter *f, const struct record *r, struct buffer *b,
                        struct error *err)
{
    const struct datastore *const target = f->format->target;
    struct event e = {f, r, f->format->compiled, .err = err};
    const struct debezium_description *const d = &e.all[r->description->index];
    uint8_t *to = literal_put(buffer_reserve(b, d->room_bytes), d->opening);
    struct parts parts;

    parts_of(r, &f->format->conf->options, &parts);
    to = put_row(to, &e, f->half != HALF_INSERT ? find_part(&parts, SECTION_BEFORE) : NULL);
    to = PUT_TEXT(to, ",\"after\":");
    to = put_row(to, &e, f->half != HALF_DELETE ? find_part(&parts, SECTION_AFTER) : NULL);
    to = put_tail(literal_put(to, d->sources[(r->unit->flags & UNIT_ROWS) != 0]), r, f);
    *to = ',';
    buffer_end_at(b, to + 1);
    if (UNLIKELY(f->verdict.listed.count > 0))
        json_add_invalid(&f->verdict, b);

    b->size--; /* The last comma. */
    to = buffer_reserve(b, 3);
    to[0] = to[1] = '}';
    to += 1 + target->has_schema;
    *to = '\n';
    buffer_end_at(b, to + (target->kind != TARGET_KAFKA));
}

bool debezium_compile(struct format *f, const struct json_kernel *kernel, struct error *err)
{
    f->write = write_event;
    f->compiled = describe_all(f, kernel, err);
    return f->compiled != NULL;
}
