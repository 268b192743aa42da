/* On macOS, Safehouse confines the command, and the gate is its proxy. */
#include "sandbox/private_gate.h"
#include "sandbox/safehouse.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ; /* NOLINT(readability-redundant-declaration): macOS declares it nowhere */

void sandbox_add_places(UNUSED struct sandbox *sandbox)
{
}

bool sandbox_is_inside(void)
{
    return getenv(SANDBOX_VARIABLE) != NULL;
}

void sandbox_pass_decision(UNUSED struct reader decision)
{
}

bool sandbox_narrow(UNUSED const struct sandbox *sandbox, UNUSED bool keeps_network, struct error *error)
{
    error_set(error, "on macOS, `run` cannot enforce a :sandbox");
    return error_fix(error, "remove :sandbox from the rule");
}

static bool check_options(const struct sandbox *sandbox, struct error *error)
{
    for (size_t i = 0; i < sandbox->published_count; i++)
        if (sandbox->published[i].outside != sandbox->published[i].inside) {
            error_set(error, "on macOS a port cannot be published under another number");
            return error_fix(error, "write: --publish %u", sandbox->published[i].inside);
        }
    if (sandbox->plan.places[0].access == CLASH_READ)
        return true;
    error_set(error, "on macOS, `run` cannot enforce (default deny), a :sandbox, or an fs rule for every path");
    return error_fix(error, "name the folders to deny, or use a container: snigate init");
}

static bool start_gate(struct private_gate *gate, const struct sandbox *sandbox, uint16_t *port, struct error *error)
{
    struct gate_socket proxy = {socket(AF_INET, SOCK_STREAM, 0), GATE_SOCKET_PROXY};
    union socket_address address;
    socklen_t length = endpoint_to_socket(&(struct endpoint){{4, {127, 0, 0, 1}}, 0}, &address);

    if (proxy.fd < 0 || fcntl(proxy.fd, F_SETFL, O_NONBLOCK) != 0 || bind(proxy.fd, &address.any, length) != 0 ||
        listen(proxy.fd, SOMAXCONN) != 0 || getsockname(proxy.fd, &address.any, &length) != 0) {
        error_set_errno(error, "cannot listen on loopback");
        file_close(&proxy.fd);
        return false;
    }
    *port = endpoint_from_socket(&address.any).port;
    return private_gate_start(gate, sandbox, &proxy, 1, error);
}

static _Noreturn void become_safehouse(const struct string_list *words, const sigset_t *mask)
{
    char **argv = must_allocate(words->count + 1, sizeof *argv);
    struct error error;

    memcpy(argv, words->items, words->count * sizeof *argv);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(argv[0], argv);
    error_set_errno(&error, "cannot run safehouse, which confines the command on macOS");
    error_fix(&error, "brew install eugene1g/safehouse/agent-safehouse");
    error_print("snigate", &error);
    _exit(EXIT_NOT_FOUND);
}

static void on_child(UNUSED int number)
{
}

/* The terminal's signals reach the command by themselves. */
static bool run_to_end(const struct string_list *words, int *status, struct error *error)
{
    static const int awaited[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals, before;
    int number;

    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(awaited); i++)
        sigaddset(&signals, awaited[i]);
    /* With no handler, it would be discarded. */
    signal(SIGCHLD, on_child);
    sigprocmask(SIG_BLOCK, &signals, &before);
    pid_t child = fork();
    if (child < 0)
        return error_set_errno(error, "cannot start the command");
    if (child == 0)
        become_safehouse(words, &before);
    while (waitpid(child, status, WNOHANG) == 0)
        if (sigwait(&signals, &number) == 0 && number != SIGCHLD && number != SIGINT && number != SIGQUIT)
            kill(child, number);
    return true;
}

/* The files go in snigate's state, which the command cannot write. */
static bool wrap(const struct sandbox *sandbox, uint16_t port, int *status, struct error *error)
{
    char *environment_file = must_format("%s/run-%d.env", sandbox->project->folder, (int)getpid());
    char *profile_file = must_format("%s/run-%d.sb", sandbox->project->folder, (int)getpid());
    struct buffer environment = {0}, profile = {0};
    struct string_list words = {0}, notices = {0};

    safehouse_environment(&environment, sandbox, port);
    safehouse_profile(&profile, sandbox, port);
    safehouse_command(&words, sandbox, environment_file, profile_file, environ, &notices);
    must_be_whole(&environment);
    must_be_whole(&profile);
    for (size_t i = 0; i < notices.count; i++) {
        error_set(error, "%s", notices.items[i]);
        error_print("snigate", error);
    }
    bool ran = file_replace(environment_file, buffer_reader(&environment), 0600, error) &&
               file_replace(profile_file, buffer_reader(&profile), 0600, error) && run_to_end(&words, status, error);

    unlink(environment_file);
    unlink(profile_file);
    string_list_free(&notices);
    string_list_free(&words);
    buffer_free(&profile);
    buffer_free(&environment);
    free(profile_file);
    free(environment_file);
    return ran;
}

bool sandbox_run(const struct sandbox *sandbox, int *wait_status, struct error *error)
{
    struct private_gate gate;
    uint16_t port;

    if (!check_options(sandbox, error) || !start_gate(&gate, sandbox, &port, error))
        return false;
    bool ran = wrap(sandbox, port, wait_status, error);
    private_gate_finish(&gate);
    return ran;
}
