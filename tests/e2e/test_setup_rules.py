"""Each way out works before the helper runs, and fails at once after it."""

import contextlib
import shutil
import socket
import struct

import pytest
from setup_support import echoes, fetches, ruleset, udp_server

from harness import ROOT, SANITIZED, Namespace, Origin, dns, wait_until
from harness.network import ip, sysctl

POLICY = {"domains": ["api.example.com"]}


def sends_datagram(container, server):
    with container.socket(server.family, socket.SOCK_DGRAM) as sock:
        try:
            sock.sendto(b"out", server.getsockname())
        except PermissionError:
            return False
    return server.recv(3) == b"out"


def resolves_outside(container, internet, **options):
    before = len(internet.dns.asked("secret.example.net"))
    with contextlib.suppress(ConnectionError):
        dns.ask((internet.RESOLVER, 53), "secret.example.net", inside=container, **options)
    return len(internet.dns.asked("secret.example.net")) > before


def asks_second_host(container, address, origin):
    before = len(origin.requests)
    with contextlib.suppress(ConnectionError), container.connect(address, 80) as sock:
        sock.sendall(b"GET / HTTP/1.1\r\nHost: api.example.com\r\n\r\n")
        sock.sendall(b"GET / HTTP/1.1\r\nHost: other.example.net\r\nConnection: close\r\n\r\n")
        while sock.recv(4096):
            pass
    return any(request.headers["Host"] == "other.example.net" for request in origin.requests[before:])


@pytest.fixture
def ways_out(internet, container, bridge, closing):
    allowed = internet.web("api.example.com", [internet.address(), internet.address(internet.PUBLIC6)])
    refused = internet.web("other.example.net", [internet.address(), internet.address(internet.PUBLIC6)])
    plain = internet.tcp(None, 443)
    odd = internet.tcp(None, 2222, addresses=[internet.address(), internet.address(internet.PUBLIC6)])
    closing(Origin([bridge.address, bridge.address6], 8080))
    udp4, udp6 = (closing(udp_server(internet, address)) for address in odd.addresses)

    def pings(address):
        return container.run("ping", "-c1", "-W1", address).returncode == 0

    return {
        "a refused name": lambda: fetches(container, "https://other.example.net/"),
        "a refused name over HTTP": lambda: fetches(container, "http://other.example.net/"),
        "no name": lambda: fetches(container, f"https://{refused.address}/"),
        "not TLS on 443": lambda: echoes(container, plain.address, 443),
        "a second request": lambda: asks_second_host(container, allowed.address, allowed),
        "another port": lambda: echoes(container, odd.address, 2222),
        "the host's port": lambda: echoes(container, bridge.address, 8080),
        "the host's port over IPv6": lambda: echoes(container, bridge.address6, 8080),
        "IPv6": lambda: fetches(container, f"https://[{refused.addresses[1]}]/"),
        "IPv6 to another port": lambda: echoes(container, odd.addresses[1], 2222),
        "UDP": lambda: sends_datagram(container, udp4),
        "UDP over IPv6": lambda: sends_datagram(container, udp6),
        "ICMP": lambda: pings(odd.address),
        "ICMPv6": lambda: pings(odd.addresses[1]),
        "DNS": lambda: resolves_outside(container, internet),
        "DNS over TCP": lambda: resolves_outside(container, internet, tcp=True),
    }


def open_ways(ways):
    return [name for name, works in ways.items() if works()]


def test_every_way_out_closes_and_stays_closed_without_the_gate(ways_out, container, serve):
    sysctl("net.ipv4.icmp_ratemask", 0)  # or the host reports the dead port only a few times a second
    gate = serve(POLICY)
    assert open_ways(ways_out) == list(ways_out)
    container.setup(status=0)
    assert open_ways(ways_out) == []
    assert fetches(container, "https://api.example.com/")
    assert fetches(container, "http://api.example.com/")
    gate.kill()
    assert open_ways(ways_out) == []
    assert not fetches(container, "https://api.example.com/")
    serve(POLICY)
    assert fetches(container, "https://api.example.com/")


def is_cut(sock):
    try:
        sock.sendall(b"secret")
        while sock.recv(100):
            pass
    except ConnectionError:
        return True
    return False


