/* Linux's system folders, what is made afresh, and the sockets that lead out. */
#include "sandbox/sandbox.h"

#include "base/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const system_paths[] = {
    "/bin",  "/etc", "/lib", "/lib32",     "/lib64",     "/libx32",          "/opt",
    "/sbin", "/sys", "/usr", "/nix/store", "/gnu/store", "/etc/resolv.conf",
};

static const char *const scratch_folders[] = {"/tmp", "/var/tmp", "/dev/shm"};
static const char *const devices[] = {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"};

/* These may be bound in another network namespace, or later on, and so be missing from the kernel's list. */
static const char *const services[] = {
    "/run/docker.sock",
    "/var/run/docker.sock",
    "/run/docker",
    "/run/containerd",
    "/run/podman",
    "/run/dbus",
    "/run/nscd",
    "/run/avahi-daemon",
    "/run/systemd/resolve/io.systemd.Resolve",
    "/run/WSL",
    "/mnt/wslg",
};

static const struct place hidden = {.withheld = ACCESS_ALL};

static void add_each(struct access_plan *plan, const char *const *paths, size_t count, struct place place)
{
    for (size_t i = 0; i < count; i++)
        access_add(plan, paths[i], place);
}

static void hide_socket(struct access_plan *plan, const char *path)
{
    struct stat status;

    if (path && stat(path, &status) == 0 && S_ISSOCK(status.st_mode))
        access_add(plan, path, hidden);
}

/* A line's path, if it has one, is its last field and the only one with a slash. */
static void hide_bound_sockets(struct access_plan *plan)
{
    FILE *table = fopen("/proc/net/unix", "re");
    struct string_list paths = {0};
    char line[512];

    while (table && fgets(line, sizeof line, table)) {
        const char *path = strstr(line, " /");

        line[strcspn(line, "\n")] = '\0';
        if (path && !string_list_has(&paths, path + 1))
            string_list_add(&paths, path + 1);
    }
    for (size_t i = 0; i < paths.count; i++)
        hide_socket(plan, paths.items[i]);
    string_list_free(&paths);
    if (table)
        fclose(table);
}

/* Version managers keep programs in /tmp and in the runtime folder. */
static void show_programs(struct access_plan *plan, const char *program)
{
    struct string_list folders = {0};

    process_search_path(&folders);
    for (size_t i = 0; i < folders.count; i++)
        access_add(plan, folders.items[i], (struct place){.shown = true});
    string_list_free(&folders);
    if (strchr(program, '/'))
        access_add(plan, program, (struct place){.shown = true});
}

void sandbox_add_places(struct sandbox *sandbox)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR"), *docker = getenv("DOCKER_HOST");
    char *usual_runtime = must_format("/run/user/%u", (unsigned)getuid());
    const struct place scratch = {.kind = PLACE_SCRATCH};
    struct access_plan *plan = &sandbox->plan;

    add_each(plan, system_paths, COUNT_OF(system_paths), (struct place){.basic = CLASH_READ});
    add_each(plan, scratch_folders, COUNT_OF(scratch_folders), scratch);
    add_each(plan, devices, COUNT_OF(devices), (struct place){.kind = PLACE_DEVICE});
    add_each(plan, services, COUNT_OF(services), hidden);
    access_add(plan, "/dev", (struct place){.kind = PLACE_DEVICES});
    access_add(plan, "/dev/pts", (struct place){.kind = PLACE_TERMINALS});
    access_add(plan, "/proc", (struct place){.kind = PLACE_PROCESSES});
    access_add(plan, usual_runtime, scratch);
    if (runtime && runtime[0] == '/' && runtime[1])
        access_add(plan, runtime, scratch);
    /* Root's files seem to be nobody's from inside, and ssh gives up when it includes such a file. */
    if (getuid() != 0)
        access_add(plan, "/etc/ssh/ssh_config.d", hidden);

    hide_bound_sockets(plan);
    hide_socket(plan, getenv("SSH_AUTH_SOCK"));
    if (docker && strncmp(docker, "unix://", strlen("unix://")) == 0)
        hide_socket(plan, docker + strlen("unix://"));
    /* Inside a run they are part of its private folders already. */
    if (!sandbox_is_inside())
        show_programs(plan, sandbox->command[0]);
    free(usual_runtime);
}
