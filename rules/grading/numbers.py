"""Read a number from tokens: digits or words, with its sign, scale and unit.

A reader returns the first token that it took, the token after its last, and the value.
"""

import re

from msgspec.structs import replace

from .rulebook import Rulebook, Unit
from .tokens import Token
from .values import Value, as_meant

_GROUPED = re.compile(r"\d{1,3}(?:[,']\d{2,3})*[,']\d{3}(?:\.\d+)?")
_CONTINENTAL = re.compile(r"\d{1,3}(?:\.\d{3})+(?:,\d+)?|\d+,\d+")
_DECIMAL = re.compile(r"\d+(?:\.\d+)?")
_SCIENTIFIC = re.compile(r"\d(?:\.\d+)?e[-+]?\d\d?")
_SIDES = {
    "n": "n",
    "s": "s",
    "e": "e",
    "w": "w",
    "bc": "bc",
    "bce": "bc",
    "ad": "ad",
    "ce": "ad",
    "least": "+",
    "most": "-",
}
_MAX_NUMBER_WORDS = 16


def read_number(tokens: list[Token], place: int, book: Rulebook) -> tuple[int, int, Value] | None:
    found = _quantity(tokens, place, book)
    if not found or not (unit := found[2].unit):
        return found
    first, after, value = found
    # "1 hour 30 minutes" and "412 dollars and 60 cents" are one value each.
    follower = after + (tokens[after].text == "and")
    if tokens[follower].text == "a" and (part := {"half": 0.5, "quarter": 0.25}.get(tokens[follower + 1].text)):
        return first, follower + 2, replace(value, amounts=(value.amount + part,), step=0.01, vague=False)
    cents = tokens[after - 1].text in ("pounds", "dollars", "euros") and read_spelled(tokens, after, book)
    if cents and tokens[cents[0]].text not in book.units and cents[1] < 100:  # fourteen pounds fifty
        return first, cents[0], replace(value, amounts=(value.amount + cents[1] / 100,), step=0.01)
    for _ in range(2):
        follower = after + (tokens[after].text in ("and", ","))
        more = _quantity(tokens, follower, book) if tokens[follower].numeric else None
        if not more or not (small := more[2].unit):
            break
        if tokens[after - 1].text == "m" and small.dimension == "duration":  # 2m 40s
            unit = book.units["min"]
        elif tokens[more[1] - 1].text == "m" and unit.dimension == "duration":  # 1h 30m
            small = book.units["min"]
        unit = as_meant(unit, small) if small.dimension == "mass" else unit
        part = more[2].amount * small.factor
        is_listed = tokens[after].text == "," and unit.dimension != "duration"
        if is_listed or small.dimension[:5] != unit.dimension[:5] or max(small.factor, part) >= unit.factor:
            break
        amounts, after = (value.amount + part / unit.factor,), more[1]
        value = replace(value, amounts=amounts, unit=unit, step=small.factor / unit.factor, vague=False)
    return first, after, value


def read_spelled(tokens: list[Token], place: int, book: Rulebook) -> tuple[int, float, bool] | None:
    """A number in words: the token after it, its amount, and whether it is an ordinal."""
    total = group = 0.0
    room = 100.0  # the next word must be smaller than this: "twenty one" is one number, "one twenty" two
    after = place
    if tokens[place].text == "a" and tokens[place + 1].text in ("hundred", "thousand"):
        after, group = place + 1, 1.0
    while after - place < _MAX_NUMBER_WORDS:
        word = tokens[after].text
        amount = book.cardinals.get(word, book.ordinals.get(word))
        if amount is not None and amount < room:
            group += amount
            room = 10 if amount >= 20 else 0
            if word in book.ordinals:
                return after + 1, total + group, True
        elif after > place and len(word) > 3 and word in book.scales:
            scale, room = book.scales[word], 100
            total, group = (total, group * scale) if scale < 1000 else (total + group * scale, 0.0)
        elif not (word == "and" and after > place and room == 100 and tokens[after + 1].text in book.cardinals):
            break
        after += 1
    if after > place and tokens[after].text == "point" and tokens[after + 1].text in book.cardinals:
        return after + 2, total + group + book.cardinals[tokens[after + 1].text] / 10, False
    return (after, total + group, False) if after > place else None


