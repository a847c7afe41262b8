#include "pipeline/change/restart.h"

void log_mark_save(const struct log_mark *m, struct buffer *to)
{
    buffer_add_be64(to, m->clock);
    buffer_add_be64(to, m->lsn);
    buffer_add_be64(to, m->stck);
}

void log_mark_load(struct cursor *from, struct log_mark *m)
{
    m->clock = cursor_be64(from);
    m->lsn = cursor_be64(from);
    m->stck = cursor_be64(from);
}

bool restart_is_later(const struct restart *a, const struct restart *b)
{
    const int order = position_compare(&a->released, &b->released);

    for (size_t i = 0; order == 0 && i < a->member_count; i++) {
        const struct member_restart *const other = restart_member(b, &a->members[i].name);

        if (other == NULL || log_mark_compare(a->members[i].settled, other->settled) > 0)
            return true;
    }
    return order > 0;
}
