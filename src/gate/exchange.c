#include "gate/exchange.h"

#include "gate/report.h"
#include "gate/upstream.h"
#include "wire/http_body.h"

#include <stdlib.h>

/* The end of a body is always read, so that we see it come. What lies before may be spliced. */
#define BODY_TAIL (16 * KIB)

struct side {
    struct buffer held; /* read, and not yet acted on */
    size_t searched;
    struct http_body body;
};

struct exchange {
    struct stream *stream;
    struct side sides[2];
    ev_timer deadline; /* runs while the gate waits for the rest of a request's head */
    bool to_upstream, outdated;
    bool awaiting;   /* a request has gone, and its response is not yet whole */
    bool responding; /* that response's head has gone */
    bool reused, is_head, is_1_0, wants_websocket;
    bool closing; /* no further request will be read */
};

/* What a step over one side's bytes came to. */
enum step {
    STEP_ON,
    STEP_WAIT,
    STEP_UPGRADED,
    STEP_ELSEWHERE, /* the next request is not for this stream's target */
    STEP_BROKEN,
    STEP_LOGIN_WANTED,
};

static void on_deadline(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct session *session = stream_to_session(CONTAINER_OF(timer, struct exchange, deadline)->stream);

    if (session)
        session_refuse_for(session, REASON_TOO_SLOW);
}

struct exchange *exchange_new(struct stream *stream, bool to_upstream)
{
    struct exchange *exchange = calloc(1, sizeof *exchange);

    if (exchange) {
        exchange->stream = stream;
        exchange->to_upstream = to_upstream;
        ev_timer_init(&exchange->deadline, on_deadline, 0, SESSION_DEADLINE_SECONDS);
    }
    return exchange;
}

void exchange_free(struct exchange *exchange)
{
    if (!exchange)
        return;
    ev_timer_stop(exchange->stream->gate->loop, &exchange->deadline);
    buffer_free(&exchange->sides[RELAY_CLIENT].held);
    buffer_free(&exchange->sides[RELAY_ORIGIN].held);
    free(exchange);
}

void exchange_note_reload(struct exchange *exchange)
{
    exchange->outdated = exchange->to_upstream;
}

static enum step step_body(struct side *side, struct reader *bytes, struct buffer *out)
{
    struct reader start = *bytes;
    enum wire_status status = http_body_read(&side->body, bytes);

    if (status != WIRE_OK && status != WIRE_INCOMPLETE)
        return STEP_BROKEN;
    buffer_add_reader(out, reader_consumed(start, *bytes));
    return status == WIRE_OK ? STEP_ON : STEP_WAIT;
}

static bool is_busy(const struct stream *stream)
{
    return stream->exchange->awaiting || relay_has_backlog(&stream->relay, RELAY_ORIGIN);
}

/* A reload cuts a stream whose target it refuses, so a request for that same target needs no new verdict. */
static bool is_for_this_stream(const struct stream *stream, const struct http_request *request)
{
    struct target own = stream_attempt(stream).target, named = request->target;

    if (stream->exchange->outdated || request->form == HTTP_FORM_CONNECT ||
        (request->form == HTTP_FORM_ORIGIN && stream->terms.proxy_only && !stream->terms.tunnelled))
        return false;
    return placeholders_translate(&stream->gate->placeholders, &named) && target_equal(&named, &own);
}

static void write_request(const struct stream *stream, struct http_request *request, struct buffer *out)
{
    struct buffer login = {0};
    struct target_text authority;

    /* The origin must hear the name that was judged. */
    if (address_is_placeholder(&request->target.address)) {
        request->target = stream_attempt(stream).target;
        authority = request->target.port == 80 ? target_format_host(&request->target) : target_format(&request->target);
        request->authority = reader_of_text(authority.text);
    }
    /* RFC 9110, section 9.3.8: the answer to TRACE is the request, and Max-Forwards can make the proxy give it. */
    if (stream->exchange->to_upstream && !reader_equals_nocase(request->method, "TRACE"))
        upstream_add_login(&login, gate_settings(stream->gate));
    http_write_request(out, request, stream->exchange->to_upstream ? buffer_text(&login) : NULL);
    out->failed |= login.failed;
    buffer_free(&login);
}

static enum step await_head(struct stream *stream, struct reader so_far)
{
    ev_timer *deadline = &stream->exchange->deadline;

    /* An empty line after a body starts no request. */
    if (!ev_is_active(deadline) && !reader_equals(so_far, "\r\n"))
        ev_timer_again(stream->gate->loop, deadline);
    return STEP_WAIT;
}

