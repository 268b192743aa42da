/* Host names. A struct hostname is valid, ASCII and lower case, has no trailing dot, and is no address. */
#pragma once

#include "base/reader.h"

#define HOSTNAME_MAX 253

struct hostname {
    uint8_t length;
    char text[HOSTNAME_MAX + 1];
};

MUST_USE bool hostname_parse(struct hostname *name, struct reader text);
bool hostname_equal(const struct hostname *a, const struct hostname *b);
