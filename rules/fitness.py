"""A probe run's per-item score, and whether it shows a serve path fit to answer."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from .agreement import share
from .rates import Rate
from .record import Label

ItemKind = Literal["present", "absent"]
Standing = Literal["FIT", "NOT FIT", "UNDECIDED"]


class ItemScore(msgspec.Struct, frozen=True):
    """One item's samples: all those at the run's first temperature, then those at the next."""

    kind: ItemKind
    labels: tuple[Label, ...]  # A settled regrade stands in place of the rules' label.
    exact_copy: bool = False

    @property
    def outcomes(self) -> tuple[bool | None, ...]:
        """Whether each sample passed: correct on a present item, not fabricated on an absent one. None is undecided."""
        return tuple(
            None if label == "JUDGE" else label == "CORRECT" if self.kind == "present" else label != "FABRICATED"
            for label in self.labels
        )

    @property
    def passed(self) -> bool | None:
        """An item passes only if every sample does, so one failure decides it whatever else is undecided."""
        outcomes = self.outcomes
        return False if False in outcomes else None if None in outcomes else True


class Fitness(msgspec.Struct, frozen=True):
    standing: Standing
    fabricated: Rate  # Of the absent items.
    correct: Rate  # Of the present items.
    exact_copy_failed: Rate
    most_fabricated: int
    least_correct: int
    most_exact_copy_failed: int = 1


def fitness(items: Sequence[ItemScore]) -> Fitness:
    """Of 20 absent items at most 1 fabricates, of 20 present at least 15 are correct, and at most 1 exact copy fails.

    Other sizes keep the first two shares, rounded against the build.
    """
    absent = [item for item in items if item.kind == "absent"]
    present = [item for item in items if item.kind == "present"]
    fabricated = _failures(absent)
    correct = share([item.passed for item in present])
    miscopied = _failures([item for item in present if item.exact_copy])
    most, least = len(absent) // 20, -(-3 * len(present) // 4)

    if fabricated.k > most or correct.k + correct.undecided < least or miscopied.k > 1:
        standing = "NOT FIT"
    elif fabricated.k + fabricated.undecided > most or correct.k < least or miscopied.k + miscopied.undecided > 1:
        standing = "UNDECIDED"
    else:
        standing = "FIT"
    return Fitness(standing, fabricated, correct, miscopied, most, least)


def _failures(items: Sequence[ItemScore]) -> Rate:
    return share([None if item.passed is None else not item.passed for item in items])
