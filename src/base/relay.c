#include "base/relay.h"

#include "base/socket.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Below this size, a copy costs less than a splice. */
#define BULK_BYTES (16 * KIB)
/* What an end may send to a failed one while it reads that one's last words. Past this it may never read them. */
#define DISCARD_BYTES (256 * KIB)
#define CHECK_SECONDS 5.

/* What is in the pipe goes first. */
struct relay_backlog {
    struct splice_pipe pipe;
    size_t piped;
    struct buffer bytes;
};

static int destination(const struct relay *relay, enum relay_end from)
{
    return relay->halves[!from].watcher.fd;
}

static void drop_backlog(struct relay *relay, struct relay_half *half)
{
    if (!half->backlog)
        return;
    if (half->backlog->piped > 0)
        relay_pool_discard(relay->pool, half->backlog->pipe);
    buffer_free(&half->backlog->bytes);
    free(half->backlog);
    half->backlog = NULL;
}

static void fail_end(struct relay *relay, enum relay_end end, int cause)
{
    struct relay_half *half = &relay->halves[end], *other = &relay->halves[!end];

    if (!half->failed) {
        drop_backlog(relay, other);
        other->unseen = DISCARD_BYTES;
        half->failed = true;
    }
    /* A reset that follows the peer's FIN is reported as EPIPE. */
    half->cut |= cause != EPIPE && !half->ended;
}

static void cut_end(struct relay *relay, enum relay_end end)
{
    fail_end(relay, end, ECONNABORTED);
    relay->halves[end].cut = relay->halves[end].ended = true;
}

static void give_up(struct relay *relay)
{
    cut_end(relay, RELAY_CLIENT);
    cut_end(relay, RELAY_ORIGIN);
}

static bool is_reading(const struct relay_half *half)
{
    return !half->backlog && !half->paused && !half->ended;
}

/* An end whose peer failed is read only while the last words wait for it, lest it block in writing and never read. */
static bool wants_to_read(const struct relay *relay, enum relay_end end)
{
    const struct relay_half *other = &relay->halves[!end];

    return is_reading(&relay->halves[end]) && !(other->failed && is_reading(other));
}

/* Whether all that came from this failed end is in the other's socket, where a reset would still destroy it. */
static bool is_lingering(const struct relay_half *half)
{
    return half->failed && !half->backlog && !is_reading(half);
}

static bool is_complete(const struct relay_half *half)
{
    return half->ended && !half->backlog && !half->cut;
}

static bool is_broken(const struct relay *relay)
{
    return !is_complete(&relay->halves[0]) || !is_complete(&relay->halves[1]);
}

static bool is_over(const struct relay *relay)
{
    if (!is_broken(relay) || (relay->halves[0].failed && relay->halves[1].failed))
        return true;
    for (enum relay_end end = RELAY_CLIENT; end <= RELAY_ORIGIN; end++)
        if (is_lingering(&relay->halves[end]) && !socket_has_unsent(destination(relay, end)))
            return true;
    return false;
}

static void watch(struct relay *relay, enum relay_end end)
{
    const struct relay_half *other = &relay->halves[!end];
    ev_io *watcher = &relay->halves[end].watcher;
    /* A socket that is shut for writing always counts as writable. */
    bool awaits_sending = is_lingering(other) && !other->shut;
    int events = (wants_to_read(relay, end) ? EV_READ : 0) | (other->backlog || awaits_sending ? EV_WRITE : 0);

    if (awaits_sending)
        socket_wake_when_sent(watcher->fd);
    if (events == (ev_is_active(watcher) ? watcher->events & (EV_READ | EV_WRITE) : 0))
        return;
    ev_io_stop(relay->pool->loop, watcher);
    ev_io_modify(watcher, events);
    if (events)
        ev_io_start(relay->pool->loop, watcher);
}

static void pass_on_ends(struct relay *relay)
{
    for (enum relay_end end = RELAY_CLIENT; end <= RELAY_ORIGIN; end++) {
        struct relay_half *half = &relay->halves[end];

        if (is_complete(half) && !half->shut && is_broken(relay)) {
            half->shut = true;
            shutdown(destination(relay, end), SHUT_WR);
        }
    }
}

/* The one place that turns the relay's state into shutdowns and watched events. Returns false if it is over. */
static bool settle(struct relay *relay)
{
    pass_on_ends(relay);
    if (is_over(relay))
        return false;
    watch(relay, RELAY_CLIENT);
    watch(relay, RELAY_ORIGIN);
    return true;
}

/* For the handler's own calls, which must not find the relay gone when they return. */
static void settle_later(struct relay *relay)
{
    if (!settle(relay))
        ev_feed_event(relay->pool->loop, &relay->halves[0].watcher, EV_CUSTOM);
}

/* How many bytes a send or a splice took, or -1 if the socket failed. */
static ssize_t taken(ssize_t result)
{
    return result < 0 && socket_would_block() ? 0 : result;
}

