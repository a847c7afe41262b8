/* dbd.h - an IMS database, as its DBD source describes it.
 *
 * Ownership: a DBD lives in its bundle, and never changes once it is parsed.
 */
#pragma once

#include "base/codepage.h"
#include "conf/bundle.h"
#include "conf/layout.h"

#define DBD_SEGMENTS_MAX 255
#define DBD_LEVELS_MAX 15
#define DBD_EXITS_MAX 9
#define DBD_KEY_BYTES_MAX 255
#define DBD_SEGMENT_BYTES_MAX 65535 /* What a 2-byte size can count. */
#define SIZE_FIELD_BYTES 2          /* With which a variable-length segment starts. */

/* What a capture passes with a change. */
struct exit_content {
    bool key;
    bool data;
    bool path;
};

/* One item of EXIT=, with its defaults filled in. */
struct capture_exit {
    const char *name;         /* "*" for none. */
    struct ims_name ims_name; /* Unless it is that. */
    struct where where;
    bool log;
    struct exit_content content;
    bool before;
    bool dlet;
    bool cascade;
    struct exit_content cascade_content;
    bool sspcmd;
    bool inpos;
    bool fld;
};

struct segment {
    const char *name;
    struct ims_name ims_name;
    struct where where;
    uint8_t code;                 /* From 1: its place in the DBD. */
    uint8_t level;                /* The root is 1. */
    const struct segment *parent; /* Physical. */
    const char *logical_parent;   /* Of a logical child, whose data starts with that one's key. */
    const char *logical_parent_database;

    uint32_t max_bytes;
    uint32_t min_bytes;
    bool is_variable; /* It starts with a 2-byte size, which counts itself. */
    bool is_virtual;  /* A virtual logical child holds no data, and is never captured. */

    const struct field *key; /* The sequence field, which is in `layout`; or NULL. */
    bool key_is_unique;
    uint32_t key_offset;
    uint32_t key_bytes;              /* 0 if it has no sequence field. */
    uint32_t concatenated_key_bytes; /* From the root down, its own included. */

    uint16_t ccsid;                   /* Its own ENCODING, else the DBD's, else 0. */
    const struct capture_exit *exits; /* In effect: its own, else the DBD's. */
    size_t exit_count;
    bool has_own_exits; /* Its SEGM statement has EXIT=, if only NONE. */
    /* From its FIELD statements, with `_raw` if they leave bytes uncovered. */
    const struct layout *layout;
    const struct field *raw; /* That `_raw`, which is as long as each occurrence; or NULL. */
};

struct dbd {
    const char *name;
    struct ims_name ims_name;
    struct where where;
    const char *access;  /* HIDAM, DEDB and so on. */
    const char *version; /* NULL unless the source fixes its text. */
    const struct segment *segments;
    size_t segment_count;
};

/* NULL on error. */
const struct dbd *dbd_parse(struct bundle *bundle, const struct source *source, struct error *err);
