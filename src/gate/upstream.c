#include "gate/upstream.h"

#include "base/socket.h"
#include "gate/core.h"
#include "wire/http.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The proxy has a connection of its own to make. */
#define REPLY_SECONDS (2 * DIAL_SECONDS_MAX)

struct upstream_tunnel {
    struct route *route;
    ev_io watcher;
    ev_timer timer;
    struct buffer reply;
    size_t searched;
};

/* RFC 4648, section 4. */
static void add_base64(struct buffer *out, struct reader bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint8_t group[3];

    for (size_t count; (count = smaller_of(bytes.length, 3)) > 0 && reader_copy(&bytes, group, count);) {
        uint32_t bits = (uint32_t)(group[0] << 16 | (count > 1 ? group[1] << 8 : 0) | (count > 2 ? group[2] : 0));

        for (size_t i = 0; i < 4; i++)
            buffer_add_byte(out, i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=');
    }
}

void upstream_add_login(struct buffer *out, const struct settings *settings)
{
    if (settings->upstream_credentials[0] == '\0')
        return;
    buffer_add_text(out, "Proxy-Authorization: Basic ");
    add_base64(out, reader_of_text(settings->upstream_credentials));
    buffer_add_text(out, "\r\n");
}

/* Returns the socket. */
static int dissolve(struct route *route)
{
    struct upstream_tunnel *tunnel = route->tunnel;
    int fd = tunnel->watcher.fd;

    ev_io_stop(route->gate->loop, &tunnel->watcher);
    ev_timer_stop(route->gate->loop, &tunnel->timer);
    buffer_free(&tunnel->reply);
    free(tunnel);
    route->tunnel = NULL;
    return fd;
}

void upstream_cancel(struct route *route)
{
    if (route->tunnel)
        close(dissolve(route));
}

static void fail(struct route *route, enum reason reason, const char *detail)
{
    struct verdict verdict = verdict_against(reason);

    upstream_cancel(route);
    route->failed(route, &verdict, detail);
}

static void act_on(struct route *route, unsigned status)
{
    char detail[32];

    snprintf(detail, sizeof detail, "it answered %u", status);
    if (status / 100 == 2)
        route->connected(route, dissolve(route));
    else
        fail(route, status == 407 ? REASON_UPSTREAM_LOGIN : REASON_UPSTREAM_FAILED, detail);
}

/* Peeks first, since what follows the head is the origin's, and must stay in the socket for the relay. */
static void on_readable(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct upstream_tunnel *tunnel = CONTAINER_OF(watcher, struct upstream_tunnel, watcher);
    size_t before = tunnel->reply.length;
    char chunk[4 * KIB];
    ssize_t count = recv(watcher->fd, chunk, sizeof chunk, MSG_PEEK);
    struct http_response response;

    if (count < 0 && socket_would_block())
        return;
    buffer_add(&tunnel->reply, chunk, count > 0 ? (size_t)count : 0);
    enum wire_status status = http_read_status(&tunnel->searched, buffer_reader(&tunnel->reply), &response);
    size_t ours = status == WIRE_OK ? response.head.length - before : (size_t)count;
    if (count <= 0 || tunnel->reply.failed || (status != WIRE_OK && status != WIRE_INCOMPLETE) ||
        recv(watcher->fd, chunk, ours, 0) != (ssize_t)ours) {
        fail(tunnel->route, REASON_UPSTREAM_FAILED, "it gave no HTTP reply");
    } else if (status == WIRE_OK && response.status < 200) {
        buffer_clear(&tunnel->reply);
        tunnel->searched = 0;
    } else if (status == WIRE_OK) {
        act_on(tunnel->route, response.status);
    }
}

static void on_timeout(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    fail(CONTAINER_OF(timer, struct upstream_tunnel, timer)->route, REASON_UPSTREAM_FAILED,
         "it did not answer in time");
}

void upstream_open_tunnel(struct route *route, int fd)
{
    struct target_text authority = target_format(&route->attempt->target);
    struct buffer *request = gate_scratch(route->gate);

    buffer_printf(request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority.text, authority.text);
    upstream_add_login(request, gate_settings(route->gate));
    buffer_add_text(request, "\r\n");
    route->tunnel = request->failed ? NULL : calloc(1, sizeof *route->tunnel);
    if (!route->tunnel) {
        close(fd);
        fail(route, REASON_OUT_OF_RESOURCES, NULL);
        return;
    }
    route->tunnel->route = route;
    ev_io_init(&route->tunnel->watcher, on_readable, fd, EV_READ);
    ev_io_start(route->gate->loop, &route->tunnel->watcher);
    ev_timer_init(&route->tunnel->timer, on_timeout, REPLY_SECONDS, 0);
    ev_timer_start(route->gate->loop, &route->tunnel->timer);
    if (!socket_send_whole(fd, buffer_reader(request)))
        fail(route, REASON_UPSTREAM_FAILED, "it closed the connection");
}
