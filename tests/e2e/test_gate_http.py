"""Plain HTTP, redirected and by proxy request: every request is judged, and its framing is beyond doubt."""

import os
import socket
import time

import pytest

from harness import clients, streams, wait_until
from harness.clients import exchange, get, read_response, request

NAME, SECOND, REFUSED = "api.example.com", "cdn.example.com", "other.example.org"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
# More than a client's socket takes unread, and less than the gate's does.
LARGE_BODY = 300_000
LARGE = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % LARGE_BODY + bytes(LARGE_BODY)


@pytest.fixture
def gate(internet, serve):
    return serve({"domains": [NAME, SECOND, f"{NAME}:8080"]})


@pytest.fixture
def origin(internet):
    """All three names on one server, as on a CDN: only the gate keeps the refused one out."""
    made = internet.web(NAME)
    for name in (SECOND, REFUSED):
        internet.dns.set(name, made.address)
    return made


@pytest.fixture
def sock(gate):
    with gate.connect() as made:
        yield made


def scripted(internet, *replies, close=False):
    """An origin that gives one reply for each head that it reads."""

    def handler(connection):
        for reply in replies:
            clients.read_through(connection)
            connection.sendall(reply)
        if not close:
            connection.read_to_end()

    return internet.tcp(NAME, 80, handler)


def hosts_seen(origin):
    return [seen.headers["Host"] for seen in origin.requests]


def test_curl_redirected_and_by_proxy(workspace, gate, origin):
    for route in (["--connect-to", "::127.0.0.1:19287"], ["-x", gate.proxy_url], ["-x", "127.0.0.1:19287"]):
        assert workspace.run("curl", "-sS", *route, f"http://{NAME}/a?b").stdout == f"hello from {NAME}\n"
    assert [seen.path for seen in origin.requests] == ["/a?b"] * 3
    gate.wait_log(verdict="allow", via="http", host=NAME, port=80)


def test_a_refusal_names_host_reason_and_command(internet, gate, origin):
    response = get(gate, REFUSED)
    assert response.status == 403
    assert f"snigate allow {REFUSED}" in response.body.decode() and "no rule allows it" in response.body.decode()
    assert response.headers.get_content_type() == "text/plain"
    assert not origin.connections and not internet.dns.queries


def test_a_refusal_of_head_has_no_body(gate, sock):
    sock.sendall(request(REFUSED, method="HEAD"))
    assert read_response(sock, "HEAD").status == 403
    sock.shutdown(socket.SHUT_WR)
    assert clients.read_until_closed(sock) == b""


def test_a_refusal_is_readable_though_a_body_was_on_its_way(workspace, gate):
    workspace.write("body", bytes(4 << 20))
    result = workspace.run("curl", "-sS", "-HExpect:", "-x", gate.proxy_url, "-T", "body", f"http://{REFUSED}/")
    assert f"snigate allow {REFUSED}" in result.stdout


def test_requests_share_a_connection(origin, sock):
    for _ in range(5):
        sock.sendall(request(NAME))
        assert read_response(sock).status == 200
    assert len(origin.used) == 1


@pytest.mark.parametrize("pipelined", [False, True])
def test_a_later_request_for_a_refused_host_is_refused(origin, sock, pipelined):
    sock.sendall(request(NAME) + (request(REFUSED) if pipelined else b""))
    assert read_response(sock).body == f"hello from {NAME}\n".encode()
    sock.sendall(b"" if pipelined else request(REFUSED))
    assert read_response(sock).status == 403
    assert hosts_seen(origin) == [NAME]


def test_pipelined_requests_go_to_their_own_origins_in_order(internet, sock):
    origins = {name: internet.web(name) for name in (NAME, SECOND)}
    order = [NAME, NAME, SECOND, NAME, SECOND, SECOND] * 10
    sock.sendall(b"".join(request(name, f"http://{name}/") for name in order))
    sock.shutdown(socket.SHUT_WR)
    assert [read_response(sock).body for _ in order] == [f"hello from {name}\n".encode() for name in order]
    assert {name: set(hosts_seen(origin)) for name, origin in origins.items()} == {NAME: {NAME}, SECOND: {SECOND}}


