"""Behind a company's proxy, where that is the only way out."""

import base64
import contextlib
import socket
import threading

import pytest

from harness import clients, dns
from harness.clients import get, tls_outcome

NAME, INTRANET, REFUSED = "api.example.com", "wiki.corp.example.com", "other.example.org"


class CompanyProxy:
    """Knows the names that the resolver does not. `heads` lists what it was asked."""

    def __init__(self, internet):
        self.internet, self.heads, self.hosts = internet, [], {}
        self.reply = b"HTTP/1.1 200 Connected\r\nProxy-Agent: test\r\n\r\n"
        self.address = internet.tcp(None, 3128, self.handle, [internet.address(internet.PRIVATE)]).address
        self.url = f"http://{self.address}:3128"

    def handle(self, connection):
        head = clients.read_through(connection)
        self.heads.append(head.decode())
        method, target, _ = head.decode().split(" ", 2)
        host, _, port = target.removeprefix("http://").split("/")[0].partition(":")
        if host not in self.hosts:
            connection.sendall(self.reply)
            return
        with self.internet.connect(self.hosts[host], int(port or 80)) as origin:
            if method == "CONNECT":
                connection.sendall(self.reply)
            else:
                origin.sendall(head)
            threading.Thread(target=self.copy, args=(connection.socket, origin), daemon=True).start()
            self.copy(origin, connection.socket)

    @staticmethod
    def copy(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def proxy(internet):
    made = CompanyProxy(internet)
    made.hosts[NAME] = internet.web(NAME).address
    del internet.dns.records[NAME]
    return made


def test_tls_and_http_pass_with_no_outside_dns(internet, workspace, serve, proxy):
    gate = serve({"domains": [NAME], "upstream_proxy": proxy.url})
    assert dns.ask(gate.address, NAME).addresses[0].startswith(("198.18.", "198.19."))
    for route in (["--connect-to", "::127.0.0.1:19287"], ["-x", gate.proxy_url], ["-x", "socks5h://127.0.0.1:19999"]):
        result = workspace.run("curl", "-sS", *route, f"https://{NAME}/", f"http://{NAME}/", f"http://{NAME}/")
        assert result.stdout == f"hello from {NAME}\n" * 3, result.stderr
    assert proxy.heads[0].startswith(f"CONNECT {NAME}:443 HTTP/1.1\r\n")
    # Such proxies commonly refuse CONNECT to port 80.
    assert proxy.heads[1].startswith(f"GET http://{NAME}/ HTTP/1.1\r\n")
    assert not internet.dns.queries


def test_it_hears_nothing_of_what_is_refused(serve, proxy):
    gate = serve({"domains": [NAME, "10.9.9.9"], "upstream_proxy": proxy.url})
    assert (tls_outcome(gate, REFUSED), tls_outcome(gate, "10.9.9.9"), get(gate, REFUSED).status) == ("denied",) * 2 + (
        403,
    )
    assert not proxy.heads


def test_the_proxy_may_have_a_name(internet, serve, proxy):
    internet.dns.set("proxy.corp.example.com", proxy.address)
    gate = serve({"domains": [NAME], "upstream_proxy": "http://proxy.corp.example.com:3128"})
    assert get(gate, NAME).status == 200


@pytest.mark.parametrize("rule", [INTRANET, ".corp.example.com"])
def test_no_proxy_is_dialled_directly_and_vetted(internet, serve, proxy, rule):
    internet.web(INTRANET, [internet.address(internet.PRIVATE)])
    policy = {"domains": [NAME, INTRANET], "upstream_proxy": proxy.url, "no_proxy": [rule]}
    gate = serve(policy)
    assert get(gate, INTRANET).status == 403
    gate.reload(policy | {"private": [INTRANET]})
    assert get(gate, INTRANET).status == 200 and not proxy.heads
    assert get(gate, NAME).status == 200 and proxy.heads


def test_the_login_goes_to_the_proxy_and_nowhere_else(internet, workspace, serve, proxy):
    direct = internet.web(INTRANET)
    file = workspace.write(workspace.home / "login", "user:s3cret@\n", 0o600)
    upstream = {"upstream_proxy": proxy.url, "upstream_credentials_file": str(file), "no_proxy": [INTRANET]}
    gate = serve({"domains": [NAME, INTRANET], **upstream})
    with gate.connect() as sock:
        assert clients.open_tunnel(sock, "connect", NAME, 443)
    with gate.connect() as sock:
        sock.sendall(clients.request(NAME) + clients.request(INTRANET))
        assert [clients.read_response(sock).status for _ in range(2)] == [200, 200]
    login = base64.b64encode(b"user:s3cret@").decode()
    assert [f"Proxy-Authorization: Basic {login}\r\n" in head for head in proxy.heads] == [True, True]
    assert "Proxy-Authorization" not in direct.requests[0].headers
    page = get(gate, "snigate.internal").body.decode()
    gate.stop()
    assert "s3cret" not in page + gate.log_file.read_text() + gate.stderr


@pytest.mark.parametrize("method", ["TRACE", "trace"])
def test_a_request_that_the_proxy_would_echo_carries_no_login(workspace, serve, proxy, method):
    file = workspace.write(workspace.home / "login", "user:s3cret\n", 0o600)
    gate = serve({"domains": [INTRANET], "upstream_proxy": proxy.url, "upstream_credentials_file": str(file)})
    clients.exchange(gate, clients.request(INTRANET, "/", "Max-Forwards: 0", method=method))
    (head,) = proxy.heads
    assert "Proxy-Authorization" not in head


def test_framing_in_the_reply_to_connect_is_ignored(serve, proxy):
    proxy.reply = b"HTTP/1.0 200 OK\r\nContent-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n"
    with serve({"domains": [NAME], "upstream_proxy": proxy.url}).connect() as sock:
        assert clients.open_tunnel(sock, "connect", NAME, 443)


def test_bytes_behind_the_proxys_reply_are_kept(serve, proxy):
    proxy.reply += b"SSH-2.0-server\r\n"
    gate = serve({"domains": [f"{INTRANET}:22"], "upstream_proxy": proxy.url})
    with gate.connect() as sock:
        assert clients.open_tunnel(sock, "socks", INTRANET, 22)
        assert clients.read_to_end(sock) == b"SSH-2.0-server\r\n"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (b"HTTP/1.1 407 Login\r\nContent-Length: 0\r\n\r\n", "upstream-login"),
        (b"HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n", "upstream-failed"),
        (b"nonsense\r\n\r\n", "upstream-failed"),
        (b"", "upstream-failed"),
    ],
)
def test_its_refusal_is_an_error_and_no_cause_to_go_direct(internet, serve, proxy, reply, reason):
    direct = internet.tcp(INTRANET, 443)
    proxy.reply = reply
    gate = serve({"domains": [INTRANET], "upstream_proxy": proxy.url})
    response = clients.exchange(gate, clients.connect_request(INTRANET, 443), method="CONNECT")
    assert response.status == 502 and (b"407" in response.body) == (reason == "upstream-login")
    gate.wait_log(verdict="error", host=INTRANET, reason=reason)
    assert not direct.connections


