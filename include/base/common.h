/* Attributes and small macros that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define UNUSED __attribute__((unused))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

enum exit_status {
    EXIT_OK = 0,
    EXIT_REFUSED = 1, /* a refusal or a failure */
    EXIT_USAGE = 2,   /* bad usage or configuration */
};

static inline size_t smaller_of(size_t a, size_t b)
{
    return a < b ? a : b;
}
