"""Ports other than 80 and 443, and the siblings that are reached without the gate."""

import contextlib
import os
import signal
import socket
import threading
from pathlib import Path

import pytest
from setup_support import ENGINE_RESOLVER, echoes, engine_resolver, fetches, services, write

from harness import Container, Origin, WebOrigin, dns, wait_until
from harness.origins import reset
from harness.redis import SERVER_OPTIONS, copy_redis

FORWARDER = "snigate-forward"


def resolve(container, name, server=ENGINE_RESOLVER):
    return dns.ask(server, name, inside=container).addresses


def reaches(container, name, port):
    return any(echoes(container, address, port) for address in resolve(container, name))


def test_git_push_needs_the_port_and_no_proxy_setting(internet, container, serve):
    server = internet.git("git.example.com")
    gate = serve({"domains": ["git.example.com"]})
    container.setup(status=0)
    container.run("sh", "-ec", "git init -qb main .; git commit -qm one --allow-empty", user=True, status=0)
    container.run("git", "push", server.url, "main", user=True, status=128)
    gate.wait_log(verdict="deny", port=22)
    gate.reload({"domains": ["git.example.com:22"]})
    container.run("git", "push", server.url, "main", user=True, status=0)
    assert server.branches() == ["main"]
    gate.wait_log(verdict="allow", host="git.example.com", port=22)


def test_a_database_client_needs_the_port_and_no_proxy_setting(workspace, internet, container, serve):
    def client(host, *command, **options):
        return container.run(redis / "redis-cli", "-h", host, *command, user=True, **options)

    redis, address = copy_redis(workspace.root / "redis"), internet.address()
    for name in ("db.example.com", "other.example.net"):
        internet.dns.set(name, address)
    workspace.popen(redis / "redis-server", "--bind", address, *SERVER_OPTIONS, inside=internet)
    wait_until(lambda: client(address, "ping").stdout == "PONG\n", "the database to start")
    gate = serve({"domains": ["db.example.com:6379"]})
    container.setup(status=0)
    value = os.urandom(1 << 20).hex()
    client("db.example.com", "-x", "set", "key", input=value, status=0)
    assert client("db.example.com", "get", "key", status=0).stdout == value + "\n"
    for host in ("other.example.net", address):
        client(host, "del", "key", status=1)
        gate.wait_log(verdict="deny", host=host, port=6379)
    assert client("db.example.com", "exists", "key", status=0).stdout == "1\n"


def test_a_server_may_speak_first_and_a_client_may_half_close(internet, container, serve):
    def database(peer):
        peer.sendall(b"ready\n")
        peer.sendall(peer.read_to_end()[::-1])

    internet.tcp("db.example.com", 5432, database)
    serve({"domains": ["db.example.com:5432"]})
    container.setup(status=0)
    query = os.urandom(4 << 20)
    with container.connect(resolve(container, "db.example.com")[0], 5432) as sock, sock.makefile("rb") as replies:
        assert replies.readline() == b"ready\n"
        sock.sendall(query)
        sock.shutdown(socket.SHUT_WR)
        assert replies.read() == query[::-1]


def test_other_names_and_ports_are_reset_and_logged(internet, container, serve):
    origins = [internet.tcp("db.example.com", 6379), internet.tcp("other.example.net", 5432)]
    gate = serve({"domains": ["db.example.com:5432"]})
    container.setup(status=0)
    for name, port in (("db.example.com", 6379), ("other.example.net", 5432)):
        with pytest.raises(ConnectionResetError), container.connect(resolve(container, name)[0], port) as sock:
            sock.recv(1)
        gate.wait_log(verdict="deny", host=name, port=port)
    assert not any(origin.connections for origin in origins)


def test_it_holds_many_connections_and_gives_their_descriptors_back(internet, container, serve):
    internet.tcp("db.example.com", 5432)
    serve({"domains": ["db.example.com:5432"]})
    container.setup(status=0)
    address, (forwarder,) = resolve(container, "db.example.com")[0], services(container, FORWARDER)
    with contextlib.ExitStack() as stack:
        socks = [stack.enter_context(container.connect(address, 5432)) for _ in range(300)]
        for sock in socks:
            sock.sendall(b"ping")
        assert all(sock.recv(4) == b"ping" for sock in socks)
    wait_until(lambda: len(os.listdir(f"/proc/{forwarder}/fd")) < 20, "the descriptors to close")


def test_it_lets_go_of_a_half_closed_client_that_vanishes(internet, container, serve, cleanup):
    def stay_silent(connection):
        connection.read_to_end()
        ended.set()
        done.wait()

    ended, done = threading.Event(), threading.Event()
    internet.tcp("db.example.com", 5432, stay_silent)
    cleanup.callback(done.set)
    serve({"domains": ["db.example.com:5432"]})
    container.setup(status=0)
    address, (forwarder,) = resolve(container, "db.example.com")[0], services(container, FORWARDER)
    sock = container.connect(address, 5432)
    sock.shutdown(socket.SHUT_WR)
    wait_until(ended.is_set)
    held = len(os.listdir(f"/proc/{forwarder}/fd"))
    reset(sock)
    wait_until(lambda: len(os.listdir(f"/proc/{forwarder}/fd")) == held - 2, "both sockets to close")


