/* The one format of stored state: a line "snigate KIND VERSION", then fields "NAME LENGTH:BYTES\n".
 * A value may hold any bytes, as paths and policy files do, and a reader can skip it without looking at it. */
#pragma once

#include "base/file.h"

#define RECORD_VERSION 1
#define RECORD_SIZE_MAX (512 * MIB)

struct record {
    struct reader mapping;
    struct reader fields; /* already checked, so record_next reads them to their end */
};

struct record_field {
    struct reader name, value;
};

/* Maps the file. Its fields stay valid until record_close, even if the file is replaced. */
MUST_USE enum file_status record_open(struct record *record, const char *path, const char *kind, struct error *error);
void record_close(struct record *record);
/* Gives back the memory that reading it took. Its fields stay valid. */
void record_release_pages(const struct record *record);
/* Checks a whole record, and gives its fields. */
MUST_USE bool record_parse(struct reader bytes, const char *kind, struct reader *fields, struct error *error);
MUST_USE bool record_next(struct reader *fields, struct record_field *field);
/* The first value of that name, or an empty one. */
struct reader record_get(const struct record *record, const char *name);

void record_begin(struct buffer *out, const char *kind);
void record_add(struct buffer *out, const char *name, struct reader value);
/* Ends the record, writes it atomically with mode 0600, and frees the buffer. */
MUST_USE bool record_save(struct buffer *out, const char *path, struct error *error);
