#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static _Noreturn void out_of_memory(void)
{
    fputs("snigate: out of memory\n", stderr);
    _exit(EXIT_USAGE);
}

void *must_allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);

    if (!memory)
        out_of_memory();
    return memory;
}

void *must_resize(void *array, size_t count, size_t size)
{
    size_t bytes;

    if (__builtin_mul_overflow(count, size, &bytes))
        out_of_memory();
    array = realloc(array, bytes ? bytes : 1);
    if (!array)
        out_of_memory();
    return array;
}

void *must_grow(void *array, size_t count, size_t size)
{
    bool full = (count & (count - 1)) == 0;

    return full ? must_resize(array, count ? count * 2 : 1, size) : array;
}

char *must_copy(struct reader text)
{
    char *copy = must_allocate(text.length + 1, 1);

    if (text.length > 0)
        memcpy(copy, text.data, text.length);
    return copy;
}

char *must_format(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        out_of_memory();
    return text;
}

void must_have_succeeded(bool allocated)
{
    if (!allocated)
        out_of_memory();
}

void must_be_whole(const struct buffer *buffer)
{
    must_have_succeeded(!buffer->failed);
}

const char *string_list_keep(struct string_list *list, char *text)
{
    if (text) {
        list->items = must_grow(list->items, list->count, sizeof *list->items);
        list->items[list->count++] = text;
    }
    return text;
}

void string_list_add(struct string_list *list, const char *text)
{
    string_list_keep(list, must_copy(reader_of_text(text)));
}

bool string_list_has(const struct string_list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

void string_list_free(struct string_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct string_list){0};
}
