#include "base/escape.h"
#include "gate/session.h"

#include <inttypes.h>

#define ASK_SECONDS 60.0
#define ASKS_A_CLIENT_MAX 64

static void describe(struct buffer *out, const struct session *session)
{
    const struct attempt *attempt = &session->attempt;
    struct verdict verdict = passage_judge(session->gate, attempt, false);
    struct buffer rule = {0};

    if (verdict.rule.text)
        rule_origin_describe(&rule, &verdict.rule);
    buffer_printf(out, "{\"event\":\"ask\",\"id\":%" PRIu64 ",\"host\":\"%s\",\"port\":%u,\"client\":\"%s\",\"rule\":",
                  session->ask_id, target_format_host(&attempt->target).text, attempt->target.port,
                  address_format(&attempt->client->address).text);
    escape_json(out, buffer_reader(&rule));
    buffer_add_text(out, "}\n");
    buffer_free(&rule);
}

void asks_describe(struct buffer *out, const struct gate *gate)
{
    LIST_EACH (link, &gate->asks)
        describe(out, CONTAINER_OF(link, struct session, ask_link));
}

/* Frees the line. */
static void announce(struct gate *gate, struct buffer *line)
{
    if (!line->failed)
        control_broadcast(gate, buffer_reader(line));
    buffer_free(line);
}

void ask_withdraw(struct session *session)
{
    struct buffer line = {0};

    if (list_is_empty(&session->ask_link))
        return;
    list_remove(&session->ask_link);
    session->attempt.client->asks--;
    buffer_printf(&line, "{\"event\":\"settled\",\"id\":%" PRIu64 "}\n", session->ask_id);
    announce(session->gate, &line);
}

static void refuse(struct session *session, enum reason reason)
{
    struct verdict verdict = passage_judge(session->gate, &session->attempt, false);

    session_refuse(session, &(struct verdict){.effect = EFFECT_DENY, .reason = reason, .rule = verdict.rule}, NULL);
}

static void on_timeout(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    refuse(CONTAINER_OF(timer, struct session, timer), REASON_UNANSWERED);
}

void ask_hold(struct session *session)
{
    struct gate *gate = session->gate;
    struct buffer line = {0};

    if (gate->control.answerers == 0 || session->attempt.client->asks == ASKS_A_CLIENT_MAX) {
        refuse(session, gate->control.answerers == 0 ? REASON_ASK_RULE : REASON_TOO_MANY);
        return;
    }
    session->ask_id = ++gate->control.last_ask_id;
    session->attempt.client->asks++;
    list_append(&gate->asks, &session->ask_link);
    session_set_timer(session, ASK_SECONDS, on_timeout);
    describe(&line, session);
    announce(gate, &line);
}

void asks_answer(struct gate *gate, uint64_t id, bool allow)
{
    LIST_EACH (link, &gate->asks) {
        struct session *session = CONTAINER_OF(link, struct session, ask_link);

        if (session->ask_id != id)
            continue;
        ask_withdraw(session);
        session->terms.approved = allow;
        if (allow)
            passage_begin(session);
        else
            refuse(session, REASON_ANSWERED_NO);
        return;
    }
}

void asks_reconsider(struct gate *gate)
{
    LIST_EACH (link, &gate->asks) {
        struct session *session = CONTAINER_OF(link, struct session, ask_link);

        if (gate->control.answerers == 0 || passage_judge(gate, &session->attempt, false).effect != EFFECT_ASK) {
            ask_withdraw(session);
            passage_begin(session);
        }
    }
}
