#include "container/workload.h"

#include "base/tree.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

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

static bool says_no(const char *value)
{
    return strcasecmp(value, "false") == 0 || strcmp(value, "0") == 0;
}

void workload_note_security_option(struct workload *workload, const char *option)
{
    struct reader rest = reader_of_text(option);

    if (reader_accept(&rest, "no-new-privileges") && !reader_accept_suffix(&rest, "false"))
        workload->bars_sudo = true;
}

static void note_dropped_capability(struct workload *workload, const char *name)
{
    if (capability_is(name, "ALL") || capability_is(name, "SETUID") || capability_is(name, "SETGID"))
        workload->bars_sudo = true;
}

static void read_flag(struct workload *workload, const struct run_flag *flag)
{
    const char *value = flag->value ? flag->value : "";

    if ((run_flag_is(flag, "--privileged") || run_flag_is(flag, "--use-api-socket")) && !says_no(value))
        workload_note_hazard(workload, "runs with ", flag->name);
    else if (run_flag_is(flag, "--pid") && strcmp(value, "host") == 0)
        workload_note_hazard(workload, "shares the host's processes", "");
    else if (run_flag_is(flag, "--network") && (strcmp(value, "host") == 0 || strcmp(value, "name=host") == 0))
        workload->shares_host_network = true;
    else if (run_flag_is(flag, "--network") && strncmp(value, "container:", strlen("container:")) == 0)
        workload->joins = keep(workload, reader_of_text(value));
    else if (run_flag_is(flag, "--volumes-from"))
        workload_note_hazard(workload, "takes mounts that snigate cannot see from ", value);
    else if (run_flag_is(flag, "--security-opt"))
        workload_note_security_option(workload, value);
    else if (run_flag_is(flag, "--cap-drop"))
        note_dropped_capability(workload, value);
    else if (run_flag_is(flag, "--cap-add"))
        workload_note_capability(workload, value);
    else if (run_flag_is(flag, "--user"))
        workload->user = keep(workload, reader_of_text(value));
    else if (run_flag_is(flag, "--volume"))
        workload_read_volume(workload, workload->folder, value);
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
            workload_read_volume(workload, folder, json_string_value(volume));
        else
            workload_note_mount(workload, folder,
                                is_bare ? string_list_keep(&workload->strings, must_format("./%s", source)) : source,
                                compose_text(volume, "target"), json_is_true(json_object_get(volume, "read_only")));
    }
}

static void note_compose_file(struct workload *workload, const char *folder, const json_t *path)
{
    if (json_is_string(path))
        workload_note_host_file(workload, folder, json_string_value(path));
}

/* Other services run with no rules, so what defines them needs guarding as much as the workload's own files do. */
static void note_named_files(struct workload *workload, const char *folder, const json_t *model)
{
    const json_t *includes = json_object_get(model, "include");
    const char *name;
    json_t *service;

    for (size_t i = 0; i < json_array_size(includes); i++) {
        const json_t *include = json_array_get(includes, i), *paths = json_object_get(include, "path");

        note_compose_file(workload, folder, json_is_object(include) ? paths : include);
        for (size_t j = 0; j < json_array_size(paths); j++)
            note_compose_file(workload, folder, json_array_get(paths, j));
    }
    json_object_foreach (json_object_get(model, "services"), name, service) {
        note_compose_file(workload, folder, json_object_get(json_object_get(service, "extends"), "file"));
        read_build(workload, folder, json_object_get(service, "build"));
    }
}

static void read_network(struct workload *workload, const json_t *model, const json_t *service)
{
    const json_t *owner = compose_network_owner(model, service);
    const char *mode = compose_text(owner, "network_mode");

    workload->shares_host_network = strcmp(mode, "host") == 0;
    if (strchr(mode, ':') && mode[0] != '$')
        workload->joins = keep(workload, reader_of_text(mode));
}

static void note_each(struct workload *workload, const json_t *list, void (*note)(struct workload *, const char *))
{
    for (size_t i = 0; i < json_array_size(list); i++)
        note(workload, text_or(json_array_get(list, i), ""));
}

/* Compose also takes "true" in quotes, yes, on, and a variable that may hold one of them. */
static bool may_be_true(const json_t *value)
{
    const char *text = text_or(value, "");

    return json_is_true(value) ||
           (*text && !says_no(text) && strcasecmp(text, "no") != 0 && strcasecmp(text, "off") != 0);
}

static void read_privileges(struct workload *workload, const json_t *service)
{
    if (may_be_true(json_object_get(service, "privileged")))
        workload_note_hazard(workload, "is privileged", "");
    if (may_be_true(json_object_get(service, "use_api_socket")))
        workload_note_hazard(workload, "has the engine's socket", "");
    if (strcmp(compose_text(service, "pid"), "host") == 0)
        workload_note_hazard(workload, "shares the host's processes", "");
    note_each(workload, json_object_get(service, "cap_add"), workload_note_capability);
    note_each(workload, json_object_get(service, "cap_drop"), note_dropped_capability);
    note_each(workload, json_object_get(service, "security_opt"), workload_note_security_option);
}

void workload_read_service(struct workload *workload, const json_t *model, const json_t *service,
                           const struct string_list *files)
{
    const char *folder = string_list_keep(&workload->strings, path_folder(files->items[0]));
    const json_t *user = json_object_get(service, "user");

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
    read_network(workload, model, service);
    read_privileges(workload, service);
}

bool workload_check_for_sidecar(const struct workload *workload, struct error *error)
{
    if (!workload->joins)
        return true;
    error_set(error, "the container's network is another's (%s), and a sidecar must have one of its own",
              workload->joins);
    return error_fix(error, "put both containers on one network, and list the other as direct");
}

bool workload_check(struct workload *workload, bool accept_hazard, struct error *error)
{
    workload_note_own_files(workload);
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
