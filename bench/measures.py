"""The measures of traffic. Each is a function of the lab that yields rows of the table."""

import contextlib
import json
import os
import signal
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from harness import wait_until

from .commands import MILLION, Project, write_rules
from .contenders import BY_CONNECT, BY_SNI, POLICY, Contender, all_running, is_installed, running
from .figures import DIRECT, GATE, Failure, Figure, noting_failure
from .lab import FAR, FAR_ADDRESS, NEAR, OTHER_PORT, ROUND_TRIP_MS, Lab, interleaved
from .traffic import CONNECT, GET, GIB, QUERY, SOCKS, Load, Run, drive, tls

MANY, CROWD, IDLE = 32, 5000, 2000
EVERYONE = (GATE, *BY_SNI, DIRECT)

Reading = Callable[[Run], float | None]


def rate(run: Run) -> float:
    return run.count / run.seconds


def throughput(run: Run) -> float:
    return run.bytes / GIB / run.seconds


def count_for_cpu(run: Run) -> float | None:
    return run.count / run.cpu_seconds if run.cpu_seconds else None


def bytes_for_cpu(run: Run) -> float | None:
    return run.bytes / GIB / run.cpu_seconds if run.cpu_seconds else None


def contest(
    contenders: Sequence[Contender], rounds: int, run_one: Callable[[Contender], Run], *rows: tuple[Figure, Reading]
) -> list[Figure]:
    """Runs the contenders in turn, and reads each row's value off every run."""
    figures = [figure for figure, _ in rows]
    for contender in interleaved(contenders, rounds):
        if contender.name in figures[0].failures:
            continue
        with noting_failure(contender.name, *figures):
            run = run_one(contender)
            for figure, read in rows:
                if (value := read(run)) is not None:
                    figure.add(contender.name, value)
    return figures


def compare(lab: Lab, names: Sequence[str], load: Load, *rows: tuple[Figure, Reading]) -> list[Figure]:
    with all_running(lab, names) as contenders:
        return contest(contenders, lab.effort.rounds, partial(drive, lab, load=load), *rows)


def handshake(lab: Lab) -> Iterator[Figure]:
    """time to a finished TLS handshake with a far host that was used a moment ago"""
    figure = Figure(f"TLS handshake, {ROUND_TRIP_MS} ms away", "ms", True, 1.85, (*BY_SNI, DIRECT), charted=True)
    context, warm_rounds = lab.authority.client(), 3
    client = lab.start_far_origin()
    with all_running(lab, EVERYONE) as contenders:
        for turn, contender in enumerate(contenders * (warm_rounds + 2 * lab.effort.rounds + 1)):
            with noting_failure(contender.name, figure), client.socket() as plain:
                plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                began = time.perf_counter()
                plain.connect((contender.address or FAR_ADDRESS, contender.port or 443))
                with context.wrap_socket(plain, server_hostname=FAR):
                    if turn >= warm_rounds * len(contenders):
                        figure.add(contender.name, (time.perf_counter() - began) * 1000)
    yield figure


def weigh(lab: Lab, contender: Contender) -> tuple[int, int]:
    """Its memory at rest, and with idle streams open. A first stream pays for what is set up once."""
    weights = []

    def note() -> None:
        time.sleep(0.2)
        weights.append(contender.memory())

    for streams in (1, 1 + IDLE):
        drive(lab, contender, tls("repeat", streams), warm_ms=0, window_ms=100, when_ready=note)
    return weights[0], weights[1]


def memory(lab: Lab) -> Iterator[Figure]:
    """memory at rest, and for each idle stream"""
    rest = Figure("Memory at rest", "MB", True, 2, ("nginx", "HAProxy"), charted=True)
    stream = Figure("Memory for an idle stream", "KiB", True, 8, BY_SNI, charted=True)
    for name in interleaved([name for name in (GATE, *BY_SNI) if is_installed(name)], min(lab.effort.rounds, 3)):
        with noting_failure(name, rest, stream), running(lab, name) as contender:
            before, after = weigh(lab, contender)
            rest.add(name, before / 1e6)
            stream.add(name, (after - before) / IDLE / 1024)
    yield from (stream, rest)


