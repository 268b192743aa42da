#include "policy/spelling.h"

#include <ctype.h>
#include <string.h>

#define WORD_MAX 40

/* Levenshtein's distance, without regard to case. */
static size_t edit_distance(struct reader typed, const char *known)
{
    size_t row[WORD_MAX + 1];

    for (size_t i = 0; i <= typed.length; i++)
        row[i] = i;
    for (; *known; known++) {
        size_t diagonal = row[0]++;

        for (size_t i = 1; i <= typed.length; i++) {
            size_t replaced = diagonal + (tolower(typed.data[i - 1]) != *known);

            diagonal = row[i];
            row[i] = smaller_of(replaced, smaller_of(row[i], row[i - 1]) + 1);
        }
    }
    return row[typed.length];
}

void guess_consider(struct guess *guess, const char *known)
{
    if (guess->typed.length > WORD_MAX)
        return;

    size_t distance = edit_distance(guess->typed, known);
    if (distance <= 1 + strlen(known) / 4 && (!guess->best || distance < guess->distance)) {
        guess->best = known;
        guess->distance = distance;
    }
}
