#include "cli/lifecycle.h"

#include "base/escape.h"
#include "container/handoff.h"
#include "gate/gate.h"
#include "state/approval.h"

#include <stdlib.h>

int each_project(bool all, int (*act)(struct project *project, void *context), void *context)
{
    struct project here, *projects;
    struct error error;
    int worst = EXIT_OK;
    size_t count;

    if (!all)
        return project_find(&here, NULL, &error) ? act(&here, context) : cli_fail(EXIT_USAGE, &error);
    if (!project_list(&projects, &count, &error))
        return cli_fail(EXIT_USAGE, &error);
    for (size_t i = 0; i < count; i++) {
        int status = act(&projects[i], context);

        worst = status > worst ? status : worst;
    }
    free(projects);
    return worst;
}

void say(const char *format, ...)
{
    struct buffer text = {0}, shown = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    escape_display(&shown, buffer_reader(&text));
    puts(buffer_text(&shown));
    buffer_free(&text);
    buffer_free(&shown);
}

bool offer_nested_project(struct project *project, const struct policy_flags *flags, bool yes, struct error *error)
{
    struct approval_request request = {flags, yes ? APPROVAL_YES : APPROVAL_ASK, .leaves = project->root,
                                       .out = stderr};
    struct project nested;

    if (!approval_nested_differs(project))
        return true;
    if (!project_at(&nested, project->nested, error))
        return false;

    enum approval_outcome outcome = approval_review(&nested, &request, error);
    if (outcome == APPROVAL_GIVEN)
        *project = nested;
    if (outcome != APPROVAL_WAITS)
        return outcome == APPROVAL_GIVEN;
    error_set(error, "%s has a policy of its own, which is not approved yet", nested.root);
    return error_fix(error, "review it: snigate trust\nor, for the policy of %s, run the command there", project->root);
}

static void report_change(const char *where, const char *files)
{
    struct error notice;

    error_set(&notice, "a change waits for approval in %s: %s", where, files);
    error_fix(&notice, "the approved policy stays in force until you run there: snigate trust");
    error_print("snigate", &notice);
}

void report_waiting(const struct project *project, const struct string_list *waiting)
{
    struct buffer files = {0};

    for (size_t i = 0; i < waiting->count; i++) {
        if (approval_waits_elsewhere(waiting->items[i]))
            report_change("another project", waiting->items[i]);
        else
            buffer_printf(&files, "%s%s", files.length ? ", " : "", waiting->items[i]);
    }
    if (files.length)
        report_change(project->root, buffer_text(&files));
    buffer_free(&files);
}

static bool was_loaded(struct policy *policy)
{
    bool loaded = policy != NULL;

    policy_free(policy);
    return loaded;
}

bool survey_policy(const struct project *project, const struct launch *launch, struct string_list *waiting,
                   struct error *error)
{
    return was_loaded(approval_load(project, &launch->flags, false, waiting, NULL, error));
}

bool skim_policy(const struct project *project, const struct launch *launch, struct string_list *waiting,
                 struct string_list *notices, struct error *error)
{
    return was_loaded(approval_skim(project, &launch->flags, false, waiting, notices, error));
}

struct string_list reply_strings(const json_t *reply, const char *key)
{
    struct string_list list = {0};
    const json_t *item;
    size_t i;

    json_array_foreach (json_object_get(reply, key), i, item)
        if (json_is_string(item))
            string_list_add(&list, json_string_value(item));
    return list;
}

bool recall_launch(struct launch *launch, const struct project *project, struct error *error)
{
    enum file_status status = launch_load(launch, project, error);

    if (status == FILE_OK)
        launch_apply_variables(launch);
    return status != FILE_FAILED;
}

enum control_status ask_status(const struct project *project, bool in_detail, json_t **status, struct error *error)
{
    json_t *request = json_pack("{sssbsb}", "command", "status", "streams", in_detail, "rules", in_detail);

    return control_request(project, request, status, error);
}

bool gate_may_be_running(const struct project *project)
{
    struct error ignored;
    int fd;
    enum control_status status = control_connect(project, &fd, &ignored);

    file_close(&fd);
    return status != CONTROL_NOT_RUNNING;
}

bool takes_no_launch(const struct launch *launch, struct error *error)
{
    if (!launch_has_flags(launch))
        return true;
    error_set(error, "with --all or --resume, each gate keeps the options that it was last started with");
    return error_fix(error, "to change them, run `snigate restart` with the new ones in that project");
}

enum control_status reload_gates(const struct project *project, struct error *error)
{
    json_t *reply;
    enum control_status status = control_reload(project, &reply, error);

    if (status != CONTROL_OK)
        return status;

    struct string_list notices = reply_strings(reply, "notices");
    cli_print_notices(&notices);

    long long rules = control_number(reply, "rules"), cut = control_number(reply, "cut");
    if (cut)
        say("reloaded the gate for %s: %lld rule%s, %lld stream%s cut", project_label(project), rules, plural(rules),
            cut, plural(cut));
    else
        say("reloaded the gate for %s: %lld rule%s", project_label(project), rules, plural(rules));
    json_decref(reply);
    return status;
}

bool gate_prepare(struct project *project, const struct launch *launch, bool yes, struct error *error)
{
    launch_apply_variables(launch);
    return approval_offer(project, &launch->flags, yes, error) && project_prepare(project, error) &&
           (!handoff_is_wanted(project) || project_assign_port(project, error));
}

bool gate_publish(const struct project *project, uint16_t port, struct error *error)
{
    char *path = must_format("%s/gate", project_path(project, PROJECT_CONTAINER_FOLDER).text);
    char *text = must_format("version=1\nproject=%s\nport=%u\n", project->id, port);
    bool published = file_replace(path, reader_of_text(text), 0644, error) &&
                     handoff_copy_to_project(project, reader_of_text(text), error);

    free(path);
    free(text);
    return published;
}

struct serving {
    const struct project *project;
    const struct launch *launch;
    void (*listening)(void *context);
    void *context;
};

static struct policy *load(void *context, struct string_list *waiting, struct string_list *notices, struct error *error)
{
    const struct serving *serving = context;

    return approval_load(serving->project, &serving->launch->flags, false, waiting, notices, error);
}

static bool ready(void *context, const struct endpoint *listen, UNUSED const struct endpoint *proxy_listen,
                  struct error *error)
{
    const struct serving *serving = context;

    if (!launch_save(serving->launch, serving->project, error) ||
        (listen->port && !gate_publish(serving->project, listen->port, error)))
        return false;
    if (serving->listening)
        serving->listening(serving->context);
    return true;
}

enum exit_status gate_serve(const struct project *project, const struct launch *launch, bool echo,
                            void (*listening)(void *context), void *context, struct error *error)
{
    struct serving serving = {project, launch, listening, context};
    struct gate_options options = {
        .project = project,
        .load = load,
        .load_context = &serving,
        .listen = launch->listen,
        .proxy_listen = launch->proxy_listen,
        .log = launch->log,
        .echo = echo,
        .stop_fd = -1,
        .ready = ready,
        .ready_context = &serving,
    };

    return gate_run(&options, error);
}
