#include "cli/lifecycle.h"

struct restart {
    struct launch launch;
    bool yes, all;
};

static int restart_project(struct project *project, void *context)
{
    const struct restart *restart = context;
    struct launch launch = {0}, earlier;
    struct error error;

    if (restart->all && !gate_may_be_running(project))
        return EXIT_OK;
    enum file_status found = launch_load(&earlier, project, &error);
    if (found == FILE_FAILED)
        return cli_fail(EXIT_USAGE, &error);
    if (!restart->all)
        launch_inherit(&launch, &restart->launch);
    if (found == FILE_OK)
        launch_inherit(&launch, &earlier);

    bool was_running = found == FILE_OK && gate_may_be_running(project);
    int status = start_gate(project, &launch, restart->yes, true);
    /* A mistyped option or a held port shows only once the old gate is gone. */
    if (status != EXIT_OK && was_running && !gate_may_be_running(project)) {
        say("going back to the options that the gate had");
        start_gate(project, &earlier, false, false);
    }
    launch_free(&launch);
    launch_free(&earlier);
    return status;
}

static int run(int argc, char **argv)
{
    struct restart restart = {0};
    const struct cli_option options[] = {
        LAUNCH_OPTIONS(restart.launch), {"yes", .flag = &restart.yes}, {"all", .flag = &restart.all}, {0}};
    struct error error;

    cli_parse(&command_restart, argc, argv, options, 0, 0);

    int status = (!restart.all || takes_no_launch(&restart.launch, &error)) && launch_capture(&restart.launch, &error)
                     ? each_project(restart.all, restart_project, &restart)
                     : cli_fail(EXIT_USAGE, &error);
    launch_free(&restart.launch);
    return status;
}

const struct command command_restart = {
    .name = "restart",
    .usage = "[OPTION...]",
    .summary = "stop the gate and start it again, as it was last started unless you give options",
    .options = LAUNCH_OPTIONS_HELP YES_HELP "  --all                restart every running gate\n",
    .examples = "  snigate restart\n"
                "  snigate restart --all\n",
    .run = run,
};
