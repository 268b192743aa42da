#include "cli/console.h"

#include "base/memory.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

void console_open(struct console *console, bool wants_keys)
{
    *console = (struct console){.palette = terminal_palette(STDOUT_FILENO)};
    if (!wants_keys || !isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &console->saved) != 0)
        return;

    struct termios raw = console->saved;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    /* Suspended, we would still count as somebody who can be asked. */
    raw.c_cc[VSUSP] = raw.c_cc[VQUIT] = _POSIX_VDISABLE;
    console->takes_keys = tcsetattr(STDIN_FILENO, TCSAFLUSH, &raw) == 0;
}

static void erase_prompt(struct console *console)
{
    if (console->prompt_rows > 1)
        printf("\033[%zuA", console->prompt_rows - 1);
    if (console->prompt_rows > 0)
        fputs("\r\033[J", stdout);
    console->prompt_rows = 0;
}

void console_close(struct console *console)
{
    erase_prompt(console);
    fflush(stdout);
    if (console->takes_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &console->saved);
}

void console_print(struct console *console, const struct buffer *lines)
{
    must_be_whole(lines);
    erase_prompt(console);
    fputs(buffer_text(lines), stdout);
}

/* Colours take no room. */
static size_t width_of(struct reader line)
{
    struct reader text, colour;
    size_t width = 0;

    while (reader_field(&line, '\033', &text)) {
        width += text.length;
        if (!reader_until(&line, 'm', &colour))
            break;
    }
    return width;
}

void console_prompt(struct console *console, const struct buffer *prompt)
{
    struct reader rest = buffer_reader(prompt), line;
    struct winsize size;

    if (!console->takes_keys)
        return;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0)
        size.ws_col = 80;
    console_print(console, prompt);
    while (reader_field(&rest, '\n', &line))
        console->prompt_rows += width_of(line) > 0 ? (width_of(line) + size.ws_col - 1) / size.ws_col : 1;
}

void console_drop_keys(const struct console *console)
{
    if (console->takes_keys)
        tcflush(STDIN_FILENO, TCIFLUSH);
}
