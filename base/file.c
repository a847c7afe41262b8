#include "base/file.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define LOAD_STEP_BYTES (64 * KIB)

static const struct {
    int flags;
    mode_t permissions;
    const char *action;
} modes[] = {
    [FILE_READ] = {O_RDONLY, 0, "open the file"},
    [FILE_OVERWRITE] = {O_WRONLY | O_CREAT | O_TRUNC, 0640, "create the file"},
    [FILE_CREATE] = {O_RDWR | O_CREAT | O_EXCL, 0640, "create the file"},
    [FILE_UPDATE] = {O_RDWR, 0, "open the file for writing"},
    [FILE_DIRECT] = {O_WRONLY | O_DIRECT, 0, "open the file for writing"},
    [FILE_PRIVATE] = {O_RDWR | O_CREAT, 0600, "open the file for writing"},
    [FILE_TEMPORARY] = {O_RDWR | O_TMPFILE | O_EXCL, 0600, "create a temporary file"},
};

static bool check(int result, const char *path, const char *action, struct error *err)
{
    return result >= 0 || error_errno(err, -result, path, action);
}

/* Network file systems let a signal interrupt any call. An interrupted sync has lost nothing. */
static int open_patiently(const char *path, int flags, mode_t permissions)
{
    int fd;

    do
        fd = io->open(path, flags, permissions);
    while (fd == -EINTR);
    return fd;
}

static int sync_patiently(int fd)
{
    int result;

    do
        result = io->sync(fd);
    while (result == -EINTR);
    return result;
}

static bool open_standard(struct file *f, int fd, const char *name, struct error *err)
{
    const int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

    if (copy < 0)
        return error_errno(err, errno, name, "use it");
    *f = (struct file){.path = memory_text(name), .fd = copy};
    return true;
}

bool file_open(struct file *f, const char *path, enum file_mode mode, struct error *err)
{
    struct stat status;

    *f = (struct file){0};
    if (strcmp(path, "-") == 0 && mode == FILE_READ)
        return open_standard(f, STDIN_FILENO, "standard input", err);
    if (strcmp(path, "-") == 0 && mode == FILE_OVERWRITE)
        return open_standard(f, STDOUT_FILENO, "standard output", err);

    const int fd = open_patiently(path, modes[mode].flags, modes[mode].permissions);
    if (!check(fd, path, modes[mode].action, err))
        return false;
    if (!check(io->status(fd, &status), path, modes[mode].action, err)) {
        (void)io->close(fd);
        return false;
    }
    *f = (struct file){.path = memory_text(path), .fd = fd, .seekable = S_ISREG(status.st_mode)};
    return true;
}

void file_close(struct file *f)
{
    if (file_is_open(f))
        (void)io->close(f->fd);
    free(f->path);
    *f = (struct file){0};
}

/* A pipe inherited from another program may be non-blocking. */
static bool worth_retrying(const struct file *f, ssize_t result, short events)
{
    if (result == -EAGAIN)
        (void)poll(&(struct pollfd){.fd = f->fd, .events = events}, 1, -1);
    return result == -EAGAIN || result == -EINTR;
}

bool file_read(const struct file *f, uint64_t offset, void *data, size_t size, size_t *got,
               struct error *err)
{
    for (*got = 0; *got < size;) {
        const ssize_t result = io->read(f->fd, (uint8_t *)data + *got, size - *got,
                                        offset == IO_CURRENT ? offset : offset + *got);

        if (worth_retrying(f, result, POLLIN))
            continue;
        if (result < 0)
            return error_errno(err, (int)-result, f->path, "read");
        *got += (size_t)result;
        if (result == 0 || offset == IO_CURRENT)
            break;
    }
    return true;
}

bool file_write(const struct file *f, uint64_t offset, struct span bytes, struct error *err)
{
    for (size_t done = 0; done < bytes.size;) {
        const ssize_t result = io->write(f->fd, bytes.data + done, bytes.size - done,
                                         offset == IO_CURRENT ? offset : offset + done);

        if (worth_retrying(f, result, POLLOUT))
            continue;
        if (result <= 0)
            return error_errno(err, result < 0 ? (int)-result : ENOSPC, f->path, "write");
        done += (size_t)result;
    }
    return true;
}

bool file_sync(const struct file *f, struct error *err)
{
    return check(sync_patiently(f->fd), f->path, "sync", err);
}

bool file_truncate(const struct file *f, uint64_t size, struct error *err)
{
    int result;

    do
        result = io->truncate(f->fd, size);
    while (result == -EINTR);
    return check(result, f->path, "set the length", err);
}

bool file_size(const struct file *f, uint64_t *size, struct error *err)
{
    struct stat status;

    if (!check(io->status(f->fd, &status), f->path, "find the length", err))
        return false;
    *size = (uint64_t)status.st_size;
    return true;
}

