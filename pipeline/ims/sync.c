#include "pipeline/ims/sync.h"

#define TOKEN_AT_LEAST (LOG_SUBCODE_AT + 1)

bool token_search(struct token_finder *f, enum sync_kind kind, struct span record,
                  token_lookup *lookup, void *context, void **unit)
{
    size_t found_at = 0;

    *unit = NULL;
    for (size_t at = TOKEN_AT_LEAST; at + LOG_TOKEN_BYTES + LOG_SUFFIX_BYTES <= record.size; at++) {
        if (LIKELY(!f->initials[record.data[at]]))
            continue;

        const uint64_t origin = load_be64(record.data + at);
        const size_t slot = token_origin_slot(origin);

        if (f->origins[slot] != origin && !f->crowded[slot])
            continue;

        void *const match = lookup(context, record.data + at);
        if (match == NULL || match == *unit)
            continue;
        if (*unit != NULL)
            return false;
        *unit = match;
        found_at = at;
    }
    if (*unit != NULL) {
        f->moves += f->offsets[kind] != 0 && kind <= SYNC_FAST_PATH_ABORT;
        f->offsets[kind] = (uint16_t)found_at;
    }
    return true;
}
