#include "gate/reload.h"

#include "gate/stream.h"

#include <string.h>

static void begin_next(struct gate *gate)
{
    if (gate->reloads_begun == gate->reloads_done && gate->reloads_wanted > gate->reloads_begun) {
        gate->reloads_begun++;
        keeper_ask(gate, KEEPER_COMPILE);
    }
}

void reload_request(struct gate *gate)
{
    gate->reloads_wanted = gate->reloads_begun + 1;
    log_reopen(gate);
    begin_next(gate);
}

/* Work that began under the old policy must not go on: a lookup would be asked again after the resolver's reset, and
 * a dial would try its next address. Such sessions go to `restart`. */
static void withdraw_work(struct gate *gate, struct list *restart)
{
    LIST_EACH (link, &gate->sessions) {
        struct session *session = CONTAINER_OF(link, struct session, link);

        if (route_is_under_way(&session->route) || lookup_is_waiting(&session->question.lookup)) {
            route_cancel(&session->route);
            lookup_cancel(&session->question.lookup);
            list_remove(link);
            list_append(restart, link);
        }
    }
    dns_udp_withdraw_all(gate);
}

/* Returns the first session of a list, now back in the gate's. One refusal may evict another session, so they cannot be
 * walked in place. */
static struct session *take_back(struct gate *gate, struct list *sessions)
{
    struct list *link = sessions->next;

    if (link == sessions)
        return NULL;
    list_remove(link);
    list_append(&gate->sessions, link);
    return CONTAINER_OF(link, struct session, link);
}

static void reconsider_sessions(struct gate *gate, struct list *restart)
{
    struct list others;
    struct session *session;

    list_init(&others);
    LIST_EACH (link, &gate->sessions) {
        list_remove(link);
        list_append(&others, link);
    }
    while ((session = take_back(gate, &others)))
        passage_survives_reload(session);
    while ((session = take_back(gate, restart))) {
        if (!passage_survives_reload(session))
            continue;
        if (session->stage == STAGE_DNS)
            dns_answer(&session->question);
        else
            passage_begin(session);
    }
}

static bool endpoints_equal(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && address_equal(&a->address, &b->address);
}

static bool starts_alike(const struct settings *a, const struct settings *b)
{
    return endpoints_equal(&a->listen, &b->listen) && endpoints_equal(&a->proxy_listen, &b->proxy_listen) &&
           a->proxy_listen_off == b->proxy_listen_off && strcmp(a->log, b->log) == 0;
}

/* Returns how many streams it cut. */
static size_t put_in_force(struct gate *gate, const struct compiled *compiled)
{
    struct list restart;

    gate->needs_restart |= !starts_alike(gate_settings(gate), policy_settings(compiled->policy));
    compiled_close(&gate->compiled);
    gate->compiled = *compiled;
    log_policy(gate, "reload");
    spares_drop(gate);
    list_init(&restart);
    withdraw_work(gate, &restart);
    resolver_reset(gate->resolver, gate_settings(gate));
    reconsider_sessions(gate, &restart);
    dns_udp_restart_all(gate);
    asks_reconsider(gate);
    return streams_reconsider(gate);
}

void reload_finish(struct gate *gate, int image_fd)
{
    struct compiled compiled;
    struct error error;

    gate->reloads_done = gate->reloads_begun;
    if (compiled_open(&compiled, image_fd, &error)) {
        control_reloaded(gate, put_in_force(gate, &compiled), NULL);
    } else {
        log_policy_error(gate, &error);
        control_reloaded(gate, 0, &error);
    }
    begin_next(gate);
}
