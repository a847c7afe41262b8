/* Runs a template, which template.h explains. */
#include "pipeline/format/kernel.h"

#ifdef __x86_64__

#include "pipeline/format/avx512.h"

#define A_AND_B_OR_C 0xEA

/* A panel's lanes, ready for its stencil. */
struct spelling {
    __m512i numbers;
    __m512i text; /* Right only if none is `wide`. */
    uint64_t wide;
    uint64_t bad; /* Numbers. */
};

/* What stays the same through a run. */
struct run {
    const struct json_plan *json;
    struct walk *walk;
    const uint8_t *record;
    uint32_t shift;
};

/* A window may start before the record, when its first slots belong to missing elements. */
STEP __m512i load_window(const struct run *r, uint32_t offset)
{
    return load(r->record + ((ptrdiff_t)offset - r->shift));
}

/* In each field, the lanes from its start up to the first that is not marked, or to its end. */
STEP uint64_t reach(uint64_t marked, uint64_t starts, uint64_t ends)
{
    const uint64_t passable = marked & ~ends;

    return (passable + starts) ^ passable;
}

#define TENS(t) t##0, t##1, t##2, t##3, t##4, t##5, t##6, t##7, t##8, t##9
static const uint8_t packed_pairs[2 * LANES] = {TENS(0x0), TENS(0x1), TENS(0x2), TENS(0x3),
                                                TENS(0x4), TENS(0x5), TENS(0x6), TENS(0x7),
                                                TENS(0x8), TENS(0x9)};

/* Words below 10^8 as two packed digits in every other byte, the lowest first. Each division is by
 * a reciprocal. */
STEP __m512i digits_of_words(__m512i words)
{
    const __m512i by_10000 =
        _mm512_srli_epi64(_mm512_mul_epu32(words, _mm512_set1_epi64(109951163)), 40);
    const __m512i fours = _mm512_add_epi64(
        words, _mm512_mul_epu32(by_10000, _mm512_set1_epi64((INT64_C(1) << 32) - 10000)));
    const __m512i by_100 = _mm512_srli_epi16(_mm512_mulhi_epu16(fours, _mm512_set1_epi16(5243)), 3);
    const __m512i twos =
        _mm512_add_epi32(fours, _mm512_mullo_epi32(by_100, _mm512_set1_epi32((1 << 16) - 100)));

    return _mm512_permutex2var_epi8(load(packed_pairs), twos, load(packed_pairs + LANES));
}

/* Each word's quotient by 10^8 if it is in `upper`, else its remainder; for words of 40 bits. */
STEP __m512i split_short(__m512i words, __mmask8 upper)
{
    const __m512i quotient = _mm512_srli_epi64(
        _mm512_mul_epu32(_mm512_srli_epi64(words, 8), _mm512_set1_epi64(1441151881)), 49);

    return _mm512_mask_sub_epi64(quotient, (__mmask8)~upper, words,
                                 _mm512_mul_epu32(quotient, _mm512_set1_epi64(WORD_LIMIT)));
}

/* The same for any words. The estimate is never high, and is low by at most one. */
STEP __m512i split_long(__m512i words, __mmask8 upper)
{
    const __m512i limit = _mm512_set1_epi64(WORD_LIMIT);
    const __m512d low_reciprocal = _mm512_set1_pd((1 - 0x1p-48) / WORD_LIMIT);
    const __m512i estimate =
        _mm512_cvttpd_epu64(_mm512_mul_pd(_mm512_cvtepu64_pd(words), low_reciprocal));
    const __m512i rest = _mm512_sub_epi64(words, _mm512_mullo_epi64(estimate, limit));
    const __mmask8 is_low = _mm512_cmpge_epu64_mask(rest, limit);

    return _mm512_mask_blend_epi64(
        upper, _mm512_mask_sub_epi64(rest, is_low, rest, limit),
        _mm512_mask_add_epi64(estimate, is_low, estimate, _mm512_set1_epi64(1)));
}

