/* Calls the data capture exit as a script says, and prints each call's return and reason codes.
 *
 *     exit_caller LIBRARY NAME <SCRIPT
 *
 *     call FUNCTION PHYSICAL DATABASE SEGMENT KEY DATA BEFORE [ANCESTOR DATA]...
 *     commit | abort | sets TOKEN | rols TOKEN | version TEXT | descriptors
 *     fork SCRIPT | threads SCRIPT...
 *     fault POINT EFFECT
 *
 * Bytes are in hex, or "-" for none. A fault strikes the next commit, once. POINT is `write` (half
 * of the unit is written), `sync` (all is), `mark` (it is synced), or `rename` (of a new file).
 * EFFECT is `kill`, `stop` or `fail`. `fault memory fail` strikes the next allocation.
 */
#include "base/text.h"
#include "pipeline/capture-exit/weir_exit.h"
#include "pipeline/ims/spool.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORDS_MAX 40
#define NOTICE_BYTES 64

typedef int entry_point(struct xpcb *xpcb);

static void *library;
static const char *exit_name;
static struct phrase fault_point;
static struct phrase fault_effect;
static struct {
    uint16_t length;
    char text[80];
} version;

/* ---- The library finds these before libc's ---- */

/* True if the call is to fail. */
static bool strike(const char *point)
{
    if (strcmp(fault_point.text, point) != 0)
        return false;
    fault_point.text[0] = '\0';
    errno = EIO;
    if (strcmp(fault_effect.text, "fail") == 0)
        return true;
    return raise(strcmp(fault_effect.text, "kill") == 0 ? SIGKILL : SIGSTOP) != 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    const bool tears = offset >= SPOOL_HEADER_BYTES && strcmp(fault_point.text, "write") == 0;

    if (size == NOTICE_BYTES && strike("mark"))
        return -1;

    const ssize_t done = pwrite64(fd, data, tears ? size / 2 : size, offset);
    return tears && strike("write") ? -1 : done;
}

int fdatasync(int fd)
{
    return strike("sync") ? -1 : (int)syscall(SYS_fdatasync, fd);
}

