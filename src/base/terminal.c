#include "base/terminal.h"

#include "base/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const struct palette *terminal_palette(int fd)
{
    static const struct palette plain = {"", "", "", "", "", "", ""};
    static const struct palette coloured = {"\033[31m", "\033[32m", "\033[33m", "\033[36m",
                                            "\033[1m",  "\033[2m",  "\033[0m"};
    const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");

    if (!isatty(fd) || (no_colour && *no_colour) || (term && strcmp(term, "dumb") == 0))
        return &plain;
    return &coloured;
}

bool terminal_is_interactive(void)
{
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

bool terminal_confirm(const char *question)
{
    char line[64];

    if (!terminal_is_interactive())
        return false;
    fflush(stdout);
    fprintf(stderr, "%s [y/N] ", question);
    if (!fgets(line, sizeof line, stdin))
        return false;
    struct reader answer = reader_trimmed(reader_of_text(line));
    return reader_equals_nocase(answer, "y") || reader_equals_nocase(answer, "yes");
}
