#include "container/devcontainer.h"

#include "base/path.h"
#include "container/assets.h"
#include "container/sidecar.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define COMMAND_WORDS_MAX 4096
#define COMPOSE_FILES_MAX 16

const char *const devcontainer_lifecycle[] = {
    "onCreateCommand", "updateContentCommand", "postCreateCommand", "postStartCommand", "postAttachCommand", NULL,
};

static void add_if_there(const char *root, const char *path, struct string_list *paths)
{
    if (tree_kind(root, path) != TREE_MISSING)
        string_list_add(paths, path);
}

void devcontainer_find(const char *root, struct string_list *paths)
{
    struct string_list names = {0};

    add_if_there(root, DEVCONTAINER_FILE, paths);
    add_if_there(root, ".devcontainer.json", paths);
    tree_list(root, DEVCONTAINER_FOLDER, &names);
    for (size_t i = 0; i < names.count; i++) {
        char *folder = path_join(DEVCONTAINER_FOLDER, names.items[i]), *path = path_join(folder, "devcontainer.json");

        if (tree_kind(root, folder) == TREE_FOLDER)
            add_if_there(root, path, paths);
        free(path);
        free(folder);
    }
    string_list_free(&names);
}

const char *devcontainer_keep(struct devcontainer *container, char *text)
{
    return string_list_keep(&container->workload.strings, text);
}

bool devcontainer_open(struct devcontainer *container, const char *root, const char *path, struct reader text,
                       struct error *error)
{
    *container = (struct devcontainer){.path = path, .workload = {.root = root, .folder = ""}};
    container->folder = devcontainer_keep(container, path_folder(path));
    container->feature = devcontainer_keep(container, path_from(container->folder, FEATURE_FOLDER));
    if (*container->folder)
        container->override = devcontainer_keep(container, path_join(container->folder, "compose.snigate.yaml"));
    else
        container->override = DEVCONTAINER_FOLDER "/compose.snigate.root.yaml";
    return jsonc_parse(&container->config, path, text, error);
}

void devcontainer_free(struct devcontainer *container)
{
    jsonc_free(&container->config);
    json_decref(container->compose);
    string_list_free(&container->compose_files);
    workload_free(&container->workload);
}

static const char *top_text(const struct devcontainer *container, const char *key)
{
    return jsonc_text(jsonc_top(&container->config, key));
}

/* Edits free the file's values, so the workload gets copies. */
static const char *copy_of(struct devcontainer *container, const char *text)
{
    return devcontainer_keep(container, must_copy(reader_of_text(text)));
}

void devcontainer_run_flags(const struct devcontainer *container, struct run_flags *flags)
{
    struct string_list words = {0};

    JSONC_EACH(word, jsonc_top(&container->config, "runArgs"))
    string_list_add(&words, jsonc_text(word));
    run_flags_parse(flags, &words);
    string_list_free(&words);
}

static bool runs_snigate(const struct jsonc_value *command)
{
    struct reader line = reader_of_text(jsonc_text(command));

    return reader_equals(line, "snigate start") || reader_accept(&line, "snigate start --") ||
           reader_accept(&line, "snigate sidecar ");
}

const struct jsonc_value *devcontainer_own_command(const struct devcontainer *container)
{
    const struct jsonc_value *command = jsonc_top(&container->config, "initializeCommand");

    JSONC_EACH(part, command)
    if (part->key && runs_snigate(part))
        return part;
    return runs_snigate(command) ? command : NULL;
}

const struct jsonc_value *devcontainer_feature_named(const struct devcontainer *container, const char *name)
{
    JSONC_EACH(feature, jsonc_top(&container->config, "features"))
    {
        const char *key = feature->key ? feature->key : "";
        size_t length = strcspn(key, "@");
        const char *last = key + length;

        while (last > key && last[-1] != '/')
            last--;
        if (reader_equals(reader_of(last, strcspn(last, ":@")), name))
            return feature;
    }
    return NULL;
}

enum method devcontainer_method(const struct devcontainer *container)
{
    if (strstr(jsonc_text(devcontainer_own_command(container)), "snigate sidecar "))
        return METHOD_SIDECAR;
    return devcontainer_feature_named(container, "snigate") ? METHOD_FEATURE : METHOD_NONE;
}

static bool is_word_byte(uint8_t byte)
{
    return !isspace(byte) && !strchr(";&|()<>\"'`=", byte);
}

void devcontainer_command_words(const struct jsonc_value *command, struct string_list *words)
{
    struct reader rest = reader_of_text(jsonc_text(command));

    do {
        struct reader word = reader_while(&rest, is_word_byte);

        if (word.length > 0 && words->count < COMMAND_WORDS_MAX)
            string_list_keep(words, must_copy(word));
    } while (reader_skip(&rest, 1));
    JSONC_EACH(part, command)
    devcontainer_command_words(part, words);
}

/* initializeCommand runs on the host, in the root. */
static void note_host_scripts(struct devcontainer *container)
{
    struct string_list words = {0};

    devcontainer_command_words(jsonc_top(&container->config, "initializeCommand"), &words);
    for (size_t i = 0; i < words.count; i++) {
        struct reader word = reader_of_text(words.items[i]);

        reader_accept(&word, "${localWorkspaceFolder}/");
        const char *path = devcontainer_keep(container, path_join("", (const char *)word.data));
        if (path && tree_kind(container->workload.root, path) == TREE_FILE)
            workload_note_host_file(&container->workload, "", path);
    }
    string_list_free(&words);
}

