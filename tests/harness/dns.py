"""DNS messages, a resolver that records its queries, and a client."""

import contextlib
import socket
import struct
import threading
from collections import namedtuple
from dataclasses import dataclass

from .origins import Origin, family_of
from .waiting import PATIENCE

A, NS, CNAME, SOA, PTR, MX, TXT, AAAA, SRV, OPT, SVCB, HTTPS, ANY = 1, 2, 5, 6, 12, 15, 16, 28, 33, 41, 64, 65, 255
NOERROR, FORMERR, SERVFAIL, NXDOMAIN, NOTIMP, REFUSED = range(6)
TRUNCATED = 0x0200

Record = namedtuple("Record", "name type ttl data")
Query = namedtuple("Query", "name type transport client")


def encode_name(name):
    labels = [label.encode("latin-1") for label in name.split(".") if label]
    return b"".join(bytes([len(label)]) + label for label in labels) + b"\0"


def _decode_name(packet, at):
    labels = []
    while 0 < packet[at] < 0xC0:
        labels.append(packet[at + 1 : at + 1 + packet[at]].decode("latin-1"))
        at += 1 + packet[at]
    if packet[at] == 0:
        return ".".join(labels), at + 1
    rest, _ = _decode_name(packet, int.from_bytes(packet[at : at + 2]) & 0x3FFF)
    return ".".join([*labels, rest]), at + 2


def address_record(name, address, ttl=60):
    return Record(name, AAAA if ":" in address else A, ttl, socket.inet_pton(family_of(address), address))


@dataclass
class Message:
    """A message with one question. Only its answer section is read."""

    name: str
    type: int = A
    id: int = 0x5A5A
    flags: int = 0x0100
    answers: tuple = ()

    @classmethod
    def parse(cls, packet):
        identifier, flags, questions, count = struct.unpack_from(">HHHH", packet)
        if not questions:
            return cls("", 0, identifier, flags)
        name, at = _decode_name(packet, 12)
        kind, at, answers = int.from_bytes(packet[at : at + 2]), at + 4, []
        for _ in range(count):
            owner, at = _decode_name(packet, at)
            record_type, _, ttl, size = struct.unpack_from(">HHIH", packet, at)
            answers.append(Record(owner, record_type, ttl, packet[at + 10 : at + 10 + size]))
            at += 10 + size
        return cls(name, kind, identifier, flags, tuple(answers))

    def __bytes__(self):
        packet = struct.pack(">6H", self.id, self.flags, 1, len(self.answers), 0, 0)
        packet += encode_name(self.name) + struct.pack(">HH", self.type, 1)
        for name, kind, ttl, data in self.answers:
            owner = b"\xc0\x0c" if name.lower() == self.name.lower() else encode_name(name)
            packet += owner + struct.pack(">HHIH", kind, 1, ttl, len(data)) + data
        return packet

    def reply(self, answers=(), flags=NOERROR):
        return Message(self.name, self.type, self.id, 0x8180 | flags, tuple(answers))

    @property
    def rcode(self):
        return self.flags & 15

    @property
    def addresses(self):
        return _addresses(self.answers)


def _addresses(records):
    families = {A: socket.AF_INET, AAAA: socket.AF_INET6}
    return [socket.inet_ntop(families[record.type], record.data) for record in records if record.type in families]


def frame(message):
    """A message as TCP carries it."""
    return len(bytes(message)).to_bytes(2) + bytes(message)


def read_frame(sock):
    """The next message on a TCP stream, or b"" at its end."""

    def read(count):
        data = b""
        while len(data) < count and (more := sock.recv(count - len(data))):
            data += more
        return data

    return read(int.from_bytes(read(2)))


def ask(server, name, kind=A, tcp=False, inside=None, timeout=PATIENCE):
    """Asks the server at (address, port), from the namespace `inside` if one is given."""
    make = inside.socket if inside else socket.socket
    with make(family_of(server[0]), socket.SOCK_STREAM if tcp else socket.SOCK_DGRAM) as sock:
        sock.settimeout(timeout)
        sock.connect(server)
        sock.sendall(frame(Message(name, kind)) if tcp else bytes(Message(name, kind)))
        return Message.parse(read_frame(sock) if tcp else sock.recv(65536))


class Resolver:
    """Answers over UDP and TCP from `records`, and lists what it was asked in `queries`.

    To misbehave, set `delay` (seconds), or `respond`: a function from the query to a list of replies.
    """

    def __init__(self, address, port=53):
        self.address, self.port = address, port
        self.records, self.queries = {}, []
        self.delay, self.respond = 0, self.answer
        self._udp = socket.socket(family_of(address), socket.SOCK_DGRAM)
        self._udp.bind((address, port))
        self._tcp = Origin([address], port, self._serve_tcp)
        self._thread = threading.Thread(target=self._serve_udp, daemon=True)
        self._thread.start()

    def set(self, name, *addresses, ttl=60):
        """Replaces the name's addresses. "*.example.com" stands for every name below."""
        others = [record for record in self.records.get(name, []) if record.type not in (A, AAAA)]
        self.records[name] = others + [address_record(name, address, ttl) for address in addresses]

    def add(self, name, kind, data, ttl=60):
        self.records.setdefault(name, []).append(Record(name, kind, ttl, data))

    def addresses(self, name):
        return _addresses(self.records.get(name, []))

    def asked(self, name):
        """The queries for this name and those below it."""
        return [query for query in self.queries if f".{query.name}".endswith(f".{name}")]

    def _find(self, name, kind):
        labels = name.lower().split(".")
        keys = [name.lower(), *(".".join(["*", *labels[start:]]) for start in range(1, len(labels)))]
        records = next((self.records[key] for key in keys if key in self.records), None)
        if records is None:
            return None
        found = [record._replace(name=name) for record in records if record.type in (kind, CNAME)]
        if found and found[0].type == CNAME:
            found += self._find(_decode_name(found[0].data, 0)[0], kind) or []
        return found

    def answer(self, query):
        found = self._find(query.name, query.type)
        return [query.reply(flags=NXDOMAIN) if found is None else query.reply(found)]

    def _take(self, packet, transport, client):
        query = Message.parse(packet)
        self.queries.append(Query(query.name.lower(), query.type, transport, client))
        return query

    def _send(self, query, client):
        for reply in self.respond(query):
            with contextlib.suppress(OSError):
                too_long = len(bytes(reply)) > 1232
                self._udp.sendto(bytes(query.reply(flags=TRUNCATED) if too_long else reply), client)

    def _serve_udp(self):
        while (received := self._udp.recvfrom(65536))[1]:
            packet, client = received
            try:
                query = self._take(packet, "udp", client[0])
            except (IndexError, struct.error):
                self.queries.append(Query(repr(packet), 0, "udp", client[0]))
                continue
            timer = threading.Timer(self.delay, self._send, (query, client))
            timer.start() if self.delay else timer.run()

    def _serve_tcp(self, connection):
        while packet := read_frame(connection):
            for reply in self.respond(self._take(packet, "tcp", connection.peer)):
                connection.sendall(frame(reply))

    def close(self):
        self._tcp.close()
        # This fails, since the socket is not connected, and yet wakes its reader.
        with contextlib.suppress(OSError):
            self._udp.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._udp.close()
