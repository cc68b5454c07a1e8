"""Probe runs side by side, and one run's samples."""

from typing import NamedTuple

from ...bus.probe_messages import ProbeScore
from ...probes.scoring import at_temperature
from ...rules.days import to_ms
from ...rules.errors import BadInput
from ...rules.fitness import Fitness, fitness
from ...store.facts import Facts
from ...store.probe_runs import ProbeRuns
from ...store.scores import Scores
from .site import Asked, NotFound, Shown, Site

MOST_COMPARED = 4
_PAGE_RUNS = 40
_MOST_ITEMS = 100


class Scored(NamedTuple):
    host: str
    build: str
    score: ProbeScore

    @property
    def fit(self) -> Fitness:
        return fitness(self.score.items)

    @property
    def by_temperature(self) -> list[tuple[float | None, Fitness]]:
        return [(each, fitness(at_temperature(self.score, each))) for each in self.score.temperatures]


def runs(site: Site, asked: Asked) -> Shown:
    own = ProbeRuns(site.home)
    scored, skip = _scored(site), asked.number("skip")
    named = asked.fields.get("run", [])
    compared = [scored[run] for run in dict.fromkeys(named) if run in scored] if named else _latest_rivals(scored)
    if named and not compared:
        raise NotFound("this home has no score for those runs")
    compared = compared[:MOST_COMPARED]
    comparable = len({(each.score.set_hash, each.score.ruler) for each in compared}) == 1
    by_item = zip(*(each.score.items for each in compared), strict=True) if comparable else ()
    results = [{item.passed for item in items} for items in by_item]
    local = own.all()
    held = next((run for run in local if comparable and run.set_hash == compared[0].score.set_hash), None)
    return {
        "runs": list(scored.values())[skip : skip + _PAGE_RUNS],
        "older": skip + _PAGE_RUNS if len(scored) > skip + _PAGE_RUNS else None,
        "compared": compared,
        "most_compared": MOST_COMPARED,
        "comparable": comparable,
        "differing": [place for place, own in enumerate(results) if len(own) > 1],
        "alike": [place for place, own in enumerate(results) if len(own) == 1],
        "most_items": _MOST_ITEMS,
        # Scores carry no item, so only a host that ran the set can name its items.
        "items": {slot // held.per_item: sample for slot, sample in own.samples(held.id).items()} if held else {},
        "incomplete": [(run, len(own.filled(run.id))) for run in local if run.id not in scored][-_PAGE_RUNS:],
    }


def _scored(site: Site) -> dict[str, Scored]:
    """Each run's standing score, newest run first: this host's, and on the central home the fleet's."""
    home, own = site.home, ProbeRuns(site.home)
    found = [(host, score) for host, _, score in Scores(home).all()] if site.central else []
    found += [(home.host, score) for run in own.all() if (score := own.score(run.id))]
    standing = {score.run: (host, score) for host, score in sorted(found, key=lambda each: each[1].revision)}
    pins = Facts(home).pins()
    return {
        score.run: Scored(host, pins.build(score.tag, score.digest, score.wrapper, host, started).name, score)
        for host, score in sorted(standing.values(), key=lambda each: each[1].started, reverse=True)
        for started in [to_ms(score.started)]
    }


def _latest_rivals(scored: dict[str, Scored]) -> list[Scored]:
    """The newest run of each build and arm on the set that was run last."""
    rivals: dict[tuple[str, str], Scored] = {}
    for each in scored.values():
        newest = next(iter(rivals.values()), each).score
        if (each.score.set_hash, each.score.ruler) == (newest.set_hash, newest.ruler):
            rivals.setdefault((each.build, each.score.arm), each)
    return list(rivals.values())[:MOST_COMPARED][::-1]


def samples(site: Site, asked: Asked) -> Shown:
    own = ProbeRuns(site.home)
    try:
        run = own.named(asked.text("run"))
    except BadInput:
        raise NotFound("this host did not make that run; a run's text stays on its own host") from None
    score, graded = own.score(run.id), own.grades(run.id)
    if not score or not graded:
        raise NotFound("that run is incomplete and has no score; repeat its command to resume it")
    places = range(len(run.items))[asked.number("skip") :][:_MOST_ITEMS]
    texts = own.samples(run.id, places.start * run.per_item, places.stop * run.per_item - 1)
    return {"run": run, "score": score, "grades": graded.grades, "places": places, "samples": texts}
