#include "gate/session.h"

#include "base/socket.h"
#include "gate/page.h"
#include "gate/report.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define LINGER_SECONDS 2.0

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events);

static void unlist_unfinished(struct session *session)
{
    if (list_is_empty(&session->unfinished_link))
        return;
    list_remove(&session->unfinished_link);
    session->attempt.client->unfinished_count--;
    session->gate->clients.unfinished_count--;
}

static void stop_watching(struct session *session)
{
    unlist_unfinished(session);
    ev_io_stop(session->gate->loop, &session->client_watcher);
    ev_io_stop(session->gate->loop, &session->origin_watcher);
    ev_timer_stop(session->gate->loop, &session->timer);
}

/* Only a reset means that the client has left. After its end of input, it may still want the reply. */
static void on_readable_while_held(struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    if (socket_error(watcher->fd) != 0)
        session_close(CONTAINER_OF(watcher, struct session, client_watcher));
    else
        ev_io_stop(loop, watcher);
}

void session_hold(struct session *session)
{
    stop_watching(session);
    ev_set_cb(&session->client_watcher, on_readable_while_held);
    ev_io_start(session->gate->loop, &session->client_watcher);
}

void session_set_timer(struct session *session, double seconds, void (*expired)(struct ev_loop *, ev_timer *, int))
{
    ev_timer_stop(session->gate->loop, &session->timer);
    ev_timer_init(&session->timer, expired, seconds, 0);
    ev_timer_start(session->gate->loop, &session->timer);
}

void session_drop_origin(struct session *session)
{
    ev_io_stop(session->gate->loop, &session->origin_watcher);
    file_close(&session->origin_watcher.fd);
}

static void stop_work(struct session *session)
{
    stop_watching(session);
    ask_withdraw(session);
    route_cancel(&session->route);
    lookup_cancel(&session->question.lookup);
    buffer_free(&session->input);
}

void session_hand_over(struct session *session)
{
    stop_work(session);
    list_remove(&session->link);
    free(session);
}

static void end(struct session *session, bool reset)
{
    int fd = session->client_watcher.fd;

    session_drop_origin(session);
    client_count_connection(session->gate, session->attempt.client, -1);
    session_hand_over(session);
    if (reset)
        socket_reset(fd);
    else
        close(fd);
}

void session_close(struct session *session)
{
    /* A tunnel that carried nothing still reached its origin. */
    if (session->origin_watcher.fd >= 0) {
        struct verdict verdict = passage_judge(session->gate, &session->attempt, session->terms.approved);

        report_verdict(session->gate, &session->attempt, &verdict, NULL);
    }
    end(session, false);
}

static void give_up(struct session *session, enum reason reason)
{
    struct verdict verdict = verdict_against(reason);

    /* Browsers open connections in case they need them, and resolvers keep theirs. */
    bool idle = session->input.length == 0 && (reason == REASON_TOO_SLOW || session->stage == STAGE_DISCARD);
    if (idle) {
        session_close(session);
        return;
    }
    report_verdict(session->gate, &session->attempt, &verdict, NULL);
    end(session, true);
}

bool sessions_evict_one(struct gate *gate)
{
    struct client *client = clients_slowest(&gate->clients);

    if (client)
        give_up(CONTAINER_OF(client->unfinished.next, struct session, unfinished_link), REASON_TOO_MANY);
    return client != NULL;
}

static void on_deadline(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    give_up(CONTAINER_OF(timer, struct session, timer), REASON_TOO_SLOW);
}

/* Once the socket is closed, one more byte from the client would destroy what it has yet to be sent. */
static void on_lingered(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct session *session = CONTAINER_OF(timer, struct session, timer);

    if (socket_has_unsent(session->client_watcher.fd))
        session_set_timer(session, LINGER_SECONDS, on_lingered);
    else
        session_close(session);
}

static void wait_for_client(struct session *session)
{
    struct gate *gate = session->gate;

    ev_set_cb(&session->client_watcher, on_readable);
    ev_io_start(gate->loop, &session->client_watcher);
    if (!list_is_empty(&session->unfinished_link))
        return;
    if (gate->clients.unfinished_count >= gate->clients.unfinished_most)
        sessions_evict_one(gate);
    list_append(&session->attempt.client->unfinished, &session->unfinished_link);
    session->attempt.client->unfinished_count++;
    gate->clients.unfinished_count++;
    if (session->stage == STAGE_DISCARD)
        session_set_timer(session, LINGER_SECONDS, on_lingered);
    else
        session_set_timer(session, SESSION_DEADLINE_SECONDS, on_deadline);
}

