/* The back end of plain system calls. */
#include "base/io.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct plain_queue {
    struct io_queue queue;
    size_t done_count;
    struct io_write *done[];
};

static ssize_t or_errno(ssize_t result)
{
    return result < 0 ? -errno : result;
}

static int plain_open(const char *path, int flags, mode_t mode)
{
    return (int)or_errno(open(path, flags | O_CLOEXEC | O_NOCTTY, mode));
}

static int plain_close(int fd)
{
    return (int)or_errno(close(fd));
}

static ssize_t plain_read(int fd, void *data, size_t size, uint64_t offset)
{
    return or_errno(offset == IO_CURRENT ? read(fd, data, size)
                                         : pread(fd, data, size, (off_t)offset));
}

static ssize_t plain_write(int fd, const void *data, size_t size, uint64_t offset)
{
    return or_errno(offset == IO_CURRENT ? write(fd, data, size)
                                         : pwrite(fd, data, size, (off_t)offset));
}

static int plain_sync(int fd)
{
    struct stat status;
    const bool is_folder = fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);

    /* The manual promises a folder's entries only of fsync(). */
    return (int)or_errno(is_folder ? fsync(fd) : fdatasync(fd));
}

static int plain_truncate(int fd, uint64_t size)
{
    return (int)or_errno(ftruncate(fd, (off_t)size));
}

static int plain_status(int fd, struct stat *status)
{
    return (int)or_errno(fstat(fd, status));
}

static int plain_rename(const char *from, const char *to)
{
    return (int)or_errno(rename(from, to));
}

static int plain_unlink(const char *path)
{
    return (int)or_errno(remove(path));
}

static int plain_make_folder(const char *path, mode_t mode)
{
    return (int)or_errno(mkdir(path, mode));
}

static void plain_submit(struct io_queue *q, struct io_write *write)
{
    struct plain_queue *const plain = (struct plain_queue *)q;

    write->result = io->write(write->fd, write->data, write->size, write->offset);
    plain->done[plain->done_count++] = write;
}

static struct io_write *plain_complete(struct io_queue *q)
{
    struct plain_queue *const plain = (struct plain_queue *)q;

    ASSERT(plain->done_count > 0);
    return plain->done[--plain->done_count];
}

static void plain_destroy(struct io_queue *q)
{
    free(q);
}

/* Through `io->write`, at the moment of submission. */
static struct io_queue *plain_queue_create(unsigned depth)
{
    struct plain_queue *const plain =
        memory_zeroed(1, sizeof *plain + depth * sizeof(struct io_write *));

    plain->queue = (struct io_queue){plain_submit, plain_complete, plain_destroy};
    return &plain->queue;
}

static struct io_queue *create_best_queue(unsigned depth)
{
    struct io_queue *const uring = io_uring_queue_create(depth);

    return uring != NULL ? uring : plain_queue_create(depth);
}

static const struct io_operations system_operations = {
    .open = plain_open,
    .close = plain_close,
    .read = plain_read,
    .write = plain_write,
    .sync = plain_sync,
    .truncate = plain_truncate,
    .status = plain_status,
    .rename = plain_rename,
    .unlink = plain_unlink,
    .make_folder = plain_make_folder,
    .create_queue = create_best_queue,
};

const struct io_operations *io = &system_operations;
