/* simulate_words.h - what a field looks like, guessed from its name, and words to fill it with. */
#pragma once

#include "base/memory.h"
#include "conf/layout.h"

#define CARD_DIGITS 16

enum look {
    LOOK_PLAIN, /* Codes for short text, phrases for long; numbers of any size. */
    LOOK_WORDS,
    LOOK_IDENTIFIER,
    LOOK_COUNT,
    LOOK_CARD,
    LOOK_DATE,
    LOOK_TIME,
};

struct words {
    const struct span *items;
    uint32_t count;
};

struct guess {
    enum look look;
    struct words plain;    /* In a word, '%' stands for a digit and '*' for a letter. */
    struct words accented; /* Those that the code page has; may be none. */
};

/* Every list of words, in one code page. */
struct vocabulary {
    uint16_t ccsid;
    uint8_t from_ascii[128];
    uint8_t digit_mark; /* The code page's '%' and '*'. */
    uint8_t letter_mark;
    struct guess *guesses;
};

const struct vocabulary *vocabulary_create(struct arena *arena, uint16_t ccsid);
const struct guess *vocabulary_guess(const struct vocabulary *v, const struct field *field);
