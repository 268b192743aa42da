"""The sealed network in which everything runs.

client ── docker0 │ host: the contenders │ uplink ── near origin
                                         └ tun, 40 ms each way ── far origin
"""

import contextlib
import itertools
import os
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from harness import Authority, Bridge, Container, Internet, Workspace, seal
from harness.delay import DelayLine
from harness.network import ip, sysctl
from harness.origins import sink
from harness.workspace import as_user

from .figures import Failure

NEAR, NEAR_ADDRESS = "near.example.com", "93.184.216.200"
FAR, FAR_ADDRESS = "far.example.com", DelayLine.FAR + "1"
OTHER_PORT = 8443
RESOLVER = "127.0.0.53"
ROUND_TRIP_MS = 80

Word = str | int | Path
Item = TypeVar("Item")


@dataclass(frozen=True)
class Effort:
    rounds: int
    warm_ms: int
    window_ms: int


FULL, QUICK = Effort(5, 200, 600), Effort(1, 100, 200)


def interleaved(items: Sequence[Item], rounds: int) -> Iterator[Item]:
    """Each item once a round, starting with another each time, so that drift favours none."""
    for turn in range(rounds):
        yield from (items[(turn + i) % len(items)] for i in range(len(items)))


def tune_network() -> None:
    # Some kernels default to BBR, whose pacing would be what is measured. Reno is open to every namespace.
    sysctl("net.ipv4.tcp_congestion_control", "reno")
    # Thousands of connections a second would use up the ports, and one contender's window carry over to the next.
    sysctl("net.ipv4.ip_local_port_range", "20000 65000")
    sysctl("net.ipv4.tcp_tw_reuse", 1)
    sysctl("net.ipv4.tcp_max_tw_buckets", 2000)
    sysctl("net.ipv4.tcp_no_metrics_save", 1)


class Lab(contextlib.ExitStack):
    def __init__(self, effort: Effort) -> None:
        super().__init__()
        self.effort = effort
        cpus = sorted(os.sched_getaffinity(0))
        self.contender_cpus, self.other_cpus = str(cpus[-1]), ",".join(map(str, cpus[:-1] or cpus))
        self._numbers = itertools.count(1)

    def build(self) -> None:
        seal.seal()
        self.authority = Authority()
        self.workspace = self.closing(Workspace(self.authority))
        self.programs: Path = self.workspace.programs
        self.stopwatch = self.programs / "bench/stopwatch"
        self.internet = self.closing(Internet(self.workspace, self.authority))
        self.bridge = self.closing(Bridge())
        self.client = self.container()
        tune_network()
        with self.internet.entered():
            tune_network()
        ports = [f"{NEAR_ADDRESS}:{port}" for port in (80, 443, OTHER_PORT)]
        self.read_line(self.tool("origin", *ports, inside=self.internet))
        self._start_resolver()

    def closing(self, thing: Any) -> Any:
        return self.enter_context(contextlib.closing(thing))

    def container(self) -> Any:
        container = self.closing(Container(self.workspace, self.bridge))
        with container.entered():
            tune_network()
        return container

    def number(self) -> int:
        return next(self._numbers)

    def unprivileged(self, command: Sequence[Word], number: int) -> list[Word]:
        """Pipe memory is capped for each user, so each contender gets a user of its own, where there are others."""
        if not seal.has_other_users():
            return list(as_user(command))
        user = seal.USER_ID + number
        return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", "--", *command]

    def folder(self, number: int) -> Path:
        """A project, home and working folder in one, which that user owns."""
        folder: Path = self.workspace.root / f"run{number}"
        (folder / "project/.git").mkdir(parents=True)
        for path in (folder, *folder.rglob("*")) if seal.has_other_users() else ():
            os.chown(path, seal.USER_ID + number, seal.USER_ID + number)
        return folder

    def tool(self, name: str, *arguments: Word, inside: Any = None) -> "subprocess.Popen[str]":
        """Starts one of the benchmark's own programs, away from the contenders' core."""
        command = ["taskset", "-c", self.other_cpus, self.programs / "bench" / name, *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with inside.entered() if inside else contextlib.nullcontext():
            process: subprocess.Popen[str] = self.workspace.popen(*command, text=True, **pipes)
        return process

    @staticmethod
    def read_line(process: "subprocess.Popen[str]") -> str:
        assert process.stdout and process.stderr
        if line := process.stdout.readline():
            return line
        raise Failure(process.stderr.read().strip())

    def _start_resolver(self) -> None:
        """A fast resolver on the host, as sniproxy's manual asks for, since that keeps no answers itself."""
        records = [f"--host-record={name},{address}" for name, address in ((NEAR, NEAR_ADDRESS), (FAR, FAR_ADDRESS))]
        options = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--bind-interfaces"]
        options += [f"--listen-address={RESOLVER}", "--local=/example.com/", "--local-ttl=300", *records]
        self.workspace.popen("taskset", "-c", self.other_cpus, "dnsmasq", *options, stderr=subprocess.DEVNULL)
        Path("/etc/resolv.conf").write_text(f"nameserver {RESOLVER}\n")

    def start_far_origin(self) -> Any:
        """Returns a client, whose replies take the slow link even with no proxy."""
        client = self.container()
        self.closing(DelayLine(self.internet, ROUND_TRIP_MS / 1000))
        self.internet.tls(FAR, 443, sink, [FAR_ADDRESS])
        with self.internet.entered():
            ip(f"route add {client.address}/32 dev far")
        return client
