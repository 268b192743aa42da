#include "gate/dns.h"

#include "base/clock.h"
#include "gate/core.h"
#include "gate/page.h"
#include "gate/report.h"
#include "gate/route.h"

#include <string.h>

/* Short, so that a change of policy soon reaches clients that cache. */
#define PLACEHOLDER_TTL 5
#define ADDRESS_TTL_MOST 30

static void reply(struct dns_question *question, enum dns_code code, const struct address *addresses, size_t count,
                  uint32_t ttl)
{
    struct buffer *out = gate_scratch(question->gate);

    dns_write_reply(out, &question->query, code, addresses, count, ttl);
    question->answered(question, out->failed ? reader_of("", 0) : buffer_reader(out));
}

static void reply_empty(struct dns_question *question, enum dns_code code)
{
    reply(question, code, NULL, 0, 0);
}

static void reply_with_placeholder(struct dns_question *question, enum placeholder_kind kind)
{
    struct address address;

    if (question->query.type != DNS_TYPE_A)
        reply_empty(question, DNS_OK);
    else if (placeholders_assign(&question->gate->placeholders, &question->query.name, kind, &address))
        reply(question, DNS_OK, &address, 1, PLACEHOLDER_TTL);
    else
        reply_empty(question, DNS_SERVER_FAILURE);
}

static void report(const struct dns_question *question, const struct verdict *verdict)
{
    struct attempt attempt = {.client = question->client, .via = VIA_DNS, .target.name = question->query.name};

    report_verdict(question->gate, &attempt, verdict, NULL);
}

static void fail(struct dns_question *question, enum reason reason)
{
    struct verdict verdict = verdict_against(reason);

    report(question, &verdict);
    reply_empty(question, reason == REASON_NO_SUCH_NAME ? DNS_NO_SUCH_NAME : DNS_SERVER_FAILURE);
}

/* A client would take a loopback address for its own, and never reach the gate. */
static bool may_give_out(const struct gate *gate, const struct target *target, const struct address *address)
{
    enum address_kind kind = address_kind(address);

    return kind != ADDRESS_LOOPBACK && kind != ADDRESS_LINK_LOCAL && !address_is_wildcard(address) &&
           !address_is_placeholder(address) && route_vet(gate, target, address).effect == EFFECT_ALLOW;
}

static void on_resolved(struct lookup *lookup, const struct resolution *resolution)
{
    struct dns_question *question = CONTAINER_OF(lookup, struct dns_question, lookup);
    struct target target = {.name = question->query.name, .port = 443};
    struct address vetted[DIAL_ADDRESSES_MAX];
    double left = resolution->expires - clock_seconds();
    size_t count = 0, v4_count = 0;

    if (resolution->status == RESOLVER_FAILED || resolution->status == RESOLVED_NO_NAME) {
        fail(question, resolution->status == RESOLVER_FAILED ? REASON_RESOLVER_FAILED : REASON_NO_SUCH_NAME);
        return;
    }
    for (size_t i = 0; i < resolution->count; i++) {
        if (may_give_out(question->gate, &target, &resolution->addresses[i])) {
            vetted[count++] = resolution->addresses[i];
            v4_count += resolution->addresses[i].length == 4;
        }
    }
    /* The client then connects, and the gate either reaches the name over IPv6 or says why not. */
    if (question->query.type == DNS_TYPE_A && v4_count == 0)
        reply_with_placeholder(question, PLACEHOLDER_USABLE);
    else
        reply(question, DNS_OK, vetted, count, left < 0 ? 0 : (uint32_t)smaller_of((size_t)left, ADDRESS_TTL_MOST));
}

static void on_replied(struct lookup *lookup, struct reader passed)
{
    struct dns_question *question = CONTAINER_OF(lookup, struct dns_question, lookup);

    if (reader_done(&passed)) {
        fail(question, REASON_RESOLVER_FAILED);
        return;
    }
    struct buffer *out = gate_scratch(question->gate);
    dns_write_passed_reply(out, &question->query, passed, question->over_tcp ? UINT16_MAX : question->query.reply_most);
    question->answered(question, out->failed ? reader_of("", 0) : buffer_reader(out));
}

