/* weir run and weir mount: the server, in the foreground or the background. */
#include "base/place.h"
#include "server/agent/daemon.h"
#include "server/agent/exporter.h"
#include "server/agent/standby.h"
#include "server/cli/command.h"
#include "server/cli/idle.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define CARD_COLUMNS 80
#define SEQUENCE_COLUMNS 8

struct run_flags {
    struct run_settings run;
    struct agent_settings agent;
    const char *parms;
    bool standby;
};

#define AT(member) .offset = offsetof(struct run_flags, member)

static const struct option server_options[] = {
    {"ziip", NULL, OPTION_FLAG, AT(run.ziip),
     .help = "Do the logstream's compression, expansion and checksums on a pool of dedicated "
             "workers, whose CPU time is counted apart."},
    {"ziip-workers", "N", OPTION_NUMBER, AT(run.ziip_workers), .preset = "2", .min = "1",
     .max = "256", .help = "The size of that pool."},
    {"ziip-cpus", "LIST", OPTION_TEXT, AT(run.ziip_cpus),
     .help = "The CPUs that it runs on, such as 0,2-3. Default: any."},
    {"ptk", "14", OPTION_NUMBER, AT(run.ptk),
     .help = "Turn the throttle off: capture runs at full speed, and the high mark offloads."},
    {"memory", "SIZE", OPTION_SIZE, AT(run.memory_bytes), .min = "64K", .max = "1T",
     .help = "What open units may hold before they spill. Default: as the cab says."},
    {"parms", "FILE", OPTION_TEXT, AT(parms),
     .help = "Take flags and the cab from a file, as from an SQDPARMS member."},
    {0},
};

static const struct option run_only_options[] = {
    {"until-idle", NULL, OPTION_FLAG, AT(run.until_idle),
     .help = "End once all that can be delivered is. The status is 1 if an engine failed or a gap "
             "remains."},
    {"standby", NULL, OPTION_FLAG, AT(standby),
     .help = "If a server is running, wait, and take over when it dies or on weir switch. A clean "
             "unmount ends both."},
    {0},
};

/* A card image may have a sequence number in its last columns. */
static size_t parms_line_bytes(const struct source_line *line)
{
    const size_t before = CARD_COLUMNS - SEQUENCE_COLUMNS;

    if (line->size == CARD_COLUMNS && strspn(line->text + before, "0123456789") == SEQUENCE_COLUMNS)
        return before;
    return line->size;
}

static void split_parms(const struct source *source, struct arena *arena, word_list *words)
{
    for (const struct source_line *l = source->lines; l < source->lines + source->line_count; l++) {
        char *rest = arena_copy(arena, span_of(l->text, parms_line_bytes(l)));

        for (char *word; (word = strtok_r(rest, " \t", &rest)) != NULL;) {
            if (word[0] == '#' || word[0] == '*' || text_starts_with(word, "//*") ||
                strcmp(word, "--") == 0)
                break;
            *LIST_ADD(words) = word;
        }
    }
}

/* Appends the file's operands to those in `parms`. */
static bool read_parms(const struct command *command, struct run_flags *flags,
                       struct bundle *bundle, struct arguments *parms, struct error *err)
{
    const char *const path = flags->parms;
    word_list words = {0};
    struct source source;

    if (path == NULL)
        return true;
    bundle->source_ccsid = CCSID_DEFAULT; /* Flags and member names are alike in every page. */
    if (!bundle_source(bundle, path, &source, err))
        return false;
    split_parms(&source, &bundle->arena, &words);

    const bool ok = options_parse(command->options, flags, words.items, words.count, parms, err) ||
                    error_set(err, err->kind, where_file(path), err->hint, "%s", err->cause);
    free(words.items);
    return ok;
}

/* Returns in both processes; `*in_child` tells which. */
static bool go_to_background(struct site *site, bool *in_child, struct error *err)
{
    const char *const path = site_state_path(site, "weir.log");
    const int log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    const pid_t child = log >= 0 && nothing >= 0 ? fork() : -1;
    const bool ok = child >= 0 || error_errno(err, errno, path, "start in the background");

    *in_child = child == 0;
    if (child == 0) {
        setsid();
        dup2(nothing, STDIN_FILENO);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
    } else if (ok) {
        const struct shown_place shown = place_of_path(path);

        report_info("mounted %s as process %d; its messages go to %.*s%s", site->given_path, child,
                    SHOWN_ARGS(shown));
    }
    close(nothing);
    close(log);
    return ok;
}

