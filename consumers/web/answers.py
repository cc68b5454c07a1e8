"""This host's answers: a filtered listing, and one answer with all that the model was shown."""

from collections import Counter
from itertools import islice
from typing import NamedTuple

from ...rules.days import DAY_MS
from ...store.answer_index import Group, Place
from ...store.facts import Facts
from ...store.grades import Graded, Grades
from ...store.ledger import Entry
from ...store.rulers import ruler_in_force
from .site import Asked, NotFound, Shown, Site

PAGE_ANSWERS = 25
_MOST_OPTIONS = 300


class Listed(NamedTuple):
    """`entry` is None where the answer's ledger is gone."""

    graded: Graded
    build: str
    entry: Entry | None


def listing(site: Site, asked: Asked) -> Shown:
    day = asked.day("day")
    counts = site.answers.counts(day)
    wanted = {field: asked.text(field) for field in Group._fields}
    # An answer has a grade under each ruler, and must be listed once.
    rulers = sorted({group.ruler for group in counts})
    in_force = Grades(site.home).ruler
    wanted["ruler"] = wanted["ruler"] or (in_force if in_force in rulers else next(iter(rulers), ""))
    groups, options = _narrow(counts, wanted)

    after = Place(asked.number("after_day"), asked.number("after")) if asked.text("after") else Place()
    found = list(islice(site.answers.listing(groups, after, day), PAGE_ANSWERS + 1))
    page = found[:PAGE_ANSWERS]
    return {
        "answers": [_listed(site, graded) for graded in page],
        "total": sum(counts[group] for group in groups),
        "options": options,
        "wanted": wanted,
        "filters": {name: asked.text(name) for name in (*Group._fields, "day") if asked.text(name)},
        "older": Place(page[-1].event.ts_ms // DAY_MS, page[-1].n) if len(found) > len(page) else None,
        "rules": ruler_in_force(Facts(site.home)).rules,
    }


def _narrow(counts: Counter[Group], wanted: dict[str, str]) -> tuple[set[Group], dict[str, dict[str, int]]]:
    """The groups that pass every filter, and how many answers each value of a filter would give beside the others."""
    filters = [(place, value) for place, value in enumerate(wanted.values()) if value]
    groups: set[Group] = set()
    tallies = [Counter[str]({value: 0} if value else {}) for value in wanted.values()]
    for group, count in counts.items():
        missed = [place for place, value in filters if group[place] != value]
        if not missed:
            groups.add(group)
        if len(missed) <= 1:
            for place in missed or range(len(group)):
                tallies[place][group[place]] += count
    options = {}
    for (field, value), tally in zip(wanted.items(), tallies, strict=True):
        options[field] = dict(tally.most_common(_MOST_OPTIONS)) | ({value: tally[value]} if value else {})
    return groups, options


def _listed(site: Site, graded: Graded) -> Listed:
    ledger, seq = site.home.ledger_with_id(graded.event.ledger), graded.event.seq
    return Listed(graded, site.answers.group(graded).build, ledger.read([seq]).get(seq) if ledger else None)


def one_answer(site: Site, asked: Asked) -> Shown:
    history = Grades(site.home).of_answer(asked.text("ledger"), asked.number("seq"))
    if not history:
        raise NotFound("this host has no such graded answer")
    site.answers.counts()
    graded = next((each for each in history if each.event.ruler == asked.text("ruler")), history[-1])
    return {"listed": _listed(site, graded), "history": history, "rules": ruler_in_force(Facts(site.home)).rules}
