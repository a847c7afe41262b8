/* A guess is that one field, the culprit, is `shift` bytes longer in the data than in the layout,
 * so that all after it lie that much later. Its cost is how odd the sampled fields then look:
 *
 *     cost = those before it, in place + the culprit, resized + those after it, shifted
 *
 * An invalid number costs much. Text costs a little when it looks as if it had been cut in the
 * wrong place. Where the data cannot tell neighbours apart, they are all named as suspects.
 */
#include "server/tools/check_shift.h"

#include "pipeline/format/plan/decode.h"

#include <stdlib.h>

/* For one field of one record. */
#define COST_OF_NUMBER 16
#define COST_OF_TEXT 4
#define COST_OF_GAP 2 /* To blame a field that the layout lacks, rather than one that it has. */

#define SUSPECTS_LISTED_MAX 16

/* A field, with its costs over the whole sample. */
struct column {
    const struct field *field;
    uint64_t in_place;
    uint64_t as_culprit; /* Of the whole guess; UINT64_MAX if it cannot be the one. */
};

struct search {
    const struct sample *sample;
    LIST(struct column) columns;
    bool is_past_fixed_part; /* A table of varying size was met. */
    uint64_t in_place;       /* The cost of no shift at all. */
};

static bool is_all(struct span bytes, uint8_t byte)
{
    return bytes.size > 0 && bytes.data[0] == byte &&
           memcmp(bytes.data, bytes.data + 1, bytes.size - 1) == 0;
}

static bool is_checked_number(const struct field *f)
{
    return f->type == FIELD_ZONED || f->type == FIELD_PACKED;
}

enum number_flaw number_flaw(const struct field *f, struct span bytes)
{
    struct field with_sign = *f;
    struct decimal number;

    if (!is_checked_number(f) || bytes.size != f->size_bytes)
        return NUMBER_FLAW_OTHER;
    if (decode_decimal(f, bytes.data, &number))
        return NUMBER_FLAW_NONE;
    if (is_all(bytes, EBCDIC_BLANK))
        return NUMBER_FLAW_BLANKS;
    if (is_all(bytes, 0x00))
        return NUMBER_FLAW_LOW_VALUES;
    if (is_all(bytes, 0xFF))
        return NUMBER_FLAW_HIGH_VALUES;
    with_sign.sign = SIGN_TRAILING;
    return f->sign == SIGN_NONE && decode_decimal(&with_sign, bytes.data, &number)
               ? NUMBER_FLAW_SIGN
               : NUMBER_FLAW_OTHER;
}

/* Text is stored from the left, so blanks before more text are mostly a neighbour's padding. */
static bool text_looks_cut(struct span bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        const uint8_t c = bytes.data[i];
        const bool follows_padding = i > 0 && bytes.data[i - 1] == EBCDIC_BLANK &&
                                     (i == 1 || bytes.data[i - 2] == EBCDIC_BLANK);
        const bool is_control =
            c < EBCDIC_BLANK && c != 0 && c != EBCDIC_SHIFT_OUT && c != EBCDIC_SHIFT_IN;

        if (is_control || (follows_padding && c > EBCDIC_BLANK))
            return true;
    }
    return false;
}

static unsigned cost_of_bytes(const struct field *f, struct span bytes)
{
    if (f->type == FIELD_TEXT)
        return text_looks_cut(bytes) ? COST_OF_TEXT : 0;

    /* A field that was never filled is invalid wherever it lies. One with a sign that its picture
     * lacks may as well end in a neighbour's letter. */
    const enum number_flaw flaw = number_flaw(f, bytes);
    return flaw == NUMBER_FLAW_OTHER ? COST_OF_NUMBER : flaw == NUMBER_FLAW_SIGN ? COST_OF_TEXT : 0;
}

