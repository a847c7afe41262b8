/* One value under its rules: pseudo nulls, replacements for what is invalid, and concealment. */
#include "pipeline/format/plan/walk.h"

#include <sodium.h>
#include <unicode/utf8.h>

static const struct glyph replacement_character = {"\xEF\xBF\xBD", 3};

/* Enough for any form of the field: decoded, replaced or concealed. */
static uint8_t *text_room(struct walk *w, const struct node *n)
{
    return buffer_reserve(&w->text, (n->size_bytes + 1) * TEXT_ROOM_PER_BYTE + DECIMAL_TEXT_MAX);
}

static void set_text(struct value *v, const uint8_t *start, const uint8_t *end)
{
    v->kind = VALUE_TEXT;
    v->text = span_of(start, (size_t)(end - start));
}

static bool is_pseudo_null(const struct walk *w, struct slot at)
{
    return w->plan->options->pseudo_null && field_is_pseudo_null(at.node->field, walk_bytes(w, at));
}

/* Blanks would use up the characters that a mask keeps, and make a hash depend on the size. */
static struct span trimmed(const struct walk *w, const struct node *n, struct span bytes)
{
    const bool trims = w->plan->options->strip_trailing_blanks || n->rule.conceal != CONCEAL_NONE;

    return trims ? text_without_trailing_blanks(n->field->type, n->alphabet, bytes) : bytes;
}

/* Text that the end of the record cuts is what there is of it; a number is invalid. */
static bool decode(struct walk *w, const struct node *n, struct span bytes, struct value *v)
{
    const struct field *const f = n->field;

    if (field_is_decimal(f)) {
        v->kind = VALUE_DECIMAL;
        return bytes.size == f->size_bytes && decode_decimal(f, bytes.data, &v->number);
    }
    if (f->type == FIELD_HEX_FLOAT) {
        v->kind = VALUE_FLOAT;
        if (bytes.size == f->size_bytes)
            decode_hex_float(bytes, &v->number);
        return bytes.size == f->size_bytes;
    }

    uint8_t *const start = text_room(w, n);
    const uint8_t *const end = decode_text(f->type, n->alphabet, trimmed(w, n, bytes), start);
    if (end != NULL)
        set_text(v, start, end);
    return end != NULL;
}

static void fill(struct walk *w, const struct node *n, uint8_t character, size_t count,
                 struct value *v)
{
    uint8_t *const start = text_room(w, n);

    memset(start, character, count);
    set_text(v, start, start + count);
}

/* Single-byte characters stay characters; anything else can only be kept in hex. */
static void keep(struct walk *w, const struct node *n, struct span bytes, struct value *v)
{
    const struct field *const f = n->field;
    uint8_t *const start = text_room(w, n);
    uint8_t *to = start;

    if (f->type == FIELD_TEXT || (f->type == FIELD_ZONED && !f->is_national)) {
        for (size_t i = 0, size = f->type == FIELD_TEXT ? trimmed(w, n, bytes).size : bytes.size;
             i < size; i++) {
            const struct glyph *const g = &n->alphabet->single[bytes.data[i]];

            to = glyph_put(to, g->size > 0 ? g : &replacement_character);
        }
    } else {
        to = decode_text(FIELD_BYTES, n->alphabet, bytes, to);
    }
    set_text(v, start, to);
}

bool rule_gives_number(const struct field_rule *rule, const struct field *f, struct decimal *number)
{
    const char *const text = rule->on_invalid == INVALID_SET_VALUE  ? rule->invalid_value
                             : rule->on_invalid == INVALID_SET_ZERO ? "0"
                                                                    : "";
    const char *const point = strchr(text, '.');
    const size_t decimals = point != NULL ? strnlen(point + 1, FIELD_DIGITS_MAX) : 0;

    if (f->type == FIELD_HEX_FLOAT)
        return decimal_parse(text, (int16_t)decimals, number);
    return field_is_decimal(f) && decimal_parse(text, f->scale, number);
}

