"""What was measured, whether it meets its goal, and how that is written out."""

import contextlib
import math
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

GATE, DIRECT = "snigate", "no proxy"


class Failure(Exception):
    """A contender did not do what was asked of it."""


def number(value: float) -> str:
    """Three significant digits, never with an exponent."""
    if value == 0:
        return "0"
    decimals = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


@dataclass
class Figure:
    """One row of the table. A goal is `times` as good as the best of `against`, or else a `limit` to stay under."""

    title: str
    unit: str
    lower_is_better: bool = False
    times: float | None = None
    against: tuple[str, ...] = ()
    limit: float | None = None
    charted: bool = False
    samples: dict[str, list[float]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def add(self, contender: str, value: float) -> None:
        self.samples.setdefault(contender, []).append(value)

    def medians(self) -> dict[str, float]:
        """A contender that failed in any round has no figure."""
        return {name: statistics.median(values) for name, values in self.samples.items() if name not in self.failures}

    def advantage(self) -> tuple[float, str] | None:
        """How many times better the gate is than its best peer, and which that is."""
        medians = self.medians()
        peers = [name for name in self.against if name in medians]
        if GATE not in medians or not peers:
            return None
        best = (min if self.lower_is_better else max)(peers, key=lambda name: medians[name])
        above, below = (medians[best], medians[GATE]) if self.lower_is_better else (medians[GATE], medians[best])
        return (above / below if below > 0 else math.inf), best

    def met(self) -> bool | None:
        """None when there is no goal, or no peer to judge it by."""
        if self.limit is None and self.times is None:
            return None
        if GATE not in self.medians():
            return False
        if self.limit is not None:
            return self.medians()[GATE] < self.limit
        advantage = self.advantage()
        return advantage[0] >= self.times if advantage and self.times else None

    def goal(self) -> str:
        if self.limit is not None:
            return f"under {self.limit:g}"
        return f"{self.times:g}×" if self.times else ""

    def outcome(self) -> str:
        words = [{True: "met", False: "**missed**", None: "not judged"}[self.met()]] if self.goal() else []
        if advantage := self.advantage():
            # Rounded down, so that a near miss never reads as the goal itself.
            shown = math.floor(advantage[0] * 100) / 100 if math.isfinite(advantage[0]) else advantage[0]
            words.append(f"{shown:.2f}× {advantage[1]}")
        if absent := [name for name in self.against if name not in self.medians()]:
            words.append(f"without {' and '.join(absent)}")
        return ", ".join(words)

    def cell(self, contender: str) -> str:
        if contender in self.failures:
            return "failed"
        values = self.samples[contender]
        spread = f" ({number(min(values))}–{number(max(values))})" if len(values) > 1 else ""
        return number(statistics.median(values)) + spread

    def as_json(self) -> dict[str, object]:
        return vars(self) | {"medians": self.medians(), "met": self.met(), "outcome": self.outcome()}


@contextlib.contextmanager
def noting_failure(name: str, *figures: Figure) -> Iterator[None]:
    try:
        yield
    except (Failure, OSError) as failure:
        for figure in figures:
            figure.failures[name] = str(failure)


def table(figures: Iterable[Figure]) -> str:
    rows = ["| measure | snigate | others | goal | outcome |", "| --- | --- | --- | --- | --- |"]
    notes = []
    for figure in figures:
        names = dict.fromkeys([*figure.samples, *figure.failures])
        others = "<br>".join(f"{name} {figure.cell(name)}" for name in sorted(names, key=str.lower) if name != GATE)
        ours = figure.cell(GATE) if GATE in names else ""
        rows.append(f"| {figure.title}, {figure.unit} | {ours} | {others} | {figure.goal()} | {figure.outcome()} |")
        notes += [f"- {figure.title}: {name} failed: {why}" for name, why in figure.failures.items()]
    return "\n".join(rows + ([""] + notes if notes else []))
