"""Times the commands, on small inputs and on large."""

import json
import shlex
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from .contenders import home_of, policy_text, running
from .figures import GATE, Failure, Figure, noting_failure
from .lab import NEAR, Lab, Word

MILLION = 1_000_000
CLASH = '(policy "bench" (allow (exec "git" *)) (deny (exec "git" "push" *)) (allow (fs read "./src" *)))\n'


def write_rules(path: Path, count: int) -> Path:
    with path.open("w") as file:
        file.writelines(f"{'*.' * (n % 10 == 0)}host{n}.zone{n % 5000}.example.net\n" for n in range(count))
    return path


def write_log(path: Path, lines: int, hosts: int) -> Path:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")
    line = {"time": now, "verdict": "deny", "host": "host%d.example.net", "port": 443, "via": "tls"}
    form = json.dumps(line | {"client": "172.17.0.2", "reason": "not-listed"}, separators=(",", ":")) + "\n"
    with path.open("w") as file:
        file.writelines(form % (n % hosts) for n in range(lines))
    return path


class Project:
    """A project and a user of their own."""

    def __init__(self, lab: Lab) -> None:
        self._lab, self._number = lab, lab.number()
        self.home = lab.folder(self._number)
        self.root = self.home / "project"

    def write(self, name: str, text: str) -> None:
        self.run("sh", "-c", 'mkdir -p "$(dirname "$0")" && cat >"$0"', name, given=text)

    def run(self, *command: Word, given: str = "", statuses: Sequence[int] = (0,)) -> str:
        """Returns what it wrote to standard error."""
        options = {"env": home_of(self.home), "cwd": self.root, "stdout": subprocess.DEVNULL}
        result = self._lab.workspace.run(*self._lab.unprivileged(command, self._number), input=given, **options)
        if result.returncode not in statuses:
            raise Failure(f"exit {result.returncode}: {' '.join(result.stderr.split())[:200]}")
        return str(result.stderr)

    def milliseconds(self, *command: Word, given: str, statuses: Sequence[int]) -> float:
        return float(self.run(self._lab.stopwatch, *command, given=given, statuses=statuses).split()[-1])

    def peak_memory(self, *arguments: Word) -> int:
        return 1024 * int(self.run("time", "-f", "%M", "snigate", *arguments).split()[-1])


@dataclass
class Case:
    """In a command line, {n} is the round's number."""

    line: str
    note: str = ""
    before: str = ""
    given: str = ""
    statuses: tuple[int, ...] = (0,)
    limit_ms: float | None = None


