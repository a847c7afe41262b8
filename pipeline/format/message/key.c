#include "pipeline/format/message/key.h"

#include "pipeline/format/message/json.h"

#define SIGN_ABSENT 0xF

static struct span image_of(const struct record *r, enum section section)
{
    const struct change *const c = r->change;

    if (section == SECTION_AFTER && (c->flags & CHANGE_HAS_AFTER) != 0)
        return change_after(c);
    return (c->flags & CHANGE_HAS_BEFORE) != 0  ? r->before
           : (c->flags & CHANGE_HAS_AFTER) != 0 ? change_after(c)
                                                : span_of(NULL, 0);
}

struct span key_bytes_of(const struct description *owner, const struct record *r)
{
    const struct segment *const s = owner->segment;
    const struct change *const c = r->change;

    if (LIKELY((c->flags & CHANGE_HAS_KEY) != 0 || s->key_bytes == 0))
        return span_slice(change_key(c),
                          MIN(s->concatenated_key_bytes - s->key_bytes, c->key_bytes),
                          s->key_bytes);

    const struct span image = s == r->description->segment ? image_of(r, SECTION_AFTER)
                                                           : parts_find_ancestor(c, s->ims_name);
    return image.size >= s->key_offset + s->key_bytes
               ? span_slice(image, s->key_offset, s->key_bytes)
               : span_of(NULL, 0);
}

static bool has_usual_sign(const struct field *f, struct span bytes, bool is_negative)
{
    const int usual = f->sign == SIGN_NONE ? SIGN_ABSENT : is_negative ? SIGN_MINUS : SIGN_PLUS;
    const uint8_t last = bytes.data[bytes.size - 1];

    if (f->type == FIELD_PACKED)
        return (last & 0xF) == usual;
    if (memchr(bytes.data, f->is_national ? ' ' : EBCDIC_BLANK, bytes.size) != NULL)
        return false;
    if (f->sign == SIGN_TRAILING || f->sign == SIGN_LEADING)
        return (f->sign == SIGN_LEADING ? bytes.data[0] : last) >> 4 == usual;
    return is_negative || !memchr(bytes.data, f->is_national ? '-' : EBCDIC_MINUS, bytes.size);
}

/* Shifts leave no trace in the text, so each pair must enclose one whole run of double bytes. */
static bool has_usual_shifts(struct span bytes)
{
    uint8_t last_shift = EBCDIC_SHIFT_IN;
    size_t run_start = SIZE_MAX;

    for (size_t i = 0; i < bytes.size; i++) {
        if (bytes.data[i] != EBCDIC_SHIFT_OUT && bytes.data[i] != EBCDIC_SHIFT_IN)
            continue;
        if (bytes.data[i] == last_shift || i == run_start)
            return false;
        last_shift = bytes.data[i];
        run_start = i + 1;
    }
    return last_shift == EBCDIC_SHIFT_IN;
}

/* Whether these valid bytes are the one usual way to store their value. */
static bool is_usual(const struct node *n, struct span bytes)
{
    const struct field *const f = n->field;
    struct decimal number;

    if (f->type == FIELD_BINARY || f->type == FIELD_BYTES)
        return true;
    if (field_is_decimal(f))
        return decode_decimal(f, bytes.data, &number) &&
               has_usual_sign(f, bytes, number.is_negative);
    if (f->type == FIELD_HEX_FLOAT ||
        (n->alphabet->nulls_are_blanks && memchr(bytes.data, 0, bytes.size) != NULL))
        return false;
    return f->type != FIELD_TEXT || n->alphabet->pairs == NULL || has_usual_shifts(bytes);
}

/* One key, while it is written. */
struct spelling {
    bool needs_bytes;
    bool conceals;
    bool has_null;
};

static void read_slot(struct walk *w, struct move m, struct value *v, struct spelling *s)
{
    v->kind = VALUE_NULL;
    if (m.kind == MOVE_VALUE)
        walk_value(w, m.at, m.is_lost, v);
    s->has_null |= v->kind == VALUE_NULL;
    s->needs_bytes |=
        v->kind == VALUE_NULL || w->faults.count > 0 || !is_usual(m.at.node, walk_bytes(w, m.at));
    s->conceals |= m.is_lost && w->plan->conceals;
}

static bool read_named(struct key_writer *k, const struct key_field *f, const struct record *r,
                       struct span image, struct value *v, struct spelling *s)
{
    const struct plan *const plan = image.data != NULL ? f->plan : f->plan_of_key;
    struct walk *const w = &k->walk;

    if (image.data == NULL && plan != NULL)
        image = key_bytes_of(f->owner, r);
    if (image.data == NULL)
        return false;
    walk_begin(w, plan, image, false);
    read_slot(w, w->moves.items[0], v, s);
    buffer_add(&k->stored, walk_bytes(w, w->moves.items[0].at));
    return true;
}

static void read_in_key(struct key_writer *k, const struct key_field *f, struct value *v,
                        struct spelling *s)
{
    const struct segment *const owner = f->owner->segment;
    const size_t start = owner->concatenated_key_bytes - owner->key_bytes;

