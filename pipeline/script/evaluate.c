#include "pipeline/script/evaluate.h"

#include "base/clock.h"
#include "pipeline/format/plan/probe.h"

#define SECOND_TEXT_BYTES (sizeof "2024-03-05T14:07:09" - 1)

struct value_slot {
    struct buffer text;
    bool is_null; /* Of a variable. */
};

struct known_alphabet {
    const struct codepage *page;
    struct alphabet *alphabet;
};

struct evaluator {
    const struct engine_conf *conf;
    struct value_slot *slots;

    /* Each is made when it is first needed. */
    struct arena arena;
    LIST(struct known_alphabet) alphabets;
    struct map probes; /* By the address of a field. */
    struct walk walk;

    int64_t second; /* Of Unix time, which `second_text` spells. */
    struct phrase second_text;
};

struct evaluator *evaluator_create(const struct engine_conf *conf)
{
    struct evaluator *const e = NEW(struct evaluator);

    e->conf = conf;
    e->slots = NEW_ARRAY(struct value_slot, conf->slot_count);
    e->second = INT64_MIN;
    return e;
}

void evaluator_free(struct evaluator *e)
{
    if (e == NULL)
        return;
    for (size_t i = 0; i < e->conf->slot_count; i++)
        buffer_free(&e->slots[i].text);
    free(e->slots);
    free(e->alphabets.items);
    map_free(&e->probes);
    walk_free(&e->walk);
    arena_free(&e->arena);
    free(e);
}

void evaluator_assign(struct evaluator *e, uint32_t slot, struct span value)
{
    struct value_slot *const s = &e->slots[slot];

    s->is_null = value.data == NULL;
    if (value.data == s->text.data) {
        s->text.size = value.size;
        return;
    }
    s->text.size = 0;
    buffer_add(&s->text, value);
}

/* As many of the field's bytes as the change carries. */
static inline struct span place_bytes(const struct field_place *p, const struct record *r)
{
    const struct span image = p->image == IMAGE_AFTER    ? change_after(r->change)
                              : p->image == IMAGE_BEFORE ? r->before
                                                         : NO_VALUE;

    if (p->field == NULL || p->slides)
        return image;
    if (LIKELY(image.size > p->field->offset))
        return span_slice(image, p->field->offset,
                          MIN(image.size - p->field->offset, p->field->size_bytes));
    if (p->is_in_key && (r->change->flags & CHANGE_HAS_KEY) != 0)
        return span_slice(change_key(r->change), p->key_offset, p->field->size_bytes);
    return NO_VALUE;
}

static const struct alphabet *alphabet_of(struct evaluator *e, const struct codepage *page)
{
    for (size_t i = 0; i < e->alphabets.count; i++)
        if (e->alphabets.items[i].page == page)
            return e->alphabets.items[i].alphabet;

    struct alphabet *const alphabet = ARENA_NEW(&e->arena, struct alphabet);
    alphabet_init(alphabet, page, e->conf->options.strip_nulls);
    *LIST_ADD(&e->alphabets) = (struct known_alphabet){page, alphabet};
    return alphabet;
}

static void add_decimal(struct buffer *to, const struct decimal *number)
{
    uint8_t *const start = buffer_reserve(to, DECIMAL_TEXT_MAX);

    to->size += (size_t)(decimal_put(start, number) - start);
}

static bool decode_number(const struct field *f, struct span bytes, struct decimal *number)
{
    if (bytes.size < f->size_bytes)
        return false;
    if (f->type != FIELD_HEX_FLOAT)
        return decode_decimal(f, bytes.data, number);
    decode_hex_float(bytes, number);
    return true;
}

static enum probe_result read_fixed(struct evaluator *e, const struct term *t, struct span bytes,
                                    struct buffer *to)
{
    const struct field *const f = t->place.field;
    struct decimal number;

    if (bytes.size == 0 || (e->conf->options.pseudo_null && field_is_pseudo_null(f, bytes)))
        return PROBE_ABSENT;
    if (t->is_number) {
        if (!decode_number(f, bytes, &number))
            return PROBE_INVALID;
        add_decimal(to, &number);
        return PROBE_FOUND;
    }

    const struct alphabet *const alphabet = alphabet_of(e, t->place.codepage);
    if (e->conf->options.strip_trailing_blanks)
        bytes = text_without_trailing_blanks(f->type, alphabet, bytes);

    uint8_t *const start = buffer_reserve(to, (bytes.size + 1) * TEXT_ROOM_PER_BYTE);
    const uint8_t *const end = decode_text(f->type, alphabet, bytes, start);
    to->size = end != NULL ? (size_t)(end - start) : 0;
    return end != NULL ? PROBE_FOUND : PROBE_INVALID;
}

static const struct plan *probe_of(struct evaluator *e, const struct field_place *p,
                                   struct error *err)
{
    const struct span key = span_of(&p->field, sizeof p->field);
    const struct plan **kept = map_get(&e->probes, key);