static void note_privileges(struct devcontainer *container)
{
    static const char *const engine_features[] = {"docker-in-docker", "docker-outside-of-docker", "docker-from-docker"};
    struct workload *workload = &container->workload;

    if (strcmp(top_text(container, "privileged"), "true") == 0)
        workload_note_hazard(workload, "is privileged", "");
    JSONC_EACH(capability, jsonc_top(&container->config, "capAdd"))
    workload_note_capability(workload, jsonc_text(capability));
    JSONC_EACH(option, jsonc_top(&container->config, "securityOpt"))
    workload_note_security_option(workload, jsonc_text(option));
    for (size_t i = 0; i < COUNT_OF(engine_features); i++)
        if (devcontainer_feature_named(container, engine_features[i]))
            workload_note_hazard(workload, "has the Feature ", engine_features[i]);
    if (devcontainer_image_has_engine(container))
        workload_note_hazard(workload, "has docker-in-docker from its image", "");
}

static void note_mounts(struct devcontainer *container)
{
    JSONC_EACH(mount, jsonc_top(&container->config, "mounts"))
    {
        if (mount->type == JSONC_OBJECT)
            workload_note_mount(&container->workload, "", jsonc_text(jsonc_member(mount, "source")),
                                jsonc_text(jsonc_member(mount, "target")), false);
        else
            workload_read_mount(&container->workload, jsonc_text(mount));
    }
}

/* So that a mount is known for the same one, however its target is spelled. */
static void spell_out_targets(struct devcontainer *container)
{
    const struct mounts *binds = &container->workload.binds;

    for (size_t i = 0; i < binds->count; i++) {
        struct reader rest = reader_of_text(binds->items[i].target);

        if (reader_accept(&rest, "${containerWorkspaceFolder}"))
            binds->items[i].target = devcontainer_keep(
                container, must_format("%s%.*s", top_text(container, "workspaceFolder"), READER_PRINTF(rest)));
    }
}

static void add_text(struct devcontainer *container, const char *key, char *text)
{
    const char *quoted = devcontainer_keep(container, jsonc_quote(devcontainer_keep(container, text)));

    if (!jsonc_top(&container->config, key))
        jsonc_add(&container->config, container->config.root, key, quoted);
}

void devcontainer_pin_workspace(struct devcontainer *container)
{
    const char *root = container->workload.root + 1, *repository = workload_repository(&container->workload);
    const char *below = root + strlen(repository), *name = *below ? path_last_name(repository) : BASENAME_VARIABLE;
    const char *up = *below ? devcontainer_keep(container, path_from(root, repository)) : "";

    if (jsonc_top(&container->config, "dockerComposeFile") || jsonc_top(&container->config, "workspaceMount"))
        return;
    add_text(
        container, "workspaceMount",
        must_format("source=${localWorkspaceFolder}%s%s,target=/workspaces/%s,type=bind", *up ? "/" : "", up, name));
    add_text(container, "workspaceFolder", must_format("/workspaces/%s%s", name, below));
}

static void describe_single(struct devcontainer *container)
{
    const char *dockerfile = jsonc_text(jsonc_member(jsonc_top(&container->config, "build"), "dockerfile"));
    struct workload *workload = &container->workload;
    struct run_flags flags;

    if (!*dockerfile)
        dockerfile = top_text(container, "dockerFile");
    if (*dockerfile)
        workload->dockerfile = workload_note_host_file(workload, container->folder, dockerfile);
    workload->image = copy_of(container, top_text(container, "image"));
    workload_read_mount(workload, top_text(container, "workspaceMount"));
    devcontainer_run_flags(container, &flags);
    workload_read_flags(workload, &flags);
    run_flags_free(&flags);
}

static bool add_compose_file(struct devcontainer *container, const struct jsonc_value *entry, struct error *error)
{
    const char *path = devcontainer_keep(container, path_join(container->folder, jsonc_text(entry)));

    if (!path || !*jsonc_text(entry) || strstr(path, "${")) {
        error_set(error, "%s: the compose file \"%s\" is not a plain path within the project", container->path,
                  jsonc_text(entry));
        return error_fix(error, "move it into the project, and name it relative to devcontainer.json");
    }
    if (container->compose_files.count == COMPOSE_FILES_MAX)
        return error_set(error, "%s names more than %d compose files", container->path, COMPOSE_FILES_MAX);
    if (strcmp(path, container->override) != 0)
        string_list_add(&container->compose_files, path);
    return true;
}

static bool describe_compose(struct devcontainer *container, const struct jsonc_value *files, struct error *error)
{
    if (files->type == JSONC_STRING && !add_compose_file(container, files, error))
        return false;
    JSONC_EACH(file, files)
    if (!add_compose_file(container, file, error))
        return false;
    if (container->compose_files.count == 0) {
        error_set(error, "%s: dockerComposeFile names no file", container->path);
        return error_fix(error, "list the compose files there, and not in COMPOSE_FILE");
    }
    container->service = copy_of(container, top_text(container, "service"));
    container->compose = compose_read(container->workload.root, &container->compose_files, error);
    if (!container->compose)
        return false;
    const json_t *definition = compose_find_service(container->compose, container->service, error);
    if (!definition)
        return error_prefix(error, "%s: ", container->path);
    workload_read_service(&container->workload, container->compose, definition, &container->compose_files);
    return true;
}

bool devcontainer_describe(struct devcontainer *container, struct error *error)
{
    const struct jsonc_value *compose_files = jsonc_top(&container->config, "dockerComposeFile");
    struct workload *workload = &container->workload;

    string_list_add(&workload->host_files, DEVCONTAINER_FOLDER);
    workload_note_host_file(workload, "", container->path);
    if (!compose_files)
        describe_single(container);
    else if (!describe_compose(container, compose_files, error))
        return false;
    note_host_scripts(container);
    note_privileges(container);
    note_mounts(container);
    spell_out_targets(container);
    if (*top_text(container, "containerUser"))
        workload->user = copy_of(container, top_text(container, "containerUser"));
    return true;
}
