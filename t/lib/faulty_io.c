/* The tests' back end of the I/O seam. Linked with the whole program, it makes weir-faulty.
 *
 * WEIR_JOURNAL names a file that receives each call that changes the disk, in the order in which
 * they took effect. From it disk.py works out what a kill or a power cut at any moment leaves.
 *
 * WEIR_FAULT is "CALL NUMBER ERRNO EVERY": that call fails, counting from 1, and so does each
 * EVERYth after it, unless that is 0. An ERRNO of 0 makes a read or a write short, and one of -1
 * kills the process. The call "complete" is the completion of a queued write. The call "move" is an
 * open in the folder of the file that WEIR_MOVED names: it does not fail, but that file is renamed
 * just before it.
 */
#include "base/io.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define DESCRIPTORS_MAX 1024

/* In the machine's byte order. Its data follows it. */
struct entry {
    char event[16];
    int64_t fd;
    uint64_t number;
    uint64_t data_bytes;
};

/* Carries out a write only once it is waited for, which is as late as a kernel can. */
struct late_queue {
    struct io_queue queue;
    struct io_write *in_flight;
};

static struct {
    const char *call;
    uint64_t number;
    int code;
    uint64_t every;
    const char *moved;
    atomic_uint_fast64_t calls_seen;
} fault;

/* `order` guards it. */
static struct {
    bool has_written;
    bool is_owed_error;
} descriptors[DESCRIPTORS_MAX];

static const struct io_operations *real;
static int journal_fd;
static pthread_mutex_t order = PTHREAD_MUTEX_INITIALIZER; /* Spans a call and its entry. */

static void note(const char *event, int fd, uint64_t number, const void *data, size_t size)
{
    struct entry entry = {.fd = fd, .number = number, .data_bytes = size};
    const union {
        const void *given;
        void *base; /* writev() only reads it. */
    } bytes = {data};
    const struct iovec parts[] = {{&entry, sizeof entry}, {bytes.base, size}};

    memcpy(entry.event, event, strlen(event) + 1);
    if (writev(journal_fd, parts, COUNT_OF(parts)) != (ssize_t)(sizeof entry + size))
        abort();
}

static bool strikes(const char *call)
{
    if (strcmp(call, fault.call) != 0)
        return false;

    const uint64_t number = ++fault.calls_seen;
    const bool due = number == fault.number || (number > fault.number && fault.every > 0 &&
                                                (number - fault.number) % fault.every == 0);
    if (due)
        note("fault", -1, number, "", 0);
    if (due && fault.code < 0)
        (void)raise(SIGKILL);
    return due;
}

/* Returns whether the call is to fail. */
static bool begin(const char *call)
{
    pthread_mutex_lock(&order);
    return strikes(call);
}

static int end(int result, const char *event, int fd, uint64_t number, const char *path)
{
    if (result >= 0)
        note(event, fd, number, path, strlen(path));
    pthread_mutex_unlock(&order);
    return result;
}

static void move_if_due(const char *opened)
{
    char name[64];

    if (fault.moved == NULL || strncmp(opened, fault.moved, strcspn(fault.moved, "/") + 1) != 0 ||
        !strikes("move"))
        return;
    snprintf(name, sizeof name, "%s.moved", fault.moved);
    ASSERT(real->rename(fault.moved, name) == 0);
}

static int faulty_open(const char *path, int flags, mode_t mode)
{
    move_if_due(path);

    const int fd = begin("open") ? -fault.code : real->open(path, flags, mode);

    ASSERT(fd < DESCRIPTORS_MAX);
    return end(fd, "open", fd, (unsigned)flags, path);
}

/* Linux frees the descriptor even when it reports an error. */
static int faulty_close(int fd)
{
    const bool fails = begin("close");

    descriptors[fd].has_written = descriptors[fd].is_owed_error = false;

    const int result = end(real->close(fd), "close", fd, 0, "");

    return fails ? -fault.code : result;
}

static ssize_t faulty_read(int fd, void *data, size_t size, uint64_t offset)
{
    if (!strikes("read"))
        return real->read(fd, data, size, offset);
    return fault.code != 0 ? -fault.code : real->read(fd, data, MIN(size, size / 64 + 1), offset);
}

static ssize_t write_as(const char *call, int fd, const void *data, size_t size, uint64_t offset)
{
    const bool fails = begin(call);
    const ssize_t result = fails && fault.code != 0
                               ? -fault.code
                               : real->write(fd, data, fails ? (size + 1) / 2 : size, offset);

    if (result > 0)
        note("write", fd, offset, data, (size_t)result);
    descriptors[fd].has_written = true;
    pthread_mutex_unlock(&order);
    return result;
}

