/* bypass.h - writes entries into a block past the cache, where the processor has a way.
 *
 * A block was last read by another core. An ordinary store must first take each line back from
 * there, and where cores share no cache that wait costs more than all the rest of capture.
 *
 * Invariant: `to` is aligned to ENTRY_ALIGNMENT. Each function gives the end of what it wrote.
 * Threads:   call bypass_finish() before another thread is given the block.
 */
#pragma once

#include "base/span.h"
#include "pipeline/change/block.h"

#define BYPASS_WORD_BYTES sizeof(uint64_t)

static_assert(ENTRY_ALIGNMENT == BYPASS_WORD_BYTES, "entries are whole words");

/* The sanitizers would not see these stores. */
#if defined(__x86_64__) && !defined(WEIR_DEBUG)
#include <emmintrin.h>

ALWAYS_INLINE uint8_t *bypass_word(uint8_t *to, const void *from)
{
    long long word;

    memcpy(&word, from, sizeof word);
    _mm_stream_si64((void *)to, word);
    return to + sizeof word;
}

/* Of whole words. */
ALWAYS_INLINE uint8_t *bypass_entries(uint8_t *to, struct span entries)
{
    const size_t line_bytes = 4 * sizeof(__m128i);
    const uint8_t *const end = to + entries.size;
    const uint8_t *from = entries.data;

    if (entries.size > 0 && (uintptr_t)to % sizeof(__m128i) != 0) {
        to = bypass_word(to, from);
        from += BYPASS_WORD_BYTES;
    }
    for (; (size_t)(end - to) >= line_bytes; to += line_bytes, from += line_bytes)
#pragma GCC unroll 4
        for (size_t at = 0; at < line_bytes; at += sizeof(__m128i))
            _mm_stream_si128((void *)(to + at), _mm_loadu_si128((const void *)(from + at)));
    for (; to != end; from += BYPASS_WORD_BYTES)
        to = bypass_word(to, from);
    return to;
}

static inline void bypass_finish(void)
{
    _mm_sfence();
}

#else

static inline uint8_t *bypass_word(uint8_t *to, const void *from)
{
    return mempcpy(to, from, BYPASS_WORD_BYTES);
}

static inline uint8_t *bypass_entries(uint8_t *to, struct span entries)
{
    return entries.size > 0 ? mempcpy(to, entries.data, entries.size) : to;
}

static inline void bypass_finish(void)
{
}

#endif

ALWAYS_INLINE uint8_t *bypass_halves(uint8_t *to, uint32_t first, uint32_t second)
{
    const uint64_t word = BYTE_ORDER == LITTLE_ENDIAN ? (uint64_t)second << 32 | first
                                                      : (uint64_t)first << 32 | second;

    return bypass_word(to, &word);
}

/* Word by word, since a wider load of fields that were just stored would stall. */
ALWAYS_INLINE uint8_t *bypass_header(uint8_t *to, const void *header, size_t size)
{
#pragma GCC unroll 16
    for (size_t at = 0; at < size; at += BYPASS_WORD_BYTES)
        to = bypass_word(to, (const uint8_t *)header + at);
    return to;
}

/* Pads the bytes with zeros to whole words. A word after them is readable. */
ALWAYS_INLINE uint8_t *bypass_padded(uint8_t *to, struct span bytes)
{
    const size_t odd_bytes = bytes.size % BYPASS_WORD_BYTES;
    const size_t whole_bytes = bytes.size - odd_bytes;
    uint8_t last[BYPASS_WORD_BYTES];

    to = bypass_entries(to, span_of(bytes.data, whole_bytes));
    if (odd_bytes == 0)
        return to;
    store_be64(last, load_be64(bytes.data + whole_bytes) & ~(UINT64_MAX >> 8 * odd_bytes));
    return bypass_word(to, last);
}
