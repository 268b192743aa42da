/* The agents: how each names its tools, takes an answer and is told of a hook. */
#pragma once

#include "hook/judge.h"

#include <jansson.h>

#define HOOK_INPUT_MAX (64 * MIB)

enum tool_kind {
    TOOL_SHELL,
    TOOL_PATCH,
    TOOL_FETCH,
    TOOL_PROMPT, /* it fetches each URL in a text */
    /* The rest take paths. */
    TOOL_READ,
    TOOL_WRITE,
    TOOL_LIST,   /* names in a folder */
    TOOL_SEARCH, /* contents below a folder */
    TOOL_GLOBS,  /* contents of the files that some patterns match */
};

struct tool {
    const char *name;
    enum tool_kind kind;
    const char *field;        /* of its input */
    const char *folder_field; /* where it runs, if it can say */
    bool optional;            /* without the field, it is a tool like any other */
    bool guesses_path;
};

struct agent {
    const char *name;
    const char *event;
    const struct tool *tools; /* ends with an empty entry */
    bool can_ask, decodes_paths;
    /* What to print for a call that is not blocked, or NULL. `input` is NULL unless it was rewritten. */
    json_t *(*reply)(enum answer answer, const char *reason, json_t *input);
    const char *project_variable; /* names the folder it started in, if it runs hooks elsewhere */

    /* Its folder of settings is $home_variable/below_variable, or else ~/home_folder. */
    const char *home_variable, *below_variable, *home_folder;
    const char *project_folder;
    const char *files[4]; /* that can switch the hook off; it is installed in the first */
    bool uses_plugin, reads_comments;
    const char *next_step;
};

/* Ends with an empty entry. */
extern const struct agent agents[];

const struct agent *agent_find(const char *name);
/* The folder of the user's settings, or NULL without a home. The caller frees it. */
MUST_USE char *agent_home(const struct agent *agent);

/* Takes a decision to whoever can write the log. */
typedef void hook_relay(struct reader decision);

/* Judges the call on standard input, logs the decision, answers, and returns the exit status. `relay` may be NULL. */
int hook_answer(const struct agent *agent, hook_relay *relay);
/* Judges one call, as it stands in the agent's message. */
MUST_USE bool hook_judge_call(struct judge *judge, const struct agent *agent, const json_t *message,
                              struct error *error);
/* Adds the hook to the user's settings, and prints what it did. */
MUST_USE bool hook_install(const struct agent *agent, struct error *error);
