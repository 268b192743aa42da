#include "container/workload.h"

#include "base/tree.h"

#include <stdlib.h>
#include <string.h>

static const char *keep(struct workload *workload, struct reader text)
{
    return string_list_keep(&workload->strings, must_copy(text));
}

void workload_note_hazard(struct workload *workload, const char *what, const char *detail)
{
    if (!workload->hazard)
        workload->hazard = string_list_keep(&workload->strings, must_format("%s%s", what, detail));
}

void workload_note_capability(struct workload *workload, const char *capability)
{
    static const char *const fatal[] = {"ALL", "SYS_ADMIN", "SYS_MODULE"};

    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (capability_is(capability, fatal[i]))
            workload_note_hazard(workload, "is given the capability ", capability);
}

const char *workload_note_host_file(struct workload *workload, const char *folder, const char *path)
{
    const char *file = string_list_keep(&workload->strings, path_join(folder, path));

    if (!file || !*file || tree_kind(workload->root, file) == TREE_MISSING)
        return NULL;
    if (workload->host_files.count <= WORKLOAD_MOUNTS_MAX && !string_list_has(&workload->host_files, file))
        string_list_add(&workload->host_files, file);
    return file;
}

void mounts_add(struct mounts *mounts, struct mount mount)
{
    mounts->items = must_grow(mounts->items, mounts->count, sizeof mount);
    mounts->items[mounts->count++] = mount;
}

static bool accept_home(struct reader *source)
{
    bool accepted = reader_accept(source, "~") || reader_accept(source, "$HOME") || reader_accept(source, "${HOME}") ||
                    reader_accept(source, "${localEnv:HOME}");

    /* Files that also serve Windows name both, since only one is ever set. */
    if (accepted)
        reader_accept(source, "${localEnv:USERPROFILE}");
    return accepted;
}

static char *resolve_source(const char *root, const char *folder, const char *source)
{
    struct reader rest = reader_of_text(source);
    const char *home = getenv("HOME");
    char *whole = NULL;

    if (reader_accept(&rest, "${localWorkspaceFolder}"))
        whole = must_format(".%s%s", root, (const char *)rest.data);
    else if (accept_home(&rest))
        whole = must_format("./%s%s", home ? home : "", (const char *)rest.data);
    else if (source[0] == '.')
        whole = must_format(".%s/%s/%s", root, folder, source);
    else if (source[0] == '/')
        whole = must_format(".%s", source);

    char *resolved = whole ? path_join("", whole) : NULL;
    free(whole);
    return resolved;
}

static bool is_home(const char *source)
{
    struct reader rest = reader_of_text(source);

    return accept_home(&rest) && (reader_done(&rest) || reader_equals(rest, "/"));
}

/* Whether a source starts with a variable that might stand for the project's folder. */
static bool is_unknown(const char *source)
{
    static const char *const harmless[] = {"SSH_AUTH_SOCK", "XDG_RUNTIME_DIR", "${devcontainerId}",
                                           "${localWorkspaceFolderBasename}"};

    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (strstr(source, harmless[i]))
            return false;
    return source[0] == '$';
}

void workload_note_mount(struct workload *workload, const char *folder, const char *source, const char *target,
                         bool read_only)
{
    const char *resolved = string_list_keep(&workload->strings, resolve_source(workload->root, folder, source));
    struct reader place = reader_of_text(target);

    reader_accept_suffix(&place, "/");
    if (strstr(source, "docker.sock") || strstr(source, "podman.sock") || strstr(source, "containerd.sock"))
        workload_note_hazard(workload, "mounts the engine's socket ", source);
    if (!read_only && is_home(source))
        workload_note_hazard(workload, "can write your whole home folder, at ", target);
    if (resolved) {
        mounts_add(&workload->binds, (struct mount){resolved, keep(workload, place), read_only});
    } else if (!read_only && is_unknown(source)) {
        workload->unknown_source = keep(workload, reader_of_text(source));
        workload->unknown_target = keep(workload, place);
    }
}

static bool says_no(struct reader value)
{
    return reader_equals_nocase(value, "false") || reader_equals(value, "0");
}

void workload_read_mount(struct workload *workload, const char *text)
{
    struct reader rest = reader_of_text(text), field, key;
    const char *source = "", *target = "";
    bool read_only = false;

    while (reader_field(&rest, ',', &field) && reader_field(&field, '=', &key)) {
        key = reader_trimmed(key);
        if (reader_equals(key, "source") || reader_equals(key, "src"))
            source = keep(workload, field);
        else if (reader_equals(key, "target") || reader_equals(key, "dst") || reader_equals(key, "destination"))
            target = keep(workload, field);
        else if (reader_equals(key, "readonly") || reader_equals(key, "ro"))
            read_only = !says_no(field);
    }
    workload_note_mount(workload, workload->folder, source, target, read_only);
}

/* The text up to the next colon that is not within a variable's braces. */
static struct reader volume_field(struct reader *rest)
{
    struct reader start = *rest;
    bool in_braces = false;

    for (uint8_t byte; reader_u8(rest, &byte) && (byte != ':' || in_braces);)
        in_braces = byte == '{' || (in_braces && byte != '}');
    struct reader field = reader_consumed(start, *rest);
    reader_accept_suffix(&field, ":");
    return field;
}

/* SOURCE:TARGET[:OPTION,...] */
static void read_volume(struct workload *workload, const char *folder, const char *text)
{
    struct reader rest = reader_of_text(text), option;
    const char *source = keep(workload, volume_field(&rest));
    const char *target = keep(workload, volume_field(&rest));
    bool read_only = false;

    while (reader_field(&rest, ',', &option))
        read_only = read_only || reader_equals(option, "ro");
    if (*target)
        workload_note_mount(workload, folder, source, target, read_only);
}