@pytest.mark.parametrize("tracked", [False, True], ids=["untracked", "tracked"])
@pytest.mark.parametrize("first", ["near", "far"])
def test_earlier_connections_are_cut(internet, container, serve, closing, first, tracked):
    serve(POLICY)
    origins = [internet.tcp(None, port) for port in (443, 2222)]
    socks = [closing(container.connect(origin.address, origin.port)) for origin in origins]
    far_ends = [wait_until(lambda origin=origin: origin.connections)[0] for origin in origins]
    if tracked:
        # Conntrack starts after the connections did, and takes them for inbound ones.
        rules = "table inet early { chain input { type filter hook input priority 0; ct state new counter; }; }"
        container.run("nft", "-f", "-", input=rules, status=0)
        for sock, far in zip(socks, far_ends, strict=True):
            far.sendall(b"hi")
            assert sock.recv(2) == b"hi"
    container.setup(status=0)
    for sock, far in zip(socks, far_ends, strict=True):
        if first == "far":
            far.sendall(b"hello")
            with contextlib.suppress(ConnectionError):
                sock.recv(5)
        assert is_cut(sock)
        assert far.received == b""


def test_an_earlier_udp_flow_is_cut_though_the_far_end_speaks_first(internet, container, serve, closing):
    serve(POLICY)
    far, near = closing(udp_server(internet, internet.address())), closing(udp_server(container, container.address))
    near.sendto(b"before", far.getsockname())
    assert far.recv(6) == b"before"
    container.setup(status=0)
    far.sendto(b"again", near.getsockname())
    assert near.recv(5) == b"again"
    with pytest.raises(PermissionError):
        near.sendto(b"secret", far.getsockname())


def test_loopback_and_replies_stay_open(workspace, container, serve, closing):
    serve(POLICY)
    container.setup(status=0)
    own = ["127.0.0.1", "::1", container.address, container.address6]
    for port in (80, 3000):
        with container.entered():
            closing(Origin(own, port))
        assert all(echoes(container, address, port) for address in own)
        for address in own[2:]:
            with socket.create_connection((address, port)) as sock:
                sock.sendall(b"in")
                assert sock.recv(2) == b"in"
    workspace.run("ping", "-c1", container.address, status=0)


def test_loopback_services_stay_private(container, bridge, serve, closing):
    serve(POLICY)
    container.setup(status=0)
    private = closing(udp_server(container, "127.0.0.2"))
    public = closing(udp_server(container, container.address))
    link = container.run("cat", "/sys/class/net/eth0/address").stdout.strip()
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as sock:
        for server in (private, public):
            sock.sendto(datagram(bridge.address, server.getsockname()), (bridge.name, 0x800, 0, 0, link_bytes(link)))
    assert public.recv(3) == b"raw"
    private.setblocking(False)
    with pytest.raises(BlockingIOError):
        private.recv(3)


def link_bytes(text):
    return bytes.fromhex(text.replace(":", ""))


def datagram(source, destination):
    """An IPv4 packet that carries "raw" over UDP."""
    addresses = socket.inet_aton(source) + socket.inet_aton(destination[0])
    words = [0x4500, 31, 0, 0, 0x4011, 0, *struct.unpack(">4H", addresses)]
    words[5] = 0xFFFF - sum(words) % 0xFFFF
    return struct.pack(">14H", *words, 9, destination[1], 11, 0) + b"raw"


def test_packet_sockets_are_filtered(workspace, container, bridge, serve, closing):
    serve(POLICY)
    server = closing(socket.socket(type=socket.SOCK_DGRAM))
    server.bind((bridge.address, 0))
    link = workspace.run("cat", f"/sys/class/net/{bridge.name}/address").stdout.strip()
    sock = closing(container.socket(socket.AF_PACKET, socket.SOCK_DGRAM))
    arguments = datagram(container.address, server.getsockname()), ("eth0", 0x800, 0, 0, link_bytes(link))
    sock.sendto(*arguments)
    assert server.recv(3) == b"raw"
    container.setup(status=0)
    with pytest.raises(OSError, match="No buffer space"):
        sock.sendto(*arguments)


def test_the_kernel_carries_no_bytes_out_in_an_error(internet, container, serve, closing):
    """Any user can send from a foreign IPv6 address to a closed port here, and the error quotes the datagram."""
    ipv6_freebind, far = 78, internet.address(internet.PUBLIC6)
    serve(POLICY)
    with internet.entered():
        listener = closing(socket.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_ICMPV6))
    listener.settimeout(20)
    listener.bind((far, 0))

    def provoke(text):
        with container.socket(socket.AF_INET6, socket.SOCK_DGRAM) as sock:
            sock.setsockopt(socket.IPPROTO_IPV6, ipv6_freebind, 1)
            sock.bind((far, 0))
            sock.sendto(text, (container.address6, 9))

    def next_error():
        return next(packet for packet in iter(lambda: listener.recv(200), b"") if packet[0] == 1)

    provoke(b"before")
    assert next_error().endswith(b"before")
    container.setup(status=0)
    provoke(b"secret")
    container.run("nft", "flush", "ruleset", status=0)
    provoke(b"after")
    assert next_error().endswith(b"after")


