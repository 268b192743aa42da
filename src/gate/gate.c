#include "gate/gate.h"

#include "base/timestamp.h"
#include "gate/platform.h"
#include "gate/reload.h"
#include "gate/reserve.h"
#include "gate/stream.h"
#include "state/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define TRIM_TICKS 5

/* The gate, and what only this file needs to run it. */
struct process {
    struct gate gate;
    int lock;
    uint64_t ticks;
    ev_timer tick;
    ev_signal hangup, terminate, interrupt;
    ev_io stop;
};

static bool take_lock(struct process *process, struct error *error)
{
    const struct project *project = process->gate.options->project;

    process->lock = lock_open(project, LOCK_GATE, error);
    if (process->lock < 0)
        return false;
    /* Other commands take it for an instant, to learn whether a gate runs. */
    for (int tries = 0; flock(process->lock, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (tries == 10) {
            error_set(error, "the gate of %s is already running", project->root[0] ? project->root : project->name);
            return error_fix(error, "see it with: snigate status\nstop it with: snigate stop");
        }
        nanosleep(&(struct timespec){.tv_nsec = 10L * 1000 * 1000}, NULL);
    }
    project_clear_session(project);
    return true;
}

static void on_network_change(struct interfaces *interfaces)
{
    struct gate *gate = CONTAINER_OF(interfaces, struct gate, interfaces);

    spares_drop(gate);
    resolver_reset(gate->resolver, gate_settings(gate));
}

static bool open_parts(struct gate *gate, struct error *error)
{
    struct project_path placeholders = project_path(gate->options->project, PROJECT_PLACEHOLDERS);

    if (!log_open(gate, error) || !keeper_start(gate, error))
        return false;
    gate->resolver = resolver_new(gate->loop);
    gate->relays = relay_pool_new(gate->loop);
    if (!gate->resolver || !gate->relays ||
        !placeholders_open(&gate->placeholders, gate_is_private(gate) ? NULL : placeholders.text))
        return error_set(error, "out of memory");
    resolver_reset(gate->resolver, gate_settings(gate));
    return interfaces_start(&gate->interfaces, gate->loop, on_network_change) ||
           error_set_errno(error, "cannot list this host's addresses");
}

static enum exit_status open_gate(struct process *process, struct error *error)
{
    struct gate *gate = &process->gate;

    if (!project_prepare(gate->options->project, error) || (!gate_is_private(gate) && !take_lock(process, error)))
        return EXIT_REFUSED;
    if (!compiled_open(&gate->compiled, compile_policy(gate->options), error))
        return EXIT_USAGE;
    if (!open_parts(gate, error))
        return EXIT_REFUSED;

    enum exit_status status = listeners_open(gate, error);
    return status != EXIT_OK || control_open(gate, error) ? status : EXIT_REFUSED;
}

static void close_gate(struct process *process)
{
    struct gate *gate = &process->gate;

    listeners_close(gate);
    LIST_EACH (link, &gate->streams)
        stream_close(CONTAINER_OF(link, struct stream, link), true);
    LIST_EACH (link, &gate->sessions)
        session_close(CONTAINER_OF(link, struct session, link));
    dns_udp_drop_all(gate);
    spares_drop(gate);
    clients_free(gate);
    interfaces_stop(&gate->interfaces);
    placeholders_close(&gate->placeholders);
    relay_pool_free(gate->relays);
    resolver_free(gate->resolver);
    log_close(gate);
    keeper_stop(gate);
    file_close(&process->lock);
    /* Last, since `snigate stop` takes the end of its connection to mean that all is let go. */
    control_close(gate);
    compiled_close(&gate->compiled);
    buffer_free(&gate->scratch);
}

static void on_tick(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct process *process = CONTAINER_OF(timer, struct process, tick);
    struct gate *gate = &process->gate;

    streams_tick(gate, ++process->ticks);
    clients_tick(gate);
    log_tick(gate);
    control_tick(gate);
    relay_pool_trim(gate->relays);
    if (resolver_wants_copy(gate->resolver))
        keeper_ask(gate, KEEPER_COPY_RESOLV_CONF);
    if (gate->interfaces.stale)
        interfaces_refresh(&gate->interfaces);
    if (process->ticks % TRIM_TICKS == 0)
        platform_trim_memory();
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, UNUSED int events)
{
    if (watcher->signum == SIGHUP)
        reload_request(&CONTAINER_OF(watcher, struct process, hangup)->gate);
    else
        ev_break(loop, EVBREAK_ALL);
}

static void on_stop(struct ev_loop *loop, UNUSED ev_io *watcher, UNUSED int events)
{
    ev_break(loop, EVBREAK_ALL);
}

static void watch_signal(struct ev_loop *loop, ev_signal *watcher, int number)
{
    ev_signal_init(watcher, on_signal, number);
    ev_signal_start(loop, watcher);
}

static void start_watchers(struct process *process)
{
    struct gate *gate = &process->gate;

    ev_now_update(gate->loop);
    watch_signal(gate->loop, &process->hangup, SIGHUP);
    watch_signal(gate->loop, &process->terminate, SIGTERM);
    /* A sandboxed command that outlives a Ctrl-C must keep its network. */
    if (gate_is_private(gate))
        signal(SIGINT, SIG_IGN);
    else
        watch_signal(gate->loop, &process->interrupt, SIGINT);
    ev_io_init(&process->stop, on_stop, gate->options->stop_fd, EV_READ);
    if (process->stop.fd >= 0)
        ev_io_start(gate->loop, &process->stop);
    ev_timer_init(&process->tick, on_tick, 1, 1);
    ev_timer_start(gate->loop, &process->tick);
    listeners_start(gate);
}

static void announce(const struct gate *gate)
{
    const struct listeners *listeners = &gate->listeners;
    struct reader notices = gate->compiled.notices, notice;
    struct error line;

    while (reader_until(&notices, '\0', &notice)) {
        error_set(&line, "%.*s", READER_PRINTF(notice));
        error_print("snigate", &line);
    }
    fprintf(stderr, "snigate: listening on %s%s%s\n", listeners_format(&listeners->main).text,
            listeners->proxy.port ? ", and as a proxy on " : "",
            listeners->proxy.port ? listeners_format(&listeners->proxy).text : "");
}

static bool serve(struct process *process, struct error *error)
{
    struct gate *gate = &process->gate;
    const struct gate_options *options = gate->options;

    start_watchers(process);
    log_policy(gate, "start");
    bool ready =
        !options->ready || options->ready(options->ready_context, &gate->listeners.main, &gate->listeners.proxy, error);
    if (ready && (ready = platform_confine(error))) {
        if (!gate_is_private(gate))
            announce(gate);
        platform_trim_memory();
        ev_run(gate->loop, 0);
    }
    /* libev leaves these handlers installed unless they are stopped. */
    ev_signal_stop(gate->loop, &process->hangup);
    ev_signal_stop(gate->loop, &process->terminate);
    ev_signal_stop(gate->loop, &process->interrupt);
    signal(SIGHUP, SIG_IGN);
    return ready;
}

enum exit_status gate_run(const struct gate_options *options, struct error *error)
{
    struct process process = {.gate = {.options = options, .started_ms = timestamp_now()}, .lock = -1};
    struct gate *gate = &process.gate;
    struct list *lists[] = {&gate->sessions,  &gate->asks,       &gate->streams,
                            &gate->questions, &gate->spares.all, &gate->control.connections};

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    ev_set_allocator(reserve_realloc);
    gate->loop = ev_loop_new(EVBACKEND_EPOLL | EVBACKEND_KQUEUE | EVFLAG_NOENV | EVFLAG_NOTIMERFD);
    if (!gate->loop) {
        error_set_errno(error, "cannot start the event loop");
        return EXIT_REFUSED;
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    clients_init(&gate->clients);

    enum exit_status status = open_gate(&process, error);
    if (status == EXIT_OK && !serve(&process, error))
        status = EXIT_REFUSED;
    close_gate(&process);
    ev_loop_destroy(gate->loop);
    return status;
}
