"""Finds and counts this host's graded answers by label, rule, build and citizen, without reading them all."""

import heapq
import threading
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

from ..bus.messages import GradeEvent
from ..rules.builds import Pin, Pins
from ..rules.days import DAY_MS
from .facts import Facts
from .grades import Facet, Graded, Grades
from .home import Home

_BATCH = 32
_NEWEST = 2**62


class Group(NamedTuple):
    """Answers that no filter tells apart. The label is the one in force, so a regrade outranks the rules."""

    ruler: str
    label: str
    rule: str
    build: str
    citizen: str
    kind: str


class Place(NamedTuple):
    """An answer's place in a listing, which runs back by day and, within a day, by the order of grading."""

    day: int = _NEWEST
    n: int = _NEWEST


class _Day(NamedTuple):
    counts: Counter[Group]
    facets: dict[Group, list[Facet]]
    relabelled: list[tuple[Group, Graded]]  # Newest first. Their facets name the label that a regrade replaced.


class AnswerIndex:
    """Keep one for as long as the home is open: it reads again only the days that change. Safe between threads."""

    def __init__(self, home: Home) -> None:
        self._host, self._grades, self._facts = home.host, Grades(home), Facts(home)
        self._turn = threading.Lock()
        self._stated: list[Pin] = []
        self._pins, self._head = Pins(), 0
        self._days: dict[int, _Day] = {}
        self._totals: Counter[Group] = Counter()

    def counts(self, day: int | None = None) -> Counter[Group]:
        """How many answers each group has now, on one day or on all. Listings reach as far as the last call saw."""
        with self._turn:
            self._refresh()
            return +(self._totals if day is None else self._days[day].counts if day in self._days else Counter())

    def listing(self, groups: Container[Group], after: Place, day: int | None = None) -> Iterator[Graded]:
        """The answers in these groups that come after a place, newest first."""
        for number, held in sorted(self._days.items(), key=lambda item: -item[0]):
            if number <= after.day and day in (None, number):
                before = after.n if number == after.day else _NEWEST
                relabelled = [graded for group, graded in held.relabelled if group in groups and graded.n < before]
                yield from heapq.merge(self._as_graded(held, groups, before), relabelled, key=lambda each: -each.n)

    def group(self, graded: Graded) -> Group:
        return self._group(graded.event, graded.event.ts_ms)._replace(label=graded.label)

    def _as_graded(self, held: _Day, groups: Container[Group], before: int) -> Iterator[Graded]:
        facets = {facet.id: facet for group, own in held.facets.items() if group in groups for facet in own}
        while facets and (batch := self._grades.latest(facets.values(), _BATCH, before)):
            yield from (each for each in batch if each.label == each.event.label and self.group(each) in groups)
            before = batch[-1].n

    def _refresh(self) -> None:
        stated, head = self._facts.of(Pin), self._grades.journal.mark().head
        if stated != self._stated or head < self._head:
            self._stated, self._pins, self._head, self._days, self._totals = stated, Pins(stated), 0, {}, Counter()
        if head == self._head:
            return
        days = dict(self._days)
        for (day,) in self._grades.db.rows("SELECT DISTINCT +day FROM facets WHERE last > ?", (self._head,)):
            fresh = self._read(day)
            self._totals.subtract(days[day].counts if day in days else ())
            self._totals.update(fresh.counts)
            days[day] = fresh
            self._days = dict(days)
        self._head = head

    def _read(self, day: int) -> _Day:
        held, start = _Day(Counter(), defaultdict(list), []), day * DAY_MS
        facets = self._grades.facets(day, day)
        for facet in (facet for facet in facets if facet.source == "rules"):
            if facet.digest or len(self._pins.periods(facet.tag, self._host, start, start + DAY_MS)) == 1:
                shares = {self._group(facet, start): facet.grades}
            else:
                shares = Counter(self._group(event, event.ts_ms) for event in self._grades.events([facet]))
            for group, count in shares.items():
                held.counts[group] += count
                held.facets[group].append(facet)
        regrades = self._grades.events(facet for facet in facets if facet.source == "regrade")
        for ledger, seq in {(event.ledger, event.seq) for event in regrades}:
            for graded in self._grades.of_answer(ledger, seq):
                if graded.label != graded.event.label:
                    held.counts[self._group(graded.event, graded.event.ts_ms)] -= 1
                    held.counts[group := self.group(graded)] += 1
                    held.relabelled.append((group, graded))
        held.relabelled.sort(key=lambda found: -found[1].n)
        return held

    def _group(self, of: Facet | GradeEvent, ts_ms: int) -> Group:
        build = self._pins.build(of.tag, of.digest, of.wrapper, self._host, ts_ms)
        return Group(of.ruler, of.label, of.rule, build.name, of.citizen, of.kind)
