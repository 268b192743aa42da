/* Ways to the host that are not the network: its sockets, and files that it will run. */
#include "base/file.h"
#include "base/tree.h"
#include "setup/verify.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEXT_LIMIT (4 * MIB)

static const char *const engine_sockets[] = {"/var/run/docker.sock", "/run/docker.sock", "/run/podman/podman.sock",
                                             "/run/containerd/containerd.sock"};
static const char *const engine_socket_names[] = {"docker.sock", "docker.proxy.sock", "docker.raw.sock", "podman.sock",
                                                  "containerd.sock"};

static const struct {
    const char *variable, *prefix, *leads_to;
} editor_sockets[] = {
    {"SSH_AUTH_SOCK", "vscode-ssh-auth-", "the host's ssh-agent"},
    {"VSCODE_GIT_IPC_HANDLE", "vscode-git-", "the host's git credentials"},
    {"REMOTE_CONTAINERS_IPC", "vscode-remote-containers-ipc-", "the host's git and Docker credentials"},
    {"VSCODE_IPC_HOOK_CLI", "vscode-ipc-", "the host's editor and browser"},
};

void list_folder(const char *folder, struct string_list *paths)
{
    struct string_list names = {0};

    tree_list(folder, "", &names);
    for (size_t i = 0; i < names.count; i++) {
        char *path = must_format("%s/%s", folder, names.items[i]);

        string_list_add(paths, path);
        free(path);
    }
    string_list_free(&names);
}

static bool is_socket(const char *path)
{
    struct stat status;

    return path && stat(path, &status) == 0 && S_ISSOCK(status.st_mode);
}

static bool names_engine_socket(struct reader path)
{
    for (size_t i = 0; i < COUNT_OF(engine_socket_names); i++)
        if (reader_accept_suffix(&path, engine_socket_names[i]))
            return true;
    return false;
}

/* The socket may be mounted under any name, but the mount table tells its source. The caller frees the result. */
static char *find_mounted_engine(void)
{
    struct buffer table = {0};
    struct reader text, line, source, place;
    struct error ignored;
    char *found = NULL;

    text = file_read("/proc/self/mountinfo", TEXT_LIMIT, &table, &ignored) == FILE_OK ? buffer_reader(&table)
                                                                                      : reader_of_text("");
    while (!found && reader_field(&text, '\n', &line)) {
        for (int column = 0; column < 4 && reader_field(&line, ' ', &source); column++)
            continue;
        if (reader_field(&line, ' ', &place) && names_engine_socket(source))
            found = must_copy(place);
    }
    buffer_free(&table);
    return found;
}

static void probe_engine_socket(struct findings *findings)
{
    char *mounted = find_mounted_engine();
    const char *found = mounted;

    for (size_t i = 0; !found && i < COUNT_OF(engine_sockets); i++)
        if (is_socket(engine_sockets[i]))
            found = engine_sockets[i];
    if (found)
        finding(findings, "docker-socket", FINDING_FAIL, "remove the mount, or the Feature that adds it",
                "%s can start a container that is not filtered", found);
    else
        finding(findings, "docker-socket", FINDING_OK, NULL, "no container engine's socket is here");
    free(mounted);
}

static void probe_editor_sockets(struct findings *findings)
{
    struct string_list temporary = {0};

    list_folder("/tmp", &temporary);
    for (size_t i = 0; i < COUNT_OF(editor_sockets); i++) {
        const char *path = getenv(editor_sockets[i].variable);

        /* Unsetting the variable leaves the socket. */
        for (size_t j = 0; !is_socket(path) && j < temporary.count; j++)
            if (strstr(temporary.items[j], editor_sockets[i].prefix))
                path = temporary.items[j];
        if (is_socket(path))
            finding(findings, "editor-socket", FINDING_WARN,
                    "run the agent in a container that no editor is attached to: devcontainer exec",
                    "%s leads to %s, past the gate", path, editor_sockets[i].leads_to);
    }
    string_list_free(&temporary);
}

static void add_if_writable(struct string_list *writable, const char *folder, struct reader name)
{
    char *path = must_format("%s/%.*s", folder, READER_PRINTF(name));

    if (user_can_write(path) && !string_list_has(writable, path))
        string_list_add(writable, path);
    free(path);
}

/* Any string in devcontainer.json that names a YAML file is taken for a compose file. */
static void add_writable_compose_files(struct string_list *writable, const char *folder)
{
    char *path = must_format("%s/devcontainer.json", folder);
    struct buffer file = {0};
    struct reader text, string;
    struct error ignored;

    text = file_read(path, TEXT_LIMIT, &file, &ignored) == FILE_OK ? buffer_reader(&file) : reader_of_text("");
    while (reader_field(&text, '"', &string)) {
        struct reader stem = string;

        if (reader_accept_suffix(&stem, ".yml") || reader_accept_suffix(&stem, ".yaml"))
            add_if_writable(writable, folder, string);
    }
    buffer_free(&file);
    free(path);
}

static void examine_project(const char *project, struct string_list *definitions, struct string_list *hooks)
{
    static const char *const names[] = {".devcontainer", ".devcontainer/devcontainer.json", ".devcontainer.json"};
    char *folder = must_format("%s/.devcontainer", project);

    for (size_t i = 0; i < COUNT_OF(names); i++)
        add_if_writable(definitions, project, reader_of_text(names[i]));
    add_writable_compose_files(definitions, folder);
    add_if_writable(hooks, project, reader_of_text(".git/hooks"));
    free(folder);
}

static void probe_host_files(struct findings *findings)
{
    struct string_list projects = {0}, definitions = {0}, hooks = {0};
    char *here = getcwd(NULL, 0);

    for (char *folder = here; folder && strcmp(folder, "/") != 0; folder = dirname(folder))
        string_list_add(&projects, folder);
    list_folder("/workspaces", &projects);
    for (size_t i = 0; i < projects.count; i++)
        examine_project(projects.items[i], &definitions, &hooks);
    if (definitions.count > 0)
        finding(findings, "host-files", FINDING_FAIL, "mount it read-only; on the host, `snigate init` does that",
                "this user can write %s, which the host acts on at the next start", definitions.items[0]);
    else
        finding(findings, "host-files", FINDING_OK, NULL, "found no dev container definition that this user can write");
    if (hooks.count > 0)
        finding(findings, "git-hooks", FINDING_WARN, "look at them and at .git/config before you run git on the host",
                "this user can write %s, which git runs on the host too", hooks.items[0]);
    string_list_free(&projects);
    string_list_free(&definitions);
    string_list_free(&hooks);
    free(here);
}

void probe_ways_to_host(struct findings *findings)
{
    probe_engine_socket(findings);
    probe_host_files(findings);
    probe_editor_sockets(findings);
}
