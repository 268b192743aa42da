"""Resolving, vetting and dialling."""

import time
from pathlib import Path

import pytest

from harness import Origin, clients, dns, streams, wait_until
from harness.clients import get, tls_outcome
from harness.origins import reset

NAME, SECOND = "api.example.com", "cdn.example.com"

# What a name under `private` may resolve to, and what only a range there opens.
PRIVATE = [
    "10.9.9.9",
    "100.64.0.1",
    "100.127.255.254",
    "172.16.0.1",
    "172.31.255.1",
    "192.168.9.9",
    "fc00::1",
    "fdff::1",
]
RESERVED = ["0.0.0.0", "0.1.2.3", "127.0.0.1", "127.9.9.9", "169.254.77.1", "192.0.0.9", "192.0.2.1", "192.88.99.1"]
RESERVED += ["198.18.0.1", "198.19.255.1", "198.51.100.1", "203.0.113.1", "224.0.0.1", "240.0.0.1", "255.255.255.255"]
RESERVED += ["::", "::1", "::5db8:d80a", "::ffff:127.0.0.1", "64:ff9b::7f00:1", "64:ff9b:1::1", "100::1", "2001::1"]
RESERVED += ["2001:db8::1", "2002::1", "3fff::1", "fe80::1", "fec0::1", "ff02::1"]


@pytest.mark.parametrize(
    ("policy", "addresses"),
    [
        ({}, [*PRIVATE, *RESERVED, "::ffff:10.9.9.9", "64:ff9b::a09:909"]),
        ({"enforce": False}, PRIVATE + RESERVED),
        ({"private": ["*.example.com"]}, RESERVED),
    ],
    ids=["default", "not enforced", "name under private"],
)
def test_addresses_that_are_not_public_are_refused(internet, serve, policy, addresses):
    gate = serve({"domains": ["*.example.com"], **policy})
    for number, address in enumerate(addresses):
        internet.dns.set(f"n{number}.example.com", address)
        assert tls_outcome(gate, f"n{number}.example.com") == "denied", address


def test_private_opens_a_name_and_the_refusal_says_so(internet, serve):
    for name, prefix in ((NAME, internet.PRIVATE), (SECOND, internet.PRIVATE6)):
        internet.web(name, [internet.address(prefix)])
    gate = serve({"domains": [NAME, SECOND]})
    refusal = get(gate, NAME)
    assert refusal.status == 403 and f"--private {NAME}" in refusal.body.decode()
    gate.wait_log(verdict="deny", host=NAME, reason="private-address", address=internet.dns.addresses(NAME)[0])
    gate.reload({"domains": [NAME, SECOND], "private": [SECOND]})
    assert (get(gate, NAME).status, get(gate, SECOND).status) == (403, 200)
    gate.reload({"domains": [NAME], "private": [NAME, SECOND]})
    assert (get(gate, NAME).status, get(gate, SECOND).status) == (200, 403)


def test_the_hosts_own_addresses_are_refused_unless_opened(internet, workspace, serve, closing):
    gate = serve({"domains": ["*.example.com"], "private": ["loop.example.com", "wan.example.com"]})
    # The public-looking one comes after the gate started, as on a laptop that joins a network.
    workspace.run("ip", "addr", "add", "93.184.219.1/32", "dev", "uplink", status=0)
    own = {"loop.example.com": "127.0.0.1", "lan.example.com": internet.HOST, "wan.example.com": "93.184.219.1"}
    origin = closing(Origin(list(own.values()), 443))
    for name, address in own.items():
        internet.dns.set(name, address)
        assert tls_outcome(gate, name) == "denied", name
    assert not origin.connections
    gate.reload({"domains": ["*.example.com"], "private": list(own.values())})
    assert {tls_outcome(gate, name) for name in own} == {"relayed"}


def test_the_gate_never_dials_itself(internet, bridge, serve):
    internet.dns.set(NAME, "127.0.0.1")
    hosts = [NAME, "127.0.0.1", "0.0.0.0", bridge.address]
    rules = [f"{host}:{port}" for host in hosts for port in (19287, 19999)]
    gate = serve({"domains": rules, "private": ["127.0.0.0/8", "0.0.0.0/8", "172.17.0.0/16"]})
    for rule in rules:
        with gate.connect() as sock:
            assert not clients.open_tunnel(sock, "connect", rule.split(":")[0], int(rule.split(":")[1])), rule
    gate.wait_log(reason="own-listener")


def test_only_the_vetted_part_of_an_answer_is_dialled(internet, serve):
    private, denied, public = internet.address(internet.PRIVATE), internet.address(), internet.address()
    origin = internet.tcp(NAME, 443, addresses=[private, denied, public])
    internet.dns.set(SECOND, private, denied, internet.address())
    gate = serve({"domains": [NAME, SECOND], "deny": [f"{denied}/32"]})
    assert tls_outcome(gate, SECOND) != "relayed"
    assert tls_outcome(gate, NAME) == "relayed"
    assert {connection.local for connection in origin.connections} == {public}