def test_a_407_for_plain_http_is_explained_too(serve, proxy):
    proxy.reply = b"HTTP/1.1 407 Login\r\nContent-Length: 0\r\n\r\n"
    response = get(serve({"domains": [INTRANET], "upstream_proxy": proxy.url}), INTRANET)
    assert response.status == 502 and b"407" in response.body


def test_after_a_reload_the_old_proxy_gets_no_request_and_no_new_login(internet, workspace, serve, proxy, closing):
    successor = CompanyProxy(internet)
    successor.hosts = proxy.hosts
    gate = serve({"domains": [NAME], "upstream_proxy": proxy.url})
    kept_alive, in_tunnel = closing(gate.connect()), closing(gate.connect())
    kept_alive.sendall(clients.request(NAME))
    assert clients.read_response(kept_alive).status == 200
    assert clients.open_tunnel(in_tunnel, "connect", NAME, 80)
    file = workspace.write(workspace.home / "login", "user:s3cret\n", 0o600)
    gate.reload({"domains": [NAME], "upstream_proxy": successor.url, "upstream_credentials_file": str(file)})
    for sock in (kept_alive, in_tunnel):
        sock.sendall(clients.request(NAME))
        assert clients.read_response(sock).status == 200
    assert (len(proxy.heads), len(successor.heads)) == (1, 2)
