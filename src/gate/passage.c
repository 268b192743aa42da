#include "base/socket.h"
#include "gate/page.h"
#include "gate/report.h"
#include "gate/stream.h"
#include "wire/socks.h"

#include <string.h>

#define TLS_PORT 443
#define HTTP_PORT 80

static void find_origin(struct session *session, bool may_use_spare);

struct verdict passage_judge(const struct gate *gate, const struct attempt *attempt, bool approved)
{
    if (report_is_probe(&attempt->target.name))
        return verdict_against(REASON_NOT_LISTED);

    struct verdict verdict = policy_judge(gate->compiled.policy, &attempt->target);
    if (verdict.effect == EFFECT_ASK && approved)
        return (struct verdict){.effect = EFFECT_ALLOW, .reason = REASON_ANSWERED_YES, .rule = verdict.rule};
    return verdict;
}

struct verdict passage_judge_connected(const struct gate *gate, const struct attempt *attempt, bool approved)
{
    struct verdict verdict = passage_judge(gate, attempt, approved);

    if (verdict.effect != EFFECT_ALLOW || attempt->address.length == 0)
        return verdict;
    struct verdict vetted = route_vet(gate, &attempt->target, &attempt->address);
    return vetted.effect == EFFECT_ALLOW || reason_is_failure(vetted.reason) ? verdict : vetted;
}

bool passage_survives_reload(struct session *session)
{
    const struct attempt *attempt = &session->attempt;
    struct verdict verdict = {.effect = EFFECT_ALLOW};

    if (session->stage == STAGE_DISCARD)
        return true;
    if (!clients_admit(session->gate, &attempt->client->address, session->client_watcher.fd, session->terms.proxy_only))
        verdict = verdict_against(REASON_CLIENT_NOT_ADMITTED);
    else if (session->origin_watcher.fd >= 0)
        verdict = passage_judge_connected(session->gate, attempt, session->terms.approved);
    if (verdict.effect != EFFECT_ALLOW) {
        session_refuse(session, &verdict, CUT_BY_RELOAD);
        return false;
    }
    /* Its requests would carry the new login to the old proxy. */
    if (session->route.is_upstream && session->route.carries_http)
        session_drop_origin(session);
    return true;
}

static bool wants_tunnel(const struct session *session)
{
    return session->manner == MANNER_CONNECT || session->manner == MANNER_SOCKS;
}

/* On the web's ports one address serves many names, so the name must be said again inside the tunnel. */
static bool tunnel_is_watched(const struct session *session, uint16_t port)
{
    return wants_tunnel(session) && target_is_name(&session->attempt.target) && session->attempt.target.port == port;
}

static void watch_origin(struct session *session, void (*readable)(struct ev_loop *, ev_io *, int))
{
    ev_set_cb(&session->origin_watcher, readable);
    ev_io_start(session->gate->loop, &session->origin_watcher);
}

static void redial(struct session *session)
{
    session_hold(session);
    session_drop_origin(session);
    find_origin(session, false);
}

static void on_spare_silent(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    redial(CONTAINER_OF(timer, struct session, timer));
}

static void on_spare_readable(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct session *session = CONTAINER_OF(watcher, struct session, origin_watcher);
    const uint8_t alert_record = 21;
    uint8_t first;

    if (recv(watcher->fd, &first, 1, MSG_PEEK) == 1 && first != alert_record)
        stream_start(session, true);
    else
        redial(session);
}

/* A spare may have died unnoticed. Until its first byte, the client loses nothing if we start again. */
static void use_origin(struct session *session)
{
    if (!session->route.is_spare) {
        stream_start(session, false);
    } else if (session->replayable && socket_send_whole(session->origin_watcher.fd, buffer_reader(&session->input))) {
        watch_origin(session, on_spare_readable);
        session_set_timer(session, 3 * session->route.dial.seconds + 0.2, on_spare_silent);
    } else {
        redial(session);
    }
}

/* The origin of a watched tunnel spoke before the client did. Only an SSH server may. */
static void on_origin_first(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct session *session = CONTAINER_OF(watcher, struct session, origin_watcher);
    char start[4];

    if (session->stage == STAGE_HELLO_OR_SSH && recv(watcher->fd, start, sizeof start, MSG_PEEK) == sizeof start &&
        memcmp(start, "SSH-", sizeof start) == 0)
        stream_start(session, false);
    else
        session_drop_origin(session);
}

