#include "base/socket.h"
#include "gate/page.h"
#include "gate/session.h"
#include "wire/http.h"
#include "wire/socks.h"

#include <stdio.h>
#include <string.h>

/* Each stage's reader ends in one of these. */
enum progress {
    NEEDS_MORE,
    NEXT_STAGE,
    MOVED_ON, /* the session may be gone */
};

static enum progress refuse(struct session *session, enum reason reason)
{
    session_refuse_for(session, reason);
    return MOVED_ON;
}

static enum progress not_read(struct session *session, enum wire_status status)
{
    if (status == WIRE_INCOMPLETE)
        return NEEDS_MORE;
    return refuse(session, status == WIRE_TOO_LARGE ? REASON_TOO_LARGE : REASON_MALFORMED);
}

static enum progress enter(struct session *session, enum stage stage, enum manner manner, enum via via)
{
    session->stage = stage;
    session->manner = manner;
    if (!session->terms.tunnelled)
        session->attempt.via = via;
    return NEXT_STAGE;
}

static enum progress refuse_other_host(struct session *session, const struct target *named)
{
    struct verdict verdict = verdict_against(REASON_NAME_MISMATCH);
    struct target_text host = target_format_host(named);
    char detail[sizeof host + 16];

    snprintf(detail, sizeof detail, "it named %s", host.text[0] ? host.text : "none");
    session_refuse(session, &verdict, detail);
    return MOVED_ON;
}

/* The client has named its target, or named it again inside its tunnel. */
static enum progress pursue(struct session *session, const struct target *named)
{
    struct target *target = &session->attempt.target;

    if (session->terms.tunnelled && (!target_same_host(target, named) || target->port != named->port))
        return refuse_other_host(session, named);
    *target = *named;
    passage_begin(session);
    return MOVED_ON;
}

static enum progress read_first_byte(struct session *session)
{
    uint8_t first = (uint8_t)session->input.data[0];

    if (first == SOCKS_VERSION)
        return enter(session, STAGE_SOCKS_GREETING, MANNER_RESET, VIA_SOCKS);
    if (first == TLS_HANDSHAKE_RECORD && !session->terms.proxy_only)
        return enter(session, STAGE_HELLO, MANNER_TLS, VIA_TLS);
    if (first <= DNS_QUERY_MAX >> 8 && !session->terms.proxy_only)
        return enter(session, STAGE_DNS, MANNER_RESET, VIA_DNS);
    return enter(session, STAGE_REQUEST, MANNER_HTTP, VIA_HTTP);
}

static enum progress read_hello(struct session *session)
{
    struct hello hello;
    enum wire_status status = hello_read(&session->hello_progress, buffer_reader(&session->input), &hello);

    if (status != WIRE_OK)
        return not_read(session, status);
    session->replayable = !hello.early_data && session->input.length == session->hello_progress.walked;
    return pursue(session, &hello.target);
}

static enum progress read_hello_or_ssh(struct session *session)
{
    size_t length = smaller_of(session->input.length, strlen("SSH-"));

    if (session->input.data[0] == TLS_HANDSHAKE_RECORD)
        return enter(session, STAGE_HELLO, MANNER_TLS, VIA_TLS);
    if (memcmp(session->input.data, "SSH-", length) != 0)
        return refuse(session, REASON_WRONG_PROTOCOL);
    return length < strlen("SSH-") ? NEEDS_MORE : pursue(session, &session->attempt.target);
}

static enum progress serve_page(struct session *session, const struct http_request *request)
{
    struct buffer *page = gate_scratch(session->gate);

    page_write_status(page, session->gate, session->attempt.client, request->method, request->path);
    session_finish(session, buffer_reader(page));
    return MOVED_ON;
}

static enum progress read_request(struct session *session)
{
    struct http_request request;
    enum wire_status status = http_read_request(&session->head_searched, buffer_reader(&session->input), &request);

    if (status != WIRE_OK)
        return not_read(session, status);
    session->head_searched = 0;
    session->is_head = reader_equals(request.method, "HEAD");
    if (request.form == HTTP_FORM_CONNECT) {
        if (session->terms.tunnelled)
            return refuse(session, REASON_WRONG_PROTOCOL);
        buffer_drop_front(&session->input, request.head.length);
        enter(session, STAGE_REQUEST, MANNER_CONNECT, VIA_CONNECT);
    } else if (request.form == HTTP_FORM_ORIGIN && session->terms.proxy_only && !session->terms.tunnelled) {
        struct verdict verdict = verdict_against(REASON_MALFORMED);

        session_refuse(session, &verdict, "this port takes proxy requests only");
        return MOVED_ON;
    } else if (page_is_target(&request.target)) {
        return serve_page(session, &request);
    }
    return pursue(session, &request.target);
}