def test_nothing_is_gained_by_killing_it_or_taking_its_port(internet, container, serve, closing):
    other = internet.tcp("other.example.net", 5432)
    internet.tcp("db.example.com", 5432)
    serve({"domains": ["db.example.com:5432"]})
    container.setup(status=0)
    container.setup(status=0)
    (forwarder,) = wait_until(lambda: services(container, FORWARDER))
    assert reaches(container, "db.example.com", 5432)
    assert "CapPrm:\t0000000000000000" in Path(f"/proc/{forwarder}/status").read_text()
    os.kill(forwarder, signal.SIGKILL)
    wait_until(lambda: not services(container, FORWARDER))
    assert not echoes(container, other.address, 5432)
    with container.entered():
        impostor = Origin(["0.0.0.0"], 19288, lambda peer: None)
    with contextlib.closing(impostor):
        assert "holds port 19288" in container.setup(status=0).stderr
        assert not echoes(container, other.address, 5432)
    assert other.connections == []
    container.setup(status=0)
    assert reaches(container, "db.example.com", 5432)


@pytest.fixture
def engine(container, closing):
    return closing(engine_resolver(container))


@pytest.fixture
def sibling(workspace, bridge, engine, closing):
    def start(name):
        made = closing(Container(workspace, bridge))
        with made.entered():
            for port in (5432, 6379):
                closing(Origin([made.address], port))
            closing(WebOrigin([made.address]))
        engine.set(name, made.address)
        return made

    return start


@pytest.mark.parametrize("direct", ["", "db"])
def test_the_engines_resolver_is_closed(internet, container, serve, engine, direct):
    internet.web("api.example.com")
    serve({"domains": ["api.example.com"]})
    dns.ask(ENGINE_RESOLVER, "before.example.net", inside=container)
    container.setup("--direct", direct, status=0)
    for name in ("secret.example.net", "secret", "db.secret.example.net"):
        for tcp in (False, True):
            dns.ask(ENGINE_RESOLVER, name, dns.TXT, tcp, inside=container)
            with pytest.raises((PermissionError, ConnectionRefusedError)):
                dns.ask(("127.0.0.11", engine.port), name, tcp=tcp, inside=container)
    # NAT decides by a socket's first query.
    with container.socket(kind=socket.SOCK_DGRAM) as sock:
        for name in ("db", "secret.example.net"):
            sock.sendto(bytes(dns.Message(name)), ENGINE_RESOLVER)
            sock.recv(512)
    assert {query.name for query in engine.queries} - {direct} == {"before.example.net"}
    assert fetches(container, "https://api.example.com/")


def test_direct_siblings_by_name(internet, container, serve, sibling):
    sibling("db"), sibling("web")
    unlisted = sibling("other")
    internet.web("wiki.corp.example", [internet.address(internet.PRIVATE)])
    gate = serve({"domains": ["wiki.corp.example"], "private": ["wiki.corp.example"]})
    container.setup("--direct", "db:5432,web", status=0)
    assert reaches(container, "DB", 5432) and not reaches(container, "db", 6379)
    assert fetches(container, "http://web/") and reaches(container, "web", 6379)
    assert not reaches(container, "other", 5432) and not echoes(container, unlisted.address, 5432)
    assert fetches(container, "https://wiki.corp.example/")
    assert gate.log(host="web") == []


def test_a_sibling_is_followed_as_it_comes_moves_and_goes(container, serve, engine, sibling, closing):
    serve({"domains": []})
    container.setup("--direct", "db", status=0)
    assert resolve(container, "db") == []
    first = sibling("db")
    sock = closing(container.connect(resolve(container, "db")[0], 5432))
    container.setup(status=0)
    sock.sendall(b"still")
    assert sock.recv(5) == b"still"
    second = sibling("db")
    assert reaches(container, "db", 5432) and not echoes(container, first.address, 5432)
    del engine.records["db"]
    wait_until(lambda: not echoes(container, second.address, 5432), "the address to close, unasked")


def test_dockers_resolver_is_asked_where_the_workload_cannot_answer(container, serve, engine, sibling):
    """A datagram from 127.0.0.11 is anyone's to forge, and a TCP stream is not."""
    sibling("db")
    serve({"domains": []})
    container.setup("--direct", "db", status=0)
    assert reaches(container, "db", 5432)
    assert {query.transport for query in engine.queries} == {"tcp"}
    engine.set("gate.example.com", "172.17.0.1")
    assert "cannot find the address" in container.setup("gate.example.com", status=1).stderr


def test_siblings_of_an_engine_whose_name_server_is_elsewhere(internet, container, serve):
    database = internet.tcp("db", 5432, addresses=[internet.address(internet.PRIVATE)])
    write(container, "/etc/resolv.conf", f"search dns.podman\nnameserver {internet.RESOLVER}\n")
    serve({"domains": []})
    container.setup("--direct", "db:5432", status=0)
    assert container.run("getent", "ahostsv4", "db", status=0).stdout.split()[0] == database.address
    assert echoes(container, database.address, 5432)
    container.run("getent", "ahostsv4", "secret")
    assert {query.name for query in internet.dns.queries} == {"db"}


def test_direct_ranges_and_the_hosts_file(internet, container, serve):
    near = internet.tcp(None, 5432, addresses=[internet.address(internet.PRIVATE), internet.address(internet.PRIVATE6)])
    other_port = internet.tcp(None, 6379, addresses=near.addresses)
    linked, public = internet.tcp(None, 443, addresses=[internet.address(internet.PRIVATE)]), internet.tcp("far", 443)
    resolver = internet.resolver(internet.address(internet.PRIVATE))
    write(container, "/etc/hosts", f"{linked.address} linked\n{public.address} linked\n")
    serve({"domains": []})
    container.setup("--direct", f"10.77.0.0/24:5432,[fd77::/64]:5432,linked,far,{resolver.address}", status=0)
    assert all(echoes(container, address, 5432) for address in near.addresses)
    assert not any(echoes(container, address, 6379) for address in other_port.addresses)
    assert echoes(container, linked.address, 443)
    assert resolve(container, "far", (internet.RESOLVER, 53)) == []
    assert not echoes(container, public.address, 443)
    resolve(container, "secret.example.net", (resolver.address, 53))
    assert resolver.queries == []
