/* plan.h - a layout and its rules, compiled into what an image shows. It serves every format.
 *
 * The nodes are the tree of the output: fillers are gone and their children hoisted, and a table
 * is an array with one node for its elements. The slots are the same values as a flat list, in
 * output order, with every table full.
 *
 * Ownership: a plan lives in the arena that it was compiled in, and never changes.
 */
#pragma once

#include "base/memory.h"
#include "conf/engine.h"
#include "pipeline/format/plan/decode.h"

enum node_kind {
    NODE_VALUE,
    NODE_OBJECT,
    NODE_ARRAY,
    NODE_SPLICE, /* A filler group that is not fixed. Its children join the object around it. */
};

/* A field that shapes the record: a DEPENDING ON counter, or the control field of a choice. */
struct anchor {
    const struct field *field;
    uint32_t index; /* In `plan.anchors`. */
};

/* One of the siblings that describe the same bytes. */
struct view {
    const struct field *field;
    const struct view *outer; /* The view that it lies in, or NULL. */
    const struct view *first; /* Of its set, which `next` leads through. */
    const struct view *next;
    uint32_t depth;          /* 1 if it lies in no other. */
    uint32_t occurrences;    /* Of the tables around it. */
    uint32_t first_instance; /* Numbers each of those occurrences among all in the plan. */
    bool shows_values;
    bool can_fail;
    bool is_chosen; /* By a control field, which says more than another view's fit. */
};

struct node {
    enum node_kind kind;
    uint32_t index; /* From 0 to `plan.node_count`, for tables beside the plan. */
    const struct field *field;
    const char *name; /* In the output. NULL for an element, a splice and the root. */
    const struct node *parent;
    const struct node *first_child;
    const struct node *next_sibling;

    bool is_shown; /* Otherwise it is kept only to find where other fields lie. */
    /* It has the same shape in every record that carries it, with a slot at each end. */
    bool is_fixed;
    bool is_view;
    /* Of its first occurrence. An array's cover all its elements. */
    uint32_t offset;
    uint32_t size_bytes;
    uint32_t first_slot;
    uint32_t slot_count;
    /* Of a fixed node: the last of the fixed siblings that follow it unbroken, and how far from
     * the start of the record their bytes reach. */
    const struct node *run_last;
    uint32_t run_end;

    const struct view *view;          /* The innermost that it is, or lies in; or NULL. */
    const struct view_choice *choice; /* It is there only if `control` says so; or NULL. */
    const struct anchor *control;
    const struct anchor *counter; /* Of an array with DEPENDING ON. */
    const struct anchor *marks;   /* It is this anchor, at a place that varies. */

    /* Of a value. An array has the rule of its counter. */
    struct field_rule rule;
    const struct alphabet *alphabet;
    bool is_always_excused; /* A view that cannot fail covers it. */
};

/* One occurrence of a value. */
struct slot {
    const struct node *node;
    uint32_t offset;
    uint32_t ordinal; /* Among the node's occurrences, with every table full. */
};

struct plan {
    const struct output_options *options;
    const struct node *root; /* An object. */
    uint32_t node_count;
    const struct slot *slots;
    uint32_t slot_count;
    const struct anchor *const *anchors;
    uint32_t anchor_count;
    /* A record of this size or more has every slot, in its place. SIZE_MAX if none is sure to. */
    size_t whole_bytes;
    uint32_t view_instances;
    uint32_t view_depth;
    bool conceals;         /* Some field of the layout is concealed. */
    bool replaces_in_view; /* Some invalid value's fate depends on whether it is excused. */
    bool controls_slide;   /* The control field of some choice follows a DEPENDING ON table. */
};

struct plan_request {
    const struct layout *layout;
    const struct field_rule *rules; /* By field index. NULL gives null for what is invalid. */
    const struct codepage *codepage;
    const struct output_options *options; /* Must outlive the plan. */
    bool labels;                          /* Lower snake case, not names as written. */
    const bool *only; /* By field index: the elementary fields to show; NULL for all. */
    /* Of a key, whose bytes come alone: where they start in the layout. No choice applies. */
    bool is_key;
    uint32_t key_offset;
    bool is_flat; /* Groups are left out, like fillers. */
};

/* NULL on error, which is a field's own code page that Weir does not know. */
const struct plan *plan_compile(struct arena *arena, const struct plan_request *request,
                                struct error *err);

/* Whether an invalid value is delivered as something other than null. */
static inline bool rule_replaces(const struct field_rule *rule)
{
    return rule->on_invalid != INVALID_STOP && rule->on_invalid != INVALID_SET_NULL &&
           rule->on_invalid != INVALID_EXCEPTION;
}

/* Whether an invalid value of the field is delivered as a number, and which. */
MUST_USE bool rule_gives_number(const struct field_rule *rule, const struct field *f,
                                struct decimal *number);

/* Appends a dotted path with subscripts from 0, such as ".items[2].price". */
void node_path(const struct node *node, uint32_t ordinal, struct buffer *to);
