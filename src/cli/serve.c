#include "cli/lifecycle.h"

struct serve {
    struct launch launch;
    bool yes;
};

static int serve_project(struct project *project, void *context)
{
    struct serve *serve = context;
    struct error error;

    if (!launch_capture(&serve->launch, &error) ||
        !offer_nested_project(project, &serve->launch.flags, serve->yes, &error) ||
        !gate_prepare(project, &serve->launch, serve->yes, &error))
        return cli_fail(EXIT_USAGE, &error);

    enum exit_status status = gate_serve(project, &serve->launch, true, NULL, NULL, &error);
    return status == EXIT_OK ? EXIT_OK : cli_fail(status, &error);
}

static int run(int argc, char **argv)
{
    struct serve serve = {0};
    const struct cli_option options[] = {LAUNCH_OPTIONS(serve.launch), {"yes", .flag = &serve.yes}, {0}};

    cli_parse(&command_serve, argc, argv, options, 0, 0);

    int status = each_project(false, serve_project, &serve);
    launch_free(&serve.launch);
    return status;
}

const struct command command_serve = {
    .name = "serve",
    .usage = "[OPTION...]",
    .summary = "run the gate in the foreground; SIGHUP reloads its policy",
    .options = LAUNCH_OPTIONS_HELP YES_HELP,
    .examples = "  snigate serve\n"
                "  snigate serve --allow example.com --allow '*.example.org'\n"
                "  snigate serve --config team.yaml --log -\n",
    .run = run,
};
