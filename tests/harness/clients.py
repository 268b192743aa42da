"""The client's side of each protocol that the gate speaks, byte by byte."""

import contextlib
import email
import json
import os
import socket
import struct
from collections import namedtuple

from .origins import family_of
from .waiting import PATIENCE

EARLY_DATA, KEY_SHARE, ECH, PADDING = 42, 51, 0xFE0D, 21
ACCESS_DENIED = bytes([2, 49])

Response = namedtuple("Response", "status headers body")


def vector(size, data):
    return len(data).to_bytes(size) + data


def extension(kind, data=b""):
    return kind.to_bytes(2) + vector(2, data)


def server_name(*names):
    encoded = (name if isinstance(name, bytes) else name.encode() for name in names)
    return extension(0, vector(2, b"".join(b"\0" + vector(2, name) for name in encoded)))


def records(message, size=16384):
    return b"".join(b"\x16\x03\x01" + vector(2, message[at : at + size]) for at in range(0, len(message), size))


def unpack_records(stream):
    message = b""
    while stream:
        end = 5 + int.from_bytes(stream[3:5])
        message, stream = message + stream[5:end], stream[end:]
    return message


def hello(name, *extensions):
    """A ClientHello, never twice the same, with the name after the other extensions."""
    body = b"\x03\x03" + os.urandom(32) + vector(1, b"") + vector(2, b"\x13\x01") + vector(1, b"\0")
    body += vector(2, b"".join(extensions) + (b"" if name is None else server_name(name)))
    return records(b"\x01" + vector(3, body))


def read(sock, count):
    """`count` bytes, or fewer if the stream ends."""
    data = bytearray()
    while len(data) < count and (more := sock.recv(min(count - len(data), 1 << 20))):
        data += more
    return bytes(data)


def read_exactly(sock, count):
    if len(data := read(sock, count)) < count:
        raise ConnectionAbortedError(f"the stream ended after {data}")
    return data


def read_to_end(sock):
    return read(sock, 1 << 40)


def read_until_closed(sock):
    """What comes before the stream's end or a reset."""
    data = b""
    with contextlib.suppress(ConnectionResetError):
        while more := sock.recv(1 << 16):
            data += more
    return data


def read_through(sock, end=b"\r\n\r\n"):
    data = bytearray()
    while not data.endswith(end):
        byte = sock.recv(1)
        if not byte:
            raise ConnectionAbortedError(f"the stream ended after {bytes(data)}")
        data += byte
    return bytes(data)


def read_chunks(sock):
    body = b""
    while size := int(read_through(sock, b"\r\n").split(b";")[0], 16):
        body += read(sock, size + 2)[:size]
    while read_through(sock, b"\r\n") != b"\r\n":
        pass
    return body


def read_response(sock, method="GET"):
    """One response, and not a byte more."""
    first, _, rest = read_through(sock).partition(b"\r\n")
    status, headers = int(first.split()[1]), email.message_from_bytes(rest)
    if method == "HEAD" or status < 200 or status in (204, 304) or (method, status) == ("CONNECT", 200):
        return Response(status, headers, b"")
    if headers["Transfer-Encoding"]:
        return Response(status, headers, read_chunks(sock))
    return Response(status, headers, read(sock, int(headers.get("Content-Length", 1 << 40))))


def request(host, target="/", *headers, method="GET"):
    return "\r\n".join([f"{method} {target} HTTP/1.1", f"Host: {host}", *headers, "", ""]).encode("latin-1")


def connect_request(host, port):
    authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return request(authority, authority, method="CONNECT")


def websocket_request(host):
    key = "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=="
    return request(host, "/", "Connection: Upgrade", "Upgrade: websocket", key, "Sec-WebSocket-Version: 13")


def socks_request(host, port, command=1):
    try:
        packed = socket.inet_pton(family_of(host), host)
        target = (b"\x01" if len(packed) == 4 else b"\x04") + packed
    except (OSError, ValueError):
        target = b"\x03" + vector(1, host.encode())
    return bytes([5, command, 0]) + target + struct.pack(">H", port)


def read_socks_reply(sock):
    version, code, _, kind = read_exactly(sock, 4)
    assert version == 5
    read(sock, {1: 4, 4: 16}[kind] + 2)
    return code


def open_tunnel(sock, via, host, port, early=b""):
    """Asks by "connect" or "socks", with `early` right behind the request. Returns whether that was granted."""
    if via == "connect":
        sock.sendall(connect_request(host, port) + early)
        return read_response(sock, "CONNECT").status == 200
    sock.sendall(b"\x05\x01\x00")
    assert read_exactly(sock, 2) == b"\x05\x00"
    sock.sendall(socks_request(host, port) + early)
    return read_socks_reply(sock) == 0


def exchange(gate, message, address=None, method="GET"):
    with gate.connect(address) as sock:
        sock.sendall(message)
        return read_response(sock, method)


def get(gate, host, target="/"):
    return exchange(gate, request(host, target))


def is_denial(reply):
    return len(reply) == 7 and reply[0] == 0x15 and reply[5:] == ACCESS_DENIED


def echoes(sock, message=b"ping"):
    sock.sendall(message)
    return read(sock, len(message)) == message


def tls_outcome(gate, name, message=None, sock=None):
    """What becomes of a hello, given an origin that echoes: "relayed", "denied" by an alert, or "failed"."""
    message = message or hello(name)
    try:
        with sock or gate.connect() as stream:
            stream.sendall(message)
            reply = read(stream, len(message))
    except ConnectionError:
        return "failed"
    assert reply in (message, b"") or reply[0] == 0x15, reply
    return "relayed" if reply == message else "denied" if is_denial(reply) else "failed"


class Control:
    """A conversation on the control socket of the workspace's only gate."""

    def __init__(self, workspace):
        (self.path,) = (path for path in workspace.root.rglob("*") if path.is_socket())
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(PATIENCE)
        self._socket.connect(str(self.path))

    def send(self, **fields):
        self._socket.sendall(json.dumps(fields).encode() + b"\n")

    def receive(self, **fields):
        """The next object with these values."""
        while not fields.items() <= (line := json.loads(read_through(self._socket, b"\n"))).items():
            pass
        return line

    def request(self, command, **fields):
        self.send(command=command, **fields)
        return self.receive()

    def close(self):
        self._socket.close()
