/* Growable bytes, kept NUL-terminated. A zeroed buffer is empty, and its owner frees it.
 * A failed allocation sets `failed` and later additions do nothing, so one check at the end is enough. */
#pragma once

#include "base/reader.h"

#include <stdarg.h>

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
};

void buffer_add(struct buffer *buffer, const void *data, size_t length);
void buffer_add_reader(struct buffer *buffer, struct reader bytes);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_byte(struct buffer *buffer, uint8_t byte);
void buffer_add_decimal(struct buffer *buffer, uint64_t value);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);
__attribute__((format(printf, 2, 0))) void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);

/* Room for `length` more bytes, or NULL. buffer_commit then counts those that were written. */
MUST_USE char *buffer_reserve(struct buffer *buffer, size_t length);
void buffer_commit(struct buffer *buffer, size_t length);

void buffer_drop_front(struct buffer *buffer, size_t length);
void buffer_truncate(struct buffer *buffer, size_t length);
/* Empties the buffer and forgets a failure, but keeps its memory. */
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

struct reader buffer_reader(const struct buffer *buffer);
/* Never NULL. */
const char *buffer_text(const struct buffer *buffer);
