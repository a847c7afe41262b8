/* codepage.h - IBM code pages, as lookup tables built from ICU.
 *
 * Ownership: a code page is built on first use and lives as long as the process.
 * Threads:   any.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"

#define CCSID_DEFAULT 1047
#define CCSID_UTF16_BE 1200
#define CCSID_UTF8 1208
#define EBCDIC_BLANK 0x40
#define EBCDIC_PLUS 0x4E
#define EBCDIC_MINUS 0x60
#define EBCDIC_SHIFT_OUT 0x0E
#define EBCDIC_SHIFT_IN 0x0F
#define IMS_NAME_BYTES 8

/* What one code stands for, in UTF-8. A few Japanese codes stand for two characters. */
struct glyph {
    uint8_t utf8[7];
    uint8_t size; /* 0 if the code has no mapping. */
};

struct codepage {
    uint16_t ccsid;
    struct glyph single[256];
    const struct glyph *pairs; /* Of a mixed page, by the big-endian double byte; else NULL. */
};

/* An EBCDIC code page for data. NULL, with the error set, for any other number. */
const struct codepage *codepage_get(uint16_t ccsid, struct error *err);

/* Whole texts through ICU, for any CCSID and off the hot path. They append to `to`, and fail on
 * a character that has no mapping. */
MUST_USE bool codepage_to_utf8(uint16_t ccsid, struct span text, struct buffer *to);
MUST_USE bool codepage_from_utf8(uint16_t ccsid, struct span utf8, struct buffer *to);

/* A database, segment or exit name as IMS stores it: EBCDIC, padded with blanks. */
struct ims_name {
    uint8_t bytes[IMS_NAME_BYTES];
};

static inline bool ims_name_equal(struct ims_name a, struct ims_name b)
{
    return memcmp(a.bytes, b.bytes, IMS_NAME_BYTES) == 0;
}

struct ims_name ims_name_from_text(const char *text); /* At most 8 of A-Z 0-9 @ # $. */
struct phrase ims_name_text(struct ims_name name);    /* Without the padding; '?' if unprintable. */
