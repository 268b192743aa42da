/* An error for a person: what went wrong, and how to mend it. The caller owns it, usually on its stack. */
#pragma once

#include "base/common.h"

struct error {
    char message[1024];
    char fix[1024]; /* may be empty, or hold several lines */
};

/* These return false, so that a function can end with `return error_set(...)`. The first two clear the fix. */
PRINTF_LIKE(2) bool error_set(struct error *error, const char *format, ...);
/* Appends ": " and the text of errno. */
PRINTF_LIKE(2) bool error_set_errno(struct error *error, const char *format, ...);
PRINTF_LIKE(2) bool error_fix(struct error *error, const char *format, ...);
/* Puts a place, such as "file:7: ", before the message. */
PRINTF_LIKE(2) bool error_prefix(struct error *error, const char *format, ...);

/* Writes "PROGRAM: message" and the indented fix to standard error, escaped. */
void error_print(const char *program, const struct error *error);
