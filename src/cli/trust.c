#include "cli/lifecycle.h"

#include "base/terminal.h"
#include "state/approval.h"
#include "state/login.h"

struct trust {
    struct policy_flags flags;
    bool yes, diff, here, forget;
};

static int forget(const struct project *project)
{
    struct error error;

    if (control_has_gates(project, &error)) {
        error_set(&error, "a gate is running for %s", project_label(project));
        error_fix(&error, "first run: snigate stop");
        return cli_fail(EXIT_REFUSED, &error);
    }
    if (!login_remove(project, &error) || !project_forget(project, &error))
        return cli_fail(EXIT_REFUSED, &error);
    say("forgot the approval, the port and the options of %s", project_label(project));
    return EXIT_OK;
}

/* The files that the running gate's flags and variables bring in are the ones that `status` says are waiting. */
static enum approval_outcome review_gate_files(const struct project *project, struct approval_request request,
                                               struct error *error)
{
    struct launch own = {0}, gate = {0};
    enum approval_outcome outcome = APPROVAL_FAILED;

    if (launch_capture(&own, error) && recall_launch(&gate, project, error)) {
        request.flags = &gate.flags;
        request.every_file = false;
        outcome = launch_has_flags(&gate) || launch_has_clearance_variables(&gate)
                      ? approval_review(project, &request, error)
                      : APPROVAL_UNCHANGED;
        launch_apply_variables(&own);
    }
    launch_free(&own);
    launch_free(&gate);
    return outcome;
}

static enum approval_outcome review(const struct project *project, const struct approval_request *request,
                                    bool *approved, struct error *error)
{
    bool names_files = request->flags->config || request->flags->allow_files.count;
    enum approval_outcome outcome = APPROVAL_UNCHANGED;

    if (!names_files && gate_may_be_running(project))
        outcome = review_gate_files(project, *request, error);
    *approved = outcome == APPROVAL_GIVEN;
    if (outcome == APPROVAL_UNCHANGED || outcome == APPROVAL_GIVEN)
        outcome = approval_review(project, request, error);
    *approved = *approved || outcome == APPROVAL_GIVEN;
    return outcome;
}

static int trust_project(const struct project *project, const struct trust *trust, const char *leaves)
{
    struct approval_request request = {&trust->flags,  APPROVAL_ASK,     .every_file = true,
                                       .strict = true, .leaves = leaves, .out = stdout};
    struct error error, reload_error;
    bool approved;

    /* With no terminal, running this command is the yes. */
    if (trust->diff || trust->yes || !terminal_is_interactive())
        request.answer = trust->diff ? APPROVAL_SHOW_ONLY : APPROVAL_YES;

    enum approval_outcome outcome = review(project, &request, &approved, &error);
    if (approved)
        say("approved the policy of %s", project->root);
    else if (outcome == APPROVAL_UNCHANGED)
        say("nothing waits for approval in %s", project->root);
    else if (outcome == APPROVAL_WAITS && !trust->diff)
        say("not approved");
    /* Also with nothing new, in case an earlier run was cut off between its approval and its reload. */
    if ((approved || (outcome == APPROVAL_UNCHANGED && !trust->diff)) &&
        reload_gates(project, &reload_error) == CONTROL_FAILED)
        return cli_fail(EXIT_REFUSED, &reload_error);
    if (outcome == APPROVAL_FAILED)
        return cli_fail(EXIT_USAGE, &error);
    return outcome == APPROVAL_WAITS ? EXIT_REFUSED : EXIT_OK;
}

static int trust_found(struct project *found, void *context)
{
    const struct trust *trust = context;
    struct project own;
    struct error error;

    if (trust->forget)
        return forget(found);
    if (trust->here || (found->nested[0] && project_has_policy_file(found->nested))) {
        if (!project_at(&own, trust->here ? NULL : found->nested, &error))
            return cli_fail(EXIT_USAGE, &error);
        return trust_project(&own, trust,
                             found->root[0] && !path_is_within(found->root, own.root) ? found->root : NULL);
    }
    if (found->root[0])
        return trust_project(found, trust, NULL);
    error_set(&error, "this folder is in no project, and only a project's files need approval");
    error_fix(&error, "a project's folder holds .git, .devcontainer or .snigate.yaml");
    return cli_fail(EXIT_USAGE, &error);
}

static int run(int argc, char **argv)
{
    struct trust trust = {0};
    const struct cli_option options[] = {
        POLICY_OPTIONS(trust.flags),   {"yes", .flag = &trust.yes},       {"diff", .flag = &trust.diff},
        {"here", .flag = &trust.here}, {"forget", .flag = &trust.forget}, {0},
    };

    cli_parse(&command_trust, argc, argv, options, 0, 0);

    int status = each_project(false, trust_found, &trust);
    cli_free_policy_flags(&trust.flags);
    return status;
}

const struct command command_trust = {
    .name = "trust",
    .usage = "[OPTION...]",
    .summary = "show what changed in the project's policy files, approve it, and apply it",
    .options = "  --diff               only show it; exit 1 if a change waits\n"
               "  --yes                do not ask, as when there is no terminal\n"
               "  --config FILE        approve FILE, for use with that option; likewise --allow-file\n"
               "  --here               make this folder a project of its own, though it lies in another\n"
               "  --forget             forget the project: its approval, its port and its root\n",
    .examples = "  snigate trust\n"
                "  snigate trust --diff\n",
    .run = run,
};
