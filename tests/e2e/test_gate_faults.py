"""When things run out or misbehave, the gate neither spins nor opens, and it recovers by itself."""

import contextlib
import itertools
import json
import os
import resource
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from harness import clients, dns, faults, seal, streams, wait_until
from harness.clients import get, tls_outcome
from harness.origins import reset
from harness.streams import open_stream

NAME, SECOND, REFUSED = "api.example.com", "cdn.example.com", "other.example.org"
POLICY = {"domains": [*streams.rules_for(NAME), "*.example.com"]}


@pytest.fixture
def origin(internet):
    """An echo for two allowed names. The refused one has a server too, which must hear nothing."""
    refused = internet.tcp(REFUSED, 443)
    internet.tcp(SECOND, 443)
    yield streams.stream_origin(internet, NAME)
    assert not refused.connections and not internet.dns.asked(REFUSED)


@pytest.fixture
def gate(origin, serve):
    return serve(POLICY)


def assert_rests(gate):
    spent = gate.cpu_seconds()
    time.sleep(1)
    assert gate.cpu_seconds() - spent < 0.25, "the gate spins"


def assert_recovers(gate):
    wait_until(lambda: tls_outcome(gate, SECOND) == "relayed", "the gate to recover")
    assert tls_outcome(gate, REFUSED) == "denied"


def test_no_descriptors_left(gate, closing):
    lasting = closing(open_stream(gate, "tls", NAME))
    assert clients.echoes(lasting)
    limits = resource.prlimit(gate.pid, resource.RLIMIT_NOFILE)
    for room in (0, 1, 2, 5):
        resource.prlimit(gate.pid, resource.RLIMIT_NOFILE, (gate.descriptors() + room, limits[1]))
        for name in (NAME, SECOND, REFUSED) * 3:
            with contextlib.suppress(ConnectionError):
                closing(gate.connect()).sendall(clients.hello(name))
        assert clients.echoes(lasting, os.urandom(200_000))
    assert_rests(gate)
    resource.prlimit(gate.pid, resource.RLIMIT_NOFILE, limits)
    assert_recovers(gate)
    assert gate.reload()["event"] == "policy"


def test_no_pipes_left(origin, workspace, serve):
    gate = faults.serve_with_faults(workspace, serve, POLICY)
    gate.orders.pipes_fail = 1
    with open_stream(gate, "tls", NAME) as sock, ThreadPoolExecutor(1) as pool:
        pool.submit(streams.send_pattern, sock, 32 << 20)
        assert streams.receive_pattern(sock, 32 << 20) == 32 << 20
    assert gate.orders.failures > 0


def test_no_memory_for_a_backlog_resets_the_stream(internet, workspace, serve):
    def flood_when_asked(connection):
        clients.read(connection, 2)
        connection.sendall(b"ok")
        clients.read(connection, 2)
        with contextlib.suppress(ConnectionError):
            streams.send_pattern(connection, 64 << 20)

    streams.stream_origin(internet, NAME, flood_when_asked)
    gate = faults.serve_with_faults(workspace, serve, POLICY)
    with open_stream(gate, "connect", NAME) as sock:
        sock.sendall(b"hi")
        assert clients.read(sock, 2) == b"ok"
        gate.orders.allocations_to_fail = 1000
        sock.sendall(b"go")
        wait_until(lambda: gate.orders.failures, "an allocation to fail")
        gate.orders.allocations_to_fail = 0
        with pytest.raises(ConnectionResetError):
            streams.receive_pattern(sock)


def visit(gate, entrance, name):
    """It may fail, but must not hang or change a byte. Returns whether it got through."""
    with contextlib.suppress(ConnectionError):
        if entrance == "tls":
            return tls_outcome(gate, name) == "relayed"
        if entrance == "udp":
            with socket.socket(type=socket.SOCK_DGRAM) as sock:
                sock.sendto(bytes(dns.Message(name)), gate.address)
        with gate.connect() as sock:
            if entrance in ("udp", "dns"):
                sock.sendall(dns.frame(dns.Message(name)))
                return bool(dns.read_frame(sock)) and name != REFUSED
            if entrance == "http":
                sock.sendall(clients.request(name) * 2)
                return all(clients.read_response(sock).status == 200 for _ in range(2))
            return clients.open_tunnel(sock, entrance, name, 443) and tls_outcome(gate, name, sock=sock) == "relayed"
    return False


