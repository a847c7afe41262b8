#include "pipeline/format/message/encoding.h"

enum format_result formatter_write_plain(struct formatter *f, struct record *r, struct output *out,
                                         uint64_t *invalid_count, struct error *err)
{
    const size_t start = out->values.size;

    verdict_begin(&f->verdict);
    f->format->write(f, r, &out->values, err);
    if (UNLIKELY(f->verdict.result != FORMAT_WRITTEN)) {
        out->values.size = start;
        return f->verdict.result;
    }

    format_end_message(r, out);
    *invalid_count += f->verdict.invalid_count;
    return FORMAT_WRITTEN;
}

void formatter_judge_part(struct formatter *f, const struct record *r, const struct line_part *p,
                          struct error *err)
{
    walk_end(&f->walk);
    if (f->walk.faults.count > 0)
        verdict_add(&f->verdict, &f->format->court, r, &p->part, &f->walk, err);
}