    walk_begin_whole(&k->walk, f->plan, span_from(buffer_span(&k->stored), start));
    read_slot(&k->walk, (struct move){MOVE_VALUE, .at = f->slot}, v, s);
}

static bool gather_levels(struct buffer *stored, const struct description *d,
                          const struct record *r)
{
    if (d == NULL)
        return true;

    const struct span bytes = key_bytes_of(d, r);
    if (bytes.data == NULL || !gather_levels(stored, d->parent, r))
        return false;
    buffer_add(stored, bytes);
    return true;
}

static void add_text_value(struct buffer *b, const struct value *v)
{
    const struct span text = v->kind == VALUE_TEXT ? v->text : span_of(NULL, 0);
    uint8_t *to = buffer_reserve(b, 2 * text.size + DECIMAL_TEXT_MAX + 1);

    if (v->kind == VALUE_DECIMAL || v->kind == VALUE_FLOAT)
        to = decimal_put(to, &v->number);
    for (size_t i = 0; i < text.size; i++) {
        *to = '\\';
        to += text.data[i] == '|' || text.data[i] == '\\';
        *to++ = text.data[i];
    }
    *to = '|';
    buffer_end_at(b, to + 1);
}

static void add_json_value(struct buffer *b, const struct key_field *f, const struct value *v)
{
    const size_t text_bytes = v->kind == VALUE_TEXT ? v->text.size : 0;
    uint8_t *to = buffer_reserve(b, f->member.size + JSON_ESCAPE_MAX * text_bytes +
                                        DECIMAL_TEXT_MAX + JSON_SLACK_BYTES);

    to = json_put_value(literal_put(to, f->member), v,
                        json_quotes_number(f->slot.node->field, f->plan->options));
    *to = ',';
    buffer_end_at(b, to + 1);
}

static void add_member(struct buffer *b, const char *opening)
{
    if (b->data[b->size - 1] != '{')
        buffer_add_byte(b, ',');
    buffer_add_text(b, opening);
}

static COLD void add_stored(const struct key_writer *k, bool conceals, struct buffer *b)
{
    const struct span stored = buffer_span(&k->stored);

    if (conceals && k->hash_key.size == 0)
        return;
    if (k->is_debezium)
        add_member(b, "\"_stored\":\"");
    else
        buffer_add_text(b, conceals ? "\\h" : "\\x");
    if (conceals)
        buffer_end_at(b, value_put_hash(buffer_reserve(b, VALUE_HASH_BYTES), stored, k->hash_key));
    else
        buffer_add_hex(b, stored);
    buffer_add_text(b, k->is_debezium ? "\"" : "");
}

static void add_ending(const struct key_writer *k, const struct key_plan *p, struct buffer *b)
{
    if (p->segment != NULL && k->is_debezium) {
        add_member(b, "\"_segment\":");
        json_add_string(b, span_of_text(p->segment));
    } else if (p->segment != NULL) {
        buffer_add_text(b, "\\@");
        buffer_add_text(b, p->segment);
    }
    if (k->is_debezium)
        buffer_add_text(b, p->opening.size > 1 ? "}}" : "}");
}

static COLD void allow_nulls(const struct key_plan *p, size_t start, struct buffer *b)
{
    const struct span fields = span_from(buffer_span(b), start + p->opening.size);

    ASSERT(p->opening_with_nulls.size <= p->opening.size); /* "true" for "false". */
    uint8_t *const to =
        mempcpy(b->data + start, p->opening_with_nulls.data, p->opening_with_nulls.size);
    memmove(to, fields.data, fields.size);
    buffer_end_at(b, to + fields.size);
}

bool key_add(struct key_writer *k, const struct key_plan *p, const struct record *r,
             enum section section, struct buffer *to)
{
    const size_t start = to->size;
    struct spelling s = {p->loses_bytes, p->conceals};
    struct value value;

    k->stored.size = 0;
    if (!p->is_named && !gather_levels(&k->stored, p->description, r))
        return false;
    if (k->is_debezium)
        buffer_add(to, p->opening);
    for (const struct key_field *f = p->fields; f != p->fields + p->field_count; f++) {
        if (!p->is_named) {
            read_in_key(k, f, &value, &s);
        } else if (!read_named(k, f, r, image_of(r, section), &value, &s)) {
            to->size = start;
            return false;
        }
        if (k->is_debezium)
            add_json_value(to, f, &value);
        else
            add_text_value(to, &value);
    }
    to->size -= p->field_count > 0; /* The last separator. */
    /* Many clients take an empty key for none. */
    if (UNLIKELY(s.needs_bytes || to->size == start))
        add_stored(k, s.conceals, to);
    add_ending(k, p, to);
    if (UNLIKELY(s.has_null) && p->opening_with_nulls.size > 0)
        allow_nulls(p, start, to);
    return true;
}

void key_writer_free(struct key_writer *k)
{
    walk_free(&k->walk);
    buffer_free(&k->stored);
}
