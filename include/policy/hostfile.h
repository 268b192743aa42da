/* Host files, which hold one rule a line, and lists of rules in one string. */
#pragma once

#include "base/reader.h"

#define UTF8_BOM "\xef\xbb\xbf"

struct host_line {
    struct reader rule;    /* may be empty */
    struct reader comment; /* without its # */
    uint32_t number;
};

/* Start with `line` zeroed. Lines end with LF, CRLF or CR. */
MUST_USE bool hostfile_next_line(struct reader *rest, struct host_line *line);
/* Whether the text starts with the byte order mark of UTF-16. */
bool text_is_utf16(struct reader text);
/* The next word of a string that commas or white space divide. */
MUST_USE bool text_next_word(struct reader *rest, struct reader *word);
