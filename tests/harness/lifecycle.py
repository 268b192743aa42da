"""Helpers for a gate in the background, and for commands that ask a question."""

import contextlib
import json
import os
import pty
import select
import socket

from . import clients
from .waiting import PATIENCE


def status_of(workspace, *arguments, **options):
    return json.loads(workspace.snigate("status", "--json", *arguments, **options).stdout)


def passes(host, port=19287):
    """Whether the gate lets a request through. No origin need exist: only a refusal is a 403."""
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as sock:
        sock.sendall(clients.request(host, f"http://{host}/"))
        status = clients.read_response(sock).status
    assert status in (200, 403, 502)
    return status != 403


class Terminal:
    """A snigate command on a pseudo-terminal."""

    def __init__(self, workspace, *arguments, **options):
        self._master, slave = pty.openpty()
        streams = {"stdin": slave, "stdout": slave, "stderr": slave}
        self.process = workspace.popen(workspace.programs / "snigate", *arguments, **streams, **options)
        os.close(slave)
        self.screen = b""

    def _read(self):
        assert select.select([self._master], [], [], PATIENCE)[0], self.screen
        with contextlib.suppress(OSError):
            data = os.read(self._master, 1 << 16)
            self.screen += data
            return data
        return b""

    def expect(self, text):
        while text.encode() not in self.screen:
            assert self._read(), self.screen
        return self

    def finish(self, answer=None):
        """Types the answer, reads until nothing has the terminal open, and returns the exit status."""
        if answer is not None:
            os.write(self._master, f"{answer}\n".encode())
        while self._read():
            pass
        os.close(self._master)
        return self.process.wait(PATIENCE)
