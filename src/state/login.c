#include "state/login.h"

#include "base/process.h"
#include "base/tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Within double quotes: systemd.syntax(7), and the specifiers of systemd.unit(5). */
static void add_unit_text(struct buffer *out, const char *text)
{
    for (const uint8_t *byte = (const uint8_t *)text; *byte; byte++) {
        if (*byte == '%')
            buffer_add_text(out, "%%");
        else if (*byte < ' ' || *byte >= 0x7f || *byte == '"' || *byte == '\\')
            buffer_printf(out, "\\x%02x", *byte);
        else
            buffer_add_byte(out, *byte);
    }
}

void login_format_systemd(struct buffer *out, const struct login_job *job)
{
    buffer_printf(out, "# Written by `snigate start --at-login`.\n[Unit]\nDescription=snigate's gate for project %s\n",
                  job->project_id);
    /* The colon turns the expansion of variables off. */
    buffer_add_text(out, "\n[Service]\nExecStart=\":");
    add_unit_text(out, job->program);
    buffer_printf(out, "\" start --resume %s\nEnvironment=\"XDG_STATE_HOME=", job->project_id);
    add_unit_text(out, job->state_base);
    buffer_printf(out, "\"\nRestart=on-failure\nRestartSec=2\nRestartPreventExitStatus=%d\n", EXIT_USAGE);
    buffer_add_text(out, "\n[Install]\nWantedBy=default.target\n");
}

static void add_plist_string(struct buffer *out, const char *text)
{
    buffer_add_text(out, "<string>");
    for (; *text; text++) {
        if (strchr("<>&\r", *text))
            buffer_printf(out, "&#%d;", *text);
        else
            buffer_add_byte(out, (uint8_t)*text);
    }
    buffer_add_text(out, "</string>");
}

void login_format_launchd(struct buffer *out, const struct login_job *job)
{
    buffer_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\">\n<dict>\n"
                  "  <key>Label</key><string>snigate.%s</string>\n  <key>ProgramArguments</key>\n  <array>",
                  job->project_id);
    add_plist_string(out, job->program);
    add_plist_string(out, "start");
    add_plist_string(out, "--resume");
    add_plist_string(out, job->project_id);
    buffer_add_text(out, "</array>\n  <key>EnvironmentVariables</key>\n  <dict><key>XDG_STATE_HOME</key>");
    add_plist_string(out, job->state_base);
    buffer_add_text(out, "</dict>\n  <key>StandardErrorPath</key>");
    add_plist_string(out, job->errors);
    buffer_add_text(out, "\n  <key>RunAtLoad</key><true/>\n"
                         "  <key>KeepAlive</key><dict><key>Crashed</key><true/></dict>\n</dict>\n</plist>\n");
}

static bool make_parent(const char *path, struct error *error)
{
    char *folder = path_folder(path);
    bool made = file_make_folders(folder, 0755, error);

    free(folder);
    return made;
}

static bool enable(const struct login_service *service, struct error *error)
{
    if (!service->link.text[0])
        return true;
    return make_parent(service->link.text, error) &&
           (symlink(service->file.text, service->link.text) == 0 || errno == EEXIST ||
            error_set_errno(error, "cannot create %s", service->link.text));
}

bool login_install(const struct project *project, struct error *error)
{
    struct login_service service = login_service(project);
    struct project_path errors = project_path(project, PROJECT_GATE_ERRORS), state;
    struct buffer text = {0};
    char program[PATH_MAX];

    if (service.missing_manager) {
        error_set(error, "cannot start the gate at login: this machine does not run %s", service.missing_manager);
        return error_fix(error, "have your desktop or your shell's profile run: snigate start --all");
    }
    if (!process_own_path(program, error) || !project_state_home(&state, error))
        return false;
    *strrchr(state.text, '/') = '\0';
    service.format(&text, &(struct login_job){program, project->id, state.text, errors.text});
    must_be_whole(&text);

    bool installed = make_parent(service.file.text, error) &&
                     file_replace(service.file.text, buffer_reader(&text), 0644, error) && enable(&service, error);
    buffer_free(&text);
    return installed;
}

static bool remove_file(const char *path, struct error *error)
{
    return unlink(path) == 0 || errno == ENOENT || error_set_errno(error, "cannot remove %s", path);
}

bool login_remove(const struct project *project, struct error *error)
{
    struct login_service service = login_service(project);

    return remove_file(service.link.text, error) && remove_file(service.file.text, error);
}

bool login_is_installed(const struct project *project)
{
    return access(login_service(project).file.text, F_OK) == 0;
}