def _quantity(tokens: list[Token], place: int, book: Rulebook) -> tuple[int, int, Value] | None:
    token = tokens[place]
    if token.text == "zero" and tokens[place - 1].text == "below":
        return None
    after, step, ordinal, vague, scale = place + 1, 1.0, False, False, 1.0
    if token.kind == "digits":
        place, after, digits = _whole_numeral(tokens, place)
        amounts, step = _amounts(digits)
        if not amounts:
            return None
        if tokens[after].start == token.end and tokens[after].text in ("st", "nd", "rd", "th"):
            after, ordinal = after + 1, True
    elif token.text == "every":
        if not (_article(tokens, place, book) and tokens[place + 2].text == "and"):  # every hour and a half
            return None
        amounts = (1.0,)
    elif token.text in ("a", "an", "half") and tokens[place + 1].text not in ("hundred", "thousand"):
        if not (opened := _article(tokens, place, book)):
            return None
        after, amounts, vague = opened[0], (opened[1],), True
    elif spelled := read_spelled(tokens, place, book):
        after, amounts, ordinal = spelled[0], (spelled[1],), spelled[2]
    else:
        return None
    if tokens[after].text == "and" and tokens[after + 1].text == "a" and tokens[after + 2].text == "half":
        after, amounts, step = after + 3, (amounts[0] + 0.5,), 0.1

    if token.kind == "word" and tokens[after].text in ("quarter", "quarters") and tokens[after + 1].text == "of":
        after, amounts, step, vague = (
            after + 2 + (tokens[after + 2].text in ("a", "an")),
            (amounts[0] / 4,),
            0.01,
            False,
        )

    first, unit = _currency_before(tokens, place, book)
    word = tokens[after].text
    if not ordinal and word in book.scales and (len(word) > 2 or _is_short_scale(tokens, after, unit)):
        scale, after = book.scales[word], after + 1
        amounts = tuple([round(amount * scale, 6) for amount in amounts])
    key = "".join([part.text for part in tokens[place:after]]).replace(",", "")
    if not ordinal:
        end, unit_after = _unit_after(tokens, after, book)
        if unit_after and (not unit or unit_after.dimension.startswith("money")):
            key += tokens[after].text if tokens[after].start == token.end and tokens[after].kind == "word" else ""
            after, unit = end, unit_after
    if not unit and tokens[place - 1].text in ("=", ":"):  # p99_ms=870, or "gpu_hours": 46
        key_end = tokens[place - 2 - (tokens[place - 2].text == '"')]
        is_rate = "per" in (tokens[place - 3].text, tokens[place - 4].text)
        unit = (
            book.units.get(key_end.text) if "joined" in key_end.tags and key_end.text != "m" and not is_rate else None
        )
    link = after + (not unit and tokens[after].kind == "word" and bool(tokens[after].stem))  # 120 requests per minute
    per = book.units.get(tokens[link + 1].text) if tokens[link].text in ("per", "a", "an", "/", "each") else None
    first, amounts = _signed(tokens, first, after, amounts)
    rough = "roughly" in tokens[first - 1].tags or (
        tokens[first - 1].text == "than" and tokens[first - 2].kind == "word"
    )
    noun = tokens[after]
    counts = (
        not unit
        and noun.start == tokens[after - 1].end + 1
        and len(noun.stem) > 2
        and noun.text[-1] == "s"
        and noun.stem != noun.text
        and "verb" not in noun.tags
        and tokens[after + 1].text not in ("=", ":")
    )
    terms = (f"{amounts[0]:.15g}",)
    vague = vague or (ordinal and token.kind == "word")
    value = Value(
        "number",
        key,
        terms,
        amounts,
        (),
        unit,
        scale,
        step * scale,
        ordinal,
        rough,
        vague,
        per,
        counts,
        token.kind == "word",
        _side(tokens, first, after),
    )
    return first, after, value


def _side(tokens: list[Token], first: int, after: int) -> str:
    """Which side of the figure is meant: 41° S, 44 BC, at least 21."""
    follower = tokens[after]
    if (
        follower.capital
        and (side := _SIDES.get(follower.text))
        and (len(follower.text) > 1 or tokens[after - 1].text == "°")
    ):
        return side
    lead = tokens[first - 1]
    return _SIDES.get(lead.text, "") if tokens[first - 2].text == "at" or lead.text == "ad" else ""


def _whole_numeral(tokens: list[Token], place: int) -> tuple[int, int, str]:
    """A numeral that the tokenizer cut up: .42, 1 204 330, 4.6 × 10^6, or the 34 of 1921-34."""
    token, mark, before = tokens[place], tokens[place - 1], tokens[place - 2]
    digits, after = token.text, place + 1
    if mark.end == token.start and digits.isdigit():
        if mark.text == "." and (before.end != mark.start or before.text == "-"):
            return place - 1, after, f"0.{digits}"
        is_year = before.end == mark.start and len(before.text) == 4 and before.text.isdigit()
        if mark.text == "-" and is_year and len(digits) == 2 and digits > before.text[2:]:
            return place, after, before.text[:2] + digits
    if tokens[after].text in ("×", "x") and (tokens[after + 1].text, tokens[after + 2].text) == ("10", "^"):
        return place, after + 4, f"{digits}e{tokens[after + 3].text}"
    while len(token.text) <= 3 and after - place < 5 and _is_next_group(tokens[after], tokens[after - 1]):
        after += 1
    grouped = after - place > 2 or (after - place == 2 and mark.kind == "mark" and mark.text in "$€£")
    return (
        (place, after, ",".join([part.text for part in tokens[place:after]])) if grouped else (place, place + 1, digits)
    )


