"""Gates with something preloaded: faults.c, or libfaketime."""

import ctypes
import functools
import mmap
import signal
import subprocess
from pathlib import Path

from .seal import SCRATCH
from .waiting import wait_until
from .workspace import SANITIZER_STATUS

ATTEMPTS = [None, "read", "write", "create", "delete", "execute"]


class Orders(ctypes.Structure):
    """`struct orders` of faults.c."""

    _names = ["pid", "allocations_to_pass", "allocations_to_fail", "pipes_fail", "failures", "attempt", "outcome"]
    _fields_ = [*((name, ctypes.c_int) for name in _names), ("path", ctypes.c_char * 1024)]


@functools.cache
def _library():
    library = SCRATCH / "faults.so"
    source = Path(__file__).with_name("faults.c")
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source], check=True)
    return library


def serve_with_faults(workspace, serve, *arguments, **options):
    """Returns the gate, with its `orders`."""
    path = workspace.write(workspace.root / "orders", bytes(ctypes.sizeof(Orders)))
    sanitizer = f"exitcode={SANITIZER_STATUS}:verify_asan_link_order=0"
    gate = serve(*arguments, env={"LD_PRELOAD": _library(), "FAULT_ORDERS": path, "ASAN_OPTIONS": sanitizer}, **options)
    with path.open("r+b") as file:
        gate.orders = Orders.from_buffer(mmap.mmap(file.fileno(), 0))
    gate.orders.pid = gate.pid
    return gate


def attempt(gate, action, path):
    """Has the gate's own process try something on a file. Returns whether it worked."""
    gate.orders.path, gate.orders.attempt = bytes(path), ATTEMPTS.index(action)
    gate.process.send_signal(signal.SIGUSR2)
    wait_until(lambda: not gate.orders.attempt or gate.process.poll() is not None, f"the gate to {action} {path}")
    if gate.process.poll() is not None:
        gate.kill()
        return gate.process.returncode != -signal.SIGSYS
    return gate.orders.outcome == 0


class Clock:
    """Give `env` to a gate, then move its clock: the time of day alone, or with `elapses` the monotonic one too."""

    # In /etc, which a confined gate must read for its resolver's sake.
    _FILE = Path("/etc/faketime-offset")

    def __init__(self, elapses):
        self.shift(0)
        self.env = {
            "LD_PRELOAD": next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1")),
            "FAKETIME_TIMESTAMP_FILE": self._FILE,
            "FAKETIME_NO_CACHE": 1,
            "FAKETIME_DONT_FAKE_MONOTONIC": int(not elapses),
            "NO_FAKE_STAT": 1,
        }

    def shift(self, seconds):
        """Sets its distance from the true time."""
        self._FILE.with_suffix(".new").write_text(f"{seconds:+d}\n")
        self._FILE.with_suffix(".new").replace(self._FILE)