static void open_tunnel(struct session *session)
{
    bool carries_tls = tunnel_is_watched(session, TLS_PORT), carries_http = tunnel_is_watched(session, HTTP_PORT);
    struct buffer *reply = gate_scratch(session->gate);

    if (session->manner == MANNER_SOCKS)
        socks_write_reply(reply, SOCKS_SUCCEEDED);
    else
        buffer_add_text(reply, "HTTP/1.1 200 Connection Established\r\n\r\n");
    session->terms.tunnelled = true;
    session->manner = carries_http ? MANNER_HTTP : MANNER_RESET;
    if (reply->failed || !socket_send_whole(session->client_watcher.fd, buffer_reader(reply))) {
        session_close(session);
    } else if (carries_tls || carries_http) {
        if (session->origin_watcher.fd >= 0)
            watch_origin(session, on_origin_first);
        session_expect(session, carries_tls ? STAGE_HELLO_OR_SSH : STAGE_REQUEST);
    } else {
        stream_start(session, false);
    }
}

static void on_connected(struct route *route, int fd)
{
    struct session *session = CONTAINER_OF(route, struct session, route);

    ev_io_set(&session->origin_watcher, fd, EV_READ);
    if (wants_tunnel(session))
        open_tunnel(session);
    else
        use_origin(session);
}

static void on_failed(struct route *route, const struct verdict *verdict, const char *detail)
{
    session_refuse(CONTAINER_OF(route, struct session, route), verdict, detail);
}

static void find_origin(struct session *session, bool may_use_spare)
{
    struct route *route = &session->route;

    route->gate = session->gate;
    route->attempt = &session->attempt;
    route->carries_http = session->manner == MANNER_HTTP || tunnel_is_watched(session, HTTP_PORT);
    route->may_use_spare = may_use_spare;
    route->is_spare = false;
    route->connected = on_connected;
    route->failed = on_failed;
    route_start(route);
}

/* A name that is allowed on the web's ports alone gets its real addresses, so on any other port it comes back as one
 * of them. The refusal should still name it. */
static void name_refused_address(struct session *session, struct verdict *verdict)
{
    struct attempt named = session->attempt;

    if (verdict->reason != REASON_ADDRESS_NOT_LISTED || named.target.port == TLS_PORT || named.target.port == HTTP_PORT)
        return;
    const struct hostname *name = resolver_name_of(session->gate->resolver, &named.target.address);
    if (!name)
        return;
    named.address = named.target.address;
    named.target = (struct target){.name = *name, .port = named.target.port};

    struct verdict by_name = passage_judge(session->gate, &named, false);
    if (by_name.effect == EFFECT_DENY) {
        session->attempt = named;
        *verdict = by_name;
    }
}

static void pass_to_page(struct session *session)
{
    if (tunnel_is_watched(session, HTTP_PORT))
        open_tunnel(session);
    else
        session_finish(session, reader_of("", 0));
}

void passage_begin(struct session *session)
{
    struct gate *gate = session->gate;

    session_hold(session);
    if (page_is_target(&session->attempt.target)) {
        pass_to_page(session);
        return;
    }
    /* A hello goes on unchanged, and one that holds a placeholder names no host to the origin. */
    if (session->manner != MANNER_TLS && !placeholders_translate(&gate->placeholders, &session->attempt.target)) {
        session_refuse_for(session, REASON_UNKNOWN_PLACEHOLDER);
        return;
    }

    struct verdict verdict = passage_judge(gate, &session->attempt, session->terms.approved);
    if (verdict.effect == EFFECT_DENY) {
        name_refused_address(session, &verdict);
        session_refuse(session, &verdict, NULL);
    } else if (!client_is_within_share(gate, session->attempt.client)) {
        session_refuse_for(session, REASON_TOO_MANY);
    } else if (verdict.effect == EFFECT_ASK) {
        ask_hold(session);
    } else if (session->origin_watcher.fd >= 0) {
        use_origin(session);
    } else {
        find_origin(session, session->replayable || tunnel_is_watched(session, TLS_PORT));
    }
}
