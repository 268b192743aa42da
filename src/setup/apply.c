/* One run: close the network, find the gate, and open the way to it. */
#include "setup/commands.h"
#include "setup/discovery.h"
#include "setup/rules.h"

#include <errno.h>

struct run {
    struct nft *nft;
    struct settings memo;
    bool rules_exist;
    struct plan plan;
    struct links links;
    struct services *services;
    struct error *report;
};

static enum apply_outcome refuse_settings(struct run *run)
{
    struct rules closed = {.settings = &run->plan.settings, .links = &run->links, .settled = true};

    if (run->rules_exist)
        return APPLY_INVALID;
    run->plan.settings.direct_count = 0;
    if (!rules_apply(run->nft, &closed, run->report))
        return APPLY_FAILED;
    error_fix(run->report, "%s%sthe container has no network until this is mended", run->report->fix,
              run->report->fix[0] ? "\n" : "");
    return APPLY_INVALID;
}

/* Names in the hosts file need no following. */
static bool has_siblings(const struct settings *settings)
{
    for (size_t i = 0; i < settings->direct_count; i++) {
        struct addresses listed = {0};

        if (!settings->direct[i].name.length)
            continue;
        lookup_in_hosts_file(&settings->direct[i].name, &listed);
        if (listed.count == 0)
            return true;
    }
    return false;
}

/* A port that is taken is taken by an earlier run's service, or else by someone who gains nothing from it. */
static bool open_services(struct run *run, struct rules *rules)
{
    struct services *services = run->services;

    if (!services->forwarder.run && !forwarder_open(&services->forwarder) && errno != EADDRINUSE)
        return error_set_errno(run->report, "cannot listen on port %d for the forwarder", FORWARDER_PORT);
    rules->name_server = has_siblings(rules->settings) ? lookup_name_server() : (struct address){0};
    rules->follows_siblings = rules->name_server.length &&
                              (services->resolver.run || resolver_open(&services->resolver) || errno == EADDRINUSE);
    return true;
}

static enum apply_outcome describe(const struct discovery *discovery, struct error *report)
{
    if (discovery->outcome == DISCOVERY_FOUND) {
        error_set(report, "the network now goes through the gate at %s%s%s", endpoint_format(&discovery->gate).text,
                  discovery->identity.name[0] ? ", for " : "", discovery->identity.name);
        return APPLY_GATED;
    }
    bool awaited = discovery->outcome == DISCOVERY_AWAITED;
    error_fix(report, "%s\nthe container has no network until %s", report->fix,
              awaited ? "the gate answers" : "that is mended and " SETUP_PROGRAM " runs again");
    return awaited ? APPLY_AWAITING : APPLY_CLOSED;
}

static enum apply_outcome follow_plan(struct run *run)
{
    struct settings *settings = &run->plan.settings;
    struct rules rules = {.settings = settings, .links = &run->links};
    struct discovery discovery;

    /* Looking for the gate can take seconds, and nothing may pass meanwhile. */
    if (!run->rules_exist && !rules_apply(run->nft, &rules, run->report))
        return APPLY_FAILED;
    discover_gate(&discovery, run->nft, &run->plan, &run->links, !run->rules_exist, run->report);
    settings->sought = run->plan.gate;
    settings->found = discovery.gate.address;
    settings->met_stranger = discovery.met_stranger;
    if (discovery.outcome != DISCOVERY_FAILED)
        rules.gate = discovery.gate;
    rules.settled = true;
    rules.keep_siblings = run->rules_exist && settings_same_direct(settings, &run->memo);

    bool opened = open_services(run, &rules);
    if (!rules_apply(run->nft, &rules, run->report) || !opened)
        return APPLY_FAILED;
    if (!service_start(&run->services->forwarder) || !service_start(&run->services->resolver)) {
        error_set_errno(run->report, "cannot start the forwarder");
        return APPLY_FAILED;
    }
    return describe(&discovery, run->report);
}

static enum apply_outcome make_run(struct run *run, const struct invocation *invocation)
{
    if (!rules_read_memo(run->nft, &run->memo, &run->rules_exist, run->report))
        return APPLY_FAILED;

    const struct settings *memo = run->rules_exist ? &run->memo : NULL;
    links_read(&run->links);
    if (invocation->bad_value)
        *run->report = *invocation->bad_value;
    if (invocation->bad_value || (invocation->delegate && !plan_admits(&invocation->settings, memo, run->report)) ||
        !plan_make(&run->plan, &invocation->settings, memo, invocation->delegate, run->report))
        return refuse_settings(run);
    if (run->plan.settings.if_configured && !run->plan.named && !run->rules_exist) {
        error_set(run->report, "SKIPPED: no gate is named, so this container's network is NOT filtered");
        error_fix(run->report, "set SNIGATE_ADDR, or leave out --if-configured (the Feature's ifConfigured)");
        return APPLY_SKIPPED;
    }
    return follow_plan(run);
}

enum apply_outcome apply(const struct invocation *invocation, struct nft *nft, struct services *services,
                         struct error *report)
{
    struct run run = {.nft = nft, .services = services, .report = report};

    if (links_are_the_hosts()) {
        error_set(report, "this is the host's own network, which the rules would cut off");
        error_fix(report, "run it in a container with a network of its own: no --network host");
        return APPLY_FAILED;
    }
    return make_run(&run, invocation);
}
