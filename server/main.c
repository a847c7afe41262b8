/* The weir program: finds the verb, parses its flags, runs it and picks the exit status. */
#include "base/file.h"
#include "server/cli/print.h"
#include "server/help.h"
#include "server/mistake.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define EXIT_USAGE 2
#define DESCRIPTORS_WANTED 65536

const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "server/commands.def"
#undef COMMAND
    NULL,
};

/* NULL unless the word asks for help. */
static help_writer *help_asked(const char *word)
{
    if (strcmp(word, "--help=man") == 0)
        return help_man;
    if (strcmp(word, "--help=markdown") == 0)
        return help_markdown;
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 ? help_text : NULL;
}

static bool print_help(help_writer *writer, const struct command *command, struct error *err)
{
    struct buffer text = {0};

    writer(command, &text);
    return print_text(&text, err);
}

static bool print_version(struct error *err)
{
    struct buffer text = {0};

    buffer_add_text(&text, "weir " WEIR_VERSION "\n");
    return print_text(&text, err);
}

static const struct command *find_command(const char *const *words, size_t count, struct error *err)
{
    for (const struct command *const *c = commands; *c != NULL; c++)
        if (strcmp((*c)->name, words[0]) == 0)
            return *c;
    mistake_of_command(words, count, err);
    return NULL;
}

static bool run_verb(const struct command *command, const char *const *words, size_t count,
                     struct error *err)
{
    for (size_t i = 0; i < count && strcmp(words[i], "--") != 0; i++)
        if (help_asked(words[i]) != NULL)
            return print_help(help_asked(words[i]), command, err);

    void *const settings = memory_zeroed(1, command->settings_bytes);
    struct arguments arguments = {0};

    options_preset(command->options, settings);
    const bool ok = mistake_check_flags(command, words, count, err) &&
                    options_parse(command->options, settings, words, count, &arguments, err) &&
                    command->run(settings, &arguments, err);
    if (!ok && err->kind == ERROR_USAGE && err->hint[0] == '\0')
        error_hint(err, "See 'weir %s --help'.", command->name);
    options_free(command->options, settings, &arguments);
    free(settings);
    return ok;
}

static bool run(const char *const *words, size_t count, struct error *err)
{
    if (count == 0)
        return error_set(err, ERROR_USAGE, NOWHERE, "'weir --help' lists the commands.",
                         "no command given");
    if (strcmp(words[0], "--version") == 0)
        return print_version(err);

    help_writer *const help = strcmp(words[0], "help") == 0 ? help_text : help_asked(words[0]);
    const bool wants_help = help != NULL;
    if (wants_help && count == 1)
        return print_help(help, NULL, err);

    const struct command *const command = find_command(words + wants_help, count - wants_help, err);
    if (command == NULL)
        return false;
    return wants_help ? print_help(help, command, err)
                      : run_verb(command, words + 1, count - 1, err);
}

/* Each chain of Avro files holds a descriptor or three. The usual soft limit of 1,024 is there for
 * select(), which Weir does not call. */
static void allow_more_descriptors(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < DESCRIPTORS_WANTED) {
        limit.rlim_cur = MIN(limit.rlim_max, (rlim_t)DESCRIPTORS_WANTED);
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* Otherwise the first file opened would take a closed one's number, and messages would land in it.
 * The wrong direction keeps any use of it an error. */
static void fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

/* As with `| head`: the reader has all that it wants. A named pipe is a target like any other. */
static bool is_closed_by_reader(const struct error *err)
{
    return err->system_code == EPIPE &&
           (strcmp(err->place, "standard output") == 0 || path_same(err->place, "/dev/stdout"));
}

int main(int argc, char **argv)
{
    struct error err = {0};

    /* A closed pipe or a file size limit shows as an error of the write that met it. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    fill_standard_descriptors();
    allow_more_descriptors();
    /* librdkafka frees small pieces by the thousand, which fast bins give back scattered. */
    mallopt(M_MXFAST, 0);

    if (run((const char *const *)argv + 1, (size_t)MAX(argc, 1) - 1, &err) ||
        is_closed_by_reader(&err))
        return EXIT_SUCCESS;
    report_error(&err);
    return err.kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}
