#include "cli/lifecycle.h"

#include "state/approval.h"
#include "state/login.h"

#include <string.h>

struct start {
    struct launch launch;
    bool yes, all, at_login, no_at_login;
    const char *resume;
};

static void announce(const struct project *project, const char *what, const json_t *status)
{
    const char *proxy = control_text(status, "proxy_listen");
    long long rules = control_number(status, "rules");

    say("%s for %s", what, project_label(project));
    say("  %lld rule%s, listening on %s%s%s", rules, plural(rules), control_text(status, "listen"),
        *proxy ? ", proxy on " : "", proxy);
}

/* Success would tell the user that the policy they named is in force. */
static bool runs_as_asked(const struct launch *asked, const struct launch *running, struct error *error)
{
    struct buffer flags = {0};

    if (launch_has_flags(asked) && !launch_same_flags(asked, running))
        error_set(error, "the gate is already running, with other options");
    else if (launch_has_clearance_variables(asked) && !launch_same_variables(asked, running))
        error_set(error, "the gate is already running, with other CLEARANCE_ variables");
    else
        return true;
    launch_format_flags(&flags, asked);
    error_fix(error, "to apply these: snigate restart%s", buffer_text(&flags));
    buffer_free(&flags);
    return false;
}

static bool review_running(const struct project *project, const struct launch *running, bool yes, struct error *error)
{
    struct approval_request request = {&running->flags, yes ? APPROVAL_YES : APPROVAL_ASK, .out = stderr};
    enum approval_outcome outcome = approval_review(project, &request, error);
    struct string_list waiting = {0};

    if (outcome == APPROVAL_WAITS) {
        UNUSED bool loads = skim_policy(project, running, &waiting, NULL, error);

        report_waiting(project, &waiting);
        string_list_free(&waiting);
    }
    return outcome == APPROVAL_GIVEN ? reload_gates(project, error) != CONTROL_FAILED : outcome != APPROVAL_FAILED;
}

static int join_running(const struct project *project, const struct launch *asked, bool yes, const json_t *status)
{
    uint16_t port = control_port(status, "listen");
    struct launch running;
    struct error error;
    int result = EXIT_OK;

    if (!recall_launch(&running, project, &error) || !runs_as_asked(asked, &running, &error) ||
        (port && !gate_publish(project, port, &error))) {
        result = cli_fail(EXIT_REFUSED, &error);
    } else {
        announce(project, "the gate is already running", status);
        if (!review_running(project, &running, yes, &error))
            result = cli_fail(EXIT_USAGE, &error);
    }
    launch_free(&running);
    return result;
}

static void announce_start(const struct project *project, const char *what, const json_t *status)
{
    struct string_list notices = reply_strings(status, "notices"), waiting = reply_strings(status, "waiting");

    cli_print_notices(&notices);
    announce(project, what, status);
    report_waiting(project, &waiting);
    string_list_free(&waiting);
}

static int launch_gate(struct project *project, const struct launch *launch, bool yes, bool replace)
{
    struct string_list waiting = {0};
    json_t *status = NULL;
    struct error error;
    int result = EXIT_USAGE;
    bool started = false;

    /* A restart tries the policy first, so that it never trades a working gate for none. */
    if (gate_prepare(project, launch, yes, &error) && (!replace || survey_policy(project, launch, &waiting, &error)))
        result = (int)background_start(project, launch, replace, &status, &started, &error);
    if (result != EXIT_OK) {
        cli_fail(result, &error);
    } else if (started) {
        announce_start(project, replace ? "restarted the gate" : "started the gate", status);
    } else {
        result = join_running(project, launch, yes, status);
    }
    json_decref(status);
    string_list_free(&waiting);
    return result;
}

int start_gate(struct project *project, const struct launch *launch, bool yes, bool replace)
{
    struct error error;
    json_t *status;

    if (launch->log && strcmp(launch->log, "-") == 0) {
        error_set(&error, "a gate in the background has no standard output for its log");
        error_fix(&error, "name a file with --log, or use: snigate serve --log -");
        return cli_fail(EXIT_USAGE, &error);
    }
    switch (replace ? CONTROL_NOT_RUNNING : ask_status(project, false, &status, &error)) {
    case CONTROL_NOT_RUNNING:
        return launch_gate(project, launch, yes, replace);
    case CONTROL_FAILED:
        return cli_fail(EXIT_REFUSED, &error);
    case CONTROL_OK:
        break;
    }
    int result = join_running(project, launch, yes, status);
    json_decref(status);
    return result;
}