static uint64_t cost_at(const struct search *s, const struct field *f, int32_t shift)
{
    const int64_t start = (int64_t)f->offset + shift;
    uint64_t cost = 0;

    if (field_is_filler(f) || (f->type != FIELD_TEXT && !is_checked_number(f)))
        return 0;
    for (size_t i = 0; i < s->sample->count; i++) {
        const struct span record = buffer_span(&s->sample->records[i]);

        if (start >= 0 && (size_t)start + f->size_bytes <= record.size)
            cost += cost_of_bytes(f, span_slice(record, (size_t)start, f->size_bytes));
        else if (f->offset + f->size_bytes <= record.size)
            cost += f->type == FIELD_TEXT ? COST_OF_TEXT : COST_OF_NUMBER;
    }
    return cost;
}

static uint64_t cost_resized(const struct search *s, const struct column *c, int32_t shift)
{
    const uint64_t with_gap = shift > 0 ? c->in_place + COST_OF_GAP * s->sample->count : UINT64_MAX;
    const int64_t size = (int64_t)c->field->size_bytes + shift;
    struct field resized = *c->field;

    if (size <= 0)
        return size == 0 ? COST_OF_GAP * s->sample->count : UINT64_MAX;
    resized.size_bytes = (uint32_t)size;
    if (is_checked_number(&resized)) {
        const int64_t digits = resized.type == FIELD_PACKED ? 2 * size - 1 : resized.digits + shift;

        if (digits < 1 || digits > FIELD_DIGITS_MAX || resized.is_national)
            return with_gap;
        resized.digits = (uint8_t)digits;
    }

    const uint64_t cost = cost_at(s, &resized, 0);
    return MIN(cost, with_gap);
}

/* The first view of each byte, and the first element of each table, as far as offsets are fixed. */
static void gather_columns(struct search *s, const struct field *f)
{
    for (; f != NULL && !s->is_past_fixed_part; f = f->next_sibling) {
        if (f->redefines != NULL)
            continue;
        if (f->first_child != NULL) {
            gather_columns(s, f->first_child);
        } else {
            const uint64_t cost = cost_at(s, f, 0);

            *LIST_ADD(&s->columns) = (struct column){f, cost};
            s->in_place += cost;
        }
        s->is_past_fixed_part |= f->depending_on != NULL;
    }
}

/* Prices each field as the culprit, and returns the lowest price. */
static uint64_t try_shift(struct search *s, int32_t shift)
{
    uint64_t before = s->in_place;
    uint64_t after = 0;
    uint64_t lowest = UINT64_MAX;

    for (size_t i = s->columns.count; i-- > 0;) {
        struct column *const c = &s->columns.items[i];
        const uint64_t own = cost_resized(s, c, shift);

        before -= c->in_place;
        c->as_culprit = own == UINT64_MAX ? own : before + own + after;
        after += cost_at(s, c->field, shift);
        lowest = MIN(lowest, c->as_culprit);
    }
    return lowest;
}

static uint64_t cost_of_numbers(const struct search *s)
{
    uint64_t cost = 0;

    for (size_t i = 0; i < s->columns.count; i++)
        if (is_checked_number(s->columns.items[i].field))
            cost += s->columns.items[i].in_place;
    return cost;
}

/* A small shift that the lengths foretell needs little support. Any other must cure a number or two
 * texts in nearly all records, and most of what is wrong with the numbers. Returns 0 for none. */
static int32_t choose_shift(struct search *s, int32_t spare_bytes)
{
    const uint64_t records = s->sample->count;
    const uint64_t numbers = cost_of_numbers(s);
    const uint64_t gain_needed = MAX(numbers / 2 + 1, (2 * COST_OF_TEXT - 1) * records);
    const uint64_t foretold = spare_bytes != 0 ? try_shift(s, spare_bytes) : UINT64_MAX;
    const uint64_t support_needed =
        abs(spare_bytes) <= SHIFT_TRIALS / 2 ? MAX(numbers, records) / 2 + 1 : gain_needed;
    const bool is_supported = foretold < s->in_place && s->in_place - foretold >= support_needed;
    uint64_t lowest = is_supported ? foretold : s->in_place;
    int32_t best = is_supported ? spare_bytes : 0;

    for (unsigned i = 0; s->in_place >= gain_needed && i < SHIFT_TRIALS; i++) {
        const int32_t shift = shift_of_trial(i);
        const uint64_t cost = try_shift(s, shift);
        const uint64_t margin = best == spare_bytes ? COST_OF_TEXT * records : records;

        if (cost < lowest && lowest - cost > margin && s->in_place - cost >= gain_needed) {
            lowest = cost;
            best = shift;
        }
    }
    return best;
}

