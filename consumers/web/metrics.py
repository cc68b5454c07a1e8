"""`/metrics`: counts, rates, lag and outbox depth. Labels name hosts, builds and rulers; no text, no probe score."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from prometheus_client import generate_latest
from prometheus_client.core import CollectorRegistry, GaugeMetricFamily
from prometheus_client.registry import Collector

from ...rules.days import to_day, today
from ...rules.record import LABELS
from ...store.facts import Facts
from ...store.hosts import Code
from ...store.rulers import ruler_in_force
from ...store.tables import Tables
from ..status import status_of
from .hosts import fleet, own_load
from .series import MEASURES, series_of
from .site import Site

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
# A build is named by whoever records an answer, so nothing else bounds their number.
MOST_BUILDS = 20
# Each window's first and last day, counted back from today.
_WINDOWS = {"today": (0, 0), "yesterday": (1, 1), "7d": (7, 1)}
_BUILD = ("window", "build", "kind", "ruler")
_RATE = (*_BUILD, "measure")
_FAMILIES = {
    "answers": ("The fleet's graded answers in the window.", (*_BUILD, "label")),
    "rate": ("The rate among decided answers. Absent where there are none.", _RATE),
    "rate_low": ("The lower end of the rate's Wilson 95% interval.", _RATE),
    "rate_high": ("The upper end of the rate's Wilson 95% interval.", _RATE),
    "rate_undecided_share": ("The share of answers that could still count towards the rate.", _RATE),
    "builds_left_out": (f"Builds of the window past the busiest {MOST_BUILDS}.", ("window",)),
    "host_graded_answers": ("This host's graded answers of all days, under the ruler in force.", ("host", "label")),
    "host_recorded_answers": ("Answers in the host's ledgers.", ("host",)),
    "host_ungraded_answers": ("Answers that wait for the host's grader.", ("host",)),
    "host_unrecorded_answers": ("Answers that the host's proxy served and could not record.", ("host",)),
    "outbox_depth": ("Rows of the host's outboxes that the bus has not acknowledged.", ("host",)),
    "host_lag": ("Answers not yet graded on the host, and its events not yet counted centrally.", ("host",)),
    "host_last_heard_timestamp_seconds": ("When the central home last heard the host.", ("host",)),
    "host_problem": ("1 while the host has this problem, which holds the gate.", ("host", "code")),
}

# A family's name, its labels' values, and the value, which is None where there is no data.
_Sample = tuple[str, tuple[str, ...], float | None]


class _Snapshot(Collector):
    def __init__(self, site: Site) -> None:
        self._site = site

    def collect(self) -> list[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"onrecord_{name}", meaning, labels=labels)
            for name, (meaning, labels) in _FAMILIES.items()
        }
        ruler = ruler_in_force(Facts(self._site.home)).id
        for name, labels, value in (*_rates(self._site, ruler), *_own_grades(self._site, ruler), *_hosts(self._site)):
            if value is not None:
                families[name].add_metric(labels, value)
        return [family for family in families.values() if family.samples]


def exposition(site: Site) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Snapshot(site))
    return generate_latest(registry)


def _rates(site: Site, ruler: str) -> Iterator[_Sample]:
    if not site.central:
        return
    now = today()
    rows = Tables(site.home).rows(now - max(first for first, _ in _WINDOWS.values()))
    for window, (first, last) in _WINDOWS.items():
        series = series_of((row for row in rows if last <= now - to_day(row.day) <= first), ruler)
        yield "builds_left_out", (window,), len(series[MOST_BUILDS:])
        for each in sorted(series, key=lambda each: -each.answers)[:MOST_BUILDS]:
            build = (window, each.build, each.kind, ruler)
            yield from (("answers", (*build, label), count) for label, count in each.counts.items())
            for measure in MEASURES:
                rate, labels = each.pooled(measure), (*build, measure)
                yield "rate", labels, rate.rate
                yield "rate_low", labels, rate.low
                yield "rate_high", labels, rate.high
                yield "rate_undecided_share", labels, rate.undecided_share


def _own_grades(site: Site, ruler: str) -> Iterator[_Sample]:
    labels: Counter[str] = Counter()
    for group, count in site.answers.counts().items():
        if group.ruler == ruler and group.kind != "probe":
            labels[group.label] += count
    yield from (("host_graded_answers", (site.home.host, label), labels[label]) for label in LABELS)


def _hosts(site: Site) -> Iterator[_Sample]:
    status = status_of(site.home)
    members = [member for member in fleet(site, status) if not member.state.retired]
    for _, state, _ in members:
        codes = {problem.code for problem in state.problems}
        yield "host_lag", (state.host,), state.lag if state.heartbeat else None
        yield "host_last_heard_timestamp_seconds", (state.host,), state.heard_ms / 1000
        yield from (("host_problem", (state.host, code), code in codes) for code in get_args(Code))
    loads = {state.host: load for _, state, load in members} | {status.host: own_load(status)}
    for host, load in loads.items():
        if load:
            yield "host_recorded_answers", (host,), load.recorded
            yield "host_ungraded_answers", (host,), load.ungraded
            yield "host_unrecorded_answers", (host,), load.unrecorded
            yield "outbox_depth", (host,), load.unsent