static int set_login(const struct project *project, const struct start *start)
{
    struct error error;

    if (!start->at_login && !start->no_at_login)
        return EXIT_OK;
    if (!(start->at_login ? login_install : login_remove)(project, &error))
        return cli_fail(EXIT_REFUSED, &error);
    if (start->at_login)
        say("it will start at login: %s", login_service(project).file.text);
    else
        say("it will not start at login");
    return EXIT_OK;
}

static int start_here(struct project *project, void *context)
{
    struct start *start = context;
    struct error error;

    if (!offer_nested_project(project, &start->launch.flags, start->yes, &error))
        return cli_fail(EXIT_USAGE, &error);

    int status = start_gate(project, &start->launch, start->yes, false);
    return status == EXIT_OK ? set_login(project, start) : status;
}

/* Passes over a project that never had a gate, or whose folder is gone. */
static int start_as_before(struct project *project, void *context)
{
    const struct start *start = context;
    struct launch launch;
    struct error error;

    if (project_is_gone(project))
        return EXIT_OK;
    enum file_status found = launch_load(&launch, project, &error);
    if (found != FILE_OK)
        return found == FILE_MISSING ? EXIT_OK : cli_fail(EXIT_USAGE, &error);

    int status = start_gate(project, &launch, start->yes, false);
    launch_free(&launch);
    /* The login service's place follows from the user's own variables. */
    launch_apply_variables(&start->launch);
    return status == EXIT_OK ? set_login(project, start) : status;
}

/* In the foreground, as service managers want it. */
static int resume(const char *id)
{
    struct project project;
    struct launch launch;
    struct error error;
    json_t *status;

    if (!project_by_id(&project, id, &error) || !project_prepare(&project, &error))
        return cli_fail(EXIT_USAGE, &error);
    if (ask_status(&project, false, &status, &error) == CONTROL_OK) {
        announce(&project, "the gate is already running", status);
        json_decref(status);
        return EXIT_OK;
    }
    if (!recall_launch(&launch, &project, &error))
        return cli_fail(EXIT_USAGE, &error);

    enum exit_status result = gate_serve(&project, &launch, false, NULL, NULL, &error);
    launch_free(&launch);
    return result == EXIT_OK ? EXIT_OK : cli_fail(result, &error);
}

static bool is_coherent(const struct start *start, struct error *error)
{
    if (start->at_login && start->no_at_login)
        return error_set(error, "start: give --at-login or --no-at-login, not both");
    return (!start->all && !start->resume) || takes_no_launch(&start->launch, error);
}

static int run(int argc, char **argv)
{
    struct start start = {0};
    const struct cli_option options[] = {
        LAUNCH_OPTIONS(start.launch),
        {"yes", .flag = &start.yes},
        {"all", .flag = &start.all},
        {"at-login", .flag = &start.at_login},
        {"no-at-login", .flag = &start.no_at_login},
        {"resume", .value = &start.resume},
        {0},
    };
    struct error error;
    int status;

    cli_parse(&command_start, argc, argv, options, 0, 0);
    if (!is_coherent(&start, &error) || !launch_capture(&start.launch, &error))
        status = cli_fail(EXIT_USAGE, &error);
    else if (start.resume)
        status = resume(start.resume);
    else
        status = each_project(start.all, start.all ? start_as_before : start_here, &start);
    launch_free(&start.launch);
    return status;
}

const struct command command_start = {
    .name = "start",
    .usage = "[OPTION...]",
    .summary = "start the gate in the background, unless it runs",
    .options = LAUNCH_OPTIONS_HELP YES_HELP
    "  --all                start every project's gate, each as it was last started\n"
    "  --at-login           start it at every login too, by systemd or launchd\n"
    "  --no-at-login        undo that\n"
    "  --resume ID          what the login service runs: that project's gate, in the foreground\n",
    .examples = "  snigate start\n"
                "  snigate start --at-login\n"
                "  snigate start --allow example.com\n",
    .run = run,
};
