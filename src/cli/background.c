/* The gate as a daemon. Only an answer on the project's control socket counts as our gate running: no pid is stored,
 * and no port is probed. */
#include "cli/lifecycle.h"

#include "state/lock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#define SETTLE_STEP_MS 5
#define SETTLE_STEPS 2000

/* What the daemon tells the command that waits for it. */
struct report {
    enum exit_status status;
    struct error error;
};

/* A caller that reads our output to its end, as the devcontainer CLI does, must not be kept waiting by the gate. */
static void close_inherited(int kept)
{
    DIR *folder = opendir("/dev/fd");
    uint64_t fd;

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (reader_decimal(reader_of_text(entry->d_name), INT_MAX, &fd) && fd > STDERR_FILENO && (int)fd != kept &&
            (int)fd != dirfd(folder))
            close((int)fd);
    if (folder)
        closedir(folder);
}

static bool redirect(int stream, const char *path, int flags)
{
    int fd = open(path, flags, 0600);

    return fd == stream || (fd >= 0 && dup2(fd, stream) == stream && close(fd) == 0);
}

static bool detach(const struct project *project, int report_fd, struct error *error)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    close_inherited(report_fd);
    return (setsid() >= 0 && chdir("/") == 0 && redirect(STDIN_FILENO, "/dev/null", O_RDONLY) &&
            redirect(STDOUT_FILENO, "/dev/null", O_WRONLY) &&
            redirect(STDERR_FILENO, project_path(project, PROJECT_GATE_ERRORS).text,
                     O_WRONLY | O_CREAT | O_TRUNC | O_APPEND)) ||
           error_set_errno(error, "cannot put the gate in the background");
}

static void send_report(int *fd, const struct report *report)
{
    /* If the command is gone, the gate serves all the same. */
    send(*fd, report, sizeof *report, MSG_NOSIGNAL);
    file_close(fd);
}

static void report_listening(void *fd)
{
    send_report(fd, &(struct report){EXIT_OK, {"", ""}});
}

static _Noreturn void run_daemon(const struct project *project, const struct launch *launch, int report_fd)
{
    struct report report = {EXIT_REFUSED, {"", ""}};

    if (detach(project, report_fd, &report.error))
        report.status = gate_serve(project, launch, false, report_listening, &report_fd, &report.error);
    if (report.status != EXIT_OK)
        error_print("snigate", &report.error);
    if (report_fd >= 0)
        send_report(&report_fd, &report);
    exit((int)report.status);
}

static enum exit_status ended_early(const struct project *project, struct error *error)
{
    error_set(error, "the gate ended as it started");
    error_fix(error, "its last words are in %s", project_path(project, PROJECT_GATE_ERRORS).text);
    return EXIT_REFUSED;
}

static enum exit_status spawn(const struct project *project, const struct launch *launch, int *lock,
                              struct error *error)
{
    struct report report;
    int ends[2] = {-1, -1};

    fflush(NULL);
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 ? fork() : -1;
    if (child == 0) {
        file_close(lock);
        close(ends[0]);
        run_daemon(project, launch, ends[1]);
    }
    file_close(&ends[1]);
    if (child < 0) {
        report.status = EXIT_REFUSED;
        error_set_errno(error, "cannot start the gate");
    } else if (recv(ends[0], &report, sizeof report, MSG_WAITALL) == (ssize_t)sizeof report) {
        *error = report.error;
    } else {
        report.status = ended_early(project, error);
    }
    if (child > 0 && report.status != EXIT_OK)
        waitpid(child, NULL, 0);
    file_close(&ends[0]);
    return report.status;
}

static bool gate_lock_is_held(const struct project *project)
{
    struct error ignored;
    int fd = lock_open(project, LOCK_GATE, &ignored);
    bool held = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;

    file_close(&fd);
    return held;
}

/* A gate that holds its lock and does not answer is on its way in or out: waits to see which. */
static enum control_status settled_status(const struct project *project, json_t **status, struct error *error)
{
    enum control_status found = ask_status(project, false, status, error);

    for (int i = 0; i < SETTLE_STEPS && found == CONTROL_NOT_RUNNING && gate_lock_is_held(project); i++) {
        poll(NULL, 0, SETTLE_STEP_MS);
        found = ask_status(project, false, status, error);
    }
    return found;
}

enum exit_status background_start(const struct project *project, const struct launch *launch, bool replace,
                                  json_t **status, bool *started, struct error *error)
{
    int lock = lock_take(project, LOCK_START, error);
    enum exit_status result = EXIT_REFUSED;

    *started = false;
    if (lock >= 0 && (!replace || control_stop(project, error) != CONTROL_FAILED)) {
        enum control_status found = settled_status(project, status, error);

        *started = found == CONTROL_NOT_RUNNING;
        if (found != CONTROL_FAILED)
            result = *started ? spawn(project, launch, &lock, error) : EXIT_OK;
    }
    /* An answer shows that the gate got through its confinement too. */
    if (*started && result == EXIT_OK && ask_status(project, false, status, error) != CONTROL_OK)
        result = ended_early(project, error);
    file_close(&lock);
    return result;
}

enum control_status background_stop(const struct project *project, struct error *error)
{
    /* Where there is nothing to lock, nothing was ever started. */
    int lock = lock_take(project, LOCK_START, error);
    enum control_status status = control_stop(project, error);

    file_close(&lock);
    return status;
}