void session_expect(struct session *session, enum stage stage)
{
    session->stage = stage;
    if (session->input.failed)
        session_refuse_for(session, REASON_OUT_OF_RESOURCES);
    else if (entrance_needs_more(session))
        wait_for_client(session);
}

static void on_readable(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct session *session = CONTAINER_OF(watcher, struct session, client_watcher);
    char chunk[16 * KIB];
    ssize_t count = recv(watcher->fd, chunk, sizeof chunk, 0);

    if (count < 0 && socket_would_block()) {
        wait_for_client(session);
    } else if (count == 0 && session->input.length > 0 && session->stage != STAGE_DNS) {
        session_refuse_for(session, REASON_MALFORMED);
    } else if (count <= 0) {
        session_close(session);
    } else if (session->stage != STAGE_DISCARD) {
        buffer_add(&session->input, chunk, (size_t)count);
        session_expect(session, session->stage);
    }
}

/* Closing with unread input would send a reset, which can overtake the message. */
void session_finish(struct session *session, struct reader message)
{
    int fd = session->client_watcher.fd;

    stop_work(session);
    session_drop_origin(session);
    /* A socket too full for the message holds earlier responses, which matter more. */
    if (reader_done(&message) || (!socket_send_whole(fd, message) && !socket_has_unsent(fd)) ||
        shutdown(fd, SHUT_WR) != 0) {
        end(session, true);
        return;
    }
    session->stage = STAGE_DISCARD;
    wait_for_client(session);
}

/* RFC 8446, section 6. */
static void write_alert(struct buffer *out, enum reason reason)
{
    enum {
        ALERT_RECORD = 21,
        FATAL = 2,
        ACCESS_DENIED = 49,
        INTERNAL_ERROR = 80
    };
    const uint8_t alert[] = {
        ALERT_RECORD, 3, 3, 0, 2, FATAL, reason_is_failure(reason) ? INTERNAL_ERROR : ACCESS_DENIED};

    buffer_add(out, alert, sizeof alert);
}

static enum socks_reply socks_reply_for(const struct session *session, enum reason reason)
{
    if (reason == REASON_CONNECT_FAILED && session->route.dial.cause == ECONNREFUSED)
        return SOCKS_CONNECTION_REFUSED;
    if (reason == REASON_CONNECT_FAILED || reason == REASON_NO_SUCH_NAME || reason == REASON_RESOLVER_FAILED)
        return SOCKS_HOST_UNREACHABLE;
    if (reason == REASON_WRONG_PROTOCOL)
        return session->socks_objection;
    return reason_is_failure(reason) || reason == REASON_MALFORMED ? SOCKS_FAILED : SOCKS_NOT_ALLOWED;
}

void session_refuse(struct session *session, const struct verdict *verdict, const char *detail)
{
    struct buffer *message = gate_scratch(session->gate);

    report_verdict(session->gate, &session->attempt, verdict, detail);
    if (session->manner == MANNER_TLS)
        write_alert(message, verdict->reason);
    else if (session->manner == MANNER_SOCKS)
        socks_write_reply(message, socks_reply_for(session, verdict->reason));
    else if (session->manner != MANNER_RESET)
        page_write_refusal(message, session->gate, &session->attempt, verdict, detail, !session->is_head);
    session_finish(session, buffer_reader(message));
}

void session_refuse_for(struct session *session, enum reason reason)
{
    struct verdict verdict = verdict_against(reason);

    session_refuse(session, &verdict, NULL);
}

struct session *session_new(struct gate *gate, struct client *client, int fd)
{
    struct session *session = calloc(1, sizeof *session);

    if (!session) {
        client_count_connection(gate, client, -1);
        socket_reset(fd);
        return NULL;
    }
    session->gate = gate;
    session->attempt.client = client;
    list_append(&gate->sessions, &session->link);
    list_init(&session->unfinished_link);
    list_init(&session->ask_link);
    ev_io_init(&session->client_watcher, on_readable, fd, EV_READ);
    ev_io_init(&session->origin_watcher, NULL, -1, EV_READ);
    ev_timer_init(&session->timer, NULL, 0, 0);
    return session;
}

void session_accept(struct gate *gate, struct client *client, int fd, enum listener_kind kind)
{
    client_count_connection(gate, client, 1);

    struct session *session = session_new(gate, client, fd);
    if (!session)
        return;
    session->terms.proxy_only = kind == LISTENER_PROXY;
    if (kind == LISTENER_TRANSPARENT)
        entrance_begin_transparent(session);
    else
        on_readable(gate->loop, &session->client_watcher, EV_READ); /* its first bytes have often arrived already */
}