static void consume_up_to(struct session *session, struct reader rest)
{
    buffer_drop_front(&session->input, session->input.length - rest.length);
}

static enum progress read_socks_greeting(struct session *session)
{
    struct reader rest = buffer_reader(&session->input);
    bool acceptable;
    enum wire_status status = socks_read_greeting(&rest, &acceptable);

    if (status != WIRE_OK)
        return not_read(session, status);
    if (!acceptable || !socket_send_whole(session->client_watcher.fd, socks_greeting_reply(true))) {
        session_finish(session, socks_greeting_reply(false));
        return MOVED_ON;
    }
    consume_up_to(session, rest);
    return enter(session, STAGE_SOCKS_REQUEST, MANNER_SOCKS, VIA_SOCKS);
}

static enum progress read_socks_request(struct session *session)
{
    struct reader rest = buffer_reader(&session->input);
    struct target target;
    enum wire_status status = socks_read_request(&rest, &target, &session->socks_objection);

    if (status != WIRE_OK)
        return not_read(session, status);
    consume_up_to(session, rest);
    if (session->socks_objection != SOCKS_SUCCEEDED)
        return refuse(session, REASON_WRONG_PROTOCOL);
    return pursue(session, &target);
}

static void on_dns_sent(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    session_expect(CONTAINER_OF(timer, struct session, timer), STAGE_DNS);
}

static void on_dns_answered(struct dns_question *question, struct reader reply)
{
    struct session *session = CONTAINER_OF(question, struct session, question);
    struct buffer framed = {0};

    buffer_add(&framed, (uint8_t[]){(uint8_t)(reply.length >> 8), (uint8_t)reply.length}, 2);
    buffer_add_reader(&framed, reply);
    /* The next query waits for the loop's next turn, so that a run of them neither nests nor hogs it. */
    if (!reader_done(&reply) && !framed.failed && socket_send_whole(session->client_watcher.fd, buffer_reader(&framed)))
        session_set_timer(session, 0, on_dns_sent);
    else
        session_close(session);
    buffer_free(&framed);
}

/* RFC 1035, section 4.2.2. */
static enum progress read_dns(struct session *session)
{
    struct reader rest = buffer_reader(&session->input), message;
    struct dns_question *question = &session->question;

    if (reader_peek(&rest) > DNS_QUERY_MAX >> 8)
        return refuse(session, REASON_MALFORMED);
    if (!reader_vector16(&rest, &message))
        return NEEDS_MORE;
    *question = (struct dns_question){
        .gate = session->gate, .client = session->attempt.client, .over_tcp = true, .answered = on_dns_answered};
    if (!dns_read_query(message, &question->query))
        return refuse(session, REASON_MALFORMED);
    consume_up_to(session, rest);
    session_hold(session);
    if (!client_is_within_share(session->gate, question->client))
        return refuse(session, REASON_TOO_MANY);
    dns_answer(question);
    return MOVED_ON;
}

bool entrance_needs_more(struct session *session)
{
    static enum progress (*const readers[])(struct session *) = {
        [STAGE_FIRST_BYTE] = read_first_byte,
        [STAGE_HELLO] = read_hello,
        [STAGE_REQUEST] = read_request,
        [STAGE_SOCKS_GREETING] = read_socks_greeting,
        [STAGE_SOCKS_REQUEST] = read_socks_request,
        [STAGE_HELLO_OR_SSH] = read_hello_or_ssh,
        [STAGE_DNS] = read_dns,
    };
    enum progress progress = NEXT_STAGE;

    while (progress == NEXT_STAGE)
        progress = session->input.length > 0 ? readers[session->stage](session) : NEEDS_MORE;
    return progress == NEEDS_MORE;
}

void entrance_begin_transparent(struct session *session)
{
    struct endpoint dialled = {0};
    bool known = socket_original_destination(session->client_watcher.fd, &dialled);
    struct target target = {.address = dialled.address, .port = dialled.port};
    bool names_itself = dialled.port == 80 || dialled.port == 443;

    if (known && dialled.port == 53) {
        enter(session, STAGE_DNS, MANNER_RESET, VIA_DNS);
    } else if (!known || address_kind(&dialled.address) == ADDRESS_LOOPBACK) {
        /* That is the sandbox's loopback, and must never be taken for the host's. */
        refuse(session, REASON_OWN_LISTENER);
        return;
    } else if (!names_itself || policy_judge(session->gate->compiled.policy, &target).effect == EFFECT_ALLOW) {
        session->attempt.via = VIA_CONNECT;
        pursue(session, &target);
        return;
    } else if (dialled.port == 443) {
        enter(session, STAGE_HELLO, MANNER_TLS, VIA_TLS);
    } else {
        enter(session, STAGE_REQUEST, MANNER_HTTP, VIA_HTTP);
    }
    session_expect(session, session->stage);
}
