/* Whether the rules hold, and lead to the right gate. */
#include "base/file.h"
#include "base/socket.h"
#include "setup/client.h"
#include "setup/plan.h"
#include "setup/rules.h"
#include "setup/service.h"
#include "setup/verify.h"

#include <errno.h>
#include <linux/capability.h>
#include <netinet/ip_icmp.h>
#include <string.h>
#include <unistd.h>

#define REAPPLY "something changed the rules; restart the container, or run: sudo " SETUP_PROGRAM

/* Addresses that are set aside for benchmarks and for documents belong to nobody. */
// clang-format off
#define NOWHERE4 {4, {198, 18, 0, 1}}
#define NOWHERE6 {16, {0x20, 0x01, 0x0d, 0xb8, [15] = 1}}
// clang-format on

static const struct way_out {
    const char *probe, *name;
    int type, protocol;
    struct endpoint to;
} ways_out[] = {
    {"other-ports", "TCP to other ports", SOCK_STREAM, 0, {NOWHERE4, 9}},
    {"udp", "UDP", SOCK_DGRAM, 0, {NOWHERE4, 443}},
    {"icmp", "ICMP", SOCK_DGRAM, IPPROTO_ICMP, {NOWHERE4, 0}},
    {"ipv6-tcp", "TCP over IPv6", SOCK_STREAM, 0, {NOWHERE6, 443}},
    {"ipv6-udp", "UDP over IPv6", SOCK_DGRAM, 0, {NOWHERE6, 53}},
    {"docker-resolver", "the real port of Docker's resolver", SOCK_DGRAM, 0, {{4, {127, 0, 0, 11}}, 9}},
};

/* With one hop to live, only this container can complete a connection, and what escapes dies at its host. */
static bool is_open(const struct way_out *way)
{
    static const uint8_t echo[ICMP_MINLEN] = {ICMP_ECHO};
    int fd = way->protocol ? socket(AF_INET, way->type | SOCK_CLOEXEC, way->protocol)
                           : client_socket(&way->to.address, way->type);
    bool v6 = way->to.address.length == 16, open = false;

    if (fd >= 0 && socket_set_option(fd, v6 ? IPPROTO_IPV6 : IPPROTO_IP, v6 ? IPV6_UNICAST_HOPS : IP_TTL, 1)) {
        if (client_connect(fd, &way->to))
            open = way->type == SOCK_DGRAM && send(fd, echo, sizeof echo, 0) >= 0;
        else if (errno != ECONNREFUSED && errno != EADDRNOTAVAIL)
            open = route_to(&way->to.address).interface != 0;
    }
    file_close(&fd);
    return open;
}

static void probe_ways_out(struct findings *findings)
{
    for (const struct way_out *way = ways_out; way < &ways_out[COUNT_OF(ways_out)]; way++) {
        if (is_open(way))
            finding(findings, way->probe, FINDING_FAIL, REAPPLY, "%s is open", way->name);
        else
            finding(findings, way->probe, FINDING_OK, NULL, "%s: no way around the gate", way->name);
    }
}

static void explain_missing_rules(struct findings *findings)
{
    struct nft nft;

    finding(findings, "rules", FINDING_FAIL, "run: sudo " SETUP_PROGRAM "; or start the workload in its sidecar",
            "the rules are not in place, so nothing is filtered");
    if (!container_has_capability(CAP_NET_ADMIN))
        finding(findings, "net-admin", FINDING_FAIL,
                "add \"capAdd\": [\"NET_ADMIN\"] and rebuild, or use the sidecar: snigate sidecar",
                "without NET_ADMIN the rules cannot be applied from here");
    if (!nft_open(&nft) && errno == EPROTONOSUPPORT)
        finding(findings, "nftables", FINDING_FAIL, "on the host, run: sudo modprobe nf_tables",
                "the kernel offers no nftables");
    nft_close(&nft);
}

static enum gate_answer identify_on(uint16_t port, struct gate_identity *identity, struct error *error)
{
    int fd = client_socket(&gate_by_redirect.address, SOCK_STREAM);
    enum gate_answer answer = gate_identify(fd, &(struct endpoint){gate_by_redirect.address, port}, identity, error);

    file_close(&fd);
    return answer;
}

