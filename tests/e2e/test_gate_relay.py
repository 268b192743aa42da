"""Bytes cross unchanged, and ends, resets and back-pressure cross with them. Each test runs on both relays."""

import fcntl
import queue
import select
import socket
import sys
import termios
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PATIENCE, clients, streams, wait_until
from harness.origins import reset
from harness.streams import ENTRANCES, open_stream, receive_pattern, send_pattern

NAME = "api.example.com"
MIB = 1 << 20


@pytest.fixture(params=["splice", "copy"])
def gate(request, internet, serve):
    relay = "copy" if request.param == "copy" else None
    return serve({"domains": streams.rules_for(NAME)}, user=True, env={"SNIGATE_RELAY": relay})


@pytest.fixture
def both_ends(internet, gate, closing, cleanup):
    """both_ends(entrance) gives the client's socket and the origin's."""
    accepted, done = queue.Queue(), threading.Event()

    def hand_over(connection):
        connection.socket.settimeout(PATIENCE)
        accepted.put(connection.socket)
        done.wait()

    streams.stream_origin(internet, NAME, hand_over)
    cleanup.callback(done.set)
    return lambda entrance: (closing(open_stream(gate, entrance, NAME)), accepted.get(timeout=PATIENCE))


def send_and_shut(sock, size):
    send_pattern(sock, size)
    sock.shutdown(socket.SHUT_WR)


def cross_both_ways(ends, size, meanwhile=lambda: None):
    with ThreadPoolExecutor(4) as pool:
        sent = [pool.submit(send_and_shut, end, size) for end in ends]
        received = [pool.submit(receive_pattern, end) for end in ends]
        wait_until(lambda: meanwhile() or all(job.done() for job in sent + received), "the transfer", timeout=150)
        assert [job.result() for job in received + sent] == [size, size, None, None]


def fill(sock):
    """Sends until nothing more is taken, and returns how much that was."""
    sent = 0
    poller = select.poll()
    poller.register(sock, select.POLLOUT)
    while poller.poll(300):
        sent += sock.send(streams.pattern(sent, MIB))
        assert sent < 256 * MIB, "there is no back-pressure"
    return sent


@pytest.mark.plain_build
def test_a_gibibyte_each_way_with_flat_memory(gate, both_ends):
    ends, before, samples = both_ends("tls"), gate.memory(), []
    cross_both_ways(ends, 1024 * MIB, lambda: samples.append(gate.memory()))
    assert max(samples) - before < 4 * MIB
    gate.wait_log(event="end", bytes_out=1024 * MIB + len(clients.hello(NAME)), bytes_in=1024 * MIB)


@pytest.mark.parametrize("entrance", ENTRANCES)
def test_bulk_both_ways_at_once(both_ends, entrance):
    cross_both_ways(both_ends(entrance), 16 * MIB + 1)


@pytest.mark.parametrize("entrance", ENTRANCES)
def test_half_close_by_either_end(gate, both_ends, entrance):
    for order in (1, -1):
        first, second = both_ends(entrance)[::order]
        send_and_shut(first, 100)
        assert receive_pattern(second) == 100
        with ThreadPoolExecutor(1) as pool:
            pool.submit(send_and_shut, second, MIB)
            assert receive_pattern(first) == MIB
    wait_until(lambda: len(gate.log(event="end")) == 2, "both streams to end")


@pytest.mark.parametrize("entrance", ["tls", "connect", "socks", "http"])
def test_half_close_before_the_origin_is_reached(internet, gate, entrance):
    def answer_at_the_end(connection):
        connection.read_to_end()
        connection.sendall(f"HTTP/1.1 200 OK\r\nContent-Length: {MIB}\r\n\r\n".encode())
        send_pattern(connection, MIB)

    port = {"tls": 443, "http": 80}.get(entrance, streams.OTHER_PORT)
    origin = internet.tcp(NAME, port, answer_at_the_end)
    internet.dns.delay = 0.1
    payload = clients.hello(NAME) if entrance == "tls" else clients.request(NAME)
    opening = {"connect": clients.connect_request(NAME, port), "socks": b"\5\1\0" + clients.socks_request(NAME, port)}
    with gate.connect() as sock:
        sock.sendall(opening.get(entrance, b"") + payload)
        sock.shutdown(socket.SHUT_WR)
        clients.read_through(sock, f"{MIB}\r\n".encode())
        clients.read_through(sock, b"\r\n")
        assert receive_pattern(sock) == MIB
    assert origin.used[0].received == payload


@pytest.mark.parametrize("order", [1, -1], ids=["origin stalls", "client stalls"])
def test_a_stalled_reader_holds_up_its_own_direction_alone(gate, both_ends, order):
    writer, reader = both_ends("tls")[::order]
    memory = gate.memory()
    sent = fill(writer)
    spent = gate.cpu_seconds()
    reader.sendall(b"back")
    assert clients.read(writer, 4) == b"back"
    cross_both_ways(both_ends("connect"), MIB)
    writer.shutdown(socket.SHUT_WR)
    time.sleep(1)
    assert gate.cpu_seconds() - spent < 0.5, "the gate spins"
    assert gate.memory() - memory < 32 * MIB
    assert receive_pattern(reader) == sent


@pytest.mark.parametrize("entrance", ENTRANCES)
def test_a_reset_is_passed_on_as_a_reset(both_ends, entrance):
    for order in (1, -1):
        first, second = both_ends(entrance)[::order]
        first.sendall(b"ping")
        assert clients.read(second, 4) == b"ping"
        reset(first)
        with pytest.raises(ConnectionResetError):
            second.recv(1)


