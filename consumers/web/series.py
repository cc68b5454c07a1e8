"""A build's rows over several days, pooled."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ...rules.days import to_day
from ...rules.rates import Rate, rate
from ...rules.record import LABELS, Label
from ...rules.tables import Row

# Each rate of a row, with what it counts and among which answers.
MEASURES = {
    "fabrication": ("Fabricated", "of unanswerable prompts"),
    "fabrication_all": ("Fabricated", "of all answers"),
    "correct": ("Correct", "of answerable prompts"),
}


class Series(NamedTuple):
    """One build's served or shadow answers under one ruler, oldest day first."""

    build: str
    kind: str
    rows: list[Row]

    @property
    def answers(self) -> int:
        return sum(row.answers for row in self.rows)

    @property
    def counts(self) -> dict[Label, int]:
        return {label: sum(row.counts[label] for row in self.rows) for label in LABELS}

    @property
    def span(self) -> tuple[int, int]:
        return to_day(self.rows[0].day), to_day(self.rows[-1].day)

    def pooled(self, measure: str) -> Rate:
        rates: list[Rate] = [getattr(row, measure) for row in self.rows]
        return rate(sum(one.k for one in rates), sum(one.n for one in rates), sum(one.undecided for one in rates))


def series_of(rows: Iterable[Row], ruler: str) -> list[Series]:
    """One ruler's series, since rates never mix rulers. The latest come first, and of those the busiest."""
    grouped: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        if row.ruler == ruler:
            grouped[row.build, row.kind].append(row)
    found = [Series(*key, own) for key, own in sorted(grouped.items())]
    return sorted(found, key=lambda series: (series.rows[-1].day, series.answers), reverse=True)
