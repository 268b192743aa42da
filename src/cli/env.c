#include "cli/lifecycle.h"

#include "base/proxy_variables.h"
#include "state/approval.h"

#include <string.h>

#define DEFAULT_PROXY_PORT 19999

/* No value holds a quote, so none needs an escape. */
static const struct format {
    const char *name, *before, *between, *after;
} formats[] = {
    {"sh", "export ", "=", ""},
    {"fish", "set -gx ", " '", "'"},
    {"dotenv", "", "=", ""},
};

struct env {
    const struct format *format;
    bool json;
};

static struct endpoint endpoint_of_gate(const json_t *status)
{
    const char *key = control_port(status, "proxy_listen") ? "proxy_listen" : "listen";
    struct endpoint endpoint = {.port = control_port(status, key)};
    struct target target;

    if (target_parse(&target, reader_of_text(control_text(status, key)), 0))
        endpoint.address = target.address;
    return endpoint;
}

static struct endpoint endpoint_to_come(const struct project *project)
{
    struct endpoint endpoint = {.port = project->port ? project->port : DEFAULT_PROXY_PORT};
    struct string_list waiting = {0}, notices = {0};
    struct error ignored;
    struct policy *policy = approval_skim(project, &(struct policy_flags){0}, true, &waiting, &notices, &ignored);

    if (policy) {
        const struct settings *settings = policy_settings(policy);

        if (!settings->proxy_listen_off && (settings->proxy_listen_set || !project->port))
            endpoint = settings->proxy_listen;
        else if (settings->listen_set || !project->port)
            endpoint = settings->listen;
        policy_free(policy);
    }
    string_list_free(&waiting);
    string_list_free(&notices);
    return endpoint;
}

/* With no gate, variables that lead nowhere yet are safer than a shell left without any. */
static bool find_proxy(struct endpoint *proxy, const struct project *project, struct error *error)
{
    struct project holder;
    json_t *status;
    enum control_status found = ask_status(project, false, &status, error);

    if (found == CONTROL_OK) {
        *proxy = endpoint_of_gate(status);
        json_decref(status);
    }
    if (found != CONTROL_NOT_RUNNING)
        return found == CONTROL_OK;
    *proxy = endpoint_to_come(project);
    if (project_holding_port(proxy->port, &holder))
        return error_fix(error, "port %u is that of the gate for %s, with another policy; see: snigate status --all",
                         proxy->port, project_label(&holder));
    error_print("snigate", error);
    return true;
}

static void print_variables(const struct string_list *assignments, const struct env *env)
{
    for (size_t i = 0; i < assignments->count; i++) {
        const char *assignment = assignments->items[i], *value = strchr(assignment, '=') + 1;
        int length = (int)(value - 1 - assignment);

        if (env->json)
            printf("%s\"%.*s\":\"%s\"", i ? "," : "{", length, assignment, value);
        else
            printf("%s%.*s%s%s%s\n", env->format->before, length, assignment, env->format->between, value,
                   env->format->after);
    }
    if (env->json)
        puts("}");
}

static int print_project(struct project *project, void *context)
{
    struct string_list assignments = {0};
    struct endpoint proxy;
    struct error error;

    if (!find_proxy(&proxy, project, &error))
        return cli_fail(EXIT_REFUSED, &error);
    proxy_variables(&assignments, &proxy);
    print_variables(&assignments, context);
    string_list_free(&assignments);
    return EXIT_OK;
}

static int run(int argc, char **argv)
{
    struct env env = {0};
    const char *name = formats[0].name;
    const struct cli_option options[] = {{"format", .value = &name}, {"json", .flag = &env.json}, {0}};
    struct error error;

    cli_parse(&command_env, argc, argv, options, 0, 0);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            env.format = &formats[i];
    if (env.format)
        return each_project(false, print_project, &env);
    error_set(&error, "env: there is no format \"%s\"", name);
    error_fix(&error, "use sh, fish or dotenv");
    return cli_fail(EXIT_USAGE, &error);
}

const struct command command_env = {
    .name = "env",
    .usage = "[OPTION...]",
    .summary = "print the variables that send a tool on this host through the gate",
    .options = "  --format NAME        sh (the default), fish or dotenv\n"
               "  --json               one JSON object\n",
    .examples = "  snigate start && eval \"$(snigate env)\"\n"
                "  snigate env --format fish | source\n",
    .run = run,
};
