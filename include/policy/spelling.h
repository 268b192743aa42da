/* Guesses which known word a misspelt one stands for. */
#pragma once

#include "base/reader.h"

/* Set `typed` and leave the rest zero. */
struct guess {
    struct reader typed;
    const char *best; /* NULL while no word is close enough */
    size_t distance;
};

void guess_consider(struct guess *guess, const char *known);
