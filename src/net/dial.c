#include "net/dial.h"

#include "base/clock.h"
#include "base/socket.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* RFC 8305, section 5. */
#define ATTEMPT_DELAY 0.25

static void start_next(struct dial *dial);

static int take_socket(struct dial *dial, struct dial_attempt *attempt)
{
    int fd = attempt->watcher.fd;

    ev_io_stop(dial->loop, &attempt->watcher);
    attempt->watcher.fd = -1;
    return fd;
}

void dial_cancel(struct dial *dial)
{
    if (!dial->loop)
        return;
    for (size_t i = 0; i < dial->started; i++)
        if (dial->attempts[i].watcher.fd >= 0)
            close(take_socket(dial, &dial->attempts[i]));
    ev_timer_stop(dial->loop, &dial->timer);
    dial->loop = NULL;
}

static void finish(struct dial *dial, int fd)
{
    dial_cancel(dial);
    dial->done(dial, fd);
}

static void on_attempt(UNUSED struct ev_loop *loop, ev_io *watcher, int events)
{
    struct dial_attempt *attempt = CONTAINER_OF(watcher, struct dial_attempt, watcher);
    struct dial *dial = watcher->data;
    bool at_once = events & EV_CUSTOM;

    dial->cause = at_once ? 0 : socket_error(watcher->fd);
    dial->reached = dial->addresses[attempt - dial->attempts];
    dial->seconds = at_once ? 0 : clock_seconds() - attempt->began;
    dial->pending--;

    int fd = take_socket(dial, attempt);
    if (dial->cause == 0) {
        finish(dial, fd);
        return;
    }
    close(fd);
    start_next(dial);
}

/* 0 if connected, EALREADY while under way, or else why it failed. */
static int try_connect(int fd, const struct endpoint *endpoint)
{
    union socket_address address;
    socklen_t length = endpoint_to_socket(endpoint, &address);

    if (connect(fd, &address.any, length) == 0)
        return 0;
    if (errno != EINPROGRESS)
        return errno;
    /* A peer on this host has answered by now, and asking again is cheaper than a turn of the loop. */
    return connect(fd, &address.any, length) == 0 || errno == EISCONN ? 0 : errno;
}

static void set_timer(struct dial *dial, double seconds)
{
    ev_timer_stop(dial->loop, &dial->timer);
    ev_timer_set(&dial->timer, seconds, 0);
    ev_timer_start(dial->loop, &dial->timer);
}

static void start_next(struct dial *dial)
{
    while (dial->started < dial->count) {
        struct dial_attempt *attempt = &dial->attempts[dial->started];
        struct endpoint endpoint = {dial->addresses[dial->started++], dial->port};
        int fd = socket_open(address_family(&endpoint.address), SOCK_STREAM);
        int result = fd < 0 ? errno : try_connect(fd, &endpoint);

        ev_io_init(&attempt->watcher, on_attempt, fd, EV_WRITE);
        attempt->watcher.data = dial;
        attempt->began = clock_seconds();
        if (result == 0 || result == EALREADY) {
            dial->pending++;
            if (result == 0) {
                ev_feed_event(dial->loop, &attempt->watcher, EV_CUSTOM);
                return;
            }
            ev_io_start(dial->loop, &attempt->watcher);
            break;
        }
        dial->cause = result;
        dial->reached = endpoint.address;
        if (fd >= 0)
            close(take_socket(dial, attempt));
    }
    if (dial->pending == 0)
        set_timer(dial, 0);
    else
        set_timer(dial, dial->started < dial->count ? ATTEMPT_DELAY : dial->began + DIAL_SECONDS_MAX - clock_seconds());
}

static void on_timer(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct dial *dial = CONTAINER_OF(timer, struct dial, timer);

    if (dial->started < dial->count) {
        start_next(dial);
        return;
    }
    if (dial->pending > 0)
        dial->cause = ETIMEDOUT;
    finish(dial, -1);
}

/* RFC 8305, section 4: the families take turns, starting with that of the best address. */
static void interleave(struct address *addresses, size_t count)
{
    for (size_t place = 1; place < count; place++) {
        size_t other = place;

        while (other < count && addresses[other].length == addresses[place - 1].length)
            other++;
        if (other == count)
            return;
        struct address moved = addresses[other];
        memmove(&addresses[place + 1], &addresses[place], (other - place) * sizeof moved);
        addresses[place] = moved;
    }
}

void dial_start(struct dial *dial, struct ev_loop *loop)
{
    dial->loop = loop;
    dial->started = dial->pending = 0;
    dial->began = clock_seconds();
    dial->reached = dial->addresses[0];
    ev_timer_init(&dial->timer, on_timer, 0, 0);
    interleave(dial->addresses, dial->count);
    start_next(dial);
}

static bool is_listed(const struct dial *dial, const struct address *address)
{
    for (size_t i = 0; i < dial->count; i++)
        if (address_equal(&dial->addresses[i], address))
            return true;
    return false;
}

/* RFC 8305, section 6. */
void dial_add(struct dial *dial, const struct address *address)
{
    size_t latest = dial->started - 1;

    if (dial->count == DIAL_ADDRESSES_MAX || is_listed(dial, address))
        return;
    dial->addresses[dial->count++] = *address;
    dial->began = clock_seconds();
    interleave(&dial->addresses[latest], dial->count - latest);
    set_timer(dial, dial->attempts[latest].began + ATTEMPT_DELAY - dial->began);
}
