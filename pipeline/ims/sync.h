/* sync.h - the records that decide a unit of recovery, and the search for the token in them.
 *
 * Where such a record keeps its token is not published, and differs between releases. So the
 * tokens of open units are looked for, and the place where one is found is learned.
 */
#pragma once

#include "base/span.h"
#include "pipeline/ims/log_format.h"

#define ORIGIN_SLOTS 256

enum sync_kind {
    SYNC_COMMIT, /* The four outcomes come first. */
    SYNC_FAST_PATH_COMMIT,
    SYNC_ABORT,
    SYNC_FAST_PATH_ABORT,
    SYNC_OTHER_ABORT, /* An X'38' other than X'3801'. */
    SYNC_BACKED_OUT,
    SYNC_PREPARED,
    SYNC_STARTED,
    SYNC_PROGRAM_ENDED,
    SYNC_NONE,
};

/* Of a log record. */
static inline enum sync_kind sync_kind_of(struct span record)
{
    const uint8_t subcode = record.data[LOG_SUBCODE_AT];

    switch (record.data[LOG_CODE_AT]) {
    case LOG_COMMIT:
        return (subcode & COMMIT_FLAGS) == COMMIT_FLAGS ? SYNC_COMMIT : SYNC_NONE;
    case LOG_ABORT:
        return subcode == ABORT_STARTS ? SYNC_ABORT : SYNC_OTHER_ABORT;
    case LOG_FAST_PATH:
        if (subcode == FAST_PATH_COMMIT)
            return SYNC_FAST_PATH_COMMIT;
        return subcode == FAST_PATH_ABORT ? SYNC_FAST_PATH_ABORT : SYNC_NONE;
    case LOG_BACKOUT:
        return subcode == BACKOUT_ENDS ? SYNC_BACKED_OUT : SYNC_NONE;
    case LOG_SYNC_PHASE:
        if (subcode == SYNC_PHASE_1_ENDS || subcode == SYNC_IN_DOUBT)
            return SYNC_PREPARED;
        return subcode == SYNC_UNIT_STARTS ? SYNC_STARTED : SYNC_NONE;
    case LOG_PROGRAM_END:
        return SYNC_PROGRAM_ENDED;
    case LOG_CPIC_PROGRAM:
        return subcode == LOG_PROGRAM_END ? SYNC_PROGRAM_ENDED : SYNC_NONE;
    default:
        return SYNC_NONE;
    }
}

/* Zero has learned nothing. */
struct token_finder {
    uint16_t offsets[SYNC_NONE]; /* By kind; 0 until learned. */
    uint64_t moves;              /* Times that a token was not at the offset learned. */
    /* A token starts with its origin: the name of an IMS, CICS or job. These are the ones seen, by
     * hash. Where two met in a slot, it lets any through. */
    uint64_t origins[ORIGIN_SLOTS];
    bool crowded[ORIGIN_SLOTS];
    /* Their first bytes, each once. There are few, and memchr() finds them quickly. */
    uint8_t initials[UINT8_MAX + 1];
    size_t initial_count;
    bool has_initial[UINT8_MAX + 1];
};

/* Gives the caller's open unit that has this token, or NULL. */
typedef void *token_lookup(void *context, const uint8_t *token);

static inline size_t token_origin_slot(uint64_t origin)
{
    return (size_t)(origin * 0x9E3779B97F4A7C15 / (UINT64_MAX / ORIGIN_SLOTS + 1));
}

/* Call it with the token of every unit that opens. */
static inline void token_finder_expect(struct token_finder *f, const uint8_t *token)
{
    const uint64_t origin = load_be64(token);
    const size_t slot = token_origin_slot(origin);

    if (UNLIKELY(!f->has_initial[token[0]])) {
        f->has_initial[token[0]] = true;
        f->initials[f->initial_count++] = token[0];
    }
    if (UNLIKELY(f->origins[slot] != origin)) {
        f->crowded[slot] |= f->origins[slot] != 0;
        f->origins[slot] = origin;
    }
}

/* The bytes at the offset learned for the kind, or NULL. */
static inline const uint8_t *token_as_learned(const struct token_finder *f, enum sync_kind kind,
                                              struct span record)
{
    const size_t at = f->offsets[kind];

    return at != 0 && at + LOG_TOKEN_BYTES + LOG_SUFFIX_BYTES <= record.size ? record.data + at
                                                                             : NULL;
}

/* The slow part of token_find(). */
MUST_USE bool token_search(struct token_finder *f, enum sync_kind kind, struct span record,
                           token_lookup *lookup, void *context, void **unit);

/* Sets `*unit` to the open unit that the record is about, or NULL. False if it names several, and
 * nothing that was learned says which is meant. */
ALWAYS_INLINE bool token_find(struct token_finder *f, enum sync_kind kind, struct span record,
                              token_lookup *lookup, void *context, void **unit)
{
    const uint8_t *const token = token_as_learned(f, kind, record);

    if (LIKELY(token != NULL)) {
        const uint64_t origin = load_be64(token);

        /* Most units change nothing that is captured. Their tokens are not open, but are tokens. */
        *unit = lookup(context, token);
        if (*unit != NULL || (origin != 0 && f->origins[token_origin_slot(origin)] == origin))
            return true;
    }
    return token_search(f, kind, record, lookup, context, unit);
}