def tool_call(command: str) -> str:
    return json.dumps({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": command}})


SMALL = [
    Case("true", "the cost of starting any program here"),
    Case("snigate trust --yes", before="sh -c 'echo \"# {n}\" >>.snigate.yaml'"),
    Case(f"snigate check {NEAR}"),
    Case("snigate presets"),
    Case("snigate start", before="snigate stop", limit_ms=50),
    Case("snigate stop", before="snigate start"),
    Case("snigate restart"),
    Case("snigate status"),
    Case("snigate reload"),
    Case("snigate env"),
    Case("snigate allow a{n}.example.org", limit_ms=100),
    Case("snigate allow --session s{n}.example.org", limit_ms=100),
    Case("snigate deny d{n}.example.org", limit_ms=100),
    Case("snigate log"),
    Case("snigate denied"),
    Case("snigate suggest --log small.log"),
    Case("snigate doctor", statuses=(0, 1)),
    Case("snigate run -- true", limit_ms=20),
    Case("snigate hook claude", "one command", given=tool_call("git status"), limit_ms=3),
    Case("snigate hook claude", "500 commands", given=tool_call(" && ".join(["git status"] * 500))),
    Case("snigate init --yes", before='sh -c \'echo {{\\"image\\":\\"debian\\"}} >.devcontainer/devcontainer.json\''),
]
MANY_RULES = [
    Case(f"snigate check {NEAR}"),
    Case("snigate start", before="snigate stop"),
    Case("snigate status"),
    Case("snigate reload"),
    Case("snigate allow a{n}.example.org"),
    Case("snigate run -- true"),
    Case("snigate hook claude", given=tool_call("git status")),
]


def timed(figure: Figure, rounds: int, work: Callable[[int], float], before: Callable[[int], object] = int) -> Figure:
    with noting_failure(GATE, figure):
        for turn in range(rounds):
            before(turn)
            figure.add(GATE, work(turn))
    return figure


def time_case(project: Project, case: Case, rounds: int, note: str = "") -> Figure:
    def work(turn: int) -> float:
        return project.milliseconds(*shlex.split(case.line.format(n=turn)), given=case.given, statuses=case.statuses)

    def before(turn: int) -> None:
        if case.before:
            project.run(*shlex.split(case.before.format(n=turn)), statuses=(0, 1))

    title = ", ".join(filter(None, [f"`{case.line.format(n='')}`", case.note, note]))
    return timed(Figure(title, "ms", True, limit=case.limit_ms), rounds, work, before)


def time_cases(lab: Lab, cases: list[Case], rule_count: int, rounds: int, note: str = "") -> Iterator[Figure]:
    project = Project(lab)
    write_log(project.root / "small.log", 100, 10)
    write_rules(project.root / "hosts.txt", rule_count)
    project.write(".snigate.yaml", policy_text({"domains": [NEAR], "presets": ["github"], "files": ["hosts.txt"]}))
    project.write(".clash/policy.sexpr", CLASH)
    project.write(".devcontainer/devcontainer.json", '{"image": "debian"}')
    project.run("snigate", "trust", "--yes")
    yield from (time_case(project, case, rounds, note) for case in cases)
    project.run("snigate", "stop", statuses=(0, 1))


def commands(lab: Lab) -> Iterator[Figure]:
    """each command, with a small policy and with a million rules"""
    yield from time_cases(lab, SMALL, 20, 2 * lab.effort.rounds - 1)
    yield from time_cases(lab, MANY_RULES, MILLION, min(lab.effort.rounds, 3), "a million rules")


def reports(lab: Lab) -> Iterator[Figure]:
    """denied, suggest and log, on a log of a million lines"""
    project, rounds = Project(lab), min(lab.effort.rounds, 3)
    for hosts in (100, MILLION):
        log, note = write_log(project.root / "big.log", MILLION, hosts), f"a million lines, {hosts:,} hosts"
        yield time_case(project, Case("snigate denied --log big.log", limit_ms=2000), rounds, note)
        peak = Figure(f"`snigate denied`, {note}: peak memory", "MiB", True, limit=50)
        peak.add(GATE, project.peak_memory("denied", "--log", log) / 2**20)
        yield peak
    for command in ("suggest", "log", "log --json"):
        yield time_case(project, Case(f"snigate {command} --log big.log"), rounds, note)
    log.unlink()


def helper(lab: Lab) -> Iterator[Figure]:
    """snigate-setup in a container, and its verify"""
    containers = [lab.container() for _ in range(lab.effort.rounds)]

    def run(turn: int, *command: Word, statuses: Sequence[int] = (0,)) -> float:
        result = containers[turn].run(lab.stopwatch, *command)
        if result.returncode not in statuses:
            raise Failure(" ".join(result.stderr.split()))
        return float(result.stderr.split()[-1])

    with running(lab, GATE) as gate:
        for note in ("the first time", "again"):
            figure = Figure(f"`snigate-setup`, {note}", "ms", True, limit=10)
            yield timed(figure, len(containers), lambda turn: run(turn, "snigate-setup", f"{gate.address}:{gate.port}"))
        figure = Figure("`snigate-setup verify`", "ms", True)
        # Run by a root that holds NET_ADMIN, it rightly finds a way out.
        yield timed(figure, len(containers), lambda turn: run(turn, "snigate-setup", "verify", statuses=(0, 1)))