static enum step step_request(struct stream *stream, struct reader *bytes, struct buffer *out)
{
    struct exchange *exchange = stream->exchange;
    struct side *side = &exchange->sides[RELAY_CLIENT];
    struct http_request request;

    if (side->body.state != BODY_DONE)
        return step_body(side, bytes, out);
    if (exchange->closing && !exchange->awaiting)
        *bytes = reader_of("", 0);
    if (reader_done(bytes) || is_busy(stream))
        return STEP_WAIT;

    enum wire_status status = http_read_request(&side->searched, *bytes, &request);
    if (status == WIRE_INCOMPLETE)
        return await_head(stream, *bytes);
    ev_timer_stop(stream->gate->loop, &exchange->deadline);
    if (status != WIRE_OK || !is_for_this_stream(stream, &request) || !reader_skip(bytes, request.head.length))
        return STEP_ELSEWHERE;
    write_request(stream, &request, out);
    side->searched = 0;
    side->body = http_body_of(&request.head);
    exchange->awaiting = true;
    exchange->is_head = reader_equals(request.method, "HEAD");
    exchange->is_1_0 = request.head.is_1_0;
    exchange->wants_websocket = request.head.websocket;
    exchange->closing = request.head.closes;
    return STEP_ON;
}

static enum step step_response_head(struct exchange *exchange, struct reader *bytes, struct buffer *out)
{
    struct side *side = &exchange->sides[RELAY_ORIGIN];
    struct http_response response;
    enum wire_status status = http_read_response(&side->searched, *bytes, &response);

    if (status == WIRE_INCOMPLETE)
        return STEP_WAIT;
    if (status != WIRE_OK || !reader_skip(bytes, response.head.length))
        return STEP_BROKEN;
    if (response.status == 407 && exchange->to_upstream)
        return STEP_LOGIN_WANTED;
    bool upgrades = response.status == 101;
    if (upgrades && !(exchange->wants_websocket && response.head.websocket))
        return STEP_BROKEN;
    side->searched = 0;
    response.head.websocket = upgrades;
    if (response.status >= 200) {
        side->body = exchange->is_head ? (struct http_body){0} : http_body_of(&response.head);
        exchange->responding = true;
        exchange->closing |= response.head.closes || side->body.remaining == UINT64_MAX;
        response.head.closes = exchange->closing;
        /* Unless it is told otherwise, an HTTP/1.0 client waits for the connection to close. */
        response.head.is_1_0 |= exchange->is_1_0;
    }
    http_write_response(out, &response);
    return upgrades ? STEP_UPGRADED : STEP_ON;
}

static enum step step_response(struct stream *stream, struct reader *bytes, struct buffer *out)
{
    struct exchange *exchange = stream->exchange;

    if (exchange->sides[RELAY_ORIGIN].body.state != BODY_DONE)
        return step_body(&exchange->sides[RELAY_ORIGIN], bytes, out);
    if (exchange->responding) {
        exchange->responding = exchange->awaiting = false;
        exchange->reused = true;
    }
    if (exchange->awaiting)
        return step_response_head(exchange, bytes, out);
    /* What nobody asked for, such as a 408, would be taken for the answer to the next request. */
    exchange->closing |= !reader_done(bytes);
    *bytes = reader_of("", 0);
    return STEP_WAIT;
}

/* Earlier responses may still be on their way, so the reset waits for them. */
static void cut(struct stream *stream, enum reason reason)
{
    struct attempt attempt = stream_attempt(stream);
    struct verdict verdict = verdict_against(reason);

    report_verdict(stream->gate, &attempt, &verdict, NULL);
    exchange_free(stream->exchange);
    stream->exchange = NULL;
    relay_cut(&stream->relay, RELAY_ORIGIN);
}

/* Explains the failure to the client if it is between responses, and otherwise cuts the stream.
 * Returns false if the stream is gone. */
static bool fail(struct stream *stream, enum reason reason)
{
    if (stream->exchange->responding || !stream->exchange->awaiting ||
        relay_has_backlog(&stream->relay, RELAY_ORIGIN)) {
        cut(stream, reason);
        return true;
    }
    bool is_head = stream->exchange->is_head;
    struct session *session = stream_to_session(stream);
    if (session) {
        session->is_head = is_head;
        session_refuse_for(session, reason);
    }
    return false;
}

/* A session judges the next request, as it did the first. */
static bool start_over(struct stream *stream, struct reader request)
{
    struct buffer input = {0};

    buffer_add_reader(&input, request);

    struct session *session = stream_to_session(stream);
    if (!session) {
        buffer_free(&input);
        return false;
    }
    session->input = input;
    session->attempt.address = (struct address){0};
    if (!session->terms.tunnelled)
        session->attempt.target = (struct target){0};
    session_expect(session, STAGE_REQUEST);
    return false;
}

