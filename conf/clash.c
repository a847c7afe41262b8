#include "conf/clash.h"

#include "base/file.h"

#include <limits.h>
#include <stdlib.h>

/* Without the slashes at its end. Free it. */
static char *trimmed(const char *path)
{
    size_t size = strlen(path);

    while (size > 1 && path[size - 1] == '/')
        size--;
    return memory_printf("%.*s", (int)size, path);
}

/* Neither need exist yet. */
static bool is_same_place(const char *a, const char *b)
{
    if (path_kind(a) != PATH_MISSING && path_kind(b) != PATH_MISSING)
        return path_same(a, b);

    char *const paths[] = {trimmed(a), trimmed(b)};
    char *const folders[] = {path_folder(paths[0]), path_folder(paths[1])};
    const bool same =
        strcmp(paths[0], paths[1]) == 0 || (strcmp(path_base(paths[0]), path_base(paths[1])) == 0 &&
                                            is_same_place(folders[0], folders[1]));
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        free(paths[i]);
        free(folders[i]);
    }
    return same;
}

/* Receivers are named after their engine, and a device or a pipe has no length to cut back. */
bool clash_of_targets(const struct datastore *a, const struct datastore *b, bool of_one_engine)
{
    const bool share_names =
        of_one_engine && (a->format == FORMAT_AVRO) == (b->format == FORMAT_AVRO);

    return a->kind != TARGET_KAFKA && b->kind != TARGET_KAFKA &&
           (a->kind == TARGET_FILE || b->kind == TARGET_FILE || share_names) &&
           path_kind(a->location) != PATH_OTHER && strlen(a->location) < PATH_MAX &&
           is_same_place(a->location, b->location);
}
