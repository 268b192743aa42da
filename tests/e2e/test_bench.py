"""The benchmark's judgement of its own figures."""

import xml.etree.ElementTree as ElementTree

import pytest
from bench.chart import draw
from bench.figures import GATE, Figure, table


@pytest.mark.parametrize(
    ("lower_is_better", "ours", "outcome"),
    [
        (False, 40, "met, 2.00× b"),
        (False, 39.99, "**missed**, 1.99× b"),
        (True, 5, "met, 2.00× a"),
        (True, 6, "**missed**, 1.66× a"),
    ],
)
def test_a_goal_is_judged_by_medians_against_the_best_peer(lower_is_better, ours, outcome):
    samples = {GATE: [1, ours, 900], "a": [10], "b": [20], "no proxy": [1000]}
    assert Figure("t", "u", lower_is_better, 2, ("a", "b"), samples=samples).outcome() == outcome


def test_what_failed_or_is_absent_is_said():
    figure = Figure("t", "u", times=1, against=("a", "b"), samples={GATE: [2], "a": [1]})
    assert figure.outcome() == "met, 2.00× a, without b"
    figure.failures["a"] = "a stream was closed"
    assert figure.met() is None and "a failed: a stream was closed" in table([figure])
    figure.failures[GATE] = "nothing came through"
    assert figure.met() is False


def test_bars_are_in_proportion():
    chart = ElementTree.fromstring(draw([Figure("a < b", "u", charted=True, samples={GATE: [4], "a": [1]})]))
    widths = {bar.get("class"): float(bar.get("width")) for bar in chart.findall(".//{*}rect")}
    assert widths["ours"] == 4 * widths["theirs"]