def test_a_denied_range_covers_what_a_name_resolves_to(internet, serve):
    internet.tcp(NAME, 443)
    gate = serve({"domains": [NAME], "deny": [f"{internet.PUBLIC}0/24"]})
    assert tls_outcome(gate, NAME) == "denied"
    gate.wait_log(verdict="deny", reason="denied-address")


def test_a_name_that_flips_to_a_private_address_never_gets_there(internet, serve):
    origin = internet.tcp(NAME, 443, addresses=[internet.address(), internet.address(internet.PRIVATE)])

    def flip(query):
        address = origin.addresses[sum(seen.type == dns.A for seen in internet.dns.queries) % 2]
        return [query.reply([dns.address_record(NAME, address, ttl=0)] if query.type == dns.A else [])]

    internet.dns.respond = flip
    gate, outcomes = serve({"domains": [NAME]}), set()
    wait_until(lambda: outcomes.add(tls_outcome(gate, NAME)) or outcomes == {"relayed", "denied"}, "both answers")
    assert {connection.local for connection in origin.connections} == {origin.address}


@pytest.mark.parametrize("dead", ["refusing", "silent", "silent IPv6", "unreachable IPv6"])
def test_a_dead_first_address_is_passed_over(internet, serve, dead):
    origin = internet.tcp(NAME, 443)
    first = {"refusing": internet.address(), "silent": internet.SILENT, "silent IPv6": internet.SILENT6}
    internet.dns.set(NAME, first.get(dead, "2606:2800:220:3::1"), origin.address)
    gate, started = serve({"domains": [NAME]}), time.monotonic()
    assert tls_outcome(gate, NAME) == "relayed"
    assert time.monotonic() - started < 4


@pytest.mark.parametrize("ignored", [dns.A, dns.AAAA], ids=["A", "AAAA"])
def test_one_family_does_not_wait_for_the_others_answer(internet, serve, ignored):
    internet.tcp(NAME, 443, addresses=[internet.address(), internet.address(internet.PUBLIC6)])
    internet.dns.respond = lambda query: [] if query.type == ignored else internet.dns.answer(query)
    gate, started = serve({"domains": [NAME]}), time.monotonic()
    assert tls_outcome(gate, NAME) == "relayed"
    assert time.monotonic() - started < 4


@pytest.mark.parametrize("early", ["2606:2800:220:3::1", "silent", "fdff::1"], ids=["unreachable", "silent", "private"])
def test_the_family_that_answers_late_still_gets_its_turn(internet, serve, early):
    internet.dns.set(NAME, internet.SILENT6 if early == "silent" else early, internet.tcp(None, 443).address)

    def answer_ipv4_late(query):
        time.sleep(0.5 if query.type == dns.A else 0)
        return internet.dns.answer(query)

    internet.dns.delay, internet.dns.respond = 0.001, answer_ipv4_late
    assert tls_outcome(serve({"domains": [NAME]}), NAME) == "relayed"


def test_the_family_that_answers_late_leaves_earlier_attempts_running(internet, workspace, serve):
    def answer_ipv6_late(query):
        wait_until(lambda: query.type == dns.A or first)
        return internet.dns.answer(query)

    def attempts(family):
        """The local end of each."""
        return workspace.run("ss", family, "-Htn", "state", "syn-sent").stdout.split()[2::4]

    first = []
    internet.dns.set(NAME, internet.SILENT, internet.SILENT6)
    internet.dns.delay, internet.dns.respond = 0.001, answer_ipv6_late
    with serve({"domains": [NAME]}).connect() as sock:
        sock.sendall(clients.hello(NAME))
        first += wait_until(lambda: attempts("-4"), "the first attempt")
        wait_until(lambda: attempts("-6"), "the second attempt")
        assert attempts("-4") == first


def test_half_an_answer_is_not_kept_for_long(internet, serve):
    internet.dns.set(NAME, "2606:2800:220:3::1", internet.tcp(None, 443).address, ttl=300)
    internet.dns.respond = lambda query: (
        [query.reply(flags=dns.SERVFAIL)] if query.type == dns.A else internet.dns.answer(query)
    )
    gate = serve({"domains": [NAME]})
    assert tls_outcome(gate, NAME) == "failed"
    internet.dns.respond = internet.dns.answer
    wait_until(lambda: tls_outcome(gate, NAME) == "relayed", "the other family")


def test_one_clients_abandoned_lookups_leave_room_for_anothers(internet, serve, container):
    internet.tcp(NAME, 443)
    internet.dns.add(NAME, dns.TXT, b"\2hi")
    internet.dns.respond = lambda query: internet.dns.answer(query) if query.name == NAME else []
    # Each resolver that is tried keeps a lookup waiting for longer.
    gate = serve({"domains": ["*.example.com"], "dns_servers": [internet.dns.address] * 4})
    for number in range(4700):
        with gate.connect() as sock:
            sock.sendall(dns.frame(dns.Message(f"n{number}.example.com", dns.TXT if number < 550 else dns.A)))
            if number % 100 == 99:
                get(gate, "snigate.internal")
            reset(sock)
    for kind in (dns.A, dns.TXT):
        assert dns.ask((container.bridge.address, gate.port), NAME, kind, inside=container).answers


