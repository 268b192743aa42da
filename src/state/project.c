/* A project's place in the state folder: its files, its record and its port. root.c finds the project. */
#include "state/project.h"

#include "base/address.h"
#include "base/hash.h"
#include "base/memory.h"
#include "state/lock.h"
#include "state/record.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECORD_KIND "project"
#define USER_ID "user"
/* What macOS's sun_path, the smaller of the two, leaves beside a socket's name. */
#define SOCKET_FOLDER_MAX (104 - (int)sizeof "/0123456789abcdef-4194304")
/* What a project's folder and the names in it add to the state home. */
#define STATE_SUFFIX_MAX 128
/* Below the ephemeral ports of Linux and macOS, so that no outgoing connection takes one. */
#define FIRST_PORT 20000
#define PORT_COUNT 10000

/* A collision can be forged, so a record also holds its root, and is checked against it. */
static uint64_t hash_of(const char *text)
{
    return hash_bytes(reader_of_text(text));
}

static struct project_path joined(const char *folder, const char *name)
{
    struct project_path path;

    if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= (int)sizeof path.text)
        path.text[0] = '\0';
    return path;
}

const char *project_user_home(void)
{
    const char *home = getenv("HOME");

    if (home && home[0] == '/')
        return home;
    const struct passwd *user = getpwuid(getuid());
    return user ? user->pw_dir : NULL;
}

bool project_state_home(struct project_path *home, struct error *error)
{
    /* The XDG specification says to ignore a relative path. */
    const char *state = getenv("XDG_STATE_HOME");
    bool is_set = state && state[0] == '/';
    const char *base = is_set ? state : project_user_home();

    if (!base || strlen(base) >= PATH_MAX - STATE_SUFFIX_MAX) {
        error_set(error, "there is no usable folder for snigate's state");
        return error_fix(error, "set XDG_STATE_HOME or HOME to an absolute path");
    }
    *home = joined(base, is_set ? "snigate" : ".local/state/snigate");
    return true;
}

struct project_path project_shared_folder(const struct project *project, const char *name)
{
    struct project_path path;
    int home_length = (int)(strlen(project->folder) - strlen(project->id));

    snprintf(path.text, sizeof path.text, "%.*s%s", home_length, project->folder, name);
    return path;
}

/* In the state home, unless a socket's path would be too long there. */
struct project_path project_socket_folder(const struct project *project)
{
    struct project_path path = project_shared_folder(project, "sockets");

    if ((int)strlen(path.text) > SOCKET_FOLDER_MAX)
        snprintf(path.text, sizeof path.text, "/tmp/snigate-%u", (unsigned)getuid());
    return path;
}

struct project_path project_socket(const struct project *project, unsigned pid)
{
    char name[32];

    snprintf(name, sizeof name, "%016" PRIx64 "-%u", hash_of(project->folder), pid);
    return joined(project_socket_folder(project).text, name);
}

struct project_path project_path(const struct project *project, enum project_file file)
{
    static const char *const names[] = {
        [PROJECT_LOG] = "log.jsonl",          [PROJECT_PLACEHOLDERS] = "placeholders",
        [PROJECT_SESSION_FOLDER] = "session", [PROJECT_CONTAINER_FOLDER] = "container",
        [PROJECT_RECORD] = RECORD_KIND,       [PROJECT_APPROVAL] = "approval",
        [PROJECT_LAUNCH] = "launch",          [PROJECT_GATE_ERRORS] = "gate.err",
    };

    return file == PROJECT_CONTROL_SOCKET ? project_socket(project, 0) : joined(project->folder, names[file]);
}

