#include "base/escape.h"
#include "cli/logsource.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOLLOW_INTERVAL_MS 200

struct view {
    bool json, all;
    int name_width;
    const struct palette *palette;
    struct buffer out;
};

static void show(struct view *view, const struct project *project, const struct logline *line)
{
    struct reader text = line->text;

    buffer_clear(&view->out);
    if (!view->json) {
        if (view->all)
            buffer_printf(&view->out, "%-*s  ", view->name_width, project->name);
        logline_render(&view->out, text, view->palette);
    } else {
        if (view->all && reader_accept(&text, "{")) {
            buffer_add_text(&view->out, "{\"project\":");
            escape_json(&view->out, reader_of_text(project->name));
            buffer_add_byte(&view->out, ',');
        }
        buffer_add_reader(&view->out, text);
        buffer_add_byte(&view->out, '\n');
    }
    must_be_whole(&view->out);
    fputs(buffer_text(&view->out), stdout);
}

/* Shows all that the logs hold so far, merged by time. */
static void show_all(struct view *view, struct log_sources *sources)
{
    struct head {
        struct logline line;
        bool present;
    } *heads = must_allocate(sources->count, sizeof *heads);

    for (size_t i = 0; i < sources->count; i++)
        heads[i].present = log_source_next(&sources->items[i], &heads[i].line);
    while (!ferror(stdout)) {
        struct head *first = NULL;

        for (size_t i = 0; i < sources->count; i++)
            if (heads[i].present && (!first || heads[i].line.time_ms < first->line.time_ms))
                first = &heads[i];
        if (!first)
            break;
        struct log_source *source = &sources->items[first - heads];
        show(view, &source->project, &first->line);
        first->present = log_source_next(source, &first->line);
    }
    free(heads);
}

/* Returns only when something fails, or the output's reader has gone. */
static bool follow(struct view *view, struct log_sources *sources, struct error *error)
{
    while (fflush(stdout) == 0 && poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, FOLLOW_INTERVAL_MS) <= 0) {
        for (size_t i = 0; i < sources->count; i++)
            if (!logreader_check(&sources->items[i].reader, error) ||
                !logreader_resume(&sources->items[i].reader, error))
                return false;
        show_all(view, sources);
    }
    return true;
}

static bool print_logs(struct view *view, struct log_sources *sources, bool following, struct error *error)
{
    for (size_t i = 0; i < sources->count; i++) {
        int width = (int)strlen(sources->items[i].project.name);

        view->name_width = width > view->name_width ? width : view->name_width;
    }
    if (!view->all && !log_source_exists(&sources->items[0], error))
        error_print("snigate", error);
    show_all(view, sources);
    for (size_t i = 0; i < sources->count; i++)
        if (!log_source_finish(&sources->items[i], error))
            return false;
    return !following || follow(view, sources, error);
}

static int run(int argc, char **argv)
{
    struct view view = {.palette = terminal_palette(STDOUT_FILENO)};
    struct log_flags flags = {0};
    struct log_sources sources;
    struct error error;
    bool following = false;
    int status = EXIT_OK;
    const struct cli_option options[] = {
        LOG_OPTIONS(flags),
        {"follow", .flag = &following},
        {"all", .flag = &flags.all},
        {"json", .flag = &view.json},
        {0},
    };

    cli_parse(&command_log, argc, argv, options, 0, 0);
    view.all = flags.all;
    if (!log_sources_open(&sources, &flags, &error))
        status = cli_fail(EXIT_USAGE, &error);
    else if (!print_logs(&view, &sources, following, &error))
        status = cli_fail(EXIT_REFUSED, &error);
    log_sources_close(&sources);
    buffer_free(&view.out);
    return status;
}

const struct command command_log = {
    .name = "log",
    .usage = "[--since WHEN] [--follow] [--all] [--json]",
    .summary = "show the log",
    .options = LOG_OPTIONS_HELP "  --follow             go on showing lines as they are written\n"
                                "  --all                every project's log, merged by time\n"
                                "  --json               one JSON object a line\n",
    .examples = "  snigate log --since 10m\n"
                "  snigate log --since 0s --follow\n"
                "  snigate log --json | jq -r 'select(.verdict == \"allow\").host' | sort -u\n",
    .run = run,
};
