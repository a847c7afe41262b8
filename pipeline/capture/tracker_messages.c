/* What the tracker has to say when it stops, or goes on with misgivings. */
#include "pipeline/capture/tracker_parts.h"

#include <inttypes.h>
#include <stdlib.h>

#define WARNINGS_A_MINUTE 10

const char tracker_misfit_hint[] = "Weir's reading of sync points does not fit this log. `weir "
                                   "inspect --report` describes its structure, without data.";

static struct where place_of(const struct tracker *t, struct span record)
{
    return records_where(&t->trail->records, record);
}

static struct phrase token_text(const uint8_t *token)
{
    return text_hex(span_of(token, TOKEN_BYTES));
}

/* A time stands for the whole of its microsecond, so as --from it is at or after the clock. */
static struct phrase time_from(const struct tracker *t, uint64_t clock)
{
    return capture_time_text(t->conf, stck_from_ordered(clock));
}

bool tracker_refuse(const struct tracker *t, struct span record, const char *hint,
                    const uint8_t *token, const char *fact, struct error *err)
{
    return error_set(err, ERROR_INPUT, place_of(t, record), hint, "at LSN %" PRIu64 ", unit %s %s",
                     t->trail->mark.lsn, token_text(token).text, fact);
}

bool tracker_check_not_batch(const struct tracker *t, struct span record, const struct open_unit *u,
                             struct error *err)
{
    if (t->source->batch || !t->saw_checkpoint || t->saw_sync_commit)
        return true;

    char *const flag = trail_flag_text(t->trail, "--batch", "");
    (void)tracker_refuse(t, record, "", u->token,
                         "is still open after a checkpoint (X'41'), and the log has no commit "
                         "records",
                         err);
    error_hint(err, "If this is the log of a DL/I batch job, use %s.", flag);
    free(flag);
    return false;
}

void tracker_refuse_online(struct tracker *t, struct span record, const struct open_unit *u,
                           const char *fact, struct error *err)
{
    (void)tracker_refuse(t, record, "If this is an online log, give it a source without --batch.",
                         u->token, fact, err);
    tracker_offer_skip(t, u, err);
}

void tracker_offer_skip(struct tracker *t, const struct open_unit *u, struct error *err)
{
    if (tracker_has_hole(t))
        return;
    t->stopper = tracker_skip_here(t, u->token);
    trail_hint_skip(t->trail, &t->stopper, err);
}

bool tracker_refuse_flaw(struct tracker *t, struct span record, const struct open_unit *u,
                         struct error *err)
{
    static const char *const facts[] = {
        [FLAW_ERROR_LOG] = "IMS could not log the data of one of its calls (ERROR_LOG)",
        [FLAW_LOST_PIECE] = "a piece of one of its calls is missing",
        [FLAW_UNREADABLE] = "one of its X'9904' records is not valid",
        [FLAW_UNKNOWN_SAVEPOINT] = "it rolls back (ROLS) to a savepoint that was not seen",
    };

    error_fill(err, ERROR_INPUT, place_of(t, record), "",
               "unit %s commits at LSN %" PRIu64 ", but %s, at LSN %" PRIu64,
               token_text(u->token).text, t->trail->mark.lsn, facts[u->state.flaw],
               u->state.flaw_lsn);
    error_hint(err,
               "Its changes cannot be known from this log. Unload the databases that it changed, "
               "and load those with --from %s or later.",
               time_from(t, t->trail->mark.clock).text);
    tracker_offer_skip(t, u, err);
    return false;
}

bool tracker_refuse_call(const struct tracker *t, struct span record, const char *fault,
                         struct error *err)
{
    return error_set(
        err, ERROR_INPUT, place_of(t, record),
        "If a fresh copy of the log has the same fault, Weir does not know its layout: "
        "`weir inspect --lsn N` shows the record, and `weir inspect --report` its structure, "
        "without data.",
        "the X'99%02X' record with LSN %" PRIu64 " is not valid: %s", record.data[LOG_SUBCODE_AT],
        t->trail->mark.lsn, fault);
}

