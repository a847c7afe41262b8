/* names.h - names for the members of an object that are not siblings in any layout. */
#pragma once

#include "base/map.h"

/* The name itself if it is not yet `taken`; else with the first of _2, _3 and so on that is not. */
static inline const char *name_made_distinct(struct arena *arena, struct map *taken,
                                             const char *name)
{
    const char *distinct = name;

    for (unsigned n = 2; map_get(taken, span_of_text(distinct)) != NULL; n++)
        distinct = arena_printf(arena, "%s_%u", name, n);
    *map_slot(taken, span_of_text(distinct)) = taken;
    return distinct;
}