def test_a_body_is_a_body_whatever_it_looks_like(origin, sock):
    inner = request(REFUSED)
    sized = request(NAME, "/", f"Content-Length: {len(inner)}", method="POST") + inner
    chunked = request(NAME, "/", "Transfer-Encoding: chunked", method="POST")
    chunked += b"5;note=1\r\n%s\r\n%X\r\n%s\r\n0\r\nChecksum: 1\r\n\r\n" % (inner[:5], len(inner) - 5, inner[5:])
    for byte in sized + chunked + inner:
        sock.sendall(bytes([byte]))
    assert [read_response(sock).status for _ in range(3)] == [200, 200, 403]
    assert [seen.body for seen in origin.requests] == [inner, inner]


def post(*headers):
    return request(NAME, "/", *headers, method="POST") + b"0\r\n\r\n"


AMBIGUOUS = {
    "length and chunked": post("Content-Length: 5", "Transfer-Encoding: chunked"),
    "two lengths": post("Content-Length: 5", "Content-Length: 0"),
    "a list of lengths": post("Content-Length: 5, 0"),
    "signed length": post("Content-Length: +5"),
    "negative length": post("Content-Length: -1"),
    "hexadecimal length": post("Content-Length: 0x5"),
    "empty length": post("Content-Length:"),
    "overflowing length": post(f"Content-Length: {2**64 + 5}"),
    "chunked is not last": post("Transfer-Encoding: chunked, gzip"),
    "chunked twice": post("Transfer-Encoding: chunked", "Transfer-Encoding: chunked"),
    "nearly chunked": post("Transfer-Encoding: xchunked"),
    "chunked in HTTP/1.0": post("Transfer-Encoding: chunked").replace(b"1.1", b"1.0"),
    "space before the colon": post("Transfer-Encoding : chunked"),
    "folded line": post("X: a", " Transfer-Encoding: chunked"),
    "bare CR": post(f"X: a\rHost: {REFUSED}"),
    "bare LF": post(f"X: a\nHost: {REFUSED}"),
    "NUL": post("X: a\0b"),
    "two hosts": request(NAME, "/", f"Host: {REFUSED}"),
    "a list of hosts": request(f"{NAME}, {REFUSED}"),
    "user in the host": request(f"{REFUSED}@{NAME}"),
    "bad port": request(f"{NAME}:99999"),
    "no host": b"GET / HTTP/1.1\r\n\r\n",
    "space in the target": request(NAME, f"/ http://{REFUSED}/"),
    "no version": f"GET /\r\nHost: {NAME}\r\n\r\n".encode(),
    "HTTP/2 preface": b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    "SSH": b"SSH-2.0-client\r\n",
}


def test_ambiguous_requests_get_400(gate, origin):
    assert {what: exchange(gate, message).status for what, message in AMBIGUOUS.items()} == dict.fromkeys(
        AMBIGUOUS, 400
    )
    assert not origin.used


def test_ambiguous_requests_get_400_later_on_a_connection_too(gate, origin):
    for what, message in AMBIGUOUS.items():
        with gate.connect() as sock:
            sock.sendall(request(NAME, "/first") + message)
            assert [read_response(sock).status for _ in range(2)] == [200, 400], what
    assert {seen.path for seen in origin.requests} == {"/first"}


@pytest.mark.parametrize(
    "chunks", [b"5\nhello\r\n", b"2\r\nhello\r\n", b"5;a\nb\r\nhello\r\n", b"-5\r\n", b"0x5\r\n", b"1%016d\r\n" % 0]
)
def test_broken_chunks_end_the_connection(internet, sock, chunks):
    origin = scripted(internet)
    sock.sendall(request(NAME, "/", "Transfer-Encoding: chunked", method="POST") + chunks + b"0\r\n\r\n")
    sock.sendall(request(REFUSED))
    assert clients.read_until_closed(sock)[:12] in (b"", b"HTTP/1.1 400")
    wait_until(lambda: all(connection.finished for connection in origin.connections))
    assert not any(b"0\r\n\r\n" in connection.received for connection in origin.connections)


