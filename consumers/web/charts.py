"""Lays out a chart of rates by day: axes, lines, interval bands, and the undecided share beneath."""

from collections.abc import Sequence
from itertools import groupby
from math import ceil
from typing import NamedTuple

from ...rules.days import to_date
from ...rules.rates import Rate

COLOURS = 6
_LEFT, _RIGHT = 42, 388
_STEPS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5)
_MOST_DAY_LABELS = 5
# Past this many days, a dot a day would blot out the line.
_MOST_DOTTED_DAYS = 45
_MOST_DODGE = 44


class Point(NamedTuple):
    day: int
    rate: Rate


class Axis(NamedTuple):
    """Shares from 0 to `top`, drawn upward from `floor` to `ceiling`."""

    ceiling: int
    floor: int
    top: float
    steps: int

    def y(self, share: float | None) -> float:
        return round(self.floor - (self.floor - self.ceiling) * (share or 0) / self.top, 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        shares = (self.top * step / self.steps for step in range(self.steps + 1))
        return [(self.y(share), f"{share * 100:.3g}%") for share in shares]


class Dot(NamedTuple):
    x: float
    y: float
    point: Point


class Trace(NamedTuple):
    """One build's shapes, as SVG paths. A day without data breaks the line."""

    band: str
    line: str
    undecided: str
    dots: list[Dot]
    undecided_dots: list[Dot]


class Chart(NamedTuple):
    rates: Axis
    undecided: Axis
    days: list[tuple[float, str]]
    traces: list[Trace]
    has_rates: bool
    left: int = _LEFT
    right: int = _RIGHT


def colours(spans: Sequence[tuple[int, int]]) -> list[int | None]:
    """A colour for each first and last day: the least used that nothing within a day of it has, or else None."""
    holders: list[list[tuple[int, int]]] = [[] for _ in range(COLOURS)]
    given: list[int | None] = []
    for first, last in spans:
        free = (
            colour
            for colour, held in enumerate(holders)
            if all(last + 1 < start or end + 1 < first for start, end in held)
        )
        given.append(colour := min(free, key=lambda colour: len(holders[colour]), default=None))
        if colour is not None:
            holders[colour].append((first, last))
    return given


def chart(series: Sequence[Sequence[Point]], first_day: int, last_day: int) -> Chart:
    """Each series is one build's points, in the order of their days."""
    rates = [point.rate for points in series for point in points]
    upper = _axis(10, 190, max((rate.high or 0 for rate in rates), default=0), 5)
    lower = _axis(222, 266, max((rate.undecided_share or 0 for rate in rates), default=0), 2)
    span = last_day - first_day + 1
    slot = (_RIGHT - _LEFT) / span
    dodge = min(slot * 0.6 / max(len(series), 1), _MOST_DODGE)

    def x(day: int) -> float:
        return _LEFT + (day - first_day + 0.5) * slot

    def trace(place: int, points: Sequence[Point]) -> Trace:
        def stretches(shares: list[tuple[Point, float | None]], axis: Axis) -> list[list[Dot]]:
            known = enumerate((point, share) for point, share in shares if share is not None)
            runs = [[pair for _, pair in run] for _, run in groupby(known, lambda each: each[1][0].day - each[0])]
            # Lone days stand side by side, where builds' intervals would otherwise hide each other.
            shift = (place - (len(series) - 1) / 2) * dodge
            return [
                [Dot(round(x(point.day) + shift * (len(run) == 1), 1), axis.y(share), point) for point, share in run]
                for run in runs
            ]

        decided = stretches([(point, point.rate.rate) for point in points], upper)
        undecided = stretches([(point, point.rate.undecided_share) for point in points], lower)
        wide, wide_undecided = ([_widened(run, max(dodge * 0.4, 1.5)) for run in runs] for runs in (decided, undecided))
        band = "".join(_band(run, upper) for run in wide)
        return Trace(band, _lines(wide), _lines(wide_undecided), _dots(decided, span), _dots(undecided, span))

    labelled = range(last_day, first_day - 1, -ceil(span / _MOST_DAY_LABELS))
    days = [(round(x(day), 1), _day_label(day, span)) for day in labelled]
    return Chart(upper, lower, days, [trace(*each) for each in enumerate(series)], any(rate.n for rate in rates))


def _axis(ceiling: int, floor: int, highest: float, most_steps: int) -> Axis:
    highest = highest or 1
    step = next(step for step in _STEPS if step * most_steps >= highest)
    steps = ceil(round(highest / step, 9))
    return Axis(ceiling, floor, step * steps, steps)


def _day_label(day: int, span: int) -> str:
    date = to_date(day)
    return f"{date:%b %Y}" if span > 300 else f"{date.day} {date:%b}"


def _path(corners: Sequence[tuple[float, float]]) -> str:
    return "M" + "L".join(f"{x:g} {y:g}" for x, y in corners)


def _lines(runs: list[list[Dot]]) -> str:
    return "".join(_path([(dot.x, dot.y) for dot in run]) for run in runs)


def _widened(run: list[Dot], half_width: float) -> list[Dot]:
    """A lone day is drawn as a short level stretch, or its band and line would have no width."""
    return run if len(run) > 1 else [run[0]._replace(x=round(run[0].x + side * half_width, 1)) for side in (-1, 1)]


def _band(run: list[Dot], axis: Axis) -> str:
    highs = [(dot.x, axis.y(dot.point.rate.high)) for dot in run]
    return _path(highs + [(dot.x, axis.y(dot.point.rate.low)) for dot in reversed(run)]) + "Z"


def _dots(runs: list[list[Dot]], span: int) -> list[Dot]:
    return [dot for run in runs for dot in run if span <= _MOST_DOTTED_DAYS or len(run) == 1]
