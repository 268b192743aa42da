/* What agents do to a path or a URL before they use it. The hook must judge what they will use. */
#pragma once

#include "base/buffer.h"

/* Consumes one character that JavaScript or Rust takes for white space. */
bool spelling_accept_space(struct reader *text);
struct reader spelling_trimmed(struct reader text);
/* As Gemini CLI may read a path: without a leading @ or file://, and with %XX decoded. The caller frees it. */
MUST_USE char *spelling_decoded(const char *path);
