/* memory.h - allocation, and arenas for things that die together.
 *
 * No allocation returns NULL. When memory runs out the process says so and exits with status 1,
 * which recovery treats like any other crash; so callers have no such path to get wrong.
 */
#pragma once

#include "base/span.h"

#define RETURNS_NONNULL __attribute__((returns_nonnull, warn_unused_result))

/* Like reallocarray(). Every allocation passes through here. Release with free(). */
RETURNS_NONNULL void *memory_resize(void *old, size_t count, size_t size);
RETURNS_NONNULL void *memory_zeroed(size_t count, size_t size);
RETURNS_NONNULL char *memory_text(const char *text);
RETURNS_NONNULL char *memory_printf(const char *format, ...) PRINTF(1, 2);
/* For an allocation that a library made and reports as failed. */
_Noreturn void memory_exhausted(void);

#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_zeroed(count, sizeof(type)))

/* A growing array: `LIST(int) numbers = {0}; *LIST_ADD(&numbers) = 7; free(numbers.items);` */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type cannot take them */             \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* The address of a new, uninitialised last item. Earlier addresses may be stale afterwards. */
#define LIST_ADD(list)                                                                             \
    ((list)->items =                                                                               \
         memory_make_room((list)->items, (list)->count, &(list)->capacity, sizeof *(list)->items), \
     &(list)->items[(list)->count++])

static inline void *memory_make_room(void *items, size_t count, size_t *capacity, size_t size)
{
    if (LIKELY(count < *capacity))
        return items;
    *capacity = MAX(*capacity * 2, (size_t)8);
    return memory_resize(items, *capacity, size);
}

/* Zero is an empty arena. It belongs to one thread at a time. */
struct arena {
    struct arena_chunk *newest;
};

RETURNS_NONNULL void *arena_zeroed(struct arena *a, size_t count, size_t size);
/* A copy, followed by a NUL so that it can serve as a string. */
RETURNS_NONNULL void *arena_copy(struct arena *a, struct span bytes);
RETURNS_NONNULL char *arena_printf(struct arena *a, const char *format, ...) PRINTF(2, 3);
void arena_free(struct arena *a);

#define ARENA_NEW(arena, type) ((type *)arena_zeroed(arena, 1, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_zeroed(arena, count, sizeof(type)))
