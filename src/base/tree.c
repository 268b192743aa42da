#include "base/tree.h"

#include "base/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/* Closes `folder`, and opens its child. */
static int descend(int folder, struct reader child, bool create)
{
    char *name = must_copy(child);
    int next = -1;

    if (strcmp(name, "..") == 0)
        errno = EINVAL;
    else if (!create || mkdirat(folder, name, 0777) == 0 || errno == EEXIST)
        next = openat(folder, name, FOLDER_FLAGS | O_NOFOLLOW);
    int cause = errno;
    free(name);
    close(folder);
    errno = cause;
    return next;
}

static int open_parent(const char *root, const char *path, bool create)
{
    struct reader rest = reader_of_text(path), name;
    int folder = open(root, FOLDER_FLAGS);

    while (folder >= 0 && reader_until(&rest, '/', &name))
        folder = descend(folder, name, create);
    return folder;
}

static bool failed(const char *action, const char *path, struct error *error)
{
    if (errno != ELOOP && errno != ENOTDIR)
        return error_set_errno(error, "cannot %s %s", action, path);
    error_set(error, "cannot %s %s: it is a link, or lies behind one or behind a file", action, path);
    return error_fix(error, "a link could lead out of the project: put a real file or folder in its place");
}

enum tree_kind tree_kind(const char *root, const char *path)
{
    int parent = open_parent(root, path, false);
    enum tree_kind kind;
    struct stat status;

    if (parent < 0 || fstatat(parent, path_last_name(path), &status, AT_SYMLINK_NOFOLLOW) != 0)
        kind = errno == ENOENT ? TREE_MISSING : TREE_OTHER;
    else if (S_ISREG(status.st_mode))
        kind = TREE_FILE;
    else
        kind = S_ISDIR(status.st_mode) ? TREE_FOLDER : TREE_OTHER;
    file_close(&parent);
    return kind;
}

enum file_status tree_read(const char *root, const char *path, size_t limit, struct buffer *out, mode_t *mode,
                           struct error *error)
{
    int parent = open_parent(root, path, false);
    int fd = parent < 0 ? -1 : openat(parent, path_last_name(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    enum file_status result = fd < 0 && errno == ENOENT ? FILE_MISSING : FILE_FAILED;
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0) {
        failed("read", path, error);
    } else if (!S_ISREG(status.st_mode)) {
        error_set(error, "%s is not a regular file", path);
    } else if (file_read_fd(fd, path, limit, out, error)) {
        *mode = status.st_mode & 0777;
        result = FILE_OK;
    }
    file_close(&fd);
    file_close(&parent);
    return result;
}

bool tree_write(const char *root, const char *path, struct reader bytes, mode_t mode, struct error *error)
{
    char *temporary = must_format(".snigate-new-%ld", (long)getpid());
    int parent = open_parent(root, path, true);
    int fd = parent < 0 ? -1 : openat(parent, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = fd >= 0 && fchmod(fd, mode) == 0 && file_write_all(fd, bytes) && fsync(fd) == 0 &&
                   renameat(parent, temporary, parent, path_last_name(path)) == 0;

    if (!written)
        failed("write", path, error);
    if (!written && fd >= 0)
        unlinkat(parent, temporary, 0);
    file_close(&fd);
    file_close(&parent);
    free(temporary);
    return written;
}

static bool remove_entry(const char *root, const char *path, int flags)
{
    int parent = open_parent(root, path, false);
    bool removed = parent >= 0 && unlinkat(parent, path_last_name(path), flags) == 0;
    int cause = errno;

    file_close(&parent);
    errno = cause;
    return removed;
}

bool tree_remove(const char *root, const char *path, struct error *error)
{
    if (!remove_entry(root, path, 0) && errno != ENOENT)
        return failed("remove", path, error);

    char *folder = must_copy(reader_of_text(path));
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if (!remove_entry(root, folder, AT_REMOVEDIR))
            break;
    }
    free(folder);
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void tree_list(const char *root, const char *folder, struct string_list *names)
{
    char *inside = must_format("%s%s.", folder, *folder ? "/" : "");
    int fd = open_parent(root, inside, false);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);

    free(inside);
    if (!listing) {
        file_close(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            string_list_add(names, entry->d_name);
    closedir(listing);
    if (names->count > 0)
        qsort(names->items, names->count, sizeof *names->items, compare_names);
}

char *path_join(const char *folder, const char *path)
{
    struct reader rest = reader_of_text(path), name;
    struct buffer joined = {0};
    bool inside = path[0] != '/';

    buffer_add_text(&joined, folder);
    while (inside && reader_field(&rest, '/', &name)) {
        if (reader_equals(name, "..")) {
            size_t kept = joined.length - strlen(path_last_name(buffer_text(&joined)));

            inside = joined.length > 0;
            buffer_truncate(&joined, kept > 0 ? kept - 1 : 0);
        } else if (name.length > 0 && !reader_equals(name, ".")) {
            buffer_printf(&joined, "%s%.*s", joined.length > 0 ? "/" : "", READER_PRINTF(name));
        }
    }
    must_be_whole(&joined);
    char *result = inside ? must_copy(buffer_reader(&joined)) : NULL;
    buffer_free(&joined);
    return result;
}

char *path_folder(const char *path)
{
    const char *slash = strrchr(path, '/');

    return must_copy(reader_of(path, slash ? (size_t)(slash - path) : 0));
}

char *path_from(const char *folder, const char *path)
{
    char *common = must_copy(reader_of_text(folder));
    struct buffer way = {0};

    while (*common && !path_is_within(path, common)) {
        char *slash = strrchr(common, '/');

        *(slash ? slash : common) = '\0';
        buffer_add_text(&way, way.length > 0 ? "/.." : "..");
    }
    must_be_whole(&way);

    const char *rest = path + strlen(common);
    char *result = must_format("%s%s%s", way.length > 0 ? way.data : ".", *rest && *rest != '/' ? "/" : "", rest);
    buffer_free(&way);
    free(common);
    return result;
}