    if (kept == NULL) {
        kept = ARENA_NEW(&e->arena, const struct plan *);
        *map_slot(&e->probes, key) = kept;
    }
    if (*kept == NULL)
        *kept = probe_compile(&e->arena, p->layout, p->description->codepage, p->field,
                              &e->conf->options, err);
    return *kept;
}

static enum probe_result read_sliding(struct evaluator *e, const struct plan *probe,
                                      struct span image, struct buffer *to)
{
    struct value value;
    const enum probe_result result =
        image.size > 0 ? probe_read(&e->walk, probe, image, &value) : PROBE_ABSENT;

    if (result == PROBE_FOUND && value.kind == VALUE_TEXT)
        buffer_add(to, value.text);
    else if (result == PROBE_FOUND)
        add_decimal(to, &value.number);
    return result;
}

/* The field's INVALID rule holds in a condition too, or a filter would drop bad data unseen. */
static COLD enum outcome replace_invalid(const struct field_place *p, struct span bytes,
                                         struct buffer *to, struct span *value, struct error *err)
{
    const bool shows_bytes = p->rule->conceal == CONCEAL_NONE && !p->slides;
    struct decimal number;

    if (!p->is_in_view && rule_gives_number(p->rule, p->field, &number)) {
        add_decimal(to, &number);
        *value = buffer_span(to);
        return OUTCOME_GO_ON;
    }
    switch (p->is_in_view ? INVALID_SET_NULL : p->rule->on_invalid) {
    case INVALID_STOP:
        error_fill(err, ERROR_INPUT, p->field->where,
                   "Add an INVALID rule to the script, such as INVALID field SETNULL.",
                   "the script reads %s of %s, which is invalid%s%s", p->field->name,
                   p->description->alias, shows_bytes ? ": its bytes are " : "",
                   shows_bytes ? text_hex(bytes).text : "");
        return OUTCOME_STOP;
    case INVALID_EXCEPTION:
        return OUTCOME_REJECT;
    case INVALID_SET_SPACE:
        *value = span_of_text("");
        break;
    case INVALID_SET_ZERO:
        *value = span_of_text("0");
        break;
    case INVALID_SET_VALUE:
        *value = span_of_text(p->rule->invalid_value);
        break;
    case INVALID_SET_NULL:
    case INVALID_KEEP:
        break;
    }
    return OUTCOME_GO_ON;
}

static enum outcome read_field(struct evaluator *e, const struct term *t, const struct record *r,
                               struct span *value, struct error *err)
{
    struct buffer *const to = &e->slots[t->slot].text;
    const struct span bytes = place_bytes(&t->place, r);
    const struct plan *const probe = t->place.slides ? probe_of(e, &t->place, err) : NULL;

    if (t->place.slides && probe == NULL)
        return OUTCOME_STOP;

    const enum probe_result result =
        probe != NULL ? read_sliding(e, probe, bytes, to) : read_fixed(e, t, bytes, to);
    if (result == PROBE_FOUND)
        *value = buffer_span(to);
    return result == PROBE_INVALID ? replace_invalid(&t->place, bytes, to, value, err)
                                   : OUTCOME_GO_ON;
}

/* 2024-03-05-14.07.09.123456, as Db2 writes it, or its digits alone. */
static void add_timestamp(struct evaluator *e, int64_t micros, bool digits_only, struct buffer *to)
{
    if (micros / MICROS_PER_SECOND != e->second) {
        e->second = micros / MICROS_PER_SECOND;
        e->second_text = clock_to_iso8601(micros);
    }
    for (size_t i = 0; i <= SECOND_TEXT_BYTES; i++) {
        const char c = e->second_text.text[i];

        if (c >= '0' && c <= '9')
            buffer_add_byte(to, (uint8_t)c);
        else if (!digits_only)
            buffer_add_byte(to, c == 'T' || c == '-' ? '-' : '.');
    }
    for (int64_t weight = MICROS_PER_SECOND / 10; weight > 0; weight /= 10)
        buffer_add_byte(to, (uint8_t)('0' + micros / weight % 10));
}

/* A row of an unload has no time and no unit of recovery. */
static struct span read_fact(struct evaluator *e, const struct term *t, const struct record *r)
{
    const int64_t micros =
        stck_to_unix_micros(r->change->stck, e->conf->options.clock_ahead_micros);
    struct buffer *const to = &e->slots[t->slot].text;
    uint8_t stck[sizeof r->change->stck];
    struct decimal seconds;

    if ((r->unit->flags & UNIT_ROWS) != 0 || (t->kind != TERM_UOW && r->change->stck == 0))
        return NO_VALUE;
    if (t->kind == TERM_UOW) {
        buffer_add_hex(to, span_of(r->unit->token, TOKEN_BYTES));
    } else if (t->kind == TERM_STCK) {
        store_be64(stck, r->change->stck);
        buffer_add_hex(to, span_of(stck, sizeof stck));
    } else if (t->kind == TERM_EPOCH) {
        decimal_set(&seconds, (uint64_t)(micros / MICROS_PER_SECOND), false, 0);
        add_decimal(to, &seconds);
    } else {
        add_timestamp(e, micros, t->kind == TERM_TIMESTAMP_DIGITS, to);
    }
    return buffer_span(to);
}

