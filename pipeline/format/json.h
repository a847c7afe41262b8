/* json.h - how strings and values are spelt in JSON.
 *
 * A `put` function writes where the caller has reserved room, and returns the end. It may write
 * up to JSON_SLACK_BYTES past that end, since moves of a fixed size are the fastest.
 */
#pragma once

#include "pipeline/format/walk.h"

#define JSON_SLACK_BYTES 256
#define JSON_ESCAPE_MAX 6 /* The most that one byte of data or of UTF-8 becomes. */
#define LITERAL_STEP 32

/* Without quotes. Bytes that are not UTF-8 become U+FFFD. */
uint8_t *json_put_escaped(uint8_t *to, struct span utf8);
/* Whether big-endian UTF-16 has no character that needs an escape. */
bool json_utf16_is_plain(struct span bytes);
/* \uXXXX, or two of them. */
uint8_t *json_put_code_point(uint8_t *to, uint32_t code_point);
void json_add_string(struct buffer *b, struct span utf8);
/* `"name":`, all in ASCII. */
void json_add_name(struct buffer *b, struct span utf8);

/* Whether the numbers of this field are written as strings. */
bool json_quotes_number(const struct field *f, const struct output_options *options);
uint8_t *json_put_value(uint8_t *to, const struct value *v, bool quotes_number);

/* A copy with LITERAL_STEP readable bytes after it. */
struct span literal_copy(struct arena *arena, struct span text);

/* A vector, since a compiler moves that at once where it would split a memcpy(). */
typedef uint8_t literal_step __attribute__((vector_size(LITERAL_STEP), aligned(1), may_alias));

static inline uint8_t *literal_put(uint8_t *to, struct span literal)
{
    *(literal_step *)to = *(const literal_step *)literal.data;
    for (size_t done = LITERAL_STEP; UNLIKELY(done < literal.size); done += LITERAL_STEP)
        *(literal_step *)(to + done) = *(const literal_step *)(literal.data + done);
    return to + literal.size;
}
