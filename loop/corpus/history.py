"""A host's graded answers, gathered by prompt."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import date

import msgspec

from ...rules.days import DAY_MS, to_date, to_day
from ...rules.record import Label
from ...store.grades import Graded, Grades
from ...store.home import Home
from ...store.ledger import Ledger, Stored
from .engagement import Engagement
from .manifest import Window
from .spool import Place, Spool


class Stashed(msgspec.Struct, frozen=True, array_like=True):
    """An answer still as JSON. `label` is None where only an earlier ruler has graded it."""

    text: bytes
    label: Label | None
    answerable: bool | None
    regraded_label: Label | None
    regraded_answerable: bool | None
    score: float | None
    wanted: bool


class History:
    def __init__(self, home: Home, ruler: str, engagement: Engagement, spool: Spool) -> None:
        self._home, self._ruler, self._engagement, self._spool = home, ruler, engagement, spool
        self._grades = Grades(home)
        self._places: dict[str, list[Place]] = defaultdict(list)
        self.answers = 0
        self.left_out: Counter[str] = Counter()

    def read(self, since: date | None, until: date | None, on_answers: Callable[[int], None]) -> Window:
        """Read the answers of these UTC days, both included."""
        wanted = range(to_day(since or date.min), to_day(until or date.max) + 1)
        days: set[int] = set()
        for name in self._home.ledger_names():
            for row, graded in self._graded(self._home.ledger_named(name), on_answers):
                if (day := row[1] // DAY_MS) in wanted:
                    days.add(day)
                    self._take(row, graded)
        return Window(since, until, *((to_date(min(days)), to_date(max(days))) if days else ()))

    def prompts(self) -> Iterator[tuple[str, list[bytes]]]:
        """Each prompt's hash with its answers, as packed `Stashed`. They are given once."""
        while self._places:
            prompt, places = self._places.popitem()
            yield prompt, [self._spool.read(place) for place in places]

    def _graded(self, ledger: Ledger, on_answers: Callable[[int], None]) -> Iterator[tuple[Stored, list[Graded]]]:
        ledger_id, after, head = ledger.id, 0, ledger.journal.mark().head
        while after < head and (page := ledger.page(after)):
            grades: dict[int, list[Graded]] = defaultdict(list)
            for graded in self._grades.of_answers(ledger_id, after + 1, page[-1][0]):
                grades[graded.event.seq].append(graded)
            yield from ((row, grades[row[0]]) for row in page)
            on_answers(len(page))
            after = page[-1][0]

    def _take(self, row: Stored, grades: list[Graded]) -> None:
        _, _, answer_id, _, _, text = row
        self.answers += 1
        if not text or not grades or any(graded.event.kind == "probe" for graded in grades):
            self.left_out["erased" if not text else "probe" if grades else "ungraded"] += 1
            return
        own = next((graded.event for graded in grades if graded.event.ruler == self._ruler), None)
        event, regrade = grades[-1].event, next((each.regrade for each in reversed(grades) if each.regrade), None)
        stashed = Stashed(
            text,
            own.label if own else None,
            own.answerable if own else None,
            regrade.label if regrade and regrade.label != "JUDGE" else None,
            regrade.answerable if regrade else None,
            *self._engagement.join(event.citizen, answer_id),
        )
        self._places[event.prompt].append(self._spool.add(msgspec.msgpack.encode(stashed)))
