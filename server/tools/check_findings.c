#include "server/tools/check_findings.h"

#include <stdlib.h>

struct finding *findings_add(struct findings *all, enum severity severity, const char *kind,
                             const struct description *about, struct where at, const char *message,
                             ...)
{
    struct finding *const f = ARENA_NEW(&all->arena, struct finding);
    struct buffer text = {0};
    va_list args;

    va_start(args, message);
    buffer_vprintf(&text, message, args);
    va_end(args);
    *f = (struct finding){severity, kind, at, arena_copy(&all->arena, buffer_span(&text))};
    buffer_free(&text);
    if (about != NULL) {
        f->dbd = about->dbd;
        f->segment = about->segment;
    }
    *LIST_ADD(&all->list) = f;
    return f;
}

void findings_free(struct findings *all)
{
    free(all->list.items);
    arena_free(&all->arena);
}
