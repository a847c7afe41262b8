/* compiler.h - attributes, assertions and the few macros that every file uses. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_USE __attribute__((warn_unused_result))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define REPLACEABLE __attribute__((weak)) /* A library built from this code has its own. */
#define UNUSED __attribute__((unused))
#define COLD __attribute__((cold, noinline))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ROUND_UP(value, step) (((value) + (step)-1) / (step) * (step))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

_Noreturn void assertion_failed(const char *condition, const char *file, int line);

/* Stays on in release builds: stopping beats delivering a wrong change. */
#define ASSERT(condition)                                                                          \
    (LIKELY(condition) ? (void)0 : assertion_failed(#condition, __FILE__, __LINE__))

/* For checks made per byte or per field, which only the sanitizer builds can afford. */
#ifdef WEIR_DEBUG
#define DEBUG_ASSERT(condition) ASSERT(condition)
#else
#define DEBUG_ASSERT(condition) ((void)sizeof(condition))
#endif
