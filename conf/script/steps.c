/* steps.c - builds the steps that a script takes for each segment and operation. */
#include "conf/script/build.h"

#include <stdlib.h>

#define RETURN_CODE_FATAL 8
#define REPLICATES_MAX 1000 /* A change's messages are numbered in 16 bits. */

static void build_statement(struct builder *b, const struct node *n);

static bool is_reached(const struct flow *f)
{
    return f->first != NULL;
}

static struct flow flow_from(struct builder *b, const struct step **link)
{
    struct flow f = b->flow;

    f.first = f.last = ARENA_NEW(&b->scratch, struct loose_end);
    f.first->link = link;
    return f;
}

static struct flow take_flow(struct builder *b)
{
    const struct flow taken = b->flow;

    b->flow = (struct flow){0};
    return taken;
}

static void join(struct flow *f, struct flow other)
{
    if (!is_reached(f)) {
        *f = other;
    } else if (is_reached(&other)) {
        f->last->next = other.first;
        f->last = other.last;
        f->routes |= other.routes;
        for (size_t i = 0; i < COUNT_OF(f->set); i++)
            f->set[i] &= other.set[i];
    }
}

static void mark_set(struct builder *b, uint32_t slot)
{
    b->flow.set[slot / 64] |= UINT64_C(1) << slot % 64;
}

static struct step *add_step(struct builder *b, const struct node *n, struct step step)
{
    struct step *const s = ARENA_NEW(b->p->arena, struct step);

    *s = step;
    s->where = n->token.where;
    for (const struct loose_end *end = b->flow.first; end != NULL; end = end->next)
        *end->link = s;
    b->flow = flow_from(b, &s->next);
    b->next_slot = NAMED_SLOTS;
    parser_spend(b->p, s->where, sizeof *s / 2);
    return s;
}

static struct flow build_comparison(struct builder *b, const struct node *n)
{
    b->is_testing = true;
    const struct step s = comparison_build(b, n);
    b->is_testing = false;

    if (term_is_null(&s.term) || term_is_null(&s.other) ||
        (s.term.kind == TERM_CONSTANT && s.other.kind == TERM_CONSTANT)) {
        const enum relation relation =
            value_compare(s.term.constant, s.other.constant, s.term.is_number || s.other.is_number);

        return (relation & s.relations) != 0 ? (struct flow){0} : take_flow(b);
    }
    return flow_from(b, &add_step(b, n, s)->otherwise);
}

/* Leaves the builder where the condition holds, and returns the flow where it does not. */
static struct flow build_condition(struct builder *b, const struct node *n)
{
    struct flow other = {0};

    if (!is_reached(&b->flow) || !parser_spend(b->p, n->token.where, 1))
        return other;
    if (n->kind == NODE_COMPARE || n->kind == NODE_CALL)
        return build_comparison(b, n);
    if (n->kind == NODE_NOT)
        other = build_condition(b, n->left);
    for (const struct node *c = n->first_child; c != NULL && is_reached(&b->flow);
         c = c->next_sibling) {
        const struct flow fails = build_condition(b, c);

        join(&other, n->kind == NODE_AND ? fails : b->flow);
        if (n->kind == NODE_OR)
            b->flow = fails;
    }
    if (n->kind == NODE_AND)
        return other;

    const struct flow fails = b->flow;
    b->flow = other;
    return fails;
}

static void build_choice(struct builder *b, const struct node *choice)
{
    const struct node *const first =
        choice->selector != NULL
            ? syntax_arm(b->p, choice, term_build(b, choice->selector).constant)
            : choice->first_child;
    struct flow done = {0};

    for (const struct node *arm = first; arm != NULL && is_reached(&b->flow);
         arm = arm->next_sibling) {
        const struct flow rest =
            arm->left != NULL ? build_condition(b, arm->left) : (struct flow){0};

        build_statement(b, arm->right);
        join(&done, b->flow);
        b->flow = rest;
    }
    join(&b->flow, done);
}

static void build_assignment(struct builder *b, const struct node *n, uint32_t slot,
                             uint32_t length, const struct node *value)
{
    add_step(
        b, n,
        (struct step){STEP_ASSIGN, .slot = slot, .length = length, .term = term_build(b, value)});
    mark_set(b, slot);
}

/* How well a description suits the change and a target; 0 if it is not the one asked for. */
static unsigned suitability(const struct builder *b, const struct declared *d, const char *alias,
                            uint64_t target)
{
    const struct declared *const primary = b->primary;
    const bool is_listed = (d->listed_by & target) != 0;
    const bool is_of_segment = d->is_bound && d->described.segment == primary->described.segment;
    const bool is_namesake = parser_same_name(d->alias, alias != NULL ? alias : primary->alias);

    if (d->described.layout == NULL || (alias != NULL ? !is_namesake : !is_listed))
        return 0;
    if (d->is_bound && !is_of_segment)
        return alias != NULL;
    if (d->is_from_dbd)
        return 2;
    if (!is_namesake)
        return is_of_segment && primary->described.segment != NULL ? 3 : 0;
    return 4U + 2U * is_listed + (d == primary);
}