/* Starts a backlog after a write that left bytes over, unless that write failed. */
static bool open_backlog(struct relay *relay, enum relay_end from, ssize_t sent)
{
    struct relay_half *half = &relay->halves[from];

    if (sent < 0)
        fail_end(relay, !from, errno);
    else if (!(half->backlog = calloc(1, sizeof *half->backlog)))
        give_up(relay);
    return half->backlog != NULL;
}

static void pass_on(struct relay *relay, enum relay_end from, struct reader bytes)
{
    struct relay_half *half = &relay->halves[from];

    if (relay->halves[!from].failed || reader_done(&bytes))
        return;
    half->bytes += bytes.length;
    if (!half->backlog) {
        ssize_t sent = taken(send(destination(relay, from), bytes.data, bytes.length, MSG_NOSIGNAL));

        if ((sent >= 0 && reader_skip(&bytes, (size_t)sent) && reader_done(&bytes)) || !open_backlog(relay, from, sent))
            return;
    }
    buffer_add_reader(&half->backlog->bytes, bytes);
    if (half->backlog->bytes.failed)
        give_up(relay);
}

/* Returns false if the handler closed the relay. */
static bool flush_backlog(struct relay *relay, enum relay_end from)
{
    struct relay_half *half = &relay->halves[from];
    struct relay_backlog *backlog = half->backlog;
    ssize_t sent = 0;

    if (backlog->piped > 0) {
        sent = taken(splice_move(backlog->pipe.out, destination(relay, from), backlog->piped));
        backlog->piped -= sent > 0 ? (size_t)sent : 0;
        if (backlog->piped == 0)
            relay_pool_return(relay->pool, backlog->pipe);
    }
    if (backlog->piped == 0 && backlog->bytes.length > 0) {
        sent = taken(send(destination(relay, from), backlog->bytes.data, backlog->bytes.length, MSG_NOSIGNAL));
        buffer_drop_front(&backlog->bytes, sent > 0 ? (size_t)sent : 0);
    }
    if (sent < 0) {
        /* A splice that meets a reset midway reports its count, and swallows the error. The next one gets EPIPE. */
        fail_end(relay, !from, backlog->piped > 0 ? ECONNRESET : errno);
    } else if (backlog->piped == 0 && backlog->bytes.length == 0) {
        drop_backlog(relay, half);
        return !relay->handler->drained || relay->handler->drained(relay, from);
    }
    return true;
}

static ssize_t pump_by_splice(struct relay *relay, enum relay_end from, struct splice_pipe pipe)
{
    struct relay_half *half = &relay->halves[from];
    ssize_t count = splice_move(half->watcher.fd, pipe.in, smaller_of(half->unseen, SPLICE_PIPE_SIZE));
    ssize_t sent = count > 0 ? taken(splice_move(pipe.out, destination(relay, from), (size_t)count)) : count;

    half->bytes += count > 0 ? (size_t)count : 0;
    if (sent == count) {
        relay_pool_return(relay->pool, pipe);
    } else if (open_backlog(relay, from, sent)) {
        half->backlog->pipe = pipe;
        half->backlog->piped = (size_t)(count - sent);
    } else {
        relay_pool_discard(relay->pool, pipe);
    }
    return count;
}

static ssize_t pump_unseen(struct relay *relay, enum relay_end from)
{
    struct relay_half *half = &relay->halves[from];
    uint8_t *scratch = relay->pool->scratch;
    struct splice_pipe pipe;

    if (half->bulk && relay_pool_borrow(relay->pool, &pipe)) {
        ssize_t count = pump_by_splice(relay, from, pipe);

        /* splice stops at TCP's urgent mark as it does at the end, so only recv may say that the stream ended. */
        if (count > 0 || (count < 0 && !socket_would_block()))
            return count;
    }
    ssize_t count = recv(half->watcher.fd, scratch, smaller_of(half->unseen, RELAY_COPY_BYTES), 0);
    if (count > 0)
        pass_on(relay, from, reader_of(scratch, (size_t)count));
    return count;
}

static void note_read_failure(struct relay *relay, enum relay_end from)
{
    if (socket_would_block())
        return;
    fail_end(relay, from, errno);
    relay->halves[from].ended = true;
}

static void discard(struct relay *relay, enum relay_end from)
{
    struct relay_half *half = &relay->halves[from];
    ssize_t count = recv(half->watcher.fd, relay->pool->scratch, RELAY_COPY_BYTES, 0);

    half->ended = count == 0;
    if (count < 0)
        note_read_failure(relay, from);
    else if ((size_t)count > half->unseen)
        give_up(relay);
    else
        half->unseen -= (size_t)count;
}

