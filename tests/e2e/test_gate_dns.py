"""The gate as a resolver: nothing leaves for a name that is not allowed, and placeholders stand for names."""

import ipaddress
import socket

import pytest

from harness import clients, dns

NAME, GIT, REFUSED = "api.example.com", "git.example.com", "other.example.org"
POLICY = {"domains": [f".{NAME}", f"{GIT}:22"], "ask": ["ask.example.com"], "deny": [f"secret.{NAME}"]}
TYPES = [dns.A, dns.AAAA, dns.TXT, dns.MX, dns.SRV, dns.NS, dns.CNAME, dns.SOA, dns.PTR, dns.HTTPS, dns.ANY]

both_transports = pytest.mark.parametrize("tcp", [False, True], ids=["udp", "tcp"])


@pytest.fixture
def gate(internet, serve):
    return serve(POLICY)


def placeholder(gate, name, **options):
    (address,) = dns.ask(gate.address, name, **options).addresses
    assert ipaddress.ip_address(address) in ipaddress.ip_network("198.18.0.0/15")
    return address


@both_transports
def test_an_allowed_name_gets_its_vetted_addresses(internet, gate, tcp):
    public, public6 = internet.address(), internet.address(internet.PUBLIC6)
    internet.dns.set(NAME, "10.9.9.9", public, "fdff::1", public6, ttl=30)
    for kind, expected in ((dns.A, public), (dns.AAAA, public6)):
        reply = dns.ask(gate.address, "aPi.Example.com", kind, tcp)
        assert (reply.name, reply.id, reply.addresses) == ("aPi.Example.com", dns.Message.id, [expected])
        assert reply.answers[0].ttl <= 30


def test_a_missing_family_is_not_a_missing_name(internet, gate):
    internet.dns.set(NAME, internet.address())
    for name in (NAME, REFUSED):
        reply = dns.ask(gate.address, name, dns.AAAA)
        assert (reply.rcode, reply.answers) == (dns.NOERROR, ())
    assert dns.ask(gate.address, f"absent.{NAME}").rcode == dns.NXDOMAIN


def test_an_allowed_name_with_private_addresses_is_refused_at_connect(internet, gate):
    internet.dns.set(NAME, "10.9.9.9")
    placeholder(gate, NAME)


@both_transports
def test_no_query_leaves_for_a_name_that_is_not_allowed(internet, gate, tcp):
    names = [REFUSED, "ask.example.com", f"secret.{NAME}", f"x{NAME}", f"{NAME}.example.org", "example.com", "single"]
    names += [f"_data._tcp.{REFUSED}", f"{NAME}\0.example.org", "10.216.184.93.in-addr.arpa", ""]
    for name in names:
        for kind in TYPES:
            reply = dns.ask(gate.address, name, kind, tcp)
            assert all(address.startswith(("198.18.", "198.19.")) for address in reply.addresses)
    assert not internet.dns.queries
    gate.wait_log(verdict="deny", via="dns", host=REFUSED)


def test_service_labels_carry_no_data_out_under_a_name_allowed_alone(internet, serve):
    gate = serve({"domains": [NAME]})
    for name in (f"_stolen-data._tcp.{NAME}", f"_stolen-data.{NAME}", f"stolen-data.{NAME}"):
        for kind in (dns.SRV, dns.TXT):
            dns.ask(gate.address, name, kind)
    assert not internet.dns.queries


def test_only_the_question_is_passed_on(internet, gate):
    internet.dns.add(NAME, dns.TXT, b"\2hi")
    seen = []
    internet.dns.respond = lambda query: seen.append(query) or internet.dns.answer(query)
    stowaway = bytes(dns.Message("ApI.eXaMpLe.CoM", dns.TXT, answers=[dns.Record(REFUSED, dns.TXT, 0, b"\4data")]))
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.sendto(stowaway, gate.address)
        assert dns.ask(gate.address, "ApI.eXaMpLe.CoM", dns.TXT).answers
    assert {(query.name, query.answers) for query in seen} == {(NAME, ())}


def test_a_dot_inside_a_label_does_not_make_an_allowed_name(internet, gate):
    internet.dns.set(NAME, internet.address())
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.settimeout(20)
        sock.sendto(bytes(dns.Message("api-example.com")).replace(b"-", b"."), gate.address)
        assert not dns.Message.parse(sock.recv(512)).answers
    assert not internet.dns.queries


@both_transports
def test_srv_txt_and_mx_pass_and_https_and_svcb_do_not(internet, gate, tcp):
    target = dns.encode_name("mail.example.net")
    passing = {dns.TXT: b"\5hello", dns.MX: b"\0\1" + target, dns.SRV: b"\0\1\0\2\0\3" + target}
    for kind, data in (passing | dict.fromkeys([dns.HTTPS, dns.SVCB], b"\0\1\0\0\5\0\3ech")).items():
        internet.dns.add(f"_x._tcp.{NAME}", kind, data)
        reply = dns.ask(gate.address, f"_x._tcp.{NAME}", kind, tcp)
        assert reply.rcode == dns.NOERROR
        assert [record.data for record in reply.answers] == ([data] if kind in passing else [])


