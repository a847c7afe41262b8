#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#define NEAREST_WORD_MAX 64
#define ABBREVIATION_MIN 4

struct unit_suffix {
    const char *suffix;
    uint64_t factor;
};

static const char hex_digits[] = "0123456789ABCDEF";

char *text_put_hex(char *to, struct span bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        *to++ = hex_digits[bytes.data[i] >> 4];
        *to++ = hex_digits[bytes.data[i] & 0xF];
    }
    return to;
}

struct phrase text_hex(struct span bytes)
{
    struct phrase p = {0};
    const size_t shown = MIN(bytes.size, (sizeof p.text - sizeof "...") / 2);
    char *const end = text_put_hex(p.text, span_of(bytes.data, shown));

    if (shown < bytes.size)
        memcpy(end, "...", sizeof "...");
    return p;
}

struct phrase text_size(uint64_t bytes)
{
    static const char prefixes[] = "KMGTPE";
    double scaled = (double)bytes / KIB;
    size_t prefix = 0;
    struct phrase p;

    if (bytes < KIB)
        return text_count(bytes, "byte");
    for (; scaled >= KIB; prefix++)
        scaled /= KIB;
    snprintf(p.text, sizeof p.text, "%.1f %ciB", scaled, prefixes[prefix]);
    return p;
}

struct phrase text_count(uint64_t count, const char *noun)
{
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct phrase p = {0};
    size_t at = 0;

    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            p.text[at++] = ',';
        p.text[at++] = digits[i];
    }
    if (noun[0] != '\0')
        snprintf(p.text + at, sizeof p.text - at, " %s%s", noun, count == 1 ? "" : "s");
    return p;
}

bool text_to_number(struct span text, unsigned base, uint64_t *number)
{
    uint64_t value = 0;

    ASSERT(base <= 16);
    for (size_t i = 0; i < text.size; i++) {
        const char *const digit = memchr(hex_digits, toupper(text.data[i]), base);

        if (digit == NULL || __builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, (uint64_t)(digit - hex_digits), &value))
            return false;
    }
    *number = value;
    return text.size > 0;
}

static bool to_scaled(const char *text, const struct unit_suffix *units, size_t unit_count,
                      uint64_t *value)
{
    const size_t digits = strspn(text, "0123456789");
    uint64_t number;

    if (!text_to_number(span_of(text, digits), 10, &number))
        return false;
    for (size_t i = 0; i < unit_count; i++)
        if (strcasecmp(text + digits, units[i].suffix) == 0)
            return !__builtin_mul_overflow(number, units[i].factor, value);
    return false;
}

bool text_to_size(const char *text, uint64_t *bytes)
{
    static const struct unit_suffix units[] = {
        {"", 1},      {"B", 1},         {"K", KIB},        {"KB", KIB},        {"KiB", KIB},
        {"M", MIB},   {"MB", MIB},      {"MiB", MIB},      {"G", GIB},         {"GB", GIB},
        {"GiB", GIB}, {"T", KIB * GIB}, {"TB", KIB * GIB}, {"TiB", KIB * GIB},
    };

    return to_scaled(text, units, COUNT_OF(units), bytes);
}

bool text_to_duration(const char *text, uint64_t *micros)
{
    static const struct unit_suffix units[] = {
        {"ms", 1000},      {"s", 1000000},    {"m", 60000000},
        {"min", 60000000}, {"h", 3600000000}, {"d", 86400000000},
    };

    return to_scaled(text, units, COUNT_OF(units), micros);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    const size_t length = strlen(text);

    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

static bool same_letter(uint8_t a, uint8_t b)
{
    return tolower(a) == tolower(b);
}

/* Levenshtein's distance, in which two neighbours that changed places count as one slip. */
static size_t edit_distance(struct span a, struct span b)
{
    size_t rows[3][NEAREST_WORD_MAX + 1];

    for (size_t j = 0; j <= b.size; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a.size; i++) {
        size_t *const row = rows[i % 3];
        const size_t *const above = rows[(i + 2) % 3];
        const size_t *const two_above = rows[(i + 1) % 3];

        row[0] = i;
        for (size_t j = 1; j <= b.size; j++) {
            const size_t replaced = above[j - 1] + !same_letter(a.data[i - 1], b.data[j - 1]);
            const size_t added_or_dropped = MIN(row[j - 1], above[j]) + 1;

            row[j] = MIN(replaced, added_or_dropped);
            if (i > 1 && j > 1 && same_letter(a.data[i - 1], b.data[j - 2]) &&
                same_letter(a.data[i - 2], b.data[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a.size % 3][b.size];
}

/* As "disp" is for "display", and "zstd" for "zstandard". */
static bool is_short_for(struct span word, struct span whole)
{
    size_t matched = 0;

    if (word.size < ABBREVIATION_MIN || whole.size == 0 ||
        !same_letter(word.data[0], whole.data[0]))
        return false;
    for (size_t i = 0; i < whole.size && matched < word.size; i++)
        matched += same_letter(word.data[matched], whole.data[i]);
    return matched == word.size;
}

void nearest_offer(struct nearest *n, const char *candidate)
{
    const struct span word = span_of_text(n->word);
    const struct span other = span_of_text(candidate);

    if (word.size > NEAREST_WORD_MAX || other.size > NEAREST_WORD_MAX)
        return;

    const size_t distance = edit_distance(word, other);
    if ((distance <= (word.size + 1) / 3 || is_short_for(word, other)) &&
        (n->best == NULL || distance < n->distance)) {
        n->best = candidate;
        n->distance = distance;
    }
}
