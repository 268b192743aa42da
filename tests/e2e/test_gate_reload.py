"""Verdicts that change while the gate runs: reloads, and the user's answers."""

import contextlib
import os
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import clients, streams, wait_until
from harness.clients import Control, tls_outcome
from harness.origins import reset
from harness.streams import open_stream, rules_for

NAME, SECOND, ASKED = "api.example.com", "cdn.example.com", "ask.example.com"


def is_cut(sock):
    """By a reset, so that a client cannot take part of a reply for the whole."""
    with pytest.raises(ConnectionResetError):
        sock.recv(1)
    return True


def test_a_reload_keeps_allowed_streams_and_cuts_the_others(internet, serve, closing):
    origins = {name: streams.stream_origin(internet, name) for name in (NAME, SECOND)}
    gate = serve({"domains": rules_for(NAME) + rules_for(SECOND)}, user=True)
    kept, cut = ([closing(open_stream(gate, way, name)) for way in streams.ENTRANCES] for name in (NAME, SECOND))
    assert all(map(clients.echoes, kept + cut))
    line = gate.reload({"domains": rules_for(NAME)})
    assert line["digest"] != gate.log(event="policy", reason="start")[0]["digest"]
    assert all(map(is_cut, cut)) and all(map(clients.echoes, kept))
    wait_until(lambda: all(connection.finished for connection in origins[SECOND].connections))
    gate.wait_log(verdict="deny", host=SECOND)


@pytest.mark.parametrize("change", [{"private": []}, {"deny": ["10.77.0.0/24"]}], ids=["private", "deny"])
def test_a_reload_judges_a_streams_address_again(internet, serve, change):
    streams.stream_origin(internet, NAME, addresses=[internet.address(internet.PRIVATE)])
    policy = {"domains": [NAME], "private": [NAME]}
    gate = serve(policy)
    with open_stream(gate, "tls", NAME) as sock:
        assert clients.echoes(sock)
        gate.reload(policy | change)
        assert is_cut(sock)


def test_a_reload_catches_streams_on_their_way(internet, serve):
    origins = [internet.tcp(name, 443) for name in (NAME, SECOND)]
    gate = serve({"domains": [NAME, SECOND]})
    in_tunnel = gate.connect()
    assert clients.open_tunnel(in_tunnel, "connect", SECOND, 443)

    def answer_after_the_reload(query):
        wait_until(lambda: gate.log(event="policy", reason="reload"))
        return internet.dns.answer(query)

    internet.dns.respond = answer_after_the_reload
    with ThreadPoolExecutor(1) as pool:
        resolving = pool.submit(tls_outcome, gate, NAME)
        wait_until(lambda: internet.dns.asked(NAME))
        gate.reload({"domains": ["other.example.com"]})
        assert resolving.result() != "relayed"
    assert tls_outcome(gate, SECOND, sock=in_tunnel) != "relayed"
    assert not origins[0].used and not origins[1].used


def test_a_reload_stops_a_dial_that_is_under_way(internet, serve, closing):
    internet.dns.set(NAME, internet.SILENT)
    gate = serve({"domains": [NAME]})
    sock = closing(gate.connect())
    sock.sendall(clients.hello(NAME))
    wait_until(lambda: "SYN-SENT" in subprocess.check_output(["ss", "-tn", "dst", internet.SILENT], text=True))
    gate.reload({"domains": [SECOND]})
    assert clients.is_denial(clients.read_until_closed(sock))


def test_a_reload_cuts_a_client_that_is_no_longer_served(internet, serve, container, closing):
    internet.tcp(NAME, 443)
    gate = serve({"domains": [NAME]})
    own, relayed = closing(gate.connect()), closing(container.connect(container.bridge.address, 19287))
    assert clients.echoes(own, clients.hello(NAME)) and clients.echoes(relayed, clients.hello(NAME))
    unfinished = closing(container.connect(container.bridge.address, 19287))
    assert clients.open_tunnel(unfinished, "connect", NAME, 443)
    gate.reload()
    assert clients.echoes(relayed)
    gate.reload({"domains": [NAME], "clients": ["127.0.0.0/8"]})
    assert clients.echoes(own) and is_cut(relayed) and is_cut(unfinished)


def test_a_reload_catches_a_kept_alive_connection(internet, serve):
    origin = internet.web(NAME)
    gate = serve({"domains": [NAME]})
    with gate.connect() as sock:
        sock.sendall(clients.request(NAME))
        assert clients.read_response(sock).status == 200
        gate.reload({"domains": [SECOND]})
        with contextlib.suppress(ConnectionError):
            sock.sendall(clients.request(NAME))
            assert clients.read_response(sock).status == 403
    assert len(origin.requests) == 1


def test_without_its_keeper_a_reload_fails_aloud_and_verdicts_hold(internet, workspace, serve):
    internet.tcp(NAME, 443)
    gate = serve({"domains": [NAME]})
    (keeper,) = set(workspace.processes()) - {gate.pid}
    os.kill(keeper, signal.SIGKILL)
    assert gate.reload({"domains": [SECOND]})["event"] == "policy-error"
    assert (tls_outcome(gate, NAME), tls_outcome(gate, SECOND)) == ("relayed", "denied")


def test_a_broken_policy_leaves_the_old_one_in_force(internet, serve):
    internet.tcp(NAME, 443)
    gate = serve({"domains": [NAME]})
    assert "policy.yaml:2" in gate.reload("proxy:\n  domian: [a.example.com]\n")["detail"]
    gate.config.unlink()
    assert gate.reload()["event"] == "policy-error"
    assert (tls_outcome(gate, NAME), tls_outcome(gate, SECOND)) == ("relayed", "denied")
    gate.reload({"domains": [SECOND]})
    assert tls_outcome(gate, NAME) == "denied"


