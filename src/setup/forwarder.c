/* Takes the TCP connections that the rules send it, and asks the gate for each one's first destination. */
#include "base/file.h"
#include "base/relay.h"
#include "base/socket.h"
#include "setup/client.h"
#include "setup/rules.h"
#include "setup/service.h"
#include "wire/http.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ACCEPT_PAUSE_SECONDS 0.1
#define TRIM_SECONDS 30.

struct forwarder {
    ev_io listener;
    ev_timer pause, trim;
    struct relay_pool *pool;
};

struct tunnel {
    struct relay relay;
    ev_timer check;
    struct buffer reply; /* the gate's, until it is whole */
    size_t searched;
};

static void end_tunnel(struct relay *relay, bool broken)
{
    struct tunnel *tunnel = CONTAINER_OF(relay, struct tunnel, relay);

    ev_timer_stop(relay->pool->loop, &tunnel->check);
    relay_close(relay, broken);
    buffer_free(&tunnel->reply);
    free(tunnel);
}

static bool read_gate_reply(struct relay *relay, UNUSED enum relay_end from, struct reader bytes)
{
    struct tunnel *tunnel = CONTAINER_OF(relay, struct tunnel, relay);
    struct http_response response;

    buffer_add_reader(&tunnel->reply, bytes);
    struct reader reply = buffer_reader(&tunnel->reply);
    enum wire_status status = http_read_response(&tunnel->searched, reply, &response);
    if (status == WIRE_INCOMPLETE && !reader_done(&bytes) && !tunnel->reply.failed)
        return true;
    if (status != WIRE_OK || response.status != 200 || !reader_skip(&reply, response.head.length)) {
        end_tunnel(relay, true);
        return false;
    }
    relay_inspect_after(relay, RELAY_ORIGIN, RELAY_UNINSPECTED);
    /* A server that speaks first may have done so already. */
    if (!reader_done(&reply))
        relay_send(relay, RELAY_ORIGIN, reply);
    relay_pause(relay, RELAY_CLIENT, false);
    buffer_free(&tunnel->reply);
    return true;
}

static const struct relay_handler handler = {.finished = end_tunnel, .inspect = read_gate_reply};

/* The forwarder has no exemption and no secret: the rules send it to the gate as they would anyone. */
static int dial_gate(void)
{
    int fd = socket_open(AF_INET, SOCK_STREAM);

    if (!client_connect(fd, &gate_by_redirect) && errno != EINPROGRESS)
        file_close(&fd);
    return fd;
}

static void start_tunnel(struct forwarder *forwarder, int client, const struct endpoint *destination)
{
    struct address_text target = endpoint_format(destination);
    char request[2 * sizeof target + sizeof "CONNECT  HTTP/1.1\r\nHost: \r\n\r\n"];
    struct tunnel *tunnel = calloc(1, sizeof *tunnel);
    int gate = tunnel ? dial_gate() : -1;

    if (gate < 0) {
        free(tunnel);
        socket_reset(client);
        return;
    }
    snprintf(request, sizeof request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n", target.text, target.text);
    relay_start(&tunnel->relay, forwarder->pool, &handler, client, gate);
    relay_check_by_timer(&tunnel->relay, &tunnel->check);
    relay_pause(&tunnel->relay, RELAY_CLIENT, true);
    relay_inspect_after(&tunnel->relay, RELAY_ORIGIN, 0);
    relay_send(&tunnel->relay, RELAY_CLIENT, reader_of_text(request));
}

static bool was_redirected(int client, struct endpoint *destination)
{
    struct endpoint local;

    return socket_original_destination(client, destination) && socket_local_endpoint(client, &local) &&
           (destination->port != local.port || !address_equal(&destination->address, &local.address));
}

static void on_client(struct ev_loop *loop, ev_io *listener, UNUSED int events)
{
    struct forwarder *forwarder = CONTAINER_OF(listener, struct forwarder, listener);
    struct endpoint peer, destination;
    int client = socket_accept(listener->fd, &peer);

    if (client < 0 && !socket_would_block()) {
        /* Out of descriptors, most likely, and the listener would stay ready. */
        ev_io_stop(loop, listener);
        ev_timer_again(loop, &forwarder->pause);
    } else if (client >= 0 && was_redirected(client, &destination)) {
        start_tunnel(forwarder, client, &destination);
    } else if (client >= 0) {
        socket_send_whole(client, reader_of_text(FORWARDER_GREETING));
        close(client);
    }
}

static void on_pause_over(struct ev_loop *loop, ev_timer *pause, UNUSED int events)
{
    ev_timer_stop(loop, pause);
    ev_io_start(loop, &CONTAINER_OF(pause, struct forwarder, pause)->listener);
}

static void on_trim(UNUSED struct ev_loop *loop, ev_timer *trim, UNUSED int events)
{
    relay_pool_trim(CONTAINER_OF(trim, struct forwarder, trim)->pool);
}

static void run(int listener)
{
    struct ev_loop *loop = ev_loop_new(EVFLAG_NOENV);
    struct forwarder forwarder = {.pool = loop ? relay_pool_new(loop) : NULL};

    if (!forwarder.pool)
        return;
    ev_io_init(&forwarder.listener, on_client, listener, EV_READ);
    ev_timer_init(&forwarder.pause, on_pause_over, 0, ACCEPT_PAUSE_SECONDS);
    ev_timer_init(&forwarder.trim, on_trim, TRIM_SECONDS, TRIM_SECONDS);
    ev_io_start(loop, &forwarder.listener);
    ev_timer_start(loop, &forwarder.trim);
    ev_run(loop, 0);
}

/* On every address, since forwarded traffic is redirected to that of the interface where it arrives. */
bool forwarder_open(struct service *service)
{
    int fd = socket_open(AF_INET, SOCK_STREAM);

    if (fd >= 0 && socket_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) &&
        client_bind(fd, &(struct endpoint){.address.length = 4, .port = FORWARDER_PORT}) && listen(fd, SOMAXCONN) == 0)
        *service = (struct service){.socket = fd, .name = "snigate-forward", .run = run};
    else
        file_close(&fd);
    return fd >= 0;
}

bool forwarder_is_running(void)
{
    const struct endpoint forwarder = {{4, {127, 0, 0, 1}}, FORWARDER_PORT};
    int fd = client_socket(&forwarder.address, SOCK_STREAM);
    struct buffer reply = {0};
    bool running = client_exchange(fd, &forwarder, reader_of_text(""), &reply) &&
                   strcmp(buffer_text(&reply), FORWARDER_GREETING) == 0;

    buffer_free(&reply);
    file_close(&fd);
    return running;
}
