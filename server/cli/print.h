/* print.h - a command's report, on standard output. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>

/* Writes the text and empties it. */
MUST_USE bool print_text(struct buffer *text, struct error *err);
/* Names and paths need not be UTF-8, as JSON must: other bytes become question marks. */
json_t *print_json_string(const char *text);
/* Appends the value and a newline. */
void print_add_json(struct buffer *to, const json_t *value, size_t flags);
