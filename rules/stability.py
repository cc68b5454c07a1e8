"""Whether the grader has measured a stable week, before which nothing is trained."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date

import msgspec

from .days import to_date, to_day
from .gate.policy import StabilityPolicy
from .tables import Row

# A day's fabrications on unanswerable prompts, and its decided unanswerable prompts.
_Day = tuple[int, int]
# 0.25 - 0.20 must not miss a limit of 0.05 by a binary hair.
_PLACES = 12


class Stability(msgspec.Struct, frozen=True):
    """`days_left` is the fewest further closed days that could complete a stable week; 0 once there has been one."""

    stable: bool
    days_left: int
    first_day: date | None  # Of the latest stable week, or else of the days that count so far.
    last_day: date | None
    message: str


def stability(rows: Iterable[Row], ruler: str, today: int, policy: StabilityPolicy) -> Stability:
    """Look for consecutive closed days of served traffic under `ruler` with a steady rate of fabrication.

    Any such week will do, since a release is meant to move the rate. A new ruler needs one of its own.
    """
    days: dict[int, _Day] = defaultdict(lambda: (0, 0))
    for row in rows:
        if row.kind == "served" and row.ruler == ruler and not row.open and (day := to_day(row.day)) < today:
            days[day] = days[day][0] + row.fabrication.k, days[day][1] + row.fabrication.n

    def ending(last: int, length: int) -> list[_Day]:
        return [days.get(day, (0, 0)) for day in range(last - length + 1, last + 1)]

    for last in sorted(days, reverse=True):
        if _stable(ending(last, policy.days), policy):
            first_day, last_day = to_date(last - policy.days + 1), to_date(last)
            return Stability(True, 0, first_day, last_day, f"Rates were stable from {first_day} to {last_day}.")
    counted = next((n for n in range(policy.days - 1, 0, -1) if _stable(ending(today - 1, n), policy)), 0)
    left, cause = policy.days - counted, _cause(ending(today - 1, counted + 1), to_date(today - 1 - counted), policy)
    message = (
        f"{counted} of {policy.days} closed days are stable, so training is at least {left} day{'s' * (left > 1)} off: "
        f"{cause}."
    )
    span = (to_date(today - counted), to_date(today - 1)) if counted else (None, None)
    return Stability(False, left, *span, message)


def homogeneity(days: Sequence[_Day]) -> float:
    """The p-value of Pearson's chi-square test that all days share one rate. It is 1 where they cannot differ."""
    pooled = _pooled(days)
    if len(days) < 2 or pooled in (0, 1):
        return 1.0
    from scipy.special import chdtrc

    statistic = sum((k - n * pooled) ** 2 / (n * pooled * (1 - pooled)) for k, n in days)
    return float(chdtrc(len(days) - 1, statistic))


def _pooled(days: Sequence[_Day]) -> float:
    return sum(k for k, _ in days) / sum(n for _, n in days)


def _deviation(days: Sequence[_Day]) -> float:
    pooled = _pooled(days)
    return round(max(abs(k / n - pooled) for k, n in days), _PLACES)


def _stable(days: Sequence[_Day], policy: StabilityPolicy) -> bool:
    if any(n < policy.min_unanswerable for _, n in days):
        return False
    return _deviation(days) <= policy.max_deviation or homogeneity(days) >= policy.homogeneity_p


def _cause(days: Sequence[_Day], first: date, policy: StabilityPolicy) -> str:
    """Why the first of these days does not count with the rest."""
    if (decided := days[0][1]) < policy.min_unanswerable:
        return f"{first} has {decided} decided unanswerable prompts of the {policy.min_unanswerable} needed"
    return (
        f"with {first}, a day's fabrication rate is {100 * _deviation(days):.0f} points from the whole, "
        f"and homogeneity has p = {homogeneity(days):.2g}"
    )
