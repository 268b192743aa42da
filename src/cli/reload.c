#include "cli/lifecycle.h"

#include "state/approval.h"

struct reload {
    bool yes, all;
};

static int reload_with(const struct project *project, const struct launch *launch, bool yes)
{
    struct string_list waiting = {0};
    struct error error, ignored;

    if (!approval_offer(project, &launch->flags, yes, &error))
        return cli_fail(EXIT_USAGE, &error);

    UNUSED bool skimmed = skim_policy(project, launch, &waiting, NULL, &ignored);
    int status = waiting.count ? EXIT_REFUSED : EXIT_OK;
    if (reload_gates(project, &error) != CONTROL_OK) {
        bool is_broken = waiting.count == 0 && !survey_policy(project, launch, &waiting, &ignored);

        status = cli_fail(is_broken ? EXIT_USAGE : EXIT_REFUSED, &error);
    }
    report_waiting(project, &waiting);
    string_list_free(&waiting);
    return status;
}

static int reload_project(struct project *project, void *context)
{
    const struct reload *reload = context;
    struct launch launch = {0};
    struct error error;

    if (!control_has_gates(project, &error))
        return reload->all ? EXIT_OK : cli_fail(EXIT_REFUSED, &error);
    if (gate_may_be_running(project) && !recall_launch(&launch, project, &error))
        return cli_fail(EXIT_USAGE, &error);

    int status = reload_with(project, &launch, reload->yes);
    launch_free(&launch);
    return status;
}

static int run(int argc, char **argv)
{
    struct reload reload = {0};
    const struct cli_option options[] = {{"yes", .flag = &reload.yes}, {"all", .flag = &reload.all}, {0}};

    cli_parse(&command_reload, argc, argv, options, 0, 0);
    return each_project(reload.all, reload_project, &reload);
}

const struct command command_reload = {
    .name = "reload",
    .usage = "[OPTION...]",
    .summary = "have the gate read its policy again; exit 1 if a change waits for approval",
    .options = YES_HELP "  --all                reload every running gate\n",
    .examples = "  snigate reload\n"
                "  snigate reload --all      after an edit of your own config.yaml\n",
    .run = run,
};