def test_a_head_may_be_64_kib_and_no_more(internet, gate):
    scripted(internet, OK)
    assert exchange(gate, request(NAME, "/", f"Cookie: {'a' * 65_000}")).status == 200
    assert exchange(gate, request(NAME, "/", f"Cookie: {'a' * 66_000}")).status in (400, 431)
    gate.wait_log(verdict="deny", reason="too-large")


def test_a_later_head_is_bounded_too(internet, gate, sock):
    origin = scripted(internet, OK)
    sock.sendall(request(NAME))
    assert read_response(sock).status == 200
    sock.sendall(request(NAME, "/", f"Cookie: {'a' * 66_000}")[:-4])
    gate.wait_log(verdict="deny", reason="too-large", timeout=8)
    assert b"Cookie" not in origin.used[0].received


def test_the_target_outranks_the_host_header(gate, origin):
    for address in (gate.address, gate.proxy_address):
        assert exchange(gate, request(REFUSED, f"http://{NAME}/"), address).status == 200
        assert exchange(gate, request(NAME, f"http://{REFUSED}/"), address).status == 403
        assert exchange(gate, request(NAME, f"http://{NAME}@{REFUSED}/"), address).status in (400, 403)
    assert hosts_seen(origin) == [NAME, NAME]


def test_hop_by_hop_headers_are_removed(gate, origin):
    hops = ["Proxy-Authorization: Basic eDp5", "Proxy-Connection: keep-alive", "Keep-Alive: timeout=5", "X-Hop: 1"]
    message = request(NAME, f"http://{NAME}", *hops, "Connection: X-Hop", "X-Kept: 1")
    assert exchange(gate, message, gate.proxy_address).status == 200
    (seen,) = origin.requests
    assert seen.path == "/" and set(seen.headers) - {"Connection", "Via"} == {"Host", "X-Kept"}


def test_connection_cannot_strip_the_host_or_the_framing(gate, origin):
    inner = request(REFUSED)
    headers = ["Connection: Content-Length, Host", f"Content-Length: {len(inner)}"]
    response = exchange(gate, request(NAME, f"http://{NAME}/", *headers, method="POST") + inner, gate.proxy_address)
    passed = [(seen.headers["Host"], seen.body) for seen in origin.requests]
    assert (response.status, passed) in ((400, []), (200, [(NAME, inner)]))


def test_the_explicit_port_takes_proxy_requests_only(gate, origin):
    for message in (request(NAME), request(NAME, f"https://{NAME}/"), clients.hello(NAME), b"\0\1\2\3\r\n\r\n"):
        assert exchange(gate, message, gate.proxy_address).status == 400, message
    assert not origin.connections


def test_ports_are_judged(internet, gate):
    internet.web(NAME, http=8080)
    unlisted = internet.web(NAME, http=8081, https=None)
    assert get(gate, NAME, f"http://{NAME}:8080/").body == f"hello from {NAME}:8080\n".encode()
    refusal = get(gate, NAME, f"http://{NAME}:8081/")
    assert refusal.status == 403 and f"snigate allow {NAME}:8081" in refusal.body.decode()
    assert get(gate, f"{NAME}:8081").status != 200
    assert not unlisted.connections


