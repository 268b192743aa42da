/* Process 1 of the sandbox. It builds the namespaces, starts the command, and stays to pass on signals and statuses,
 * keep the mounts and serve published ports. When it ends, the kernel ends every process inside. */
#include "sandbox/linux.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a published port's last replies may take to get out. */
#define DRAIN_SECONDS 1.0

struct init {
    struct setup *setup;
    struct mount_keeper keeper;
    pid_t command;
    int status;
    bool ended;
    ev_io channel, signals;
};

static _Noreturn void fail(const struct setup *setup, const struct error *error)
{
    bool sent UNUSED = message_send(setup->channel, &(struct message){MESSAGE_FAILED, .error = *error});

    _exit(EXIT_REFUSED);
}

static void tell(const struct setup *setup, const struct message *message)
{
    if (!message_send(setup->channel, message))
        _exit(EXIT_REFUSED);
}

static bool write_setting(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool written = fd >= 0 && file_write_all(fd, reader_of_text(text));

    file_close(&fd);
    return written;
}

static bool keep_identity(const struct setup *setup, struct error *error)
{
    char *users = must_format("%u %u 1", setup->user, setup->user);
    char *groups = must_format("%u %u 1", setup->group, setup->group);
    bool mapped = (write_setting("/proc/self/setgroups", "deny") && write_setting("/proc/self/uid_map", users) &&
                   write_setting("/proc/self/gid_map", groups)) ||
                  confine_refused(error, "keep your user id in the sandbox");

    free(users);
    free(groups);
    return mapped;
}

static void build(struct init *init)
{
    struct setup *setup = init->setup;
    struct message message = {.kind = MESSAGE_NETWORK};
    struct error error;

    if (!keep_identity(setup, &error) || !network_build(&message.network, &error))
        fail(setup, &error);
    tell(setup, &message);
    for (size_t i = 0; i < message.network.count; i++)
        close(message.network.sockets[i].fd);
    close(message.network.decisions);
    /* Meanwhile the gate starts. */
    if (!mounts_build(&setup->layout, &error) || !mount_keeper_start(&init->keeper, &setup->layout, &error))
        fail(setup, &error);
    if (!message_receive(setup->channel, &message))
        _exit(EXIT_REFUSED);
}

static bool take_pending(int number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    return sigtimedwait(&one, NULL, &(struct timespec){0}) == number;
}

/* We share a process group with `run` and, unless it has left, with the command. So a signal that came to us too was
 * for the whole group, as the terminal's are, and the command must not get it twice. */
static void on_message(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct init *init = watcher->data;
    struct message message;

    if (!message_receive(watcher->fd, &message))
        _exit(EXIT_REFUSED);
    if (!(take_pending(message.number) && getpgid(init->command) == getpgrp()) && !init->ended)
        kill(init->command, message.number);
}

static void end_command(struct init *init)
{
    kill(-1, SIGKILL);
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    mount_keeper_finish(&init->keeper);
}

static void on_signal(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct init *init = watcher->data;
    struct signalfd_siginfo signal;
    struct error error;
    int status;

    if (read(watcher->fd, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGIO && !mount_keeper_check(&init->keeper, &error)) {
        end_command(init);
        fail(init->setup, &error);
    }
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        if (child != init->command)
            continue;
        init->status = status;
        init->ended = WIFEXITED(status) || WIFSIGNALED(status);
        if (!init->ended)
            tell(init->setup, &(struct message){MESSAGE_STATUS, .number = status});
    }
}

static struct ev_loop *start_command(struct init *init)
{
    struct ev_loop *loop = ev_loop_new(EVFLAG_NOENV | EVFLAG_NOSIGMASK | EVBACKEND_EPOLL);
    struct error error;
    sigset_t handled, early;

    sigpending(&early);
    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    sigaddset(&handled, SIGIO);
    /* The command was not there to get what came so far, so `run` must be free to pass it on. */
    for (int number = 1; number < NSIG; number++)
        while (!sigismember(&handled, number) && sigismember(&early, number) == 1 && take_pending(number))
            continue;
    int signals = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
    if (!loop || signals < 0 || (init->command = fork()) < 0) {
        error_set_errno(&error, "cannot start the command");
        fail(init->setup, &error);
    }
    if (init->command == 0)
        command_execute(init->setup);
    if (!publisher_serve(&init->setup->publisher, loop, &error))
        fail(init->setup, &error);
    ev_io_init(&init->channel, on_message, init->setup->channel, EV_READ);
    ev_io_init(&init->signals, on_signal, signals, EV_READ);
    init->channel.data = init->signals.data = init;
    ev_io_start(loop, &init->channel);
    ev_io_start(loop, &init->signals);
    return loop;
}

static void on_deadline(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
}

static void drain(struct publisher *publisher, struct ev_loop *loop)
{
    ev_timer deadline;

    publisher_close(publisher, loop);
    ev_timer_init(&deadline, on_deadline, DRAIN_SECONDS, 0);
    ev_timer_start(loop, &deadline);
    while (publisher->streams > 0 && ev_is_active(&deadline))
        ev_run(loop, EVRUN_ONCE);
    ev_timer_stop(loop, &deadline);
}

void init_run(struct setup *setup)
{
    struct init init = {.setup = setup};

    /* Under its old name, `pkill snigate` would look like a signal for the whole group. */
    prctl(PR_SET_NAME, INIT_NAME);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    build(&init);

    struct ev_loop *loop = start_command(&init);
    while (!init.ended)
        ev_run(loop, EVRUN_ONCE);
    end_command(&init);
    drain(&setup->publisher, loop);
    tell(setup, &(struct message){MESSAGE_STATUS, .number = init.status});
    _exit(EXIT_OK);
}
