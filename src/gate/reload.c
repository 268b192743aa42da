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

/* What waits for the resolver would be asked again after its reset, even if the name is now refused. */
static void withdraw_lookups(struct gate *gate, struct list *restart)
{
    LIST_EACH (link, &gate->sessions) {
        struct session *session = CONTAINER_OF(link, struct session, link);

        if (lookup_is_waiting(&session->route.lookup) || lookup_is_waiting(&session->question.lookup)) {
            lookup_cancel(&session->route.lookup);
            lookup_cancel(&session->question.lookup);
            list_remove(link);
            list_append(restart, link);
        }
    }
    dns_udp_withdraw_all(gate);
}

static void restart_lookups(struct gate *gate, struct list *restart)
{
    while (!list_is_empty(restart)) {
        struct session *session = CONTAINER_OF(restart->next, struct session, link);

        list_remove(&session->link);
        list_append(&gate->sessions, &session->link);
        if (session->stage == STAGE_DNS)
            dns_answer(&session->question);
        else
            passage_begin(session);
    }
    dns_udp_restart_all(gate);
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
    withdraw_lookups(gate, &restart);
    resolver_reset(gate->resolver, gate_settings(gate));
    restart_lookups(gate, &restart);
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
