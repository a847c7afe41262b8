/* figure.h - makes and reads single figures: the values in what `weir display --json` prints.
 *
 * A figure that is missing, or whose object is NULL, reads as zero, false or "".
 */
#pragma once

#include "base/clock.h"
#include "pipeline/change/position.h"

#include <jansson.h>

static inline json_t *figure_of_micros(int64_t micros) /* In seconds, and never negative. */
{
    return json_real((double)MAX(micros, 0) / MICROS_PER_SECOND);
}

static inline json_t *figure_of_count(uint64_t count)
{
    return json_integer((json_int_t)count);
}

static inline json_t *figure_of_position(const struct position *p)
{
    return position_is_zero(p) ? json_null() : json_string(position_text(p).text);
}

static inline const char *figure_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name)) ?: "";
}

static inline bool figure_is(const json_t *object, const char *name, const char *text)
{
    return strcmp(figure_text(object, name), text) == 0;
}

static inline double figure_number(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

static inline uint64_t figure_count(const json_t *object, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(object, name));
}

/* Whether it is true, a text or an object, such as an error. */
static inline bool figure_is_set(const json_t *object, const char *name)
{
    const json_t *const value = json_object_get(object, name);

    return json_is_true(value) || json_is_string(value) || json_is_object(value);
}

/* The source or engine of that name, or NULL. */
static inline json_t *figure_item(const json_t *figures, const char *list, const char *name)
{
    size_t i;
    json_t *item;

    json_array_foreach (json_object_get(figures, list), i, item)
        if (figure_is(item, "name", name))
            return item;
    return NULL;
}
