#include "gate/stream.h"

#include "base/clock.h"
#include "base/socket.h"
#include "gate/exchange.h"
#include "gate/report.h"

#include <stdlib.h>
#include <string.h>

#define DEAD_END_TICKS 30

struct attempt stream_attempt(const struct stream *stream)
{
    struct attempt attempt = {.client = stream->client, .via = stream->via, .address = stream->address};
    size_t length = strlen(stream->name);

    attempt.target.port = stream->port;
    attempt.target.name.length = (uint8_t)length;
    memcpy(attempt.target.name.text, stream->name, length);
    if (length == 0)
        attempt.target.address = stream->address;
    return attempt;
}

static void dissolve(struct stream *stream, bool reset)
{
    struct attempt attempt = stream_attempt(stream);
    const struct relay_half *halves = stream->relay.halves;

    relay_close(&stream->relay, reset);
    log_end(stream->gate, &attempt, halves[RELAY_CLIENT].bytes, halves[RELAY_ORIGIN].bytes,
            clock_seconds() - stream->began);
    exchange_free(stream->exchange);
    list_remove(&stream->link);
    free(stream);
}

void stream_close(struct stream *stream, bool reset)
{
    client_count_connection(stream->gate, stream->client, -1);
    dissolve(stream, reset);
}

struct session *stream_to_session(struct stream *stream)
{
    struct session *session = session_new(stream->gate, stream->client, relay_release(&stream->relay, RELAY_CLIENT));

    if (session) {
        session->attempt = stream_attempt(stream);
        session->terms = stream->terms;
        session->terms.approved = false;
        session->manner = MANNER_HTTP;
    }
    dissolve(stream, false);
    return session;
}

static void on_finished(struct relay *relay, bool broken)
{
    stream_close(CONTAINER_OF(relay, struct stream, relay), broken);
}

static const struct relay_handler handler = {on_finished, exchange_inspect, exchange_drained};

static struct stream *stream_new(const struct session *session)
{
    const struct attempt *attempt = &session->attempt;
    size_t length = attempt->target.name.length;
    struct stream *stream = calloc(1, sizeof *stream + length + 1);

    if (!stream)
        return NULL;
    if (session->route.carries_http && !(stream->exchange = exchange_new(stream, session->route.is_upstream))) {
        free(stream);
        return NULL;
    }
    stream->gate = session->gate;
    stream->client = attempt->client;
    stream->began = clock_seconds();
    stream->port = attempt->target.port;
    stream->address = attempt->address;
    stream->via = (uint8_t)attempt->via;
    stream->terms = session->terms;
    memcpy(stream->name, attempt->target.name.text, length);
    return stream;
}

void stream_start(struct session *session, bool input_sent)
{
    struct gate *gate = session->gate;
    struct verdict verdict = passage_judge_connected(gate, &session->attempt, session->terms.approved);
    struct stream *stream = verdict.effect == EFFECT_ALLOW ? stream_new(session) : NULL;

    if (!stream) {
        verdict = verdict.effect == EFFECT_ALLOW ? verdict_against(REASON_OUT_OF_RESOURCES) : verdict;
        session_refuse(session, &verdict, NULL);
        return;
    }
    struct attempt attempt = session->attempt;
    struct buffer input = session->input;
    session->input = (struct buffer){0};
    relay_start(&stream->relay, gate->relays, &handler, session->client_watcher.fd, session->origin_watcher.fd);
    session_hand_over(session);
    list_append(&gate->streams, &stream->link);

    /* The hello leaves before the log is written. */
    if (input_sent)
        stream->relay.halves[RELAY_CLIENT].bytes = input.length;
    else if (!stream->exchange)
        relay_send(&stream->relay, RELAY_CLIENT, buffer_reader(&input));
    report_verdict(gate, &attempt, &verdict, NULL);
    if (stream->exchange) {
        relay_inspect_after(&stream->relay, RELAY_ORIGIN, 0);
        relay_inspect_after(&stream->relay, RELAY_CLIENT, 0);
        exchange_inspect(&stream->relay, RELAY_CLIENT, buffer_reader(&input));
    }
    buffer_free(&input);
}

size_t streams_reconsider(struct gate *gate)
{
    size_t cut = 0;

    LIST_EACH (link, &gate->streams) {
        struct stream *stream = CONTAINER_OF(link, struct stream, link);
        struct attempt attempt = stream_attempt(stream);
        struct verdict verdict = passage_judge_connected(gate, &attempt, stream->terms.approved);

        if (!clients_admit(gate, &stream->client->address, stream->relay.halves[RELAY_CLIENT].watcher.fd,
                           stream->terms.proxy_only))
            verdict = verdict_against(REASON_CLIENT_NOT_ADMITTED);
        if (verdict.effect != EFFECT_ALLOW) {
            report_verdict(gate, &attempt, &verdict, CUT_BY_RELOAD);
            stream_close(stream, true);
            cut++;
        } else if (stream->exchange) {
            exchange_note_reload(stream->exchange);
        }
    }
    return cut;
}

/* Most streams end within a second, and so never pay for these system calls. */
static void keep_young_alive(struct gate *gate)
{
    for (struct list *link = gate->streams.previous; link != &gate->streams; link = link->previous) {
        struct stream *stream = CONTAINER_OF(link, struct stream, link);

        if (stream->kept_alive)
            return;
        stream->kept_alive = true;
        socket_keep_alive(stream->relay.halves[RELAY_ORIGIN].watcher.fd);
    }
}

static bool has_idled(struct stream *stream, uint32_t limit_ms)
{
    uint32_t bytes = (uint32_t)(stream->relay.halves[0].bytes + stream->relay.halves[1].bytes);

    stream->idle_ticks = bytes == stream->bytes_at_tick ? stream->idle_ticks + 1 : 0;
    stream->bytes_at_tick = bytes;
    return limit_ms > 0 && (uint64_t)stream->idle_ticks * 1000 >= limit_ms;
}

void streams_tick(struct gate *gate, uint64_t tick)
{
    uint32_t idle_limit_ms = gate_settings(gate)->idle_timeout_ms;
    bool seek_dead_ends = tick % DEAD_END_TICKS == 0;

    keep_young_alive(gate);
    if (idle_limit_ms == 0 && !seek_dead_ends)
        return;
    LIST_EACH (link, &gate->streams) {
        struct stream *stream = CONTAINER_OF(link, struct stream, link);

        if (has_idled(stream, idle_limit_ms))
            stream_close(stream, true);
        else if (seek_dead_ends)
            relay_check_quiet_ends(&stream->relay);
    }
}
