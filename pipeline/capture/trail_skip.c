/* The gaps in a trail that an operator has accepted, and the one that could be accepted next. */
#include "pipeline/capture/trail.h"

#include <inttypes.h>

const struct skip *trail_skip_covering(const struct trail *t, uint64_t lsn, uint64_t clock)
{
    for (size_t i = 0; i < t->source->skip_count; i++)
        if (skip_covers(&t->source->skips[i], lsn, clock))
            return &t->source->skips[i];
    return NULL;
}

bool trail_may_skip_to(const struct trail *t, struct log_id head)
{
    for (size_t i = 0; i < t->source->skip_count; i++) {
        const struct skip *const s = &t->source->skips[i];

        if (skip_covers(s, t->mark.lsn + 1, t->mark.clock) &&
            (skip_is_at(s, head.lsn, head.stck) || skip_covers(s, head.lsn, log_id_clock(head))))
            return true;
    }
    return false;
}

void trail_note_gap(struct trail *t, uint64_t first_lsn, struct log_mark known, struct log_id after)
{
    const bool hides_cold_start = after.lsn <= first_lsn;

    t->gap = (struct skip){
        .kind = SKIP_GAP,
        .first_lsn = first_lsn,
        .from_clock = stck_to_ordered(known.stck),
        .at = {MAX(known.clock + hides_cold_start, log_id_clock(after)), after.lsn, after.stck},
    };
}

static void advise_skip(const struct trail *t, const struct skip *s, struct buffer *to)
{
    if (t->conf->cab == NULL || s->at.clock == 0 || catalog_denial(&t->catalog) != NULL)
        return;
    buffer_printf(to, "%s: weir skip %s --source=%s ",
                  s->kind == SKIP_GAP ? "If the records are lost for good" : "To go on without it",
                  t->conf->cab, member_name_text(&t->source->name).text);
    if (s->kind == SKIP_GAP)
        buffer_printf(to, "--lsn=%" PRIu64 "-%" PRIu64, s->first_lsn, s->at.lsn - 1);
    else
        buffer_printf(to, "--unit=%s", text_hex(span_of(s->token, TOKEN_BYTES)).text);
}

void trail_hint_skip(const struct trail *t, const struct skip *s, struct error *err)
{
    struct buffer advice = {0};

    advise_skip(t, s, &advice);
    if (advice.size > 0) {
        const struct error before = *err;
        /* The command is to be pasted, so it is the words before it that give way. */
        const size_t room = sizeof err->hint - MIN(sizeof err->hint, advice.size + sizeof " ");

        error_hint(err, "%.*s%s%s", (int)room, before.hint, before.hint[0] != '\0' ? " " : "",
                   buffer_text(&advice));
    }
    buffer_free(&advice);
}

char *trail_flag_text(const struct trail *t, const char *flag, const char *value)
{
    const bool of_engine = strcmp(flag, "--from") == 0;
    const char *const blank = value[0] != '\0' ? " " : "";

    if (t->conf->cab == NULL)
        return memory_printf("%s%s%s", flag, blank, value);
    return memory_printf(
        "`weir modify %s --%s=%s %s%s%s`", t->conf->cab, of_engine ? "engine" : "source",
        of_engine ? "NAME" : member_name_text(&t->source->name).text, flag, blank, value);
}
