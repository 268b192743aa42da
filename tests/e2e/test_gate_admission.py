"""Whom the gate serves. It is never an open proxy."""

import contextlib
import socket

import pytest

from harness import Bridge, Container, clients, dns, wait_until
from harness.gate import policy_text
from harness.network import ip, sysctl

NAME = "api.example.com"
POLICY = {"domains": [NAME]}


@pytest.fixture(autouse=True)
def origin(internet):
    return internet.tcp(NAME, 443)


def served(namespace, address, port=19287):
    with contextlib.suppress(ConnectionError):
        sock = namespace.connect(address, port)
        return (
            clients.open_tunnel(sock, "connect", NAME, 443) and clients.tls_outcome(None, NAME, sock=sock) == "relayed"
        )
    return False


def answered(namespace, address, timeout=20):
    """The client's socket is connected, so only a reply from the address that it asked counts."""
    with contextlib.suppress(TimeoutError, ConnectionError):
        return bool(dns.ask((address, 19287), NAME, inside=namespace, timeout=timeout).addresses)
    return False


@pytest.mark.parametrize("name", ["docker0", "docker_gwbridge", "br-0123456789ab", "podman1"])
def test_container_bridges_are_served_those_made_later_too(workspace, serve, closing, name):
    gate = serve(POLICY, user=True)
    container = closing(Container(workspace, closing(Bridge(name))))
    for address in (container.bridge.address, container.bridge.address6):
        wait_until(lambda address=address: served(container, address), f"service at {address}")
        assert answered(container, address)
    gate.wait_log(verdict="allow", via="connect", client=container.address)


@pytest.mark.parametrize("name", ["br0", "br-lan", "br-0123456789", "br-0123456789AB", "br-0123456789ag", "xdocker0"])
def test_other_bridges_are_not(workspace, serve, closing, origin, name):
    container = closing(Container(workspace, closing(Bridge(name))))
    serve(POLICY)
    assert not served(container, container.bridge.address)
    assert not origin.connections


def test_a_bridge_that_is_gone_lends_nothing_to_its_successor(workspace, serve, closing):
    serve(POLICY)
    with contextlib.closing(Bridge()) as bridge, contextlib.closing(Container(workspace, bridge)) as container:
        wait_until(lambda: served(container, bridge.address))
    container = closing(Container(workspace, closing(Bridge("br-lan"))))
    assert not served(container, container.bridge.address)


def test_the_network_is_not_served_even_at_a_bridges_address(internet, container, serve, origin):
    serve(POLICY)
    for address in (internet.HOST, internet.HOST6, container.bridge.address, container.bridge.address6):
        assert not served(internet, address), address
        assert not answered(internet, address, timeout=0.3), address
    assert not origin.connections and not internet.dns.queries


def test_nor_with_a_containers_address_as_its_source(internet, container, serve):
    serve(POLICY)
    for link in ("all", "uplink"):
        sysctl(f"net.ipv4.conf.{link}.rp_filter", 0)
    with internet.entered():
        ip("addr add 172.17.0.99/32 dev eth0")
    with internet.socket(kind=socket.SOCK_DGRAM) as sock:
        sock.bind(("172.17.0.99", 0))
        sock.sendto(bytes(dns.Message(NAME)), (container.bridge.address, 19287))
    assert dns.ask((container.bridge.address, 19287), "other.example.org", inside=container).addresses
    assert not internet.dns.queries


def test_the_explicit_port_is_on_loopback_alone(container, serve):
    serve(POLICY)
    assert not served(container, container.bridge.address, 19999)


def test_a_udp_reply_leaves_from_the_address_that_was_asked(internet, container, serve):
    gate = serve(POLICY)
    ip("addr add 172.17.0.200/16 dev docker0")
    assert answered(container, "172.17.0.200") and answered(container, internet.HOST)
    assert dns.ask(("::1", gate.port), NAME).addresses and dns.ask(("127.0.0.5", gate.port), NAME).addresses


@pytest.mark.parametrize("flag", ["--listen", "--proxy-listen"])
@pytest.mark.parametrize("address", ["192.168.77.2:19000", "0.0.0.0:19000"])
def test_another_address_needs_clients(workspace, snigate, flag, address):
    config = workspace.write(workspace.root / "policy.yaml", policy_text(POLICY))
    assert "clients" in snigate("serve", "--config", config, flag, address, status=2, timeout=10).stderr


def test_clients_are_served_and_no_others(internet, container, serve):
    policy = POLICY | {"listen": f"{internet.HOST}:19287"}
    gate = serve(policy | {"clients": ["192.168.77.0/24"]})
    assert served(internet, internet.HOST) and answered(internet, internet.HOST)
    assert not served(container, internet.HOST)
    gate.wait_log(reason="client-not-admitted", client=container.address)
    gate.reload(policy | {"clients": [container.address]})
    assert served(container, internet.HOST) and not served(internet, internet.HOST)


def test_a_second_gate_says_who_holds_the_port(workspace, snigate, serve):
    serve(POLICY)
    other = workspace.write(workspace.root / "second/.git/HEAD", "").parents[1]
    result = snigate("serve", "--allow", NAME, cwd=other, timeout=10)
    assert result.returncode != 0 and "19287" in result.stderr and str(workspace.project) in result.stderr
