/* Which fields make up each key, and whether a target can rely on them. */
#include "pipeline/format/message/json.h"
#include "pipeline/format/message/key.h"
#include "pipeline/format/plan/names.h"

#include <stdlib.h>

struct compiler {
    struct arena *arena;
    const struct engine_conf *conf;
    const struct datastore *target;
    const struct plans *plans;
    struct error *err;
};

/* The key of one description, while it is gathered. */
struct draft {
    struct key_plan plan;
    LIST(struct key_field) fields;
    struct map taken;   /* Names. */
    struct map members; /* From each field at the image's top level to its name. */
};

static void note_members(struct arena *arena, struct draft *d, const struct node *object)
{
    for (const struct node *n = object->first_child; n != NULL; n = n->next_sibling) {
        if (n->kind == NODE_SPLICE)
            note_members(arena, d, n);
        if (n->name == NULL)
            continue;
        *map_slot(&d->taken, span_of_text(n->name)) = d;
        *map_slot(&d->members, span_of(&n->field, sizeof n->field)) =
            arena_copy(arena, span_of_text(n->name));
    }
}

static struct draft draft_begin(const struct compiler *c, const struct description *d)
{
    struct draft draft = {.plan.description = d};

    note_members(c->arena, &draft, c->plans[d->index].by_role[ROLE_IMAGE]->root);
    return draft;
}

static struct key_plan draft_finish(const struct compiler *c, struct draft *d)
{
    struct key_field *const fields = ARENA_ARRAY(c->arena, struct key_field, d->fields.count);

    for (size_t i = 0; i < d->fields.count; i++)
        fields[i] = d->fields.items[i];
    d->plan.fields = fields;
    d->plan.field_count = d->fields.count;
    d->plan.opening = span_of_text("{");
    free(d->fields.items);
    map_free(&d->taken);
    map_free(&d->members);
    return d->plan;
}

static void add_field(const struct compiler *c, struct draft *d, struct key_field f)
{
    const struct node *const n = f.slot.node;
    const char *const segment = c->plans[f.owner->index].name;
    struct buffer member = {0};

    if (f.owner == d->plan.description) {
        void **const in_image = map_slot(&d->members, span_of(&n->field, sizeof n->field));

        f.name = *in_image;
        *in_image = NULL; /* KEY IS may name a field twice. */
    }
    f.is_in_image = f.name != NULL;
    if (!f.is_in_image) {
        const bool clashes = segment != NULL && map_get(&d->taken, span_of_text(n->name)) != NULL;

        f.name = name_made_distinct(c->arena, &d->taken,
                                    clashes ? arena_printf(c->arena, "%s_%s", segment, n->name)
                                            : n->name);
    }
    json_add_name(&member, span_of_text(f.name));
    f.member = literal_copy(c->arena, buffer_span(&member));
    buffer_free(&member);
    d->plan.conceals |= n->rule.conceal != CONCEAL_NONE;
    d->plan.loses_bytes |= n->rule.conceal == CONCEAL_MASK;
    *LIST_ADD(&d->fields) = f;
}

static void add_levels(const struct compiler *c, struct draft *d, const struct description *owner)
{
    if (owner == NULL || owner->segment == NULL)
        return;

    const struct plan *const plan = c->plans[owner->index].by_role[ROLE_KEY];
    uint32_t shown_bytes = 0;

    add_levels(c, d, owner->parent);
    for (size_t i = 0; i < plan->slot_count; i++) {
        add_field(c, d, (struct key_field){owner, plan, plan->slots[i]});
        shown_bytes += plan->slots[i].node->size_bytes;
    }
    if (shown_bytes < owner->segment->key_bytes)
        d->plan.conceals = d->plan.loses_bytes = true;
}

static bool lies_in_key(const struct segment *s, const struct field *f)
{
    return s != NULL && f->offset >= s->key_offset &&
           f->offset + f->size_bytes <= s->key_offset + s->key_bytes;
}

/* Each field has a plan of its own, so that they keep the order in which they were named. */
static bool add_named(const struct compiler *c, struct draft *draft, const struct field *f)
{
    const struct description *const d = draft->plan.description;
    const struct output_options *const options = &c->conf->options;
    bool *const only = NEW_ARRAY(bool, d->layout->field_count);
    struct plan_request request = {d->layout,           d->rules, d->codepage,    options,
                                   options->avro_names, only,     .is_flat = true};
    struct key_field field = {d};

    only[f->index] = true;
    field.plan = plan_compile(c->arena, &request, c->err);
    if (lies_in_key(d->segment, f)) {
        request.is_key = true;
        request.key_offset = d->segment->key_offset;
        field.plan_of_key = plan_compile(c->arena, &request, c->err);
    }
    free(only);
    if (field.plan != NULL && field.plan->slot_count == 0)
        return error_set(c->err, ERROR_INPUT, f->where, "HASH it instead, or name other fields.",
                         "%s is named by KEY IS, but DROP hides it", f->name);
    if (field.plan == NULL)
        return false;
    field.slot = field.plan->slots[0];
    add_field(c, draft, field);
    return true;
}

static struct key_plan *compile_named(const struct compiler *c, const struct description *d)
{
    struct key_plan *const plan = ARENA_NEW(c->arena, struct key_plan);
    struct draft draft = draft_begin(c, d);
    bool ok = true;

