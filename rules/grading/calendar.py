"""Read a date or a time of day from tokens. Readers return what those in `numbers` do."""

import re

from .numbers import read_spelled
from .rulebook import Rulebook
from .tokens import Token
from .values import Day, Value, squash

_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})")
_SHORT_DATE = re.compile(r"(\d\d?)/(\d\d?)")
_CLOCK = re.compile(r"(\d\d?)(?:[:.](\d\d)(?::(\d\d)(?:\.\d+)?)?)?")
_RANGE_WORDS = frozenset(["-", "to", "and", "through", "until", "or", "&"])
_AFTER_HOUR = frozenset(["am", "pm", "o'clock", "in", "to", "-", "and", "until"])
_HALVES = {"morning": "am", "afternoon": "pm", "evening": "pm"}
_NOON = 720.0


def read_date(tokens: list[Token], place: int, book: Rulebook) -> tuple[int, int, Value] | None:
    token = tokens[place]
    if token.kind == "digits" and not token.text.isdigit():
        days = _numeric_days(token.text)
        return (place, place + 1, _date(days, token.text)) if days else None
    if token.text in book.months:
        return _month_first(tokens, place, book)
    if not (found := _day(tokens, place, book)):
        return None
    after, day = found
    month_at = after + (tokens[after].text in ("of", "-"))
    if month := _month(tokens[month_at], book):
        after, year = _year(tokens, month_at + 1)
        return place, after, _date([(year, month, day)])
    # The 9 of "9 to 11 June", and the 11 of "June 9-11".
    last = (
        tokens[after].text in _RANGE_WORDS
        and tokens[place - 1].text not in book.months
        and _day(tokens, after + 1, book)
    )
    if last and day < last[1] and (month := _month(tokens[last[0]], book)):
        return place, after, _date([(_year(tokens, last[0] + 1)[1], month, day)])
    ends_range = (
        tokens[place - 1].text in _RANGE_WORDS and tokens[place - 2].kind == "digits" and not tokens[after].stem
    )
    if ends_range and (month := _month(tokens[place - 3], book)):
        after, year = _year(tokens, after)
        return place, after, _date([(year, month, day)])
    return None


def read_time(tokens: list[Token], place: int, book: Rulebook) -> tuple[int, int, Value] | None:
    token = tokens[place]
    if token.text in ("noon", "midday", "midnight"):
        minute = 0.0 if token.text == "midnight" else _NOON
        return place, place + 1, Value("time", token.text, (f"time {minute:.0f}",), (minute,), vague=True)
    if token.text.isdigit() and tokens[place + 1].text not in _AFTER_HOUR:
        return None
    shift, at = _minutes_before(tokens, place, book) if token.kind == "word" else (0, place)
    after, second, text = at + 1, 0, tokens[at].text
    if tokens[at].kind == "digits" and (clock := _CLOCK.fullmatch(text)):
        hour, minute, second = int(clock[1]), int(clock[2] or 0), int(clock[3] or 0)
    elif text in book.cardinals:
        hour, minute = int(book.cardinals[text]), 0
        if minutes := read_spelled(tokens, after, book):
            after, minute = minutes[0], int(minutes[1])
    else:
        return None
    end, half = _half_of_day(tokens, after)
    opens_range = (
        tokens[after].text in ("to", "-", "and", "until") and tokens[after + 2].text in ("am", "pm") and hour <= 12
    )  # 4 to 6 pm
    if 24 < hour < 60 and minute < 60 and text.count(":") == 1:  # A race's 27:48 is minutes and seconds.
        seconds = float(hour * 60 + minute)
        return (
            place,
            after,
            Value("number", squash(text), (squash(text),), (seconds,), unit=book.units["sec"], step=1.0),
        )
    if hour > 24 or minute > 59 or not (end > after or shift or ":" in text or opens_range):
        return None
    if half and hour <= 12:
        hours = [hour % 12 + (12 if half == "pm" else 0)]
    else:
        hours = [hour, (hour + 12) % 24] if 1 <= hour <= 12 and text[0] != "0" else [hour % 24]
    minutes_of_day = tuple([float(hour * 60 + minute + shift) for hour in hours])
    terms = tuple([f"time {minute:.0f}" for minute in minutes_of_day])
    zone = tokens[end].text.replace("gmt", "utc") if "zone" in tokens[end].tags else ""
    return place, end, Value("time", squash(text), terms, minutes_of_day, step=second, side=zone)


def _half_of_day(tokens: list[Token], place: int) -> tuple[int, str]:
    word = tokens[place].text
    if word in ("am", "pm"):
        return place + 1, word
    if word == "o'clock":
        end, half = _half_of_day(tokens, place + 1) if tokens[place + 1].text != word else (place + 1, "")
        return end, half
    half = _HALVES.get(tokens[place + 2].text) if word == "in" and tokens[place + 1].text == "the" else None
    if half and (tokens[place - 2].text in ("at", "by", "until", "from", "") or not tokens[place - 1].text.isdigit()):
        return place + 3, half
    return place, ""


