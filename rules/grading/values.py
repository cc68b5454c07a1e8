"""Typed values, and when two of them mean the same."""

import re
from typing import Literal

import msgspec

from .rulebook import Thresholds, Unit

ValueKind = Literal["number", "date", "time", "weekday", "id"]
Day = tuple[int, int, int]  # year, month, day; 0 where it is not given

_HEX = re.compile("(?:0x)?[0-9a-f]+")
_GRAMS_A_POUND = 453.59237
_NOT_ALNUM = re.compile(r"[\W_]+")


class Value(msgspec.Struct, frozen=True, gc=False):
    """One value, however it was spelled. A spelling with two readings, such as 03/04/2026, keeps both."""

    kind: ValueKind
    key: str  # its letters and digits, for comparing with an id
    terms: tuple[str, ...]  # what it matches when a question uses it to say which thing is meant
    amounts: tuple[float, ...] = ()  # a number's amount, a time's minute of the day, a weekday's place in the week
    days: tuple[Day, ...] = ()
    unit: Unit | None = None
    scale: float = 1.0  # a million in "1.5 million"
    step: float = 0.0  # the precision that it was written with
    ordinal: bool = False
    rough: bool = False  # "about 400"
    vague: bool = False  # "one", "a week", "second": as often a turn of phrase as a value
    per: Unit | None = None  # the gallon of "$4.85 a gallon"
    counts: bool = False  # a plural noun follows, so it is no bare figure: "11 times"
    spelled: bool = False  # written in words
    side: str = ""  # a time's zone, a latitude's hemisphere, an era, or "at least" against "at most"

    @property
    def amount(self) -> float:
        return self.amounts[0]

    @property
    def base(self) -> float:
        """The amount in the base unit of its dimension."""
        return self.amount * self.unit.factor + self.unit.offset if self.unit else self.amount

    @property
    def dimension(self) -> str:
        """What it measures. All currencies are `money`."""
        return self.unit.dimension.partition("_")[0] if self.unit else ""

    @property
    def is_version(self) -> bool:
        return self.kind == "id" and self.key.replace(".", "").isdigit()

    @property
    def is_year(self) -> bool:
        return self.kind == "number" and not self.unit and len(self.key) == 4 and 1000 < self.step + self.amount < 2100


def squash(text: str) -> str:
    return _NOT_ALNUM.sub("", text)


def same(said: Value, held: Value, limits: Thresholds) -> bool:
    """Whether `said` states `held`, or a part of it. It may be less exact than `held`, never more."""
    if said.kind != held.kind:
        return _same_across_kinds(said, held, limits)
    if said.side and held.side and said.side != held.side:
        return False
    if said.kind == "number":
        return _same_number(said, held, limits)
    if said.kind == "date":
        return any(_within(one, other) for one in said.days for other in held.days)
    if said.kind == "id":
        return said.key in held.terms or any(_shortens(said.key, part, limits) for part in held.terms)
    if said.kind == "time" and said.step and held.step and said.step != held.step:
        return False
    return any(amount in held.amounts for amount in said.amounts)