def with_each_failure(gate, count, action):
    """Fails the first allocation that action(number) causes, then the second, until it causes no more.
    Returns the results. A run that is left waiting for a resolver's retry does so beside the next ones."""
    runs, orders = [], gate.orders
    with ThreadPoolExecutor(200) as pool:
        for passing in itertools.count():
            before = orders.failures
            orders.allocations_to_pass, orders.allocations_to_fail = passing, count
            runs.append(pool.submit(action, passing))
            wait_until(lambda before=before: runs[-1].done() or orders.failures > before)
            wait(runs[-1:], timeout=0.05)
            orders.allocations_to_fail = 0
            if orders.failures == before:
                break
    assert len(runs) > 1
    return [run.result() for run in runs]


one_or_all = pytest.mark.parametrize("count", [1, 1000], ids=["one", "all that follow"])


@one_or_all
def test_each_allocation_may_fail(internet, origin, workspace, serve, count):
    def sweep(entrance, name):
        return with_each_failure(gate, count, lambda number: visit(gate, entrance, name.format(number)))

    internet.dns.set("*.example.com", internet.web(SECOND, https=None).address)
    gate = faults.serve_with_faults(workspace, serve, POLICY)
    assert_recovers(gate)
    for entrance in ("tls", "http", "connect", "socks", "dns", "udp"):
        assert sweep(entrance, SECOND)[-1], entrance
        assert not any(sweep(entrance, REFUSED)), entrance
    assert sweep("tls", "not-yet-resolved-{}.example.com")[-1]
    assert_recovers(gate)
    assert gate.log()


@one_or_all
def test_each_allocation_of_a_reload_may_fail(origin, workspace, serve, count):
    def reload(_):
        with contextlib.closing(clients.Control(workspace)) as control:
            with contextlib.suppress(ConnectionError, json.JSONDecodeError):
                return control.request("reload")["ok"]
            return False

    gate = faults.serve_with_faults(workspace, serve, POLICY)
    assert with_each_failure(gate, count, reload)[-1]
    assert_recovers(gate)


def test_a_full_disk(origin, workspace, serve, cleanup):
    disk = workspace.root / "disk"
    disk.mkdir()
    seal.mount("-t", "tmpfs", "-o", "size=1m", "tmpfs", disk)
    cleanup.callback(subprocess.run, ["umount", "-nl", disk], check=True)
    gate = serve(POLICY, log=disk / "log.jsonl", env={"XDG_STATE_HOME": disk})
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(1 << 20))
    for number in range(60):
        assert (tls_outcome(gate, SECOND), tls_outcome(gate, f"n{number}.example.org")) == ("relayed", "denied")
        assert dns.ask(gate.address, f"n{number}.example.org").addresses
    assert_rests(gate)
    (disk / "filler").unlink()
    assert_recovers(gate)
    gate.wait_log(host=REFUSED)
    # Each line is whole, and each refusal is there or counted as lost.
    kept = [line for line in gate.log(verdict="deny", via="tls") if line["host"] != REFUSED]
    wait_until(lambda: len(kept) + sum(line["count"] for line in gate.log(event="lost")) >= 60, "the lost lines")


def test_a_reader_of_the_output_that_stalls_or_leaves(origin, serve):
    gate = serve(POLICY, log="-", stdout=subprocess.PIPE)
    for _ in range(600):
        assert tls_outcome(gate, SECOND) == "relayed"
    gate.process.stdout.close()
    assert_recovers(gate)
    assert_rests(gate)


RESOLVERS = {
    "dead": lambda query, _: [],
    "failing": lambda query, _: [query.reply(flags=dns.SERVFAIL)],
    "wrong id": lambda query, lie: [dns.Message(query.name, query.type, query.id ^ 1).reply([lie])],
    "wrong question": lambda query, lie: [dns.Message(REFUSED, query.type, query.id).reply([lie])],
    "cut short": lambda query, lie: [bytes(query.reply([lie]))[:-2]],
    "alias loop": lambda query, _: [query.reply([dns.Record(query.name, dns.CNAME, 60, b"\xc0\x0c")])],
}


