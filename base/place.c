#include "base/place.h"

#include "base/text.h"

#include <limits.h>
#include <stdio.h>

/* Copies, since an error is reported after all else has been freed. */
static char start_folder[PATH_MAX + 1];
static char typed_path[PATH_MAX];

void place_start_from(const char *folder, const char *typed)
{
    start_folder[0] = '\0';
    if (folder == NULL)
        return;
    snprintf(start_folder, sizeof start_folder, "%s/", strcmp(folder, "/") == 0 ? "" : folder);
    snprintf(typed_path, sizeof typed_path, "%s", typed);
}

struct shown_place place_of_path(const char *path)
{
    size_t size = path[0] == '/' ? 0 : strlen(start_folder);

    if (size > 0 && text_starts_with(path, "./"))
        path += strlen("./");
    /* The folder has no links in it, so each step up drops its last name. */
    for (; size > 0 && text_starts_with(path, "../"); path += strlen("../"))
        while (size > 1 && start_folder[--size - 1] != '/')
            continue;
    return (struct shown_place){span_of(start_folder, size), path};
}

static bool is_typed(const char *place)
{
    const size_t size = strlen(typed_path);

    return strncmp(place, typed_path, size) == 0 && (place[size] == '\0' || place[size] == ':');
}

struct shown_place place_shown(const char *place)
{
    const bool is_path = place[0] != '\0' && place[0] != '-' &&
                         !text_starts_with(place, "standard ") &&
                         !text_starts_with(place + strcspn(place, ":"), "://");

    return is_path && !is_typed(place) ? place_of_path(place)
                                       : (struct shown_place){span_of_text(""), place};
}
