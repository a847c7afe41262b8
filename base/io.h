/* io.h - the seam that all file I/O passes: a table of operations that a test can replace.
 *
 * Each operation returns what its system call does, or the negated errno. Short transfers and
 * EINTR are passed up; file.h and writer.h deal with them, and are what other code calls.
 */
#pragma once

#include "base/compiler.h"

#include <sys/stat.h>
#include <sys/types.h>

/* As an offset: wherever the descriptor is now, for pipes and terminals. */
#define IO_CURRENT UINT64_MAX

struct io_write {
    int fd;
    const uint8_t *data;
    size_t size;
    uint64_t offset;
    ssize_t result;
};

/* Writes that run behind the back of the one thread that owns the queue. */
struct io_queue {
    void (*submit)(struct io_queue *q, struct io_write *write);
    /* Waits for any submitted write, and returns it with its result set. */
    struct io_write *(*complete)(struct io_queue *q);
    void (*destroy)(struct io_queue *q);
};

struct io_operations {
    int (*open)(const char *path, int flags, mode_t mode);
    int (*close)(int fd);
    ssize_t (*read)(int fd, void *data, size_t size, uint64_t offset);
    ssize_t (*write)(int fd, const void *data, size_t size, uint64_t offset);
    int (*sync)(int fd);
    int (*truncate)(int fd, uint64_t size);
    int (*status)(int fd, struct stat *status);
    int (*rename)(const char *from, const char *to);
    int (*unlink)(const char *path);
    int (*make_folder)(const char *path, mode_t mode);
    struct io_queue *(*create_queue)(unsigned depth);
};

/* The back end in use. Replace it only before any thread starts. */
extern const struct io_operations *io;

/* Through io_uring; NULL where the kernel or a container forbids that. */
struct io_queue *io_uring_queue_create(unsigned depth);
