#include "base/relay.h"

#include "base/socket.h"
#include "base/splice.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Half of a user's default allowance of pipe memory. Relays copy while all are lent. */
#define PIPES_MAX 32
/* Below this size, a copy costs less than a splice. */
#define BULK_BYTES (16 * KIB)
#define COPY_BYTES (64 * KIB)

struct relay_pool {
    struct ev_loop *loop;
    bool may_splice, pipes_refused;
    size_t open_pipes, idle_count;
    struct splice_pipe idle[PIPES_MAX];
    uint8_t scratch[COPY_BYTES];
};

/* What is in the pipe goes first. */
struct relay_backlog {
    struct splice_pipe pipe;
    size_t piped;
    struct buffer bytes;
};

struct relay_pool *relay_pool_new(struct ev_loop *loop)
{
    struct relay_pool *pool = malloc(sizeof *pool);
    const char *choice = getenv("SNIGATE_RELAY");

    if (pool) {
        /* The scratch pages stay untouched, and so cost nothing, until they are needed. */
        memset(pool, 0, offsetof(struct relay_pool, scratch));
        pool->loop = loop;
        pool->may_splice = !choice || strcmp(choice, "copy") != 0;
    }
    return pool;
}

static void discard_pipe(struct relay_pool *pool, struct splice_pipe pipe)
{
    close(pipe.out);
    close(pipe.in);
    pool->open_pipes--;
}

void relay_pool_trim(struct relay_pool *pool)
{
    while (pool->idle_count > 0)
        discard_pipe(pool, pool->idle[--pool->idle_count]);
    pool->pipes_refused = false;
}

void relay_pool_free(struct relay_pool *pool)
{
    if (pool)
        relay_pool_trim(pool);
    free(pool);
}

static bool borrow_pipe(struct relay_pool *pool, struct splice_pipe *pipe)
{
    if (pool->idle_count > 0) {
        *pipe = pool->idle[--pool->idle_count];
        return true;
    }
    if (!pool->may_splice || pool->pipes_refused || pool->open_pipes == PIPES_MAX)
        return false;
    pool->pipes_refused = !splice_pipe_open(pipe);
    pool->open_pipes += !pool->pipes_refused;
    return !pool->pipes_refused;
}

static void return_pipe(struct relay_pool *pool, struct splice_pipe pipe)
{
    pool->idle[pool->idle_count++] = pipe;
}

static int destination(const struct relay *relay, enum relay_end from)
{
    return relay->halves[!from].watcher.fd;
}

static void drop_backlog(struct relay *relay, struct relay_half *half)
{
    if (!half->backlog)
        return;
    if (half->backlog->piped > 0)
        discard_pipe(relay->pool, half->backlog->pipe);
    buffer_free(&half->backlog->bytes);
    free(half->backlog);
    half->backlog = NULL;
}

/* This direction can deliver no more. The other may still hold the failed peer's last words. */
static void fail_half(struct relay *relay, struct relay_half *half)
{
    drop_backlog(relay, half);
    half->failed = true;
}

static bool wants_to_read(const struct relay_half *half)
{
    return !half->backlog && !half->paused && !half->ended && !half->failed;
}

static bool is_broken(const struct relay *relay)
{
    return relay->halves[0].failed || relay->halves[1].failed;
}

static bool is_over(const struct relay *relay)
{
    const struct relay_half *halves = relay->halves;

    if (is_broken(relay))
        return !wants_to_read(&halves[0]) && !wants_to_read(&halves[1]);
    return halves[0].ended && !halves[0].backlog && halves[1].ended && !halves[1].backlog;
}

/* The one place that turns the relay's state into shutdowns and watched events. */
static void settle(struct relay *relay)
{
    struct ev_loop *loop = relay->pool->loop;

    if (is_over(relay)) {
        ev_feed_event(loop, &relay->halves[0].watcher, EV_CUSTOM);
        return;
    }
    for (enum relay_end end = RELAY_CLIENT; end <= RELAY_ORIGIN; end++) {
        struct relay_half *half = &relay->halves[end];
        int events = (wants_to_read(half) ? EV_READ : 0) | (relay->halves[!end].backlog ? EV_WRITE : 0);

        if (half->ended && !half->backlog && !half->shut) {
            half->shut = true;
            shutdown(destination(relay, end), SHUT_WR);
        }
        if (events == (ev_is_active(&half->watcher) ? half->watcher.events & (EV_READ | EV_WRITE) : 0))
            continue;
        ev_io_stop(loop, &half->watcher);
        ev_io_modify(&half->watcher, events);
        if (events)
            ev_io_start(loop, &half->watcher);
    }
}

/* How many bytes a send or a splice took, or -1 if the socket failed. */
static ssize_t taken(ssize_t result)
{
    return result < 0 && socket_would_block() ? 0 : result;
}