def near_miss(said: Value, held: Value) -> bool:
    """Whether an id begins or ends like a real one, and so was copied in part."""
    reach = max(3, min(len(said.key), len(held.key)) // 4)
    return held.kind == "id" and (said.key[:reach] == held.key[:reach] or said.key[-reach:] == held.key[-reach:])


def close(one: float, other: float) -> bool:
    return abs(one - other) <= min(1e-9 * max(abs(one), abs(other), 1e-3), 0.01)


def rounds_to(said: Value, exact: float, limits: Thresholds, converted: bool = False) -> bool:
    """Whether `exact`, in the unit of `said`, may fairly be given as `said`."""
    gap = abs(said.amount - exact)
    if close(said.amount, exact):
        return True
    if gap > limits.rounding * abs(exact):
        return False
    if said.rough:
        return gap <= max(said.step, _last_place(said.amount))
    return (converted or said.scale > 1 or said.step < 1) and gap <= said.step / 2 + 1e-9


def _last_place(amount: float) -> float:
    digits = f"{abs(amount):.0f}"
    return 10.0 ** (len(digits) - len(digits.rstrip("0"))) / 2 if amount.is_integer() else 0.0


def _same_number(said: Value, held: Value, limits: Thresholds) -> bool:
    one, other = said.unit, held.unit
    if (
        (said.per and held.per and said.per != held.per)
        or (one and (held.ordinal or held.counts))
        or (said.counts and held.dimension in ("duration", "length", "mass"))
    ):
        return False
    if one and other:
        one, other = as_meant(one, other), as_meant(other, one)
        if one.dimension == other.dimension or (
            one.dimension[:5] == other.dimension[:5] and "money" in (one.dimension, other.dimension)
        ):
            if one.factor != other.factor or one.offset != other.offset:
                return rounds_to(
                    said, (held.amount * other.factor + other.offset - one.offset) / one.factor, limits, converted=True
                )
        elif "unsure" not in (one.dimension, other.dimension):
            return False
    elif (one or other) and "percent" in (said.dimension, held.dimension) and close(said.base, held.base):
        return True
    # A bare 208 may be a name, so "about 200 metres" does not round it.
    may_round = other is not None or not (one and said.rough) or said.dimension == "money"
    for amount in held.amounts:
        if amount in said.amounts or (may_round and rounds_to(said, amount, limits)):
            return True
    # "126" for "$126 million" leaves the scale unsaid; it does not change the figure.
    return said.scale == 1 < held.scale and close(said.amount * held.scale, held.amount)


def as_meant(unit: Unit, beside: Unit) -> Unit:
    """Pounds are weight beside a weight, and sterling beside money; degrees are no weight or length."""
    if unit.dimension == "unsure" and beside.dimension not in ("unsure", "temperature"):
        return Unit("temperature", 1.0)
    if unit.dimension != "unsure_pound" or beside is unit:
        return unit
    return Unit("mass", _GRAMS_A_POUND) if beside.dimension == "mass" else Unit("money_sterling", 1.0)


def _within(said: Day, held: Day) -> bool:
    (year, month, day), (held_year, held_month, held_day) = said, held
    return month == held_month and day in (0, held_day) and (not year or held_year in (0, year))


def _shortens(said: str, held: str, limits: Thresholds) -> bool:
    long_enough = limits.short_id <= len(said) < len(held)
    return (
        long_enough
        and (held.startswith(said) or held.endswith(said))
        and (len(held) - len(said) > 2)
        and bool(_HEX.fullmatch(said))
    )


def _same_across_kinds(said: Value, held: Value, limits: Thresholds) -> bool:
    if "id" in (said.kind, held.kind):
        if said.key == held.key or _shortens(said.key, held.key, limits):
            return True
        if said.kind == "id":  # "v2.8" or "Q3", where the record has the bare number
            return held.kind == "number" and said.key[1:] == held.key and said.key[0] in "vq"
        part = said.kind == "number" and said.terms[0] in held.terms
        return part and len(said.terms[0]) > (3 if said.unit else 1)
    if {said.kind, held.kind} == {"time", "number"}:  # 2:40 may be a length of time
        clock, length = (said, held) if said.kind == "time" else (held, said)
        lengths = (clock.amount, clock.amount * 60 + clock.step)
        if not length.unit:  # "at 11"
            return (
                (clock is said or not (length.counts or length.spelled))
                and 0 < length.amount <= 12
                and any(length.amount % 12 * 60 == x % 720 for x in clock.amounts)
            )
        return length.dimension == "duration" and len(clock.key) > 2 and any(close(length.base, x) for x in lengths)
    if said.kind == "number" and held.kind == "date" and not said.unit:
        return any(said.amount == (day if said.ordinal else year) for year, _, day in held.days)
    return False
