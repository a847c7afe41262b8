/* engine.h - the description of one engine: what it reads, how it writes it, and where to.
 *
 * A script fills it in; flags are shorthand for a script.
 *
 * Ownership: it lives in its bundle, and never changes once it is built.
 */
#pragma once

#include "conf/dbd.h"
#include "conf/kafka_url.h"

enum invalid_action {
    INVALID_STOP,
    INVALID_SET_NULL,
    INVALID_SET_SPACE,
    INVALID_SET_ZERO,
    INVALID_SET_VALUE,
    INVALID_KEEP,
    INVALID_EXCEPTION,
};

enum concealment { CONCEAL_NONE, CONCEAL_DROP, CONCEAL_MASK, CONCEAL_HASH };

/* What a script says of one field, with defaults and rules for whole types already applied. */
struct field_rule {
    enum invalid_action on_invalid;
    const char *invalid_value; /* For INVALID_SET_VALUE. */
    enum concealment conceal;
    uint32_t mask_keeps;              /* The last so many characters stay readable. */
    const struct view_choice *choice; /* The script's, else the field's own, else NULL. */
};

struct step;

/* A layout, and the segment that it describes. */
struct description {
    uint16_t index; /* In `engine_conf.descriptions`. */
    const char *alias;
    const struct dbd *dbd;         /* NULL for a flat extract. */
    const struct segment *segment; /* Likewise. */
    /* That of the parent segment. Every segment of a described database has a description, from
     * the DBD's fields if need be, since keys and paths need it. */
    const struct description *parent;
    bool is_delivered; /* Otherwise its changes are skipped and counted. */
    const struct layout *layout;
    const struct field_rule *rules; /* By field index. */
    /* By field index of the segment's own layout, whose key field stands in when the elementary
     * fields of `layout` do not make up the key. */
    const struct field_rule *dbd_rules;
    const struct codepage *codepage;
    const char *topic;   /* Or NULL. */
    const char *subject; /* Or NULL. */
    /* KEY IS: elementary fields of `layout`, in no table, that key its messages in place of the
     * concatenated key. */
    const struct field *const *key_fields;
    size_t key_field_count;
    /* What the script does with its changes, by enum operation; NULL to do nothing. A segment may
     * have further descriptions, for REPLICATE to name: only its first is run. */
    const struct step *steps[3];
};

/* What people call it: its segment's name, else its layout's. */
static inline const char *description_title(const struct description *d)
{
    return d->segment != NULL ? d->segment->name : d->layout->name;
}

/* What a * in a kafka:// URL stands for. */
static inline const char *description_topic(const struct description *d)
{
    return d->topic != NULL ? d->topic : d->alias;
}

enum tag {
    TAG_DATABASE,
    TAG_OBJECT_NAME,
    TAG_ALIAS,
    TAG_CHANGE_OP,
    TAG_TIMESTAMP,
    TAG_STCK,
    TAG_UOW,
    TAG_SEQ,
    TAG_POSITION,
    TAG_USER_DATA,
};

struct metadata_tag {
    enum tag tag;
    const char *name; /* In the output. */
};

struct output_options {
    const char *operation_names[3]; /* CDCOP, for insert, update and delete. */
    const struct metadata_tag *tags;
    size_t tag_count;
    const char *namespace_name; /* Or NULL. */
    uint8_t time_digits;        /* ISO8601 PRECISION. */
    int64_t clock_ahead_micros; /* See stck_to_unix_micros(). */
    uint16_t ccsid;             /* Of the output's text. */
    bool avro_names;            /* Labels, not names as written. */
    bool strip_trailing_blanks;
    bool strip_nulls; /* X'00' in text counts as a blank. */
    bool pseudo_null;
    bool quote_decimals;
    bool omit_before;
    bool omit_after;
    struct span hash_key;     /* For CONCEAL_HASH: 16 bytes or more. A secret. */
    const char *registry_url; /* CONFLUENT REPOSITORY, or NULL. */
};

enum output_format { FORMAT_JSON, FORMAT_AVRO, FORMAT_DEBEZIUM };

enum target_kind {
    TARGET_FILE,  /* One file, or standard output. */
    TARGET_CHAIN, /* A folder of receivers. */
    TARGET_KAFKA,
};

/* How Avro datums are wrapped. Without a FORMAT: in a container for files; for Kafka, Confluent's
 * way if there is a registry, else plain. */
enum avro_framing { AVRO_CONTAINER, AVRO_PLAIN, AVRO_CONFLUENT };

#define DATASTORES_MAX 64

/* A target. Each URL that SETURL can give one is a further target, with an alias of its own. */
struct datastore {
    const char *alias;
    struct where where;
    enum target_kind kind;
    const char *location; /* A path, "-" for standard output, or a kafka:// URL. */
    struct kafka_url kafka;
    enum output_format format;
    enum avro_framing avro_framing;
    bool tombstones;    /* A delete is, or for Debezium is followed by, a key with a null value. */
    bool has_schema;    /* Debezium's WITH SCHEMA: each message carries Kafka Connect's. */
    bool is_keyed;      /* By SETURLKEY. */
    bool holds_rejects; /* It is another's EXCEPTION store. */
    const struct datastore *rejects; /* Its own EXCEPTION store, else the source's, else NULL. */
    const bool *receives; /* By description: whether the script can ever write that here. */
};

struct engine_conf {
    const char *job_name;  /* Or NULL. */
    uint64_t report_every; /* Changes between two lines of progress, or 0. */
    const struct dbd *const *dbds;
    size_t dbd_count; /* With none, the input is a flat extract of descriptions[0]. */
    const struct description *descriptions;
    size_t description_count;
    struct output_options options;
    const struct datastore *targets;
    size_t target_count;
    size_t slot_count; /* Of the texts that its steps hold at once: see program.h. */
};
