/* Edits JSON as text, so that comments, order, spacing and numbers stay as their writer left them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>

/* Reads an object, which may have comments. Blank text is an empty object. An error starts with "LINE: ". */
MUST_USE json_t *json_text_load(struct reader text, struct error *error);
/* The line of the first comment, or 0. */
unsigned json_text_comment_line(struct reader text);
/* Appends `text`, which json_text_load takes, with `item` added to the array at .outer.inner. Makes what is missing. */
MUST_USE bool json_text_append(struct buffer *out, struct reader text, const char *outer, const char *inner,
                               json_t *item, struct error *error);
