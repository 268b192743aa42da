/* Allocation for short-lived commands, which exit with status 2 when memory runs out.
 * The running gate must outlive a failed allocation, so it calls malloc and checks. */
#pragma once

#include "base/buffer.h"

/* Zeroed. */
MUST_USE void *must_allocate(size_t count, size_t size);
MUST_USE void *must_resize(void *array, size_t count, size_t size);
/* Makes room for element number `count` in an array that only ever grew through this function. */
MUST_USE void *must_grow(void *array, size_t count, size_t size);
MUST_USE char *must_copy(struct reader text);
MUST_USE PRINTF_LIKE(1) char *must_format(const char *format, ...);
void must_have_succeeded(bool allocated);
void must_be_whole(const struct buffer *buffer);

/* Owns copies of its strings. A zeroed list is empty. */
struct string_list {
    char **items;
    size_t count;
};

void string_list_add(struct string_list *list, const char *text);
/* Takes over an allocated string, or NULL, and returns it. So a list can own all that a job allocates. */
const char *string_list_keep(struct string_list *list, char *text);
bool string_list_has(const struct string_list *list, const char *text);
void string_list_free(struct string_list *list);