STEP __m512i binary_digits(const struct panel *p, __m512i window)
{
    const __m512i at_top =
        _mm512_maskz_permutexvar_epi8(p->numbers.binary_bytes, load(&p->binary_index), window);
    const __m512i magnitudes = _mm512_mask_abs_epi64(at_top, p->words.is_signed, at_top);
    const __m512i words =
        _mm512_srlv_epi64(magnitudes, _mm512_cvtepu8_epi64(_mm_loadu_si64(p->words.spare_bits)));

    return digits_of_words(
        p->words.has_long ? split_short(split_long(words, p->words.is_upper), p->words.is_topmost)
                          : split_short(words, p->words.is_upper));
}

/* Gives + and - the zones of an overpunched sign, and anything else none. */
STEP __m512i overpunch(__m512i bytes, uint64_t signs)
{
    const __m512i cleared = _mm512_maskz_mov_epi8(~signs, bytes);
    const __m512i with_plus = _mm512_mask_mov_epi8(
        cleared, _mm512_mask_cmpeq_epi8_mask(signs, bytes, splat(EBCDIC_PLUS)), splat(0xC0));

    return _mm512_mask_mov_epi8(
        with_plus, _mm512_mask_cmpeq_epi8_mask(signs, bytes, splat(EBCDIC_MINUS)), splat(0xD0));
}

/* The byte from which each lane takes its nibble. */
STEP __m512i number_bytes(const struct run *r, const struct panel *p)
{
    const struct number_window *const n = &p->numbers;
    const __m512i window = load_window(r, n->offset);
    const __m512i bytes =
        n->binary_bytes != 0
            ? _mm512_permutex2var_epi8(window, load(&p->number_index), binary_digits(p, window))
            : _mm512_permutexvar_epi8(load(&p->number_index), window);

    return UNLIKELY(n->separate_signs != 0) ? overpunch(bytes, n->separate_signs) : bytes;
}

STEP __m512i text_codes(const struct run *r, const struct panel *p)
{
    return _mm512_permutexvar_epi8(load(&p->text_index), load_window(r, p->text.offset));
}

/* Notes the faults of the fields that have `bad` lanes, and returns all their lanes. Returns 0
 * if one of them may be other than null, as with blanks before the digits. */
KERNEL static __attribute__((noinline)) uint64_t note_faults(const struct run *r,
                                                             const struct panel *p, uint64_t bad)
{
    const struct number_faults *const f = &p->faults;
    const uint64_t blanks = _mm512_cmpeq_epi8_mask(number_bytes(r, p), splat(EBCDIC_BLANK));
    const uint64_t ends = p->numbers.ends;
    const uint64_t bad_ends = (((bad & ~ends) + ~ends) | bad) & ends;

    if ((bad & f->replaced) ||
        (_pext_u64(blanks, f->zoned_firsts) & ~_pext_u64(blanks, f->zoned_lasts)))
        return 0;
    for (uint64_t left = bad_ends & ~f->excused; left != 0; left = _blsr_u64(left)) {
        const struct slot *const s =
            &r->json->plan->slots[p->first_slot + f->slots[_tzcnt_u64(left)]];

        walk_note_invalid(r->walk, slot_shifted(*s, r->shift));
    }
    return (bad_ends << 1) - _pdep_u64(_pext_u64(bad_ends, ends), p->numbers.starts);
}

STEP void spell_numbers(const struct run *r, const struct panel *p, struct spelling *s)
{
    const struct number_window *const n = &p->numbers;
    const __m512i bytes = number_bytes(r, p);
    const __m512i shifted = _mm512_multishift_epi64_epi8(load(&p->shifts), bytes);
    const __m512i codes =
        _mm512_ternarylogic_epi32(shifted, load(&p->nibbles), load(&p->classes), A_AND_B_OR_C);
    const __m512i spelt =
        _mm512_permutex2var_epi8(load(lane_spellings), codes, load(lane_spellings + LANES));
    const uint64_t zeros = _mm512_testn_epi8_mask(shifted, load(&p->nibbles));
    const uint64_t dropped = reach(zeros, n->starts, n->ends) & ((zeros & n->droppable) | n->signs);

    s->numbers = _mm512_maskz_mov_epi8(~dropped, spelt);
    s->bad = _mm512_movepi8_mask(spelt) | _mm512_cmplt_epu8_mask(bytes, load(&p->floors));
}

