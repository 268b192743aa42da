/* Reads a log's lines, oldest first, in bounded memory. Nothing here exits. */
#pragma once

#include "base/error.h"
#include "state/logline.h"

#include <limits.h>

#define LOG_LINE_MAX (64 * KIB)

enum log_part {
    LOG_PART_KEPT,
    LOG_PART_OLD,
    LOG_PART_CURRENT,
    LOG_PART_COUNT,
};

struct log_path {
    char text[PATH_MAX + sizeof ".kept"];
};

/* One file. */
struct logstream {
    int fd; /* -1 when there is no such file */
    struct buffer bytes;
    size_t used;
    bool drained, skipping;
    int failure;      /* an errno */
    uint64_t damaged; /* lines that were skipped */
};

struct logreader {
    struct log_path path;
    struct logstream parts[LOG_PART_COUNT];
};

struct log_path log_part_path(const char *path, enum log_part part);

/* A missing file reads as an empty one. Close the stream even when this fails. */
MUST_USE bool logstream_open(struct logstream *stream, const char *path, struct error *error);
/* The line lasts until the next call. Returns false at the end, and after a failure. */
MUST_USE bool logstream_next(struct logstream *stream, struct logline *line);
void logstream_close(struct logstream *stream);

/* Opens the three files as they stand at one moment. Close the reader even when this fails. */
MUST_USE bool logreader_open(struct logreader *reader, const char *path, struct error *error);
MUST_USE bool logreader_next(struct logreader *reader, struct logline *line);
/* At the end, lets the reader go on with what was written since, across a rotation too. */
MUST_USE bool logreader_resume(struct logreader *reader, struct error *error);
/* Whether every read so far worked. */
MUST_USE bool logreader_check(const struct logreader *reader, struct error *error);
bool logreader_found_files(const struct logreader *reader);
uint64_t logreader_damaged(const struct logreader *reader);
void logreader_close(struct logreader *reader);

/* Whether `fd` is still the file at `path`. */
bool log_is_at(int fd, const char *path);
/* Like flock, but gives up after a few seconds: a workload that can read the log can lock it too. */
bool log_lock(int fd, int operation);