static enum outcome call(struct evaluator *e, const struct term *t, const struct record *r,
                         struct span *value, struct error *err)
{
    struct buffer *const to = &e->slots[t->slot].text;
    struct span arguments[ARGUMENTS_MAX];

    for (size_t i = 0; i < t->argument_count; i++) {
        const enum outcome outcome = evaluate(e, &t->arguments[i], r, &arguments[i], err);

        if (outcome != OUTCOME_GO_ON)
            return outcome;
    }
    if (t->function(arguments, t->argument_count, to))
        *value = buffer_span(to);
    if (to->size <= VALUE_BYTES_MAX)
        return OUTCOME_GO_ON;
    error_fill(err, ERROR_INPUT, NOWHERE, "Shorten it with LEFT or SUBSTR.",
               "a value in the script is longer than %s", text_size(VALUE_BYTES_MAX).text);
    return OUTCOME_STOP;
}

enum outcome evaluate(struct evaluator *e, const struct term *t, const struct record *r,
                      struct span *value, struct error *err)
{
    struct value_slot *const slot = &e->slots[t->slot];

    *value = t->constant;
    if (t->kind == TERM_VARIABLE && !slot->is_null)
        *value = buffer_span(&slot->text);
    if (t->kind == TERM_CONSTANT || t->kind == TERM_VARIABLE)
        return OUTCOME_GO_ON;

    slot->text.size = 0;
    if (t->kind == TERM_FIELD)
        return read_field(e, t, r, value, err);
    if (t->kind == TERM_FUNCTION)
        return call(e, t, r, value, err);
    if (t->kind != TERM_STORED_HEX) {
        *value = read_fact(e, t, r);
    } else if (place_bytes(&t->place, r).size > 0) {
        buffer_add_hex(&slot->text, place_bytes(&t->place, r));
        *value = buffer_span(&slot->text);
    }
    return OUTCOME_GO_ON;
}

static bool is_double_byte(const struct term *t)
{
    return t->kind == TERM_FIELD && t->place.field->type == FIELD_DBCS;
}

static struct span without_wide_blanks(struct span text)
{
    const struct span blank = span_of_text("\xE3\x80\x80"); /* U+3000, which X'4040' is. */

    while (text.size >= blank.size && span_equal(span_from(text, text.size - blank.size), blank))
        text.size -= blank.size;
    return text;
}

static enum outcome compare_values(struct evaluator *e, const struct step *s,
                                   const struct record *r, bool *holds, struct error *err)
{
    /* To ISNULL, the text that replaces an invalid number is a value. */
    const bool as_numbers =
        (s->term.is_number || s->other.is_number) && s->relations != RELATION_NONE;
    struct span left;
    struct span right;
    enum outcome outcome = evaluate(e, &s->term, r, &left, err);

    if (outcome == OUTCOME_GO_ON)
        outcome = evaluate(e, &s->other, r, &right, err);
    if (outcome == OUTCOME_GO_ON && (is_double_byte(&s->term) || is_double_byte(&s->other))) {
        left = without_wide_blanks(left);
        right = without_wide_blanks(right);
    }
    *holds =
        outcome == OUTCOME_GO_ON && (value_compare(left, right, as_numbers) & s->relations) != 0;
    return outcome;
}

static enum relation compare_digits(const struct decimal *number, const struct step *s)
{
    int order = number->count - (int)s->bytes.size;

    if (number->is_negative != s->is_negative)
        return number->is_negative ? RELATION_LESS : RELATION_GREATER;
    for (size_t i = 0; order == 0 && i < s->bytes.size; i++)
        order = number->digits[i] - s->bytes.data[i];
    return relation_of(number->is_negative ? -order : order);
}

/* The short ways hold for a field that is whole and valid; all others are compared as values. */
enum outcome evaluate_comparison(struct evaluator *e, const struct step *s, const struct record *r,
                                 bool *holds, struct error *err)
{
    const struct field *const f = s->term.place.field;
    const struct span bytes = s->kind != STEP_COMPARE ? place_bytes(&s->term.place, r) : NO_VALUE;
    struct decimal number;

    if (s->kind == STEP_COMPARE_BYTES && bytes.size == s->bytes.size)
        *holds = span_equal(bytes, s->bytes) == (s->relations == RELATION_EQUAL);
    else if (s->kind == STEP_COMPARE_DIGITS && decode_number(f, bytes, &number))
        *holds = (compare_digits(&number, s) & s->relations) != 0;
    else
        return compare_values(e, s, r, holds, err);
    return OUTCOME_GO_ON;
}