struct candidate {
    struct declared *declared;
    unsigned score;
};

/* Of two that suit as well, the one declared first wins. */
static void consider(struct builder *b, struct declared *d, const char *alias, uint64_t target,
                     struct candidate *best)
{
    const unsigned score = suitability(b, d, alias, target);

    parser_spend(b->p, b->primary->where, 1);
    if (score > best->score ||
        (score > 0 && score == best->score && d->number < best->declared->number))
        *best = (struct candidate){d, score};
}

/* Only one of that name, or of the change's segment, can suit. */
static struct declared *best_suited(struct builder *b, const char *alias, uint64_t target)
{
    const struct declared *const primary = b->primary;
    const struct segment *const segment = primary->described.segment;
    struct candidate best = {0};

    for (struct declared *d = segment != NULL ? &primary->database->segments[segment->code - 1]
                                              : NULL;
         d != NULL; d = d->next_of_segment)
        consider(b, d, alias, target, &best);
    for (struct declared *d = description_named(b->p, alias != NULL ? alias : primary->alias);
         d != NULL; d = d->next_namesake)
        consider(b, d, alias, target, &best);
    return best.declared;
}

/* The description of that alias; without one, the target's for the segment. NULL if it has none. */
static const struct description *choose(struct builder *b, const struct node *alias, uint8_t target)
{
    const struct declared *const primary = b->primary;
    struct parser *const p = b->p;
    const bool is_named = alias != NULL && !parser_same_name(alias->token.text, p->source.alias);
    const uint64_t bit = target_bit(target);

    if (!is_named && (primary->listed_by & bit) != 0)
        return primary->in_use;

    struct declared *const best = best_suited(b, is_named ? alias->token.text : NULL, bit);
    if (best != NULL)
        return description_use(p, best, primary, is_named ? alias->token.where : best->where);
    return p->notes[target].takes_all ||
                   (primary->is_from_dbd && (primary->database->listed_by & bit) != 0)
               ? primary->in_use
               : NULL;
}

static void note_received(struct builder *b, uint8_t target, const struct description *d)
{
    struct parser *const p = b->p;

    for (size_t i = 0; i < p->conf->target_count; i++) {
        const bool is_chosen = (b->flow.routes & target_bit(i)) != 0;

        if (p->notes[target].is_routed ? is_chosen && p->notes[i].origin == target : i == target)
            p->notes[i].receives[d->index] = true;
        if (p->targets[target].rejects == &p->targets[i])
            p->notes[i].receives[d->index] = true;
    }
}

static void build_replicate(struct builder *b, const struct node *call)
{
    const uint8_t target = call->first_child->target;
    struct target_notes *const notes = &b->p->notes[target];
    struct step s = {STEP_REPLICATE, .target = target, .is_routed = notes->is_routed,
                     .is_keyed = notes->is_keyed,
                     .description = choose(b, call->first_child->next_sibling, target)};

    notes->has_taken |= s.description != NULL;
    notes->has_declined |= s.description == NULL;
    if (s.description == NULL)
        return;
    if (++b->replicate_count > REPLICATES_MAX)
        parser_fail(b->p, call->token.where, "Join their conditions with OR.",
                    "more than %d REPLICATEs can be reached for one change", REPLICATES_MAX);
    if (s.is_routed)
        term_expect_set(b, URL_SLOTS + target, "the URL of SETURL", call->token.where);
    if (s.is_keyed)
        term_expect_set(b, KEY_SLOTS + target, "the key of SETURLKEY", call->token.where);
    s.other = (struct term){TERM_VARIABLE, .slot = KEY_SLOTS + target};
    if (b->p->user_data != NULL)
        s.term = term_build(b, b->p->user_data);
    note_received(b, target, s.description);
    add_step(b, call, s);
}

/* Any description of a segment reads the same bytes, so REMAP only binds one to the segment. */
static void build_remap(struct builder *b, const struct node *call)
{
    const struct node *const alias = call->first_child->next_sibling;

    for (const struct node *n = alias->next_sibling; n != NULL; n = n->next_sibling) {
        const char *const due = n == alias->next_sibling ? "AFTER" : "BEFORE";
        const bool is_raw = n->kind == NODE_CALL && n->function->verb == VERB_RAW;
        const struct node *const image =
            is_raw && n->first_child != NULL ? n->first_child->next_sibling : NULL;

        if (!is_raw || !parser_same_name(image != NULL ? image->token.text : "AFTER", due))
            parser_fail(b->p, n->token.where,
                        "Give GET_RAW_RECORD(source, AFTER), GET_RAW_RECORD(source, BEFORE).",
                        "REMAP of anything but the change's own images is not supported");
    }
    choose(b, alias, 0);
}