static void read_flag(struct workload *workload, const struct run_flag *flag)
{
    const char *value = flag->value ? flag->value : "";

    if ((run_flag_is(flag, "--privileged") || run_flag_is(flag, "--use-api-socket")) && !says_no(reader_of_text(value)))
        workload_note_hazard(workload, "runs with ", flag->name);
    else if (run_flag_is(flag, "--pid") && strcmp(value, "host") == 0)
        workload_note_hazard(workload, "shares the host's processes", "");
    else if (run_flag_is(flag, "--network") && (strcmp(value, "host") == 0 || strcmp(value, "name=host") == 0))
        workload->shares_host_network = true;
    else if (run_flag_is(flag, "--cap-add"))
        workload_note_capability(workload, value);
    else if (run_flag_is(flag, "--user"))
        workload->user = keep(workload, reader_of_text(value));
    else if (run_flag_is(flag, "--volume"))
        read_volume(workload, workload->folder, value);
    else if (run_flag_is(flag, "--mount"))
        workload_read_mount(workload, value);
    else if (run_flag_is(flag, "--env-file") && strstr(value, "${") == NULL)
        workload_note_host_file(workload, workload->folder, value);
}

void workload_read_flags(struct workload *workload, const struct run_flags *flags)
{
    for (size_t i = 0; i < flags->count; i++)
        read_flag(workload, &flags->items[i]);
}

static const char *text_or(const json_t *value, const char *otherwise)
{
    return json_is_string(value) ? json_string_value(value) : otherwise;
}

static void read_build(struct workload *workload, const char *folder, const json_t *build)
{
    const char *context = text_or(build, text_or(json_object_get(build, "context"), "."));
    char *path = must_format("%s/%s", context, text_or(json_object_get(build, "dockerfile"), "Dockerfile"));
    const char *file = build ? workload_note_host_file(workload, folder, path) : NULL;

    workload->dockerfile = file;
    free(path);
}

static void read_volumes(struct workload *workload, const char *folder, const json_t *volumes)
{
    for (size_t i = 0; i < json_array_size(volumes); i++) {
        const json_t *volume = json_array_get(volumes, i);
        const char *source = compose_text(volume, "source");
        bool is_bare = strcmp(compose_text(volume, "type"), "bind") == 0 && !strchr("./$~", source[0]);

        if (json_is_string(volume))
            read_volume(workload, folder, json_string_value(volume));
        else
            workload_note_mount(workload, folder,
                                is_bare ? string_list_keep(&workload->strings, must_format("./%s", source)) : source,
                                compose_text(volume, "target"), json_is_true(json_object_get(volume, "read_only")));
    }
}

/* Other services run with no rules, so what defines them needs guarding as much as the workload's own files do. */
static void note_named_files(struct workload *workload, const char *folder, const json_t *model)
{
    const json_t *includes = json_object_get(model, "include");
    const char *name;
    json_t *service;

    for (size_t i = 0; i < json_array_size(includes); i++) {
        const json_t *include = json_array_get(includes, i);

        workload_note_host_file(workload, folder, text_or(include, compose_text(include, "path")));
    }
    json_object_foreach (json_object_get(model, "services"), name, service) {
        const char *extended = compose_text(json_object_get(service, "extends"), "file");

        if (*extended)
            workload_note_host_file(workload, folder, extended);
        read_build(workload, folder, json_object_get(service, "build"));
    }
}

void workload_read_service(struct workload *workload, const json_t *model, const json_t *service,
                           const struct string_list *files)
{
    const char *folder = string_list_keep(&workload->strings, path_folder(files->items[0]));
    const json_t *user = json_object_get(service, "user"), *capabilities = json_object_get(service, "cap_add");

    for (size_t i = 0; i < files->count; i++)
        workload_note_host_file(workload, "", files->items[i]);
    note_named_files(workload, folder, model);
    read_build(workload, folder, json_object_get(service, "build"));
    read_volumes(workload, folder, json_object_get(service, "volumes"));
    workload->image = keep(workload, reader_of_text(compose_text(service, "image")));
    if (json_is_integer(user))
        workload->user = string_list_keep(&workload->strings, must_format("%d", (int)json_integer_value(user)));
    else if (json_is_string(user))
        workload->user = keep(workload, reader_of_text(json_string_value(user)));
    workload->shares_host_network = strcmp(compose_text(service, "network_mode"), "host") == 0;
    if (json_is_true(json_object_get(service, "privileged")))
        workload_note_hazard(workload, "is privileged", "");
    if (strcmp(compose_text(service, "pid"), "host") == 0)
        workload_note_hazard(workload, "shares the host's processes", "");
    for (size_t i = 0; i < json_array_size(capabilities); i++)
        workload_note_capability(workload, text_or(json_array_get(capabilities, i), ""));
}

bool workload_check(const struct workload *workload, bool accept_hazard, struct error *error)
{
    if (workload->shares_host_network) {
        error_set(error, "the container shares the host's network, so its rules would be the host's");
        return error_fix(error, "give it a network of its own, and publish the ports that it serves");
    }
    if (workload->hazard && !accept_hazard) {
        error_set(error, "the container %s, which is a way past any rule", workload->hazard);
        return error_fix(error, "take that setting out");
    }
    return true;
}

void workload_free(struct workload *workload)
{
    free(workload->binds.items);
    string_list_free(&workload->host_files);
    string_list_free(&workload->strings);
}
