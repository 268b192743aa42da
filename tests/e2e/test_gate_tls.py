"""TLS by the name in the hello: real captures, real clients, and hellos that are wrong."""

import contextlib
import csv
import os
import time

import pytest

from harness import SHARED, Origin, clients, wait_until
from harness.clients import extension, hello, tls_outcome
from harness.origins import reset

NAME = "api.example.com"
HELLOS = SHARED / "hellos"


def captures():
    if not HELLOS.is_dir():
        return [pytest.param(None, None, marks=pytest.mark.skip(reason=f"{HELLOS} is absent"))]
    rows = csv.DictReader((HELLOS / "index.tsv").read_text().splitlines(), delimiter="\t")
    return [pytest.param((HELLOS / row["file"]).read_bytes(), row["expected"], id=row["file"]) for row in rows]


@pytest.fixture
def origin(internet):
    return internet.tcp(NAME, 443)


@pytest.fixture
def gate(origin, serve):
    return serve({"domains": [NAME]})


def cuts(message):
    """Every place, but for a huge hello, whose filling is sampled."""
    boundaries = [at for at in range(len(message)) if message.startswith(message[:3], at)]
    return [
        at for at in range(1, len(message)) if at < 2000 or at % 61 == 0 or any(-9 < at - b < 9 for b in boundaries)
    ]


def replies_when_cut(gate, message):
    places = cuts(message)
    for batch in (places[start : start + 100] for start in range(0, len(places), 100)):
        socks = [gate.connect() for _ in batch]
        for sock, at in zip(socks, batch, strict=True):
            sock.sendall(message[:at])
        # Once the gate has answered a later client, it has read the first parts by themselves.
        clients.get(gate, "snigate.internal")
        for sock, at in zip(socks, batch, strict=True):
            sock.sendall(message[at:])
        for sock in socks:
            yield clients.read(sock, len(message))
            reset(sock)


@pytest.mark.parametrize(("message", "name"), captures())
def test_capture_gets_its_verdict_in_any_shape(internet, serve, closing, message, name):
    origin = closing(Origin(["127.0.0.1"], 443)) if name == "localhost" else internet.tcp(name, 443)
    gate = serve({"mode": "blocklist", "domains": ["blocked.example.com"], "private": ["127.0.0.1"]})
    if name == "!":
        with gate.connect() as sock:
            sock.sendall(message)
            assert message not in clients.read_until_closed(sock)
        gate.wait_log(verdict="deny")
        assert not origin.connections
        return
    reason = {"-": "no-name", "192.0.2.1": "address-not-listed"}.get(name)
    shapes = [message, *(clients.records(clients.unpack_records(message), size) for size in (1, 2, 7))]
    assert {tls_outcome(gate, None, shape) for shape in shapes} == {"denied" if reason else "relayed"}
    if reason:
        gate.wait_log(verdict="deny", via="tls", reason=reason)
        assert all(map(clients.is_denial, replies_when_cut(gate, message)))
        assert not origin.connections
        return
    gate.wait_log(verdict="allow", via="tls", host=name, port=443)
    assert sorted(connection.received for connection in origin.used) == sorted(shapes)
    assert set(replies_when_cut(gate, message)) == {message}
    gate.reload({"domains": ["other.example.com"]})
    assert {tls_outcome(gate, None, shape) for shape in shapes} == {"denied"}


NODE = """require('https').get({host: '127.0.0.1', port: 19287, servername: 'HOST', headers: {host: 'HOST'}},
    reply => reply.pipe(process.stdout))"""
PYTHON = """import socket, ssl, sys
sock = ssl.create_default_context().wrap_socket(socket.create_connection(('127.0.0.1', 19287)), server_hostname='HOST')
sock.sendall(sys.stdin.buffer.read())
print(sock.makefile().read())"""
CURL = "curl -sS --connect-to ::127.0.0.1:19287 https://HOST/"
REAL_CLIENTS = {
    "curl": CURL.split(),
    "curl-tls1.2": [*CURL.split(), "--tls-max", "1.2"],
    "openssl": ["sh", "-c", "openssl s_client -quiet -ignore_unexpected_eof -connect 127.0.0.1:19287 -servername HOST"],
    "gnutls": ["bash", "-c", "gnutls-cli --x509cafile $SSL_CERT_FILE --{sni,verify}-hostname=HOST -p 19287 127.0.0.1"],
    "node": ["node", "-e", NODE],
    "python": ["/usr/bin/python3", "-c", PYTHON],
}


@pytest.mark.parametrize("client", REAL_CLIENTS)
def test_real_client(internet, workspace, serve, client):
    def fetch(host):
        command = [word.replace("HOST", host) for word in REAL_CLIENTS[client]]
        return workspace.run(*command, input=clients.request(host, "/", "Connection: close").decode())

    internet.web(NAME)
    refused = internet.web("other.example.com")
    serve({"domains": [NAME]}, user=True)
    assert f"hello from {NAME}" in fetch(NAME).stdout
    result = fetch("other.example.com")
    assert result.returncode != 0
    assert "access denied" in (result.stdout + result.stderr).lower().replace("_", " ").replace(" was ", " ")
    assert not refused.connections and not internet.dns.asked("other.example.com")


