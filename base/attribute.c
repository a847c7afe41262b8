#include "base/attribute.h"

#include "base/memory.h"
#include "base/text.h"

#include <linux/limits.h>
#include <stdlib.h>
#include <sys/xattr.h>

#define NAME_FORMAT "user.weir.%s"
#define VALUE_BYTES_MAX 256

bool attribute_set(const char *path, const char *name, struct span value)
{
    char *const full_name = memory_printf(NAME_FORMAT, name);

    ASSERT(value.size <= VALUE_BYTES_MAX);

    const bool is_set = setxattr(path, full_name, value.data, value.size, 0) == 0;
    free(full_name);
    return is_set;
}

void attribute_get(const char *path, const char *name, struct buffer *to)
{
    char *const full_name = memory_printf(NAME_FORMAT, name);
    const ssize_t size =
        getxattr(path, full_name, buffer_reserve(to, VALUE_BYTES_MAX), VALUE_BYTES_MAX);

    to->size += (size_t)MAX(size, 0);
    free(full_name);
}

bool attribute_any(const char *path, const char *prefix)
{
    char *const full_prefix = memory_printf(NAME_FORMAT, prefix);
    char *const names = NEW_ARRAY(char, XATTR_LIST_MAX);
    const ssize_t size = listxattr(path, names, XATTR_LIST_MAX);
    bool found = false;

    for (const char *name = names; name < names + MAX(size, 0); name += strlen(name) + 1)
        found |= text_starts_with(name, full_prefix);
    free(names);
    free(full_prefix);
    return found;
}
