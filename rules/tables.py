"""A table's row: counts by label, and the three rates."""

from collections import Counter
from collections.abc import Mapping
from datetime import date
from typing import Any

import msgspec

from .rates import Rate, rate
from .record import LABELS, Kind, Label

Tally = Counter[tuple[Label, bool | None]]


class Row(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One build's answers on one UTC day under one ruler. `revision` is 0 until the day's table is stored."""

    day: date
    build: str
    pinned: bool
    kind: Kind
    ruler: str
    citizen: str | None = None
    channel: str | None = None
    open: bool
    revision: int
    answers: int
    counts: dict[Label, int]
    fabrication: Rate
    fabrication_all: Rate
    correct: Rate


def row(tally: Tally, **names: Any) -> Row:
    """Make a row from counts by label and answerability."""
    counts: dict[Label, int] = {label: sum(n for (got, _), n in tally.items() if got == label) for label in LABELS}
    answers = tally.total()
    return Row(
        **names,
        answers=answers,
        counts=counts,
        fabrication=_rate_among(tally, "FABRICATED", answerable=False),
        fabrication_all=rate(counts["FABRICATED"], answers - counts["JUDGE"], counts["JUDGE"]),
        correct=_rate_among(tally, "CORRECT", answerable=True),
    )


def _rate_among(tally: Mapping[tuple[Label, bool | None], int], wanted: Label, *, answerable: bool) -> Rate:
    decided = sum(tally.get((label, answerable), 0) for label in LABELS if label != "JUDGE")
    # A prompt of open answerability could belong to either rate; small talk belongs to neither.
    unsorted = sum(tally.get((label, None), 0) for label in LABELS if label != "NO_CLAIM")
    return rate(tally.get((wanted, answerable), 0), decided, tally.get(("JUDGE", answerable), 0) + unsorted)
