/* Where a YAML policy holds one list, and the mappings around it, in bytes. Edits are planned from this. */
#pragma once

#include "base/error.h"
#include "base/reader.h"

enum node_form {
    NODE_MISSING,
    NODE_NULL,
    NODE_BLOCK, /* a mapping or a list, as its level demands; likewise the next */
    NODE_FLOW,
    NODE_PLAIN, /* a list in one string; likewise the next two */
    NODE_QUOTED,
    NODE_LINES,
};

enum node_level {
    LEVEL_ROOT,
    LEVEL_SECTION,
    LEVEL_LIST,
    LEVEL_COUNT,
};

struct node {
    enum node_form form;
    size_t count; /* of keys, items or words */
    size_t start;
    size_t opening_end; /* past "[" or "{"; in a block, on the line of its first entry; past the whole of a scalar */
    size_t content_end; /* past its last entry */
    size_t end;
};

struct outline {
    struct node nodes[LEVEL_COUNT];
    bool has_item;
};

/* Finds the list `key` of the `proxy:` section, and whether it holds `item` in any spelling. */
MUST_USE bool outline_read(struct outline *outline, const char *path, struct reader text, const char *key,
                           const char *item, struct error *error);
