#include "setup/discovery.h"

#include "base/file.h"
#include "setup/rules.h"

static const char *const host_names[] = {"host.docker.internal", "host.containers.internal"};

struct search {
    struct discovery *discovery;
    struct nft *nft;
    const struct plan *plan;
    const struct links *links;
    struct error *error;
    struct hostname names[COUNT_OF(host_names)];
    size_t name_count;
    struct addresses tried;
};

/* Returns a socket that the rules let out to this address, or -1. */
static int open_errand(struct search *search, const struct address *to, int type)
{
    int fd = client_socket(to, type);

    if (!rules_mark_errand(fd) || !rules_let_errands_reach(search->nft, to))
        file_close(&fd);
    return fd;
}

static enum gate_answer ask(struct search *search, const struct endpoint *gate, struct error *error)
{
    int fd = open_errand(search, &gate->address, SOCK_STREAM);
    enum gate_answer answer = GATE_DOWN;

    if (fd >= 0)
        answer = gate_identify(fd, gate, &search->discovery->identity, error);
    else
        error_set_errno(error, "cannot ask for the gate");
    file_close(&fd);
    if (answer == GATE_ANSWERED && !gate_serves(&search->discovery->identity, search->plan->project, error))
        return GATE_STRANGER;
    return answer;
}

/* Unless it is the gate, the address is kept only if it is `better` than those that were tried before. */
static bool try_address(struct search *search, const struct address *address, bool better)
{
    struct endpoint gate = {*address, search->plan->gate.port};
    size_t tried = search->tried.count;
    struct error error;

    /* The workload could listen on the container's own addresses. */
    if (address->length == 4 && !links_own(search->links, address))
        addresses_add(&search->tried, address);
    if (search->tried.count == tried)
        return false;

    enum gate_answer answer = ask(search, &gate, &error);
    if (answer == GATE_ANSWERED) {
        search->discovery->gate = gate;
        return true;
    }
    if (!search->discovery->met_stranger && (tried == 0 || better || answer == GATE_STRANGER)) {
        search->discovery->gate = gate;
        *search->error = error;
    }
    search->discovery->met_stranger |= answer == GATE_STRANGER;
    return false;
}

static bool try_hosts_file(struct search *search)
{
    struct addresses listed = {0};

    for (size_t i = 0; i < search->name_count; i++)
        lookup_in_hosts_file(&search->names[i], &listed);
    for (size_t i = 0; i < listed.count; i++)
        if (try_address(search, &listed.items[i], false))
            return true;
    return false;
}

static bool try_name(struct search *search, const struct address *server, const struct hostname *name, bool better)
{
    int fd = open_errand(search, server, SOCK_DGRAM);
    struct lookup_reply reply = {0};
    bool answered = fd >= 0 && lookup_ask(fd, server, name, &reply);

    file_close(&fd);
    lookup_keep_nearby(&reply.addresses);
    for (size_t i = 0; answered && i < reply.addresses.count; i++)
        if (try_address(search, &reply.addresses.items[i], better && i == 0))
            return true;
    return false;
}

static bool try_dns(struct search *search, bool first_run)
{
    struct address server = lookup_name_server();

    if (!server.length)
        return false;
    /* Once the workload runs, it can forge a datagram from any local address. */
    if (range_contains(&docker_resolver, &server) && !(first_run && rules_let_root_resolve(search->nft)))
        return false;
    for (size_t i = 0, tried = search->tried.count; i < search->name_count; i++)
        if (try_name(search, &server, &search->names[i], search->tried.count == tried))
            return true;
    return false;
}

static bool try_everywhere(struct search *search, bool first_run)
{
    const struct plan *plan = search->plan;

    if (target_is_address(&plan->gate))
        return try_address(search, &plan->gate.address, false);
    if (try_hosts_file(search))
        return true;
    if (target_same_host(&plan->gate, &plan->settings.sought) && try_address(search, &plan->settings.found, false))
        return true;

    bool known = search->tried.count > 0;
    if (!target_is_set(&plan->gate)) {
        /* Before DNS, since on Linux this is the host, and nobody resolves those names. */
        struct address gateway = route_to(&gate_by_redirect.address).gateway;

        if (try_address(search, &gateway, false))
            return true;
    }
    return !known && try_dns(search, first_run);
}

static void explain_nowhere(const struct target *gate, struct error *error)
{
    if (target_is_address(gate))
        error_set(error, "%s is this container's own address, where the workload could play the gate",
                  target_format_host(gate).text);
    else
        error_set(error, "cannot find the address of %s, or it is a public one",
                  target_is_name(gate) ? gate->name.text : "the host");
    error_fix(error,
              "name the host as the container reaches it: the Feature's option `gate`, or " SETUP_PROGRAM " HOST:PORT");
}

void discover_gate(struct discovery *discovery, struct nft *nft, const struct plan *plan, const struct links *links,
                   bool first_run, struct error *error)
{
    struct search search = {.discovery = discovery, .nft = nft, .plan = plan, .links = links, .error = error};

    *discovery = (struct discovery){0};
    if (target_is_name(&plan->gate))
        search.names[search.name_count++] = plan->gate.name;
    for (size_t i = 0; !target_is_set(&plan->gate) && i < COUNT_OF(host_names); i++)
        search.name_count += hostname_parse(&search.names[search.name_count], reader_of_text(host_names[i]));
    explain_nowhere(&plan->gate, error);
    if (try_everywhere(&search, first_run)) {
        discovery->outcome = DISCOVERY_FOUND;
        discovery->met_stranger = false;
        return;
    }
    /* Silence does not clear a wrong listener: the workload can make a run's question fail, by starving it. */
    discovery->met_stranger |= plan->settings.met_stranger;
    discovery->outcome = search.tried.count == 0 || discovery->met_stranger ? DISCOVERY_FAILED : DISCOVERY_AWAITED;
}
