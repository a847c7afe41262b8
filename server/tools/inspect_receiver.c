/* Logstream receivers: what each follows and holds, with every block checked. */
#include "pipeline/receiver/retained.h"
#include "server/tools/inspect.h"

#include <stdlib.h>

struct contents {
    struct retained_head head;
    struct position last;
    uint64_t change_count;
};

static bool read_blocks(struct inspection *in, struct retained_file *f, struct contents *c,
                        struct error *err)
{
    struct retained_label label = {0};
    enum retained_result result;

    c->head = f->head;
    c->last = f->head.after;
    for (in->offset = f->offset; (result = retained_next(f, &label, err)) == RETAINED_FOUND;
         in->offset = f->offset) {
        struct block *const b = retained_block(f, &label, NULL, err);

        if (b == NULL)
            inspect_problem(in, PROBLEM_DAMAGE, arena_printf(&in->arena, "%s", err->cause));
        free(b);
        in->file->record_count++;
        c->change_count += label.change_count;
        c->last = label.last;
    }
    if (result == RETAINED_END && label.ends_inside_unit && !f->is_attached)
        inspect_problem(in, PROBLEM_DAMAGE, "the receiver is cut short, inside a unit");
    return result == RETAINED_END;
}

/* False if it has no head to go by. */
static bool read_receiver(struct inspection *in, struct input_file *file, struct contents *c)
{
    struct retained_file f;
    struct error err;
    const enum retained_result opened = retained_open(&f, file->path, &err);

    in->file = file;
    in->offset = 0;
    if (opened == RETAINED_FAILED || (opened == RETAINED_FOUND && !read_blocks(in, &f, c, &err))) {
        if (err.kind == ERROR_INPUT)
            inspect_problem(in, PROBLEM_DAMAGE, arena_printf(&in->arena, "%s", err.cause));
        else
            in->failure = err;
    }
    file->read_bytes = f.offset;
    retained_close(&f);
    return opened == RETAINED_FOUND;
}

static json_t *text_or_null(const struct inspection *in, const char *text)
{
    return inspect_private(in, (text[0] != '\0' ? json_string(text) : NULL) ?: json_null());
}

static json_t *position_or_null(const struct inspection *in, const struct position *p)
{
    return text_or_null(in, position_is_zero(p) ? "" : position_text(p).text);
}

static json_t *describe(const struct inspection *in, const struct contents *c)
{
    return json_pack("{so so* so so* so*}", "number", json_count(c->head.number), "previous",
                     text_or_null(in, c->head.previous), "changes", json_count(c->change_count),
                     "after", position_or_null(in, &c->head.after), "last",
                     position_or_null(in, &c->last));
}

void inspect_receivers(struct inspection *in, struct input_file *files, size_t count)
{
    json_t *const list = json_array();
    struct contents before = {0};

    for (size_t i = 0; i < count && !inspect_has_failed(in); i++) {
        struct contents c = {0};

        if (!read_receiver(in, &files[i], &c))
            continue;
        in->offset = 0;
        if (before.head.number != 0 && position_compare(&c.head.after, &before.last) != 0)
            inspect_problem(in, PROBLEM_HOLE, "the receiver does not follow the one before it");
        json_array_append_new(list, describe(in, &c));
        before = c;
    }
    json_set(in->summary, "receivers", list);
}
