/* The compiled patterns of a policy's regex rules. Each must match a whole name, within a bounded effort. */
#pragma once

#include "base/error.h"
#include "base/hostname.h"

struct regexes;

enum regex_result {
    REGEX_NO_MATCH,
    REGEX_MATCH,
    REGEX_GAVE_UP,
};

/* Patterns are numbered from 0, as they are added. The first call creates `*regexes`, which the caller frees. */
MUST_USE bool regexes_add(struct regexes **regexes, struct reader pattern, struct error *error);
enum regex_result regexes_match(struct regexes *regexes, size_t index, const struct hostname *name);
void regexes_free(struct regexes *regexes);
