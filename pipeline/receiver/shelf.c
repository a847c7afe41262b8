#include "pipeline/receiver/shelf.h"

#include "base/attribute.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define NUMBER_DIGITS 10
#define SAVED_FOLDER ".saved"
#define SEAL_ATTRIBUTE "seal"

bool shelf_open(struct shelf *s, const char *folder, const char *name, const char *extension,
                struct error *err)
{
    if ((s->folder = realpath(folder, NULL)) == NULL && errno == ENOENT)
        s->folder = memory_text(folder);
    if (s->folder == NULL)
        return error_errno(err, errno, folder, "find the folder");
    s->name = memory_text(name);
    s->extension = memory_text(extension);
    return true;
}

void shelf_close(struct shelf *s)
{
    free(s->extension);
    free(s->name);
    free(s->folder);
    *s = (struct shelf){0};
}

char *shelf_path(const struct shelf *s, uint64_t number, bool attached)
{
    return memory_printf("%s/%s.%0*" PRIu64 ".%s%s", s->folder, s->name, NUMBER_DIGITS, number,
                         s->extension, attached ? ATTACHED_SUFFIX : "");
}

static bool parse_name(const struct shelf *s, const char *file, struct shelf_item *item)
{
    const size_t digits_at = strlen(s->name) + 1;

    if (strlen(file) < digits_at + NUMBER_DIGITS ||
        !text_to_number(span_of(file + digits_at, NUMBER_DIGITS), 10, &item->number))
        return false;
    item->attached = text_ends_with(file, ATTACHED_SUFFIX);

    char *const path = shelf_path(s, item->number, item->attached);
    const bool is_ours = strcmp(path_base(path), file) == 0;
    free(path);
    return is_ours;
}

void shelf_listing_clear(struct shelf_listing *l)
{
    path_list_free(&l->names);
    l->is_read = false;
}

/* The index of the first name that does not sort before this one. */
static size_t find_name(const path_list *names, const char *name)
{
    size_t low = 0;

    for (size_t high = names->count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (strcmp(names->items[middle], name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool shelf_list(const struct shelf *s, shelf_items *items, struct error *err)
{
    struct shelf_listing own = {0};
    struct shelf_listing *const l = s->listing != NULL ? s->listing : &own;
    const bool ok = l->is_read = l->is_read || folder_list(s->folder, &l->names, err);
    char *const prefix = memory_printf("%s.", s->name);

    for (size_t i = find_name(&l->names, prefix);
         i < l->names.count && text_starts_with(l->names.items[i], prefix); i++) {
        struct shelf_item item;

        if (parse_name(s, l->names.items[i], &item))
            *LIST_ADD(items) = item;
    }
    free(prefix);
    shelf_listing_clear(&own);
    return ok;
}

void receiver_seal(const char *path, uint64_t number, struct file_extent extent)
{
    struct buffer seal = {0};

    if (!extent.has_fingerprint)
        return;
    fingerprint_add(&extent.fingerprint, extent.size_bytes - extent.tail.size, extent.tail);
    buffer_add_be64(&seal, number);
    buffer_add_be64(&seal, extent.size_bytes);
    fingerprint_save(extent.fingerprint, &seal);
    attribute_set(path, SEAL_ATTRIBUTE, buffer_span(&seal));
    buffer_free(&seal);
}

static bool check_against(const struct file *f, uint64_t number, struct cursor *seal,
                          struct error *err)
{
    const uint64_t sealed_number = cursor_be64(seal);
    const uint64_t sealed_size = cursor_be64(seal);
    uint64_t size;

    if (sealed_number != number)
        return error_set(err, ERROR_INPUT, where_file(f->path), "Give it its own name back.",
                         "the receiver was written as number %" PRIu64, sealed_number);
    if (!file_size(f, &size, err))
        return false;
    if (size != sealed_size)
        return error_set(err, ERROR_INPUT, where_byte(f->path, MIN(size, sealed_size)),
                         RESTORE_RECEIVER,
                         "the receiver has %" PRIu64 " bytes, but was detached with %" PRIu64, size,
                         sealed_size);
    return fingerprint_check(fingerprint_load(seal), f, size, RESTORE_RECEIVER, err);
}

bool receiver_check_seal(const char *path, uint64_t number, bool *is_sealed, struct error *err)
{
    struct buffer seal = {0};
    struct file f = {0};

    attribute_get(path, SEAL_ATTRIBUTE, &seal);
    *is_sealed = seal.size > 0;

    struct cursor saved = cursor_over(buffer_span(&seal));
    const bool ok = !*is_sealed ||
                    (file_open(&f, path, FILE_READ, err) && check_against(&f, number, &saved, err));
    file_close(&f);
    buffer_free(&seal);
    return ok;
}

static char *mark_path(const char *path)
{
    char *const folder = path_folder(path);
    char *const mark = memory_printf("%s/" SAVED_FOLDER "/%s", folder, path_base(path));

    free(folder);
    return mark;
}

/* A backup job may run as root, and the server must still be able to see and remove its marks. */
static bool create_mark_folder(const char *folder, const char *receiver, struct error *err)
{
    struct stat status;

    if (geteuid() != 0 || path_kind(folder) != PATH_MISSING)
        return folder_create(folder, err);
    return folder_create(folder, err) &&
           ((stat(receiver, &status) == 0 && lchown(folder, status.st_uid, status.st_gid) == 0) ||
            error_errno(err, errno, folder, "give the folder to the receiver's owner"));
}

bool receiver_mark_saved(const char *path, struct error *err)
{
    if (path_kind(path) != PATH_FILE || text_ends_with(path, ATTACHED_SUFFIX))
        return error_set(err, ERROR_INPUT, where_file(path),
                         "Name the receiver as the post-change exit is given it.",
                         "this is not a detached receiver");

    char *const mark = mark_path(path);
    char *const folder = path_folder(mark);
    const bool ok =
        create_mark_folder(folder, path, err) && file_replace(mark, span_of_text(""), err);
    free(folder);
    free(mark);
    return ok;
}

bool receiver_is_saved(const char *path)
{
    char *const mark = mark_path(path);
    const bool saved = path_kind(mark) == PATH_FILE;

    free(mark);
    return saved;
}

bool receiver_detach(const char *attached, const char *detached, struct error *err)
{
    char *const mark = mark_path(detached);
    char *const marks = path_folder(mark);

    /* No consumer could take it before now, however long ago its last change came. */
    (void)utimensat(AT_FDCWD, attached, NULL, 0);

    const bool ok =
        (path_kind(mark) != PATH_FILE || (path_remove(mark, err) && folder_sync(marks, err))) &&
        path_rename(attached, detached, err);
    free(marks);
    free(mark);
    return ok;
}

bool receiver_remove(const char *path, struct error *err)
{
    char *const mark = mark_path(path);
    const bool ok = path_remove(path, err) && path_remove(mark, err);

    free(mark);
    return ok;
}
