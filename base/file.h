/* file.h - files and folders through the I/O seam, with errors that name them.
 *
 * Whatever is created here is readable by its owner's group at most, never by others.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/io.h"
#include "base/memory.h"

enum file_mode {
    FILE_READ,      /* "-" is standard input. */
    FILE_OVERWRITE, /* Output: created or emptied. "-" is standard output. */
    FILE_CREATE,    /* Output that must not exist yet. */
    FILE_UPDATE,    /* Must exist; read and written. */
    FILE_DIRECT,    /* Must exist; written past the page cache, in aligned pieces. */
    FILE_PRIVATE,   /* State: created if missing, read and written, by its owner alone. */
    FILE_TEMPORARY, /* The path is a folder; the file has no name, and goes when it is closed. */
};

/* Zero is a closed file. */
struct file {
    char *path;
    int fd;
    bool seekable; /* A regular file, opened by name. Others take IO_CURRENT as their offset. */
};

static inline bool file_is_open(const struct file *f)
{
    return f->path != NULL;
}

MUST_USE bool file_open(struct file *f, const char *path, enum file_mode mode, struct error *err);
/* Accepts a closed file. Write errors show in file_sync(), which is what vouches for data. */
void file_close(struct file *f);

/* At an offset, `*got` is less than `size` only at the end of the file. At IO_CURRENT it is what
 * one read gives, and 0 at the end. */
MUST_USE bool file_read(const struct file *f, uint64_t offset, void *data, size_t size, size_t *got,
                        struct error *err);
MUST_USE bool file_write(const struct file *f, uint64_t offset, struct span bytes,
                         struct error *err);
/* After a failure Linux may drop the pages and let the next sync succeed: never try again. */
MUST_USE bool file_sync(const struct file *f, struct error *err);
MUST_USE bool file_truncate(const struct file *f, uint64_t size, struct error *err);
MUST_USE bool file_size(const struct file *f, uint64_t *size, struct error *err);
bool file_status_same(const struct stat *a, const struct stat *b); /* They are of one file. */

/* Appends a whole file to `to`, refusing one that is longer than the limit. */
MUST_USE bool file_load(const char *path, size_t limit_bytes, struct buffer *to, struct error *err);
/* Atomically and durably gives a private file new contents. */
MUST_USE bool file_replace(const char *path, struct span contents, struct error *err);

enum path_kind { PATH_MISSING, PATH_FILE, PATH_FOLDER, PATH_OTHER };

enum path_kind path_kind(const char *path);   /* Follows links. */
bool path_same(const char *a, const char *b); /* Both exist, and are one file or folder. */
bool path_is_input(const char *path, const char *input); /* The same, where `input` may be "-". */
MUST_USE bool path_rename(const char *from, const char *to, struct error *err);
MUST_USE bool path_remove(const char *path, struct error *err); /* A missing one is no fault. */
/* Makes what others have written to a file durable. */
MUST_USE bool path_sync(const char *path, struct error *err);
/* These return new strings. Joining to an absolute `name` gives that name. */
char *path_join(const char *folder, const char *name);
char *path_folder(const char *path);
const char *path_base(const char *path);

typedef LIST(char *) path_list;

/* Creates the folder and any above it. It is then durable, whoever made it. */
MUST_USE bool folder_create(const char *path, struct error *err);
/* Makes the creations, renames and removals in a folder durable. */
MUST_USE bool folder_sync(const char *path, struct error *err);
/* Appends the names in a folder, in byte order, but for those that start with a dot. */
MUST_USE bool folder_list(const char *path, path_list *names, struct error *err);
void path_list_free(path_list *paths);
