"""What the helper's tests share."""

import socket
from pathlib import Path

from harness import Resolver

ENGINE_RESOLVER = ("127.0.0.11", 53)
# What sudo leaves in the environment.
SUDO = {"SUDO_UID": "1000"}


def ruleset(container):
    return container.run("nft", "list", "ruleset", status=0).stdout


def echoes(container, address, port):
    """Whether an echo server answers. A time-out is an error, since a refusal must come at once."""
    try:
        with container.connect(address, port) as sock:
            # No protocol of the gate's starts like this, so it need not wait for more.
            sock.sendall(b"?\r\n\r\n")
            return sock.recv(1) == b"?"
    except ConnectionError:
        return False


def fetches(container, url, *flags):
    result = container.run("curl", "-fsS", "-m", "20", *flags, url)
    assert result.returncode != 28, f"{url} timed out"
    return result.stdout.startswith("hello from")


def udp_server(namespace, address):
    sock = namespace.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
    sock.bind((address, 0))
    return sock


def write(container, path, text, mode=0o644):
    file = container.path(path)
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    file.chmod(mode)


def services(container, name):
    """The ids, as the tests see them, of the container's living processes of this name."""
    network, found = Path(f"/proc/{container.pid}/ns/net").readlink(), []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "comm").read_text().strip() == name and (process / "ns/net").readlink() == network:
                found.append(int(process.name))
        except OSError:
            continue
    return found


def engine_resolver(container):
    """Docker's arrangement on a user-defined network: a resolver on some port of 127.0.0.11, and NAT from port 53."""
    with container.entered():
        resolver = Resolver(ENGINE_RESOLVER[0], 40053)
    rules = """table ip engine { chain output { type nat hook output priority -100;
        ip daddr 127.0.0.11 meta l4proto { tcp, udp } th dport 53 dnat to 127.0.0.11:40053; }; }"""
    container.run("nft", "-f", "-", input=rules, status=0)
    write(container, "/etc/resolv.conf", "search corp.example\nnameserver 127.0.0.11\n")
    return resolver
