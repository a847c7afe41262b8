/* Chooses the file that a trail reads next, or says what stands in the way. */
#include "pipeline/capture/trail.h"

#include <inttypes.h>
#include <stdlib.h>

/* In a filtered source no file is sure to be next, so the search for the best needs a bound. */
#define FILTERED_CANDIDATES_MAX 256

/* What the pending files offer. */
struct choices {
    struct log_file *next;    /* Its head follows the last record. */
    struct log_file *overlap; /* Its head is behind, but it may go on further. */
    struct log_file *ahead;   /* The nearest beyond a gap. */
    struct log_file *bridge;  /* Would be next, but its clock says that it is of an earlier run. */
    struct log_file *new_run;
    struct log_file *astray; /* Later by the clock and earlier by LSN, and starts no run. */
};

static bool is_older_than(const struct trail *t, const struct log_file *f, uint64_t clock)
{
    return log_id_clock(f->head) < MIN(clock, stck_to_ordered(t->mark.stck));
}

/* The history goes back only to the restart, and a log from before that may be sent again. */
static bool is_forgotten(const struct trail *t, const struct log_file *f)
{
    const uint64_t clock = log_id_clock(f->first);

    return clock >= t->origin.clock && clock <= t->history.forgotten_clock &&
           is_older_than(t, f, t->run.floor_clock);
}

/* A file left from an earlier run may have the next LSN by chance. */
static bool is_of_earlier_run(const struct trail *t, const struct log_file *f)
{
    return (f->predates_restart && is_older_than(t, f, t->run.floor_clock)) || is_forgotten(t, f) ||
           log_id_clock(f->head) + STEP_BACK_MAX < stck_to_ordered(t->mark.stck);
}

static bool starts_new_run(const struct trail *t, const struct log_file *f)
{
    const uint64_t clock = log_id_clock(f->head);

    if (f->head.lsn > t->mark.lsn)
        return false;
    return log_id_starts_run(f->head) ? clock > t->run.known_clock
                                      : t->source->filtered && clock > t->mark.clock;
}

static void offer_ahead(const struct trail *t, struct log_file *f, struct choices *found)
{
    const bool is_next = f->head.lsn == t->mark.lsn + 1;

    if (is_next && is_of_earlier_run(t, f))
        found->bridge = f;
    else if (is_next)
        found->next = f;
    else if (found->new_run == NULL && !is_forgotten(t, f) &&
             !(f->predates_restart && is_older_than(t, f, t->run.known_clock)) &&
             (found->ahead == NULL || f->head.lsn < found->ahead->head.lsn))
        found->ahead = f;
}

/* Files come in the order of their clocks, so what follows a new run's first file belongs to that
 * run, unless the clock was set back. */
static bool gather(struct trail *t, struct choices *found, struct error *err)
{
    struct log_file *f;

    *found = (struct choices){0};
    for (size_t n = 0; (f = catalog_pending(&t->catalog, n)) != NULL; n++) {
        const bool is_later = log_id_clock(f->head) > t->mark.clock;
        const bool grew = log_id_equal(f->last, log_mark_id(t->mark)) && !f->stalled;
        bool seen = false;

        if (!grew && !history_has(&t->history, &t->catalog, f->head, &seen, err))
            return false;
        if (grew || seen)
            found->overlap = f;
        else if (starts_new_run(t, f))
            found->new_run = found->new_run != NULL ? found->new_run : f;
        else if (f->head.lsn > t->mark.lsn)
            offer_ahead(t, f, found);
        else if (found->new_run == NULL && f->predates_restart)
            catalog_set_state(&t->catalog, catalog_pending(&t->catalog, n--), LOG_READ);
        else if (found->new_run == NULL)
            *(is_later || f->stalled ? &found->astray : &found->overlap) = f;

        if (found->overlap != NULL || found->next != NULL ||
            (is_later && (found->new_run != NULL || found->astray != NULL)) ||
            (t->source->filtered && found->ahead != NULL && n >= FILTERED_CANDIDATES_MAX))
            break;
    }
    return true;
}

