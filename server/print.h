/* print.h - a command's report, on standard output. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Writes the text and empties it. */
MUST_USE bool print_text(struct buffer *text, struct error *err);