def test_bad_resolvers_fail_their_own_names_alone(internet, gate):
    def respond(query):
        kind = names.get(query.name)
        lie = dns.address_record(query.name, *internet.dns.addresses(REFUSED))
        return RESOLVERS[kind](query, lie) if kind else internet.dns.answer(query)

    def visit(name):
        with gate.connect() as sock:
            sock.settimeout(45)
            sock.sendall(clients.connect_request(name, 443))
            return clients.read_response(sock, "CONNECT").status

    names = {f"{kind.replace(' ', '-')}.example.com": kind for kind in RESOLVERS}
    internet.dns.respond = respond
    with ThreadPoolExecutor(len(names)) as pool:
        statuses = pool.map(visit, names)
        assert_recovers(gate)
        assert_rests(gate)
        assert list(statuses) == [502] * len(names)
    gate.wait_log(verdict="error", host="dead.example.com", reason="resolver-failed")
    internet.dns.respond = internet.dns.answer
    internet.dns.set("dead.example.com", *internet.dns.addresses(SECOND))
    wait_until(lambda: tls_outcome(gate, "dead.example.com") == "relayed", "the name to work again")


def test_a_slow_resolver_is_waited_for(internet, gate):
    internet.dns.delay = 3
    assert tls_outcome(gate, SECOND) == "relayed"


def test_clients_that_leave_while_they_wait_leave_nothing_behind(internet, gate):
    internet.dns.set("silent.example.com", internet.SILENT, internet.SILENT6)
    assert_recovers(gate)
    before = gate.descriptors()
    socks = [open_stream(gate, "tls", "silent.example.com") for _ in range(50)]
    assert_recovers(gate)
    assert_rests(gate)
    for sock in socks:
        reset(sock)
    wait_until(lambda: gate.descriptors() <= before + 4, "the attempts to be dropped", timeout=5)


@pytest.mark.plain_build
class TestClock:
    @staticmethod
    def let_pass(gate, clock, *times):
        for seconds in times:
            clock.shift(seconds)
            for _ in range(3):
                get(gate, "snigate.internal")

    def test_an_origin_that_never_answers_is_given_up(self, internet, serve):
        internet.dns.set(NAME, internet.SILENT)
        clock = faults.Clock(elapses=True)
        gate = serve(POLICY, env=clock.env)
        with gate.connect() as sock:
            sock.sendall(clients.request(NAME))
            assert dns.ask(gate.address, NAME).answers
            self.let_pass(gate, clock, *range(0, 121, 5))
            assert clients.read_response(sock).status in (502, 504)
        gate.wait_log(verdict="error", host=NAME, reason="connect-failed")

    def test_a_later_head_has_a_deadline_and_an_idle_connection_has_none(self, internet, serve, closing):
        internet.web(NAME)
        clock, message = faults.Clock(elapses=True), clients.request(NAME)
        gate = serve(POLICY, env=clock.env)
        slow, stray_line, split = (closing(gate.connect()) for _ in range(3))
        for sock, rest in ((slow, message[:10]), (stray_line, b"\r\n"), (split, message[:10])):
            sock.sendall(message + rest)
            assert clients.read_response(sock).status == 200
        split.sendall(message[10:])
        assert clients.read_response(split).status == 200
        self.let_pass(gate, clock, 0, 6)
        slow.sendall(message[10:12])
        self.let_pass(gate, clock, 6, 12)
        slow.settimeout(2)
        assert clients.read_response(slow).status == 408
        for sock in (stray_line, split):
            sock.sendall(message)
            assert clients.read_response(sock).status == 200
        assert len(gate.log(reason="too-slow")) == 1

    def test_a_reply_may_fall_silent_for_hours(self, internet, serve):
        def answer_in_two_parts(connection):
            clients.read_through(connection)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n1")
            wait_until(lambda: resumed, timeout=60)
            connection.sendall(b"2")

        resumed, clock = False, faults.Clock(elapses=True)
        internet.tcp(NAME, 80, answer_in_two_parts)
        internet.tcp(NAME, 443)
        gate = serve(POLICY, env=clock.env)
        with gate.connect() as plain, gate.connect() as tls:
            plain.sendall(clients.request(NAME))
            clients.read_through(plain, b"\r\n\r\n1")
            assert clients.echoes(tls, clients.hello(NAME))
            self.let_pass(gate, clock, *range(0, 660, 30), 3600, 4 * 3600)
            resumed = True
            assert clients.read(plain, 1) == b"2" and clients.echoes(tls)
        assert gate.wait_log(event="end", via="tls")["duration_ms"] >= 4 * 3600_000

    @pytest.mark.parametrize("jump", [86400, -86400])
    def test_a_jump_of_the_time_of_day_changes_nothing(self, internet, origin, serve, jump):
        clock, moved, message = faults.Clock(elapses=False), internet.tcp(None, 443), clients.hello(SECOND)
        internet.dns.set(SECOND, *internet.dns.addresses(SECOND), ttl=2)
        gate = serve(POLICY, env=clock.env)
        with open_stream(gate, "tls", NAME) as lasting, gate.connect() as unfinished:
            assert clients.echoes(lasting) and tls_outcome(gate, SECOND) == "relayed"
            unfinished.sendall(message[:10])
            self.let_pass(gate, clock, 0, jump)
            unfinished.sendall(message[10:])
            assert clients.read(unfinished, len(message)) == message and clients.echoes(lasting)
            internet.dns.set(SECOND, moved.address)
            wait_until(lambda: tls_outcome(gate, SECOND) == "relayed" and moved.used, "the TTL to end")
        ended = gate.wait_log(event="end", host=NAME)
        assert 0 <= ended["duration_ms"] < 60_000
        assert ended["time"][:10] != gate.log()[0]["time"][:10], "the clock did not jump"


