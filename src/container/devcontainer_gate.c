/* Each step adds only what is missing, so a second run changes nothing and the user's own tuning survives. */
#include "container/devcontainer.h"

#include "base/escape.h"
#include "container/handoff.h"
#include "container/sidecar.h"

#include <stdlib.h>
#include <string.h>

#define SIDECAR_NAME "snigate-${devcontainerId}"
#define SIDECAR_NETWORK "container:" SIDECAR_NAME

struct job {
    struct devcontainer *container;
    struct jsonc *config;
    bool sidecar;
    const char *remote_gate;          /* NULL when the gate is this host's */
    struct string_list network_flags; /* taken from the workload, for its sidecar */
    struct mounts guards;
    struct string_list *notices;
};

static const char *keep(struct job *job, char *text)
{
    return devcontainer_keep(job->container, text);
}

static void ensure_element(struct job *job, const char *key, const char *text)
{
    JSONC_EACH(element, jsonc_top(job->config, key))
    if (strcmp(jsonc_text(element), text) == 0)
        return;
    jsonc_add(job->config, jsonc_ensure(job->config, key, JSONC_ARRAY), NULL, keep(job, jsonc_quote(text)));
}

static bool is_unwanted_capability(const struct job *job, const char *name)
{
    return capability_is(name, "NET_RAW") || (job->sidecar && capability_is(name, "NET_ADMIN"));
}

static void remove_capabilities(struct job *job)
{
    const struct jsonc_value *item = jsonc_first(jsonc_top(job->config, "capAdd"));

    while (item && !job->config->failed) {
        if (is_unwanted_capability(job, jsonc_text(item))) {
            jsonc_remove(job->config, item);
            item = jsonc_first(jsonc_top(job->config, "capAdd"));
        } else {
            item = item->next;
        }
    }
}

static void remove_run_word(struct job *job, size_t index)
{
    const struct jsonc_value *word = jsonc_first(jsonc_top(job->config, "runArgs"));

    for (; word && index > 0; index--)
        word = word->next;
    if (word)
        jsonc_remove(job->config, word);
}

static void take_run_flags(struct job *job)
{
    struct run_flags flags;
    size_t removed = 0;

    devcontainer_run_flags(job->container, &flags);
    for (size_t i = 0; i < flags.count && !job->config->failed; i++) {
        const struct run_flag *flag = &flags.items[i];
        const char *value = flag->value ? flag->value : "";
        bool moves = job->sidecar && run_flag_is_for_sidecar(flag) && strcmp(value, SIDECAR_NETWORK) != 0;

        if (moves)
            run_flag_add_to(&job->network_flags, flag);
        if (moves || (run_flag_is(flag, "--cap-add") && is_unwanted_capability(job, value)))
            for (size_t word = flag->first; word <= flag->last; word++)
                remove_run_word(job, word - removed++);
    }
    run_flags_free(&flags);
}

/* A bare number is published on loopback alone, as the dev container tools do it. */
static void publish(struct job *job, const struct jsonc_value *port)
{
    const char *text = jsonc_text(port);

    if (port->type == JSONC_LITERAL)
        string_list_keep(&job->network_flags, must_format("--publish=127.0.0.1:%s:%s", text, text));
    else if (port->type == JSONC_STRING)
        string_list_keep(&job->network_flags, must_format("--publish=%s", text));
}

static void take_app_ports(struct job *job)
{
    const struct jsonc_value *ports = jsonc_top(job->config, "appPort");

    if (!ports)
        return;
    publish(job, ports);
    JSONC_EACH(port, ports)
    publish(job, port);
    jsonc_remove(job->config, ports);
}

static void ensure_feature(struct job *job, const char *direct)
{
    const char *options = "{ \"proxy\": true }";

    if (devcontainer_feature_named(job->container, "snigate"))
        return;
    if (*direct)
        options = keep(job, must_format("{ \"proxy\": true, \"direct\": %s }", keep(job, jsonc_quote(direct))));
    jsonc_add(job->config, jsonc_ensure(job->config, "features", JSONC_OBJECT), job->container->feature, options);
}

/* Root's command would run whatever the user puts in a folder of PATH, as most language images let it. */
static void ensure_command_is_not_roots(struct job *job)
{
    const char *user = devcontainer_user_in_roots_place(job->container);

    if (!user)
        return;
    jsonc_add(job->config, job->config->root, "containerUser", keep(job, jsonc_quote(user)));
    string_list_keep(job->notices, must_format("the container's own command will run as %s, since root's could be "
                                               "made to run that user's programs",
                                               user));
}

