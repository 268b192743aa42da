"""CONNECT and SOCKS5: the target is judged, and on the web's ports so is what the tunnel carries."""

import os

import pytest

from harness import clients, wait_until
from harness.clients import hello, open_tunnel, read_response, request, tls_outcome

NAME, SECOND, REFUSED = "api.example.com", "cdn.example.com", "other.example.org"


@pytest.fixture
def gate(internet, serve):
    return serve({"domains": [NAME, SECOND, f"{NAME}:7000", f"{NAME}:22"]})


@pytest.fixture(params=["connect", "socks"])
def via(request):
    return request.param


@pytest.fixture
def tunnel(gate, via, closing):
    def open_one(host, port, early=b""):
        sock = closing(gate.connect(gate.proxy_address))
        return sock if open_tunnel(sock, via, host, port, early) else None

    return open_one


@pytest.mark.parametrize("proxy", ["http://127.0.0.1:19999", "socks5h://127.0.0.1:19999", "socks5h://127.0.0.1:19287"])
def test_curl(internet, workspace, gate, proxy):
    internet.web(NAME)
    for scheme in ("http", "https"):
        assert workspace.run("curl", "-sSp", "-x", proxy, f"{scheme}://{NAME}/").stdout == f"hello from {NAME}\n"
        assert workspace.run("curl", "-sSp", "-x", proxy, f"{scheme}://{REFUSED}/").returncode != 0


def test_the_target_is_judged(internet, gate, tunnel, via):
    origins = [internet.tcp(REFUSED, 443), internet.tcp(NAME, 7001), internet.tcp(None, 443)]
    targets = {"not-listed": REFUSED, "port-not-listed": NAME, "address-not-listed": origins[2].address}
    for origin, (reason, host) in zip(origins, targets.items(), strict=True):
        assert not tunnel(host, origin.port)
        gate.wait_log(verdict="deny", via=via, reason=reason, port=origin.port)
        assert not origin.connections
    assert not internet.dns.queries


def test_a_listed_address_carries_anything(internet, gate, tunnel):
    origin = internet.tcp(None, 443, addresses=[internet.address(), internet.address(internet.PUBLIC6)])
    gate.reload({"domains": [f"{internet.PUBLIC}0/24:443", f"[{origin.addresses[1]}]:443"]})
    for address in origin.addresses:
        assert clients.echoes(tunnel(address, 443))
        assert not tunnel(address, 80)


def test_443_carries_tls_for_the_same_name(internet, gate, tunnel):
    origin = internet.tcp(NAME, 443)
    for inner in (SECOND, REFUSED, None):
        assert tls_outcome(gate, inner, sock=tunnel(NAME, 443)) == "denied", inner
    gate.wait_log(verdict="deny", reason="name-mismatch")
    assert not origin.used
    assert tls_outcome(gate, NAME.upper(), sock=tunnel(NAME + ".", 443)) == "relayed"


def test_443_carries_ssh_and_no_other_protocol(internet, gate, tunnel):
    origin = internet.tcp(NAME, 443)
    sock = tunnel(NAME, 443)
    sock.sendall(request(NAME))
    clients.read_until_closed(sock)
    gate.wait_log(verdict="deny", reason="wrong-protocol")
    assert not origin.used
    assert clients.echoes(tunnel(NAME, 443), b"SSH-2.0-client\r\n")


def test_80_carries_http_for_the_same_name(internet, gate, tunnel):
    origin = internet.web(NAME)
    for second in (request(SECOND), request(REFUSED), request(NAME, f"http://{REFUSED}/")):
        sock = tunnel(NAME, 80)
        sock.sendall(request(NAME) + second)
        assert [read_response(sock).status for _ in range(2)] == [200, 403]
    for message in (hello(NAME), clients.connect_request(REFUSED, 443), request(REFUSED)):
        sock = tunnel(NAME, 80)
        sock.sendall(message)
        assert b" 200 " not in clients.read_until_closed(sock)
    assert [connection.received for connection in origin.used] == [b"GET / HTTP/1.1\r\n"] * 3