static bool stop_reading_http(struct stream *stream, struct reader from_origin)
{
    relay_send(&stream->relay, RELAY_ORIGIN, from_origin);
    relay_send(&stream->relay, RELAY_CLIENT, buffer_reader(&stream->exchange->sides[RELAY_CLIENT].held));
    relay_inspect_after(&stream->relay, RELAY_CLIENT, RELAY_UNINSPECTED);
    relay_inspect_after(&stream->relay, RELAY_ORIGIN, RELAY_UNINSPECTED);
    relay_pause(&stream->relay, RELAY_CLIENT, false);
    exchange_free(stream->exchange);
    stream->exchange = NULL;
    return true;
}

/* Keeps what was not acted on, and lets the bulk of a body pass unread. */
static bool wait_for_more(struct stream *stream, enum relay_end from, struct reader rest)
{
    struct side *side = &stream->exchange->sides[from];

    if (side->held.length == 0)
        buffer_add_reader(&side->held, rest);
    else if (reader_done(&rest))
        buffer_free(&side->held);
    else
        buffer_drop_front(&side->held, side->held.length - rest.length);
    if (side->held.failed)
        return fail(stream, REASON_OUT_OF_RESOURCES);

    if (side->body.state == BODY_DATA && side->body.remaining > 2 * BODY_TAIL) {
        relay_inspect_after(&stream->relay, from, side->body.remaining - BODY_TAIL);
        side->body.remaining = BODY_TAIL;
    }
    if (from == RELAY_CLIENT)
        relay_pause(&stream->relay, from, side->held.length > 0 && side->body.state == BODY_DONE && is_busy(stream));
    return true;
}

/* Acts on what is held from one side, and then on `fresh`. Returns false if the stream is gone. */
static bool advance(struct stream *stream, enum relay_end from, struct reader fresh)
{
    struct buffer *held = &stream->exchange->sides[from].held, *out = gate_scratch(stream->gate);
    enum step step = STEP_ON;

    if (held->length > 0)
        buffer_add_reader(held, fresh);
    struct reader bytes = held->length > 0 ? buffer_reader(held) : fresh;
    while (step == STEP_ON)
        step = from == RELAY_CLIENT ? step_request(stream, &bytes, out) : step_response(stream, &bytes, out);
    if (out->failed || held->failed)
        return fail(stream, REASON_OUT_OF_RESOURCES);
    relay_send(&stream->relay, from, buffer_reader(out));

    switch (step) {
    case STEP_UPGRADED:
        return stop_reading_http(stream, bytes);
    case STEP_ELSEWHERE:
        return start_over(stream, bytes);
    case STEP_BROKEN:
        return fail(stream, from == RELAY_CLIENT ? REASON_MALFORMED : REASON_BAD_RESPONSE);
    case STEP_LOGIN_WANTED:
        return fail(stream, REASON_UPSTREAM_LOGIN);
    default:
        return wait_for_more(stream, from, bytes);
    }
}

/* Between responses: ends the connection if that was announced, and takes up a request that waited. */
static bool take_next(struct stream *stream)
{
    struct exchange *exchange = stream->exchange;

    if (!exchange || exchange->awaiting)
        return true;
    if (exchange->closing) {
        ev_timer_stop(stream->gate->loop, &exchange->deadline);
        relay_end_input(&stream->relay, RELAY_ORIGIN);
    }
    return !stream->relay.halves[RELAY_CLIENT].paused || advance(stream, RELAY_CLIENT, reader_of("", 0));
}

static bool on_origin_ended(struct stream *stream)
{
    struct exchange *exchange = stream->exchange;

    /* On a reused connection that is a race, which the client knows to retry. */
    if (exchange->awaiting && !exchange->responding && !exchange->reused)
        return fail(stream, REASON_BAD_RESPONSE);
    exchange->awaiting = false;
    exchange->closing = true;
    return take_next(stream);
}

bool exchange_inspect(struct relay *relay, enum relay_end from, struct reader bytes)
{
    struct stream *stream = CONTAINER_OF(relay, struct stream, relay);

    if (reader_done(&bytes))
        return from == RELAY_CLIENT || on_origin_ended(stream);
    return advance(stream, from, bytes) && (from == RELAY_CLIENT || take_next(stream));
}

bool exchange_drained(struct relay *relay, enum relay_end from)
{
    return from == RELAY_CLIENT || take_next(CONTAINER_OF(relay, struct stream, relay));
}