int rename(const char *from, const char *to)
{
    return strike("rename") ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

/* As under systemd's SystemCallFilter=~@privileged. */
int fchown(UNUSED int fd, UNUSED uid_t owner, UNUSED gid_t group)
{
    errno = EPERM;
    return -1;
}

void *reallocarray(void *old, size_t count, size_t size)
{
    return strike("memory") ? NULL : realloc(old, count * size);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* ---- Calls ---- */

static void enter(const char *suffix, struct xpcb *xpcb)
{
    char name[32];

    snprintf(name, sizeof name, "%s%s", exit_name, suffix);
    memcpy(xpcb->eyecatcher, "XPCB", sizeof xpcb->eyecatcher);
    memcpy(xpcb->version, "01", sizeof xpcb->version);

    const int code = ((entry_point *)dlsym(library, name))(xpcb);
    ASSERT(code == xpcb->exit_return_code);
    dprintf(STDOUT_FILENO, "%d %d\n", code, xpcb->exit_reason_code);
}

static void pad(char *to, size_t size, const char *text)
{
    memset(to, ' ', size);
    memcpy(to, text, strnlen(text, size));
}

/* In place. */
static struct span from_hex(char *word)
{
    const size_t size = strlen(word) / 2;
    uint64_t byte;

    for (size_t i = 0; i < size; i++) {
        ASSERT(text_to_number(span_of(word + 2 * i, 2), 16, &byte));
        word[i] = (char)byte;
    }
    return span_of(size > 0 ? word : NULL, size);
}

static const struct xsdb *describe(struct xsdb *xsdb, const char *segment, char *hex)
{
    const struct span bytes = from_hex(hex);

    *xsdb = (struct xsdb){"XSDB", (uint16_t)bytes.size, .segment_ptr = bytes.data};
    pad(xsdb->segment_name, sizeof xsdb->segment_name, segment);
    return bytes.size > 0 ? xsdb : NULL;
}

static void call(char *const *words, size_t count)
{
    enum { FUNCTION = 1, PHYSICAL, DATABASE, SEGMENT, KEY, DATA, BEFORE, PATH };
    struct xsdb xsdbs[WORDS_MAX];

    ASSERT(count >= PATH);

    const struct span key = from_hex(words[KEY]);
    struct xpcb xpcb = {
        .conc_key_length = (uint16_t)key.size,
        .conc_key_ptr = key.data,
        .dbd_version_ptr = version.length > 0 ? &version : NULL,
        .data_xsdb_ptr = describe(&xsdbs[DATA], words[SEGMENT], words[DATA]),
        .before_xsdb_ptr = describe(&xsdbs[BEFORE], words[SEGMENT], words[BEFORE]),
    };
    const struct xsdb **link = &xpcb.path_xsdb_ptr;

    pad(xpcb.call_function, sizeof xpcb.call_function, words[FUNCTION]);
    pad(xpcb.physical_function, sizeof xpcb.physical_function, words[PHYSICAL]);
    pad(xpcb.database_name, sizeof xpcb.database_name, words[DATABASE]);
    pad(xpcb.segment_name, sizeof xpcb.segment_name, words[SEGMENT]);
    for (size_t i = PATH; i + 1 < count; i += 2) {
        *link = describe(&xsdbs[i], words[i], words[i + 1]);
        link = &xsdbs[i].next_ptr;
    }
    enter("", &xpcb);
}

/* ---- Scripts ---- */

static void *run_script(void *path);

static void run_threads(char *const *paths, size_t count)
{
    pthread_t threads[WORDS_MAX];

    for (size_t i = 0; i < count; i++)
        ASSERT(pthread_create(&threads[i], NULL, run_script, paths[i]) == 0);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void run_child(char *path)
{
    const pid_t child = fork();
    int status;

    if (child == 0) {
        run_script(path);
        _exit(EXIT_SUCCESS);
    }
    ASSERT(waitpid(child, &status, 0) == child && status == 0);
}

static void print_descriptors(void)
{
    int count = 0;

    for (int fd = 0; fd < 100; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    dprintf(STDOUT_FILENO, "%d open\n", count);
}

static void obey(char *const *words, size_t count)
{
    const char *const verb = words[0];
    const char *const operand = count > 1 ? words[1] : "";
    struct xpcb xpcb = {.sets_rols_token = (uint32_t)strtoul(operand, NULL, 10)};

    if (strcmp(verb, "call") == 0)
        call(words, count);
    else if (strcmp(verb, "commit") == 0)
        enter("_COMMIT", &xpcb);
    else if (strcmp(verb, "abort") == 0)
        enter("_ABORT", &xpcb);
    else if (strcmp(verb, "sets") == 0)
        enter("_SETS", &xpcb);
    else if (strcmp(verb, "rols") == 0)
        enter("_ROLS", &xpcb);
    else if (strcmp(verb, "version") == 0)
        version.length = (uint16_t)snprintf(version.text, sizeof version.text, "%s", operand);
    else if (strcmp(verb, "descriptors") == 0)
        print_descriptors();
    else if (strcmp(verb, "fork") == 0 && count == 2)
        run_child(words[1]);
    else if (strcmp(verb, "threads") == 0)
        run_threads(words + 1, count - 1);
    else {
        ASSERT(strcmp(verb, "fault") == 0 && count == 3);
        snprintf(fault_point.text, sizeof fault_point.text, "%s", operand);
        snprintf(fault_effect.text, sizeof fault_effect.text, "%s", words[2]);
    }
}

/* From standard input if `path` is NULL. */
static void *run_script(void *path)
{
    FILE *const script = path != NULL ? fopen(path, "re") : stdin;
    char *line = NULL;
    size_t capacity = 0;

    ASSERT(script != NULL);
    while (getline(&line, &capacity, script) > 0) {
        char *words[WORDS_MAX];
        char *rest = line;
        size_t count = 0;

        while (count < WORDS_MAX && (words[count] = strtok_r(NULL, " \n", &rest)) != NULL)
            count++;
        if (count > 0)
            obey(words, count);
    }
    free(line);
    fclose(script);
    return NULL;
}

int main(int argc, char **argv)
{
    ASSERT(argc == 3);
    library = dlopen(argv[1], RTLD_NOW);
    exit_name = argv[2];
    ASSERT(library != NULL);
    run_script(NULL);
    return EXIT_SUCCESS;
}
