/* call.h - X'9904' records: from the pieces of one DL/I call to the changes that it made.
 *
 * Where a record's elements start, and where a CAPD keeps its physical function, is unconfirmed.
 * A call_reader learns both from the records of one log, and checks them in every record.
 *
 * Ownership: a decoded change points into the elements, until it is stored.
 * Invariant: RECORD_SLACK_BYTES after the elements are readable, in a record or once joined.
 * Errors:    a function that returns `const char *` gives NULL, or a constant that names the fault.
 */
#pragma once

#include "base/memory.h"
#include "pipeline/change/block.h"
#include "pipeline/ims/element.h"

#define CALL_RECORD_BYTES_MIN (CALL_KNOWN_BYTES + LOG_SUFFIX_BYTES)
#define CALL_BYTES_MAX (256 * MIB)
#define OFFSET_FIELDS_MAX 16
#define KNOWN_NAMES 64

/* A halfword of the header that, plus `base`, has so far always said where the elements start. */
struct offset_field {
    uint16_t at;
    uint16_t base;
};

struct logged_change {
    struct ims_name database;
    struct ims_name segment;
    struct ims_name exit;
    uint8_t wanted;    /* enum capd_flag */
    uint8_t operation; /* enum operation */
    bool cascade;
    uint8_t path_count;
    struct element version;
    struct element key;
    struct element image;
    struct element before;
    struct span path; /* The elements that hold the ancestors. */
};

/* Zero has learned nothing. */
struct call_reader {
    struct offset_field fields[OFFSET_FIELDS_MAX]; /* The likeliest first. */
    size_t field_count;
    size_t physical_function_at; /* 0 until one is found. */
    uint64_t guessed_functions;  /* Changes with none, for which the call's function stood in. */
    uint64_t unknown_elements;

    LIST(struct logged_change) changes; /* Of the call last decoded. */
    struct ims_name valid_names[KNOWN_NAMES][2];
    struct buffer room;
};

/* The pieces of a call so far. Zero is none. */
struct call_pieces {
    struct buffer elements;
    size_t whole_bytes; /* Of whole elements. */
    size_t last_at;     /* Of the last of those. */
};

void call_reader_free(struct call_reader *r); /* Leaves it as new. */

/* A record's share of its call's elements. The record has at least CALL_RECORD_BYTES_MIN. */
const char *call_find_elements(struct call_reader *r, struct span record, struct span *elements);
const char *call_join(struct call_pieces *pieces, struct span elements);

/* Sets `r->changes` from the elements of a whole call. A change that several exits logged is there
 * once; one that alters no segment, such as a move of subset pointers, is not there. */
const char *call_decode(struct call_reader *r, struct span elements);
/* Both steps, for a record that holds a whole call. */
const char *call_decode_record(struct call_reader *r, struct span record);

/* Appends a `struct change`, with its images expanded and whole. */
const char *call_store_change(struct call_reader *r, const struct logged_change *change,
                              uint64_t stck, struct buffer *to);

bool call_function_is_known(uint32_t function);
/* EXPAND_ROOM_BYTES for the reader's own use. */
static inline uint8_t *call_room(struct call_reader *r)
{
    return buffer_reserve(&r->room, EXPAND_ROOM_BYTES);
}
