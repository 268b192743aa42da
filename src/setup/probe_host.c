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

/* Entry i of one list is mounted at entry i of the other. */
struct mount_table {
    struct string_list sources, places;
};

/* The kernel writes a space, a tab, a line end or a backslash as a backslash and three octal digits. */
static char *unescaped(struct reader field)
{
    char *text = must_allocate(field.length + 1, 1), *end = text;

    for (uint8_t byte, digits[3]; reader_u8(&field, &byte); *end++ = (char)byte)
        if (byte == '\\' && reader_copy(&field, digits, sizeof digits))
            byte = (uint8_t)((digits[0] & 7) << 6 | (digits[1] & 7) << 3 | (digits[2] & 7));
    return text;
}

static void read_mount_table(struct mount_table *table)
{
    struct buffer file = {0};
    struct reader text, line, source, place;
    struct error ignored;

    text = file_read("/proc/self/mountinfo", TEXT_LIMIT, &file, &ignored) == FILE_OK ? buffer_reader(&file)
                                                                                     : reader_of_text("");
    while (reader_field(&text, '\n', &line)) {
        for (int column = 0; column < 4 && reader_field(&line, ' ', &source); column++)
            continue;
        if (!reader_field(&line, ' ', &place))
            continue;
        string_list_keep(&table->sources, unescaped(source));
        string_list_keep(&table->places, unescaped(place));
    }
    buffer_free(&file);
}

static void probe_engine_socket(struct findings *findings, const struct mount_table *table)
{
    const char *found = NULL;

    /* The socket may be mounted under any name, but the table tells its source. */
    for (size_t i = 0; !found && i < table->sources.count; i++)
        if (names_engine_socket(reader_of_text(table->sources.items[i])))
            found = table->places.items[i];
    for (size_t i = 0; !found && i < COUNT_OF(engine_sockets); i++)
        if (is_socket(engine_sockets[i]))
            found = engine_sockets[i];
    if (found)
        finding(findings, "docker-socket", FINDING_FAIL, "remove the mount, or the Feature that adds it",
                "%s can start a container that is not filtered", found);
    else
        finding(findings, "docker-socket", FINDING_OK, NULL, "no container engine's socket is here");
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
static void add_writable_compose_files(struct string_list *writable, const char *folder, const char *config)
{
    char *path = must_format("%s/%s", folder, config);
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
    struct string_list config_folders = {0};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        add_if_writable(definitions, project, reader_of_text(names[i]));
    add_writable_compose_files(definitions, project, ".devcontainer.json");
    string_list_add(&config_folders, folder);
    list_folder(folder, &config_folders);
    for (size_t i = 0; i < config_folders.count; i++)
        add_writable_compose_files(definitions, config_folders.items[i], "devcontainer.json");
    add_if_writable(hooks, project, reader_of_text(".git/hooks"));
    string_list_free(&config_folders);
    free(folder);
}

static void probe_host_files(struct findings *findings, const struct mount_table *table)
{
    struct string_list projects = {0}, definitions = {0}, hooks = {0};
    char *here = getcwd(NULL, 0);

    for (char *folder = here; folder && strcmp(folder, "/") != 0; folder = dirname(folder))
        string_list_add(&projects, folder);
    list_folder("/workspaces", &projects);
    for (size_t i = 0; i < table->places.count; i++)
        string_list_add(&projects, table->places.items[i]);
    for (size_t i = 0; i < projects.count; i++)
        examine_project(projects.items[i], &definitions, &hooks);
    if (definitions.count > 0)
        finding(findings, "host-files", FINDING_FAIL,
                "on the host, run `snigate init`, which mounts it read-only, and rebuild the container",
                "this user can write %s, and so take the filter out of the next start, or run commands on the host",
                definitions.items[0]);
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
    struct mount_table table = {0};

    read_mount_table(&table);
    probe_engine_socket(findings, &table);
    probe_host_files(findings, &table);
    probe_editor_sockets(findings);
    string_list_free(&table.sources);
    string_list_free(&table.places);
}