bool file_load(const char *path, size_t limit_bytes, struct buffer *to, struct error *err)
{
    const size_t start = to->size;
    size_t got = 1;
    struct file f;
    bool ok = file_open(&f, path, FILE_READ, err);

    while (ok && got > 0) {
        ok = file_read(&f, IO_CURRENT, buffer_reserve(to, LOAD_STEP_BYTES), LOAD_STEP_BYTES, &got,
                       err);
        to->size += got;
        if (ok && to->size - start > limit_bytes)
            ok = error_set(err, ERROR_INPUT, where_file(f.path), "Check that it is the right file.",
                           "the file is over the limit of %s", text_size(limit_bytes).text);
    }
    file_close(&f);
    return ok;
}

bool file_replace(const char *path, struct span contents, struct error *err)
{
    /* Not just .new: beside a cab, that may well be the user's next version. */
    char *const aside = memory_printf("%s.weir.new", path);
    char *const folder = path_folder(path);
    struct file f = {0};
    const bool ok = path_remove(aside, err) && file_open(&f, aside, FILE_PRIVATE, err) &&
                    file_write(&f, 0, contents, err) && file_sync(&f, err) &&
                    path_rename(aside, path, err) && folder_sync(folder, err);

    file_close(&f);
    free(folder);
    free(aside);
    return ok;
}

enum path_kind path_kind(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return errno == ENOENT || errno == ENOTDIR ? PATH_MISSING : PATH_OTHER;
    if (S_ISDIR(status.st_mode))
        return PATH_FOLDER;
    return S_ISREG(status.st_mode) ? PATH_FILE : PATH_OTHER;
}

bool file_status_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_at(const struct stat *status, const char *path)
{
    struct stat other;

    return stat(path, &other) == 0 && file_status_same(status, &other);
}

bool path_same(const char *a, const char *b)
{
    struct stat status;

    return stat(a, &status) == 0 && is_at(&status, b);
}

bool path_is_input(const char *path, const char *input)
{
    struct stat status;

    return (strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(input, &status)) == 0 &&
           is_at(&status, path);
}

bool path_rename(const char *from, const char *to, struct error *err)
{
    return check(io->rename(from, to), from, "rename", err);
}

bool path_remove(const char *path, struct error *err)
{
    const int result = io->unlink(path);

    return result == -ENOENT || check(result, path, "remove", err);
}

char *path_join(const char *folder, const char *name)
{
    if (name[0] == '/' || folder[0] == '\0' || strcmp(folder, ".") == 0)
        return memory_text(name);
    return memory_printf("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
}

char *path_folder(const char *path)
{
    size_t length = strlen(path);

    while (length > 1 && path[length - 1] == '/')
        length--;
    while (length > 0 && path[length - 1] != '/')
        length--;
    while (length > 1 && path[length - 1] == '/')
        length--;
    return length > 0 ? memory_printf("%.*s", (int)length, path) : memory_text(".");
}

const char *path_base(const char *path)
{
    const char *const slash = strrchr(path, '/');

    return slash != NULL ? slash + 1 : path;
}

static bool sync_path(const char *path, int flags, const char *action, struct error *err)
{
    const int fd = open_patiently(path, O_RDONLY | flags, 0);

    if (!check(fd, path, action, err))
        return false;

    const bool ok = check(sync_patiently(fd), path, action, err);
    (void)io->close(fd);
    return ok;
}

bool path_sync(const char *path, struct error *err)
{
    return sync_path(path, 0, "sync", err);
}

bool folder_sync(const char *path, struct error *err)
{
    return sync_path(path, O_DIRECTORY, "sync the folder", err);
}

/* A run may have died between making the folder and syncing its name. That cannot be so where
 * Weir may not read the parent, or its file system is not one to write on. */
static bool adopt_folder(const char *parent, struct error *err)
{
    struct error why;

    if (folder_sync(parent, &why) || why.system_code == EACCES || why.system_code == EROFS ||
        why.system_code == EINVAL)
        return true;
    *err = why;
    return false;
}

static bool make_folder(const char *path, const char *parent, struct error *err)
{
    const enum path_kind above = path_kind(parent);

    if ((above == PATH_MISSING || above == PATH_FOLDER) && !folder_create(parent, err))
        return false;

    const int result = io->make_folder(path, 0750);
    const bool raced = result == -EEXIST && path_kind(path) == PATH_FOLDER;
    return (raced || check(result, path, "create the folder", err)) && folder_sync(parent, err);
}

bool folder_create(const char *path, struct error *err)
{
    char *const parent = path_folder(path);
    const bool ok =
        path_kind(path) == PATH_FOLDER ? adopt_folder(parent, err) : make_folder(path, parent, err);

    free(parent);
    return ok;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

bool folder_list(const char *path, path_list *names, struct error *err)
{
    struct dirent **entries;
    const int count = scandir(path, &entries, is_visible, alphasort);

    if (count < 0)
        return error_errno(err, errno, path, "list the folder");
    for (int i = 0; i < count; i++) {
        *LIST_ADD(names) = memory_text(entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return true;
}

void path_list_free(path_list *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        free(paths->items[i]);
    free(paths->items);
    *paths = (path_list){0};
}