def test_reloads_under_load_change_no_verdict_and_no_byte(internet, serve):
    streams.stream_origin(internet, NAME)
    gate = serve({"domains": rules_for(NAME)})

    def traffic(entrance):
        with open_stream(gate, entrance, NAME) as lasting:
            while not reloads.done():
                with open_stream(gate, entrance, NAME) as sock:
                    assert clients.echoes(sock) and clients.echoes(lasting, bytes(streams.pattern(0, 50_000)))
                assert tls_outcome(gate, SECOND) == "denied"

    def reload_often():
        for number in range(25):
            gate.reload({"domains": [*rules_for(NAME), f"n{number}.example.com"]})

    with ThreadPoolExecutor(6) as pool:
        reloads = pool.submit(reload_often)
        list(pool.map(traffic, streams.ENTRANCES))
        reloads.result()


def test_the_last_of_a_burst_of_reloads_counts(internet, workspace, serve):
    internet.tcp(NAME, 443)
    many = [f"n{number}.example.com" for number in range(20_000)]
    gate = serve({"domains": many})
    for _ in range(20):
        gate.process.send_signal(signal.SIGHUP)
    workspace.write(gate.folder / "next", f"proxy:\n  domains: [{NAME}]\n").replace(gate.config)
    gate.process.send_signal(signal.SIGHUP)
    wait_until(lambda: tls_outcome(gate, NAME) == "relayed", "the last policy")


def test_a_stop_ends_open_streams_and_every_process(internet, workspace, serve):
    streams.stream_origin(internet, NAME)
    gate = serve({"domains": [NAME]})
    with open_stream(gate, "tls", NAME) as sock:
        assert clients.echoes(sock)
        gate.stop()
        clients.read_until_closed(sock)
    assert gate.log(event="end", host=NAME)
    serve({"domains": [NAME]}).kill()
    wait_until(lambda: not workspace.processes(), "the keeper to follow a killed gate")
    serve({"domains": [NAME]})


def test_the_control_socket_is_private_and_reports_streams(internet, workspace, serve, closing):
    streams.stream_origin(internet, NAME)
    gate = serve({"domains": [NAME]})
    assert clients.echoes(closing(open_stream(gate, "tls", NAME)))
    control = closing(Control(workspace))
    assert stat.S_IMODE(control.path.stat().st_mode) == 0o600
    status = control.request("status", streams=True)
    assert (status["pid"], status["open"], [stream["host"] for stream in status["streams"]]) == (gate.pid, 1, [NAME])
    assert closing(Control(workspace)).request("nonsense")["ok"] is False
    gate.write_policy({"domains": [SECOND]})
    assert closing(Control(workspace)).request("reload")["cut"] == 1


class TestAsk:
    @pytest.fixture
    def gate(self, internet, serve):
        self.origin = internet.tcp(ASKED, 443)
        return serve({"domains": [NAME], "ask": [ASKED]})

    @pytest.fixture
    def watcher(self, gate, workspace, closing):
        control = closing(Control(workspace))
        assert control.request("watch", answers=True)["ok"]
        return control

    @pytest.fixture
    def held(self, gate, watcher, closing):
        """A client that waits, its hello, and the question about it."""
        sock, message = closing(gate.connect()), clients.hello(ASKED)
        sock.sendall(message)
        return sock, message, watcher.receive(event="ask", host=ASKED, port=443)["id"]

    def test_refused_when_nobody_can_answer(self, internet, gate, workspace, closing):
        assert closing(Control(workspace)).request("watch")["ok"]
        assert tls_outcome(gate, ASKED) == "denied"
        gate.wait_log(verdict="deny", host=ASKED, reason="ask-rule")
        assert not internet.dns.queries

    @pytest.mark.parametrize("allow", [True, False])
    def test_the_answer_decides(self, internet, gate, watcher, held, allow):
        sock, message, question = held
        assert not internet.dns.queries
        watcher.send(command="answer", id=question, allow=allow)
        reply = clients.read(sock, len(message))
        assert reply == message if allow else clients.is_denial(reply) and not self.origin.connections
        gate.wait_log(host=ASKED, reason="answered-yes" if allow else "answered-no")

    def test_a_yes_outlasts_a_reload(self, gate, watcher, held):
        sock, message, question = held
        watcher.send(command="answer", id=question, allow=True)
        assert clients.read(sock, len(message)) == message
        gate.reload()
        assert clients.echoes(sock)

    def test_a_yes_does_not_open_a_private_address(self, internet, watcher, held):
        internet.dns.set(ASKED, internet.address(internet.PRIVATE))
        watcher.send(command="answer", id=held[2], allow=True)
        assert clients.is_denial(clients.read_until_closed(held[0]))

    def test_refused_when_the_watcher_leaves(self, watcher, held):
        watcher.close()
        assert clients.is_denial(clients.read_until_closed(held[0]))

    def test_a_late_answer_for_a_client_that_left_is_harmless(self, gate, watcher, held):
        reset(held[0])
        watcher.receive(event="settled", id=held[2])
        watcher.send(command="answer", id=held[2], allow=True)
        assert tls_outcome(gate, SECOND) == "denied" and not self.origin.used

    def test_a_deny_that_comes_meanwhile_wins(self, gate, watcher, held):
        gate.reload({"domains": [NAME], "deny": [ASKED]})
        watcher.send(command="answer", id=held[2], allow=True)
        assert held[1] not in clients.read_until_closed(held[0]) and not self.origin.connections
