/* `snigate run`: one command behind a gate of its own, and behind the file rules. */
#pragma once

#include "gate/gate.h"
#include "sandbox/access.h"

#define SANDBOX_PUBLISHED_MAX 64
/* The statuses that shells use. */
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

struct published_port {
    uint16_t outside, inside;
};

struct sandbox {
    const struct project *project;
    const struct policy_flags *flags;
    char **command;
    struct access_plan plan;
    struct published_port published[SANDBOX_PUBLISHED_MAX];
    size_t published_count;
    const char *ssh_agent; /* the socket to let through, or NULL */
    char log[PATH_MAX];    /* the policy's setting */
};

/* The platform's own places: its system folders, and what it makes afresh or hides. */
void sandbox_add_places(struct sandbox *sandbox);
/* Whether this process is itself under `snigate run`. */
bool sandbox_is_inside(void);
/* There, hands a hook's decision to that run, which logs it. */
void sandbox_pass_decision(struct reader decision);
/* There, narrows this process to the plan, and becomes the command. Returns only on failure. */
MUST_USE bool sandbox_narrow(const struct sandbox *sandbox, bool keeps_network, struct error *error);
/* Runs the command to its end, and gives its status as waitpid would. The plan must be settled. */
MUST_USE bool sandbox_run(const struct sandbox *sandbox, int *wait_status, struct error *error);