def _is_next_group(token: Token, last: Token) -> bool:
    return token.kind == "digits" and token.start == last.end + 1 and len(token.text.partition(".")[0]) == 3


def _amounts(digits: str) -> tuple[tuple[float, ...], float]:
    """Each reading of the digits, the likelier first, and its precision. 1.200 may be twelve hundred."""
    if digits.isdigit():
        return (float(digits),), 1.0
    readings = []
    if _SCIENTIFIC.fullmatch(digits):
        return (float(digits),), 0.0
    if _DECIMAL.fullmatch(digits) or _GROUPED.fullmatch(digits):
        readings.append(digits.replace(",", "").replace("'", ""))
    if _CONTINENTAL.fullmatch(digits) and not (readings and ("," in digits or digits[0] == "0")):
        readings.append(digits.replace(".", "").replace(",", "."))
    if not readings:
        top, _, bottom = digits.partition("/")
        is_fraction = top.isdigit() and bottom.isdigit() and int(top) < int(bottom) <= 4
        return ((int(top) / int(bottom),), 0.01) if is_fraction else ((), 0.0)
    return tuple(map(float, readings)), 10.0 ** -len(readings[0].partition(".")[2])


def _article(tokens: list[Token], place: int, book: Rulebook) -> tuple[int, float] | None:
    """ "A week", "a dozen" or "half an hour", but not the rate in "780 credits a month"."""
    following = tokens[place + 1].text
    if following == "quarter" and tokens[place + 2].text == "of":
        return place + 1, 1.0
    if tokens[place].text == "half":
        return place + 1 + (following in ("a", "an")), 0.5
    unit = book.units.get(following)
    if len(following) > 3 and following in book.scales:
        return place + 1, 1.0
    if not unit or unit.dimension != "duration" or len(following) < 3 or following == "second":
        return None
    is_rate = tokens[place - 1].text not in ("than", "for", "within", "in", ",") and any(
        tokens[place - back].numeric for back in (1, 2, 3, 4)
    )
    return None if is_rate else (place + 1, 1.0)


def _currency_before(tokens: list[Token], place: int, book: Rulebook) -> tuple[int, Unit | None]:
    first = place - (tokens[place - 1].text == "(" and tokens[place - 2].text == "$")
    before = tokens[first - 1]
    unit = book.units.get(before.text)
    if unit and unit.factor == 1 and unit.dimension.startswith("money") and len(before.text) <= 3:
        return first - 1, unit
    return place, None


def _is_short_scale(tokens: list[Token], place: int, currency: Unit | None) -> bool:
    """ "$5m" and "1.2k" are scaled; "5m" may be minutes or metres, and "3B" a flat."""
    token = tokens[place]
    attached = token.start == tokens[place - 1].end
    if token.text in ("m", "b"):
        return currency is not None or (attached and token.capital and token.text == "m")
    return attached or len(token.text) == 2


def _unit_after(tokens: list[Token], place: int, book: Rulebook) -> tuple[int, Unit | None]:
    word = tokens[place].text
    if word in ("°", "degrees", "degree", "deg"):
        unit = book.units.get(tokens[place + 1].text)
        return (place + 2, unit) if unit and unit.dimension == "temperature" else (place + 1, book.units["°"])
    if word in ("pound", "pounds") and tokens[place + 1].text == "sterling":
        return place + 2, book.units["£"]
    if word == "per" and tokens[place + 1].text == "cent":
        return place + 2, book.units["%"]
    place += "before_unit" in tokens[place].tags and tokens[place + 1].text in book.units
    unit = book.units.get(tokens[place].text)
    if unit and tokens[place].kind == "mark" and tokens[place + 1].kind == "digits" and unit.dimension != "percent":
        return place, None  # the currency sign of the next number
    return place + 1, unit


def _signed(tokens: list[Token], first: int, after: int, amounts: tuple[float, ...]) -> tuple[int, tuple[float, ...]]:
    before = tokens[first - 1]
    negated = tuple([-amount for amount in amounts])
    dash = before.text == "-" and before.end == tokens[first].start and tokens[first - 2].end != before.start
    if dash or (
        before.text == "-" and tokens[first - 2].text in ("=", "(", ":", "*") and before.end == tokens[first].start
    ):
        return first - 1, negated
    if before.text in ("minus", "negative") and not tokens[first - 2].numeric:
        return first - 1, negated
    if tokens[after].text == "below" and tokens[after + 1].text in ("zero", "freezing"):
        return first, negated
    # Accounts bracket a negative figure, and prose brackets anything.
    bracketed = tokens[after].text == ")" and "(" in (before.text, tokens[first + 1].text)
    return first, (amounts + negated if bracketed else amounts)