def test_bytes_sent_before_the_reply_are_kept_and_judged(internet, tunnel):
    internet.tcp(NAME, 7000)
    origin = internet.tcp(NAME, 443)
    for port, early in ((7000, os.urandom(100_000)), (443, hello(NAME))):
        assert clients.read(tunnel(NAME, port, early), len(early)) == early
    sock = tunnel(NAME, 443, hello(REFUSED))
    assert not sock or clients.is_denial(clients.read_until_closed(sock))
    assert len(origin.used) == 1


def test_a_request_may_come_a_byte_at_a_time(internet, gate, via):
    internet.tcp(NAME, 7000)
    opening = clients.connect_request(NAME, 7000) if via == "connect" else b"\5\1\0" + clients.socks_request(NAME, 7000)
    with gate.connect() as sock:
        for byte in opening + b"ping":
            sock.sendall(bytes([byte]))
            clients.get(gate, "snigate.internal")
        assert clients.read_through(sock, b"ping")


def test_connect_statuses(internet, gate):
    internet.dns.set(NAME, internet.address())
    expected = {f"{REFUSED}:443": 403, f"{NAME}:7000": 502, f"{SECOND}:443": 502}
    expected |= dict.fromkeys([NAME, f"{NAME}:", f"{NAME}:0", f"{NAME}:65536", f"{NAME}:https", f"{NAME}:443/"], 400)
    responses = {
        target: clients.exchange(gate, request(NAME, target, method="CONNECT"), gate.proxy_address, "CONNECT")
        for target in expected
    }
    assert {target: response.status for target, response in responses.items()} == expected
    assert f"snigate allow {REFUSED}" in responses[f"{REFUSED}:443"].body.decode()


def test_socks_reply_codes(internet, gate):
    def code(*arguments):
        with gate.connect() as sock:
            sock.sendall(b"\5\2\2\0" + clients.socks_request(*arguments))
            assert clients.read(sock, 2) == b"\5\0"
            return clients.read_socks_reply(sock)

    internet.dns.set(NAME, internet.address())
    assert code(REFUSED, 443) == 2, "not allowed by the rules"
    assert code(NAME, 7000) in (4, 5), "unreachable, or refused"
    assert code(NAME, 7000, 2) == code(NAME, 7000, 3) == 7, "neither BIND nor UDP is supported"
    assert code(f"{NAME}\0.{REFUSED}", 7000) != 0
    with gate.connect() as sock:
        sock.sendall(b"\5\1\0" + b"\5\1\0\2")
        assert clients.read_until_closed(sock)[:4] == b"\5\0\5\x08", "an unknown type of address"
    with gate.connect() as sock:
        sock.sendall(b"\5\1\1")
        assert clients.read_until_closed(sock) == b"\5\xff"


@pytest.mark.parametrize("port", [22, 443])
@pytest.mark.parametrize("protocol", ["5", "connect"])
def test_git_over_ssh_through_nc(internet, workspace, gate, protocol, port):
    server = internet.git(NAME, port)
    workspace.env["GIT_SSH_COMMAND"] += f" '-oProxyCommand=nc -X {protocol} -x 127.0.0.1:19999 %h %p'"
    workspace.run("sh", "-c", "git init -q && git commit -q --allow-empty -m first", status=0, user=True)
    workspace.run("git", "push", server.url, "HEAD:one", status=0, user=True)
    gate.reload({"domains": [f"{NAME}:80"]})
    assert workspace.run("git", "push", server.url, "HEAD:two", user=True).returncode != 0
    gate.wait_log(verdict="deny", host=NAME, port=port)
    assert server.branches() == ["one"]


def test_a_client_that_leaves_takes_its_origin_connection_along(internet, tunnel):
    origin = internet.tcp(NAME, 443)
    tunnel(NAME, 443).close()
    wait_until(lambda: all(connection.finished for connection in origin.connections), timeout=8)