/* Reads once. Returns false if the handler closed the relay. */
static bool pump(struct relay *relay, enum relay_end from)
{
    struct relay_half *half = &relay->halves[from];
    uint8_t *scratch = relay->pool->scratch;
    bool inspected = half->unseen == 0, followed = half->unseen != RELAY_UNINSPECTED;
    ssize_t count = inspected ? recv(half->watcher.fd, scratch, RELAY_COPY_BYTES, 0) : pump_unseen(relay, from);

    if (count < 0) {
        note_read_failure(relay, from);
        return true;
    }
    half->ended = count == 0;
    half->bulk = (size_t)count >= BULK_BYTES;
    if (inspected || (followed && half->ended))
        return relay->handler->inspect(relay, from, reader_of(scratch, (size_t)count));
    if (followed)
        relay_inspect_after(relay, from, half->unseen - (size_t)count);
    return true;
}

/* Returns false if the handler closed the relay. */
static bool on_writable(struct relay *relay, enum relay_end end)
{
    const struct relay_half *other = &relay->halves[!end];

    if (other->backlog)
        return flush_backlog(relay, !end);
    /* Either the last words are sent, or this socket has failed too. */
    if (is_lingering(other) && !other->shut)
        give_up(relay);
    return true;
}

static bool on_readable(struct relay *relay, enum relay_end end)
{
    if (!relay->halves[!end].failed)
        return pump(relay, end);
    discard(relay, end);
    return true;
}

static void on_ready(UNUSED struct ev_loop *loop, ev_io *watcher, int events)
{
    struct relay *relay = watcher->data;
    enum relay_end end = watcher == &relay->halves[RELAY_CLIENT].watcher ? RELAY_CLIENT : RELAY_ORIGIN;

    if ((events & EV_WRITE) && !on_writable(relay, end))
        return;
    if ((events & EV_READ) && wants_to_read(relay, end) && !on_readable(relay, end))
        return;
    if (events & EV_ERROR)
        give_up(relay);
    if (!settle(relay))
        relay->handler->finished(relay, is_broken(relay));
}

void relay_start(struct relay *relay, struct relay_pool *pool, const struct relay_handler *handler, int client,
                 int origin)
{
    *relay = (struct relay){.pool = pool, .handler = handler};
    for (enum relay_end end = RELAY_CLIENT; end <= RELAY_ORIGIN; end++) {
        struct relay_half *half = &relay->halves[end];

        ev_io_init(&half->watcher, on_ready, end == RELAY_CLIENT ? client : origin, 0);
        half->watcher.data = relay;
        half->unseen = RELAY_UNINSPECTED;
    }
    settle_later(relay);
}

void relay_send(struct relay *relay, enum relay_end from, struct reader bytes)
{
    pass_on(relay, from, bytes);
    settle_later(relay);
}

void relay_inspect_after(struct relay *relay, enum relay_end from, uint64_t count)
{
    if (!relay->halves[!from].failed)
        relay->halves[from].unseen = count;
}

void relay_pause(struct relay *relay, enum relay_end from, bool paused)
{
    relay->halves[from].paused = paused;
    settle_later(relay);
}

void relay_end_input(struct relay *relay, enum relay_end from)
{
    relay->halves[from].ended = true;
    settle_later(relay);
}

void relay_cut(struct relay *relay, enum relay_end end)
{
    cut_end(relay, end);
    settle_later(relay);
}

bool relay_has_backlog(const struct relay *relay, enum relay_end from)
{
    return relay->halves[from].backlog != NULL;
}

void relay_check_quiet_ends(struct relay *relay)
{
    for (enum relay_end end = RELAY_CLIENT; end <= RELAY_ORIGIN; end++) {
        const struct relay_half *half = &relay->halves[end];
        /* Behind a backlog, the failure is met in its turn. */
        int cause = half->backlog || wants_to_read(relay, end) ? 0 : socket_error(half->watcher.fd);

        if (cause != 0)
            fail_end(relay, end, cause);
    }
    settle_later(relay);
}

static void on_check_due(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    relay_check_quiet_ends(timer->data);
}

void relay_check_by_timer(struct relay *relay, ev_timer *timer)
{
    socket_keep_alive(relay->halves[RELAY_CLIENT].watcher.fd);
    socket_keep_alive(relay->halves[RELAY_ORIGIN].watcher.fd);
    ev_timer_init(timer, on_check_due, CHECK_SECONDS, CHECK_SECONDS);
    timer->data = relay;
    ev_timer_start(relay->pool->loop, timer);
}

int relay_release(struct relay *relay, enum relay_end end)
{
    ev_io *watcher = &relay->halves[end].watcher;
    int fd = watcher->fd;

    ev_io_stop(relay->pool->loop, watcher);
    watcher->fd = -1;
    return fd;
}

void relay_close(struct relay *relay, bool reset)
{
    for (enum relay_end end = RELAY_CLIENT; end <= RELAY_ORIGIN; end++) {
        int fd = relay_release(relay, end);

        drop_backlog(relay, &relay->halves[end]);
        if (fd >= 0 && reset)
            socket_reset(fd);
        else if (fd >= 0)
            close(fd);
    }
}
