/* The process that the user started. It stays outside, where it stands for the command towards the shell. */
#include "sandbox/linux.h"

#include "sandbox/private_gate.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAMESPACES (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC)

struct supervisor {
    int channel, signals, terminal;
    struct decisions decisions;
    bool had_terminal;
    bool stop_came_from_outside;
};

static pid_t start_init(struct setup *setup, int *channel, struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set_errno(error, "cannot start the sandbox");
        return -1;
    }
    /* With no new stack, this is fork. */
    pid_t init = (pid_t)syscall(SYS_clone, NAMESPACES | SIGCHLD, 0, 0, 0, 0);
    if (init == 0) {
        close(ends[0]);
        setup->channel = ends[1];
        init_run(setup);
    }
    if (init < 0)
        confine_refused(error, "create the sandbox's namespaces");
    close(ends[1]);
    *channel = ends[0];
    return init;
}

static bool receive(int channel, struct message *message, struct error *error)
{
    if (!message_receive(channel, message))
        return error_set(error, "the sandbox was killed");
    if (message->kind == MESSAGE_FAILED)
        *error = message->error;
    return message->kind != MESSAGE_FAILED;
}

static bool has_terminal(const struct supervisor *supervisor)
{
    return tcgetpgrp(supervisor->terminal) == getpgrp();
}

/* Stops as the command did, so that the shell notices. Word from init wakes us, should the command go on alone. */
static void stop_too(struct supervisor *supervisor, int number)
{
    int flags = fcntl(supervisor->channel, F_GETFL);
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    fcntl(supervisor->channel, F_SETOWN, getpid());
    fcntl(supervisor->channel, F_SETSIG, SIGCONT);
    fcntl(supervisor->channel, F_SETFL, flags | O_ASYNC);
    if (poll(&(struct pollfd){supervisor->channel, POLLIN, 0}, 1, 0) == 0) {
        /* An editor suspends its whole job, but from inside it reaches only part of it. */
        bool whole_job = number == SIGTSTP && !supervisor->stop_came_from_outside && has_terminal(supervisor);

        kill(whole_job ? 0 : getpid(), number);
        sigprocmask(SIG_UNBLOCK, &one, NULL);
        sigprocmask(SIG_BLOCK, &one, NULL);
    }
    fcntl(supervisor->channel, F_SETFL, flags);
    supervisor->stop_came_from_outside = false;
}

static void pass_signal(struct supervisor *supervisor)
{
    struct signalfd_siginfo signal;

    if (read(supervisor->signals, &signal, sizeof signal) != sizeof signal || signal.ssi_signo == SIGCHLD)
        return;
    /* This is the channel's own wake-up. */
    if (signal.ssi_signo == SIGCONT && signal.ssi_code > 0 && signal.ssi_code != SI_KERNEL)
        return;
    supervisor->stop_came_from_outside |= signal.ssi_signo == SIGTSTP;
    /* If init has gone, its last word is still to be read. */
    bool sent UNUSED =
        message_send(supervisor->channel, &(struct message){MESSAGE_SIGNAL, .number = (int)signal.ssi_signo});
}

static bool follow_command(const struct sandbox *sandbox, struct supervisor *supervisor, int *status,
                           struct error *error)
{
    struct pollfd sources[] = {
        {supervisor->signals, POLLIN, 0}, {supervisor->channel, POLLIN, 0}, {supervisor->decisions.fd, POLLIN, 0}};
    struct message message = {.kind = MESSAGE_START};
    bool sent UNUSED = message_send(supervisor->channel, &message);

    for (;;) {
        if (poll(sources, COUNT_OF(sources), -1) < 0 && errno != EINTR)
            return error_set_errno(error, "cannot wait for the command");
        if (sources[2].revents)
            decisions_take(&supervisor->decisions, sandbox);
        if (sources[0].revents) {
            pass_signal(supervisor);
        } else if (sources[1].revents) {
            if (!receive(supervisor->channel, &message, error))
                return false;
            *status = message.number;
            if (WIFSTOPPED(*status))
                stop_too(supervisor, WSTOPSIG(*status));
            else if (!WIFCONTINUED(*status))
                return true;
        }
    }
}

/* A shell inside cannot name our process group, so it cannot hand the terminal back when it ends. */
static void reclaim_terminal(const struct supervisor *supervisor)
{
    pid_t owner = tcgetpgrp(supervisor->terminal);

    if (supervisor->had_terminal && owner > 0 && kill(-owner, 0) != 0 && errno == ESRCH)
        tcsetpgrp(supervisor->terminal, getpgrp());
}

static bool supervise(const struct sandbox *sandbox, struct supervisor *supervisor, int *status, struct error *error)
{
    struct private_gate gate;
    struct message message;

    if (!receive(supervisor->channel, &message, error))
        return false;
    supervisor->decisions.fd = message.network.decisions;
    if (!private_gate_start(&gate, sandbox, message.network.sockets, message.network.count, error))
        return false;
    bool ran = follow_command(sandbox, supervisor, status, error);
    reclaim_terminal(supervisor);
    private_gate_finish(&gate);
    return ran;
}

static bool start_and_wait(struct setup *setup, const sigset_t *signals, int *status, struct error *error)
{
    struct supervisor supervisor = {.channel = -1, .decisions.fd = -1};
    pid_t init = start_init(setup, &supervisor.channel, error);

    publisher_close(&setup->publisher, NULL);
    supervisor.terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    supervisor.had_terminal = has_terminal(&supervisor);
    supervisor.signals = signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);
    bool ran = init > 0 && (supervisor.signals >= 0 || error_set_errno(error, "cannot watch for signals")) &&
               supervise(setup->sandbox, &supervisor, status, error);

    /* Stand-ins must stay until nothing runs inside. */
    if (init > 0 && kill(init, SIGKILL) == 0)
        waitpid(init, NULL, 0);
    while (decisions_take(&supervisor.decisions, setup->sandbox))
        continue;
    file_close(&supervisor.decisions.fd);
    file_close(&supervisor.channel);
    file_close(&supervisor.signals);
    file_close(&supervisor.terminal);
    return ran;
}

bool sandbox_run(const struct sandbox *sandbox, int *wait_status, struct error *error)
{
    struct setup setup = {.sandbox = sandbox, .user = geteuid(), .group = getegid()};
    sigset_t every;

    if (!confine_check_kernel(error))
        return false;
    setup.has_terminal = tcgetpgrp(STDIN_FILENO) == getpgrp();
    sigfillset(&every);
    sigprocmask(SIG_SETMASK, &every, &setup.signal_mask);
    signal(SIGCHLD, SIG_DFL);
    /* Each mount takes a descriptor while the sandbox is built. */
    getrlimit(RLIMIT_NOFILE, &setup.open_files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){setup.open_files.rlim_max, setup.open_files.rlim_max});

    bool ran = publisher_listen(&setup.publisher, sandbox, error) &&
               layout_prepare(&setup.layout, &sandbox->plan, error) &&
               start_and_wait(&setup, &every, wait_status, error);
    publisher_close(&setup.publisher, NULL);
    layout_release(&setup.layout);
    return ran;
}
