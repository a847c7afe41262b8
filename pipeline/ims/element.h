/* element.h - the elements that an X'9904' record is made of, and their run-length compression. */
#pragma once

#include "base/codepage.h"
#include "pipeline/ims/framing.h"

/* expand_runs() may write this far past what it gives. */
#define EXPAND_SLACK_BYTES 128
#define EXPAND_ROOM_BYTES (ELEMENT_EXPANDED_MAX + EXPAND_SLACK_BYTES)

/* Zero is an absent element. */
struct element {
    const uint8_t *data; /* As stored. */
    uint16_t size;
    uint8_t kind; /* enum element_kind, or one that is unknown */
    bool compressed;
};

/* Takes an element off the front. False at the end, and if what is left is no whole element. */
static inline bool element_next(struct span *rest, struct element *e)
{
    if (rest->size < ELEMENT_HEADER_BYTES)
        return false;

    const uint16_t size = load_be16(rest->data + 2);
    if (size > rest->size - ELEMENT_HEADER_BYTES)
        return false;
    *e = (struct element){rest->data + ELEMENT_HEADER_BYTES, size, rest->data[0],
                          rest->data[1] & ELEMENT_COMPRESSED};
    *rest = span_from(*rest, ELEMENT_HEADER_BYTES + (size_t)size);
    return true;
}

/* RECORD_SLACK_BYTES after the runs are readable, and `to` has room for the result and its own
 * slack. False if the data is not valid, or expands to too much. */
MUST_USE bool expand_runs(struct span runs, uint8_t *to, size_t *size);

/* The element's contents: where they lie, or expanded into `room`, of EXPAND_ROOM_BYTES. Not for
 * a before image, until its offset is taken off. */
static inline bool element_contents(struct element e, uint8_t *room, struct span *contents)
{
    const struct span stored = span_of(e.data, e.size);
    size_t size;

    *contents = stored;
    if (LIKELY(!e.compressed))
        return true;
    if (!expand_runs(stored, room, &size))
        return false;
    *contents = span_of(room, size);
    return true;
}

/* Eight bytes: letters, digits and @ # $, then any blanks. */
bool ims_name_is_valid(const uint8_t *name);