static void replace(struct walk *w, const struct node *n, struct span bytes, struct value *v)
{
    const struct field *const f = n->field;
    const bool is_wide = f->type == FIELD_NATIONAL || f->type == FIELD_DBCS || f->is_national;
    const size_t characters = f->size_bytes / (is_wide ? 2 : 1);
    const enum invalid_action action = n->rule.on_invalid;

    if (action == INVALID_KEEP)
        keep(w, n, bytes, v);
    else if (action == INVALID_SET_SPACE)
        fill(w, n, ' ', w->plan->options->strip_trailing_blanks ? 0 : characters, v);
    else if (rule_gives_number(&n->rule, f, &v->number))
        v->kind = f->type == FIELD_HEX_FLOAT ? VALUE_FLOAT : VALUE_DECIMAL;
    else if (action == INVALID_SET_ZERO)
        fill(w, n, '0', characters, v);
    else
        *v = (struct value){VALUE_TEXT, .text = span_of_text(n->rule.invalid_value)};
}

static inline struct fault *add_fault(struct walk *w, struct slot at, bool is_lost)
{
    struct fault *const fault = LIST_ADD(&w->faults);

    *fault = (struct fault){at, (uint32_t)walk_bytes(w, at).size, is_lost};
    return fault;
}

void walk_note_invalid(struct walk *w, struct slot at)
{
    if (!at.node->is_always_excused && !is_pseudo_null(w, at))
        add_fault(w, at, false);
}

static void handle_invalid(struct walk *w, struct slot at, bool is_lost, struct value *v)
{
    const struct node *const n = at.node;

    v->kind = VALUE_NULL;
    if (n->is_always_excused)
        return;

    const size_t number = w->faults.count;
    const bool is_excused = number < w->settled_count && w->faults.items[number].is_excused;
    struct fault *const fault = add_fault(w, at, is_lost);

    /* A table has no replacement, and the bytes of a lost field are not its own to keep. */
    fault->is_replaced = !is_excused && rule_replaces(&n->rule) && n->kind == NODE_VALUE &&
                         !(is_lost && n->rule.on_invalid == INVALID_KEEP);
    if (fault->is_replaced)
        replace(w, n, walk_bytes(w, at), v);
}

/* `to` may be where the text is: no character gets longer. */
static uint8_t *put_masked(uint8_t *to, struct span text, size_t keeps)
{
    size_t kept_from = text.size;

    while (keeps > 0 && kept_from > 0)
        keeps -= !U8_IS_TRAIL(text.data[--kept_from]);
    for (size_t i = 0; i < kept_from; i++)
        if (!U8_IS_TRAIL(text.data[i]))
            *to++ = '*';
    memmove(to, text.data + kept_from, text.size - kept_from);
    return to + text.size - kept_from;
}

uint8_t *value_put_hash(uint8_t *to, struct span text, struct span key)
{
    uint8_t hash[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256_state state;

    crypto_auth_hmacsha256_init(&state, key.data, key.size);
    crypto_auth_hmacsha256_update(&state, text.data, text.size);
    crypto_auth_hmacsha256_final(&state, hash);
    return (uint8_t *)text_put_hex((char *)to, span_of(hash, sizeof hash));
}

static void conceal(struct walk *w, const struct node *n, struct value *v)
{
    uint8_t *start = text_room(w, n);

    if (v->kind != VALUE_TEXT)
        set_text(v, start, decimal_put(start, &v->number));
    else if (v->text.data != start)
        start = buffer_reserve(&w->text, v->text.size + DECIMAL_TEXT_MAX);
    set_text(v, start,
             n->rule.conceal == CONCEAL_MASK
                 ? put_masked(start, v->text, n->rule.mask_keeps)
                 : value_put_hash(start, v->text, w->plan->options->hash_key));
}

void walk_value(struct walk *w, struct slot at, bool is_lost, struct value *value)
{
    const struct node *const n = at.node;
    const struct span bytes = walk_bytes(w, at);

    if (!is_lost && is_pseudo_null(w, at))
        value->kind = VALUE_NULL;
    else if (is_lost || !decode(w, n, bytes, value))
        handle_invalid(w, at, is_lost, value);
    if (n->rule.conceal != CONCEAL_NONE && value->kind != VALUE_NULL)
        conceal(w, n, value);
}