static void pass_on(struct relay *relay, enum relay_end from, struct reader bytes)
{
    struct relay_half *half = &relay->halves[from];

    if (half->failed || reader_done(&bytes))
        return;
    half->bytes += bytes.length;
    if (!half->backlog) {
        ssize_t sent = taken(send(destination(relay, from), bytes.data, bytes.length, MSG_NOSIGNAL));

        if (sent >= 0 && reader_skip(&bytes, (size_t)sent) && reader_done(&bytes))
            return;
        half->backlog = sent < 0 ? NULL : calloc(1, sizeof *half->backlog);
    }
    if (half->backlog)
        buffer_add_reader(&half->backlog->bytes, bytes);
    if (!half->backlog || half->backlog->bytes.failed)
        fail_half(relay, half);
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
            return_pipe(relay->pool, backlog->pipe);
    }
    if (backlog->piped == 0 && backlog->bytes.length > 0) {
        sent = taken(send(destination(relay, from), backlog->bytes.data, backlog->bytes.length, MSG_NOSIGNAL));
        buffer_drop_front(&backlog->bytes, sent > 0 ? (size_t)sent : 0);
    }
    if (sent < 0) {
        fail_half(relay, half);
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
        return_pipe(relay->pool, pipe);
        return count;
    }
    half->backlog = sent < 0 ? NULL : calloc(1, sizeof *half->backlog);
    if (half->backlog) {
        half->backlog->pipe = pipe;
        half->backlog->piped = (size_t)(count - sent);
    } else {
        discard_pipe(relay->pool, pipe);
        fail_half(relay, half);
    }
    return count;
}

static ssize_t pump_unseen(struct relay *relay, enum relay_end from)
{
    struct relay_half *half = &relay->halves[from];
    uint8_t *scratch = relay->pool->scratch;
    struct splice_pipe pipe;

    if (half->bulk && borrow_pipe(relay->pool, &pipe)) {
        ssize_t count = pump_by_splice(relay, from, pipe);

        /* splice stops at TCP's urgent mark as it does at the end, so only recv may say that the stream ended. */
        if (count > 0 || (count < 0 && !socket_would_block()))
            return count;
    }
    ssize_t count = recv(half->watcher.fd, scratch, smaller_of(half->unseen, COPY_BYTES), 0);
    if (count > 0)
        pass_on(relay, from, reader_of(scratch, (size_t)count));
    return count;
}

/* Reads once. Returns false if the handler closed the relay. */
static bool pump(struct relay *relay, enum relay_end from)
{
    struct relay_half *half = &relay->halves[from];
    bool inspected = half->unseen == 0;
    ssize_t count = inspected ? recv(half->watcher.fd, relay->pool->scratch, COPY_BYTES, 0) : pump_unseen(relay, from);

    if (count < 0) {
        if (!socket_would_block())
            half->failed = relay->halves[!from].failed = true;
        return true;
    }
    half->ended = count == 0;
    half->bulk = (size_t)count >= BULK_BYTES;
    if (inspected)
        return relay->handler->inspect(relay, from, reader_of(relay->pool->scratch, (size_t)count));
    if (half->unseen != RELAY_UNINSPECTED)
        half->unseen -= (size_t)count;
    return true;
}

static void on_ready(UNUSED struct ev_loop *loop, ev_io *watcher, int events)
{
    struct relay *relay = watcher->data;
    enum relay_end end = watcher == &relay->halves[RELAY_CLIENT].watcher ? RELAY_CLIENT : RELAY_ORIGIN;

    if ((events & EV_WRITE) && relay->halves[!end].backlog && !flush_backlog(relay, !end))
        return;
    if ((events & EV_READ) && wants_to_read(&relay->halves[end]) && !pump(relay, end))
        return;
    if (events & EV_ERROR)
        relay->halves[0].failed = relay->halves[1].failed = true;
    if (is_over(relay))
        relay->handler->finished(relay, is_broken(relay));
    else
        settle(relay);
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
    settle(relay);
}

void relay_send(struct relay *relay, enum relay_end from, struct reader bytes)
{
    pass_on(relay, from, bytes);
    settle(relay);
}

void relay_inspect_after(struct relay *relay, enum relay_end from, uint64_t count)
{
    relay->halves[from].unseen = count;
}

void relay_pause(struct relay *relay, enum relay_end from, bool paused)
{
    relay->halves[from].paused = paused;
    settle(relay);
}

void relay_end_input(struct relay *relay, enum relay_end from)
{
    relay->halves[from].ended = true;
    settle(relay);
}

bool relay_has_backlog(const struct relay *relay, enum relay_end from)
{
    return relay->halves[from].backlog != NULL;
}

bool relay_has_dead_end(const struct relay *relay)
{
    for (enum relay_end end = RELAY_CLIENT; end <= RELAY_ORIGIN; end++)
        if (!wants_to_read(&relay->halves[end]) && socket_error(relay->halves[end].watcher.fd) != 0)
            return true;
    return false;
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