def bulk(lab: Lab) -> Iterator[Figure]:
    """throughput each way, on one stream and on many, and bytes for a CPU second"""
    for mode in ("download", "upload"):
        for streams in (1, MANY):
            what = f"{mode}, {streams} stream{'s' * (streams > 1)}"
            charted = (mode, streams) == ("download", 1)
            speed = Figure(f"Bulk {what}", "GiB/s", False, 1, BY_SNI, charted=charted)
            cost = Figure(f"Relayed for a CPU second: {what}", "GiB", False, 1.3, BY_SNI, charted=charted)
            yield from compare(lab, EVERYONE, tls(mode, streams), (speed, throughput), (cost, bytes_for_cpu))


def connections(lab: Lab) -> Iterator[Figure]:
    """new connections a second, and for a CPU second"""
    speed = Figure("New connections", "a second", False, 1, BY_SNI, charted=True)
    cost = Figure("New connections", "for a CPU second", False, 1, BY_SNI)
    yield from compare(lab, EVERYONE, tls("churn", MANY), (speed, rate), (cost, count_for_cpu))


def connect(lab: Lab) -> Iterator[Figure]:
    """CONNECT tunnels: how many a second, and bytes for a CPU second"""
    speed = Figure("CONNECT tunnels", "a second", False, 2, BY_CONNECT)
    cost = Figure("Relayed for a CPU second: CONNECT", "GiB", False, 2, BY_CONNECT)
    yield from compare(lab, (GATE, *BY_CONNECT), tls("churn", MANY, CONNECT), (speed, rate))
    yield from compare(lab, (GATE, *BY_CONNECT), tls("download", 1, CONNECT), (cost, bytes_for_cpu))


def http(lab: Lab) -> Iterator[Figure]:
    """plain HTTP requests a second, kept alive"""
    figure = Figure("Plain HTTP requests, kept alive", "a second", False, 2, ("Squid",))
    yield from compare(lab, (GATE, *BY_CONNECT, DIRECT), Load("repeat", MANY, (GET,)), (figure, rate))


def dns(lab: Lab) -> Iterator[Figure]:
    """cached DNS answers a second"""
    figure = Figure("Cached DNS answers", "a second", False, 1, ("dnsmasq",))
    yield from compare(lab, (GATE, "dnsmasq"), Load("datagram", MANY, (QUERY,)), (figure, rate))


def latency(lab: Lab) -> Iterator[Figure]:
    """the 99th percentile of a small exchange, beside bulk streams"""

    def beside_bulk(contender: Contender) -> Run:
        small: list[Future[Run]] = []

        def start_small() -> None:
            small.append(pool.submit(drive, lab, contender, tls("paced", 1), warm_ms=0))

        with ThreadPoolExecutor() as pool:
            drive(lab, contender, tls("download", 4), window_ms=lab.effort.window_ms + 200, when_ready=start_small)
        return small[0].result()

    figure = Figure("Small exchange beside 4 bulk streams, 99th percentile", "ms", True, against=BY_SNI)
    with all_running(lab, EVERYONE) as contenders:
        yield from contest(contenders, lab.effort.rounds, beside_bulk, (figure, lambda run: run.p99_ms))


def crowd(lab: Lab) -> Iterator[Figure]:
    """small exchanges on 5,000 streams at once"""
    speed = Figure(f"Exchanges on {CROWD:,} streams at once", "a second", against=BY_SNI)
    tail = Figure(f"Exchanges on {CROWD:,} streams at once, 99th percentile", "ms", True, against=BY_SNI)
    with all_running(lab, EVERYONE) as contenders:
        run_one = partial(drive, lab, load=tls("repeat", CROWD), window_ms=600)
        rounds = min(lab.effort.rounds, 3)
        yield from contest(contenders, rounds, run_one, (speed, rate), (tail, lambda run: run.p99_ms))


