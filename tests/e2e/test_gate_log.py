"""What the gate tells: its log, and its page at snigate.internal."""

import datetime
import os
import pty
import select
import stat

import pytest

from harness import clients, dns, streams, wait_until
from harness.clients import get, request, tls_outcome

NAME, REFUSED = "api.example.com", "other.example.org"
HOSTILE = '\x1b[2J"\\<script>\x7f\xff\x9b.example.org'
LOG_SIZE_MAX = 64 << 20


def page(gate):
    response = get(gate, "snigate.internal")
    assert response.status == 200
    return response.body.decode()


def send_hostile_names(gate):
    tls_outcome(gate, HOSTILE.encode("latin-1") + b'\n{"verdict":"allow"}')
    dns.ask(gate.address, HOSTILE)
    with gate.connect() as sock:
        clients.open_tunnel(sock, "socks", HOSTILE, 443)
    return get(gate, HOSTILE)


def test_a_stream_has_a_verdict_and_an_end(internet, serve):
    origin = streams.stream_origin(internet, NAME)
    gate = serve(f"proxy:\n  domains:\n    - unused.example.com\n    - {NAME}:7000\n")
    with streams.open_stream(gate, "connect", NAME) as sock:
        assert clients.echoes(sock, bytes(1234))
        line = gate.wait_log(verdict="allow")
    stream = {"host": NAME, "port": 7000, "address": origin.address, "via": "connect", "client": "127.0.0.1"}
    assert line.items() >= (stream | {"reason": "allow-rule"}).items()
    assert line["rule"].startswith(f"{NAME}:7000 (") and line["rule"].endswith("policy.yaml:4)")
    assert abs(datetime.datetime.fromisoformat(line["time"]) - datetime.datetime.now(datetime.UTC)).total_seconds() < 60
    assert gate.wait_log(event="end", bytes_out=1234, bytes_in=1234, **stream)["duration_ms"] >= 0
    assert stat.S_IMODE(gate.log_file.stat().st_mode) == 0o600


def test_paths_and_headers_stay_out(internet, serve):
    internet.web(NAME)
    gate = serve({"domains": [NAME]})
    for host in (NAME, REFUSED):
        for target in ("/secret?secret", f"http://{host}/secret", f"http://secret:secret@{host}/", "/ secret"):
            clients.exchange(gate, request(host, target, "Authorization: secret"))
        clients.exchange(gate, request(host, "/", "secret secret"))
    shown = page(gate)
    gate.stop()
    assert gate.log(verdict="allow") and "secret" not in gate.log_file.read_text() + gate.stderr + shown


def test_without_enforcement_refusals_are_only_logged(internet, serve):
    origin = internet.tcp(REFUSED, 443)
    gate = serve({"domains": [NAME], "enforce": False})
    assert dns.ask(gate.address, REFUSED).addresses
    assert tls_outcome(gate, REFUSED) == "relayed" and origin.used
    gate.wait_log(verdict="would-deny", host=REFUSED, via="tls", reason="not-listed")


def test_a_clients_bytes_stay_text(internet, serve):
    gate = serve({"domains": [NAME]})
    response = send_hostile_names(gate)
    shown = page(gate)
    gate.stop()
    assert gate.log(verdict="deny") and not gate.log(verdict="allow")
    for text in (response.body.decode(), shown, gate.log_file.read_text(), gate.stderr):
        assert text.replace("\n", "").isprintable(), text


def test_a_terminal_gets_lines_for_people(internet, serve, cleanup):
    ours, theirs = pty.openpty()
    for fd in (ours, theirs):
        cleanup.callback(os.close, fd)
    gate = serve({"domains": [NAME]}, log=None, stdout=theirs, env={"TERM": "xterm"})
    send_hostile_names(gate)
    get(gate, REFUSED)
    shown = b""
    while REFUSED.encode() not in shown:
        assert select.select([ours], [], [], 20)[0], shown
        shown += os.read(ours, 65536)
    assert b"\x1b[" in shown and b'"time"' not in shown
    assert b"\x1b[2J" not in shown and b"\x9b" not in shown


def test_one_refusal_is_explained_in_every_form(internet, snigate, serve):
    gate = serve({"domains": [NAME]}, log=None)
    names = {via: f"by-{via}.example.org" for via in ("dns", "tls", "http", "connect", "socks")}
    assert dns.ask(gate.address, names["dns"]).addresses
    assert tls_outcome(gate, names["tls"]) == "denied"
    assert get(gate, names["http"]).status == 403
    for via in ("connect", "socks"):
        with gate.connect() as sock:
            assert not clients.open_tunnel(sock, via, names[via], 443)
    for via, name in names.items():
        gate.wait_log(verdict="deny", via=via, host=name, reason="not-listed")
    shown, denied = page(gate), snigate("denied").stdout
    for name in names.values():
        assert f"snigate allow {name}" in shown and name in denied


def test_the_page_names_project_and_rules_and_changes_nothing(internet, workspace, serve):
    gate = serve({"domains": [NAME]})
    assert NAME in page(gate) and workspace.project.name in page(gate)
    assert dns.ask(gate.address, "snigate.internal").addresses
    assert NAME in workspace.run("curl", "-sS", "-x", gate.proxy_url, "http://snigate.internal/").stdout
    posted = clients.exchange(gate, request("snigate.internal", "/", "Content-Length: 0", method="POST"))
    assert 400 <= posted.status < 500
    assert not internet.dns.queries


def test_the_page_shows_a_client_its_own_refusals_alone(internet, container, serve):
    gate = serve({"domains": [NAME]})
    get(gate, REFUSED)
    with container.connect(container.bridge.address, gate.port) as sock:
        sock.sendall(request("snigate.internal"))
        assert REFUSED not in clients.read_response(sock).body.decode()
    assert REFUSED in page(gate)


@pytest.mark.parametrize("user", [False, True])
def test_a_full_log_is_rotated(internet, workspace, serve, user):
    line = b'{"time":"2020-01-01T00:00:00.000Z","event":"end","host":"%s"}\n' % (b"a" * 200)
    log = workspace.write(workspace.root / "logs/log.jsonl", line * (LOG_SIZE_MAX // len(line) - 8), 0o600)
    gate = serve({"domains": [NAME]}, log=log, user=user)
    for number in range(30):
        get(gate, f"n{number}.example.org")
    wait_until(lambda: log.with_name("log.jsonl.1").exists() and log.exists(), "the rotation")
    wait_until(lambda: get(gate, REFUSED) and gate.log(host=REFUSED), "a line in the new log")
    gate.stop()
    both = log.with_name("log.jsonl.1").read_bytes()[-65536:] + log.read_bytes()
    assert [number for number in range(30) if b'"n%d.example.org"' % number not in both] == []
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