STEP void spell_text(const struct run *r, const struct panel *p, struct spelling *s)
{
    const __m512i narrow = look_up(&p->text.planes->narrow, text_codes(r, p));
    const uint64_t blanks = _mm512_cmpeq_epi8_mask(narrow, splat(' '));
    const uint64_t kept = ~(reach(blanks, p->text.starts, p->text.ends) & blanks);

    s->text = _mm512_maskz_mov_epi8(kept, narrow);
    if (UNLIKELY(p->text.masked != 0))
        s->text = _mm512_mask_mov_epi8(
            s->text, (kept & p->text.masked) << p->text.mask_keeps & p->text.masked, splat('*'));
    s->wide = _mm512_movepi8_mask(narrow);
}

/* A window that is not wanted may lie far outside the record, and is not loaded. A lane that no
 * field has is an empty number, or one more copy of the text's first byte. */
STEP struct spelling spell(const struct run *r, const struct panel *p, bool wants_text,
                           bool wants_numbers)
{
    struct spelling s = {_mm512_setzero_si512(), _mm512_setzero_si512(), 0, 0};

    if (wants_numbers)
        spell_numbers(r, p, &s);
    if (wants_text)
        spell_text(r, p, &s);
    return s;
}

STEP struct spelling spell_whole(const struct run *r, const struct panel *p)
{
    return spell(r, p, p->text.used != 0, p->numbers.used != 0);
}

/* NULL if the panel must be left to the portable kernel. */
STEP uint8_t *put_spelling(uint8_t *to, const struct run *r, const struct panel *p,
                           const struct cut *cut, struct spelling s)
{
    const __m512i text = s.text;

    if (UNLIKELY(s.bad != 0)) {
        const uint64_t nulls = note_faults(r, p, s.bad);

        if (nulls == 0)
            return NULL;
        s.numbers = _mm512_mask_mov_epi8(s.numbers, nulls, load(&p->faults.nulls));
    }
    if (s.wide == 0)
        return put_stencil(to, p->stencils, WIDTH_NARROW, cut, &text, s.numbers);
    if (UNLIKELY(p->text.masked != 0))
        return NULL;

    const __m512i codes = text_codes(r, p);
    const uint64_t kept = _mm512_mask_test_epi8_mask(p->text.used, text, text);
    uint8_t *const end = p->text.planes->pairs != NULL
                             ? avx512_put_shifted(to, p, cut, codes, kept, s.numbers)
                             : NULL;

    return end != NULL ? end
                       : put_wide(to, p->stencils, cut, p->text.planes, codes, kept, s.numbers);
}

KERNEL static uint8_t *put_lone_text(uint8_t *to, const struct run *r, const struct panel *p)
{
    const struct slot *const s = &r->json->plan->slots[p->first_slot];

    return avx512_put_text(to, r->json, s->node, p->text.planes,
                           r->record + (s->offset - r->shift));
}

/* The slots of a panel from `first` up to `end`, without the gap before them. */
KERNEL static __attribute__((noinline)) uint8_t *
put_part(uint8_t *to, const struct run *r, const struct panel *p, uint32_t first, uint32_t end)
{
    const struct seat *const seats = ((const struct template *)r->json->kernel_plan)->seats;
    const size_t fault_count = r->walk->faults.count;
    uint8_t *written = NULL;

    if (p->kind == PANEL_LANES) {
        const struct seat *const a = &seats[first];
        const struct seat *const z = &seats[end - 1];
        const uint64_t text = lane_range(a->text_start, z->text_end);
        const uint64_t numbers = lane_range(a->number_start, z->number_end);
        struct spelling s = spell(r, p, text != 0, numbers != 0);

        s.text = _mm512_maskz_mov_epi8(text, s.text);
        s.wide &= text;
        s.bad &= numbers;
        written = put_spelling(to, r, p, &(struct cut){a, z}, s);
    } else if (p->kind == PANEL_LONE_TEXT) {
        written = put_lone_text(to, r, p);
    }
    if (written != NULL)
        return written;
    r->walk->faults.count = fault_count;
    return json_put_slots(to, r->json, r->walk, first, end, r->shift);
}

