/* The difference between two texts, line by line, for a person to read. */
#pragma once

#include "base/buffer.h"
#include "base/terminal.h"

struct diff_counts {
    size_t added, removed;
};

/* Appends a heading with the file's name, and every changed line with its number and a few lines around it, all
 * escaped for a terminal. A NULL side is a file that does not exist. Appends nothing if the sides are the same. */
struct diff_counts diff_format(struct buffer *out, const struct palette *palette, const char *name,
                               const struct reader *before, const struct reader *after);
