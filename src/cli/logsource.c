#include "cli/logsource.h"

#include "base/timestamp.h"
#include "cli/lifecycle.h"
#include "state/approval.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool parse_since(const char *text, int64_t *since_ms, struct error *error)
{
    int64_t span;

    *since_ms = INT64_MIN;
    if (!text || timestamp_parse(since_ms, reader_of_text(text)))
        return true;
    if (!timestamp_parse_span(&span, reader_of_text(text))) {
        error_set(error, "--since: \"%s\" is neither a span nor a date", text);
        return error_fix(error, "write: 90s, 10m, 2h, 7d, 2027-01-05 or 2027-01-05T17:30");
    }
    *since_ms = timestamp_now() - span;
    return true;
}

/* Leaves the path empty if the gate does not run or does not answer. */
static void ask_gate_for_path(const struct project *project, struct project_path *path)
{
    struct error unused;
    json_t *reply;

    path->text[0] = '\0';
    if (control_request(project, json_pack("{ss}", "command", "status"), &reply, &unused) != CONTROL_OK)
        return;
    const char *log = json_string_value(json_object_get(reply, "log"));
    snprintf(path->text, sizeof path->text, "%s", log ? log : "");
    json_decref(reply);
}

static enum file_status read_host_file(UNUSED void *context, const char *path, struct buffer *out, bool *in_project,
                                       struct error *error)
{
    *in_project = false;
    return file_read(path, POLICY_FILE_MAX, out, error);
}

/* A project's files may not set `log`, so they are not read: a broken or unapproved one does not hide the log. */
static bool ask_policy_for_path(struct project_path *path, struct error *error)
{
    struct policy_sources sources = {&(struct policy_flags){0}, .may_be_empty = true, .skim = true,
                                     .read = read_host_file};
    struct policy *policy = policy_load(&sources, NULL, error);

    if (!policy)
        return false;
    const char *log = policy_settings(policy)->log;
    snprintf(path->text, sizeof path->text, "%.*s", (int)sizeof path->text - 1, log);
    policy_free(policy);
    return true;
}

static bool find_path(const struct project *project, struct project_path *path, struct error *error)
{
    ask_gate_for_path(project, path);
    if (path->text[0] == '\0' && !ask_policy_for_path(path, error))
        return false;
    if (path->text[0] == '\0')
        *path = project_path(project, PROJECT_LOG);
    return true;
}

static bool add_source(struct log_sources *sources, const struct project *project, const struct log_flags *flags,
                       int64_t since_ms, struct error *error)
{
    struct project_path found;
    const char *path = flags->path ? flags->path : found.text;

    if (!flags->path && !find_path(project, &found, error))
        return false;
    if (strcmp(path, "-") == 0) {
        error_set(error, "the log goes to the gate's standard output");
        error_fix(error, "follow it with snigate watch, or name a file that holds it with --log");
        return flags->all;
    }
    for (size_t i = 0; i < sources->count; i++)
        if (strcmp(sources->items[i].reader.path.text, path) == 0)
            return true;

    sources->items = must_grow(sources->items, sources->count, sizeof *sources->items);
    struct log_source *source = &sources->items[sources->count++];
    source->project = *project;
    source->since_ms = since_ms;
    return logreader_open(&source->reader, path, error) && (!flags->path || log_source_exists(source, error));
}

bool log_sources_open(struct log_sources *sources, const struct log_flags *flags, struct error *error)
{
    struct project here, *projects = NULL;
    size_t count = 0;
    int64_t since_ms;

    *sources = (struct log_sources){0};
    if (flags->all && flags->path)
        return error_set(error, "--all reads every project's log, and --log one file: give only one of them");
    if (!parse_since(flags->since, &since_ms, error))
        return false;
    if (!flags->all)
        return project_find(&here, NULL, error) && add_source(sources, &here, flags, since_ms, error);

    bool opened = project_list(&projects, &count, error);
    for (size_t i = 0; opened && i < count; i++)
        opened = add_source(sources, &projects[i], flags, since_ms, error);
    free(projects);
    return opened;
}

void log_sources_close(struct log_sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        logreader_close(&sources->items[i].reader);
    free(sources->items);
}

/* A line whose time cannot be read may be recent. */
bool log_source_next(struct log_source *source, struct logline *line)
{
    while (logreader_next(&source->reader, line))
        if (line->time_ms >= source->since_ms || line->time_ms == 0)
            return true;
    return false;
}

bool log_source_finish(const struct log_source *source, struct error *error)
{
    uint64_t damaged = logreader_damaged(&source->reader);

    if (damaged > 0) {
        error_set(error, "%s: skipped %" PRIu64 " damaged line%s", source->reader.path.text, damaged,
                  damaged == 1 ? "" : "s");
        error_fix(error, "a log is UTF-8, with one JSON object a line");
        error_print("snigate", error);
    }
    return logreader_check(&source->reader, error);
}

bool log_source_exists(const struct log_source *source, struct error *error)
{
    if (logreader_found_files(&source->reader))
        return true;
    error_set(error, "there is no log at %s", source->reader.path.text);
    return error_fix(error, "a gate writes it: snigate start");
}

bool log_source_summarise(struct log_source *source, bool with_allowed, struct log_summary *summary,
                          struct error *error)
{
    struct logline line;

    *summary = (struct log_summary){0};
    while (log_source_next(source, &line)) {
        uint64_t count = smaller_of(logline_number(&line, LOG_COUNT, 1), UINT32_MAX);

        if (line.verdict == LOG_VERDICT_DENY || line.verdict == LOG_VERDICT_WOULD_DENY)
            summary->refusals += count;
        if (line.verdict < LOG_VERDICT_ALLOW || (line.verdict == LOG_VERDICT_ALLOW && with_allowed))
            tally_add(&summary->tally, &line);
        else if (reader_equals(line.fields[LOG_EVENT], "suppressed"))
            summary->suppressed += count;
        else if (reader_equals(line.fields[LOG_EVENT], "lost"))
            summary->lost += count;
    }
    summary->refusals += summary->suppressed;
    tally_sort(&summary->tally);
    return log_source_finish(source, error);
}

struct policy *log_source_policy(const struct log_source *source)
{
    const struct project *project = &source->project;
    struct launch own = {0}, gate = {0};
    struct policy *policy = NULL;
    struct error unused;

    if (launch_capture(&own, &unused)) {
        if (!gate_may_be_running(project) || recall_launch(&gate, project, &unused))
            policy = approval_load(project, &gate.flags, true, NULL, NULL, &unused);
        launch_apply_variables(&own);
    }
    launch_free(&own);
    launch_free(&gate);
    return policy;
}
