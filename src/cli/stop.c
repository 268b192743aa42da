#include "cli/lifecycle.h"

#include "state/login.h"

struct stop {
    bool all, no_at_login;
};

static int stop_project(struct project *project, void *context)
{
    const struct stop *stop = context;
    struct error error;
    enum control_status status = background_stop(project, &error);

    if (status == CONTROL_FAILED)
        return cli_fail(EXIT_REFUSED, &error);
    if (status == CONTROL_OK)
        say("stopped the gate for %s", project_label(project));
    else if (!stop->all)
        say("the gate is not running for %s", project_label(project));
    if (!login_is_installed(project))
        return EXIT_OK;
    if (stop->no_at_login && !login_remove(project, &error))
        return cli_fail(EXIT_REFUSED, &error);
    if (stop->no_at_login)
        say("it will not start at login");
    else if (status == CONTROL_OK)
        say("it will start again at login, unless you run: snigate stop --no-at-login");
    return EXIT_OK;
}

static int run(int argc, char **argv)
{
    struct stop stop = {0};
    const struct cli_option options[] = {{"all", .flag = &stop.all}, {"no-at-login", .flag = &stop.no_at_login}, {0}};

    cli_parse(&command_stop, argc, argv, options, 0, 0);
    return each_project(stop.all, stop_project, &stop);
}

const struct command command_stop = {
    .name = "stop",
    .usage = "[OPTION...]",
    .summary = "stop the gate, which leaves its containers with no network",
    .options = "  --all                stop every project's gate\n"
               "  --no-at-login        and no longer start it at login\n",
    .examples = "  snigate stop\n"
                "  snigate stop --all\n",
    .run = run,
};