def across_reload(lab: Lab, gate: Contender) -> Run:
    """Small exchanges, for longer than a reload takes."""
    log, window_ms = gate.folder / "access.log", int(2000 * gate.start_seconds) + 500

    def reloads() -> int:
        return sum(json.loads(line).get("reason") == "reload" for line in log.read_text().split("\n")[:-1])

    before, reload = reloads(), partial(os.kill, gate.pid, signal.SIGHUP)
    run = drive(lab, gate, tls("paced", 1), window_ms=window_ms, when_ready=reload)
    if reloads() == before:
        raise Failure(f"the reload took over {window_ms} ms")
    return run


def rules(lab: Lab) -> Iterator[Figure]:
    """a million rules: time and memory to load, the rate of connections, and a reload"""
    loading = Figure("A million rules: start", "s", True, limit=1)
    peak = Figure("A million rules: peak memory to compile", "MB", True, limit=100)
    held = Figure("A million rules: memory once loaded", "MB", True, limit=100)
    stall = Figure("A million rules: longest exchange across a reload", "ms", True, limit=50)
    speed = Figure("A million rules: new connections", "a second", False, 0.95, ("two rules",))
    hosts = write_rules(lab.workspace.root / "million.txt", MILLION)
    policy, project = POLICY | {"files": [str(hosts)]}, Project(lab)
    for _ in range(min(lab.effort.rounds, 3)):
        with noting_failure(GATE, loading, peak, held, stall), running(lab, GATE, policy) as gate:
            loading.add(GATE, gate.start_seconds)
            held.add(GATE, gate.memory() / 1e6)
            peak.add(GATE, project.peak_memory("check", "--config", gate.folder / "policy.yaml", NEAR) / 1e6)
            stall.add(GATE, across_reload(lab, gate).longest_ms)
    yield from (loading, peak, held, stall)
    with running(lab, GATE, policy) as large, running(lab, GATE) as small:
        contenders = [large, replace(small, name="two rules")]
        yield from contest(contenders, lab.effort.rounds, partial(drive, lab, load=tls("churn", MANY)), (speed, rate))


def entrances(lab: Lab) -> Iterator[Figure]:
    """the gate by its other ways in and out: a container's redirect, its forwarder, SOCKS5, an upstream proxy"""
    with contextlib.ExitStack() as stack:
        gate = stack.enter_context(running(lab, GATE, {"domains": [NEAR, f"{NEAR}:{OTHER_PORT}"]}))
        upstream = stack.enter_context(running(lab, GATE))
        behind = POLICY | {"upstream_proxy": f"http://127.0.0.1:{upstream.port}"}
        chained = stack.enter_context(running(lab, GATE, behind))
        container = lab.container()
        container.setup(f"{gate.address}:{gate.port}", status=0)
        placeholder = wait_until(lambda: container.run("getent", "ahostsv4", NEAR).stdout.split())[0]
        ways = [
            ("Redirected in a container", replace(gate, address=placeholder, port=443), (), container),
            ("Through the forwarder", replace(gate, address=placeholder, port=OTHER_PORT), (), container),
            ("By SOCKS5", gate, SOCKS, None),
            ("Behind an upstream proxy", chained, (), None),
        ]
        for title, contender, before, inside in ways:
            for load, row in (
                (tls("churn", MANY, *before), (Figure(f"{title}: new connections", "a second"), rate)),
                (tls("download", 1, *before), (Figure(f"{title}: bulk download", "GiB/s"), throughput)),
            ):
                run_one = partial(drive, lab, load=load, inside=inside)
                yield from contest([contender], min(lab.effort.rounds, 3), run_one, row)
