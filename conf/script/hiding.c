/* hiding.c - DROP, MASK and HASH hide bytes, not names.
 *
 * The same bytes show through other views, other descriptions of the segment, its DBD's fields,
 * and the key that a logical child repeats. Each field that overlaps them gets a rule too.
 */
#include "conf/script/parser.h"

#include <stdlib.h>

struct secret {
    const struct segment *segment; /* NULL in a flat extract. */
    const struct layout *layout;   /* NULL if `field` only stands for a copy of another's bytes. */
    const struct field *field;
    enum concealment conceal;
    uint32_t mask_keeps;
};

typedef LIST(struct secret) secret_list;

struct range {
    uint32_t start;
    uint32_t end;
};

/* From its first occurrence to its last, with every table full. */
static struct range extent_of(const struct field *f)
{
    struct range r = {f->offset, f->offset + f->size_bytes};

    for (; f != NULL; f = f->parent)
        r.end += f->is_table ? (f->occurs_max - 1) * f->size_bytes : 0;
    return r;
}

static bool occurs_once(const struct field *f)
{
    return extent_of(f).end == f->offset + f->size_bytes;
}

/* Where fields begin to slide with a DEPENDING ON count; UINT32_MAX if none do. */
static uint32_t sliding_from(const struct layout *layout)
{
    uint32_t first = UINT32_MAX;

    for (size_t i = 0; layout != NULL && i < layout->field_count; i++)
        if (layout->fields[i]->depending_on != NULL)
            first = MIN(first, layout->fields[i]->offset);
    return first;
}

/* All the bytes that it can lie in. */
static struct range reach_of(const struct field *f, uint32_t slides_from)
{
    const struct range r = extent_of(f);

    return (struct range){r.end > slides_from ? MIN(r.start, slides_from) : r.start, r.end};
}

static struct range common(struct range a, struct range b)
{
    return (struct range){MAX(a.start, b.start), MIN(a.end, b.end)};
}

static bool is_empty(struct range r)
{
    return r.start >= r.end;
}

/* Whether any occurrence of `f`, in the tables from `above` upwards, has a byte marked in the
 * map; or else marks them all. */
static bool visit(const struct field *f, const struct field *above, uint8_t *map, bool marks)
{
    while (above != NULL && !above->is_table)
        above = above->parent;
    if (above == NULL && marks)
        memset(map + f->offset, 1, f->size_bytes);
    if (above == NULL)
        return !marks && memchr(map + f->offset, 1, f->size_bytes) != NULL;
    for (size_t i = 0; i < above->occurs_max; i++)
        if (visit(f, above->parent, map + i * above->size_bytes, marks))
            return true;
    return false;
}

static bool is_within(const struct field *f, const struct field *group)
{
    while (f != NULL && f != group)
        f = f->parent;
    return f != NULL;
}

/* Fields of one layout keep their distance when a table shrinks, unless they are in rival views. */
static bool slide_together(const struct field *a, const struct field *b)
{
    while (a->parent != NULL && !is_within(b, a->parent))
        a = a->parent;
    while (b != NULL && b->parent != a->parent)
        b = b->parent;
    return b == NULL ||
           (a->redefines != NULL ? a->redefines : a) != (b->redefines != NULL ? b->redefines : b);
}

static void conceal(struct field_rule *rule, enum concealment how, uint32_t mask_keeps)
{
    if (rule->conceal == CONCEAL_NONE) {
        rule->conceal = how;
        rule->mask_keeps = mask_keeps;
    } else if (rule->conceal == CONCEAL_DROP || how == CONCEAL_DROP) {
        rule->conceal = CONCEAL_DROP;
    } else if (rule->conceal == CONCEAL_MASK || how == CONCEAL_MASK) {
        rule->conceal = CONCEAL_MASK;
        rule->mask_keeps = MIN(rule->mask_keeps, mask_keeps);
    }
}

/* The last characters of another field may be the first of the secret, and the hashes of its
 * digits, one by one, would be a mere cipher. So a field that is not the secret's equal, or for a
 * hash does not hold all of it, is wholly masked. */
static void conceal_overlapping(const struct secret *s, const struct field *f, bool is_in_place,
                                struct field_rule *rule)
{
    const struct field *const hidden = s->field;
    const bool holds_it = is_in_place && occurs_once(f) && occurs_once(hidden) &&
                          f->offset <= hidden->offset && extent_of(f).end >= extent_of(hidden).end;
    const bool is_equal =
        holds_it && f->size_bytes == hidden->size_bytes && f->scale == hidden->scale &&
        f->sign == hidden->sign &&
        (f->type == hidden->type || (f->type == FIELD_TEXT && hidden->type == FIELD_ZONED));