static ssize_t faulty_write(int fd, const void *data, size_t size, uint64_t offset)
{
    return write_as("write", fd, data, size, offset);
}

static void late_submit(struct io_queue *q, struct io_write *write)
{
    struct late_queue *const late = (struct late_queue *)q;

    ASSERT(late->in_flight == NULL); /* So there is no order for completions to be out of. */
    late->in_flight = write;
}

static struct io_write *late_complete(struct io_queue *q)
{
    struct late_queue *const late = (struct late_queue *)q;
    struct io_write *const write = late->in_flight;

    ASSERT(write != NULL);
    write->result = write_as("complete", write->fd, write->data, write->size, write->offset);
    late->in_flight = NULL;
    return write;
}

static void late_destroy(struct io_queue *q)
{
    ASSERT(((struct late_queue *)q)->in_flight == NULL);
    free(q);
}

static struct io_queue *late_queue_create(unsigned depth UNUSED)
{
    struct late_queue *const late = NEW(struct late_queue);

    late->queue = (struct io_queue){late_submit, late_complete, late_destroy};
    return &late->queue;
}

/* Linux reports a failed write-back to every descriptor that wrote to the file, whichever of them
 * met it first: see fsync(2). */
static void owe_error_to_other_writers(int failed_fd)
{
    struct stat failed;
    struct stat other;

    ASSERT(fstat(failed_fd, &failed) == 0);
    for (int fd = 0; fd < DESCRIPTORS_MAX; fd++)
        if (fd != failed_fd && descriptors[fd].has_written && fstat(fd, &other) == 0 &&
            other.st_dev == failed.st_dev && other.st_ino == failed.st_ino)
            descriptors[fd].is_owed_error = true;
}

/* Only the journal's disk can lose power, so the real one is not kept waiting. */
static int faulty_sync(int fd)
{
    const bool fails = begin("sync");
    const int result = fails || descriptors[fd].is_owed_error ? -fault.code : 0;

    descriptors[fd].is_owed_error = false;
    if (fails && result < 0 && result != -EINTR) {
        note("failed_sync", fd, 0, "", 0);
        owe_error_to_other_writers(fd);
    }
    return end(result, "sync", fd, 0, "");
}

static int faulty_truncate(int fd, uint64_t size)
{
    return end(begin("truncate") ? -fault.code : real->truncate(fd, size), "truncate", fd, size,
               "");
}

static int faulty_status(int fd, struct stat *status)
{
    return strikes("status") ? -fault.code : real->status(fd, status);
}

static int faulty_rename(const char *from, const char *to)
{
    const int result = begin("rename") ? -fault.code : real->rename(from, to);

    if (result >= 0)
        note("rename_from", -1, 0, from, strlen(from));
    return end(result, "rename", -1, 0, to);
}

static int faulty_unlink(const char *path)
{
    return end(begin("unlink") ? -fault.code : real->unlink(path), "unlink", -1, 0, path);
}

static int faulty_make_folder(const char *path, mode_t mode)
{
    return end(begin("mkdir") ? -fault.code : real->make_folder(path, mode), "mkdir", -1, 0, path);
}

/* The linker's --wrap gives these names to the one call that memory.c allocates with. */
void *real_allocate(void *old, size_t count, size_t size) __asm__("__real_reallocarray");
void *faulty_allocate(void *old, size_t count, size_t size) __asm__("__wrap_reallocarray");

void *faulty_allocate(void *old, size_t count, size_t size)
{
    return strikes("allocate") ? NULL : real_allocate(old, count, size);
}

__attribute__((constructor)) static void install(void)
{
    static const struct io_operations operations = {
        .open = faulty_open,
        .close = faulty_close,
        .read = faulty_read,
        .write = faulty_write,
        .sync = faulty_sync,
        .truncate = faulty_truncate,
        .status = faulty_status,
        .rename = faulty_rename,
        .unlink = faulty_unlink,
        .make_folder = faulty_make_folder,
        .create_queue = late_queue_create,
    };
    const char *const journal = getenv("WEIR_JOURNAL");
    char *words = getenv("WEIR_FAULT");

    real = io;
    io = &operations;
    if (journal == NULL || words == NULL ||
        (journal_fd = real->open(journal, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600)) < 0)
        abort();
    fault.moved = getenv("WEIR_MOVED");
    fault.call = strsep(&words, " ");
    fault.number = strtoull(words, &words, 10);
    fault.code = (int)strtol(words, &words, 10);
    fault.every = strtoull(words, &words, 10);
}