static bool serve_site(const struct run_flags *flags, struct site *site, struct error *err)
{
    const bool mounts = flags->run.stays_mounted;
    struct agent agent = {0};
    struct exporter exporter = {0};
    bool serves = true;
    int listener = -1;

    const bool ok = agent_open(&agent, site, &flags->run, err) &&
                    exporter_open(&exporter, site, err) &&
                    (listener = control_listen(site, err)) >= 0 &&
                    (!mounts || go_to_background(site, &serves, err)) &&
                    (!serves || (exporter_start(&exporter, err) &&
                                 daemon_serve(&agent, &exporter, listener, !mounts, err)));
    if (listener >= 0)
        close(listener);
    exporter_close(&exporter);
    agent_close(&agent);
    return ok;
}

static bool serve(const struct run_flags *flags, const word_list *operands, struct error *err)
{
    const sigset_t stop_signals = daemon_stop_signals();
    const char *const state = flags->agent.state;
    struct site site = {0};
    bool dismissed = false;

    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

    const bool opened = flags->standby ? site_glance(&site, operands, state, err) &&
                                             standby_wait(&site, state, &dismissed, err)
                                       : site_open_locked(&site, operands, state, err);
    const bool ok = opened && (dismissed || serve_site(flags, &site, err));
    site_close(&site);
    return ok;
}

static void warn_of_idle_flags(const struct run_flags *flags, const struct arguments *given)
{
    for (size_t i = 0; !flags->run.ziip && i < given->uses.count; i++)
        if (text_starts_with(given->uses.items[i].option->name, "ziip-"))
            idle_warn(given->uses.items[i].option->name, "there is no pool without --ziip");
}

static bool serve_with_parms(const struct command *command, struct run_flags *flags,
                             const struct arguments *arguments, struct error *err)
{
    struct arguments all = {0};
    struct bundle bundle = {0};

    for (size_t i = 0; i < arguments->operands.count; i++)
        *LIST_ADD(&all.operands) = arguments->operands.items[i];

    bool ok = read_parms(command, flags, &bundle, &all, err);
    if (ok) {
        warn_of_idle_flags(flags, arguments);
        warn_of_idle_flags(flags, &all);
        ok = serve(flags, &all.operands, err);
    }
    free(all.operands.items);
    free(all.uses.items);
    bundle_free(&bundle);
    return ok;
}

extern const struct command run_command, mount_command;

static bool run_run(void *flags, const struct arguments *arguments, struct error *err)
{
    return serve_with_parms(&run_command, flags, arguments, err);
}

static bool run_mount(void *flags, const struct arguments *arguments, struct error *err)
{
    ((struct run_flags *)flags)->run.stays_mounted = true;
    return serve_with_parms(&mount_command, flags, arguments, err);
}

const struct command run_command = {
    .name = "run",
    .summary = "Run a cab's capture and engines, in the foreground",
    .usage = "[FLAG]... CAB\n--parms=FILE",
    .details = "Follows the sources and delivers each committed change exactly once, until SIGTERM "
               "or weir unmount. After a crash it goes on from its checkpoints. An engine that "
               "fails stops alone; if capture fails, the server ends with status 1.",
    .options = (const struct option_group[]){{server_options, 0},
                                             {run_only_options, 0},
                                             {state_options, offsetof(struct run_flags, agent)},
                                             {0}},
    .settings_bytes = sizeof(struct run_flags),
    .run = run_run,
};

const struct command mount_command = {
    .name = "mount",
    .summary = "Put an idle server in the background",
    .usage = "[FLAG]... CAB",
    .details = "The server does nothing until weir start. Its messages go to weir.log in the state "
               "folder.",
    .options = (const struct option_group[]){{server_options, 0},
                                             {state_options, offsetof(struct run_flags, agent)},
                                             {0}},
    .settings_bytes = sizeof(struct run_flags),
    .run = run_mount,
};
