/* text.h - numbers, sizes and near misses, as people write and read them. */
#pragma once

#include "base/span.h"

/* Short text by value, for use in a message: `printf("%s", text_size(n).text)`. */
struct phrase {
    char text[80];
};

/* Two upper-case digits a byte, with no NUL. Returns the end. */
char *text_put_hex(char *to, struct span bytes);
struct phrase text_hex(struct span bytes); /* Ends in "..." when there are too many. */
struct phrase text_size(uint64_t bytes);   /* "512 bytes", "1.5 MiB" */
struct phrase text_count(uint64_t count, const char *noun); /* "1 unit", "12,345 units" */

/* Each takes the whole text or fails: no sign, no blanks, no overflow. */
MUST_USE bool text_to_number(struct span text, unsigned base, uint64_t *number);
MUST_USE bool text_to_size(const char *text, uint64_t *bytes);      /* 4096, 64K, 256MiB, 1g */
MUST_USE bool text_to_duration(const char *text, uint64_t *micros); /* 10ms, 5s, 15m, 1h, 7d */

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Finds what a mistyped word was meant to be: set `word`, offer each candidate, read `best`,
 * which stays NULL when none is close. Letter case is ignored. */
struct nearest {
    const char *word;
    const char *best;
    size_t distance;
};

void nearest_offer(struct nearest *n, const char *candidate);
