/* parts.h - the images and keys that a change shows, and the plan for each, whatever the format.
 *
 * Ownership: the plans live in the arena that they were compiled in.
 */
#pragma once

#include "pipeline/format/message/record.h"
#include "pipeline/format/plan/plan.h"

enum plan_role {
    ROLE_IMAGE,
    /* Over the bytes of its own key: the elementary fields that make that up, else the DBD's key
     * field. It shows nothing for an unkeyed segment or a flat extract. */
    ROLE_KEY,
    ROLE_KEY_IMAGE, /* The same fields within their groups, for a change that has no data. */
    ROLE_COUNT,
};

struct plans {
    const struct plan *by_role[ROLE_COUNT];
    const char *name; /* As an ancestor: its segment's, distinct along any path. */
};

/* In output order. */
enum section { SECTION_PARENT_KEY, SECTION_PATH, SECTION_AFTER, SECTION_BEFORE, SECTION_COUNT };

extern const char *const section_names[SECTION_COUNT];

struct part {
    enum section section;
    enum plan_role role;
    const struct description *description; /* The change's, or an ancestor's. */
    struct span bytes;
};

struct parts {
    struct part items[2 * DBD_LEVELS_MAX];
    size_t count;
};

/* By description. NULL on error. */
const struct plans *plans_compile(struct arena *arena, const struct engine_conf *conf, bool labels,
                                  struct error *err);
/* By section, and within one from the root down. */
void parts_of(const struct record *r, const struct output_options *options, struct parts *parts);
/* Its image in the change's path. `data` is NULL if it is not there. */
struct span parts_find_ancestor(const struct change *c, struct ims_name name);

static inline bool section_is_of_ancestors(enum section s)
{
    return s == SECTION_PARENT_KEY || s == SECTION_PATH;
}

/* When no fields of a copybook make up the key, a change without data shows the DBD's key field.
 * Returns the object that holds that, or NULL. */
static inline const struct node *plans_stand_in(const struct plans *plans)
{
    const struct node *const root = plans->by_role[ROLE_KEY_IMAGE]->root;

    return root->field != plans->by_role[ROLE_IMAGE]->root->field ? root : NULL;
}
