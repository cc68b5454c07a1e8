"""One value as people and programs spell it. A blank is no value; an error names the field and never its text."""

import math
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from typing import Literal

from ...rules.errors import BadInput
from ...rules.record import in_utc

DateOrder = Literal["dmy", "mdy"]

YEARS = range(1970, 2200)

_BLANKS = frozenset({"", "null", "none", "nan", "nat", "n/a", "na", "#n/a", "<na>", "-"})
_TRUE = ("true", "t", "yes", "y", "1", "1.0")
_FALSE = ("false", "f", "no", "n", "0", "0.0")
_THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_MAX_TIME_CHARS = 100
_SPREADSHEET_DAYS = range(25_569, 109_575)  # `YEARS`, counted from 30 December 1899.
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: place for place, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_DECORATION = re.compile(r"\(.*\)|\[.*\]$|\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\b(?:at|of)\b|(?<=\d)(?:st|nd|rd|th)")
_CLOCK = re.compile(
    r"(?:(?<=\d)t|(?<!\d))(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?:z\b|utc|gmt)?"
    r"\s*(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?:\s+[a-z]{3,5}$)?)?"
)


class AmbiguousDate(BadInput):
    """A date reads two ways, and no order was given."""


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _BLANKS)


def as_text(value: object, name: str) -> str:
    """A name or id. A whole number has one spelling, whether it was written 7 or 7.0."""
    if value is None or isinstance(value, str):
        return (value or "").strip()
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value).removesuffix(".0")
    raise BadInput(f"`{name}` must be text")


def as_bool(value: object, name: str) -> bool | None:
    if is_blank(value):
        return None
    if (word := str(value).strip().lower()) not in _TRUE + _FALSE:
        raise BadInput(f"`{name}` must be true, false or empty")
    return word in _TRUE


def as_number(value: object, name: str) -> float | None:
    if is_blank(value):
        return None
    text = unicodedata.normalize("NFKC", str(value)).strip().replace("−", "-")
    if _THOUSANDS_OR_DECIMAL.fullmatch(text):
        raise BadInput(f"`{name}` is ambiguous: the comma in {text} may mark thousands or decimals")
    with suppress(ValueError):
        if math.isfinite(number := float(text.replace(",", "."))):
            return number
    raise BadInput(f"`{name}` must be a number, with no unit or thousands separator")


def as_time(value: object, name: str, order: DateOrder | None = None) -> datetime | None:
    """A moment in UTC, which a time without a zone is taken to be. `order` settles dates such as 03/04/2026."""
    if is_blank(value):
        return None
    text = str(value).strip()
    if len(text) <= _MAX_TIME_CHARS:
        for read in (_counted, datetime.fromisoformat, lambda text: _written(text.lower(), name, order)):
            with suppress(ValueError, OverflowError, OSError):
                if (moment := in_utc(read(text))).year in YEARS:
                    return moment
    raise BadInput(f"`{name}` is not a time from {YEARS[0]} to {YEARS[-1]}; write it like 2026-09-29T10:00:00Z")


def _counted(text: str) -> datetime:
    """A spreadsheet's days, or Unix time in any unit from seconds to nanoseconds, told apart by size."""
    number = float(text.replace(",", "."))
    if int(number) in _SPREADSHEET_DAYS:
        return datetime(1899, 12, 30, tzinfo=UTC) + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 10**3, 10**6, 10**9):
        if 1e8 <= number / per_second < 1e10:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError


def _written(text: str, name: str, order: DateOrder | None) -> datetime:
    text = _DECORATION.sub(" ", text).strip()
    if not (clock := _CLOCK.search(text)):
        return _day(text, name, order)
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    offset = timedelta(hours=int(clock["hours"] or 0), minutes=int(clock["minutes"] or 0))
    day = _day(f"{text[: clock.start()]} {text[clock.end() :]}", name, order)
    zone = timezone(-offset if clock["sign"] == "-" else offset)
    seconds = timedelta(seconds=float((clock["second"] or "0").replace(",", ".")))
    return day.replace(hour=hour, minute=int(clock["minute"]), tzinfo=zone) + seconds


def _day(text: str, name: str, order: DateOrder | None) -> datetime:
    parts: list[str] = re.findall(r"\d+|[a-z]+", text)
    if len(parts) == 4 and re.fullmatch(r"[a-z]{1,3}t", parts[3]):
        raise BadInput(f"`{name}` gives its zone by letters, which are ambiguous; give an offset such as +02:00")
    first, second, third = parts
    if first in _MONTHS:
        year, month, day = third, _MONTHS[first], second
    elif len(first) == 4:
        year, month, day = first, _MONTHS.get(second) or second, third
    elif second in _MONTHS:
        year, month, day = third, _MONTHS[second], first
    else:
        year, (day, month) = third, _day_and_month(int(first), int(second), text, name, order)
    return datetime(int(year) + (2000 if len(year) == 2 else 0), int(month), int(day), tzinfo=UTC)


def _day_and_month(first: int, second: int, text: str, name: str, order: DateOrder | None) -> tuple[int, int]:
    if order is None:
        # Only day-first countries write dates with dots.
        if first != second and max(first, second) <= 12 and "." not in text:
            raise AmbiguousDate(f"`{name}` is ambiguous: {text.strip(' ,')} may have its day or its month first")
        order = "mdy" if second > 12 else "dmy"
    return (first, second) if order == "dmy" else (second, first)
