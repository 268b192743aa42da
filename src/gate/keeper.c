#include "gate/keeper.h"

#include "base/socket.h"
#include "gate/platform.h"
#include "gate/reload.h"
#include "net/resolv_conf.h"
#include "net/resolver.h"
#include "state/logfile.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEPER_SOCKET 3

/* One letter, and perhaps one descriptor. */
struct answer {
    char letter;
    struct iovec vector;
    struct msghdr message;
    _Alignas(struct cmsghdr) char control[64];
};

static void answer_init(struct answer *answer, bool with_descriptor)
{
    memset(answer, 0, sizeof *answer);
    answer->vector = (struct iovec){&answer->letter, 1};
    answer->message.msg_iov = &answer->vector;
    answer->message.msg_iovlen = 1;
    if (with_descriptor) {
        answer->message.msg_control = answer->control;
        answer->message.msg_controllen = CMSG_SPACE(sizeof(int));
    }
}

static void send_answer(char letter, int fd)
{
    struct answer answer;

    answer_init(&answer, fd >= 0);
    answer.letter = letter;

    struct cmsghdr *item = CMSG_FIRSTHDR(&answer.message);
    if (item) {
        *item = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(item), &fd, sizeof fd);
    }
    sendmsg(KEEPER_SOCKET, &answer.message, 0);
    file_close(&fd);
}

static int open_log(const char *path)
{
    struct error ignored;

    return logfile_rotate(path, &ignored) ? logfile_open(path, &ignored) : -1;
}

static int copy_resolv_conf(void)
{
    struct buffer text = {0};
    struct error ignored;
    int fd = file_read(RESOLV_CONF, RESOLV_CONF_MAX, &text, &ignored) == FILE_OK ? platform_memory_file() : -1;

    if (fd >= 0 && !file_write_all(fd, buffer_reader(&text)))
        file_close(&fd);
    buffer_free(&text);
    return fd;
}

static int carry_out(const struct gate *gate, char letter)
{
    if (letter == KEEPER_COMPILE)
        return compile_policy(gate->options);
    return letter == KEEPER_OPEN_LOG ? open_log(gate->log.path) : copy_resolv_conf();
}

/* It lives exactly as long as the gate, whatever signals their process group gets. */
static void detach(int socket)
{
    static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    dup2(socket, KEEPER_SOCKET);
    platform_close_from(KEEPER_SOCKET + 1);

    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; null >= 0 && fd < KEEPER_SOCKET; fd++)
        dup2(null, fd);
    if (null > KEEPER_SOCKET)
        close(null);
}

static _Noreturn void keep(const struct gate *gate, const char *control_socket)
{
    char letter = 0;

    while (read(KEEPER_SOCKET, &letter, 1) == 1 && letter != KEEPER_TIDY_UP)
        send_answer(letter, carry_out(gate, letter));
    /* If the gate was killed, its lock is gone, and these may be its successor's already. */
    if (letter == KEEPER_TIDY_UP && !gate_is_private(gate))
        project_clear_session(gate->options->project);
    if (letter == KEEPER_TIDY_UP || gate_is_private(gate))
        unlink(control_socket);
    _exit(EXIT_OK);
}

static void deliver(struct gate *gate, char letter, int fd)
{
    if (letter == KEEPER_COMPILE)
        reload_finish(gate, fd);
    else if (letter == KEEPER_OPEN_LOG)
        log_reopened(gate, fd);
    else
        resolver_take_copy(gate->resolver, fd);
}

static void on_answer(struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct gate *gate = CONTAINER_OF(watcher, struct gate, keeper.watcher);
    struct answer answer;
    int fd = -1;

    answer_init(&answer, true);
    ssize_t count = recvmsg(watcher->fd, &answer.message, MSG_DONTWAIT);
    if (count < 0 && socket_would_block())
        return;
    if (count <= 0) {
        ev_io_stop(loop, watcher);
        if (gate->reloads_begun > gate->reloads_done)
            reload_finish(gate, -1);
        return;
    }
    struct cmsghdr *item = CMSG_FIRSTHDR(&answer.message);
    if (item && item->cmsg_type == SCM_RIGHTS && item->cmsg_len == CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(item), sizeof fd);
    deliver(gate, answer.letter, fd);
}

bool keeper_start(struct gate *gate, struct error *error)
{
    struct project_path control_socket = control_path(gate);
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return error_set_errno(error, "cannot start the gate's keeper");
    gate->keeper.pid = fork();
    if (gate->keeper.pid == 0) {
        close(ends[0]);
        detach(ends[1]);
        keep(gate, control_socket.text);
    }
    close(ends[1]);
    if (gate->keeper.pid < 0) {
        close(ends[0]);
        return error_set_errno(error, "cannot start the gate's keeper");
    }
    ev_io_init(&gate->keeper.watcher, on_answer, ends[0], EV_READ);
    ev_io_start(gate->loop, &gate->keeper.watcher);
    return true;
}

static bool send_request(const struct gate *gate, enum keeper_request request)
{
    char letter = (char)request;

    return ev_is_active(&gate->keeper.watcher) && send(gate->keeper.watcher.fd, &letter, 1, MSG_DONTWAIT) == 1;
}

void keeper_ask(struct gate *gate, enum keeper_request request)
{
    if (!send_request(gate, request))
        deliver(gate, (char)request, -1);
}

void keeper_stop(struct gate *gate)
{
    if (gate->keeper.pid <= 0)
        return;
    send_request(gate, KEEPER_TIDY_UP);
    ev_io_stop(gate->loop, &gate->keeper.watcher);
    close(gate->keeper.watcher.fd);
    while (waitpid(gate->keeper.pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}
