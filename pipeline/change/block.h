/* block.h - committed changes as the logstream holds them.
 *
 *     block:  header | unit | change | change ... | unit | change ...
 *     change: header | DBD version | concatenated key | after image | before image | path
 *
 * A block has no pointers, so it can go to disk as it is. Entries are aligned to 8 bytes and in
 * this machine's byte order; their padding is zero, so that equal changes are equal bytes.
 *
 * Invariant: positions rise through a block and from one block to the next. A unit is split
 *            between blocks only when it does not fit an empty one.
 * Invariant: BLOCK_SLACK_BYTES after the capacity are readable, and the header lies before the
 *            entries, so vector code may load that far past either end of any image.
 */
#pragma once

#include "base/codepage.h"
#include "pipeline/change/restart.h"

#define TOKEN_BYTES 16
#define ENTRY_ALIGNMENT 8
#define BLOCK_SLACK_BYTES 128

enum operation { OPERATION_INSERT, OPERATION_UPDATE, OPERATION_DELETE };

enum change_flag {
    CHANGE_HAS_KEY = 1 << 0,
    CHANGE_HAS_AFTER = 1 << 1,  /* An insert or update with DATA. */
    CHANGE_HAS_BEFORE = 1 << 2, /* A delete with DATA, or an update with BEFORE. */
    CHANGE_HAS_VERSION = 1 << 3,
    CHANGE_CASCADE = 1 << 4, /* A delete that an ancestor's caused. */
    /* A delete, in a unit of rows, of every row of the segment type. It has no key and no image. */
    CHANGE_TRUNCATE = 1 << 5,
};

struct change {
    uint32_t size_bytes; /* To the next entry. */
    uint8_t operation;   /* enum operation */
    uint8_t flags;       /* enum change_flag */
    uint8_t version_bytes;
    uint8_t path_count;
    struct ims_name database; /* With the segment, all zeros for a record of a flat extract. */
    struct ims_name segment;
    uint64_t stck; /* Of the call; 0 for a row. */
    uint32_t key_bytes;
    uint32_t path_bytes;
    uint32_t after_bytes;
    /* A partial before image is already laid over the after image. Capture knows no DBD, so that
     * of a variable-length segment may be longer than its own size field says: the engine cuts. */
    uint32_t before_bytes;
};

/* The path is `path_count` of these, root first, unaligned, each followed by its image. */
struct ancestor {
    struct ims_name segment;
    uint32_t image_bytes;
};

enum unit_flag {
    UNIT_ROWS = 1 << 0,      /* From an unload or extract: no time and no token. */
    UNIT_CONTINUES = 1 << 1, /* More of it follows in the next block. */
    /* Comes before a unit that is split between blocks, with the same position and CONTINUES.
     * It holds one change of each shape in the unit, cut off after the version: lengths without
     * data. Where only image lengths differ, it holds the least and the greatest.
     * These are never delivered. They let an engine refuse a unit that its descriptions do
     * not fit before any of it goes out. */
    UNIT_PREVIEW = 1 << 2,
    /* Its log came late, so its position is later than its commit: see unit_commit_clock(). */
    UNIT_LATE = 1 << 3,
    UNIT_HAS_ORIGIN = 1 << 4, /* It ends with a struct origin, which its position does not show. */
    UNIT_RELOADED = 1 << 5,   /* An engine has given it a position of a reload. Never stored. */
};

/* Above them, a late unit keeps the clock of its commit, and rows that of --from. */
#define UNIT_FLAG_BITS UINT64_C(0xFF)

/* A unit of recovery, or the part of one that lies in this block. Never empty. */
struct unit {
    struct position first; /* Of its first change here; the others follow by index. */
    uint8_t token[TOKEN_BYTES];
    uint32_t size_bytes; /* To the next unit. */
    uint32_t change_count;
    uint64_t flags; /* enum unit_flag */
};

/* Where a unit's commit record is. */
struct origin {
    struct member_name member;
    uint64_t clock;
    uint64_t lsn;
};

struct block {
    uint32_t size_bytes; /* Of the entries. May be 0, when a block only moves the restart point. */
    uint32_t capacity_bytes;
    uint32_t change_count; /* Previews not counted. */
    uint16_t ends_inside_unit;
    uint16_t
        is_overtaking; /* A source was not waited for, so its log may yet bring earlier units. */
    struct restart restart; /* For whoever has everything up to the end of this block. */
    _Alignas(ENTRY_ALIGNMENT) uint8_t entries[];
};

static_assert(sizeof(struct change) == 48 && sizeof(struct ancestor) == 12, "a stored layout");
static_assert(sizeof(struct unit) == 72, "a stored layout");
static_assert(sizeof(struct block) == 16 + sizeof(struct restart), "a stored layout");

/* An empty one, with a zero restart point. Release it with free(). */
struct block *block_create(size_t capacity_bytes);

/* The header and the entries: all that need be copied or stored. */
static inline size_t block_stored_bytes(const struct block *b)
{
    return sizeof *b + b->size_bytes;
}

/* for (u = block_first_unit(b); u != block_end(b); u = unit_next(u)) */
static inline const struct unit *block_first_unit(const struct block *b)
{
    return (const void *)b->entries;
}

static inline const struct unit *block_end(const struct block *b)
{
    return (const void *)(b->entries + b->size_bytes);
}

static inline const struct unit *unit_next(const struct unit *u)
{
    return (const void *)((const uint8_t *)u + u->size_bytes);
}

static inline const struct change *unit_first_change(const struct unit *u)
{
    return (const void *)(u + 1);
}

static inline const struct change *change_next(const struct change *c)
{
    return (const void *)((const uint8_t *)c + c->size_bytes);
}

/* The position of the unit's change with this index. */
static inline struct position unit_position(const struct unit *u, uint32_t index)
{
    struct position p = u->first;

    p.index = index;
    return p;
}

/* Ordered. That of a late unit or of rows is right to a sixteenth of a microsecond. */
static inline uint64_t unit_commit_clock(const struct unit *u)
{
    return (u->flags & (UNIT_LATE | UNIT_ROWS)) ? u->flags & ~UNIT_FLAG_BITS : u->first.clock;
}

static inline struct origin unit_origin(const struct unit *u)
{
    if (UNLIKELY(u->flags & UNIT_HAS_ORIGIN))
        return ((const struct origin *)(const void *)unit_next(u))[-1];
    return (struct origin){u->first.member, u->first.clock, u->first.lsn};
}

static inline uint64_t unit_late_flags(uint64_t commit_clock)
{
    return (commit_clock & ~UNIT_FLAG_BITS) | UNIT_LATE;
}

static inline struct span change_version(const struct change *c)
{
    return span_of(c + 1, c->version_bytes);
}

static inline struct span change_key(const struct change *c)
{
    return span_of(change_version(c).data + c->version_bytes, c->key_bytes);
}

static inline struct span change_after(const struct change *c)
{
    return span_of(change_key(c).data + c->key_bytes, c->after_bytes);
}

static inline struct span change_before(const struct change *c)
{
    return span_of(change_after(c).data + c->after_bytes, c->before_bytes);
}

static inline struct span change_path(const struct change *c)
{
    return span_of(change_before(c).data + c->before_bytes, c->path_bytes);
}
