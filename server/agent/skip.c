/* weir skip: shows what going on past a hole would lose and, once confirmed, records it. */
#include "base/clock.h"
#include "server/agent/agent.h"
#include "server/agent/skips.h"
#include "server/cli/command.h"
#include "server/cli/print.h"

#include <inttypes.h>
#include <pwd.h>
#include <unistd.h>

struct skip_flags {
    const char *source;
    const char *unit;
    const char *lsns;
    const char *why;
    bool confirm;
    struct agent_settings agent;
};

static const struct option skip_options[] = {
    {"source", "NAME", OPTION_TEXT, offsetof(struct skip_flags, source),
     .help = "The member whose log has the hole."},
    {"unit", "TOKEN", OPTION_TEXT, offsetof(struct skip_flags, unit),
     .help = "The recovery token, in hex, of the unit that stops capture or that never ends."},
    {"lsn", "FIRST-LAST", OPTION_TEXT, offsetof(struct skip_flags, lsns),
     .help = "The records that are lost, as capture names them."},
    {"why", "TEXT", OPTION_TEXT, offsetof(struct skip_flags, why),
     .help = "The reason, which is kept with your name and the time."},
    {"confirm", NULL, OPTION_FLAG, offsetof(struct skip_flags, confirm),
     .help = "Do it. That cannot be undone, and the cab must not be mounted."},
    {0},
};

static bool read_flags(const struct skip_flags *flags, struct skip *wanted, struct error *err)
{
    if (flags->source == NULL || (flags->unit == NULL) == (flags->lsns == NULL))
        return error_set(err, ERROR_USAGE, NOWHERE, "Capture's message gives the whole command.",
                         "give --source, and either --unit or --lsn");
    if (flags->unit != NULL && !skip_parse_unit(flags->unit, wanted))
        return error_set(err, ERROR_USAGE, NOWHERE, NULL,
                         "--unit takes a token of 32 hex digits, not '%s'", flags->unit);
    if (flags->lsns != NULL && !skip_parse_lsns(flags->lsns, wanted))
        return error_set(err, ERROR_USAGE, NOWHERE, NULL,
                         "--lsn takes a range such as 1201-1850, not '%s'", flags->lsns);
    return !flags->confirm || (flags->why != NULL && flags->why[strspn(flags->why, " \t")]) ||
           error_set(err, ERROR_USAGE, NOWHERE, NULL, "--confirm needs a reason, with --why=TEXT");
}

static bool refuse_unfound(const struct skip_flags *flags, const struct finding *f,
                           struct error *err)
{
    if (flags->unit != NULL)
        error_fill(err, ERROR_INPUT, NOWHERE, NULL,
                   "%s: unit %s neither stops capture nor is open at the end of the logs",
                   flags->source, flags->unit);
    else
        error_fill(err, ERROR_INPUT, NOWHERE, NULL,
                   "%s: LSNs %s are not the gap that capture has come to", flags->source,
                   flags->lsns);
    if (f->obstacle.kind != ERROR_NONE)
        error_hint(err, "Holes are skipped in order, and the next is this: %s", f->obstacle.cause);
    else
        error_hint(err, "Nothing stands in its way now; `weir display` lists the skips so far.");
    return false;
}

static struct phrase time_of(const struct agent *a, uint64_t stck)
{
    return clock_to_iso8601(stck_to_unix_micros(stck, a->conf.capture.clock_ahead_micros));
}

static void describe_gap(const struct agent *a, const struct finding *f, struct buffer *to)
{
    buffer_printf(to,
                  "LSNs %" PRIu64 " to %" PRIu64 " were written between %s and %s.\n"
                  "Any captured database may have changed in them. The units that reach into them "
                  "are lost whole,\nthough they end later. Open at their start: %s.\n",
                  f->skip.first_lsn, f->skip.at.lsn - 1,
                  time_of(a, stck_from_ordered(f->skip.from_clock)).text,
                  time_of(a, f->skip.at.stck).text, text_count(f->units, "unit").text);
}

static void describe_unit(const struct agent *a, const struct finding *f, struct buffer *to)
{
    buffer_printf(to, "Unit %s %s at LSN %" PRIu64 ", %s. None of it will be delivered%s.\n",
                  text_hex(span_of(f->skip.token, TOKEN_BYTES)).text,
                  f->is_open ? "is still open" : "stops capture", f->skip.at.lsn,
                  time_of(a, f->skip.at.stck).text, f->is_open ? ", even if it commits" : "");
    if (f->lacks_beginning)
        buffer_add_text(to, "Its beginning is not in the logs, and may have changed any "
                            "database.\n");
    else if (f->oldest_stck != 0)
        buffer_printf(to, "It began at %s.\n", time_of(a, f->oldest_stck).text);
    if (f->unreadable_calls > 0)
        buffer_printf(to, "It has %s that cannot be read, to any database.\n",
                      text_count(f->unreadable_calls, "call").text);
}

