#include "pipeline/change/totals.h"

#include "base/clock.h"

#include <stdlib.h>

struct totals *totals_create(void)
{
    struct totals *const t = NEW(struct totals);

    pthread_mutex_init(&t->lock, NULL);
    return t;
}

static void member_free(struct member_totals *m)
{
    free(m->running.segments.items);
    free(m->earlier.items);
    buffer_free(&m->held);
}

void totals_destroy(struct totals *t)
{
    if (t == NULL)
        return;
    for (size_t i = 0; i < t->members.count; i++)
        member_free(&t->members.items[i]);
    free(t->members.items);
    pthread_mutex_destroy(&t->lock);
    free(t);
}

/* Adds it if it is new. */
static struct member_totals *member_of(struct totals *t, const struct member_name *name)
{
    for (size_t i = 0; i < t->members.count; i++)
        if (memcmp(&t->members.items[i].name, name, sizeof *name) == 0)
            return &t->members.items[i];

    struct member_totals *const m = LIST_ADD(&t->members);
    *m = (struct member_totals){.name = *name};
    return m;
}

static void copy_running(struct running_totals *to, const struct running_totals *from)
{
    const struct running_totals own = *to;

    *to = *from;
    to->segments = own.segments;
    to->segments.count = 0;
    for (size_t i = 0; i < from->segments.count; i++)
        *LIST_ADD(&to->segments) = from->segments.items[i];
}

void totals_resume(struct totals *t, const struct member_name *name, struct running_totals *to)
{
    pthread_mutex_lock(&t->lock);
    copy_running(to, &member_of(t, name)->running);
    pthread_mutex_unlock(&t->lock);
}

static void fold_oldest(struct member_totals *m)
{
    struct file_totals *const oldest = m->earlier.items;

    if (m->remainder_count++ == 0)
        m->remainder.first = oldest->first;
    m->remainder.last = oldest->last;
    for (size_t ending = 0; ending < ENDING_COUNT; ending++) {
        m->remainder.units[ending] += oldest->units[ending];
        m->remainder.changes[ending] += oldest->changes[ending];
    }
    memmove(oldest, oldest + 1, --m->earlier.count * sizeof *oldest);
}

void totals_post(struct totals *t, const struct member_name *name,
                 const struct running_totals *from)
{
    pthread_mutex_lock(&t->lock);

    struct member_totals *const m = member_of(t, name);
    const struct file_totals *const latest = &m->running.file;
    if (latest->first.clock != 0 && log_mark_compare(latest->first, from->file.first) != 0)
        *LIST_ADD(&m->earlier) = *latest;
    if (m->earlier.count == TOTALS_FILES_MAX)
        fold_oldest(m);
    copy_running(&m->running, from);
    pthread_mutex_unlock(&t->lock);
}

int64_t totals_newest_micros(struct totals *t, const struct member_name *name)
{
    pthread_mutex_lock(&t->lock);

    const struct running_totals *const r = &member_of(t, name)->running;
    const uint64_t stck = r->file.last.stck;
    const int64_t micros = stck != 0 ? stck_to_unix_micros(stck, r->clock_ahead_micros) : 0;
    pthread_mutex_unlock(&t->lock);
    return micros;
}

void totals_commit_clocks(struct totals *t, uint64_t *oldest, uint64_t *newest)
{
    *oldest = *newest = 0;
    pthread_mutex_lock(&t->lock);
    for (size_t i = 0; i < t->members.count; i++) {
        const struct running_totals *const r = &t->members.items[i].running;

        if (r->oldest_commit_clock != 0 && (*oldest == 0 || r->oldest_commit_clock < *oldest))
            *oldest = r->oldest_commit_clock;
        *newest = MAX(*newest, r->newest_commit_clock);
    }
    pthread_mutex_unlock(&t->lock);
}

struct file_range totals_find_file(struct totals *t, const struct member_name *name,
                                   struct log_mark mark)
{
    pthread_mutex_lock(&t->lock);

    const struct member_totals *const m = member_of(t, name);
    struct file_range range = {m->running.file.first, {UINT64_MAX, UINT64_MAX}};
    for (size_t left = m->earlier.count; log_mark_compare(range.first, mark) > 0;) {
        range.end = range.first;
        range.first = left > 0 ? m->earlier.items[--left].first : (struct log_mark){0};
    }
    pthread_mutex_unlock(&t->lock);
    return range;
}

/* ---- The stored form ---- */

static void endings_save(const uint64_t *counts, struct buffer *to)
{
    for (size_t ending = 0; ending < ENDING_COUNT; ending++)
        buffer_add_be64(to, counts[ending]);
}

