/* json.h - how strings and values are spelt in JSON.
 *
 * A `put` function writes where the caller has reserved room, and returns the end. It may write
 * up to JSON_SLACK_BYTES past that end, since moves of a fixed size are the fastest.
 */
#pragma once

#include "pipeline/format/message/literal.h"
#include "pipeline/format/plan/walk.h"

#define JSON_SLACK_BYTES 256
#define JSON_ESCAPE_MAX 6 /* The most that one byte of data or of UTF-8 becomes. */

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
/* The most that any value of the node takes, under its rule. */
size_t json_most_value_bytes(const struct node *n);