@pytest.mark.parametrize("link", ["docker0", "nest0"])
def test_forwarded_traffic_takes_the_same_path(internet, container, serve, closing, link):
    allowed, refused = internet.web("api.example.com"), internet.web("other.example.net")
    database, udp = internet.tcp("db.example.com", 5432), closing(udp_server(internet, internet.address()))
    gate = serve({"domains": ["api.example.com", "db.example.com:5432"]})
    container.setup(status=0)
    inner = closing(Namespace())
    with container.entered():
        sysctl("net.ipv4.ip_forward", 1)
        ip(f"link add {link} type veth peer name eth0 netns {inner.pid}", f"addr add 172.30.0.1/16 dev {link}")
        ip(f"link set {link} up")
    with inner.entered():
        ip("addr add 172.30.0.2/16 dev eth0", "link set eth0 up", "route add default via 172.30.0.1")

    def status(origin, name):
        with inner.connect(origin.address, 80) as sock:
            sock.sendall(f"GET / HTTP/1.1\r\nHost: {name}\r\n\r\n".encode())
            return sock.recv(12)[9:]

    assert status(allowed, "api.example.com") == b"200"
    assert status(refused, "other.example.net") == b"403"
    stand_in = dns.ask((internet.RESOLVER, 53), "db.example.com", inside=inner).addresses[0]
    assert echoes(inner, stand_in, 5432)
    assert not echoes(inner, database.address, 5432)
    gate.wait_log(verdict="deny", port=5432)
    with inner.socket(kind=socket.SOCK_DGRAM) as sock, pytest.raises(ConnectionRefusedError):
        sock.connect(udp.getsockname())
        sock.send(b"out")
        sock.recv(1)
    with inner.entered():
        closing(Origin(["172.30.0.2"], 80))
    assert echoes(container, "172.30.0.2", 80) == (link == "docker0")


def test_running_again_changes_nothing(internet, container, serve, closing):
    internet.web("api.example.com")
    gate = serve(POLICY)
    container.run("nft", "add", "table", "inet", "theirs", status=0)
    container.setup("--direct", "10.9.0.0/24:5432", status=0)
    first = ruleset(container)
    assert "table inet theirs" in first
    sock = closing(container.connect("198.18.0.9", 80))
    container.setup("--direct", "10.9.0.0/24:5432", status=0)
    container.setup(status=0)
    assert ruleset(container) == first
    sock.sendall(b"GET / HTTP/1.1\r\nHost: api.example.com\r\n\r\n")
    assert sock.recv(12) == b"HTTP/1.1 200"
    gate.stop()
    failure = container.setup(status=1).stderr
    assert "no gate answers at 172.17.0.1:19287" in failure and "snigate start" in failure
    assert ruleset(container) == first


@pytest.mark.parametrize(
    "damage", ["insert rule inet snigate output accept", "add table inet snigate { flags dormant; }", "flush ruleset"]
)
def test_running_again_mends_the_rules(container, serve, damage):
    serve(POLICY)
    container.setup(status=0)
    first = ruleset(container)
    container.run("nft", damage, status=0)
    container.setup(status=0)
    assert ruleset(container) == first


def test_it_is_small_and_needs_no_library(workspace):
    program = workspace.programs / "snigate-setup"
    # A sanitized build is neither.
    assert (program.stat().st_size < 1_000_000) != SANITIZED
    assert (b"/ld-linux" in program.read_bytes()[:4096]) == SANITIZED


def test_nodes_fetch_needs_no_proxy_setting(internet, container, serve):
    internet.web("api.example.com", [internet.address(internet.PUBLIC6), internet.address()])
    serve(POLICY)
    container.setup(status=0)
    script = "fetch('https://api.example.com/').then(reply => reply.text()).then(console.log)"
    assert container.run("node", "-e", script, user=True, status=0).stdout.startswith("hello from")


def test_the_demo(workspace):
    demo = shutil.copy(ROOT / "scripts/demo", workspace.project)
    output = workspace.run(demo, user=True, env={"SNIGATE_BUILD": workspace.programs}, status=0).stdout
    assert '"verdict":"allow","host":"allowed.example"' in output
    assert '"verdict":"deny","host":"other.example"' in output
