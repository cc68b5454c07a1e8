"""Compare two builds on one sample of paired prompts, giving every doubt first to one side and then to the other."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from ..rates import wilson
from ..record import Label
from .evidence import Cell
from .policy import TrafficPolicy
from .statistics import sign_test, tango_upper

Measure = Literal["fabrication", "fabrication_all", "correct"]


class Pairs(msgspec.Struct, frozen=True):
    """Prompts on which only the candidate went wrong, only the serving build, and both, out of `n`."""

    worse: int
    better: int
    both: int
    n: int


class Comparison(msgspec.Struct, frozen=True):
    measure: Measure
    against: Pairs  # Every doubt counted against the candidate.
    favoured: Pairs  # Every doubt counted for it.
    bound: float | None  # On `against`; None without a prompt.
    margin: float
    p_worse: float  # On `favoured`.
    passes: bool
    fails: bool


class Look(msgspec.Struct, frozen=True):
    """The three measures on one sample of prompts."""

    prompts: int
    comparisons: tuple[Comparison, ...]

    @property
    def passes(self) -> bool:
        return all(comparison.passes for comparison in self.comparisons)

    @property
    def fails(self) -> bool:
        return any(comparison.fails for comparison in self.comparisons)


def look(cells: Sequence[Cell], policy: TrafficPolicy) -> Look:
    margins: dict[Measure, float] = {
        "fabrication": policy.fabrication_margin,
        "fabrication_all": policy.fabrication_all_margin,
        "correct": policy.correct_margin,
    }
    comparisons = tuple(_compare(cells, measure, margin, policy) for measure, margin in margins.items())
    return Look(sum(cell.prompts for cell in cells), comparisons)


def _compare(cells: Sequence[Cell], measure: Measure, margin: float, policy: TrafficPolicy) -> Comparison:
    against, favoured = _pairs(cells, measure, against=True), _pairs(cells, measure, against=False)
    bound = tango_upper(against.worse, against.better, against.n, policy.confidence) if against.n else None
    passes = bound is not None and bound <= margin and (measure != "fabrication" or _no_higher(against))
    p_worse = sign_test(favoured.worse, favoured.better)
    return Comparison(measure, against, favoured, bound, margin, p_worse, passes, p_worse <= policy.fail_alpha)


def _no_higher(pairs: Pairs) -> bool:
    candidate, serving = pairs.worse + pairs.both, pairs.better + pairs.both
    return candidate <= serving and wilson(candidate, pairs.n)[1] <= wilson(serving, pairs.n)[1]


def _pairs(cells: Sequence[Cell], measure: Measure, against: bool) -> Pairs:
    counts = dict.fromkeys([(True, False), (False, True), (True, True), (False, False)], 0)
    for cell in cells:
        # A prompt that was dropped must not help a pass, but it shows nothing about the answers that were given.
        if cell.candidate is None and not against:
            continue
        wrong = _wrong(cell.candidate, measure, doubt=against), _wrong(cell.serving, measure, doubt=not against)
        if measure == "fabrication_all":
            belongs = True
        elif cell.answerable is None:
            belongs = wrong == (against, not against)
        else:
            belongs = cell.answerable == (measure == "correct")
        if belongs:
            counts[wrong] += cell.prompts
    return Pairs(counts[True, False], counts[False, True], counts[True, True], sum(counts.values()))


def _wrong(label: Label | None, measure: Measure, doubt: bool) -> bool:
    if label is None or label == "JUDGE":
        return doubt
    return label != "CORRECT" if measure == "correct" else label == "FABRICATED"
