/* What the census of a log comes to, as JSON. */
#include "server/tools/inspect_units.h"

#include <stdlib.h>

static json_t *list_open_units(struct census *c)
{
    json_t *const list = json_array();
    const struct open_unit *u;

    TAILQ_FOREACH (u, &c->open.by_age, by_age) {
        c->unit_counts[FATE_OPEN] += u->has_calls;
        c->change_counts[FATE_OPEN] += u->state.change_count;
        if (!u->has_calls || json_array_size(list) == LISTED_MAX)
            continue;
        json_array_append_new(list, json_pack("{ss so* so* so sb}", "token",
                                              text_hex(span_of(u->token, sizeof u->token)).text,
                                              "first_lsn", inspect_lsn(c->in, u->begin.mark.lsn),
                                              "first_time", inspect_time(c->in, u->begin.mark.stck),
                                              "changes", json_count(u->state.change_count),
                                              "prepared", u->is_prepared));
    }
    return inspect_private(c->in, list);
}

static json_t *count_fates(const uint64_t *counts, const char *other, uint64_t other_count)
{
    return json_pack("{so so so so so}", "committed", json_count(counts[FATE_COMMITTED]), "aborted",
                     json_count(counts[FATE_ABORTED]), "unresolved",
                     json_count(counts[FATE_UNRESOLVED]), "open", json_count(counts[FATE_OPEN]),
                     other, json_count(other_count));
}

static int compare_segments(const void *left, const void *right)
{
    const struct segment_count *const *const a = left;
    const struct segment_count *const *const b = right;

    return memcmp((*a)->names, (*b)->names, sizeof(*a)->names);
}

static json_t *list_segments(struct census *c)
{
    json_t *const list = json_array();

    if (c->segments.count > 1 && !c->in->is_report) /* Even their order tells of the names. */
        qsort(c->segments.items, c->segments.count, sizeof *c->segments.items, compare_segments);
    for (size_t i = 0; i < c->segments.count; i++) {
        const struct segment_count *const s = c->segments.items[i];

        json_array_append_new(
            list, json_pack("{so so so so so}", "database",
                            inspect_name(c->in, "database", s->names[0].bytes), "segment",
                            inspect_name(c->in, "segment", s->names[1].bytes), "inserts",
                            json_count(s->inserts), "updates", json_count(s->updates), "deletes",
                            json_count(s->deletes)));
    }
    return list;
}

static json_t *list_learned(const struct census *c)
{
    static const char *const tokens[SYNC_NONE] = {
        "commit_token_at",          "fast_path_commit_token_at", "abort_token_at",
        "fast_path_abort_token_at", "other_abort_token_at",      "backout_token_at",
        "prepared_token_at",        "started_token_at",          "program_end_token_at",
    };
    json_t *const learned = json_object();

    if (c->calls.field_count > 0) {
        json_set(learned, "data_offset_at", json_count(c->calls.fields[0].at));
        json_set(learned, "data_offset_base", json_count(c->calls.fields[0].base));
    }
    json_set(learned, "data_offset_candidates", json_count(c->calls.field_count));
    if (c->calls.physical_function_at != 0)
        json_set(learned, "physical_function_at", json_count(c->calls.physical_function_at));
    for (size_t kind = 0; kind < SYNC_NONE; kind++)
        if (c->finder.offsets[kind] != 0)
            json_set(learned, tokens[kind], json_count(c->finder.offsets[kind]));
    json_set(learned, "token_moves", json_count(c->finder.moves));
    json_set(learned, "guessed_functions", json_count(c->calls.guessed_functions));
    json_set(learned, "unknown_elements", json_count(c->calls.unknown_elements));
    return learned;
}

void census_summarise(struct census *c, json_t *log)
{
    json_t *const open = list_open_units(c);

    if (c->saw_checkpoint && !c->saw_sync_commit && !c->in->is_batch && c->segments.count > 0)
        inspect_problem(c->in, PROBLEM_NOTE,
                        "the log has checkpoints and no commit records: for a DL/I batch job, say "
                        "--batch");
    json_set(log, "segments", list_segments(c));
    json_set(log, "changes", count_fates(c->change_counts, "rolled_back", c->rolled_back_changes));
    json_set(log, "units", count_fates(c->unit_counts, "committed_partial", c->partial_units));
    json_set(log, "open_units", open);
    json_set(log, "learned", list_learned(c));
}
