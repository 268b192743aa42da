/* Keeps untrusted bytes as text, wherever they are shown. */
#pragma once

#include "base/buffer.h"

/* For a terminal or a page: control bytes, invalid UTF-8 and invisible or reordering characters become \xNN. */
void escape_display(struct buffer *out, struct reader text);
/* A JSON string with its quotes. Invalid UTF-8 becomes U+FFFD. */
void escape_json(struct buffer *out, struct reader text);
/* One word of a POSIX shell line, quoted only if it needs to be. */
void escape_shell(struct buffer *out, const char *word);
