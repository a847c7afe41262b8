/* print.h - a command's report, on standard output. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>

/* Writes the text and frees it. Names in it come from outside, and must not drive the terminal, so
 * control characters other than line ends become question marks. */
MUST_USE bool print_text(struct buffer *text, struct error *err);
MUST_USE bool print_new_screen(struct error *err); /* Clears a terminal; else leaves a line. */
/* Names and paths need not be UTF-8, as JSON must: other bytes become question marks. */
json_t *print_json_string(const char *text);
void print_add_json(struct buffer *to, const json_t *value, size_t flags);
void print_add_json_line(struct buffer *to, const json_t *value, size_t flags);