bool project_socket_is_private(const struct project *project)
{
    struct stat status;

    return lstat(project_socket_folder(project).text, &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == geteuid() && (status.st_mode & 077) == 0;
}

/* Fills in what follows from the root, which is empty for the user. */
static void describe(struct project *project, const char *home, const char *root)
{
    const char *slash = strrchr(root, '/');
    const char *name = !slash ? USER_ID : slash[1] ? slash + 1 : slash;

    *project = (struct project){.id = USER_ID};
    snprintf(project->root, sizeof project->root, "%s", root);
    if (root[0])
        snprintf(project->id, sizeof project->id, "%016" PRIx64, hash_of(root));
    for (size_t i = 0; name[i] && i < sizeof project->name - 1; i++)
        project->name[i] = (char)(name[i] >= ' ' && name[i] < 0x7f ? name[i] : '_');
    memcpy(project->folder, joined(home, project->id).text, sizeof project->folder);
}

static enum file_status read_record(struct project *project, struct error *error)
{
    struct record record;
    enum file_status status = record_open(&record, project_path(project, PROJECT_RECORD).text, RECORD_KIND, error);

    if (status != FILE_OK)
        return status;
    if (!port_parse(&project->port, record_get(&record, "port")))
        project->port = 0;
    if (!reader_equals(record_get(&record, "root"), project->root)) {
        error_set(error, "%s belongs to another project than %s", project->folder, project->root);
        error_fix(error, "rename the project's folder");
        status = FILE_FAILED;
    }
    record_close(&record);
    return status;
}

static bool write_record(const struct project *project, struct error *error)
{
    struct buffer out = {0};
    char port[8];

    record_begin(&out, RECORD_KIND);
    record_add(&out, "root", reader_of_text(project->root));
    snprintf(port, sizeof port, "%u", project->port);
    if (project->port)
        record_add(&out, "port", reader_of_text(port));
    return record_save(&out, project_path(project, PROJECT_RECORD).text, error);
}

enum file_status project_look_up(struct project *project, const char *root, struct error *error)
{
    struct project_path home;

    if (!project_state_home(&home, error))
        return FILE_FAILED;
    describe(project, home.text, root);
    return read_record(project, error);
}

static bool is_recorded(const struct project *project)
{
    return access(project_path(project, PROJECT_RECORD).text, F_OK) == 0;
}

bool project_make_folders(const struct project *project, struct error *error)
{
    struct project_path container = project_path(project, PROJECT_CONTAINER_FOLDER);
    struct project_path sockets = project_socket_folder(project);

    if (getenv(SANDBOX_VARIABLE) && access(project->folder, W_OK) != 0 && errno != ENOENT) {
        error_set(error, "inside `snigate run`, the policy and snigate's state are read-only");
        return error_fix(error, "run this in another terminal");
    }
    if (!project_check_state(project, error) ||
        !file_make_folders(project_path(project, PROJECT_SESSION_FOLDER).text, 0700, error) ||
        !file_make_folders(lock_folder(project).text, 0700, error) || !file_make_folders(sockets.text, 0700, error))
        return false;
    /* Whatever the umask, a container's user must be able to look inside. */
    if (mkdir(container.text, 0755) == 0 ? chmod(container.text, 0755) != 0 : errno != EEXIST)
        return error_set_errno(error, "cannot create %s", container.text);
    if (project_socket_is_private(project))
        return true;
    error_set(error, "%s, where control sockets go, is not a folder of yours alone", sockets.text);
    return error_fix(error, "remove it, or set XDG_STATE_HOME to another short path");
}

bool project_prepare(const struct project *project, struct error *error)
{
    if (!project_make_folders(project, error))
        return false;
    if (is_recorded(project))
        return true;

    int lock = lock_take(project, LOCK_RECORDS, error);
    bool recorded = lock >= 0 && (is_recorded(project) || write_record(project, error));
    file_close(&lock);
    return recorded;
}

static bool read_listed(struct project *project, const char *home, const char *id)
{
    struct record record;
    struct error ignored;

    if (record_open(&record, joined(joined(home, id).text, RECORD_KIND).text, RECORD_KIND, &ignored) != FILE_OK)
        return false;
    char *root = must_copy(record_get(&record, "root"));
    describe(project, home, root);
    free(root);
    record_close(&record);
    return strcmp(project->id, id) == 0 && read_record(project, &ignored) == FILE_OK;
}

bool project_by_id(struct project *project, const char *id, struct error *error)
{
    struct project_path home;

    if (!project_state_home(&home, error))
        return false;
    if (read_listed(project, home.text, id))
        return true;
    error_set(error, "no project has the id \"%s\"", id);
    return error_fix(error, "see: snigate status --all --json");
}

static int by_root(const void *a, const void *b)
{
    return strcmp(((const struct project *)a)->root, ((const struct project *)b)->root);
}

bool project_list(struct project **projects, size_t *count, struct error *error)
{
    struct project_path home;
    struct project project;

    *projects = NULL;
    *count = 0;
    if (!project_state_home(&home, error))
        return false;
    DIR *folder = opendir(home.text);
    if (!folder)
        return errno == ENOENT || error_set_errno(error, "cannot read %s", home.text);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!read_listed(&project, home.text, entry->d_name))
            continue;
        *projects = must_grow(*projects, *count, sizeof project);
        (*projects)[(*count)++] = project;
    }
    closedir(folder);
    if (*projects)
        qsort(*projects, *count, sizeof project, by_root);
    return true;
}

static bool can_bind(uint16_t port, int type)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    int fd = socket(AF_INET, type, 0);
    bool bound = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0;

    file_close(&fd);
    return bound;
}

static bool is_free(uint16_t port, const struct project *others, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (others[i].port == port)
            return false;
    return can_bind(port, SOCK_STREAM) && can_bind(port, SOCK_DGRAM);
}

static bool choose_port(struct project *project, struct error *error)
{
    uint64_t start = hash_of(project->root) % PORT_COUNT;
    struct project *others;
    size_t count;

    if (!project_list(&others, &count, error))
        return false;
    for (uint64_t i = 0; i < PORT_COUNT && !project->port; i++) {
        uint16_t port = (uint16_t)(FIRST_PORT + (start + i) % PORT_COUNT);

        if (is_free(port, others, count))
            project->port = port;
    }
    free(others);
    if (!project->port)
        return error_set(error, "no port from %d to %d is free", FIRST_PORT, FIRST_PORT + PORT_COUNT - 1);
    return write_record(project, error);
}

bool project_assign_port(struct project *project, struct error *error)
{
    int lock = project_prepare(project, error) ? lock_take(project, LOCK_RECORDS, error) : -1;
    bool assigned =
        lock >= 0 && read_record(project, error) == FILE_OK && (project->port || choose_port(project, error));

    file_close(&lock);
    return assigned;
}

bool project_is_gone(const struct project *project)
{
    return project->root[0] && access(project->root, F_OK) != 0;
}

bool project_forget(const struct project *project, struct error *error)
{
    /* The record goes last: while anything is approved, the root must not move. */
    static const enum project_file files[] = {PROJECT_LAUNCH, PROJECT_APPROVAL, PROJECT_RECORD};

    project_clear_session(project);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct project_path path = project_path(project, files[i]);

        if (unlink(path.text) != 0 && errno != ENOENT)
            return error_set_errno(error, "cannot remove %s", path.text);
    }
    return true;
}
