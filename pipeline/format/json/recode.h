/* recode.h - JSON text from UTF-8 into another code page, without loss.
 *
 * A character that has no single byte in that page is written as a \u escape.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/memory.h"

struct recoding;

/* NULL on error: the page must have one byte for each character of JSON's syntax. */
const struct recoding *recoding_compile(struct arena *arena, uint16_t ccsid, struct error *err);
/* Recodes what `text` holds from `start` on. */
void recode(const struct recoding *r, struct buffer *text, size_t start);