static void describe_gap(struct trail *t, const struct log_file *f)
{
    const struct log_file *const latest = catalog_find(&t->catalog, t->latest_file);
    const struct where at = where_byte(f->path, f->place.offset);
    const struct phrase from = capture_time_text(t->conf, t->mark.stck);
    const struct phrase to = capture_time_text(t->conf, f->head.stck);

    t->awaits_gap = true;
    trail_note_gap(t, t->mark.lsn + 1, t->mark, f->head);
    if (t->cut.kind != ERROR_NONE)
        t->obstacle = t->cut;
    else if (f->like_rlds && f == latest)
        recognize_refuse_rlds(f->path, &t->obstacle);
    else if (leaps_show_loss(&t->leaps, t->mark, f->head))
        error_fill(&t->obstacle, ERROR_INPUT, at, "Put that log back.",
                   "there is a gap in the log: records that were read before are gone, between "
                   "LSN %" PRIu64 " (%s) and LSN %" PRIu64 " (%s)",
                   t->mark.lsn, from.text, f->head.lsn, to.text);
    else if (f->head.lsn > t->mark.lsn) {
        char *const flag = trail_flag_text(t, "--filtered", "");

        error_fill(&t->obstacle, ERROR_INPUT, at, "",
                   "there is a gap in the log: LSNs %" PRIu64 " to %" PRIu64
                   " are missing, between %s and %s",
                   t->mark.lsn + 1, f->head.lsn - 1, from.text, to.text);
        error_hint(&t->obstacle,
                   "Add the log that has them. If records were left out on purpose, as by an "
                   "archive's filter, use %s.",
                   flag);
        free(flag);
    } else
        error_fill(&t->obstacle, ERROR_INPUT, at,
                   "Add the first log after the cold start. If this is another IMS's log, give it "
                   "a --source of its own.",
                   "there is a gap in the log: the LSN goes back from %" PRIu64 " (%s) to %" PRIu64
                   " (%s), which is not the start of a run",
                   t->mark.lsn, from.text, f->head.lsn, to.text);
}

/* Where LSNs cannot show that nothing is missing, there must be no sign that something is. */
static bool may_leap(const struct trail *t)
{
    return t->cut.kind == ERROR_NONE && t->catalog.refused_count == 0;
}

static bool may_start_run(struct trail *t, const struct log_file *f)
{
    if (t->vouched || log_id_clock(f->head) <= t->trusted_clock ||
        (may_leap(t) && (!t->conf->follow || trail_is_closed(t))))
        return true;
    t->awaits_gap = true;
    if (t->cut.kind != ERROR_NONE)
        t->obstacle = t->cut;
    else if (!trail_is_closed(t))
        error_fill(&t->obstacle, ERROR_INPUT, where_file(f->path), "",
                   "a cold start at %s, but the run before it has no closing X'06' after LSN "
                   "%" PRIu64 "; if no more of it is to come, stop and start the source",
                   capture_time_text(t->conf, f->head.stck).text, t->mark.lsn);
    return false;
}

static struct log_file *admit(struct trail *t, struct log_file *f, enum admission admission)
{
    t->admission = admission;
    return f;
}

static struct log_file *decide(struct trail *t, const struct choices *found)
{
    if (found->overlap != NULL)
        return found->overlap;
    if (found->next != NULL)
        return admit(t, found->next, ADMIT_NEXT);
    if (found->ahead != NULL && t->source->filtered && may_leap(t) &&
        !is_older_than(t, found->ahead, t->run.floor_clock) &&
        !leaps_show_loss(&t->leaps, t->mark, found->ahead->head))
        return admit(t, found->ahead, ADMIT_NEXT);