@pytest.mark.parametrize("order", [1, -1], ids=["client", "origin"])
def test_a_reset_by_a_stalled_reader_frees_the_writer(gate, both_ends, order):
    reader, writer = both_ends("connect")[::order]
    fill(writer)
    reset(reader)
    with pytest.raises(ConnectionError):
        send_pattern(writer, 256 * MIB)
    gate.wait_log(event="end")
    # Whatever was left in the borrowed pipe must not turn up in the next stream.
    cross_both_ways(both_ends("connect"), 4 * MIB)


def test_a_reset_in_the_midst_of_an_upload_never_passes_for_an_end(gate, both_ends):
    def drop_some_and_reset(sock, count):
        """Copies nothing, so that it keeps up, and the reset finds the gate in the act of writing."""
        while count > 0:
            count -= sock.recv_into(room, 0, socket.MSG_TRUNC) or count
        reset(sock)

    room, upload = bytearray(4 * MIB), bytes(256 * MIB)
    with ThreadPoolExecutor(1) as pool:
        for number in range(150):
            client, origin = both_ends("connect")
            pool.submit(drop_some_and_reset, origin, MIB + number * 30_011)
            # After an orderly end, the error would be a broken pipe.
            with client, pytest.raises(ConnectionResetError):
                client.sendall(upload)


def test_last_words_before_a_reset_arrive(both_ends):
    client, origin = both_ends("connect")
    origin.sendall(b"goodbye")
    reset(origin)
    assert clients.read_until_closed(client) == b"goodbye"


def unacknowledged(sock):
    return int.from_bytes(fcntl.ioctl(sock, termios.TIOCOUTQ, bytes(4)), sys.byteorder)


def assert_then_reset(sock, size):
    assert receive_pattern(sock, size) == size
    with pytest.raises(ConnectionResetError):
        sock.recv(1)


@pytest.mark.parametrize("order", [1, -1], ids=["client", "origin"])
@pytest.mark.parametrize("size", [300_000, None], ids=["in the socket", "in the relay too"])
def test_a_slow_reader_gets_all_that_was_acknowledged_before_a_reset(gate, both_ends, order, size):
    reader, writer = both_ends("connect")[::order]
    if size:
        send_pattern(writer, size)
        wait_until(lambda: not unacknowledged(writer), "the gate to take it all")
    size = size or fill(writer) - unacknowledged(writer)
    reset(writer)
    spent = gate.cpu_seconds()
    time.sleep(0.5)
    assert gate.cpu_seconds() - spent < 0.25, "the gate spins"
    assert_then_reset(reader, size)


@pytest.mark.parametrize("order", [1, -1], ids=["client", "origin"])
def test_a_slow_reader_that_writes_to_a_closed_peer_still_gets_its_last_words(gate, both_ends, order):
    reader, writer = both_ends("connect")[::order]
    send_and_shut(writer, 300_000)
    wait_until(lambda: not unacknowledged(writer), "the gate to take it all")
    writer.close()
    for _ in range(5):
        reader.sendall(b"window update")
        time.sleep(0.05)
    assert receive_pattern(reader) == 300_000
    with pytest.raises(ConnectionError):
        wait_until(lambda: not reader.send(b"anyone?"), "the writer to be told")
    gate.wait_log(event="end")


@pytest.mark.parametrize("order", [1, -1], ids=["client", "origin"])
def test_a_writer_that_never_reads_the_last_words_is_still_reset(gate, both_ends, order):
    deaf, other = both_ends("connect")[::order]
    fill(other)
    reset(other)
    with pytest.raises(ConnectionError):
        send_pattern(deaf, 256 * MIB)
    gate.wait_log(event="end")


@pytest.mark.parametrize("entrance", ["connect", "socks"])
def test_the_server_may_speak_first(both_ends, entrance):
    client, origin = both_ends(entrance)
    origin.sendall(b"220 ready\r\n")
    assert clients.read(client, 11) == b"220 ready\r\n"


def test_hundreds_of_streams_stay_apart_and_leave_nothing_open(internet, gate):
    streams.stream_origin(internet, NAME)
    before = gate.descriptors()
    socks = [open_stream(gate, "tls", NAME) for _ in range(400)]
    messages = [bytes(streams.pattern(number * 1000, 40_000)) for number in range(len(socks))]
    for sock, message in zip(socks, messages, strict=True):
        sock.sendall(message)
    for sock, message in zip(socks, messages, strict=True):
        with sock:
            assert clients.read(sock, len(message)) == message
    wait_until(lambda: gate.descriptors() <= before + 16, "the descriptors to be closed")


@pytest.mark.plain_build
def test_an_idle_stream_costs_under_a_kibibyte_and_no_pipe(internet, gate, closing):
    def open_idle(count):
        for _ in range(count):
            assert clients.echoes(closing(open_stream(gate, "tls", NAME)), bytes(70_000))

    streams.stream_origin(internet, NAME)
    open_idle(100)
    memory, descriptors = gate.memory(), gate.descriptors()
    open_idle(500)
    assert gate.memory() - memory < 500 * 1024
    assert gate.descriptors() - descriptors <= 2 * 500 + 16


def test_idle_streams_have_keepalives_on_both_sides(workspace, both_ends):
    both_ends("tls")

    def probed():
        lines = workspace.run("ss", "-Htno", "state", "established", "( sport = 19287 or dport = 443 )").stdout
        return lines.count("keepalive") == 2

    wait_until(probed, "keepalive timers")