static void endings_load(struct cursor *from, uint64_t *counts)
{
    for (size_t ending = 0; ending < ENDING_COUNT; ending++)
        counts[ending] = cursor_be64(from);
}

static void file_totals_save(const struct file_totals *f, struct buffer *to)
{
    buffer_add_byte(to, (uint8_t)strlen(f->name));
    buffer_add_text(to, f->name);
    buffer_add_be64(to, f->file_lsn);
    buffer_add_be64(to, f->file_stck);
    log_mark_save(&f->first, to);
    log_mark_save(&f->last, to);
    endings_save(f->units, to);
    endings_save(f->changes, to);
}

static void file_totals_load(struct cursor *from, struct file_totals *f)
{
    const size_t name_bytes = cursor_u8(from);

    *f = (struct file_totals){0};
    cursor_copy(from, f->name, MIN(name_bytes, sizeof f->name - 1));
    f->file_lsn = cursor_be64(from);
    f->file_stck = cursor_be64(from);
    log_mark_load(from, &f->first);
    log_mark_load(from, &f->last);
    endings_load(from, f->units);
    endings_load(from, f->changes);
}

static void running_save(const struct running_totals *r, struct buffer *to)
{
    buffer_add_be64(to, r->serial);
    log_mark_save(&r->counted, to);
    buffer_add_be64(to, r->skip_count);
    buffer_add_be64(to, r->oldest_commit_clock);
    buffer_add_be64(to, r->newest_commit_clock);
    buffer_add_be64(to, (uint64_t)r->clock_ahead_micros);
    file_totals_save(&r->file, to);
    buffer_add_be16(to, (uint16_t)r->segments.count);
    for (size_t i = 0; i < r->segments.count; i++) {
        const struct segment_totals *const s = &r->segments.items[i];

        buffer_add(to, span_of(&s->database, sizeof s->database));
        buffer_add(to, span_of(&s->segment, sizeof s->segment));
        endings_save(s->changes, to);
    }
}

static void running_load(struct cursor *from, struct running_totals *r)
{
    r->serial = cursor_be64(from);
    log_mark_load(from, &r->counted);
    r->skip_count = cursor_be64(from);
    r->oldest_commit_clock = cursor_be64(from);
    r->newest_commit_clock = cursor_be64(from);
    r->clock_ahead_micros = (int64_t)cursor_be64(from);
    file_totals_load(from, &r->file);
    for (size_t left = cursor_be16(from); left > 0; left--) {
        struct segment_totals *const s = LIST_ADD(&r->segments);

        cursor_copy(from, &s->database, sizeof s->database);
        cursor_copy(from, &s->segment, sizeof s->segment);
        endings_load(from, s->changes);
    }
}

static void member_save(const struct member_totals *m, struct buffer *to)
{
    buffer_add(to, span_of(&m->name, sizeof m->name));
    running_save(&m->running, to);
    buffer_add_be64(to, m->remainder_count);
    file_totals_save(&m->remainder, to);
    buffer_add_byte(to, (uint8_t)m->earlier.count);
    for (size_t n = 0; n < m->earlier.count; n++)
        file_totals_save(&m->earlier.items[n], to);
}

void totals_save(struct totals *t, struct buffer *to)
{
    pthread_mutex_lock(&t->lock);
    for (size_t i = 0; i < t->members.count; i++) {
        const struct member_totals *const m = &t->members.items[i];

        if (m->held.size > 0)
            buffer_add(to, buffer_span(&m->held));
        else
            member_save(m, to);
    }
    pthread_mutex_unlock(&t->lock);
}

void totals_hold(struct totals *t, const struct member_name *name, bool hold)
{
    pthread_mutex_lock(&t->lock);

    struct member_totals *const m = member_of(t, name);
    if (!hold)
        m->held.size = 0;
    else if (m->held.size == 0)
        member_save(m, &m->held);
    pthread_mutex_unlock(&t->lock);
}

void totals_absorb(struct totals *t, struct span saved)
{
    pthread_mutex_lock(&t->lock);
    for (struct cursor from = cursor_over(saved); cursor_left(&from) > 0;) {
        struct member_totals m = {0};

        cursor_copy(&from, &m.name, sizeof m.name);
        running_load(&from, &m.running);
        m.remainder_count = cursor_be64(&from);
        file_totals_load(&from, &m.remainder);
        for (size_t left = cursor_u8(&from); left > 0; left--)
            file_totals_load(&from, LIST_ADD(&m.earlier));

        struct member_totals *const own = cursor_failed(&from) ? NULL : member_of(t, &m.name);
        const bool is_newer = own != NULL && m.running.serial > own->running.serial;
        member_free(is_newer ? own : &m);
        if (is_newer)
            *own = m;
    }
    pthread_mutex_unlock(&t->lock);
}
