/* Adds to a YAML policy, and leaves every other byte of it as it was: comments, order, line ends and a BOM. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends to `after` the text `before`, with `item` at the end of the list `key` of its `proxy:` section. The list and
 * the section are created if need be, and an item that is there already changes nothing. `item` is a rule in canonical
 * form or a preset's name, and `path` is for messages. */
MUST_USE bool edit_add_item(const char *path, struct reader before, const char *key, const char *item,
                            struct buffer *after, struct error *error);
/* Whether the text says `mode: blocklist`, so that its `domains` are refused and its allow rules go under `extra`. */
bool edit_is_blocklist(struct reader text);
