/* Watches with dnotify: inotify has a limit that editors use up, and takes milliseconds to close. */
#include "sandbox/linux.h"

#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t folder_length(const struct layout_entry *entry)
{
    return (size_t)(path_last_name(entry->place->path) - entry->place->path);
}

static bool needs_keeping(const struct layout_entry *entry)
{
    return entry->guarded && (entry->type || entry->place->absence != ABSENT_IGNORE || entry->view == VIEW_HIDDEN);
}

static int already_watched(const struct mount_keeper *keeper, size_t index)
{
    const struct layout_entry *entries = keeper->layout->entries;
    size_t length = folder_length(&entries[index]);

    for (size_t i = index; i-- > 0;)
        if (keeper->folders[i] >= 0 && folder_length(&entries[i]) == length &&
            strncmp(entries[i].place->path, entries[index].place->path, length) == 0)
            return keeper->folders[i];
    return -1;
}

static bool watch(const struct layout_entry *entry, int *fd, struct error *error)
{
    char *folder = must_copy(reader_of(entry->place->path, folder_length(entry)));

    *fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool watched = *fd >= 0 ? fcntl(*fd, F_NOTIFY, DN_CREATE | DN_RENAME | DN_MULTISHOT) == 0
                            : errno == ENOENT || errno == ENOTDIR || errno == EACCES;
    if (!watched) {
        error_set_errno(error, "cannot watch %s", folder);
        error_fix(error, "the kernel needs CONFIG_DNOTIFY, and the sysctl fs.dir-notify-enable set to 1");
    }
    free(folder);
    return watched;
}

bool mount_keeper_start(struct mount_keeper *keeper, const struct layout *layout, struct error *error)
{
    *keeper = (struct mount_keeper){layout, must_allocate(layout->plan->count, sizeof *keeper->folders)};
    for (size_t i = 0; i < layout->plan->count; i++) {
        bool needed = needs_keeping(&layout->entries[i]);

        keeper->folders[i] = needed ? already_watched(keeper, i) : -1;
        if (needed && keeper->folders[i] < 0 && !watch(&layout->entries[i], &keeper->folders[i], error))
            return false;
    }
    return mount_keeper_check(keeper, error);
}

static bool keep(const struct layout_entry *entry, int folder)
{
    const char *name = path_last_name(entry->place->path);
    struct statx status;

    if (!entry->type && entry->place->absence == ABSENT_SET_ASIDE)
        return true;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status) != 0 ||
        status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return true;
    if (!entry->type && entry->place->absence == ABSENT_FORBID)
        return unlinkat(folder, name, S_ISDIR(status.stx_mode) ? AT_REMOVEDIR : 0) == 0 || errno == ENOENT;
    return mounts_cover(folder, name, entry->view) || errno == ENOENT;
}

bool mount_keeper_check(const struct mount_keeper *keeper, struct error *error)
{
    const struct layout_entry *entries = keeper->layout->entries;

    for (size_t i = 0; i < keeper->layout->plan->count; i++)
        if (keeper->folders[i] >= 0 && !keep(&entries[i], keeper->folders[i]))
            return error_set_errno(error, "the command was ended, since %s changed and cannot be protected again",
                                   entries[i].place->path);
    return true;
}

/* It may be the user's own work, made outside, so nothing is deleted or overwritten. */
static void set_aside(const char *path, int folder)
{
    const char *name = path_last_name(path);
    char aside[NAME_MAX + 1];
    struct error notice;
    struct stat status;

    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? file_is_stand_in(&status) : errno == ENOENT)
        return;
    snprintf(aside, sizeof aside, "%s.unreviewed", name);
    for (unsigned number = 2; fstatat(folder, aside, &status, AT_SYMLINK_NOFOLLOW) == 0; number++)
        snprintf(aside, sizeof aside, "%s.unreviewed-%u", name, number);
    if (renameat(folder, name, folder, aside) == 0) {
        error_set(&notice, "%s appeared during the run, and can name programs to start outside it", path);
        error_fix(&notice, "it is now %s; read it, and to use it: mv %s %s", aside, aside, name);
    } else {
        error_set_errno(&notice, "cannot set aside %s, which appeared during the run", path);
        error_fix(&notice, "it can name programs to start outside the sandbox: read it, or remove it");
    }
    error_print("snigate", &notice);
}

void mount_keeper_finish(const struct mount_keeper *keeper)
{
    for (size_t i = 0; i < keeper->layout->plan->count; i++) {
        const struct layout_entry *entry = &keeper->layout->entries[i];
        enum absence absence = entry->place->absence;

        if (keeper->folders[i] < 0 || entry->type)
            continue;
        if (absence == ABSENT_SET_ASIDE || (absence == ABSENT_FORBID && !keep(entry, keeper->folders[i])))
            set_aside(entry->place->path, keeper->folders[i]);
    }
}