static bool show(const struct agent *a, const struct finding *f, struct error *err)
{
    struct buffer text = {0};

    (f->skip.kind == SKIP_GAP ? describe_gap : describe_unit)(a, f, &text);
    if (f->losses.count > 0)
        buffer_add_text(&text, "Known to be affected:\n");
    for (size_t i = 0; i < f->losses.count; i++) {
        const struct loss *const l = &f->losses.items[i];

        buffer_printf(&text, "  %s.%s: %s\n", ims_name_text(l->database).text,
                      ims_name_text(l->segment).text, text_count(l->changes, "change").text);
    }
    return print_text(&text, err);
}

/* The account, and the person too if that is reached through sudo. */
static json_t *operator_name(void)
{
    const struct passwd *const user = getpwuid(getuid());
    const char *const person = getenv("SUDO_USER");
    char *const account =
        user != NULL ? memory_text(user->pw_name) : memory_printf("uid %u", getuid());
    char *const both = person != NULL ? memory_printf("%s as %s", person, account) : NULL;
    json_t *const name = print_json_string(both != NULL ? both : account);

    free(both);
    free(account);
    return name;
}

static json_t *account_of(const struct agent *a, const struct finding *f, const char *why)
{
    json_t *const affected = json_array();

    for (size_t i = 0; i < f->losses.count; i++) {
        const struct loss *const l = &f->losses.items[i];

        json_array_append_new(affected,
                              json_pack("{ss ss sI}", "database", ims_name_text(l->database).text,
                                        "segment", ims_name_text(l->segment).text, "changes",
                                        (json_int_t)l->changes));
    }
    return json_pack("{so ss so ss so}", "who", operator_name(), "when",
                     clock_to_iso8601(clock_unix_micros()).text, "why", print_json_string(why),
                     "log_time", time_of(a, f->skip.at.stck).text, "affected", affected);
}

static bool conclude(const struct skip_flags *flags, const struct agent *a, size_t source,
                     const struct finding *f, struct error *err)
{
    if (!flags->confirm) {
        report_info("nothing is skipped yet: unmount the cab, and add --why=TEXT --confirm");
        return true;
    }
    if (!skips_add(a->site, source, &f->skip, account_of(a, f, flags->why), err))
        return false;
    report_info("skipped. Reload the databases affected, or consumers will lack these changes");
    return true;
}

static bool run_skip(void *context, const struct arguments *arguments, struct error *err)
{
    const struct skip_flags *const flags = context;
    const struct run_settings run = {0};
    struct site site = {0};
    struct agent agent = {0};
    struct finding found = {0};
    struct skip wanted;
    ssize_t source = -1;

    const bool ok = read_flags(flags, &wanted, err) &&
                    (flags->confirm ? site_open_locked : site_open)(&site, &arguments->operands,
                                                                    flags->agent.state, err) &&
                    (source = site_find_source(&site, flags->source, err)) >= 0 &&
                    agent_open(&agent, &site, &run, err) &&
                    pipeline_probe(&agent.conf, (size_t)source, &wanted, &found, err) &&
                    (found.found || refuse_unfound(flags, &found, err)) &&
                    show(&agent, &found, err) &&
                    conclude(flags, &agent, (size_t)source, &found, err);
    free(found.losses.items);
    agent_close(&agent);
    site_close(&site);
    return ok;
}

const struct command skip_command = {
    .name = "skip",
    .summary = "Accept a hole in a source's log, and go on past it",
    .usage = "CAB --source=NAME --unit=TOKEN [--why=TEXT --confirm]\n"
             "CAB --source=NAME --lsn=FIRST-LAST [--why=TEXT --confirm]",
    .details =
        "Shows what the logs can tell of the databases affected, and changes nothing without "
        "--confirm. No part of a skipped unit, or of one that reaches into lost records, is "
        "ever delivered. weir display shows every skip from then on.",
    .options = (const struct option_group[]){{skip_options, 0},
                                             {state_options, offsetof(struct skip_flags, agent)},
                                             {0}},
    .settings_bytes = sizeof(struct skip_flags),
    .run = run_skip,
};