static void probe_identity(struct findings *findings, const struct gate_identity *identity)
{
    struct plan plan;
    struct error error;

    if (!plan_make(&plan, &(struct settings){0}, &(struct settings){0}, true, &error) ||
        !gate_serves(identity, plan.project, &error))
        finding(findings, "project", FINDING_FAIL, error.fix[0] ? error.fix : NULL, "%s", error.message);
    else if (plan.project[0])
        finding(findings, "project", FINDING_OK, NULL, "the gate is this project's");
    if (strcmp(identity->version, SNIGATE_VERSION) != 0)
        finding(findings, "version", FINDING_WARN, "on the host, run `snigate init` again, and rebuild the container",
                "the gate is version %s, and this helper " SNIGATE_VERSION, identity->version);
    if (!identity->enforces)
        finding(findings, "enforce", FINDING_FAIL, "remove `enforce: false` from the policy, then: snigate trust",
                "the gate only logs, and lets every name through");
    else if (!identity->allowlist)
        finding(findings, "enforce", FINDING_WARN, "for a boundary, set `mode: allowlist`",
                "the policy is a blocklist, so every name that it does not list is open");
}

static void probe_refusal(struct findings *findings)
{
    static const char request[] = "GET / HTTP/1.1\r\nHost: probe.invalid\r\nConnection: close\r\n\r\n";
    int fd = client_socket(&gate_by_redirect.address, SOCK_STREAM);
    struct buffer reply = {0};

    if (client_exchange(fd, &gate_by_redirect, reader_of_text(request), &reply) &&
        strstr(buffer_text(&reply), "HTTP/1.1 403") == reply.data)
        finding(findings, "refusal", FINDING_OK, NULL, "a name that is not allowed is refused");
    else
        finding(findings, "refusal", FINDING_FAIL, "on the host, run: snigate restart",
                "the gate did not refuse probe.invalid");
    buffer_free(&reply);
    file_close(&fd);
}

static bool reaches_gate_dns(const struct address *server)
{
    int fd = client_socket(server, SOCK_DGRAM);
    struct lookup_reply reply;
    struct hostname name;
    bool reaches = hostname_parse(&name, reader_of_text("snigate.internal")) && lookup_ask(fd, server, &name, &reply) &&
                   address_equal(&reply.stand_in, &gate_by_redirect.address);

    file_close(&fd);
    return reaches;
}

static void probe_dns(struct findings *findings)
{
    struct address server = lookup_name_server();

    if (!reaches_gate_dns(&gate_by_redirect.address))
        finding(findings, "dns", FINDING_FAIL, "let UDP through to the gate's port; on the host, run: snigate doctor",
                "DNS does not reach the gate");
    else if (!server.length)
        finding(findings, "dns", FINDING_WARN, "give the container any IPv4 name server that is not its own address",
                "/etc/resolv.conf names no server whose queries the rules can redirect");
    else if (!reaches_gate_dns(&server))
        finding(findings, "dns", FINDING_FAIL, REAPPLY, "queries for %s are not answered by the gate",
                address_format(&server).text);
    else
        finding(findings, "dns", FINDING_OK, NULL, "DNS is answered by the gate");
}

static void probe_gate(struct findings *findings)
{
    struct gate_identity identity;
    struct error error;
    enum gate_answer answer = identify_on(80, &identity, &error);

    if (answer != GATE_ANSWERED) {
        finding(findings, answer == GATE_SILENT ? "firewall" : "gate", FINDING_FAIL, error.fix,
                "the container has no network: %s", error.message);
        return;
    }
    finding(findings, "gate", FINDING_OK, NULL, "port 80 leads to the gate%s%s", identity.name[0] ? " of " : "",
            identity.name);
    probe_identity(findings, &identity);
    /* The gate goes by a client's first byte, so plain HTTP can test this redirect too. */
    if (identify_on(443, &identity, &error) == GATE_ANSWERED)
        finding(findings, "tls", FINDING_OK, NULL, "port 443 leads to the gate");
    else
        finding(findings, "tls", FINDING_FAIL, REAPPLY, "port 443 does not lead to the gate");
    probe_refusal(findings);
    probe_dns(findings);
    if (forwarder_is_running())
        finding(findings, "forwarder", FINDING_OK, NULL, "other ports are put to the gate");
    else
        finding(findings, "forwarder", FINDING_WARN, "free TCP port 19288, and run: sudo " SETUP_PROGRAM,
                "the forwarder is not running, so only ports 80 and 443 work");
}

void probe_network(struct findings *findings)
{
    if (route_to(&gate_by_redirect.address).interface == 0)
        finding(findings, "route", FINDING_FAIL, "if its sidecar was restarted, restart this container too",
                "the container has no default route, and so no network");
    /* With no rules, the other probes would really leave. */
    if (!rules_are_in_place()) {
        explain_missing_rules(findings);
        return;
    }
    finding(findings, "rules", FINDING_OK, NULL, "the rules are in place");
    probe_gate(findings);
    probe_ways_out(findings);
}