class TestFairness:
    def test_unfinished_connections_push_out_only_their_own_clients(self, gate, container, closing):
        message, slow = clients.hello(SECOND), closing(gate.connect())
        slow.sendall(message[:10])
        for _ in range(1500):
            closing(container.connect(container.bridge.address, gate.port)).sendall(b"\x16")
        assert_recovers(gate)
        slow.sendall(message[10:])
        assert clients.read(slow, len(message)) == message

    def test_open_streams_leave_room_for_another_client(self, origin, serve, container, closing):
        gate, opened = serve(POLICY, wrapper=["prlimit", "--nofile=512:512"]), 0
        for _ in range(300):
            with contextlib.suppress(ConnectionError):
                sock = closing(container.connect(container.bridge.address, gate.port))
                opened += clients.open_tunnel(sock, "connect", NAME, streams.OTHER_PORT)
        assert 50 < opened < 300
        assert all(clients.echoes(closing(open_stream(gate, "tls", NAME))) for _ in range(10))

    def test_lookups_that_hang_leave_room_for_another_client(self, internet, gate, container):
        internet.dns.respond = lambda query: [] if query.name.startswith("hang") else internet.dns.answer(query)
        self.flood(gate, container, (f"hang{number}.example.com" for number in range(5000)))
        wait_until(lambda: dns.ask((internet.RESOLVER, 53), NAME, timeout=20))
        assert tls_outcome(gate, SECOND) == "relayed"

    @staticmethod
    def flood(gate, container, names):
        """In bursts that the gate's socket can hold."""
        server = (container.bridge.address, gate.port)
        with container.socket(kind=socket.SOCK_DGRAM) as sock:
            for number, name in enumerate(names):
                sock.sendto(bytes(dns.Message(name)), server)
                if number % 50 == 0:
                    dns.ask(gate.address, "snigate.internal")

    def test_a_flood_of_refusals_fills_no_log_and_hides_nobody(self, gate, container):
        self.flood(gate, container, [REFUSED, *(f"n{number}.example.org" for number in range(20_000))])
        assert tls_outcome(gate, "late.example.org") == "denied"
        gate.wait_log(verdict="deny", host="late.example.org")
        gate.wait_log(event="suppressed", client=container.address)
        assert gate.log(host=REFUSED) and len(gate.log()) < 10_000

    def test_a_flood_of_names_does_not_take_another_clients_placeholder(self, gate, container):
        (address,) = dns.ask(gate.address, NAME).addresses
        self.flood(gate, container, (f"n{number}.example.org" for number in range(140_000)))
        with gate.connect() as sock:
            assert clients.open_tunnel(sock, "connect", address, streams.OTHER_PORT) and clients.echoes(sock)
        assert dns.ask(gate.address, "late.example.org").addresses

    @pytest.mark.plain_build
    @pytest.mark.parametrize(
        "message", [clients.request("snigate.internal"), dns.frame(dns.Message(REFUSED))], ids=["http", "dns"]
    )
    def test_a_client_that_never_reads_costs_little_memory(self, gate, message):
        before = gate.memory()
        with gate.connect() as sock, contextlib.suppress(TimeoutError, ConnectionError):
            sock.settimeout(1)
            for _ in range(1000):
                sock.sendall(message * 1000)
                assert gate.memory() - before < 8 << 20
        assert_recovers(gate)
