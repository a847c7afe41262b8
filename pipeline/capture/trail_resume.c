/* Takes up a trail at a restart point, and holds its files against what was read before. */
#include "pipeline/capture/trail.h"

#include <inttypes.h>

COLD static bool refuse_resumption(struct trail *t, struct log_mark begin, struct error *err)
{
    const struct error *const denial = catalog_denial(&t->catalog);
    const struct log_file *later;
    size_t n = 0;

    if (denial != NULL) {
        *err = *denial;
        return false;
    }
    while ((later = catalog_pending(&t->catalog, n)) != NULL &&
           log_id_clock(later->first) < stck_to_ordered(begin.stck))
        n++;

    struct buffer range = {0};
    buffer_printf(&range, "from LSN %" PRIu64 " (%s)", begin.lsn,
                  capture_time_text(t->conf, begin.stck).text);
    if (later != NULL)
        buffer_printf(&range, " up to LSN %" PRIu64 " (%s), where %s starts", later->first.lsn,
                      capture_time_text(t->conf, later->first.stck).text, later->path);
    else
        buffer_add_text(&range, " on");
    error_fill(err, ERROR_INPUT, where_file(t->source->path_count > 0 ? t->source->paths[0] : NULL),
               "Put that log back, then start again. Delete only the logs that `weir display` "
               "lists as safe to delete.",
               "a log that source %s still needs is gone: the records %s",
               member_name_text(&t->source->name).text, buffer_text(&range));
    buffer_free(&range);
    if (later != NULL)
        trail_note_gap(t, begin.lsn, begin, later->first);
    trail_hint_skip(t, &t->gap, err);
    return false;
}

bool trail_refuse_unseen(const struct trail *t, struct where at, struct log_id id,
                         struct log_mark behind, struct error *err)
{
    error_fill(err, ERROR_INPUT, at,
               "If it is another IMS's log, give it a --source of its own. If it came too late, "
               "take it out of this source and deliver it by itself with `weir convert`.",
               "the record with LSN %" PRIu64 " (%s) was never seen, yet lies behind LSN %" PRIu64
               " (%s), which has been read",
               id.lsn, capture_time_text(t->conf, id.stck).text, behind.lsn,
               capture_time_text(t->conf, behind.stck).text);
    if (t->conf->cab != NULL)
        error_hint(err,
                   "Move it to a folder of its own. To deliver its changes now, marked as late, "
                   "start again after: weir modify %s --source=NAME=FOLDER%s --accept-late",
                   t->conf->cab, t->source->filtered ? " --filtered" : "");
    return false;
}

/* How far the capture that leads had come when this one began. */
static struct log_mark settled_before(const struct trail *t)
{
    const struct restart *const r = t->conf->end != NULL ? t->conf->end : t->conf->start;
    const struct member_restart *const member =
        r != NULL ? restart_member(r, &t->source->name) : NULL;

    return member != NULL ? member->settled : (struct log_mark){0};
}

bool trail_recall(struct trail *t, bool stores, struct error *err)
{
    t->stores_leaps = stores;
    return leaps_open(&t->leaps, t->source, settled_before(t), stores, err);
}

bool trail_vet_files(struct trail *t, struct error *err)
{
    if (roll_count(&t->leaps) == 0 || t->vetted_count == t->catalog.change_count)
        return true;
    t->vetted_count = t->catalog.change_count;
    for (size_t i = 0; i < t->catalog.files.count; i++) {
        struct log_file *const f = t->catalog.files.items[i];
        struct log_id unseen;

        if (f->is_vetted || f->state < LOG_PENDING)
            continue;
        f->is_vetted = true;
        if (!leaps_find_unseen(&t->leaps, &t->catalog, f, &unseen, err))
            return false;
        if (!log_id_is_zero(unseen))
            return trail_refuse_unseen(
                t, where_file(f->path), unseen,
                log_mark_compare(t->mark, settled_before(t)) > 0 ? t->mark : settled_before(t),
                err);
    }
    return true;
}