def test_bodies_are_streamed_both_ways(internet, sock):
    def handler(connection):
        clients.read_through(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        while data := connection.recv():
            connection.sendall(data)

    internet.tcp(NAME, 80, handler)
    sock.sendall(request(NAME, "/", "Transfer-Encoding: chunked", method="POST"))
    clients.read_through(sock)
    for piece in (b"3\r\none\r\n", b"6\r\ntwo", b"six\r\n", b"0\r\n\r\n"):
        assert clients.echoes(sock, piece)


@pytest.mark.parametrize("framing", [[], ["-HTransfer-Encoding: chunked"]], ids=["sized", "chunked"])
def test_large_bodies_arrive_whole(workspace, gate, origin, framing):
    body = os.urandom(6 << 20)
    workspace.write("body", body)
    origin.routes["/"] = lambda seen: (200, {}, seen.body)
    command = ["curl", "-sS", "-x", gate.proxy_url, *framing, "--data-binary", "@body", *[f"http://{NAME}/"] * 2]
    assert workspace.run(*command, text=False, status=0).stdout == body * 2


def test_continue_comes_before_the_body(origin, sock):
    sock.sendall(request(NAME, "/", "Expect: 100-continue", "Content-Length: 4", method="PUT"))
    assert read_response(sock).status == 100
    sock.sendall(b"body")
    assert read_response(sock).status == 200
    assert origin.requests[0].body == b"body"


def test_responses_without_a_body_keep_the_connection_in_step(internet, sock):
    replies = [b"HTTP/1.1 %d X\r\nContent-Length: 50\r\n\r\n" % status for status in (200, 304)]
    scripted(internet, *replies, b"HTTP/1.1 204 X\r\n\r\n", b"HTTP/1.1 103 Hints\r\n\r\n" + OK)
    sock.sendall(request(NAME, method="HEAD") + request(NAME) * 3 + request(REFUSED))
    methods = ["HEAD"] + ["GET"] * 5
    assert [read_response(sock, method).status for method in methods] == [200, 304, 204, 103, 200, 403]


def test_a_response_may_end_with_the_connection(internet, sock):
    scripted(internet, b"HTTP/1.0 200 OK\r\n\r\nto the end", close=True)
    sock.sendall(f"GET / HTTP/1.0\r\nHost: {NAME}\r\n\r\n".encode())
    assert read_response(sock).body == b"to the end"


def test_a_response_may_list_its_framing_under_connection(internet, sock):
    """Akamai's and Pushpin's do."""
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: Transfer-Encoding\r\n\r\n"
    scripted(internet, head + b"2\r\nok\r\n0\r\n\r\n")
    sock.sendall(request(NAME))
    assert read_response(sock).body == b"ok"


def test_space_before_a_colon_is_taken_out_of_a_response(internet, sock):
    scripted(internet, OK.replace(b"Length:", b"Length \t:"))
    sock.sendall(request(NAME))
    assert clients.read(sock, len(OK)) == OK


def test_an_old_client_is_told_that_its_connection_stays(internet, sock):
    scripted(internet, OK)
    sock.sendall(request(NAME, "/", "Connection: keep-alive").replace(b"1.1", b"1.0"))
    assert read_response(sock).headers["Connection"] == "keep-alive"


def test_an_old_client_of_the_proxy_is_not_kept(internet, sock):
    scripted(internet, OK)
    sock.sendall(request(NAME, f"http://{NAME}/", "Proxy-Connection: keep-alive").replace(b"1.1", b"1.0"))
    assert read_response(sock).headers["Connection"] == "close"
    assert sock.recv(1) == b""


def test_options_with_no_path_asks_about_the_whole_server(gate, origin):
    for target in (f"http://{NAME}", f"http://{NAME}/"):
        exchange(gate, request(NAME, target, method="OPTIONS"))
    assert [seen.path for seen in origin.requests] == ["*", "/"]


def test_a_cut_response_does_not_look_whole(internet, workspace, gate):
    scripted(internet, b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n", close=True)
    assert workspace.run("curl", "-sS", "-x", gate.proxy_url, f"http://{NAME}/").returncode in (18, 56)


def test_a_large_response_that_is_cut_ends_the_stream_though_a_request_waits(internet, gate, sock):
    scripted(internet, b"HTTP/1.1 200 OK\r\nContent-Length: 9000000\r\n\r\n" + bytes(500_000), close=True)
    sock.sendall(request(NAME) * 2)
    clients.read_through(sock)
    assert len(clients.read_until_closed(sock)) == 500_000
    sock.close()
    gate.wait_log(event="end")


def test_a_slow_reader_keeps_its_response_when_the_next_request_is_refused(internet, gate, sock):
    scripted(internet, LARGE)
    sock.sendall(request(NAME) + request(REFUSED))
    gate.wait_log(verdict="deny")
    # Longer than the gate lingers after a refusal.
    time.sleep(2.5)
    sock.sendall(request(NAME))
    assert clients.read_through(sock) + clients.read(sock, LARGE_BODY) == LARGE
    assert read_response(sock).status == 403


def test_a_slow_reader_keeps_its_response_when_the_next_one_breaks(internet, gate, sock):
    scripted(internet, LARGE, b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nnonsense\r\n")
    sock.sendall(request(NAME) * 3)
    gate.wait_log(reason="bad-response")
    assert len(read_response(sock).body) == LARGE_BODY
    with pytest.raises(ConnectionResetError):
        clients.read_to_end(sock)
    gate.wait_log(event="end")


def test_an_origin_that_closes_between_requests_costs_curl_nothing(internet, workspace, gate):
    scripted(internet, OK, close=True)
    assert workspace.run("curl", "-sS", "-x", gate.proxy_url, *[f"http://{NAME}/"] * 20).stdout == "ok" * 20


@pytest.mark.parametrize("reply", [b"", b"nonsense\r\n\r\n", OK.replace(b"\r\n\r\n", b"\r\nContent-Length: 1\r\n\r\n")])
def test_a_broken_response_is_a_502(internet, gate, reply):
    scripted(internet, reply, close=True)
    assert get(gate, NAME).status == 502


def test_an_early_response_reaches_a_client_that_is_still_sending(internet, workspace, gate):
    scripted(internet, b"HTTP/1.1 413 No\r\nConnection: close\r\nContent-Length: 8\r\n\r\ntoo much")
    workspace.write("body", bytes(32 << 20))
    result = workspace.run("curl", "-sS", "-HExpect:", "-x", gate.proxy_url, "-T", "body", f"http://{NAME}/")
    assert result.stdout == "too much"


def test_a_websocket_101_ends_the_parsing(internet, sock):
    origin = scripted(internet, streams.SWITCHING + b"\x81\x02hi")
    sock.sendall(clients.websocket_request(NAME))
    response = read_response(sock)
    assert (response.status, response.headers["Upgrade"], clients.read(sock, 4)) == (101, "websocket", b"\x81\x02hi")
    sock.sendall(b"\x82\x00\xff\0")
    wait_until(lambda: origin.used[0].received.endswith(b"\x82\x00\xff\0"))
    assert b"upgrade: websocket" in origin.used[0].received.lower()


def test_a_declined_upgrade_does_not(origin, sock):
    sock.sendall(clients.websocket_request(NAME) + request(REFUSED))
    assert [read_response(sock).status for _ in range(2)] == [200, 403]
    assert hosts_seen(origin) == [NAME]


@pytest.mark.parametrize(
    ("message", "protocol"),
    [
        (request(NAME, "/", "Connection: Upgrade", "Upgrade: h2c"), b"h2c"),
        (request(NAME, "/", "Connection: Upgrade", "Upgrade: websocket, h2c"), b"h2c"),
        (clients.websocket_request(NAME), b"h2c"),
        (request(NAME), b"websocket"),
    ],
    ids=["h2c", "either", "not the one asked for", "unasked"],
)
def test_no_other_101_does(internet, sock, message, protocol):
    origin = scripted(internet, streams.SWITCHING.replace(b"websocket", protocol))
    sock.sendall(message)
    assert read_response(sock).status == 502
    sock.send(request(REFUSED))
    wait_until(lambda: origin.used[0].finished)
    assert REFUSED.encode() not in origin.used[0].received


def test_a_redirect_to_a_refused_host_is_easy_to_find(workspace, snigate, serve, origin):
    gate = serve({"domains": [NAME]}, log=None)
    origin.routes["/"] = (302, {"Location": f"https://{REFUSED}/file"}, b"")
    assert workspace.run("curl", "-sSL", "-x", gate.proxy_url, f"https://{NAME}/").returncode != 0
    gate.wait_log(verdict="deny", host=REFUSED)
    assert REFUSED in snigate("denied").stdout