static void write_host_command(struct job *job, const char *line)
{
    const struct jsonc_value *own = devcontainer_own_command(job->container);
    const struct jsonc_value *all = jsonc_top(job->config, "initializeCommand");
    const char *quoted = keep(job, jsonc_quote(line));

    if (own) {
        if (strcmp(own->text, line) != 0)
            jsonc_replace(job->config, own, quoted);
    } else if (!all) {
        jsonc_add(job->config, job->config->root, "initializeCommand", quoted);
    } else if (all->type == JSONC_OBJECT) {
        jsonc_add(job->config, all, "snigate", quoted);
    } else {
        struct reader theirs = jsonc_source(job->config, all);

        jsonc_replace(job->config, all,
                      keep(job, must_format("{ \"project\": %.*s, \"snigate\": %s }", READER_PRINTF(theirs), quoted)));
    }
}

/* A command that already begins as wanted stays, with whatever the user has added to it. */
static void ensure_host_command(struct job *job, const char *wanted)
{
    const char *present = jsonc_text(devcontainer_own_command(job->container));
    bool stays = strncmp(present, wanted, strlen(wanted)) == 0;
    struct buffer line = {0};

    buffer_add_text(&line, stays ? present : wanted);
    if (job->remote_gate && !stays)
        string_list_keep(&job->network_flags, must_format("--gate=%s", job->remote_gate));
    for (size_t i = 0; i < job->network_flags.count; i++) {
        buffer_add_text(&line, " ");
        escape_shell(&line, job->network_flags.items[i]);
    }
    must_be_whole(&line);
    write_host_command(job, line.data);
    buffer_free(&line);
}

static void ensure_mount(struct job *job, struct mount mount)
{
    const char *way = keep(job, path_from(job->container->workload.root + 1, mount.source));
    const char *rest = strncmp(way, "..", 2) == 0 ? keep(job, must_format("/%s", way)) : way + 1;

    ensure_element(job, "mounts",
                   keep(job, must_format("source=${localWorkspaceFolder}%s,target=%s,type=bind%s", rest, mount.target,
                                         mount.read_only ? ",readonly" : "")));
}

static const char *handoff_source(struct job *job)
{
    return job->remote_gate ? NULL : keep(job, path_join(job->container->workload.root + 1, HANDOFF_FOLDER));
}

static void gate_single(struct job *job)
{
    take_run_flags(job);
    if (job->sidecar)
        take_app_ports(job);
    else
        ensure_feature(job, "");
    if (job->sidecar || !job->remote_gate)
        ensure_host_command(job, job->sidecar ? "snigate sidecar up " SIDECAR_NAME : "snigate start");
    if (job->sidecar)
        ensure_element(job, "runArgs", "--network=" SIDECAR_NETWORK);
    ensure_element(job, "runArgs", "--cap-drop=NET_RAW");
    for (size_t i = 0; i < job->guards.count; i++)
        ensure_mount(job, job->guards.items[i]);
    if (!job->remote_gate)
        ensure_mount(job, (struct mount){handoff_source(job), HANDOFF_MOUNT, true});
}

/* The usual compose template mounts the project's parent, with every project beside it. The override hides that mount
 * and shows the project alone, under a name that must then be the same in every clone. */
static void narrow_parent_mount(struct job *job)
{
    struct workload *workload = &job->container->workload;
    const char *root = workload->root + 1, *parent = keep(job, path_folder(root));
    const struct jsonc_value *workspace = jsonc_top(job->config, "workspaceFolder");
    const char *above = keep(job, path_folder(jsonc_text(workspace)));
    struct mount *bind = workload->binds.items, *end = bind + workload->binds.count;

    while (bind < end && (bind->read_only || strcmp(bind->source, parent) != 0 || strcmp(bind->target, above) != 0))
        bind++;
    if (bind == end || !*above || strcmp(workload_repository(workload), root) != 0)
        return;

    bool varies = strcmp(workspace->text + strlen(above), "/" BASENAME_VARIABLE) == 0;
    const char *name = varies ? strrchr(workload->root, '/') : workspace->text + strlen(above);
    mounts_add(&job->guards, (struct mount){NULL, above, false});
    *bind = (struct mount){root, keep(job, must_format("%s%s", above, name)), false};
    mounts_add(&job->guards, *bind);
    if (varies) {
        jsonc_replace(job->config, workspace, keep(job, jsonc_quote(bind->target)));
        string_list_add(job->notices, "the container will see this project alone, and no longer the folders beside it");
    }
}

