#include "base/socket.h"
#include "gate/report.h"
#include "gate/session.h"

#include <errno.h>

/* Bounds one turn, so that a flood of arrivals stalls no stream. */
#define ARRIVALS_A_TURN 32
#define PAUSE_SECONDS 0.05

static void report_stranger(struct gate *gate, const struct address *address, enum via via)
{
    struct verdict verdict = verdict_against(REASON_CLIENT_NOT_ADMITTED);

    report_verdict(gate, &(struct attempt){.client = clients_stranger(gate, address), .via = via}, &verdict, NULL);
}

static void receive(const struct listener *listener, int fd, const struct address *peer)
{
    struct gate *gate = listener->gate;
    struct client *client = NULL;

    if (clients_admit(gate, peer, fd, listener->kind == LISTENER_PROXY))
        client = clients_find(gate, peer);
    else
        report_stranger(gate, peer, VIA_CONNECT);
    if (client)
        session_accept(gate, client, fd, listener->kind);
    else
        socket_reset(fd);
}

static void on_connection(struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct listener *listener = CONTAINER_OF(watcher, struct listener, watcher);

    for (int i = 0; i < ARRIVALS_A_TURN; i++) {
        struct endpoint peer;
        int fd = socket_accept(watcher->fd, &peer);

        if (fd >= 0) {
            receive(listener, fd, &peer.address);
            continue;
        }
        /* The connection stays queued, so the listener would wake us without end. */
        if ((errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) &&
            !sessions_evict_one(listener->gate)) {
            ev_io_stop(loop, watcher);
            ev_timer_again(loop, &listener->gate->listeners.resume_timer);
        }
        return;
    }
}

static void on_datagram(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct gate *gate = CONTAINER_OF(watcher, struct listener, watcher)->gate;
    uint8_t message[DNS_QUERY_MAX];
    struct datagram_path path;
    ssize_t length;

    for (int i = 0;
         i < ARRIVALS_A_TURN && (length = datagram_receive(watcher->fd, message, sizeof message, &path)) >= 0; i++) {
        struct address peer = endpoint_from_socket(&path.peer.any).address;
        enum admission admission = clients_admission(gate, &peer);
        struct client *client = NULL;

        if (admission == ADMITTED ||
            (admission == ADMITTED_FROM_BRIDGE && interfaces_is_bridge(&gate->interfaces, path.interface)))
            client = clients_find(gate, &peer);
        else
            report_stranger(gate, &peer, VIA_DNS);
        if (client)
            dns_udp_answer(gate, client, watcher->fd, &path, reader_of(message, (size_t)length));
    }
}

static void on_resume(struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct listeners *listeners = CONTAINER_OF(timer, struct listeners, resume_timer);

    ev_timer_stop(loop, timer);
    for (size_t i = 0; i < listeners->count; i++)
        ev_io_start(loop, &listeners->all[i].watcher);
}

void listeners_start(struct gate *gate)
{
    struct listeners *listeners = &gate->listeners;

    for (size_t i = 0; i < listeners->count; i++)
        ev_set_cb(&listeners->all[i].watcher, listeners->all[i].kind == LISTENER_DNS_UDP ? on_datagram : on_connection);
    ev_timer_init(&listeners->resume_timer, on_resume, 0, PAUSE_SECONDS);
    on_resume(gate->loop, &listeners->resume_timer, 0);
}
