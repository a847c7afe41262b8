/* comparison.c - builds the step that compares two terms, by their stored bytes where it can. */
#include "conf/script/build.h"

#include <stdlib.h>

#define RELATIONS_UNEQUAL (RELATION_LESS | RELATION_GREATER | RELATION_NONE)

/* Whether the field equals the constant just when their bytes do. Not so where X'00' is a blank,
 * where shifts can lie in several ways, or where a byte can be invalid. */
static bool compares_by_bytes(const struct builder *b, const struct step *s)
{
    const struct field_place *const place = &s->term.place;

    if (s->term.kind != TERM_FIELD || s->other.kind != TERM_CONSTANT || s->other.is_number ||
        s->other.constant.data == NULL ||
        (s->relations != RELATION_EQUAL && s->relations != RELATIONS_UNEQUAL) ||
        place->field->type != FIELD_TEXT || place->slides || b->p->conf->options.strip_nulls ||
        place->codepage->pairs != NULL)
        return false;
    for (size_t i = 0; i < COUNT_OF(place->codepage->single); i++)
        if (place->codepage->single[i].size == 0)
            return false;
    return true;
}

static bool compares_by_digits(const struct step *s)
{
    return s->term.kind == TERM_FIELD && s->term.is_number && !s->term.place.slides &&
           s->term.place.field->type != FIELD_HEX_FLOAT && s->other.kind == TERM_CONSTANT &&
           value_is_number(s->other.constant);
}

/* Puts a constant in the form that the field is stored in, which saves decoding it to text. */
static void encode_constant(struct builder *b, struct step *s)
{
    const struct field_place *const place = &s->term.place;
    const bool by_digits = compares_by_digits(s);

    if (by_digits)
        s->bytes = encode_digits(b->p, place->field, s->other.constant, &s->is_negative);
    else if (compares_by_bytes(b, s))
        s->bytes = encode_text(b->p, place->description, place->field, s->other.constant);
    if (s->bytes.data != NULL)
        s->kind = by_digits ? STEP_COMPARE_DIGITS : STEP_COMPARE_BYTES;
}

static struct step hex_comparison(struct builder *b, const struct node *n)
{
    struct step s = {STEP_COMPARE, .relations = n->relations, .term = term_stored_hex(b, n->left)};
    span_list encoded = {0};

    if (s.term.place.field != NULL)
        encode_literal(b->p, s.term.place.description, s.term.place.field, n->right->token,
                       &encoded);
    else if (s.term.kind != TERM_CONSTANT)
        parser_fail(b->p, n->token.where, "Write it as IF field = X'00'.",
                    "a hex literal can be compared only with a field");
    if (encoded.count > 0) {
        char *const hex = ARENA_ARRAY(b->p->arena, char, 2 * encoded.items[0].size);

        s.bytes = encoded.items[0];
        s.other.constant = span_of(hex, (size_t)(text_put_hex(hex, s.bytes) - hex));
    }
    free(encoded.items);
    return s;
}

static void expect_comparable(struct builder *b, const struct node *n, const struct term *number,
                              const struct term *t)
{
    if (number->is_number && t->kind == TERM_CONSTANT && !term_is_null(t) &&
        !value_is_number(t->constant))
        parser_fail(b->p, n->token.where,
                    "Compare it with a number. To test for blanks, compare a field with X'40'.",
                    "a number is compared with text that is not one");
}

struct step comparison_build(struct builder *b, const struct node *n)
{
    struct step s = {STEP_COMPARE, .relations = n->relations};

    /* ISNULL: only a null stands in no relation to a constant. */
    if (n->kind == NODE_CALL) {
        s.relations = RELATION_NONE;
        s.term = term_build(b, n->first_child);
        s.other = (struct term){TERM_CONSTANT, .constant = span_of_text("0")};
        return s;
    }
    if (n->right->token.kind == TOKEN_HEX &&
        (s.relations == RELATION_EQUAL || s.relations == RELATIONS_UNEQUAL)) {
        s = hex_comparison(b, n);
    } else {
        s.term = term_build(b, n->left);
        s.other = term_build(b, n->right);
        expect_comparable(b, n, &s.term, &s.other);
        expect_comparable(b, n, &s.other, &s.term);
    }
    encode_constant(b, &s);
    return s;
}