static void ensure_override_is_named(struct job *job)
{
    const struct jsonc_value *files = jsonc_top(job->config, "dockerComposeFile");
    const char *name = keep(job, path_from(job->container->folder, job->container->override)) + strlen("./");

    if (files->type == JSONC_ARRAY) {
        ensure_element(job, "dockerComposeFile", name);
        return;
    }
    struct reader theirs = jsonc_source(job->config, files);
    jsonc_replace(job->config, files, keep(job, must_format("[%.*s, \"%s\"]", READER_PRINTF(theirs), name)));
}

/* The user may have narrowed the list in the override, which is otherwise written afresh. */
static const char *direct_in_override(struct job *job, const struct change *override, const char *otherwise)
{
    json_t *model = json_object();
    struct error ignored;
    bool read = compose_merge_text(model, override->path, buffer_reader(&override->before), &ignored);
    const json_t *command =
        json_object_get(json_object_get(json_object_get(model, "services"), SIDECAR_SERVICE), "command");
    const char *direct = read && command ? "" : otherwise;

    for (size_t i = 0; read && i < json_array_size(command); i++) {
        const char *word = json_string_value(json_array_get(command, i));

        if (word && strncmp(word, "--direct=", strlen("--direct=")) == 0)
            direct = keep(job, must_format("%s", word + strlen("--direct=")));
    }
    json_decref(model);
    return direct;
}

static bool gate_compose(struct job *job, struct changes *changes, struct error *error)
{
    struct devcontainer *container = job->container;
    struct change *file = changes_open(changes, container->override, COMPOSE_SIZE_MAX, error);
    const char *siblings = keep(job, compose_siblings(container->compose, container->service));
    const char *first = keep(job, path_join(container->workload.root + 1, container->compose_files.items[0]));

    if (!file)
        return false;
    if (*siblings && !file->existed)
        string_list_keep(job->notices, must_format("the container reaches these services directly, and they are not "
                                                   "gated themselves: %s",
                                                   siblings));
    if (!job->sidecar)
        ensure_feature(job, siblings);
    if (job->sidecar || !job->remote_gate)
        ensure_host_command(job, job->sidecar ? "snigate sidecar prepare" : "snigate start");
    ensure_override_is_named(job);

    struct sidecar_options options = {direct_in_override(job, file, siblings), job->remote_gate};
    change_write(file,
                 reader_of_text("# Written by `snigate init`. Run that again when the other compose files change.\n"));
    if (job->sidecar)
        buffer_add_text(&file->after, "# It keeps what you make of --direct, and nothing else.\n");
    override_write(&file->after,
                   &(struct override){container->service, container->compose, &job->guards, handoff_source(job),
                                      keep(job, path_folder(first)), .sidecar = job->sidecar ? &options : NULL});
    return !file->after.failed || error_set(error, "cannot write %s: a name in it is not UTF-8", file->path);
}

static bool check_network(const struct job *job, struct error *error)
{
    const struct workload *workload = &job->container->workload;

    return !job->sidecar || (workload->joins && strcmp(workload->joins, SIDECAR_NETWORK) == 0) ||
           workload_check_for_sidecar(workload, error);
}

bool devcontainer_gate(struct devcontainer *container, enum method method, struct changes *changes,
                       struct string_list *notices, struct error *error)
{
    struct job job = {container, &container->config, method == METHOD_SIDECAR, .notices = notices};

    remove_capabilities(&job);
    job.remote_gate = devcontainer_convert_human(container, method, notices);
    if (job.remote_gate)
        string_list_keep(notices,
                         must_format("the container uses the gate at %s, and that gate's policy", job.remote_gate));
    if (!job.sidecar)
        ensure_command_is_not_roots(&job);
    if (container->compose)
        narrow_parent_mount(&job);

    bool done = (check_network(&job, error) && workload_guard(&container->workload, &job.guards, error)) ||
                error_prefix(error, "%s: ", container->path);
    if (done && container->compose)
        done = gate_compose(&job, changes, error);
    else if (done)
        gate_single(&job);
    free(job.guards.items);
    string_list_free(&job.network_flags);
    return done;
}
