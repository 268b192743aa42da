#include "sandbox/private_gate.h"

#include "state/approval.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAMED_MAX 3

/* Written by the gate, and read once it has ended. */
struct gate_report {
    struct error error;
    struct target_text named[NAMED_MAX];
    size_t named_count;
    bool more;
    enum reason first_reason;
    struct target first_target;
    struct address first_address;
};

static struct policy *load(void *context, struct string_list *waiting, struct string_list *notices, struct error *error)
{
    const struct sandbox *sandbox = context;

    return approval_load(sandbox->project, sandbox->flags, false, waiting, notices, error);
}

static bool announce(void *context, UNUSED const struct endpoint *listen, UNUSED const struct endpoint *proxy_listen,
                     struct error *error)
{
    const int *channel = context;

    return write(*channel, "", 1) == 1 || error_set_errno(error, "cannot report that the gate listens");
}

static void note_refusal(void *context, enum reason reason, const struct target *target, const struct address *address)
{
    struct gate_report *report = context;

    if (!target_is_name(target) && !target_is_address(target)) {
        report->more = true;
        return;
    }
    /* A look-up has no port. If a connection follows, that says more. */
    if (report->named_count == 0 || (!report->first_target.port && target_same_host(&report->first_target, target))) {
        report->first_reason = reason;
        report->first_target = *target;
        report->first_address = address ? *address : (struct address){0};
    }
    struct target_text host = target_format_host(target);
    for (size_t i = 0; i < report->named_count; i++)
        if (strcmp(report->named[i].text, host.text) == 0)
            return;
    if (report->named_count < NAMED_MAX)
        report->named[report->named_count++] = host;
    else
        report->more = true;
}

static _Noreturn void become_gate(const struct sandbox *sandbox, const struct gate_socket *sockets, size_t count,
                                  int channel, struct gate_report *report)
{
    struct sandbox context = *sandbox;
    const struct gate_options options = {
        .project = sandbox->project,
        .load = load,
        .load_context = &context,
        .sockets = sockets,
        .socket_count = count,
        .stop_fd = channel,
        .ready = announce,
        .ready_context = &channel,
        .refused = note_refusal,
        .refused_context = report,
    };
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    sigset_t none;

    /* The terminal, with its interrupts and stops, is the command's. */
    setsid();
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    close(nothing);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    _exit(gate_run(&options, &report->error));
}

static bool ended_well(struct private_gate *gate)
{
    int status = 0;

    file_close(&gate->channel);
    while (gate->pid > 0 && waitpid(gate->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    if (status != 0 && !gate->report->error.message[0])
        error_set(&gate->report->error, "the gate ended early, which left the command with no network");
    return status == 0;
}

bool private_gate_start(struct private_gate *gate, const struct sandbox *sandbox, const struct gate_socket *sockets,
                        size_t count, struct error *error)
{
    int ends[2];
    char ready;

    gate->report = mmap(NULL, sizeof *gate->report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    if (gate->report == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return error_set_errno(error, "cannot start the gate");
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    gate->channel = ends[0];
    gate->pid = fork();
    if (gate->pid == 0) {
        close(ends[0]);
        become_gate(sandbox, sockets, count, ends[1], gate->report);
    }
    if (gate->pid < 0)
        error_set_errno(&gate->report->error, "cannot start the gate");
    close(ends[1]);
    for (size_t i = 0; i < count; i++)
        close(sockets[i].fd);
    if (read(gate->channel, &ready, 1) == 1)
        return true;
    ended_well(gate);
    error_set(error, "%s", gate->report->error.message);
    error_fix(error, "%s", gate->report->error.fix);
    munmap(gate->report, sizeof *gate->report);
    return false;
}

static void print_refusals(const struct gate_report *report)
{
    struct buffer names = {0}, advice = {0};
    struct error lines;

    for (size_t i = 0; i < smaller_of(report->named_count, NAMED_MAX); i++)
        buffer_printf(&names, "%s%.*s", i ? ", " : "", HOSTNAME_MAX, report->named[i].text);
    if (report->more)
        buffer_add_text(&names, names.length ? " and more" : "a connection that named no host");
    error_set(&lines, "refused %s; see `snigate denied`", buffer_text(&names));
    if (report->named_count > 0) {
        const struct address *address = report->first_address.length ? &report->first_address : NULL;
        bool is_command = reason_advice(&advice, report->first_reason, &report->first_target, address);

        error_fix(&lines, "%s%s", is_command ? "to allow it: " : "", buffer_text(&advice));
    }
    error_print("snigate", &lines);
    buffer_free(&names);
    buffer_free(&advice);
}

void private_gate_finish(struct private_gate *gate)
{
    if (!ended_well(gate))
        error_print("snigate", &gate->report->error);
    else if (gate->report->named_count > 0 || gate->report->more)
        print_refusals(gate->report);
    munmap(gate->report, sizeof *gate->report);
}
