/* The streams that a gate holds under `ask`, as `watch` puts them to the user: one target at a time, oldest first. */
#pragma once

#include "base/memory.h"
#include "base/target.h"
#include "base/terminal.h"
#include "state/project.h"

#include <jansson.h>

struct question {
    json_t *id;
    struct target target;
    struct buffer origin; /* who asks, and by which rule; safe to show */
};

/* Zeroed, it is empty. */
struct questions {
    struct question *items;
    size_t count;
};

/* Takes note of an "ask" or a "settled" event, and returns false for any other line. */
bool questions_update(struct questions *questions, struct reader line);
/* There must be a question. */
void questions_prompt(const struct questions *questions, struct buffer *out, const struct palette *palette);
/* If the key is an answer, settles the first question and all others about its target. Appends the lines to send
 * to the gate, and what to tell the user. */
void questions_answer(struct questions *questions, char key, const struct project *project, struct buffer *requests,
                      struct string_list *remarks);
void questions_free(struct questions *questions);
