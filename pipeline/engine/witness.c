#include "pipeline/engine/witness.h"

#include "base/attribute.h"

#include <stdlib.h>
#include <xxhash.h>

static char *attribute_name(const char *engine_name)
{
    return memory_printf("detached.%s", engine_name);
}

static uint64_t owner_of(const char *identity)
{
    return XXH3_64bits(identity, strlen(identity));
}

void witness_record(const char *folder, const char *engine_name, const char *identity,
                    const struct checkpoint *c)
{
    char *const name = attribute_name(engine_name);
    struct buffer value = {0};

    buffer_add_be64(&value, owner_of(identity));
    buffer_add_be64(&value, c->generation);
    position_save(&c->newest, &value);
    attribute_set(folder, name, buffer_span(&value));
    buffer_free(&value);
    free(name);
}

bool witness_check(const char *folder, const char *engine_name, const char *identity,
                   const struct checkpoint *c, struct error *err)
{
    char *const name = attribute_name(engine_name);
    struct buffer value = {0};

    attribute_get(folder, name, &value);

    struct cursor saved = cursor_over(buffer_span(&value));
    const uint64_t owner = cursor_be64(&saved);
    const uint64_t generation = cursor_be64(&saved);
    const struct position newest = position_load(&saved);
    buffer_free(&value);
    free(name);
    if (cursor_failed(&saved) || owner != owner_of(identity) || generation <= c->generation)
        return true;
    return error_set(err, ERROR_INPUT, where_file(folder),
                     "The checkpoint is older than the receivers. Restore the newest state, or "
                     "remove the engine and add it again with --from. To have those changes "
                     "delivered again, make the folder anew.",
                     "the folder was given receivers that this run has no record of writing, when "
                     "the engine had reached %s",
                     position_text(&newest).text);
}
