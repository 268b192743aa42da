/* A terminal that takes single keys, and keeps a prompt below lines that scroll by. */
#pragma once

#include "base/buffer.h"
#include "base/terminal.h"

#include <termios.h>

struct console {
    bool takes_keys; /* false unless both input and output are a terminal; there is then no prompt */
    const struct palette *palette;
    struct termios saved;
    size_t prompt_rows;
};

void console_open(struct console *console, bool wants_keys);
void console_close(struct console *console);
/* These take text that is safe to show. Printing removes the prompt, whose text is ASCII and has no last newline. */
void console_print(struct console *console, const struct buffer *lines);
void console_prompt(struct console *console, const struct buffer *prompt);
/* Forgets keys that were pressed and not yet read. */
void console_drop_keys(const struct console *console);
