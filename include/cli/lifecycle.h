/* What `serve`, `start`, `stop`, `restart`, `reload`, `status` and `trust` share. */
#pragma once

#include "cli/command.h"
#include "state/control.h"
#include "state/launch.h"

/* clang-format off */
#define LAUNCH_OPTIONS(launch) \
    POLICY_OPTIONS((launch).flags), \
    {"listen", .value = &(launch).listen}, \
    {"proxy-listen", .value = &(launch).proxy_listen}, \
    {"log", .value = &(launch).log}
/* clang-format on */
#define LAUNCH_OPTIONS_HELP                                                                                            \
    POLICY_OPTIONS_HELP                                                                                                \
    "  --listen ADDRESS     listen on PORT or HOST:PORT, in place of the project's port or 19287\n"                    \
    "  --proxy-listen ADDR  take proxy requests on PORT or HOST:PORT, in place of 19999; or \"off\"\n"                 \
    "  --log FILE           write the log to FILE\n"
#define YES_HELP "  --yes                approve changes to the project's policy without asking\n"

/* Calls `act` for the working folder's project, or with `all` for every recorded one. Returns the worst status. */
int each_project(bool all, int (*act)(struct project *project, void *context), void *context);

static inline const char *plural(long long count)
{
    return count == 1 ? "" : "s";
}

/* A line on standard output, escaped for a terminal. */
PRINTF_LIKE(1) void say(const char *format, ...);

/* If the working folder holds a policy of its own inside another project, offers to make it a project, and on a yes
 * puts that in `project`. Fails without one, since the outer project's policy may be the wider. */
MUST_USE bool offer_nested_project(struct project *project, const struct policy_flags *flags, bool yes,
                                   struct error *error);
/* Names the files whose change waits, and the way to approve it, on standard error. */
void report_waiting(const struct project *project, const struct string_list *waiting);
/* Compiles the policy in force, to learn that it can be, and what waits. */
MUST_USE bool survey_policy(const struct project *project, const struct launch *launch, struct string_list *waiting,
                            struct error *error);
/* Learns what waits without compiling. It can miss a bad rule far down a long list. `notices` may be NULL. */
MUST_USE bool skim_policy(const struct project *project, const struct launch *launch, struct string_list *waiting,
                          struct string_list *notices, struct error *error);
/* An array in a gate's reply. The caller frees the list. */
MUST_USE struct string_list reply_strings(const json_t *reply, const char *key);
/* The launch of the project's last gate, with its variables put in force; empty if there was none. */
MUST_USE bool recall_launch(struct launch *launch, const struct project *project, struct error *error);
MUST_USE enum control_status ask_status(const struct project *project, bool in_detail, json_t **status,
                                        struct error *error);
/* True also for a gate that cannot be asked, so that whoever goes on to ask it reports why. */
bool gate_may_be_running(const struct project *project);
/* For the forms of a command in which each gate keeps the options that it had. */
MUST_USE bool takes_no_launch(const struct launch *launch, struct error *error);
/* Reloads the project's gates, and says what came of it. */
MUST_USE enum control_status reload_gates(const struct project *project, struct error *error);

/* All that comes before a gate: its variables, approval, the project's record and its port. */
MUST_USE bool gate_prepare(struct project *project, const struct launch *launch, bool yes, struct error *error);
/* Runs the gate in this process. `listening`, which may be NULL, is called once it listens. */
MUST_USE enum exit_status gate_serve(const struct project *project, const struct launch *launch, bool echo,
                                     void (*listening)(void *context), void *context, struct error *error);
/* Tells the project's containers which port its gate is on. */
MUST_USE bool gate_publish(const struct project *project, uint16_t port, struct error *error);

/* Starts the gate in the background, unless one runs; with `replace`, in place of one that runs. Gives the status
 * of the gate that now listens, and says whether this call started it. */
MUST_USE enum exit_status background_start(const struct project *project, const struct launch *launch, bool replace,
                                           json_t **status, bool *started, struct error *error);
MUST_USE enum control_status background_stop(const struct project *project, struct error *error);

/* `start`, or with `replace` `restart`, for one project. */
int start_gate(struct project *project, const struct launch *launch, bool yes, bool replace);