/* A whole panel that is anything but plain text and valid numbers. Its spelling comes in parts,
 * which stay in registers. */
KERNEL static __attribute__((noinline)) uint8_t *
put_unusual(uint8_t *to, const struct json_plan *json, struct walk *w, uint32_t shift,
            const struct panel *p, __m512i numbers, __m512i text, uint64_t wide, uint64_t bad)
{
    const struct run *const r = &(struct run){json, w, w->record.data, shift};
    const size_t fault_count = r->walk->faults.count;
    const struct spelling s = {numbers, text, wide, bad};
    uint8_t *written = p->kind == PANEL_LANES ? put_spelling(to, r, p, &(struct cut){0}, s) : NULL;

    if (written != NULL)
        return written;
    r->walk->faults.count = fault_count;
    to = literal_put(to, json_gap_before(r->json, p->first_slot));
    if (p->kind == PANEL_LONE_TEXT && (written = put_lone_text(to, r, p)) != NULL)
        return written;
    return json_put_slots(to, r->json, r->walk, p->first_slot, p->end_slot, r->shift);
}

STEP uint8_t *put_panel(uint8_t *to, const struct run *r, const struct panel *p, struct spelling s)
{
    const struct cut whole = {0};
    uint8_t *end = NULL;

    if (LIKELY((s.bad | s.wide | p->kind) == 0))
        return put_stencil(to, p->stencils, WIDTH_NARROW, &whole, &s.text, s.numbers);
    if ((s.bad | p->text.masked | p->kind) == 0)
        end = put_double(to, p->stencils, &whole, p->text.planes, text_codes(r, p),
                         _mm512_test_epi8_mask(s.text, s.text), s.numbers);
    return end != NULL
               ? end
               : put_unusual(to, r->json, r->walk, r->shift, p, s.numbers, s.text, s.wide, s.bad);
}

/* Spelling a panel is one long chain of dependent instructions. Each is spelt before the one before
 * it is written, so that the processor has other work meanwhile. */
STEP uint8_t *put_panels(uint8_t *to, const struct run *r, const struct panel *p,
                         const struct panel *end)
{
    struct spelling s = spell_whole(r, p);

    for (; p + 1 != end; p++) {
        const struct spelling next = spell_whole(r, p + 1);

        to = put_panel(to, r, p, s);
        s = next;
    }
    return put_panel(to, r, p, s);
}

/* Apart from put_slots(), so that a whole record does not pay for its frame. */
KERNEL static __attribute__((noinline)) uint8_t *put_some(uint8_t *to, const struct json_plan *json,
                                                          struct walk *w, uint32_t first,
                                                          uint32_t end, uint32_t shift)
{
    const struct template *const t = json->kernel_plan;
    const struct run r = {json, w, w->record.data, shift};
    const struct panel *p = t->panels;
    const struct panel *const cut_off = end == t->slot_count ? t->end : &p[t->seats[end].panel];

    /* The first slot of all has no gap, so that a run from there can take its panel whole. */
    if (first > 0) {
        p += t->seats[first].panel;
        to = put_part(to, &r, p, first, MIN(p->end_slot, end));
        p++;
    }
    if (p < cut_off)
        to = put_panels(to, &r, p, cut_off);
    if (p <= cut_off && cut_off != t->end && cut_off->first_slot < end)
        to = put_part(literal_put(to, json_gap_before(json, cut_off->first_slot)), &r, cut_off,
                      cut_off->first_slot, end);
    return to;
}

KERNEL static uint8_t *put_slots(uint8_t *to, const struct json_plan *json, struct walk *w,
                                 uint32_t first, uint32_t end, uint32_t shift)
{
    const struct template *const t = json->kernel_plan;

    if (end - first != t->slot_count || shift != 0)
        return put_some(to, json, w, first, end, shift);
    return put_panels(to, &(struct run){json, w, w->record.data, 0}, t->panels, t->end);
}

static const void *compile(struct arena *arena, const struct json_plan *p)
{
    return template_compile(arena, p);
}

static bool is_supported(void)
{
    return __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vbmi") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("bmi2");
}

const struct kernel kernel_avx512 = {"avx512", is_supported, compile, put_slots};

#endif
