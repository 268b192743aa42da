#include "state/logfile.h"

#include "base/file.h"
#include "base/timestamp.h"
#include "state/logreader.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A crash or a full disk can leave half a line, which must not swallow the next one. */
static bool end_last_line(int fd, off_t size)
{
    char last = '\n';

    if (size > 0 && pread(fd, &last, 1, size - 1) < 0)
        return false;
    /* On a full disk the gate still starts, and counts the lines that it loses. */
    return last == '\n' || write(fd, "\n", 1) == 1 || errno == ENOSPC;
}

static bool prepare(int fd, const char *path, struct error *error)
{
    struct stat status;

    if (fstat(fd, &status) != 0)
        return error_set_errno(error, "cannot open the log %s", path);
    if (S_ISCHR(status.st_mode))
        return true;
    if (!S_ISREG(status.st_mode)) {
        error_set(error, "the log %s is not a regular file", path);
        return error_fix(error, "name a file, or \"-\" for standard output");
    }
    if (((status.st_mode & 0777) != 0600 && fchmod(fd, 0600) != 0) || !end_last_line(fd, status.st_size))
        return error_set_errno(error, "cannot prepare the log %s", path);
    return true;
}

int logfile_open(const char *path, struct error *error)
{
    /* Where a workload can write, it could leave a link to a file that the user's shell runs. */
    int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY, 0600);

    if (fd < 0 && errno == ELOOP) {
        error_set(error, "the log %s is a symbolic link", path);
        error_fix(error, "name the file itself, or \"-\" for standard output");
    } else if (fd < 0) {
        error_set_errno(error, "cannot open the log %s", path);
        error_fix(error, "name a file in a folder that exists and that you can write to");
    } else if (!prepare(fd, path, error)) {
        file_close(&fd);
    }
    return fd;
}

/* The next form of PATH.kept. */
struct keeper {
    struct buffer lines, kind;
    json_t *kinds; /* a set */
    int64_t oldest_ms;
};

static void consider(struct keeper *keeper, const struct logline *line)
{
    static const enum log_field telling[] = {LOG_VERDICT, LOG_HOST, LOG_PORT, LOG_REASON};

    if ((line->verdict != LOG_VERDICT_DENY && line->verdict != LOG_VERDICT_WOULD_DENY) ||
        line->time_ms < keeper->oldest_ms || keeper->lines.length + line->text.length >= LOGFILE_KEPT_MAX)
        return;
    buffer_clear(&keeper->kind);
    for (size_t i = 0; i < COUNT_OF(telling); i++) {
        buffer_add_reader(&keeper->kind, line->fields[telling[i]]);
        buffer_add_byte(&keeper->kind, '\n');
    }
    if (json_object_get(keeper->kinds, buffer_text(&keeper->kind)))
        return;
    keeper->lines.failed |=
        keeper->kind.failed || json_object_set_new_nocheck(keeper->kinds, buffer_text(&keeper->kind), json_null()) != 0;
    buffer_add_reader(&keeper->lines, line->text);
    buffer_add_byte(&keeper->lines, '\n');
}

static bool consider_file(struct keeper *keeper, const char *path, struct error *error)
{
    struct logstream stream;
    struct logline line;
    bool read = logstream_open(&stream, path, error);

    while (read && logstream_next(&stream, &line))
        consider(keeper, &line);
    if (read && (stream.failure || keeper->lines.failed)) {
        errno = stream.failure ? stream.failure : ENOMEM;
        read = error_set_errno(error, "cannot read the log %s", path);
    }
    logstream_close(&stream);
    return read;
}

static bool keep_first_refusals(const char *path, struct error *error)
{
    struct log_path kept = log_part_path(path, LOG_PART_KEPT), old = log_part_path(path, LOG_PART_OLD);
    struct keeper keeper = {.kinds = json_object(), .oldest_ms = timestamp_now() - LOGFILE_KEPT_DAYS * DAY_MS};
    bool done = consider_file(&keeper, kept.text, error) && consider_file(&keeper, old.text, error);

    if (done && (keeper.lines.length > 0 || access(kept.text, F_OK) == 0))
        done = file_replace(kept.text, buffer_reader(&keeper.lines), 0600, error);
    json_decref(keeper.kinds);
    buffer_free(&keeper.kind);
    buffer_free(&keeper.lines);
    return done;
}

static bool rotate_if_full(int fd, const char *path, struct error *error)
{
    struct stat status;

    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || (uint64_t)status.st_size < LOGFILE_SIZE_MAX)
        return true;
    log_lock(fd, LOCK_EX);
    /* Another gate may have got there first. */
    if (!log_is_at(fd, path))
        return true;
    if (!keep_first_refusals(path, error))
        return false;
    return !log_is_at(fd, path) || rename(path, log_part_path(path, LOG_PART_OLD).text) == 0 ||
           error_set_errno(error, "cannot rotate the log %s", path);
}

bool logfile_rotate(const char *path, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);

    if (fd < 0)
        return errno == ENOENT || error_set_errno(error, "cannot rotate the log %s", path);
    bool done = rotate_if_full(fd, path, error);
    close(fd);
    return done;
}
