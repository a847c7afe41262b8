/* key.h - what identifies a change's segment: the key of its Kafka message.
 *
 * A key is its fields' values, as an image shows them:
 *
 *     text       C00042|7            with \ before any | or \ of a value
 *     Debezium   {"cust_id":"C00042","acct_no":7}
 *
 * IMS compares bytes, and values do not always tell those: they may be invalid, masked, or have a
 * sign that is valid but not the usual one. The stored bytes then follow, as \x and hex or in a
 * member "_stored"; if any are concealed, their keyed hash does.
 *
 * Ownership: keys live in their format's arena, and never change.
 * Invariant: in one topic, different stored keys give different keys, or the target is refused.
 */
#pragma once

#include "pipeline/format/message/parts.h"
#include "pipeline/format/plan/walk.h"

struct key_field {
    const struct description *owner;
    const struct plan *plan; /* Over the owner's key; or, for KEY IS, over its image. */
    struct slot slot;
    const struct plan *plan_of_key; /* For KEY IS, if the field lies within the segment's key. */
    const char *name;               /* Distinct from the image's members, unless it is one. */
    struct span member;             /* `"name":` */
    bool is_in_image;               /* At its top level. */
};

struct key_plan {
    const struct description *description;
    const struct key_field *fields;
    size_t field_count;
    bool is_named;       /* By KEY IS. Otherwise it is the concatenated key. */
    bool conceals;       /* Its bytes must not be shown. */
    bool loses_bytes;    /* To a mask or a DROP. */
    const char *segment; /* Set if another segment's keys could be the same, in the same topic. */
    struct span opening; /* Of a Debezium key. */
    /* Only with a schema, since Kafka Connect refuses a null in a field that is required. */
    struct span opening_with_nulls;
};

struct keys {
    struct key_plan concatenated;
    struct key_plan *own;  /* That, or the one of KEY IS if the target uses it. */
    struct key_plan *root; /* The concatenated key of its root. */
    /* Why they must not be used, if a SETURLKEY should leave them in place; or NULL. */
    const struct error *refusal;
};

/* It belongs to one thread. The first two start as zero. */
struct key_writer {
    struct walk walk;
    struct buffer stored;
    bool is_debezium;
    struct span hash_key;
};

/* By description. NULL on error. */
struct keys *keys_compile(struct arena *arena, const struct engine_conf *conf,
                          const struct datastore *target, const struct plans *plans,
                          struct error *err);

/* Appends the key that the segment has in this section: SECTION_AFTER or SECTION_BEFORE. False,
 * with nothing added, if the change does not carry it. */
MUST_USE bool key_add(struct key_writer *k, const struct key_plan *p, const struct record *r,
                      enum section section, struct buffer *to);
void key_writer_free(struct key_writer *k);

/* The bytes of its own or an ancestor's key: from the concatenated key, or else from an image.
 * `data` is NULL if the change has neither. */
struct span key_bytes_of(const struct description *owner, const struct record *r);

static inline bool key_is_empty(const struct key_plan *p)
{
    return p->field_count == 0 && !p->loses_bytes;
}