    if (f == hidden || s->conceal == CONCEAL_DROP ||
        (s->conceal == CONCEAL_HASH ? holds_it : is_equal))
        conceal(rule, s->conceal, s->mask_keeps);
    else
        conceal(rule, CONCEAL_MASK, 0);
}

static void hide_in(const struct secret *s, struct declared *d)
{
    const struct layout *const layout = d->described.layout;
    const uint32_t secret_slides = sliding_from(s->layout);
    const uint32_t slides = sliding_from(layout);
    const struct range reach = reach_of(s->field, secret_slides);
    uint8_t *const map = NEW_ARRAY(uint8_t, MAX(reach.end, layout->size_bytes));

    visit(s->field, s->field, map, true);
    for (size_t i = 1; i < layout->field_count; i++) {
        const struct field *const f = layout->fields[i];

        if (is_empty(common(reach, reach_of(f, slides))))
            continue;

        const bool is_in_place = (reach.end <= secret_slides && extent_of(f).end <= slides) ||
                                 (s->layout == layout && slide_together(s->field, f));
        if (f->first_child != NULL && s->conceal == CONCEAL_DROP && is_within(f, s->field))
            d->rules[i].conceal = CONCEAL_DROP;
        else if (f->first_child == NULL && (!is_in_place || visit(f, f, map, false)))
            conceal_overlapping(s, f, is_in_place, &d->rules[i]);
    }
    free(map);
}

static void add_secret(secret_list *secrets, struct secret s)
{
    for (size_t i = 0; i < secrets->count && s.layout == NULL; i++) {
        const struct secret *const known = &secrets->items[i];

        if (known->segment == s.segment && known->field->offset == s.field->offset &&
            known->field->size_bytes == s.field->size_bytes && known->conceal == s.conceal &&
            known->mask_keeps == s.mask_keeps)
            return;
    }
    *LIST_ADD(secrets) = s;
}

/* Follows a secret from a range of its segment to the copy of that range in another. */
static void follow(struct parser *p, secret_list *secrets, struct secret s, struct range from,
                   const struct segment *to, uint32_t to_offset)
{
    const struct range part = common(reach_of(s.field, sliding_from(s.layout)), from);
    const bool is_whole =
        part.start == s.field->offset && occurs_once(s.field) && part.end == extent_of(s.field).end;

    if (is_empty(part) || !parser_spend(p, s.field->where, 100 + secrets->count))
        return;

    struct field *const copy = ARENA_NEW(p->arena, struct field);
    *copy = (struct field){.where = s.field->where,
                           .type = s.field->type,
                           .scale = s.field->scale,
                           .sign = s.field->sign,
                           .offset = part.start - from.start + to_offset,
                           .size_bytes = part.end - part.start};
    if (!is_whole && s.conceal != CONCEAL_DROP)
        s = (struct secret){.conceal = CONCEAL_MASK};
    add_secret(secrets, (struct secret){to, NULL, copy, s.conceal, s.mask_keeps});
}

static const struct segment *logical_parent_of(const struct parser *p, const struct segment *child)
{
    for (size_t i = 0; i < p->databases.count && child->logical_parent != NULL; i++) {
        const struct dbd *const dbd = p->databases.items[i]->dbd;

        for (size_t s = 0; s < dbd->segment_count; s++)
            if (parser_same_name(dbd->name, child->logical_parent_database) &&
                parser_same_name(dbd->segments[s].name, child->logical_parent))
                return &dbd->segments[s];
    }
    return NULL;
}

/* A logical child's data starts with its logical parent's concatenated key. */
static void follow_keys(struct parser *p, secret_list *secrets, struct secret s,
                        const struct segment *child)
{
    for (const struct segment *owner = logical_parent_of(p, child); owner != NULL;
         owner = owner->parent) {
        const struct range own = {owner->key_offset, owner->key_offset + owner->key_bytes};
        const uint32_t end =
            (child->is_variable ? SIZE_FIELD_BYTES : 0) + owner->concatenated_key_bytes;
        const struct range copy = {end - owner->key_bytes, end};

        if (s.segment == owner)
            follow(p, secrets, s, own, child, copy.start);
        if (s.segment == child)
            follow(p, secrets, s, copy, owner, own.start);
    }
}

static void spread(struct parser *p, secret_list *secrets, struct secret s)
{
    for (size_t i = 0; i < p->declared.count && parser_spend(p, s.field->where, 1); i++) {
        struct declared *const d = p->declared.items[i];
        const struct layout *const layout = d->described.layout;

        if (d->is_bound && d->described.segment == s.segment &&
            parser_spend(p, s.field->where, layout->field_count + layout->size_bytes / 16))
            hide_in(&s, d);
        if (d->is_from_dbd)
            follow_keys(p, secrets, s, d->described.segment);
    }
}

