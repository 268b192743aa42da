/* The last steps, in the process that becomes the command. */
#include "sandbox/linux.h"

#include "base/path.h"
#include "base/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Whatever these name on the host is out of reach. */
static const char *const stale_variables[] = {
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy", "DBUS_SESSION_BUS_ADDRESS",
};

static bool set_environment(const struct sandbox *sandbox)
{
    for (size_t i = 0; i < COUNT_OF(stale_variables); i++)
        unsetenv(stale_variables[i]);
    return (sandbox->ssh_agent ? setenv("SSH_AUTH_SOCK", sandbox->ssh_agent, 1) : unsetenv("SSH_AUTH_SOCK")) == 0 &&
           (!getenv("TMPDIR") || setenv("TMPDIR", "/tmp", 1) == 0) && setenv(SANDBOX_VARIABLE, "1", 1) == 0;
}

/* Pipes and files pass, for <(...) and make's job server. A folder would lead around the mounts, and a socket out. */
static bool close_ways_out(void)
{
    DIR *listing = opendir("/proc/self/fd");

    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        struct stat status;
        uint64_t fd;

        if (!reader_decimal(reader_of_text(entry->d_name), INT_MAX, &fd) || fstat((int)fd, &status) != 0)
            continue;
        bool passes =
            fd <= STDERR_FILENO ? !S_ISDIR(status.st_mode) : S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode);
        if (!passes)
            fcntl((int)fd, F_SETFD, FD_CLOEXEC);
    }
    return listing && closedir(listing) == 0;
}

static bool is_interactive_shell(char *const *command)
{
    static const char *const shells[] = {"sh", "ash", "bash", "dash", "fish", "ksh", "zsh"};
    bool is_shell = false;

    for (size_t i = 0; i < COUNT_OF(shells); i++)
        is_shell |= strcmp(path_last_name(command[0]), shells[i]) == 0;
    for (command++; *command && **command == '-';)
        command++;
    return is_shell && !*command && isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

/* A shell takes the terminal, and at its end gives it back to the process group that it began in. The job's own group
 * has no number in here, which makes dash fail. */
static bool give_shell_own_group(const struct setup *setup)
{
    return !setup->has_terminal || !is_interactive_shell(setup->sandbox->command) ||
           (setpgid(0, 0) == 0 && tcsetpgrp(STDIN_FILENO, getpid()) == 0);
}

static bool prepare(const struct setup *setup, struct error *error)
{
    if (!set_environment(setup->sandbox) || !close_ways_out() || !give_shell_own_group(setup))
        return error_set_errno(error, "cannot prepare the command");
    return confine(&setup->sandbox->plan, error);
}

void command_become(char **command)
{
    struct error error;

    execvp(command[0], command);

    /* A folder in PATH that cannot be searched makes any name look forbidden. */
    if (errno == EACCES && !strchr(command[0], '/'))
        errno = process_is_installed(command[0]) ? EACCES : ENOENT;
    bool is_missing = errno == ENOENT;
    error_set_errno(&error, "cannot run %s", command[0]);
    error_fix(&error, is_missing ? "check its name, and PATH"
                                 : "check that it is executable, and that the fs rules let it be read");
    error_print("snigate", &error);
    _exit(is_missing ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

void command_execute(const struct setup *setup)
{
    struct error error;

    if (!prepare(setup, &error)) {
        error_print("snigate", &error);
        _exit(EXIT_REFUSED);
    }
    setrlimit(RLIMIT_NOFILE, &setup->open_files);
    sigprocmask(SIG_SETMASK, &setup->signal_mask, NULL);
    command_become(setup->sandbox->command);
}
