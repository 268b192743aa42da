#include "state/logreader.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A rotation takes well under a second. */
#define LOCK_WAIT_MS 3000
#define LOCK_STEP_MS 10

struct log_path log_part_path(const char *path, enum log_part part)
{
    static const char *const suffixes[LOG_PART_COUNT] = {".kept", ".1", ""};
    struct log_path out;

    snprintf(out.text, sizeof out.text, "%.*s%s", PATH_MAX, path, suffixes[part]);
    return out;
}

bool log_is_at(int fd, const char *path)
{
    struct stat opened, named;

    return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

bool logstream_open(struct logstream *stream, const char *path, struct error *error)
{
    struct stat status;

    *stream = (struct logstream){.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    if (stream->fd < 0)
        return errno == ENOENT || error_set_errno(error, "cannot read the log %s", path);
    if (fstat(stream->fd, &status) != 0 || !S_ISREG(status.st_mode))
        return error_set(error, "the log %s is not a regular file", path);
    return true;
}

static struct reader unread(const struct logstream *stream)
{
    return reader_of(&buffer_text(&stream->bytes)[stream->used], stream->bytes.length - stream->used);
}

static bool refill(struct logstream *stream)
{
    if (unread(stream).length > LOG_LINE_MAX) {
        stream->used = stream->bytes.length;
        stream->damaged += !stream->skipping;
        stream->skipping = true;
    }
    buffer_drop_front(&stream->bytes, stream->used);
    stream->used = 0;

    char *room = buffer_reserve(&stream->bytes, LOG_LINE_MAX);
    ssize_t count = room ? read(stream->fd, room, LOG_LINE_MAX) : -1;
    if (count < 0)
        stream->failure = room ? errno : ENOMEM;
    else
        buffer_commit(&stream->bytes, (size_t)count);
    return count > 0;
}

static bool is_text(uint8_t byte)
{
    return byte >= ' ';
}

/* A last line that lacks its newline counts if it is whole, and is left for later if it may still be being written. */
static bool take_last_line(struct logstream *stream, struct logline *line)
{
    struct reader text = reader_trimmed(unread(stream)), rest = text;

    if (stream->skipping || reader_done(&text))
        return false;
    bool whole = logline_parse(line, text);
    if (whole || reader_peek(&text) != '{' || reader_while(&rest, is_text).length < text.length) {
        stream->used = stream->bytes.length;
        stream->damaged += !whole;
    }
    return whole;
}

bool logstream_next(struct logstream *stream, struct logline *line)
{
    while (stream->fd >= 0 && !stream->drained) {
        struct reader rest = unread(stream), text;

        if (reader_until(&rest, '\n', &text)) {
            bool is_tail = stream->skipping;

            stream->used += text.length + 1;
            stream->skipping = false;
            if (!is_tail && logline_parse(line, text))
                return true;
            stream->damaged += !is_tail && reader_trimmed(text).length > 0;
        } else if (!refill(stream)) {
            stream->drained = true;
            return take_last_line(stream, line);
        }
    }
    return false;
}

void logstream_close(struct logstream *stream)
{
    file_close(&stream->fd);
    buffer_free(&stream->bytes);
}

static bool open_part(struct logreader *reader, enum log_part part, struct error *error)
{
    logstream_close(&reader->parts[part]);
    return logstream_open(&reader->parts[part], log_part_path(reader->path.text, part).text, error);
}

bool log_lock(int fd, int operation)
{
    for (int waited = 0; flock(fd, operation | LOCK_NB) != 0; waited += LOCK_STEP_MS) {
        if (errno != EWOULDBLOCK || waited >= LOCK_WAIT_MS)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = LOCK_STEP_MS * 1000L * 1000}, NULL);
    }
    return true;
}

bool logreader_open(struct logreader *reader, const char *path, struct error *error)
{
    const int *current = &reader->parts[LOG_PART_CURRENT].fd;

    *reader = (struct logreader){log_part_path(path, LOG_PART_CURRENT), {{.fd = -1}, {.fd = -1}, {.fd = -1}}};
    /* A rotation holds this lock, so the other two files stay put while we do. */
    do {
        if (!open_part(reader, LOG_PART_CURRENT, error))
            return false;
    } while (*current >= 0 && log_lock(*current, LOCK_SH) && !log_is_at(*current, path));

    bool opened = open_part(reader, LOG_PART_OLD, error) && open_part(reader, LOG_PART_KEPT, error);
    if (*current >= 0)
        flock(*current, LOCK_UN);
    return opened;
}

bool logreader_next(struct logreader *reader, struct logline *line)
{
    for (size_t part = 0; part < LOG_PART_COUNT; part++)
        if (logstream_next(&reader->parts[part], line))
            return true;
    return false;
}

/* The current file becomes the old one, which a gate may go on writing to for a moment. */
static bool advance(struct logreader *reader, enum log_part next, struct error *error)
{
    struct logstream *old = &reader->parts[LOG_PART_OLD], *current = &reader->parts[LOG_PART_CURRENT];

    if (current->fd >= 0) {
        logstream_close(old);
        *old = *current;
    }
    return logstream_open(current, log_part_path(reader->path.text, next).text, error);
}

bool logreader_resume(struct logreader *reader, struct error *error)
{
    struct logstream *old = &reader->parts[LOG_PART_OLD], *current = &reader->parts[LOG_PART_CURRENT];
    struct log_path old_path = log_part_path(reader->path.text, LOG_PART_OLD);
    struct stat status;

    old->drained = current->drained = false;
    if (log_is_at(current->fd, reader->path.text)) {
        bool truncated = fstat(current->fd, &status) == 0 && status.st_size < lseek(current->fd, 0, SEEK_CUR);

        return !truncated || open_part(reader, LOG_PART_CURRENT, error);
    }
    /* After two rotations, the file between them has not been read yet. */
    bool missed = access(old_path.text, F_OK) == 0 && !log_is_at(current->fd, old_path.text) &&
                  !log_is_at(old->fd, old_path.text);
    return advance(reader, missed ? LOG_PART_OLD : LOG_PART_CURRENT, error);
}

bool logreader_check(const struct logreader *reader, struct error *error)
{
    for (enum log_part part = 0; part < LOG_PART_COUNT; part++) {
        errno = reader->parts[part].failure;
        if (errno != 0)
            return error_set_errno(error, "cannot read the log %s", log_part_path(reader->path.text, part).text);
    }
    return true;
}

bool logreader_found_files(const struct logreader *reader)
{
    for (size_t part = 0; part < LOG_PART_COUNT; part++)
        if (reader->parts[part].fd >= 0)
            return true;
    return false;
}

uint64_t logreader_damaged(const struct logreader *reader)
{
    uint64_t damaged = 0;

    for (size_t part = 0; part < LOG_PART_COUNT; part++)
        damaged += reader->parts[part].damaged;
    return damaged;
}

void logreader_close(struct logreader *reader)
{
    for (size_t part = 0; part < LOG_PART_COUNT; part++)
        logstream_close(&reader->parts[part]);
}
