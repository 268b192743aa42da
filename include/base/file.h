/* Whole files, read under a limit and written atomically. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/stat.h>
#include <sys/types.h>

/* `snigate run` holds the place of a protected file that does not exist with a folder of this mode, a stand-in.
 * file_read takes one for a missing file, and file_replace removes it. */
#define FILE_STAND_IN_MODE 01700

enum file_status {
    FILE_OK,
    FILE_MISSING,
    FILE_FAILED,
};

bool file_is_stand_in(const struct stat *status);
/* Appends a regular file to `out`. The error is set unless the result is FILE_OK. */
MUST_USE enum file_status file_read(const char *path, size_t limit, struct buffer *out, struct error *error);
/* Appends all that `fd` gives. `name` is for messages. */
MUST_USE bool file_read_fd(int fd, const char *name, size_t limit, struct buffer *out, struct error *error);
/* Leaves errno set on failure. */
MUST_USE bool file_write_all(int fd, struct reader bytes);
/* A crash leaves the old file or the new one. A link at `path` is replaced, never followed. */
MUST_USE bool file_replace(const char *path, struct reader bytes, mode_t mode, struct error *error);
/* Like mkdir -p. */
MUST_USE bool file_make_folders(const char *path, mode_t mode, struct error *error);
/* Closes `*fd` if it is open, and sets it to -1. */
void file_close(int *fd);
/* Whether `path` is `folder` or lies below it, by their text alone. */
bool path_is_within(const char *path, const char *folder);
