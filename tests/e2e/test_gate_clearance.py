"""What clearance's variables do to a running gate."""

import time

import pytest

from harness import Origin, clients, streams, wait_until
from harness.clients import tls_outcome
from harness.streams import open_stream

NAME = "api.example.com"


@pytest.fixture
def serve_with(internet, serve):
    def start(**variables):
        return serve(env={f"CLEARANCE_{name}": value for name, value in ({"ALLOW_HOSTS": NAME} | variables).items()})

    return start


def test_the_variables_alone_make_a_proxy_for_443(internet, workspace, serve_with):
    internet.web(NAME)
    serve_with(PORT=18888)
    curl = ["curl", "-fsS", "-x", "127.0.0.1:18888"]
    assert workspace.run(*curl, f"https://{NAME}/").stdout == f"hello from {NAME}\n"
    assert "403" in workspace.run(*curl, f"http://{NAME}/").stderr


@pytest.mark.parametrize(("value", "outcome"), [("1", "relayed"), ("true", "denied")])
def test_exactly_1_turns_the_address_check_off(internet, serve_with, closing, value, outcome):
    internet.dns.set(NAME, closing(Origin(["127.0.0.1"], 443)).address)
    assert tls_outcome(serve_with(ALLOW_PRIVATE_IPS=value), NAME) == outcome


def test_the_idle_limit_cuts_idle_streams_alone(internet, serve_with):
    streams.stream_origin(internet, NAME)
    gate = serve_with(IDLE_TIMEOUT_MS=3000)
    with open_stream(gate, "tls", NAME) as idle, open_stream(gate, "tls", NAME) as busy:
        assert clients.echoes(idle)
        wait_until(lambda: clients.echoes(busy) and gate.log(event="end"), "the idle stream's end")
        assert clients.read_until_closed(idle) == b""
        time.sleep(0.5)
        assert clients.echoes(busy)


def test_the_connection_limit_holds_and_frees_up(internet, serve_with, closing):
    streams.stream_origin(internet, NAME)
    gate = serve_with(MAX_SOCKETS=3)
    socks = [closing(open_stream(gate, "tls", NAME)) for _ in range(3)]
    assert all(map(clients.echoes, socks))
    assert tls_outcome(gate, NAME) != "relayed"
    gate.wait_log(reason="too-many")
    socks[0].close()
    gate.wait_log(event="end")
    assert clients.echoes(closing(open_stream(gate, "tls", NAME)))


def test_the_cache_limit_outranks_a_long_ttl(internet, serve_with):
    old, new = internet.tcp(None, 443), internet.tcp(None, 443)
    internet.dns.set(NAME, old.address, ttl=3600)
    gate = serve_with(DNS_TTL_MS=500)
    assert tls_outcome(gate, NAME) == "relayed" and old.used
    internet.dns.set(NAME, new.address, ttl=3600)
    wait_until(lambda: tls_outcome(gate, NAME) == "relayed" and new.used, "the new address")
