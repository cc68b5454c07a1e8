"""How far two blind graders agree, and how often they overturn the rules."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeVar

import msgspec

from .rates import Rate, rate
from .record import Label

Choice = TypeVar("Choice")


class Cell(msgspec.Struct, frozen=True):
    """How many answers the first grader gave one label and the second another, or the same."""

    first: Label
    second: Label
    count: int


class Agreement(msgspec.Struct, frozen=True):
    """The report that stands beside a score. It covers the answers that two graders have labelled."""

    table: tuple[Cell, ...] = ()
    kappa: float | None = None
    unsettled: int = 0  # Disagreements that no third grader has settled.
    overturned: Rate = rate(0, 0)  # Of the audited answers, those settled on another label than the rules gave.
    missed: Rate = rate(0, 0)  # Of the audited answers that the rules passed, those settled as fabricated.
    by_model: int = 0  # Answers on which at least one grader was a model.

    @property
    def compared(self) -> int:
        return sum(cell.count for cell in self.table)

    @property
    def agreed(self) -> int:
        return sum(cell.count for cell in self.table if cell.first == cell.second)


class Reviewed(msgspec.Struct, frozen=True):
    """An answer's label from the rules, and its labels from the two graders and any third."""

    rules: Label
    votes: tuple[Label, ...]
    by_model: bool = False


def settled(votes: Sequence[Choice]) -> Choice | None:
    """What two of the first three graders chose, or None. A fourth has no say, so asking on gains nothing."""
    return next((choice for choice, count in Counter(votes[:3]).items() if count >= 2), None)


def kappa(pairs: Sequence[tuple[Choice, Choice]]) -> float | None:
    """Cohen's kappa. It is None with no pairs, and where both graders used one and the same label throughout."""
    firsts, seconds = Counter(first for first, _ in pairs), Counter(second for _, second in pairs)
    total = len(pairs)
    by_chance = sum(count * seconds[choice] for choice, count in firsts.items())
    if by_chance == total * total:
        return None
    return (total * sum(first == second for first, second in pairs) - by_chance) / (total * total - by_chance)


def agreement(answers: Iterable[Reviewed]) -> Agreement:
    compared = [answer for answer in answers if len(answer.votes) >= 2]
    pairs: list[tuple[Label, Label]] = [(answer.votes[0], answer.votes[1]) for answer in compared]
    audited = [(answer.rules, settled(answer.votes)) for answer in compared if answer.rules != "JUDGE"]
    return Agreement(
        table=tuple(Cell(*labels, count) for labels, count in sorted(Counter(pairs).items())),
        kappa=kappa(pairs),
        unsettled=sum(settled(answer.votes) is None for answer in compared),
        overturned=share([None if final is None else final != rules for rules, final in audited]),
        missed=share(
            [None if final is None else final == "FABRICATED" for rules, final in audited if rules != "FABRICATED"]
        ),
        by_model=sum(answer.by_model for answer in compared),
    )


def share(outcomes: Sequence[bool | None]) -> Rate:
    """The rate of True among the decided outcomes; None is undecided."""
    undecided = outcomes.count(None)
    return rate(outcomes.count(True), len(outcomes) - undecided, undecided)
