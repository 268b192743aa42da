#include "container/doctor.h"

#include "container/handoff.h"
#include "container/plan.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Messages quote engines and containers, whose bytes need not be text. */
static json_t *json_of_text(const char *text)
{
    char *quoted = jsonc_quote(text);
    json_t *string = json_loads(quoted, JSON_DECODE_ANY, NULL);

    free(quoted);
    return string;
}

void doctor_add(struct doctor *doctor, const char *check, enum severity severity, const struct error *finding)
{
    static const char *const statuses[] = {[SEVERITY_OK] = "ok", [SEVERITY_NOTE] = "note", [SEVERITY_FAULT] = "fault"};

    doctor->faults += severity == SEVERITY_FAULT;
    json_array_append_new(doctor->findings, json_pack("{sosssoso*}", "check", json_of_text(check), "status",
                                                      statuses[severity], "message", json_of_text(finding->message),
                                                      "fix", finding->fix[0] ? json_of_text(finding->fix) : NULL));
}

void doctor_say(struct doctor *doctor, const char *check, enum severity severity, const char *fix, const char *format,
                ...)
{
    struct buffer message = {0};
    struct error finding;
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    error_set(&finding, "%s", buffer_text(&message));
    error_fix(&finding, "%s", fix ? fix : "");
    doctor_add(doctor, check, severity, &finding);
    buffer_free(&message);
}

/* Whatever init would still change is missing or out of date. */
static void check_set_up(struct doctor *doctor)
{
    struct plan plan = {.changes.project = doctor->project};
    struct error error;
    bool planned = plan_containers(&plan, &error);
    const struct change *first = planned ? changes_first(&plan.changes) : NULL;

    if (!planned)
        doctor_add(doctor, "set-up", SEVERITY_FAULT, &error);
    else if (!first)
        doctor_say(doctor, "set-up", SEVERITY_OK, NULL, "the dev container's files are as init would leave them");
    else
        doctor_say(doctor, "set-up", SEVERITY_FAULT, "run `snigate init`, and rebuild the container",
                   first->is_vendored ? "%s is not the one that came with this snigate" : "%s lacks part of the set-up",
                   first->path);
    plan_free(&plan);
}

/* A folder that was copied or moved brings its old note along. */
static void check_handoff(struct doctor *doctor)
{
    struct buffer copy = {0}, original = {0};
    struct project_path folder = project_path(doctor->project, PROJECT_CONTAINER_FOLDER);
    struct error ignored;
    mode_t mode;
    bool has_copy = tree_read(doctor->project->root, HANDOFF_FILE, 4 * KIB, &copy, &mode, &ignored) == FILE_OK;
    bool has_original = tree_read(folder.text, "gate", 4 * KIB, &original, &mode, &ignored) == FILE_OK;

    if (has_copy ? !has_original || strcmp(buffer_text(&copy), buffer_text(&original)) != 0 : has_original)
        doctor_say(doctor, "wrong-project", SEVERITY_FAULT, "run `snigate start`, and restart the container",
                   has_copy ? "%s sends the container to a gate that is not this project's" : "%s is missing",
                   HANDOFF_FILE);
    buffer_free(&copy);
    buffer_free(&original);
}

static void check_git_hooks(struct doctor *doctor)
{
    struct string_list names = {0};
    struct buffer hooks = {0};

    if (tree_kind(doctor->project->root, ".git") != TREE_FOLDER)
        return;
    tree_list(doctor->project->root, ".git/hooks", &names);
    for (size_t i = 0; i < names.count; i++)
        if (!strstr(names.items[i], ".sample"))
            buffer_printf(&hooks, " %s", names.items[i]);
    doctor_say(doctor, "git-hooks", SEVERITY_NOTE,
               "after an agent's run, look at .git/hooks and .git/config before you use git on the host",
               "a workload can write git's hooks, which the host runs with no gate; now there:%s",
               hooks.length > 0 ? hooks.data : " none");
    buffer_free(&hooks);
    string_list_free(&names);
}

void doctor_check_project(struct doctor *doctor)
{
    const char *agent = getenv("SSH_AUTH_SOCK");
    struct string_list configs = {0};

    if (!doctor->project->root[0])
        return;
    devcontainer_find(doctor->project->root, &configs);
    doctor->has_containers = configs.count > 0;
    string_list_free(&configs);
    if (doctor->has_containers) {
        check_set_up(doctor);
        doctor_say(doctor, "editor-sockets", SEVERITY_NOTE,
                   "run an untrusted agent by `devcontainer exec`, with no editor attached",
                   "an attached editor passes in sockets that lead to the host: git's credentials, the browser%s",
                   agent && *agent ? ", and the ssh-agent that runs here" : "");
    }
    if (handoff_is_wanted(doctor->project))
        check_handoff(doctor);
    check_git_hooks(doctor);
}
