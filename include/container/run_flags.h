/* The options of `docker run`, as a command line or a dev container's runArgs has them. */
#pragma once

#include "base/memory.h"

struct run_flag {
    const char *name;   /* with its dashes; the long form, where it matters to us */
    const char *value;  /* NULL for a switch */
    size_t first, last; /* the words that it came from */
};

struct run_flags {
    struct run_flag *items;
    size_t count;
    size_t operands; /* the first word that is no option: the image */
    struct string_list strings;
};

void run_flags_parse(struct run_flags *flags, const struct string_list *words);
void run_flags_free(struct run_flags *flags);

bool run_flag_is(const struct run_flag *flag, const char *name);
/* Whether it concerns the network namespace, and so belongs on the container that holds it. */
bool run_flag_is_for_sidecar(const struct run_flag *flag);
void run_flag_add_to(struct string_list *words, const struct run_flag *flag);
/* Engines take a capability in any case, with or without CAP_. */
bool capability_is(const char *given, const char *name);