static void arrange_files(struct trail *t, struct log_mark begin, const struct resumption *found)
{
    struct log_file *f;

    for (size_t n = 0; (f = catalog_pending(&t->catalog, n)) != NULL; n++)
        f->predates_restart = log_id_clock(f->first) <= begin.clock;
    for (size_t i = 0; i < found->passed.count; i++)
        catalog_set_state(&t->catalog, found->passed.items[i], LOG_READ);
    for (size_t i = 0; i < found->copies.count; i++) {
        f = found->copies.items[i].file;
        f->head = log_mark_id(begin);
        f->last = found->copies.items[i].before;
        f->place = found->copies.items[i].place;
        f->predates_restart = false;
        catalog_set_state(&t->catalog, f, i == 0 ? LOG_READ : LOG_PENDING);
    }
}

/* The run's first logs may have been deleted, but the restart point knows when it began. */
static void recall_run(struct trail *t, const struct member_restart *needed, struct run shown)
{
    t->origin = needed->origin;
    t->run = shown;
    if (needed->run_clock != 0)
        t->run.floor_clock = MIN(shown.floor_clock, needed->run_clock);
    t->history.forgotten_clock = t->mark.clock = needed->begin.clock;
    t->started = true;
}

/* Every log that was read has gone, and nothing in them is wanted. The LSNs of the next one will
 * show whether they had more. */
static bool resume_between_logs(struct trail *t, const struct member_restart *needed)
{
    const struct log_file *const oldest = catalog_pending(&t->catalog, 0);

    if (!t->conf->logs_are_retained || t->source->filtered || t->source->batch ||
        log_mark_compare(needed->begin, needed->settled) != 0 ||
        (oldest != NULL && log_id_clock(oldest->first) <= needed->begin.clock))
        return false;
    t->mark = needed->begin;
    recall_run(t, needed, (struct run){t->mark.clock, t->mark.clock});
    return true;
}

/* Finds the restart point, and opens its file there. A file that is renamed or replaced meanwhile,
 * as a spool's last one may be at any time, would seem to have lost its records. */
static bool open_resumption(struct trail *t, const struct member_restart *needed,
                            struct resumption *found, struct error *err)
{
    const uint64_t run_clock = leaps_run_clock(&t->leaps, needed->origin);

    for (unsigned looks = 1;; looks++) {
        if (!survey_resumption(&t->catalog, needed, run_clock, found, err) ||
            (found->file != NULL && !catalog_open(&t->catalog, found->file,
                                                  found->copies.items[0].place, &t->records, err)))
            return false;
        if (!t->catalog.is_stale || looks == CATALOG_LOOKS_MAX)
            return true;
        records_close(&t->records);
        resumption_free(found);
        *found = (struct resumption){0};
        if (!catalog_refresh(&t->catalog, err))
            return false;
    }
}

static bool may_back_up(const struct trail *t, struct log_mark origin)
{
    for (size_t i = 0; trail_began_by_from(t, origin) && i < t->catalog.files.count; i++)
        if (log_id_equal(t->catalog.files.items[i]->first, log_mark_id(origin)))
            return true;
    return false;
}

bool trail_resume(struct trail *t, const struct member_restart *needed, struct error *err)
{
    struct member_restart past_gaps = *needed;
    struct resumption found;

    if (resume_between_logs(t, needed))
        return true;
    for (const struct skip *gap;
         (gap = trail_skip_covering(t, past_gaps.begin.lsn, past_gaps.begin.clock)) != NULL &&
         log_mark_compare(gap->at, past_gaps.begin) > 0;) {
        past_gaps.begin = gap->at;
        past_gaps.run_clock = 0; /* A cold start may have been lost in it. */
    }
    needed = &past_gaps;

    bool ok = open_resumption(t, needed, &found, err);
    if (ok && found.forerunner != NULL && may_back_up(t, needed->origin)) {
        records_close(&t->records);
        resumption_free(&found);
        return true;
    }
    if (found.stranger == NULL)
        found.stranger = found.forerunner;
    if (ok && found.stranger != NULL) {
        ok = trail_refuse_unseen(t, where_byte(found.stranger->path, 0), found.stranger->first,
                                 needed->begin, err);
    } else if (ok && found.file != NULL) {
        arrange_files(t, needed->begin, &found);
        recall_run(t, needed, found.run);
        t->admission = ADMIT_NEXT;
        t->file = found.file;
    }
    resumption_free(&found);
    return ok && (file_is_open(&t->records.file) || refuse_resumption(t, needed->begin, err));
}
