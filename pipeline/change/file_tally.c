#include "pipeline/change/file_tally.h"

struct file_tally *file_tallies_open(struct file_tallies *all, const struct unit *u)
{
    const struct origin origin = unit_origin(u);
    const struct log_mark commit = {origin.clock, origin.lsn};
    struct file_tally *const f = LIST_ADD(&all->files);

    *f = (struct file_tally){origin.member, totals_find_file(all->totals, &origin.member, commit)};
    return f;
}

/* False if it had no row for that file yet. */
static bool add_one(struct file_tallies *sum, struct file_tally more)
{
    for (size_t i = sum->files.count; i-- > 0;) {
        struct file_tally *const f = &sum->files.items[i];

        if (log_mark_compare(f->range.first, more.range.first) == 0 &&
            memcmp(&f->member, &more.member, sizeof f->member) == 0) {
            for (size_t how = 0; how < HANDLING_COUNT; how++)
                f->changes[how] += more.changes[how];
            return true;
        }
    }
    *LIST_ADD(&sum->files) = more;
    return false;
}

/* In place: no row moves to a later one. */
static void fold(struct file_tallies *all, struct totals *totals)
{
    const size_t count = all->files.count;

    all->files.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct file_tally f = all->files.items[i];

        f.range = totals_find_file(totals, &f.member, f.range.first);
        if (f.range.first.clock == 0)
            add_one(all, f);
        else
            all->files.items[all->files.count++] = f;
    }
}

void file_tallies_add(struct file_tallies *sum, const struct file_tallies *more)
{
    bool grew = false;

    for (size_t i = 0; i < more->files.count; i++)
        grew |= !add_one(sum, more->files.items[i]);
    if (grew)
        fold(sum, more->totals);
}

void file_tallies_save(const struct file_tallies *all, struct buffer *to)
{
    for (size_t i = 0; i < all->files.count; i++) {
        const struct file_tally *const f = &all->files.items[i];

        buffer_add(to, span_of(&f->member, sizeof f->member));
        log_mark_save(&f->range.first, to);
        for (size_t how = 0; how < HANDLING_COUNT; how++)
            buffer_add_be64(to, f->changes[how]);
    }
}

void file_tallies_load(struct file_tallies *all, struct span saved)
{
    for (struct cursor from = cursor_over(saved); cursor_left(&from) > 0;) {
        struct file_tally f = {0};

        cursor_copy(&from, &f.member, sizeof f.member);
        log_mark_load(&from, &f.range.first);
        for (size_t how = 0; how < HANDLING_COUNT; how++)
            f.changes[how] = cursor_be64(&from);
        *LIST_ADD(&all->files) = f;
    }
}
