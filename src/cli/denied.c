#include "base/escape.h"
#include "cli/refusals.h"

#include <stdio.h>
#include <unistd.h>

struct request {
    struct log_flags flags;
    bool json, fail;
};

static void print_project(const struct project *project, bool first)
{
    const struct palette *palette = terminal_palette(STDOUT_FILENO);
    struct buffer root = {0};

    escape_display(&root, reader_of_text(project->root[0] ? project->root : "outside any project"));
    printf("%s%s== %s%s (%s)\n", first ? "" : "\n", palette->bold, project->name, palette->reset, buffer_text(&root));
    buffer_free(&root);
}

static void print_report(const struct request *request, const struct refusals *report, bool first)
{
    if (request->json) {
        fputs(first ? "" : ",\n", stdout);
        refusals_print_json(report);
        return;
    }
    if (request->flags.all)
        print_project(&report->source->project, first);
    refusals_print_text(report);
}

/* With --fail, a log that is missing must not pass for a clean one. */
static bool check_presence(const struct request *request, const struct log_sources *sources, struct error *error)
{
    error_set(error, "no gate has run yet");
    error_fix(error, "start one: snigate start");
    for (size_t i = 0; i < sources->count; i++)
        if (log_source_exists(&sources->items[i], error))
            return true;
    if (!request->fail)
        error_print("snigate", error);
    return !request->fail;
}

static int report_on(const struct request *request, struct log_sources *sources)
{
    bool is_array = request->json && request->flags.all, clean = true;
    struct error error;

    fputs(is_array ? "[" : "", stdout);
    for (size_t i = 0; i < sources->count; i++) {
        struct refusals report;
        bool gathered = refusals_gather(&report, &sources->items[i], &error);

        if (gathered)
            print_report(request, &report, i == 0);
        /* A line that was lost or damaged may have been a refusal. */
        clean &= report.summary.refusals + report.summary.lost + logreader_damaged(&sources->items[i].reader) == 0;
        refusals_free(&report);
        if (!gathered)
            return cli_fail(EXIT_REFUSED, &error);
    }
    fputs(is_array ? "]\n" : request->json ? "\n" : "", stdout);
    return request->fail && !clean ? EXIT_REFUSED : EXIT_OK;
}

static int run(int argc, char **argv)
{
    struct request request = {0};
    struct log_sources sources;
    struct error error;
    const struct cli_option options[] = {
        LOG_OPTIONS(request.flags),
        {"fail", .flag = &request.fail},
        {"all", .flag = &request.flags.all},
        {"json", .flag = &request.json},
        {0},
    };

    cli_parse(&command_denied, argc, argv, options, 0, 0);
    bool ready = log_sources_open(&sources, &request.flags, &error) && check_presence(&request, &sources, &error);
    int status = ready ? report_on(&request, &sources) : cli_fail(EXIT_USAGE, &error);
    log_sources_close(&sources);
    return status;
}

const struct command command_denied = {
    .name = "denied",
    .usage = "[--since WHEN] [--fail] [--all] [--json]",
    .summary = "show what was refused, and how to allow it",
    .options = LOG_OPTIONS_HELP "  --fail               exit 1 if anything was refused, or would have been\n"
                                "  --all                every project's refusals\n"
                                "  --json               the same as JSON\n",
    .examples = "  snigate denied --since 10m\n"
                "  snigate denied --fail            in CI, after the build\n",
    .run = run,
};
