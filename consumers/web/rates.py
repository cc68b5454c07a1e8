"""The first view: rates by day and build."""

from collections import Counter, defaultdict

from ...rules.builds import Pin
from ...rules.days import now_ms, to_day, today
from ...store.bindings import answer_sources, known_names
from ...store.builds import current_candidate, serving_build
from ...store.counts import Counts
from ...store.facts import Facts
from ...store.grades import Grades
from ...store.hosts import Hosts
from ...store.tables import Tables
from .charts import Point, chart, colours
from .series import MEASURES, series_of
from .site import Asked, Shown, Site

PERIODS = (7, 30, 90, 365)
_DEFAULT_DAYS = 30
_MOST_BUILDS = 50
_PAGE_ROWS = 60


def rates(site: Site, asked: Asked) -> Shown:
    if not site.central:
        return _own_labels(site)
    length = min(max(asked.number("days", _DEFAULT_DAYS), 1), PERIODS[-1])
    days, until = Counts(site.home).days(), asked.day("until")
    # The period ends with the answers, so that an old log shows at once, and one wrong date does not hide the rest.
    last = max((day for day in days if day <= (today() + 1 if until is None else until)), default=min(days, default=0))
    rows = [row for row in Tables(site.home).rows(last - length + 1) if to_day(row.day) <= last]
    rulers = list(dict.fromkeys(row.ruler for row in reversed(rows)))
    ruler = next((each for each in (asked.text("ruler"), Grades(site.home).ruler, *rulers) if each in rulers), None)
    if not ruler:
        return {"series": []} | _outstanding(site)

    roles = _roles(site)
    series = sorted(series_of(rows, ruler), key=lambda each: (each.build not in roles, -each.span[1], each.kind))
    chosen = [each for each in series if each.build == asked.text("build")] or series
    listed = list(zip(chosen, colours([each.span for each in chosen[:_MOST_BUILDS]]), strict=False))
    charted = [(each, colour) for each, colour in listed if colour is not None]
    span, skip = [day for each, _ in charted for day in each.span], asked.number("skip")
    daily = sorted((row for each in chosen for row in each.rows), key=lambda row: row.day, reverse=True)
    return {
        "series": listed,
        "all_series": len(series),
        "chosen_series": len(chosen),
        "charted": charted,
        "charts": {
            measure: chart(
                [[Point(to_day(row.day), getattr(row, measure)) for row in each.rows] for each, _ in charted],
                min(span),
                max(span),
            )
            for measure in MEASURES
        },
        "measures": MEASURES,
        "roles": roles,
        "tags": _tags(site),
        "daily": daily[skip : skip + _PAGE_ROWS],
        "older": skip + _PAGE_ROWS if len(daily) > skip + _PAGE_ROWS else None,
        "first": daily[-1].day,
        "last": daily[0].day,
        "earlier": max((day for day in days if day <= last - length), default=None),
        "later": max((day for day in days if last < day <= last + length), default=None)
        or min((day for day in days if day > last), default=None),
        "periods": PERIODS,
        "length": length,
        "rulers": rulers,
        "ruler": ruler,
    } | _outstanding(site)


def _outstanding(site: Site) -> Shown:
    """Why the figures may not be whole."""
    states = [state for state in Hosts(site.home).states() if not state.retired]
    return {
        "troubled": sum(bool(state.problems) for state in states),
        "unrecorded": sum(state.heartbeat.gauges.get("unrecorded", 0) for state in states if state.heartbeat),
        "recounting": len(Counts(site.home).unsealed()),
    }


def _roles(site: Site) -> dict[str, str]:
    facts, names = Facts(site.home), known_names(site.home)
    candidate = current_candidate(facts)
    named = {"candidate": candidate and candidate.build, "serving": serving_build(facts)}
    return {names.resolve(build, now_ms()).build: role for role, build in named.items() if build}


def _tags(site: Site) -> dict[str, str]:
    """For each digest that does not speak for itself, a tag by which people know it."""
    pinned = {pin.digest: pin.tag for pin in Facts(site.home).of(Pin)}
    carried = {source.digest: source.tag for source in sorted(answer_sources(site.home)) if source.tag}
    return {digest: tag for digest, tag in (carried | pinned).items() if tag not in digest}


def _own_labels(site: Site) -> Shown:
    """All that a host holds without the central counts: its own labels, by build."""
    ruler = Grades(site.home).ruler
    labels: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for group, count in site.answers.counts().items():
        if group.ruler == ruler and group.kind != "probe":
            labels[group.build, group.kind][group.label] += count
    return {"own": sorted(labels.items(), key=lambda item: -item[1].total())[:_MOST_BUILDS], "ruler": ruler}
