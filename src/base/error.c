#include "base/error.h"

#include "base/escape.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Formats into a copy first, since the arguments may point into the error itself. */
__attribute__((format(printf, 3, 0))) static void write_part(char *part, const char *suffix, const char *format,
                                                             va_list arguments)
{
    struct error copy;

    vsnprintf(copy.message, sizeof copy.message, format, arguments);
    strncat(copy.message, suffix, sizeof copy.message - strlen(copy.message) - 1);
    memcpy(part, copy.message, strlen(copy.message) + 1);
}

bool error_set(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_part(error->message, "", format, arguments);
    va_end(arguments);
    error->fix[0] = '\0';
    return false;
}

bool error_set_errno(struct error *error, const char *format, ...)
{
    int cause = errno;
    char suffix[128];
    va_list arguments;

    snprintf(suffix, sizeof suffix, ": %s", strerror(cause));
    va_start(arguments, format);
    write_part(error->message, suffix, format, arguments);
    va_end(arguments);
    error->fix[0] = '\0';
    errno = cause;
    return false;
}

bool error_fix(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_part(error->fix, "", format, arguments);
    va_end(arguments);
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_part(error->message, error->message, format, arguments);
    va_end(arguments);
    return false;
}

void error_print(const char *program, const struct error *error)
{
    struct reader fix = reader_of_text(error->fix), line;
    struct buffer out = {0};

    escape_display(&out, reader_of_text(error->message));
    while (reader_field(&fix, '\n', &line)) {
        buffer_add_text(&out, "\n  ");
        escape_display(&out, line);
    }
    fflush(stdout);
    fprintf(stderr, "%s: %s\n", program, out.failed ? "out of memory" : buffer_text(&out));
    buffer_free(&out);
}