def test_a_long_answer_is_truncated_over_udp_and_whole_over_tcp(internet, workspace, gate):
    for number in range(20):
        internet.dns.add(NAME, dns.TXT, clients.vector(1, b"%200d" % number))
    reply = dns.ask(gate.address, NAME, dns.TXT)
    assert reply.flags & dns.TRUNCATED and len(bytes(reply)) <= 512
    dig = workspace.run("dig", "+short", "-p", gate.port, "@127.0.0.1", NAME, "TXT", status=0)
    assert len(dig.stdout.splitlines()) == 20


def test_queries_over_tcp_may_be_pipelined_cut_and_followed_by_a_half_close(internet, gate):
    internet.dns.set(f"*.{NAME}", internet.address())
    names = [f"n{number}.{NAME if number % 2 else REFUSED}" for number in range(20)]
    stream = b"".join(dns.frame(dns.Message(name, id=number)) for number, name in enumerate(names))
    with gate.connect() as sock:
        for at in range(0, len(stream), 7):
            sock.sendall(stream[at : at + 7])
        sock.shutdown(socket.SHUT_WR)
        replies = [dns.Message.parse(dns.read_frame(sock)) for _ in names]
    assert {reply.id: reply.name for reply in replies if reply.addresses} == dict(enumerate(names))


def test_broken_queries_get_no_answer_that_is_larger(internet, gate):
    good = bytes(dns.Message(NAME))
    broken = [good[:size] for size in range(len(good))]
    broken += [good[:12] + b"\xc0\x0c\0\1\0\1", good[:5] + b"\2" + good[6:] + good[12:], good[:2] + b"\x28" + good[3:]]
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.settimeout(20)
        for packet in [*broken, bytes(dns.Message(NAME, id=2).reply()), bytes(dns.Message(REFUSED, id=1))]:
            sock.sendto(packet, gate.address)
        while (reply := sock.recv(512))[:2] != b"\0\1":
            assert reply[:2] != b"\0\2", "a reply must get no reply"
            assert reply[3] & 15 != dns.NOERROR and len(reply) <= len(good) * 2
    assert not internet.dns.queries


def test_a_placeholder_stands_for_its_name(internet, gate):
    internet.tcp(GIT, 22)
    addresses = {name: placeholder(gate, name) for name in (GIT, REFUSED, "ask.example.com")}
    assert len(set(addresses.values())) == 3
    assert placeholder(gate, GIT.upper(), tcp=True) == addresses[GIT]
    with gate.connect() as sock:
        assert clients.open_tunnel(sock, "connect", addresses[GIT], 22) and clients.echoes(sock)
    gate.wait_log(verdict="allow", host=GIT, port=22)
    for name, port in ((GIT, 23), (REFUSED, 22)):
        with gate.connect() as sock:
            assert not clients.open_tunnel(sock, "connect", addresses[name], port)
        gate.wait_log(verdict="deny", host=name, port=port)


def test_an_origin_never_hears_a_placeholder_in_place_of_its_name(internet, serve):
    """A server of many names would take it for a request that names none."""
    tls = internet.tcp(GIT, 443)
    web = internet.web(GIT, addresses=[tls.address], https=None)
    gate = serve({"domains": [GIT, f"{GIT}:22"]})
    address = placeholder(gate, GIT)
    assert clients.tls_outcome(gate, address) == "denied" and not tls.connections
    with gate.connect() as sock:
        sock.sendall(clients.request(address) + clients.request(GIT, f"http://{address}/"))
        assert [clients.read_response(sock).status for _ in range(2)] == [200, 200]
    assert [seen.headers["Host"] for seen in web.requests] == [GIT, GIT]


def test_an_address_that_stands_for_no_name_is_refused(internet, serve):
    gate = serve({"mode": "blocklist", "domains": [REFUSED]})
    with gate.connect() as sock:
        assert not clients.open_tunnel(sock, "connect", "198.18.1.2", 22)
    gate.wait_log(verdict="deny", reason="unknown-placeholder")


def test_placeholders_are_distinct_and_outlive_the_gate(internet, serve, gate):
    internet.tcp(GIT, 22)
    # Enough that some hash alike in a range of 131,072.
    names = [GIT, *(f"n{number}.example.org" for number in range(1500))]
    before = {name: placeholder(gate, name) for name in names}
    assert len(set(before.values())) == len(names)
    gate.stop()
    gate = serve(POLICY)
    with gate.connect() as sock:
        assert clients.open_tunnel(sock, "connect", before[GIT], 22) and clients.echoes(sock)
    assert {name: placeholder(gate, name) for name in reversed(names)} == before
