"""A plain stream of bytes to an origin, by each of the gate's entrances, and a pattern to fill it with."""

import random

from . import clients
from .origins import echo

ENTRANCES = ["tls", "connect", "socks", "connect-tls", "websocket"]
OTHER_PORT = 7000
SWITCHING = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"

# A prime period, so that no lost or repeated block goes unseen.
_PERIOD, _STEP = 1_000_003, 1 << 18
_PATTERN = random.Random(0).randbytes(_PERIOD) * 2


def rules_for(name):
    return [name, f"{name}:{OTHER_PORT}"]


def stream_origin(internet, name, handler=echo, addresses=None):
    """Takes what each entrance opens with, then runs the handler."""

    def after_opening(connection):
        port = connection.socket.getsockname()[1]
        if port == 443 and not clients.read(connection, int.from_bytes(clients.read(connection, 5)[3:])):
            return
        if port == 80:
            clients.read_through(connection)
            connection.sendall(SWITCHING)
        handler(connection)

    origin = internet.tcp(name, OTHER_PORT, after_opening, addresses)
    with internet.entered():
        origin.listen(80)
        origin.listen(443)
    return origin


def open_stream(gate, entrance, name):
    sock = gate.connect(gate.proxy_address if entrance == "connect-tls" else None)
    if entrance == "websocket":
        sock.sendall(clients.websocket_request(name))
        assert clients.read_response(sock).status == 101
    elif entrance != "tls":
        port = 443 if entrance == "connect-tls" else OTHER_PORT
        assert clients.open_tunnel(sock, entrance.removesuffix("-tls"), name, port)
    if entrance.endswith("tls"):
        sock.sendall(clients.hello(name))
    return sock


def pattern(offset, size):
    """Up to 256 KiB of the pattern."""
    return memoryview(_PATTERN)[offset % _PERIOD :][: min(size, _STEP)]


def send_pattern(sock, size):
    for offset in range(0, size, _STEP):
        sock.sendall(pattern(offset, size - offset))


def receive_pattern(sock, size=1 << 60):
    """Reads to the end, or `size` bytes, and returns how many came. A changed byte is a failure."""
    offset = 0
    while offset < size and (data := sock.recv(min(_STEP, size - offset))):
        assert _PATTERN.startswith(data, offset % _PERIOD), f"the bytes changed after {offset}"
        offset += len(data)
    return offset
