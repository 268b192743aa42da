"""Starts each proxy, set up as its own users would for speed, and reads what it costs."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from harness import wait_until

from .figures import DIRECT, GATE, Failure
from .lab import FAR, NEAR, RESOLVER, Lab, Word

PEERS = Path(__file__).parent / "peers"
MAPPING = re.compile(r"^\w+-\w+ \S+ \S+ \S+ (\d+) *(.*)\nSize: +(\d+) kB\n(?:.*\n)*?Pss: +(\d+)", re.MULTILINE)
BY_SNI, BY_CONNECT = ("nginx", "HAProxy", "sniproxy"), ("Squid", "clearance")
POLICY: dict[str, object] = {"domains": [NEAR, FAR]}

# The command, in which $config is the file of the same name in peers/, filled in.
COMMANDS = {
    GATE: "snigate serve --config $folder/policy.yaml --listen $port --proxy-listen off --log $folder/access.log",
    "nginx": "nginx -e stderr -c $config",
    "HAProxy": "haproxy -db -f $config",
    "sniproxy": "sniproxy -f -n 16384 -c $config",
    "Squid": "squid -N -n bench$port -f $config",
    "dnsmasq": "dnsmasq --keep-in-foreground --conf-file=$config",
    "clearance": "clearance",
}


@dataclass
class Contender:
    name: str
    address: str = ""
    port: int = 0
    folder: Path = field(default_factory=Path)
    pid: int = 0
    start_seconds: float = 0

    def processes(self) -> list[Path]:
        """Its own process and all below it, in /proc."""
        parents = {}
        for path in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                parents[int(path.name)] = int((path / "stat").read_text().rpartition(")")[2].split()[1])
        found = [self.pid] if self.pid in parents else []
        for pid in found:
            found += [child for child, parent in parents.items() if parent == pid]
        return [Path("/proc", str(pid)) for pid in found]

    def cpu_clock(self) -> Callable[[], float]:
        """A quick way to read the seconds that its threads have run, the kernel's work for them included."""
        files = [path for process in self.processes() for path in process.glob("task/*/schedstat")]
        return lambda: sum(int(path.read_text().split()[0]) for path in files) / 1e9

    def memory(self) -> int:
        """Bytes of PSS, summed over its processes. A mapped memfd counts whole, where PSS sees only touched pages."""
        total, memfds = 0, {}
        for process in self.processes():
            for inode, name, size, pss in MAPPING.findall((process / "smaps").read_text()):
                if name.startswith("/memfd:"):
                    memfds[inode] = int(size)
                else:
                    total += int(pss)
        return 1024 * (total + sum(memfds.values()))


def is_installed(name: str) -> bool:
    return name in (GATE, DIRECT) or shutil.which(COMMANDS[name].split()[0]) is not None


def policy_text(policy: dict[str, object]) -> str:
    return "proxy:\n" + "".join(f"  {key}: {json.dumps(value)}\n" for key, value in policy.items())


def home_of(folder: Path) -> dict[str, Word | None]:
    unset = dict.fromkeys(["XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"])
    return {"HOME": folder, **unset}


def _clearance_variables(contender: Contender) -> dict[str, Word | None]:
    return {
        "CLEARANCE_ALLOW_HOSTS": f"{NEAR},{FAR}",
        "CLEARANCE_ALLOW_PORTS": "80,443",
        "CLEARANCE_LISTEN_HOST": contender.address,
        "CLEARANCE_PORT": contender.port,
    }


def _configure(contender: Contender, policy: dict[str, object]) -> list[str]:
    folder, template = contender.folder, PEERS / f"{contender.name.lower()}.conf"
    values = vars(contender) | {"config": folder / template.name, "near": NEAR, "far": FAR, "resolver": RESOLVER}
    if template.exists():
        # nginx's own variables look like ours, and are left alone.
        (folder / template.name).write_text(Template(template.read_text()).safe_substitute(values))
    (folder / "policy.yaml").write_text(policy_text(policy))
    return [Template(word).substitute(values) for word in COMMANDS[contender.name].split()]


def _await_listener(contender: Contender, process: "subprocess.Popen[bytes]") -> None:
    def answers() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((contender.address, contender.port)) == 0

    def output() -> str:
        return (contender.folder / "output").read_text()

    # The gate may bind its port before it has its policy.
    listens = (lambda: "listening on" in output()) if contender.name == GATE else answers
    wait_until(lambda: process.poll() is not None or listens(), f"{contender.name} to listen")
    if process.poll() is not None:
        raise Failure(f"{contender.name} did not start: {output()}")


@contextlib.contextmanager
def running(lab: Lab, name: str, policy: dict[str, object] = POLICY) -> Iterator[Contender]:
    """On one core, as a user with no privileges."""
    if name == DIRECT:
        yield Contender(name)
        return
    number = lab.number()
    contender = Contender(name, lab.bridge.address, 10000 + number, lab.folder(number))
    command = ["taskset", "-c", lab.contender_cpus, *lab.unprivileged(_configure(contender, policy), number)]
    variables = home_of(contender.folder) | (_clearance_variables(contender) if name == "clearance" else {})
    began = time.perf_counter()
    with (contender.folder / "output").open("w") as output:
        process = lab.workspace.popen(
            *command, env=variables, cwd=contender.folder / "project", stdout=output, stderr=output
        )
    try:
        _await_listener(contender, process)
        contender.pid, contender.start_seconds = process.pid, time.perf_counter() - began
        yield contender
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        shutil.rmtree(contender.folder, ignore_errors=True)


@contextlib.contextmanager
def all_running(lab: Lab, names: Sequence[str]) -> Iterator[list[Contender]]:
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(running(lab, name)) for name in names if is_installed(name)]