def _date(days: list[Day], spelling: str = "") -> Value:
    year, month, day = days[0]
    terms = [f"date {month} {day}"] if day else []
    terms += [f"month {month}", *([str(year)] if year else [])]
    return Value("date", squash(spelling) or f"{year}{month:02}{day:02}", tuple(terms), days=tuple(days))


def _numeric_days(text: str) -> list[Day]:
    if match := _NUMERIC_DATE.fullmatch(text):
        one, two, three = int(match[1]), int(match[3]), int(match[4])
        if len(match[1]) == 4:
            readings = [(one, two, three)] if match[2] != "." or len(match[3]) == 2 else []
        elif len(match[4]) == 4 or (len(match[4]) == 2 and match[2] == "/"):
            year = three if three > 99 else 2000 + three
            readings = [(year, two, one), (year, one, two)]
        else:
            readings = []
    elif (match := _SHORT_DATE.fullmatch(text)) and text not in ("1/2", "1/3", "2/3", "1/4", "3/4", "24/7"):
        readings = [(0, int(match[1]), int(match[2])), (0, int(match[2]), int(match[1]))]
    else:
        return []
    return [(year, month, day) for year, month, day in readings if 1 <= month <= 12 and 1 <= day <= 31]


def _month_first(tokens: list[Token], place: int, book: Rulebook) -> tuple[int, int, Value] | None:
    token = tokens[place]
    month = int(book.months[token.text])
    after = place + 1 + (tokens[place + 1].text == "." and len(token.text) <= 4)
    is_verb = token.text == "may" and not token.capital and tokens[after].kind != "digits"
    found = _day(tokens, after + (tokens[after].text == "the"), book)
    if found and tokens[found[0]].text not in ("am", "pm", "%") and not is_verb:
        after, year = _year(tokens, found[0])
        return place, after, _date([(year, month, found[1])])
    after, year = _year(tokens, place + 1)
    if (
        not year
        and token.text == "may"
        and tokens[place - 1].text in ("", ".", "?")
        and tokens[place + 1].kind == "word"
    ):
        return None
    after_preposition = "before_month" in tokens[place - 1].tags
    if (
        year
        or after_preposition
        or (
            token.capital
            and len(token.text) > 2
            and ("also_a_word" not in token.tags or _stands_as_month(tokens, place))
        )
    ):
        return place, after, _date([(year, month, 0)])
    return None


def _month(token: Token, book: Rulebook) -> int:
    return int(book.months.get(token.text, 0))


def _day(tokens: list[Token], place: int, book: Rulebook) -> tuple[int, int] | None:
    token = tokens[place]
    if token.kind == "digits":
        if len(token.text) > 2 or not token.text.isdigit():
            return None
        after, day = place + 1 + (tokens[place + 1].text in ("st", "nd", "rd", "th")), int(token.text)
    elif token.numeric and (spelled := read_spelled(tokens, place, book)) and spelled[2]:
        after, day = spelled[0], int(spelled[1])
    else:
        return None
    return (after, day) if 1 <= day <= 31 else None


def _year(tokens: list[Token], place: int) -> tuple[int, int]:
    at = place + (tokens[place].text in (",", "-", "of"))
    text = tokens[at].text
    if len(text) == 4 and tokens[at].kind == "digits" and text.isdigit() and 1000 < int(text) < 2200:
        return at + 1, int(text)
    return place, 0


def _stands_as_month(tokens: list[Token], place: int) -> bool:
    """Tell the month in "the latest is April" from "April Jones" and "May I"."""
    before, after = tokens[place - 1], tokens[place + 1]
    return (
        not after.capital
        and not (before.capital and before.stem)
        and "subject" not in after.tags
        and after.text not in ("the", "be")
    )


def _minutes_before(tokens: list[Token], place: int, book: Rulebook) -> tuple[int, int]:
    """The minutes that "quarter to" or "twenty past" adds, and where the hour then stands."""
    word = tokens[place].text
    spelled = read_spelled(tokens, place, book) if word in book.cardinals else None
    after, minutes = (spelled[0], int(spelled[1])) if spelled else (place + 1, {"half": 30, "quarter": 15}.get(word, 0))
    link = tokens[after].text
    if word == "half" and link in book.cardinals:
        return 30, after
    # "Five to six" is more often a range.
    if minutes and (
        link == "past"
        or (
            link == "to"
            and (
                word == "quarter"
                or (minutes in (10, 20, 25) and book.cardinals.get(tokens[after + 1].text, 99) < min(minutes, 13))
            )
        )
    ):
        return (minutes if link == "past" else -minutes), after + 1
    return 0, place
