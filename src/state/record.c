#include "state/record.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Without it, a file cut between two fields would pass for a whole one. */
#define LAST_LINE "end\n"

static bool is_name_byte(uint8_t byte)
{
    return (byte >= 'a' && byte <= 'z') || byte == '-';
}

bool record_next(struct reader *fields, struct record_field *field)
{
    struct reader rest = *fields, digits;
    uint64_t length;

    field->name = reader_while(&rest, is_name_byte);
    if (reader_done(&field->name) || !reader_accept(&rest, " ") || !reader_until(&rest, ':', &digits) ||
        !reader_decimal(digits, RECORD_SIZE_MAX, &length) || !reader_take(&rest, (size_t)length, &field->value) ||
        !reader_accept(&rest, "\n"))
        return false;
    *fields = rest;
    return true;
}

static bool damaged(struct error *error)
{
    error_set(error, "the file is damaged");
    return error_fix(error, "remove it, and run the command again");
}

bool record_parse(struct reader bytes, const char *kind, struct reader *fields, struct error *error)
{
    struct record_field field;
    struct reader digits;
    uint64_t version;

    if (!reader_accept(&bytes, "snigate ") || !reader_accept(&bytes, kind) || !reader_accept(&bytes, " ") ||
        !reader_until(&bytes, '\n', &digits) || !reader_decimal(digits, UINT32_MAX, &version) || version == 0)
        return damaged(error);
    if (version > RECORD_VERSION) {
        error_set(error, "a later snigate wrote this file, in format %u", (unsigned)version);
        return error_fix(error, "upgrade snigate");
    }
    struct reader start = bytes;
    while (record_next(&bytes, &field))
        continue;
    *fields = reader_consumed(start, bytes);
    return reader_equals(bytes, LAST_LINE) || damaged(error);
}

static bool map(struct record *record, int fd, const char *kind, struct error *error)
{
    struct stat status;

    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return damaged(error);
    void *mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapping == MAP_FAILED)
        return error_set_errno(error, "cannot read it");
    record->mapping = reader_of(mapping, (size_t)status.st_size);
    return record_parse(record->mapping, kind, &record->fields, error);
}

enum file_status record_open(struct record *record, const char *path, const char *kind, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    *record = (struct record){0};
    if (fd < 0) {
        error_set_errno(error, "cannot read %s", path);
        return errno == ENOENT || errno == ENOTDIR ? FILE_MISSING : FILE_FAILED;
    }
    bool mapped = map(record, fd, kind, error);
    close(fd);
    if (mapped)
        return FILE_OK;
    record_close(record);
    error_prefix(error, "%s: ", path);
    return FILE_FAILED;
}

void record_close(struct record *record)
{
    if (record->mapping.data)
        munmap((void *)record->mapping.data, record->mapping.length);
    *record = (struct record){0};
}

void record_release_pages(const struct record *record)
{
    if (record->mapping.length > MIB)
        madvise((void *)record->mapping.data, record->mapping.length, MADV_DONTNEED);
}

struct reader record_get(const struct record *record, const char *name)
{
    struct record_field field;

    for (struct reader fields = record->fields; record_next(&fields, &field);)
        if (reader_equals(field.name, name))
            return field.value;
    return reader_of_text("");
}

void record_begin(struct buffer *out, const char *kind)
{
    buffer_printf(out, "snigate %s %d\n", kind, RECORD_VERSION);
}

void record_add(struct buffer *out, const char *name, struct reader value)
{
    buffer_printf(out, "%s %zu:", name, value.length);
    buffer_add_reader(out, value);
    buffer_add_byte(out, '\n');
}

bool record_save(struct buffer *out, const char *path, struct error *error)
{
    buffer_add_text(out, LAST_LINE);
    bool saved = out->failed ? error_set(error, "cannot write %s: out of memory", path)
                             : file_replace(path, buffer_reader(out), 0600, error);

    buffer_free(out);
    return saved;
}