    struct log_file *beyond = found->ahead != NULL ? found->ahead : found->astray;
    if (beyond == NULL && found->new_run != NULL &&
        leaps_show_loss(&t->leaps, t->mark, found->new_run->head))
        beyond = found->new_run;
    if (beyond != NULL && trail_may_skip_to(t, beyond->head))
        return admit(t, beyond, beyond->head.lsn > t->mark.lsn ? ADMIT_NEXT : ADMIT_COLD_START);
    if (beyond != NULL)
        describe_gap(t, beyond);
    else if (found->new_run != NULL && may_start_run(t, found->new_run))
        return admit(t, found->new_run, ADMIT_COLD_START);
    else if (t->obstacle.kind == ERROR_NONE)
        t->obstacle = t->cut;
    return NULL;
}

/* It is no gap: the file may as well be left from an earlier run, and then nothing is amiss. */
static void describe_bridge(struct trail *t, const struct log_file *f)
{
    error_fill(&t->obstacle, ERROR_INPUT, where_file(f->path),
               "If the clock was set back, it is read once a later log follows it. If it is of an "
               "earlier run, move it away.",
               "the log has the next LSN, but its clock, %s, is too early for this run",
               capture_time_text(t->conf, f->head.stck).text);
}

static bool choose_in_order(struct trail *t, struct log_file **next, struct error *err)
{
    struct choices found;

    if (!gather(t, &found, err))
        return false;
    if (t->conf->follow && found.overlap == NULL && found.next == NULL &&
        (found.ahead != NULL || found.new_run != NULL)) {
        /* The file last read may have grown just before the later one appeared. */
        struct log_file *const latest = catalog_find(&t->catalog, t->latest_file);

        if (latest != NULL && latest->state == LOG_READ && !latest->has_stale_tail &&
            latest->place.offset != latest->examined_offset) {
            latest->examined_offset = latest->place.offset;
            if (!catalog_examine(&t->catalog, latest, err) || !gather(t, &found, err))
                return false;
        }
    }
    if (found.bridge != NULL && found.overlap == NULL && found.next == NULL) {
        /* If the clock was set back, it either catches up or a later file shows the way. */
        bool is_needed = found.ahead != NULL && !t->source->filtered;
        bool may;

        /* A file from a time that has been read would double changes, so it must show more. */
        if (is_needed && is_forgotten(t, found.bridge) &&
            !survey_leads_to(&t->catalog, found.bridge, found.ahead->head.lsn,
                             MIN(t->run.floor_clock, stck_to_ordered(t->mark.stck)), &is_needed,
                             err))
            return false;
        if (!survey_may_be_of_run(&t->catalog, found.bridge, is_needed ? 0 : t->run.floor_clock,
                                  &may, err))
            return false;
        found.next = may ? found.bridge : NULL;
    }
    *next = decide(t, &found);
    if (*next == NULL && found.bridge != NULL && t->conf->follow && t->obstacle.kind == ERROR_NONE)
        describe_bridge(t, found.bridge);
    return true;
}

bool trail_choose(struct trail *t, struct log_file **next, struct error *err)
{
    *next = NULL;
    t->obstacle.kind = ERROR_NONE;
    t->awaits_gap = false;
    t->gap = (struct skip){0};
    if (t->conf->follow && !(catalog_refresh(&t->catalog, err) && trail_vet_files(t, err)))
        return false;
    /* A job's trail is given its files by name, and must not pass over one that has moved. */
    if (t->source->batch && t->catalog.is_stale)
        return true;
    if (t->started && !choose_in_order(t, next, err))
        return false;

    /* A file that cannot be read could be the first. */
    if (!t->started && t->catalog.pending.count > 0 && t->catalog.refused_count == 0) {
        *next = admit(t, survey_first(&t->catalog, err), ADMIT_NEXT);
        return *next != NULL;
    }

    const struct log_file *const refused = *next == NULL ? catalog_refused(&t->catalog) : NULL;
    if (refused != NULL) {
        const struct error *const denial = catalog_denial(&t->catalog);

        t->obstacle = *(denial != NULL ? denial : refused->refusal);
        t->awaits_gap = true;
    }
    return true;
}