def test_a_listed_name_that_does_not_resolve_is_an_error_and_the_rest_works(internet, serve):
    internet.web(NAME)
    gate = serve({"domains": [NAME, SECOND]})
    assert (get(gate, SECOND).status, tls_outcome(gate, SECOND), get(gate, NAME).status) == (502, "failed", 200)
    gate.wait_log(verdict="error", host=SECOND, reason="no-such-name")
    assert not gate.log(verdict="deny")


def test_a_name_is_resolved_once_for_many_streams(internet, serve, closing):
    streams.stream_origin(internet, NAME)
    internet.dns.delay = 0.2
    gate = serve({"domains": [NAME]})
    for _ in range(2):
        assert all(map(clients.echoes, [closing(streams.open_stream(gate, "tls", NAME)) for _ in range(20)]))
    assert sorted(query.type for query in internet.dns.queries) == [dns.A, dns.AAAA]


def test_new_connections_follow_a_name_that_moves(internet, serve):
    old, new = internet.tcp(None, 443), internet.tcp(None, 443)
    internet.dns.set(NAME, old.address, ttl=1)
    gate = serve({"domains": [NAME]})
    assert tls_outcome(gate, NAME) == "relayed" and old.used
    internet.dns.set(NAME, new.address, ttl=1)
    wait_until(lambda: tls_outcome(gate, NAME) == "relayed" and new.used, "the new address", timeout=8)


def test_a_busy_name_is_refreshed_before_its_ttl_ends(internet, serve):
    internet.dns.set(NAME, internet.tcp(None, 443).address, ttl=8)
    gate = serve({"domains": [NAME]})
    assert tls_outcome(gate, NAME) == "relayed"
    asked = len(internet.dns.queries)
    # From here on no answer comes: a stream that waited for one would fail.
    internet.dns.respond = lambda _: []

    def use():
        assert tls_outcome(gate, NAME) == "relayed"
        return len(internet.dns.queries) > asked

    wait_until(use, "a refresh")


def test_aliases_and_truncated_answers_are_followed(internet, serve):
    origin = internet.tcp(None, 443)
    internet.dns.add(NAME, dns.CNAME, dns.encode_name("edge.example.net"))
    internet.dns.set("edge.example.net", *[origin.address] * 60)
    assert tls_outcome(serve({"domains": [NAME]}), NAME) == "relayed"
    assert "tcp" in {query.transport for query in internet.dns.queries}


def test_search_domains_do_not_turn_an_allowed_name_into_another(internet, serve):
    origin = internet.tcp(f"{NAME}.corp.example.org", 443)
    Path("/etc/resolv.conf").write_text(f"nameserver {internet.RESOLVER}\nsearch corp.example.org\noptions ndots:5\n")
    assert tls_outcome(serve({"domains": [NAME]}), NAME) == "failed"
    assert not origin.connections and not internet.dns.asked("example.org")


def test_the_hosts_file_comes_first(internet, serve):
    listed, _ = internet.tcp(None, 443), internet.tcp(NAME, 443)
    Path("/etc/hosts").write_text(f"{listed.address} {NAME}\n")
    gate = serve({"domains": [NAME]})
    assert tls_outcome(gate, NAME) == "relayed" and listed.used
    assert dns.ask(gate.address, NAME).addresses == [listed.address]
    assert not internet.dns.queries


@pytest.mark.parametrize("how", ["rewritten", "replaced", "linked"])
def test_a_change_of_resolver_is_followed(internet, workspace, serve, how):
    resolver = internet.resolver()
    resolver.set("*.example.com", internet.tcp(None, 443).address)
    gate = serve({"domains": ["*.example.com"]}, user=True)
    assert tls_outcome(gate, NAME) == "failed"
    config = Path("/etc/resolv.conf")
    if how != "rewritten":
        config.unlink()
    if how == "linked":  # as a VPN's client does, to a file of its own
        config.symlink_to(workspace.write(workspace.root / "vpn/resolv.conf", ""))
    config.write_text(f"nameserver {resolver.address}\n")
    wait_until(lambda: tls_outcome(gate, NAME) == "relayed", "the new resolver to be used")


def test_dns_servers_replace_the_systems(internet, serve):
    origin = internet.tcp(None, 443, addresses=[internet.address(internet.PRIVATE)])
    first, second = internet.resolver(internet.address(internet.PRIVATE)), internet.resolver(port=5353)
    first.set(NAME, origin.address)
    second.set(SECOND, origin.address)
    policy = {"domains": [NAME, SECOND], "private": [NAME, SECOND]}
    gate = serve(policy | {"dns_servers": [first.address]})
    assert tls_outcome(gate, NAME) == "relayed"
    gate.reload(policy | {"dns_servers": [f"{second.address}:5353"]})
    assert tls_outcome(gate, SECOND) == "relayed"
    assert not internet.dns.queries and not first.asked(SECOND)
