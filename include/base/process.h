/* Running another program to its end, and finding our own. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <limits.h>

/* What is left zero is inherited. */
struct process_streams {
    const struct buffer *input;
    struct buffer *output, *errors;
};

/* Searches PATH for the first word. Returns the exit status, 128 plus a fatal signal, or -1 with the error set.
 * As with system(3), an interrupt from the terminal is left to the child. */
MUST_USE int process_run(const struct string_list *words, struct process_streams streams, struct error *error);
/* Adds the folders that PATH names. */
void process_search_path(struct string_list *folders);
bool process_is_installed(const char *program);
/* The real path of the running program. */
MUST_USE bool process_own_path(char path[PATH_MAX], struct error *error);
/* From now on, large blocks grow without being copied, and go back to the system when they are freed. */
void process_map_large_blocks(void);
