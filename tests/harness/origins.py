"""Servers that stand for hosts on the internet, and record what they get. They listen where they are made."""

import contextlib
import datetime
import http.client
import http.server
import ipaddress
import socket
import ssl
import struct
import tempfile
import threading
import time
from dataclasses import dataclass

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from .waiting import wait_until

RECORDED_MAX = 8 << 20


def family_of(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def reset(sock):
    """Closes with a reset."""
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()


def _general_name(name):
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


class Authority:
    """A certificate authority; `pem` is its certificate."""

    def __init__(self):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.pem = self._certify("test authority", self._key, x509.BasicConstraints(ca=True, path_length=0))

    def _certify(self, subject, key, extension):
        def name(text):
            return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(name("test authority"), name(subject), key.public_key())
        builder = builder.serial_number(x509.random_serial_number()).add_extension(extension, critical=True)
        builder = builder.not_valid_before(now - day).not_valid_after(now + 7 * day)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    def server(self, *names):
        key = ec.generate_private_key(ec.SECP256R1())
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        alternatives = x509.SubjectAlternativeName([_general_name(name) for name in names if name])
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.sni_callback = lambda sock, name, _: setattr(sock, "requested_name", name)
        with tempfile.NamedTemporaryFile() as file:
            file.write(self._certify("test origin", key, alternatives) + key.private_bytes(*form))
            file.flush()
            context.load_cert_chain(file.name)
        return context

    def client(self):
        return ssl.create_default_context(cadata=self.pem.decode())


class Connection:
    """One accepted connection. `received` holds the first 8 MiB that recv() returned, after any decryption."""

    def __init__(self, sock, peer):
        self.socket, self.peer, self.local = sock, peer[0], sock.getsockname()[0]
        self.received = bytearray()
        self.sni = None
        self.opened = time.monotonic()
        self.saw_end = self.saw_reset = self.finished = False

    def recv(self, size=1 << 16):
        data = self.socket.recv(size)
        self.saw_end = not data
        self.received += data[: RECORDED_MAX - len(self.received)]
        return data

    def read_to_end(self):
        while self.recv():
            pass
        return bytes(self.received)

    def sendall(self, data):
        self.socket.sendall(data)

    def reset(self):
        reset(self.socket)


def echo(connection):
    while data := connection.recv():
        connection.sendall(data)


def sink(connection):
    connection.read_to_end()


class Origin:
    """Runs handler(connection) in a thread for each connection, over TLS if it has a context."""

    def __init__(self, addresses, port, handler=echo, context=None):
        self.addresses, self.address, self.port, self.handler = addresses, addresses[0], port, handler
        self.connections = []
        self._listeners = []
        if port:
            self.listen(port, context)

    def listen(self, port, context=None):
        for address in self.addresses:
            listener = socket.create_server((address, port), family=family_of(address), backlog=4096)
            thread = threading.Thread(target=self._accept, args=(listener, context), daemon=True)
            self._listeners.append((listener, thread))
            thread.start()

    @property
    def used(self):
        """The connections that carried a byte. The gate may hold spare ones, which have not."""
        return [connection for connection in self.connections if connection.received or connection.sni]

    def wait_for_use(self, count=1):
        """The count-th connection to carry a byte."""
        return wait_until(lambda: self.used[count - 1 :], f"connection {count} to {self.address}")[0]

    def _accept(self, listener, context):
        with listener, contextlib.suppress(OSError):
            while True:
                connection = Connection(*listener.accept())
                self.connections.append(connection)
                threading.Thread(target=self._serve, args=(connection, context), daemon=True).start()

    def _serve(self, connection, context):
        try:
            connection.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if context:
                connection.socket = context.wrap_socket(connection.socket, True, do_handshake_on_connect=False)
                connection.socket.do_handshake()
                connection.sni = getattr(connection.socket, "requested_name", None)
            self.handler(connection)
        except OSError as error:
            connection.saw_reset = isinstance(error, ConnectionResetError | BrokenPipeError)
        finally:
            connection.socket.close()
            connection.finished = True

    def close(self):
        for listener, thread in self._listeners:
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            thread.join()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                # The plain method: TLS's own would pull the session from under the handler's thread.
                socket.socket.shutdown(connection.socket, socket.SHUT_RDWR)


@dataclass
class Request:
    method: str
    path: str
    headers: http.client.HTTPMessage
    body: bytes
    connection: Connection


class _Exchange(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, origin, connection):
        self.origin, self.accepted = origin, connection
        super().__init__(connection.socket, (connection.peer, 0), None)

    def log_message(self, *_):
        pass

    def parse_request(self):
        self.accepted.received += self.raw_requestline
        return super().parse_request()

    def _read_body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline().split(b";")[0] or b"0", 16):
            body += self.rfile.read(size + 2)[:size]
        while self.rfile.readline().strip():
            pass
        return body

    def do_GET(self):
        request = Request(self.command, self.path, self.headers, self._read_body(), self.accepted)
        self.origin.requests.append(request)
        route = self.origin.routes.get(self.path) or (200, {}, f"hello from {self.headers['Host']}\n".encode())
        status, headers, body = route(request) if callable(route) else route
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_PUT = do_DELETE = do_OPTIONS = do_GET


class WebOrigin(Origin):
    """HTTP and HTTPS. It answers "hello from HOST\\n", unless `routes` maps the path to (status, headers, body) or
    to a function of the request that returns those. A connection's `received` holds its request lines."""

    def __init__(self, addresses, context=None, http=80, https=443):
        self.requests, self.routes = [], {}
        super().__init__(addresses, http, lambda connection: _Exchange(self, connection))
        if context and https:
            self.listen(https, context)