void tracker_note_partial(struct tracker *t, struct span record, const struct open_unit *u)
{
    t->clean_clock = t->trail->mark.clock;
    if (tracker_has_hole(t))
        return;
    t->hole_clock = t->trail->mark.clock;
    t->stopper = tracker_skip_here(t, u->token);
    (void)tracker_refuse(t, record, "", u->token,
                         "commits, but its beginning is not in the logs given", &t->partial_hole);
}

void tracker_explain_partial(const struct tracker *t, struct error *err)
{
    char *const from = trail_flag_text(t->trail, "--from", time_from(t, t->clean_clock).text);
    char *const skip = trail_flag_text(t->trail, "--skip-partial", "");
    /* Otherwise the units that commit in that log would be late. */
    const bool takes_earlier_log =
        !t->conf->follow || t->turn != NULL || trail_began_by_from(t->trail, t->trail->origin);

    *err = t->partial_hole;
    error_hint(err, "%s after the last such unit, with %s; or drop such units, with %s.",
               takes_earlier_log ? "Add the earlier log. Or start" : "Start", from, skip);
    free(from);
    free(skip);
    trail_hint_skip(t->trail, &t->stopper, err);
}

bool tracker_check_reach(const struct tracker *t, struct span record, struct error *err)
{
    const uint64_t reach_clock = t->conf->reach_clock;
    const uint64_t clock = t->trail->mark.clock;

    /* Beside other members, that no job ran earlier is no sign of a missing log. */
    if (t->source->batch && t->conf->source_count > 1)
        return true;
    /* A source that joins once capture is past --from need have no log of that time. */
    if (t->conf->start != NULL && t->conf->start->released.clock > reach_clock)
        return true;
    /* Users give times in whole microseconds. */
    if (reach_clock == 0 || clock >> STCK_MICRO_SHIFT <= reach_clock >> STCK_MICRO_SHIFT)
        return true;
    error_fill(err, ERROR_INPUT, place_of(t, record), "",
               "the logs do not reach back to --from %s: the earliest starts at %s",
               capture_time_text(t->conf, stck_from_ordered(reach_clock)).text,
               capture_time_text(t->conf, stck_from_ordered(clock)).text);

    char *const flag = trail_flag_text(t->trail, "--from", "TIME");
    error_hint(err, "Add the earlier logs, or start later, with %s.", flag);
    free(flag);
    return false;
}

void tracker_warn_unresolved(struct tracker *t, struct where at, const struct open_unit *u,
                             const char *why)
{
    const int64_t now_micros = clock_steady_micros();

    if (now_micros - t->warned_micros > 60 * MICROS_PER_SECOND) {
        t->warned_micros = now_micros;
        t->warning_count = 0;
    }
    if (++t->warning_count <= WARNINGS_A_MINUTE)
        report_warning(at, "unit %s, with %s, is unresolved and left out: %s%s",
                       token_text(u->token).text, text_count(u->state.change_count, "change").text,
                       why,
                       t->warning_count == WARNINGS_A_MINUTE ? " (more are only counted)" : "");
}

void tracker_warn_skipped(const struct tracker *t, struct span record, const struct open_unit *u)
{
    report_warning(place_of(t, record),
                   "unit %s commits at %s, and is left out, since part of it was skipped",
                   token_text(u->token).text, time_from(t, t->trail->mark.clock).text);
}

void tracker_warn_of_layout(struct tracker *t)
{
    const struct where at = where_file(t->trail->records.file.path);

    if (t->calls.guessed_functions > 0 && !t->warned_of_guess) {
        report_warning(
            at, "CAPD elements have no physical function where one is looked for, so "
                "the call's function decides the kind of change; please send Weir's maintainers "
                "the output of `weir inspect --report`");
        t->warned_of_guess = true;
    }
    if (t->finder.moves > 0 && t->warning_count++ < WARNINGS_A_MINUTE)
        report_warning(at, "the recovery token has moved within commit or abort records");
    t->finder.moves = 0;
}
