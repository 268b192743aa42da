#include "gate/route.h"

#include "gate/core.h"
#include "gate/upstream.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

bool route_goes_upstream(const struct gate *gate, const struct target *target)
{
    return gate_settings(gate)->upstream_proxy.port != 0 && !policy_bypasses_upstream(gate->compiled.policy, target);
}

struct verdict route_vet(const struct gate *gate, const struct target *target, const struct address *address)
{
    struct address inner = address_unwrapped(address);

    if (listeners_include(gate, &(struct endpoint){*address, target->port}))
        return verdict_against(REASON_OWN_LISTENER);
    /* Without this host's addresses we cannot tell whether it is one of them. */
    if (gate->interfaces.stale)
        return verdict_against(REASON_OUT_OF_RESOURCES);
    return policy_vet(gate->compiled.policy, target, address, interfaces_own(&gate->interfaces, &inner));
}

static void fail(struct route *route, enum reason reason, const char *detail)
{
    bool proxy_at_fault = route->is_upstream && reason != REASON_OUT_OF_RESOURCES;
    struct verdict verdict = verdict_against(proxy_at_fault ? REASON_UPSTREAM_FAILED : reason);

    route->failed(route, &verdict, detail || !proxy_at_fault ? detail : reason_phrase(reason));
}

/* What is dialled. */
static const struct target *next_hop(const struct route *route)
{
    return route->is_upstream ? &gate_settings(route->gate)->upstream_proxy : &route->attempt->target;
}

static bool may_have_spares(const struct route *route)
{
    return route->may_use_spare && !route->is_upstream && target_is_name(&route->attempt->target);
}

static void on_dialled(struct dial *dial, int fd)
{
    struct route *route = CONTAINER_OF(dial, struct route, dial);
    int cause = dial->cause;

    if (fd < 0 && lookup_is_waiting(&route->lookup))
        return;
    lookup_cancel(&route->lookup);
    if (!route->is_upstream)
        route->attempt->address = dial->reached;
    if (fd < 0) {
        bool exhausted = cause == EMFILE || cause == ENFILE || cause == ENOMEM || cause == ENOBUFS;

        fail(route, exhausted ? REASON_OUT_OF_RESOURCES : REASON_CONNECT_FAILED, strerror(cause));
        return;
    }
    if (dial->started > 1)
        resolver_prefer(route->gate->resolver, &next_hop(route)->name, &dial->reached);
    if (may_have_spares(route))
        spares_note(route->gate, &route->attempt->target.name, dial);
    if (route->is_upstream && !route->carries_http)
        upstream_open_tunnel(route, fd);
    else
        route->connected(route, fd);
}

/* The user chose the upstream proxy, so its address is not the policy's business. */
static struct verdict vet_hop(const struct route *route, const struct address *address)
{
    if (!route->is_upstream)
        return route_vet(route->gate, &route->attempt->target, address);
    if (listeners_include(route->gate, &(struct endpoint){*address, next_hop(route)->port}))
        return verdict_against(REASON_OWN_LISTENER);
    return (struct verdict){.effect = EFFECT_ALLOW};
}

static void vet_and_dial(struct route *route, const struct address *addresses, size_t count)
{
    struct dial *dial = &route->dial;
    struct verdict verdict = verdict_against(REASON_NO_SUCH_NAME);

    dial->count = 0;
    dial->port = next_hop(route)->port;
    dial->done = on_dialled;
    for (size_t i = 0; i < count; i++) {
        verdict = vet_hop(route, &addresses[i]);
        if (verdict.effect == EFFECT_ALLOW)
            dial->addresses[dial->count++] = addresses[i];
        else if (!route->is_upstream)
            route->attempt->address = addresses[i];
    }
    if (dial->count == 0) {
        if (!lookup_is_waiting(&route->lookup))
            route->failed(route, &verdict, NULL);
        return;
    }

    int spare = may_have_spares(route) ? spares_take(route->gate, &route->attempt->target.name, dial) : -1;
    route->is_spare = spare >= 0;
    if (route->is_spare) {
        lookup_cancel(&route->lookup);
        route->attempt->address = dial->reached;
        route->connected(route, spare);
    } else {
        dial_start(dial, route->gate->loop);
    }
}

static void vet_and_join(struct route *route, const struct resolution *resolution)
{
    for (size_t i = 0; i < resolution->count; i++)
        if (vet_hop(route, &resolution->addresses[i]).effect == EFFECT_ALLOW)
            dial_add(&route->dial, &resolution->addresses[i]);
}

/* RFC 8305, sections 3 and 6: one family's addresses are tried at once, and the other's join the race when they come.
 * Until then, no failure is final. */
static void on_resolved(struct lookup *lookup, const struct resolution *resolution)
{
    struct route *route = CONTAINER_OF(lookup, struct route, lookup);

    if (resolution->partial)
        resolver_await_rest(route->gate->resolver, &next_hop(route)->name, lookup);
    if (route->dial.loop)
        vet_and_join(route, resolution);
    else if (resolution->status == RESOLVED)
        vet_and_dial(route, resolution->addresses, resolution->count);
    else
        fail(route, resolution->status == RESOLVER_FAILED ? REASON_RESOLVER_FAILED : REASON_NO_SUCH_NAME, NULL);
}

void route_start(struct route *route)
{
    const struct target *target = &route->attempt->target;

    route->is_upstream = route_goes_upstream(route->gate, target);
    route->attempt->address = target->address;
    if (route->is_upstream && target_is_address(target)) {
        struct verdict verdict = route_vet(route->gate, target, &target->address);

        if (verdict.effect != EFFECT_ALLOW) {
            route->failed(route, &verdict, NULL);
            return;
        }
    }
    if (target_is_address(next_hop(route))) {
        vet_and_dial(route, &next_hop(route)->address, 1);
        return;
    }
    route->lookup = (struct lookup){.asker = route->attempt->client, .resolved = on_resolved};

    const struct resolution *known = resolver_find(route->gate->resolver, &next_hop(route)->name, &route->lookup);
    if (known)
        on_resolved(&route->lookup, known);
}

bool route_is_under_way(const struct route *route)
{
    return lookup_is_waiting(&route->lookup) || route->dial.loop || route->tunnel;
}

void route_cancel(struct route *route)
{
    lookup_cancel(&route->lookup);
    dial_cancel(&route->dial);
    upstream_cancel(route);
}