    draft.plan.is_named = true;
    for (size_t i = 0; ok && i < d->key_field_count; i++)
        ok = add_named(c, &draft, d->key_fields[i]);
    *plan = draft_finish(c, &draft);
    return ok ? plan : NULL;
}

/* The first description of its root segment. */
static const struct description *root_of(const struct engine_conf *conf,
                                         const struct description *d)
{
    const struct description *first = conf->descriptions;

    while (d->parent != NULL)
        d = d->parent;
    while (first->segment != d->segment)
        first++;
    return first;
}

/* Segments that are not delivered count too, so that keys stay the same when one is added. */
static bool could_collide(const struct compiler *c, const struct keys *all,
                          const struct key_plan *p)
{
    const struct description *const d = p->description;
    const bool has_topics = strchr(c->target->kafka.topic, '*') != NULL;

    for (const struct description *other = c->conf->descriptions; other != d; other++) {
        const struct key_plan *const rival = all[other->index].own;
        const bool is_alike =
            rival->field_count == p->field_count &&
            (!has_topics || strcmp(description_topic(other), description_topic(d)) == 0);

        if (other->segment == d->segment ? rival->segment != NULL : is_alike)
            return true;
        if (is_alike)
            return false; /* Two descriptions of a segment key it in the same way. */
    }
    return false;
}

static bool compile_keys(const struct compiler *c, const struct description *d, struct keys *all)
{
    struct keys *const keys = &all[d->index];
    struct draft draft = draft_begin(c, d);
    struct key_plan *own = &keys->concatenated;

    add_levels(c, &draft, d);
    keys->concatenated = draft_finish(c, &draft);
    keys->root = &all[root_of(c->conf, d)->index].concatenated;
    if (c->target->kind == TARGET_KAFKA && c->target->kafka.keying != KEYING_ROOT_KEY &&
        d->key_field_count > 0)
        own = compile_named(c, d);
    keys->own = own;
    if (own != NULL && c->target->kind == TARGET_KAFKA && d->segment != NULL &&
        could_collide(c, all, own))
        own->segment = arena_printf(c->arena, "%s.%s", d->dbd->name, d->segment->name);
    return own != NULL;
}

static bool check_tombstones(const struct datastore *target, const struct key_plan *own,
                             struct error *err)
{
    const struct description *const d = own->description;
    const bool is_debezium = target->format == FORMAT_DEBEZIUM;

    if (target->kafka.keying == KEYING_ROOT_KEY && d->parent != NULL)
        return error_set(err, ERROR_INPUT, target->where,
                         "Leave /root_key out: a root's changes share a partition without it.",
                         "with /root_key, the tombstone of one %s would stand for its whole root",
                         d->segment->name);
    if (own->is_named)
        return true;
    for (const struct segment *s = d->segment; s != NULL; s = s->parent)
        if (s->key == NULL || !s->key_is_unique)
            return error_set(err, ERROR_INPUT, s->where,
                             is_debezium
                                 ? "In a script, name unique fields with KEY IS, or write "
                                   "OF DEBEZIUM WITHOUT TOMBSTONES."
                                 : "Name unique fields with KEY IS, or leave TOMBSTONE out.",
                             "segment %s has no unique key, so the tombstone of one %s would stand "
                             "for others too",
                             s->name, d->segment->name);
    return true;
}

static bool check_keys(const struct compiler *c, const struct keys *keys)
{
    const struct datastore *const target = c->target;
    const struct key_plan *const p =
        target->kafka.keying == KEYING_ROOT_KEY ? keys->root : keys->own;
    /* A Debezium sink goes by the key's fields alone, so a hash beside them is no help. */
    const bool is_debezium = target->format == FORMAT_DEBEZIUM;

    if (p->loses_bytes && (is_debezium || c->conf->options.hash_key.size == 0))
        return error_set(c->err, ERROR_INPUT, target->where,
                         is_debezium ? "HASH the field instead, or name others with KEY IS."
                                     : "Add HASH KEY to OPTIONS, so that a keyed hash keeps them "
                                       "apart, or name other fields with KEY IS.",
                         "MASK or DROP hides part of the key of %s, so different segments would "
                         "have the same Kafka key",
                         p->description->alias);
    return !target->tombstones || check_tombstones(target, keys->own, c->err);
}

struct keys *keys_compile(struct arena *arena, const struct engine_conf *conf,
                          const struct datastore *target, const struct plans *plans,
                          struct error *err)
{
    const struct compiler c = {arena, conf, target, plans, err};
    struct keys *const all = ARENA_ARRAY(arena, struct keys, conf->description_count);

    for (size_t i = 0; i < conf->description_count; i++)
        if (!compile_keys(&c, &conf->descriptions[i], all))
            return NULL;
    if (target->kind != TARGET_KAFKA || target->holds_rejects)
        return all;
    for (size_t i = 0; i < conf->description_count; i++) {
        if (!target->receives[i] || check_keys(&c, &all[i]))
            continue;
        if (!target->is_keyed)
            return NULL;
        all[i].refusal = memcpy(ARENA_NEW(arena, struct error), err, sizeof *err);
        *err = (struct error){0};
    }
    return all;
}