static void add_hiding(struct parser *p, secret_list *secrets, const struct hiding *h)
{
    const size_t before = secrets->count;

    if (h->conceal == CONCEAL_HASH && p->conf->options.hash_key.size == 0)
        parser_fail(p, h->where,
                    "Add HASH KEY FILE path, or HASH KEY ENVIRONMENT NAME, to OPTIONS.",
                    "HASH needs a key, or anyone could hash every card number and compare");
    for (size_t i = 0; i < h->of.count; i++) {
        const struct declared *const d = h->of.items[i].declared;
        const struct field *const f = h->of.items[i].field;

        if (f->type == FIELD_GROUP && (h->conceal == CONCEAL_HASH || h->mask_keeps > 0))
            parser_fail(p, h->where, "Name its elementary fields.",
                        "%s is a group, which can only be dropped or wholly masked", f->name);
        if (d->is_bound)
            add_secret(secrets, (struct secret){d->described.segment, d->described.layout, f,
                                                h->conceal, h->mask_keeps});
    }
    if (secrets->count == before)
        parser_fail(p, h->where, "Name it in a description that has FOR SEGMENT.",
                    "this would hide nothing: no record is read by the field's description");
}

static bool shows_hidden(const struct field_rule *rules, const struct field *f)
{
    for (const struct field *child = f->first_child; child != NULL; child = child->next_sibling)
        if (shows_hidden(rules, child))
            return true;
    return rules[f->index].conceal != CONCEAL_NONE;
}

static void check_disclosure(struct parser *p, const secret_list *secrets,
                             const struct disclosure *d)
{
    const struct field *const f = d->place.field;
    bool hidden = f != NULL && shows_hidden(d->place.rule - f->index, f);

    for (size_t i = 0; i < secrets->count && f == NULL; i++)
        hidden |= secrets->items[i].segment == d->place.description->segment;
    if (hidden)
        parser_fail(p, d->where,
                    "What is hidden can be tested, but not put in a variable, a key or a message. "
                    "To key messages by it, use KEY IS.",
                    "%s holds bytes that DROP, MASK or HASH hides",
                    f != NULL ? f->name : "the raw record");
}

static bool captures_path(const struct segment *s)
{
    for (size_t i = 0; i < s->exit_count; i++)
        if (s->exits[i].content.path || s->exits[i].cascade_content.path)
            return true;
    return false;
}

/* In its segment's own changes, or in the parent_key or path of a dependent's. */
static bool is_delivered(struct parser *p, const struct field_match *m)
{
    const struct description *const own = m->declared->in_use;

    for (size_t i = 0; i < p->conf->description_count && parser_spend(p, m->field->where, 1); i++) {
        const struct description *const d = &p->conf->descriptions[i];
        const struct description *above = d;

        while (above != NULL && above != own)
            above = above->parent;
        if (above != NULL && d->is_delivered &&
            (d == own || m->field == own->segment->key || captures_path(d->segment)))
            return true;
    }
    return false;
}

/* A copybook's field takes a name before a DBD's does, but the user may have meant both. */
static void check_namesakes(struct parser *p, const struct hiding *h)
{
    for (size_t i = 0; i < h->of.spare_count && !parser_failed(p); i++) {
        const struct field_match *const m = &h->of.items[h->of.count + i];
        const char *const first = h->of.items[0].declared->alias;

        if (shows_hidden(m->declared->rules, m->field) || !is_delivered(p, m))
            continue;
        parser_fail(p, h->where, "", "both %s and the DBD's %s have a field %s", first,
                    m->declared->alias, m->field->name);
        error_hint(p->lexer.err, "Name each that is to be hidden, as in %s.%s, %s.%s.", first,
                   h->of.items[0].field->name, m->declared->alias, m->field->name);
    }
}

void hiding_resolve(struct parser *p)
{
    secret_list secrets = {0};

    for (size_t i = 0; i < p->hidings.count; i++)
        add_hiding(p, &secrets, &p->hidings.items[i]);
    for (size_t i = 0; i < secrets.count && !parser_failed(p); i++)
        spread(p, &secrets, secrets.items[i]);
    for (size_t i = 0; i < p->hidings.count; i++)
        check_namesakes(p, &p->hidings.items[i]);
    for (size_t i = 0; i < p->disclosures.count; i++)
        check_disclosure(p, &secrets, &p->disclosures.items[i]);
    free(secrets.items);
}
