#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool too_large(const char *name, size_t limit, struct error *error)
{
    error_set(error, "%s is larger than the limit of %zu KiB", name, limit / KIB);
    return error_fix(error, "check that it is the file you meant, or make it smaller");
}

bool file_read_fd(int fd, const char *name, size_t limit, struct buffer *out, struct error *error)
{
    size_t start = out->length, chunk = 4 * KIB;
    struct stat status;

    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
        if ((uint64_t)status.st_size > limit)
            return too_large(name, limit, error);
        chunk += (size_t)status.st_size;
    }
    for (;;) {
        char *room = buffer_reserve(out, chunk);
        ssize_t count = room ? read(fd, room, chunk) : -1;

        if (count < 0 && errno == EINTR && room)
            continue;
        if (count < 0)
            return error_set_errno(error, "cannot read %s", name);
        buffer_commit(out, (size_t)count);
        if (count == 0)
            return true;
        if (out->length - start > limit)
            return too_large(name, limit, error);
        chunk = 4 * KIB - 1;
    }
}

bool file_is_stand_in(const struct stat *status)
{
    return S_ISDIR(status->st_mode) && (status->st_mode & 01777) == FILE_STAND_IN_MODE;
}

enum file_status file_read(const char *path, size_t limit, struct buffer *out, struct error *error)
{
    /* Without O_NONBLOCK, a FIFO put in a file's place would hang us. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status = {0};
    bool read;

    if (fd < 0) {
        error_set_errno(error, "cannot read %s", path);
        return errno == ENOENT || errno == ENOTDIR ? FILE_MISSING : FILE_FAILED;
    }
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        read = error_set(error, "%s is not a regular file", path);
    else
        read = file_read_fd(fd, path, limit, out, error);
    close(fd);
    if (file_is_stand_in(&status)) {
        error_set(error, "cannot read %s: %s", path, strerror(ENOENT));
        return FILE_MISSING;
    }
    return read ? FILE_OK : FILE_FAILED;
}

bool file_write_all(int fd, struct reader bytes)
{
    while (!reader_done(&bytes)) {
        ssize_t count = write(fd, bytes.data, bytes.length);

        if (count < 0 ? errno != EINTR : !reader_skip(&bytes, (size_t)count))
            return false;
    }
    return true;
}

static bool move_into_place(const char *temporary, const char *path)
{
    struct stat status;

    if (lstat(path, &status) == 0 && file_is_stand_in(&status) && rmdir(path) != 0)
        return false;
    return rename(temporary, path) == 0;
}

bool file_replace(const char *path, struct reader bytes, mode_t mode, struct error *error)
{
    char temporary[PATH_MAX];

    if (snprintf(temporary, sizeof temporary, "%s.new-XXXXXX", path) >= (int)sizeof temporary)
        return error_set(error, "cannot write %s: the path is too long", path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return error_set_errno(error, "cannot write %s", path);

    bool written =
        fchmod(fd, mode) == 0 && file_write_all(fd, bytes) && fsync(fd) == 0 && move_into_place(temporary, path);
    if (!written) {
        error_set_errno(error, "cannot write %s", path);
        unlink(temporary);
    }
    close(fd);
    return written;
}

bool file_make_folders(const char *path, mode_t mode, struct error *error)
{
    char partial[PATH_MAX];
    size_t length = strlen(path);

    if (length >= sizeof partial)
        return error_set(error, "cannot create %s: the path is too long", path);
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return true;
    for (size_t end = 1; end <= length; end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        snprintf(partial, sizeof partial, "%.*s", (int)end, path);
        if (mkdir(partial, mode) != 0 && errno != EEXIST)
            return error_set_errno(error, "cannot create %s", partial);
    }
    return true;
}

void file_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

bool path_is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);

    return length > 0 && strncmp(path, folder, length) == 0 &&
           (path[length] == '\0' || path[length] == '/' || folder[length - 1] == '/');
}
