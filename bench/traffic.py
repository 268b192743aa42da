"""What the load generator says on each entrance, and one timed run of it."""

import contextlib
import functools
import json
import socket
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.dns import encode_name

from .contenders import Contender
from .figures import Failure
from .lab import NEAR, NEAR_ADDRESS, Lab

GIB = 1 << 30


def step(send: bytes, start: bytes = b"", end: bytes = b"") -> str:
    return f"{send.hex()}:{start.hex()}:{end.hex()}"


def record(payload: bytes) -> bytes:
    return b"\x17\x03\x03" + len(payload).to_bytes(2) + payload


@functools.cache
def hello() -> str:
    """A real ClientHello, as OpenSSL writes it."""
    written = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), written, server_hostname=NEAR).do_handshake()
    return step(written.read(), record(b"hello\n"))


CONNECT = step(f"CONNECT {NEAR}:443 HTTP/1.1\r\nHost: {NEAR}:443\r\n\r\n".encode(), b"HTTP/1.1 200", b"\r\n\r\n")
SOCKS = (step(b"\5\1\0", b"\5\0"), step(b"\5\1\0\3%c%b\x01\xbb" % (len(NEAR), NEAR.encode()), b"\5\0"))
GET = step(f"GET http://{NEAR}/ HTTP/1.1\r\nHost: {NEAR}\r\nAccept: */*\r\n\r\n".encode(), b"HTTP/1.1 200", b"hello\n")
QUERY = step(b"id\1\0\0\1\0\0\0\0\0\0" + encode_name(NEAR) + b"\0\1\0\1", b"id", socket.inet_aton(NEAR_ADDRESS))
# What follows the hello, by the load generator's mode. bench/origin.c is the other side.
ECHO = step(record(b"e" * 100), record(b"e" * 100))
SEQUELS = {"download": step(record(b"d")), "upload": step(record(b"u"), record(b"u")), "repeat": ECHO, "paced": ECHO}


@dataclass(frozen=True)
class Load:
    mode: str
    streams: int
    steps: tuple[str, ...]


def tls(mode: str, streams: int, *before: str) -> Load:
    return Load(mode, streams, (*before, hello(), *([SEQUELS[mode]] if mode in SEQUELS else [])))


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    count: int
    bytes: int
    p99_ms: float = 0
    longest_ms: float = 0


def drive(
    lab: Lab,
    contender: Contender,
    load: Load,
    *,
    warm_ms: int | None = None,
    window_ms: int | None = None,
    when_ready: Callable[[], object] = lambda: None,
    inside: Any = None,
) -> Run:
    """`when_ready` is called once every stream is open and warm, just before the window."""
    where = f"{contender.address or NEAR_ADDRESS}:{contender.port or (80 if GET in load.steps else 443)}"
    times = lab.effort.warm_ms if warm_ms is None else warm_ms, window_ms or lab.effort.window_ms
    clock = contender.cpu_clock()
    with lab.tool("load", load.mode, where, load.streams, *times, *load.steps, inside=inside or lab.client) as process:
        assert process.stdin
        lab.read_line(process)
        when_ready()
        before = clock()
        print(file=process.stdin, flush=True)
        figures = json.loads(lab.read_line(process))
        run = Run(cpu_seconds=clock() - before, **figures)
    if run.count == 0 and run.bytes == 0:
        raise Failure("nothing came through")
    return run
