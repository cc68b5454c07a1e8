"""Join tokens into typed values: numbers with sign and unit, money, dates, times and ids.

The question, the context and the answer all pass through this one lexer.
"""

import re

from msgspec.structs import replace

from .calendar import read_date, read_time
from .numbers import read_number
from .rulebook import Rulebook
from .tokens import Token, Tokenizer
from .values import Value, squash

_ID_PART = re.compile(r"[^\W_]+")
_LETTERED = re.compile(r"([a-z]{1,4})(\d{2,8})")
_EDGE = Token(-1, -1, "mark", "", "", frozenset(), False, False)
_ARTICLES = ("a", "an", "every")
_LOOKAROUND = 8
_MAX_DIGITS = 15  # past this a float would blur neighbouring numbers


class Lexer:
    def __init__(self, book: Rulebook) -> None:
        self.book = book
        self._tokenizer = Tokenizer(book)

    def read(self, text: str, offset: int = 0) -> list[Token]:
        """`offset` is where `text` begins in the field that evidence will point into."""
        tokens = self._tokenizer.cut(text, offset)
        places = [place for place, token in enumerate(tokens) if token.numeric]
        if not places:
            return tokens
        count = len(tokens)
        tokens += [_EDGE] * _LOOKAROUND  # readers look both ways without checking for the ends
        joined: list[Token] = []
        done = 0
        for place in places:
            if place < done or not (found := self._value(tokens, place)):
                continue
            first, after, value = found
            first = max(first, done)
            if tokens[first - 2].text == "no" and tokens[first - 1].text == ".":  # "Permit no. 7" denies nothing.
                tokens[first - 2].tags = frozenset()
            joined += tokens[done:first]
            head = tokens[place]
            start, end = tokens[first].start, tokens[after - 1].end
            joined.append(Token(start, end, "value", head.text, value.terms[0], head.tags, False, True, value))
            done = after
        return joined + tokens[done:count]

    def _value(self, tokens: list[Token], place: int) -> tuple[int, int, Value] | None:
        token, book = tokens[place], self.book
        if token.kind == "code":
            return place, place + 1, self._id(token.text)
        if token.text in _ARTICLES:
            before, follower = tokens[place - 1], tokens[place + 1].text
            if token.text == "a" and token.capital and before.stem and before.end + 1 == token.start:  # loaf A
                token.stem = "a"
                return None
            opens_value = follower in book.units or follower in book.scales or follower == "quarter"
            return read_number(tokens, place, book) if opens_value else None
        if token.text in book.weekdays:
            if len(token.text) <= 3 and not token.capital:
                return None
            day = book.weekdays[token.text]
            return place, place + 1, Value("weekday", token.text, (f"weekday {day:.0f}",), (day,))
        if found := read_date(tokens, place, book) or read_time(tokens, place, book):
            return found
        if token.kind == "digits" and len(token.text) > _MAX_DIGITS and len(squash(token.text)) > _MAX_DIGITS:
            return place, place + 1, self._id(token.text)
        if found := read_number(tokens, place, book):
            first, after, value = found
            return (
                (first, after, replace(value, vague=True))
                if "vague" in token.tags and not value.unit and after == place + 1
                else found
            )
        return (place, place + 1, self._id(token.text)) if token.kind == "digits" else None

    def _id(self, text: str) -> Value:
        text = text.removeprefix("https://").removeprefix("http://").removeprefix("www.")
        if text[:1] == "v" and text[1:2].isdigit() and "." in text:
            text = text[1:]
        parts = _ID_PART.findall(text)
        # Dots tell 1.12.0 from 11.2.0, and one mailbox from another; signs tell zones apart.
        key = (
            text
            if text.replace(".", "").isdigit() or "@" in text or text.startswith(("utc", "gmt"))
            else "".join(parts)
        )
        terms = [
            self.book.stem(part) if part.isalpha() else part.strip("s").lstrip("0")
            for part in parts[:8]
            if len(part) > 1
        ]
        if lettered := _LETTERED.fullmatch(text):  # flight VK588 is "588" to those who handle it, and T04 is "t4"
            digits = lettered[2].lstrip("0")
            return Value("id", key, (key, digits if len(lettered[2]) > 2 else lettered[1] + digits))
        return Value("id", key, (key, *terms) if len(parts) > 1 and key != text else (key,))
