#include "pipeline/ims/sync.h"

#define TOKEN_AT_LEAST (LOG_SUBCODE_AT + 1)

static bool may_be_token(const struct token_finder *f, const uint8_t *bytes)
{
    const uint64_t origin = load_be64(bytes);
    const size_t slot = token_origin_slot(origin);

    return f->origins[slot] == origin || f->crowded[slot];
}

bool token_search(struct token_finder *f, enum sync_kind kind, struct span record,
                  token_lookup *lookup, void *context, void **unit)
{
    const uint8_t *found = NULL;

    *unit = NULL;
    if (record.size < TOKEN_AT_LEAST + LOG_TOKEN_BYTES + LOG_SUFFIX_BYTES)
        return true;

    const uint8_t *const end = record.data + record.size - LOG_SUFFIX_BYTES - LOG_TOKEN_BYTES + 1;
    for (size_t i = 0; i < f->initial_count; i++) {
        for (const uint8_t *at = record.data + TOKEN_AT_LEAST;
             (at = memchr(at, f->initials[i], (size_t)(end - at))) != NULL; at++) {
            void *const match = may_be_token(f, at) ? lookup(context, at) : NULL;

            if (match == NULL || match == *unit)
                continue;
            if (*unit != NULL)
                return false;
            *unit = match;
            found = at;
        }
    }
    if (found != NULL) {
        f->moves += f->offsets[kind] != 0 && kind <= SYNC_FAST_PATH_ABORT;
        f->offsets[kind] = (uint16_t)(found - record.data);
    }
    return true;
}
