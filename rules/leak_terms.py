"""Text as the leak guard compares it: a list of terms that case, inflection and number format do not change.

Fingerprints are made once and outlive every ruler, so this shares nothing with the grader's lexer, which may change.
"""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from itertools import chain
from typing import TypeVar

import Stemmer

Value = TypeVar("Value")

_MEMO_ENTRIES = 300_000
_LONGEST_KEPT = 200

_TOKEN = re.compile(
    r"""
      (?P<id>\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b | \b(?=[a-f]*+\d)(?=\d*+[a-f])[0-9a-f]{7,}+\b)
    | (?<!\d[.,]) (?P<grouped>[1-9]\d{0,2}(?>(?:[,.'’_]\d{3})+)) (?:[.,](?P<cents>\d{1,2}))? (?!\d)
    | (?<!\d[.,]) (?P<whole>\d++) [.,] (?P<fraction>\d++) (?![.,]\d)
    | (?P<integer>\d++) (?:(?:st|nd|rd|th)\b)?
    | (?P<word>[?\u3040-\u30ff\u3400-\u9fff] | [^\W\d_\u3040-\u30ff\u3400-\u9fff]++) (?:['’]s\b)?
    """,
    re.VERBOSE,
)
_SPACED_THOUSANDS = re.compile(r" (?<=\d )(?<![\d.,:/-]\d\d\d )(?<![.:/-]\d\d )(?<![.:/-]\d )(?=\d{3}\b)")
# Accents, soft hyphens and zero-width marks.
_UNSEEN = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff]")

_SMALL = {
    word: value
    for value, word in enumerate(
        "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "  # noqa: SIM905
        "seventeen eighteen nineteen".split()
    )
} | {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "seventy": 70, "eighty": 80, "ninety": 90}
_SCALES = {"hundred": 100, "thousand": 10**3, "k": 10**3, "million": 10**6, "billion": 10**9}
_MONTH_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTHS = {form: str(number) for number, name in enumerate(_MONTH_NAMES, 1) for form in (name, name[:3])} | {
    "sept": "9"
}
# The commonest ways in which a question is reworded while asking for the same thing.
_ALIKE = {
    word: group[0]
    for group in (
        ("number", "many", "count"),
        ("when", "date", "time", "year"),
        ("cost", "price", "much", "amount"),
        ("long", "length", "duration"),
        ("old", "age"),
        ("weigh", "weight"),
        ("id", "identifier"),
        ("start", "begin", "began", "begun", "started"),
        ("hold", "held"),
        ("pay", "paid"),
        ("write", "wrote", "written", "author", "authored"),
        ("ban", "forbid", "forbids", "forbidden", "prohibit", "prohibits", "prohibited"),
    )
    for word in group
}
_NUMBER_WORDS = frozenset(_SMALL | _SCALES | _MONTHS)


class Memo(dict[str, Value]):
    """A function's results by argument, at a dictionary's speed and in bounded memory."""

    def __init__(self, function: Callable[[str], Value]) -> None:
        self._function = function

    def __missing__(self, text: str) -> Value:
        value = self._function(text)
        if len(self) >= _MEMO_ENTRIES:
            self.clear()
        if len(text) <= _LONGEST_KEPT:
            self[text] = value
        return value


def _chunk_terms(chunk: str) -> tuple[str, ...]:
    if not chunk.isascii():
        chunk = _UNSEEN.sub("", unicodedata.normalize("NFKD", chunk)).replace("\u2010", "-")
    return tuple(map(_term, _TOKEN.finditer(chunk.casefold())))


def _term(token: re.Match[str]) -> str:
    if word := token["word"]:
        return word if word in _NUMBER_WORDS else _stem(_ALIKE.get(word, word))
    if token["id"]:
        return token["id"].replace("-", "")
    whole = token["integer"] or token["whole"] or re.sub(r"\D", "", token["grouped"])
    fraction = (token["fraction"] or token["cents"] or "").rstrip("0")
    return (whole.lstrip("0") or "0") + ("." + fraction if fraction else "")


_stem = Stemmer.Stemmer("english", 0).stemWord
_CHUNKS = Memo(_chunk_terms)


def terms(text: str) -> list[str]:
    """`Twelve hundred Pods`, `1,200 pods` and `1.2k POD` all give `1200`, `pod`."""
    chunks = _SPACED_THOUSANDS.sub(",", text.replace("\u202f", " ").replace("\xa0", " ")).split()
    found = list(chain.from_iterable(map(_CHUNKS.__getitem__, chunks)))
    return found if _NUMBER_WORDS.isdisjoint(found) else _in_digits(found)


def is_number(term: str) -> bool:
    return term.replace(".", "").isdecimal()


def _in_digits(found: list[str]) -> list[str]:
    spelled: list[str] = []
    done = 0
    for place in [place for place, term in enumerate(found) if term in _NUMBER_WORDS]:
        if place < done:
            continue
        spelled += found[done:place]
        term, done = found[place], place + 1
        before = spelled[-1] if spelled else ""
        if term in _MONTHS:
            dated = any(map(is_number, found[max(place - 2, 0) : place + 2]))
            spelled.append(_MONTHS[term] if dated else term)
        elif term in _SMALL:
            value, done = _spelled_number(found, place)
            spelled.append(str(value))
        elif is_number(before) and len(before) < 20:
            spelled[-1] = format((Decimal(before) * _SCALES[term]).normalize(), "f")
        else:
            spelled.append(term)
    return spelled + found[done:]


def _spelled_number(found: list[str], place: int) -> tuple[int, int]:
    """The number spelled out from `place`, and where it ends."""
    total, group, room = 0, 0, 100
    while place < len(found):
        term = found[place]
        if term in _SMALL and _SMALL[term] < room:
            group += _SMALL[term]
            room = 10 if _SMALL[term] >= 20 else 0
        elif term == "hundred" and 0 < group < 100:
            group, room = group * 100, 100
        elif term in _SCALES and term != "hundred" and group:
            total, group, room = total + group * _SCALES[term], 0, 100
        elif not (term == "and" and room == 100 and place + 1 < len(found) and found[place + 1] in _SMALL):
            break
        place += 1
    return total + group, place