/* A name's SRV records lie below it. Only these prefixes count as the name itself: a free choice could carry data.
 * HTTP's is not among them, since apt would follow it to a host that is not allowed. */
static struct hostname owner_of(const struct dns_query *query)
{
    static const char *const services[] = {"_mongodb._tcp.", "_postgresql._tcp.", "_mysql._tcp.",
                                           "_ldap._tcp.",    "_kerberos._tcp.",   "_sip._tcp.",
                                           "_imaps._tcp.",   "_submission._tcp.", "_xmpp-client._tcp."};
    struct hostname owner;

    for (size_t i = 0; query->type == DNS_TYPE_SRV && i < COUNT_OF(services); i++) {
        struct reader name = reader_of(query->name.text, query->name.length);

        if (reader_accept(&name, services[i]) && hostname_parse(&owner, name))
            return owner;
    }
    return query->name;
}

static void answer_allowed(struct dns_question *question, enum name_reach reach, const struct verdict *verdict)
{
    struct gate *gate = question->gate;
    const struct dns_query *query = &question->query;
    bool passes = query->type == DNS_TYPE_SRV || query->type == DNS_TYPE_TXT || query->type == DNS_TYPE_MX;
    bool wants_address = query->type == DNS_TYPE_A || query->type == DNS_TYPE_AAAA;

    question->lookup = (struct lookup){.asker = question->client, .resolved = on_resolved, .replied = on_replied};
    if (route_goes_upstream(gate, &(struct target){.name = query->name, .port = 443}) ||
        !(passes || (wants_address && reach == NAME_WEB_ONLY))) {
        reply_with_placeholder(question, PLACEHOLDER_USABLE);
        return;
    }

    const struct resolution *known = passes ? NULL : resolver_find(gate->resolver, &query->name, &question->lookup);
    if (known)
        on_resolved(&question->lookup, known);
    else if (passes && !resolver_query(gate->resolver, &query->name, query->type, &question->lookup))
        fail(question, REASON_OUT_OF_RESOURCES);
    else
        report(question, verdict); /* only what leaves the host is worth a line */
}

/* Tools look these up unasked, and do as well without. In `denied` they would only mislead. */
static bool is_in_passing(const struct dns_query *query)
{
    struct reader name = reader_of(query->name.text, query->name.length);

    return reader_accept_suffix(&name, ".in-addr.arpa") || reader_accept_suffix(&name, ".ip6.arpa") ||
           reader_accept(&name, "_http._tcp.") || reader_accept(&name, "_https._tcp.");
}

void dns_answer(struct dns_question *question)
{
    const struct dns_query *query = &question->query;
    const struct policy *policy = question->gate->compiled.policy;
    struct verdict verdict;

    if (query->problem != DNS_OK) {
        reply_empty(question, query->problem);
        return;
    }
    if (strcmp(query->name.text, PAGE_HOST) == 0) {
        reply(question, DNS_OK, &PAGE_ADDRESS, 1, PLACEHOLDER_TTL);
        return;
    }

    enum name_reach reach = policy_reach(policy, &query->name, &verdict);
    if (reach == NAME_REFUSED && verdict.reason == REASON_NOT_LISTED) {
        struct hostname owner = owner_of(query);

        if (owner.length != query->name.length)
            reach = policy_reach(policy, &owner, &verdict);
    }
    if (reach != NAME_REFUSED && !report_is_probe(&query->name)) {
        answer_allowed(question, reach, &verdict);
        return;
    }
    if (verdict.effect == EFFECT_DENY && !is_in_passing(query))
        report(question, &verdict);
    if (strchr(query->name.text, '.'))
        reply_with_placeholder(question, verdict.effect == EFFECT_ASK ? PLACEHOLDER_USABLE : PLACEHOLDER_REFUSED);
    else
        reply_empty(question, DNS_NO_SUCH_NAME);
}
