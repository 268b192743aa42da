"""Measures snigate beside other proxies, and prints a Markdown table. Exits 1 if snigate failed at something."""

import argparse
import json
import os
import platform
import sys
import time
from pathlib import Path

from harness import ROOT

from . import chart, commands, measures
from .contenders import COMMANDS, is_installed
from .figures import GATE, Figure, noting_failure, table
from .lab import FULL, QUICK, Lab

MEASURES = {
    measure.__name__: measure
    for measure in (
        measures.handshake,
        measures.memory,
        measures.bulk,
        measures.connections,
        measures.connect,
        measures.http,
        measures.dns,
        measures.rules,
        measures.latency,
        measures.crowd,
        measures.entrances,
        commands.commands,
        commands.reports,
        commands.helper,
    )
}


def parse_arguments() -> argparse.Namespace:
    listing = "measures:\n" + "".join(f"  {name:<12} {measure.__doc__}\n" for name, measure in MEASURES.items())
    parser = argparse.ArgumentParser("scripts/bench", None, __doc__, listing, [], argparse.RawTextHelpFormatter)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help="all of them by default")
    parser.add_argument("--quick", action="store_true", help="one short round: shows that it works, and no more")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every sample here")
    parser.add_argument(
        "--svg", type=Path, metavar="FILE", help="draw the chart; a full run draws docs/performance.svg"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.measures if name not in MEASURES]:
        parser.error(f"there is no measure {unknown[0]!r}; choose from {', '.join(MEASURES)}")
    if not (arguments.svg or arguments.quick or arguments.measures):
        arguments.svg = ROOT / "docs/performance.svg"
    return arguments


def take(lab: Lab, name: str) -> list[Figure]:
    """A measure that breaks off leaves a row that says so, and the others still run."""
    figures, broken, began = [], Figure(name, "the rest of it"), time.monotonic()
    with noting_failure(GATE, broken):
        for figure in MEASURES[name](lab):
            figures.append(figure)
    print(f"{name}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    return [*figures, broken] if broken.failures else figures


def main() -> int:
    arguments = parse_arguments()
    machine = f"{platform.system()} {platform.release()}, {platform.machine()}, {len(os.sched_getaffinity(0))} cores"
    setting = f"{machine}, load {os.getloadavg()[0]:.1f} at the start."
    with Lab(QUICK if arguments.quick else FULL) as lab:
        lab.build()
        figures = [figure for name in dict.fromkeys(arguments.measures or MEASURES) for figure in take(lab, name)]
    setting += " One short round: not figures to quote." if arguments.quick else " Medians, with least and greatest."
    if absent := [name for name in COMMANDS if not is_installed(name)]:
        setting += f" Not installed: {', '.join(absent)}."
    print(f"{setting}\n\n{table(figures)}")
    if arguments.json:
        rows = [figure.as_json() for figure in figures]
        arguments.json.write_text(json.dumps({"setting": setting, "figures": rows}, indent=2) + "\n")
    if arguments.svg:
        arguments.svg.write_text(chart.draw(figures))
    return int(any(GATE in figure.failures for figure in figures))


sys.exit(main())
