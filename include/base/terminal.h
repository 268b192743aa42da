/* Colour and questions, for output that may or may not be a terminal. */
#pragma once

#include "base/common.h"

/* Escape sequences, or empty strings when colour is not wanted. */
struct palette {
    const char *red, *green, *yellow, *cyan, *bold, *dim, *reset;
};

/* Coloured when `fd` is a terminal, unless NO_COLOR is set or TERM is "dumb". */
const struct palette *terminal_palette(int fd);
/* Whether a person is there to answer a question. */
bool terminal_is_interactive(void);
/* Asks on standard error. Anything but a yes, or no terminal, is a no. */
MUST_USE bool terminal_confirm(const char *question);
