#include "setup/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define FILE_LIMIT (64 * KIB)

static const char *const gate_variables[] = {"SNIGATE_ADDR", "HUMAN_PROXY_ADDR"};

bool caller_is_delegate(void)
{
    const char *invoker = getenv("SUDO_UID");

    return getuid() != geteuid() || (invoker && strcmp(invoker, "0") != 0);
}

static bool is_missing(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

static bool same_choices(const struct settings *a, const struct settings *b)
{
    return target_same_host(&a->gate, &b->gate) && a->gate.port == b->gate.port &&
           strcmp(a->project, b->project) == 0 && settings_same_direct(a, b);
}

bool plan_admits(const struct settings *arguments, const struct settings *memo, struct error *error)
{
    if (!settings_choose_anything(arguments) || (is_missing(SETUP_CONFIG) && (!memo || same_choices(arguments, memo))))
        return true;
    error_set(error, "the gate and its exceptions are settled, and this user cannot change them");
    return error_fix(error, "run it with no arguments; to change them, edit the container's options on the host");
}

/* The host's note belongs to the host's user, who often has the workload's uid: its mount is what protects it. */
static bool is_beyond_workload(const char *path, struct error *error)
{
    struct statvfs mount;
    struct stat status;

    if (statvfs(path, &mount) != 0 || stat(path, &status) != 0)
        return error_set_errno(error, "cannot examine %s", path);
    if ((mount.f_flag & ST_RDONLY) || (status.st_uid == 0 && !(status.st_mode & (S_IWGRP | S_IWOTH))))
        return true;
    error_set(error, "%s can be written by others than root, who could choose the gate", path);
    return error_fix(error, "mount it read-only, or run: chown root %s && chmod go-w %s", path, path);
}

static enum file_status read_settings(struct settings *settings, enum settings_source source, const char *folder,
                                      const char *path, struct error *error)
{
    struct buffer text = {0};
    enum file_status status = file_read(path, FILE_LIMIT, &text, error);

    if (status == FILE_OK && !(is_beyond_workload(folder, error) && is_beyond_workload(path, error) &&
                               settings_parse(settings, source, path, buffer_reader(&text), error)))
        status = FILE_FAILED;
    buffer_free(&text);
    return status;
}

enum file_status plan_read_config(struct settings *settings, struct error *error)
{
    return read_settings(settings, SETTINGS_CONFIG, SETUP_CONFIG_FOLDER, SETUP_CONFIG, error);
}

static void take_choices(struct settings *settings, const struct settings *from)
{
    if (target_is_set(&from->gate))
        settings->gate = from->gate;
    if (from->project[0])
        memcpy(settings->project, from->project, sizeof settings->project);
    if (from->direct_count > 0) {
        memcpy(settings->direct, from->direct, sizeof settings->direct);
        settings->direct_count = from->direct_count;
    }
}

static bool read_environment(struct settings *settings, struct error *error)
{
    settings->environment_was_bad = false;
    for (size_t i = 0; i < COUNT_OF(gate_variables); i++) {
        const char *value = getenv(gate_variables[i]);

        if (!value || !value[0])
            continue;
        if (settings_parse_gate(&settings->environment, reader_trimmed(reader_of_text(value)), error))
            return true;
        settings->environment_was_bad = true;
        return error_prefix(error, "%s: ", gate_variables[i]);
    }
    return true;
}

/* With the folder mounted, the default port would be some other project's gate. */
static bool read_host_note(struct settings *note, struct error *error)
{
    if (is_missing(SETUP_HOST_FOLDER))
        return true;
    enum file_status status = read_settings(note, SETTINGS_HOST, SETUP_HOST_FOLDER, SETUP_HOST_NOTE, error);
    if (status == FILE_FAILED)
        return false;
    if (note->port && note->project[0])
        return true;
    error_set(error, "%s does not name this project's gate", SETUP_HOST_NOTE);
    return error_fix(error, "in the project's folder on the host, run: snigate start");
}

static void choose_gate(struct plan *plan, const struct settings *note)
{
    const struct settings *settings = &plan->settings;

    if (target_is_set(&settings->gate))
        plan->gate = settings->gate;
    else if (!note->port)
        plan->gate = settings->environment;
    plan->named = target_is_set(&plan->gate) || note->port || settings->project[0];
    if (!plan->gate.port)
        plan->gate.port = note->port ? note->port : GATE_DEFAULT_PORT;
    memcpy(plan->project, settings->project[0] ? settings->project : note->project, sizeof plan->project);
}

bool plan_make(struct plan *plan, const struct settings *arguments, const struct settings *memo, bool delegate,
               struct error *error)
{
    struct settings *settings = &plan->settings, note = {0};

    *plan = (struct plan){0};
    enum file_status config = plan_read_config(settings, error);
    if (config == FILE_FAILED)
        return false;
    bool repeats = memo && config == FILE_MISSING && !settings_choose_anything(arguments);
    take_choices(settings, repeats ? memo : arguments);
    settings->if_configured |= arguments->if_configured;
    if (memo) {
        settings->environment = memo->environment;
        settings->environment_was_bad = memo->environment_was_bad;
        settings->sought = memo->sought;
        settings->found = memo->found;
        settings->met_stranger = memo->met_stranger;
    }
    /* A first run comes before the workload, so its variables are the container's own. Later ones are anybody's. */
    if ((!delegate || !memo) && !read_environment(settings, error))
        return false;
    if (settings->environment_was_bad) {
        error_set(error, "the container started with a bad SNIGATE_ADDR or HUMAN_PROXY_ADDR");
        return error_fix(error, "write HOST:PORT in containerEnv, and rebuild the container");
    }
    if (!read_host_note(&note, error))
        return false;
    choose_gate(plan, &note);
    return true;
}
