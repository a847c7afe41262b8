/* Who may use a site: its owner, and one weir at a time. */
#include "server/agent/site.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define ROOT_UID 0

/* Empty for one that has no account. */
static struct phrase user_name(uid_t user)
{
    struct passwd entry;
    struct passwd *found = NULL;
    struct phrase name = {0};
    char room[1024];

    if (getpwuid_r(user, &entry, room, sizeof room, &found) == 0 && found != NULL)
        snprintf(name.text, sizeof name.text, "%s", found->pw_name);
    return name;
}

bool site_explain_denial(const char *path, struct error *err)
{
    struct stat status;

    if (err->system_code != EACCES || stat(path, &status) != 0 || status.st_uid == geteuid())
        return false;

    const struct phrase owner = user_name(status.st_uid);
    error_hint(err,
               "A cab and its state are private, and this belongs to %s. Run weir as the user "
               "that the server runs as, who must own both.",
               owner.text[0] != '\0' ? owner.text : "another user");
    return false;
}

static uid_t owner_of(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? status.st_uid : ROOT_UID;
}

/* Nothing denies root, but what it wrote would be closed to the site's owner. A cab that is being
 * made is for the owner of its folder, unless that has no account, as with a container's volume. */
static bool check_is_not_root_for_another(const struct site *s, struct error *err)
{
    const bool is_new = path_kind(s->name) == PATH_MISSING;
    const uid_t owner = owner_of(s->state_folder) ?: owner_of(is_new ? "." : s->name);

    if (geteuid() != ROOT_UID || owner == ROOT_UID)
        return true;

    struct phrase name = user_name(owner);
    if (name.text[0] == '\0' && is_new)
        return true;
    if (name.text[0] == '\0')
        snprintf(name.text, sizeof name.text, "'#%ju'", (uintmax_t)owner);
    error_fill(err, ERROR_INPUT, where_file(s->given_path), NULL,
               "the %s belongs to %s, who could not read what root writes there",
               is_new ? "folder" : "site", name.text);
    error_hint(err, "Give the same command as that user: sudo -u %s weir ...", name.text);
    return false;
}

bool site_lock(struct site *s, struct error *err)
{
    const bool is_new = path_kind(s->state_folder) == PATH_MISSING;

    if (!check_is_not_root_for_another(s, err) || !folder_create(s->state_folder, err))
        return false;
    if (is_new && chmod(s->state_folder, S_IRWXU) != 0)
        return error_errno(err, errno, s->state_folder, "make the folder private");
    if (!file_is_open(&s->lock) &&
        !file_open(&s->lock, site_state_path(s, "lock"), FILE_PRIVATE, err))
        return site_explain_denial(s->state_folder, err);
    if (flock(s->lock.fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return error_errno(err, errno, s->lock.path, "lock");
    error_fill(err, ERROR_INPUT, where_file(s->given_path), NULL,
               "the cab is mounted: another weir is running on its state");
    error_hint(err, "End that first, with: weir unmount %s", s->given_path);
    err->system_code = EWOULDBLOCK;
    return false;
}
