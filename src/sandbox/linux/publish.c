/* --publish. A socket stays in the namespace that it was made in, so init accepts outside and connects inside. */
#include "sandbox/linux.h"

#include "base/socket.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Well within the descriptors that init may open. */
#define STREAMS_MAX 256

static const struct address loopbacks[] = {{4, {127, 0, 0, 1}}, {16, {[15] = 1}}};

struct stream {
    struct relay relay;
    struct publisher *publisher;
    ev_io connecting;
    ev_timer check;
    int client;
    uint16_t port;
    size_t next_address;
};

static int listen_at(struct endpoint endpoint)
{
    union socket_address address;
    socklen_t length = endpoint_to_socket(&endpoint, &address);
    int fd = socket_open(address.any.sa_family, SOCK_STREAM);

    if (fd >= 0 && (!socket_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) || bind(fd, &address.any, length) != 0 ||
                    listen(fd, SOMAXCONN) != 0))
        file_close(&fd);
    return fd;
}

static void end_stream(struct stream *stream)
{
    stream->publisher->streams--;
    free(stream);
}

static void on_finished(struct relay *relay, bool broken)
{
    struct stream *stream = CONTAINER_OF(relay, struct stream, relay);

    ev_timer_stop(relay->pool->loop, &stream->check);
    relay_close(relay, broken);
    end_stream(stream);
}

/* A server on "localhost" may have taken either address. */
static void connect_next(struct ev_loop *loop, struct stream *stream)
{
    while (stream->next_address < COUNT_OF(loopbacks)) {
        union socket_address address;
        socklen_t length =
            endpoint_to_socket(&(struct endpoint){loopbacks[stream->next_address++], stream->port}, &address);
        int fd = socket_open(address.any.sa_family, SOCK_STREAM);

        if (fd >= 0 && (connect(fd, &address.any, length) == 0 || errno == EINPROGRESS)) {
            ev_io_set(&stream->connecting, fd, EV_WRITE);
            ev_io_start(loop, &stream->connecting);
            return;
        }
        file_close(&fd);
    }
    socket_reset(stream->client);
    end_stream(stream);
}

static void on_connected(struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    static const struct relay_handler handler = {.finished = on_finished};
    struct stream *stream = CONTAINER_OF(watcher, struct stream, connecting);

    ev_io_stop(loop, watcher);
    if (socket_error(watcher->fd) != 0) {
        close(watcher->fd);
        connect_next(loop, stream);
        return;
    }
    relay_start(&stream->relay, stream->publisher->pool, &handler, stream->client, watcher->fd);
    relay_check_by_timer(&stream->relay, &stream->check);
}

static void on_client(struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct publisher *publisher = watcher->data;
    struct endpoint peer;
    int client = socket_accept(watcher->fd, &peer);

    if (client < 0)
        return;
    struct stream *stream = publisher->streams < STREAMS_MAX ? calloc(1, sizeof *stream) : NULL;
    if (!stream) {
        socket_reset(client);
        return;
    }
    publisher->streams++;
    stream->publisher = publisher;
    stream->client = client;
    stream->port = CONTAINER_OF(watcher, struct published_listener, watcher)->inside;
    ev_init(&stream->connecting, on_connected);
    connect_next(loop, stream);
}

bool publisher_listen(struct publisher *publisher, const struct sandbox *sandbox, struct error *error)
{
    for (size_t i = 0; i < sandbox->published_count * COUNT_OF(loopbacks); i++) {
        const struct published_port *port = &sandbox->published[i / COUNT_OF(loopbacks)];
        const struct address *address = &loopbacks[i % COUNT_OF(loopbacks)];
        int fd = listen_at((struct endpoint){*address, port->outside});

        if (fd < 0 && address_family(address) == AF_INET6 && (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL))
            continue;
        if (fd < 0) {
            error_set_errno(error, "cannot publish port %u", port->outside);
            return error_fix(error, "choose another port on the host: --publish HOST_PORT:%u", port->inside);
        }
        struct published_listener *listener = &publisher->listeners[publisher->count++];
        ev_io_init(&listener->watcher, on_client, fd, EV_READ);
        listener->inside = port->inside;
    }
    return true;
}

bool publisher_serve(struct publisher *publisher, struct ev_loop *loop, struct error *error)
{
    if (publisher->count > 0 && !(publisher->pool = relay_pool_new(loop)))
        return error_set(error, "out of memory");
    for (size_t i = 0; i < publisher->count; i++) {
        publisher->listeners[i].watcher.data = publisher;
        ev_io_start(loop, &publisher->listeners[i].watcher);
    }
    return true;
}

void publisher_close(struct publisher *publisher, struct ev_loop *loop)
{
    for (size_t i = 0; i < publisher->count; i++) {
        if (loop)
            ev_io_stop(loop, &publisher->listeners[i].watcher);
        close(publisher->listeners[i].watcher.fd);
    }
    publisher->count = 0;
}