static void build_message(struct builder *b, const struct node *call)
{
    const struct term code = term_build(b, call->first_child);
    uint64_t number = 0;

    if (code.kind != TERM_CONSTANT || term_is_null(&code) ||
        !text_to_number(code.constant, 10, &number))
        parser_fail(b->p, call->token.where, "Below 8 logs the message; 8 or more ends the engine.",
                    "the return code of OUTMSG must be a constant number");
    add_step(b, call,
             (struct step){number >= RETURN_CODE_FATAL ? STEP_STOP : STEP_NOTE,
                           .term = term_build(b, call->first_child->next_sibling)});
    if (number >= RETURN_CODE_FATAL)
        take_flow(b);
}

static void build_route(struct builder *b, const struct node *call)
{
    const uint8_t target = call->first_child->target;
    const struct term url = term_build(b, call->first_child->next_sibling);

    if (url.kind != TERM_CONSTANT || term_is_null(&url)) {
        parser_fail(b->p, call->token.where,
                    "Build it from literals, RECNAME, IMSSEG and IMSDBD, or choose one under IF.",
                    "SETURL with a URL that depends on the data is not supported");
        return;
    }

    const struct token text = {TOKEN_STRING, arena_copy(&b->scratch, url.constant),
                               call->token.where};
    const uint8_t route = datastore_route(b->p, target, text);
    add_step(b, call, (struct step){STEP_ROUTE, .target = target, .route = route});
    b->flow.routes |= target_bit(route);
    mark_set(b, URL_SLOTS + target);
}

static void build_call(struct builder *b, const struct node *call)
{
    const struct node *const first = call->first_child;

    switch (call->function->verb) {
    case VERB_REPLICATE:
        build_replicate(b, call);
        break;
    case VERB_REMAP:
        build_remap(b, call);
        break;
    case VERB_OUTMSG:
        build_message(b, call);
        break;
    case VERB_SETURL:
        build_route(b, call);
        break;
    case VERB_SETURLKEY:
        if (b->p->targets[first->target].kind != TARGET_KAFKA && b->p->flags->to == NULL)
            parser_fail(b->p, call->token.where, "Take it out.", "only a Kafka target has keys");
        build_assignment(b, call, KEY_SLOTS + first->target, VALUE_BYTES_MAX, first->next_sibling);
        break;
    default:
        build_statement(b, first->procedure);
    }
}

static void build_statement(struct builder *b, const struct node *n)
{
    if (!is_reached(&b->flow) || !parser_spend(b->p, n->token.where, 1))
        return;
    if (++b->p->depth > 4 * NESTING_MAX)
        parser_fail(b->p, n->token.where, "Check whether a procedure calls itself.",
                    "procedures are nested too deeply");
    else if (n->kind == NODE_CHOICE)
        build_choice(b, n);
    else if (n->kind == NODE_CALL)
        build_call(b, n);
    else if (n->kind == NODE_ASSIGN)
        build_assignment(b, n, n->left->variable->slot, n->left->variable->length, n->right);
    else
        for (const struct node *child = n->first_child; child != NULL; child = child->next_sibling)
            build_statement(b, child);
    b->p->depth--;
}

static void build_graphs(struct parser *p, const struct declared *primary)
{
    for (enum script_operation operation = ON_INSERT; operation <= ON_DELETE; operation++) {
        struct builder b = {p, primary, operation, .next_slot = NAMED_SLOTS};

        b.flow = flow_from(&b, &primary->in_use->steps[operation]);
        build_statement(&b, p->process);
        arena_free(&b.scratch);
    }
    /* A field that a condition reads can reject the change before any target is chosen. */
    for (size_t i = 0; i < p->conf->target_count; i++)
        if (p->targets[i].holds_rejects)
            p->notes[i].receives[primary->in_use->index] = true;
}

void steps_build(struct parser *p)
{
    const size_t primary_count = p->conf->description_count;

    p->conf->slot_count = NAMED_SLOTS;
    for (size_t i = 0; i < p->declared.count; i++) {
        const struct description *const d = p->declared.items[i]->in_use;

        if (d != NULL && d->index < primary_count && d->is_delivered)
            build_graphs(p, p->declared.items[i]);
    }
    for (size_t i = 0; i < p->conf->target_count; i++)
        if (p->notes[i].has_declined && !p->notes[i].has_taken)
            parser_fail(p, p->targets[i].where, "List the source's descriptions or group for it.",
                        "%s is described by none of the segments that are replicated to it",
                        p->targets[i].alias);
}
