"""Spare connections to far hosts that are in use: quick for the client, and polite to the host."""

import os
import time

import pytest

from harness import clients, wait_until
from harness.clients import tls_outcome
from harness.delay import DelayLine
from harness.origins import echo, reset

pytestmark = pytest.mark.skipif(not os.access("/dev/net/tun", os.R_OK | os.W_OK), reason="needs /dev/net/tun")

NAME = "api.example.com"
POLICY = {"domains": ["*.example.com"]}


@pytest.fixture
def origin(internet, closing):
    line = closing(DelayLine(internet, round_trip=0.02))
    made = internet.tcp(NAME, 443, addresses=[internet.address(line.FAR)])
    internet.dns.set("*.example.com", made.address)
    return made


@pytest.fixture
def gate(origin, serve):
    return serve(POLICY)


def idle(origin):
    return [connection for connection in origin.connections if not connection.received and not connection.finished]


def warm_up(gate, origin, name=NAME):
    """Returns the spares, once they have all arrived."""
    for _ in range(2):
        assert tls_outcome(gate, name) == "relayed"
    wait_until(lambda: idle(origin), "a spare connection")
    time.sleep(0.2)
    return idle(origin)


def carriers(origin, message):
    return [connection for connection in origin.connections if message in connection.received]


def test_the_next_hello_takes_a_spare(gate, origin):
    spares, message = warm_up(gate, origin), clients.hello(NAME)
    assert tls_outcome(gate, NAME, message) == "relayed"
    (carrier,) = carriers(origin, message)
    assert carrier in spares and carrier.received == message


def test_one_visit_earns_no_spare(gate, origin):
    assert tls_outcome(gate, NAME) == "relayed"
    time.sleep(0.5)
    assert len(origin.connections) == 1


def test_spares_are_few_silent_and_soon_closed(gate, origin):
    assert len(warm_up(gate, origin)) <= 2
    for number in range(12):
        assert {tls_outcome(gate, f"n{number}.example.com") for _ in range(2)} == {"relayed"}
    wait_until(lambda: len(idle(origin)) <= 8, "eight spares at most", timeout=2)
    time.sleep(0.2)
    opened = len(origin.connections)
    wait_until(lambda: not idle(origin), "the spares to be closed", timeout=12)
    assert len(origin.used) == 26 and len(origin.connections) == opened


def test_a_spare_serves_only_the_name_that_it_was_made_for(internet, gate, origin):
    other = internet.tcp("cdn.example.com", 443, addresses=[internet.address()])
    warm_up(gate, origin)
    assert tls_outcome(gate, "cdn.example.com") == "relayed" and other.used


def test_a_reload_drops_the_spares(gate, origin):
    spares = warm_up(gate, origin)
    gate.reload()
    message = clients.hello(NAME)
    assert tls_outcome(gate, NAME, message) == "relayed"
    assert carriers(origin, message)[0] not in spares
    wait_until(lambda: all(spare.finished for spare in spares), "the spares to be closed", timeout=3)


def with_dead_spares(gate, origin, die):
    """The spares look alive until they are used, as when a middlebox has forgotten them."""
    spares = []

    def handler(connection):
        data = connection.recv()
        if connection in spares:
            die(connection.socket)
        else:
            connection.sendall(data)
            echo(connection)

    origin.handler = handler
    spares += warm_up(gate, origin)
    return spares


@pytest.mark.parametrize(
    "die", [reset, lambda sock: sock.close(), lambda sock: clients.read_to_end(sock)], ids=["reset", "closed", "silent"]
)
def test_a_dead_spare_costs_the_client_nothing(gate, origin, die):
    spares, message = with_dead_spares(gate, origin, die), clients.hello(NAME)
    with gate.connect() as sock:
        sock.settimeout(8)
        assert clients.echoes(sock, message) and clients.echoes(sock)
    assert carriers(origin, message)[0] in spares
    assert not gate.log(verdict="error")


def test_early_data_is_never_sent_twice(gate, origin):
    with_dead_spares(gate, origin, reset)
    message = clients.hello(NAME, clients.extension(clients.EARLY_DATA))
    assert tls_outcome(gate, NAME, message + b"\x17\x03\x03\x00\x04data") == "relayed"
    assert len(carriers(origin, message)) == 1


def test_a_reload_judges_a_spare_that_a_tunnel_holds(gate, origin):
    warm_up(gate, origin)
    sock, message = gate.connect(), clients.hello(NAME)
    assert clients.open_tunnel(sock, "connect", NAME, 443)
    gate.reload(POLICY | {"deny": [origin.address]})
    assert tls_outcome(gate, NAME, message, sock) != "relayed"
    assert not carriers(origin, message)