static const char *advise(const struct finding *f, struct arena *arena)
{
    const bool is_short = f->shift_bytes > 0;
    struct buffer text = {0};

    buffer_printf(&text, "Look for %s too %s in ",
                  text_count((uint64_t)abs(f->shift_bytes), "byte").text,
                  is_short ? "few" : "many");
    for (size_t i = 0; i < f->suspect_count; i++) {
        const bool is_last = i + 1 == f->suspect_count;

        if (i < SUSPECTS_LISTED_MAX || is_last)
            buffer_printf(&text, "%s%s",
                          i == 0    ? ""
                          : is_last ? " or "
                                    : ", ",
                          f->suspects[i]->name);
        else if (i == SUSPECTS_LISTED_MAX)
            buffer_add_text(&text, ", ...");
    }
    buffer_printf(&text, "%s.", is_short ? ", or for a field that is missing there" : "");

    const char *const hint = arena_copy(arena, buffer_span(&text));
    buffer_free(&text);
    return hint;
}

/* Fills in the fields that can be the culprit, and returns the column after the last of them. */
static size_t name_suspects(struct search *s, struct arena *arena, struct finding *guess)
{
    const uint64_t lowest = try_shift(s, guess->shift_bytes);
    const struct field **const suspects =
        ARENA_ARRAY(arena, const struct field *, s->columns.count);
    size_t end = 0;

    for (size_t i = 0; i < s->columns.count; i++) {
        if (s->columns.items[i].as_culprit <= lowest + s->sample->count / 2) {
            suspects[guess->suspect_count++] = s->columns.items[i].field;
            end = i + 1;
        }
    }
    guess->suspects = suspects;
    return end;
}

static void report_guess(struct search *s, const struct description *d, int32_t shift,
                         bool is_evident, struct findings *findings)
{
    struct finding guess = {.shift_bytes = shift};
    const size_t end = name_suspects(s, &findings->arena, &guess);
    const struct phrase bytes = text_count((uint64_t)abs(shift), "byte");
    const struct field *const last = guess.suspects[guess.suspect_count - 1];
    struct finding *f;

    if (is_evident) {
        const struct field *const moved =
            end < s->columns.count ? s->columns.items[end].field : last;

        f = findings_add(findings, SEVERITY_WARNING, "shifted", d, last->where,
                         "the copybook of %s looks shifted: from %s on, the data lies %s %s than "
                         "it says",
                         description_title(d), moved->name, bytes.text,
                         shift > 0 ? "later" : "earlier");
        f->field = moved;
    } else {
        f = findings_add(
            findings, SEVERITY_NOTE, "short_at_end", d, guess.suspects[0]->where,
            "no field of %s looks shifted, so the copybook lacks its %s at the end, or "
            "from %s on, where the data would not show it",
            description_title(d), bytes.text, guess.suspects[0]->name);
        f->field = guess.suspects[0];
    }
    f->shift_bytes = shift;
    f->suspects = guess.suspects;
    f->suspect_count = guess.suspect_count;
    f->hint = advise(f, &findings->arena);
}

bool shift_check(const struct description *d, const struct sample *sample, int32_t spare_bytes,
                 bool is_length_known, struct findings *findings)
{
    struct search s = {.sample = sample};

    gather_columns(&s, d->layout->root->first_child);

    const int32_t shift = s.columns.count > 0 ? choose_shift(&s, spare_bytes) : 0;
    if (shift != 0)
        report_guess(&s, d, shift, true, findings);
    else if (is_length_known && spare_bytes > 0 && s.columns.count > 0 &&
             cost_of_numbers(&s) < COST_OF_NUMBER * sample->count / 2)
        report_guess(&s, d, spare_bytes, false, findings);
    free(s.columns.items);
    return shift != 0;
}