def test_post_quantum_hello_in_pieces_with_the_name_last(gate):
    message = hello(NAME, extension(clients.KEY_SHARE, clients.vector(2, extension(0x11EC, os.urandom(1216)))))
    with gate.connect() as sock:
        for piece in (message[:600], message[600:1200], message[1200:]):
            time.sleep(0.2)
            sock.sendall(piece)
        assert clients.read(sock, len(message)) == message


@pytest.mark.parametrize("via", ["tls", "connect"])
def test_ech_is_accepted_and_the_outer_name_judged(gate, via):
    sock = gate.connect()
    assert via == "tls" or clients.open_tunnel(sock, via, NAME, 443)
    assert tls_outcome(gate, None, hello(NAME, extension(clients.ECH, os.urandom(250))), sock) == "relayed"


def test_bytes_behind_the_hello_are_kept(gate):
    assert tls_outcome(gate, None, hello(NAME) + b"\x17\x03\x03" + clients.vector(2, os.urandom(9000))) == "relayed"


def test_hello_may_be_64_kib_and_no_more(gate, origin):
    def padded(size):
        return hello(NAME, extension(clients.PADDING, bytes(size - len(clients.unpack_records(hello(NAME))) - 4)))

    assert tls_outcome(gate, None, padded(65536)) == "relayed"
    with gate.connect() as sock:
        sock.sendall(b"\x16\x03\x01\x40\x00\x01\x02\x00\x00" + bytes(100))
        gate.wait_log(verdict="deny", reason="too-large", timeout=8)
    assert len(origin.used) == 1


@pytest.mark.parametrize("name", ["API.Example.COM", "api.example.com."])
def test_case_and_a_last_dot_change_no_verdict(gate, name):
    assert tls_outcome(gate, name) == "relayed"
    gate.reload({"mode": "blocklist", "domains": [NAME]})
    assert tls_outcome(gate, name) == "denied"


WRONG_HELLOS = {
    "two names in a list": hello(None, clients.server_name(NAME, "other.example.com")),
    "two name extensions": hello("other.example.com", clients.server_name(NAME)),
    "allowed name last": hello(NAME, clients.server_name("other.example.com")),
    "empty name": hello(""),
    "NUL": hello(f"{NAME}\0.example.org"),
    "NUL first": hello(f"example.org\0.{NAME}"),
    "space": hello(f"{NAME} "),
    "port": hello(f"{NAME}:443"),
    "two last dots": hello(f"{NAME}.."),
    "long label": hello(f"{'a' * 64}.{NAME}"),
    "long name": hello(f"{'a.' * 130}{NAME}"),
    "server's hello": hello(NAME)[:5] + b"\x02" + hello(NAME)[6:],
    "another record type inside": clients.records(hello(NAME)[5:20]) + b"\x17" + clients.records(hello(NAME)[20:])[1:],
    "empty records": b"\x16\x03\x01\x00\x00" * 50 + hello(NAME),
    "extension past the end": hello(None, clients.server_name(NAME), b"\x00\x15\xff\xff"),
}


def test_wrong_hellos_reach_nobody(internet, origin, serve):
    internet.dns.set(f"*.{NAME}", origin.address)
    gate = serve({"domains": [f".{NAME}"]})
    assert [what for what, wrong in WRONG_HELLOS.items() if tls_outcome(gate, None, wrong) == "relayed"] == []
    assert not origin.connections and not internet.dns.queries


def test_an_address_as_the_name_counts_as_an_address(internet, serve):
    origin = internet.tcp(None, 443)
    gate = serve({"mode": "blocklist", "domains": ["blocked.example.com"]})
    number = int.from_bytes(bytes(map(int, origin.address.split("."))))
    for spelling in (origin.address, origin.address + ".", str(number), hex(number), f"93.184.{number & 0xFFFF}"):
        assert tls_outcome(gate, spelling) == "denied", spelling
    assert not origin.connections and not internet.dns.queries
    gate.reload({"domains": [origin.address]})
    assert tls_outcome(gate, origin.address) == "relayed"


def test_a_client_has_ten_seconds_however_it_drips(gate):
    silent, dripping, started = gate.connect(), gate.connect(), time.monotonic()
    in_tunnel = gate.connect()
    assert clients.open_tunnel(in_tunnel, "connect", NAME, 443)
    with contextlib.suppress(ConnectionError):
        for byte in hello(NAME)[:50]:
            dripping.sendall(bytes([byte]))
            time.sleep(0.5)
    assert 9 < time.monotonic() - started < 20
    for sock in (silent, dripping, in_tunnel):
        with sock:
            clients.read_until_closed(sock)
    gate.wait_log(verdict="deny", reason="too-slow")


def test_unfinished_clients_are_capped_oldest_out_first(gate, closing):
    message, socks = hello(NAME), []
    for _ in range(1200):
        socks.append(closing(gate.connect()))
        socks[-1].sendall(message[:20])
    socks[0].settimeout(5)
    clients.read_until_closed(socks[0])
    assert tls_outcome(gate, NAME) == "relayed"
    socks[-1].sendall(message[20:])
    assert clients.read(socks[-1], len(message)) == message
    wait_until(lambda: gate.descriptors() < 1100, "the oldest to be closed", timeout=5)
