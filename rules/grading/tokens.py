"""Cut text into words, digits, ids and marks, in any script, keeping each one's place."""

import re
import unicodedata
from typing import Literal

import msgspec

from .rulebook import Rulebook
from .values import Value

TokenKind = Literal["word", "digits", "code", "mark", "value"]

_UNSPACED = "\u0e01-\u0e4e\u3041-\u30ff\u3400-\u9fff\uac00-\ud7af"  # scripts that set digits right against words
# Groups repeat atomically, not possessively, which `re` gets wrong before Python 3.11.5.
_LETTERS = rf"(?>(?:[^\W_{_UNSPACED}]++|[\u0300-\u036f\u0900-\u0963\u00ad\u200b-\u200d]++)+)"
_JOINT = (
    r"(?:[-‐‑_./@'’+]++(?<![-.]{2})|://|(?<=\d)[,:，．：٫٬\u202f\u2009](?=\d)|(?<=\w\w):(?=\w\w:|\w\w\b(?<=:..:..)))"
)
_CHUNK = re.compile(rf"{_LETTERS}(?>(?:{_JOINT}{_LETTERS})*)|[{_UNSPACED}]++|[\n\t]|\S")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_HAN_NUMBER = re.compile("[〇零一二三四五六七八九十百千万萬億亿两]++|.", re.S)
_WORD = re.compile(r"[A-Z]?[a-z]{2,}+(?=[A-Z][a-z]{2})|[^-_./+:]++")
_STAMP = re.compile(r"(\d{4}-\d\d-\d\d)[t_](\d\d:\d\d(?::\d\d)?)[-+.:\dz]*+")
_NUMERIC = r"\d++(?>(?:[.,:']\d++)*)"
_PLAIN = re.compile(
    rf"{_NUMERIC}|\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[-/]\d\d?[-/](?:\d{{4}}|\d\d)|\d\d?/\d\d?|\d(?:\.\d++)?e[-+]?\d\d?"
)
_RANGE = re.compile(
    r"(?:\d{1,3}|(?:19|20)\d\d)(?>(?:[.,:]\d++)*)[a-z]{0,2}"
    r"-[1-9]\d{0,3}(?>(?:[.,:]\d++)*)[a-z]*+|[\d:]++-\d\d:\d\d"
)
_PIECE = re.compile(rf"{_NUMERIC}|[ap]\.m|[^\W\d_]++|-(?=\d)")
_UNDONE = re.compile("un(?!der|i)([a-z]{2,}(?:ed|able)|paid|sold|sent|safe|fit|seen|able)")
_PLAIN_MARKS = str.maketrans("’‘‐‑−–“”٫٬٪。、", "''----\"\".,%.,", "\u00ad\u200b\u200c\u200d")
_STRUCK_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_FRACTIONS = {"¼": ".25", "½": ".5", "¾": ".75"}
_MAX_REMEMBERED = 100_000
_MAX_WORD = 64


class Token(msgspec.Struct, gc=False):
    """`text` is folded to lower case; `stem` is empty for marks and for words that carry no content."""

    start: int
    end: int
    kind: TokenKind
    text: str
    stem: str
    tags: frozenset[str]  # the word lists that hold it
    capital: bool
    numeric: bool  # a value may start here
    value: Value | None = None


_Piece = tuple[int, int, TokenKind, str, str, frozenset[str], bool, bool]
_NO_TAGS: frozenset[str] = frozenset()


class Tokenizer:
    """Remembers how each chunk of text was cut, since most chunks are common words."""

    def __init__(self, book: Rulebook) -> None:
        self._book = book
        self._seen: dict[str, list[_Piece]] = {}
        self._numeric = {*book.cardinals, *book.ordinals, *book.months, *book.weekdays, *book.words["value_opener"]}
        self._beside_digits = {*book.units, *book.scales, *book.months, *book.words["after_digits"]}

    def cut(self, text: str, offset: int) -> list[Token]:
        tokens: list[Token] = []
        known, add, at = self._seen.get, tokens.append, offset
        for chunk in text.split(" "):
            for first, last, kind, word, stem, tags, capital, numeric in known(chunk) or self._learn(chunk):
                add(Token(at + first, at + last, kind, word, stem, tags, capital, numeric))
            at += len(chunk) + 1
        return tokens

    def _learn(self, chunk: str) -> list[_Piece]:
        """Cut what stands between two spaces."""
        if chunk.isascii() and chunk.isdigit():
            return [_digits(0, chunk)] if len(chunk) <= _MAX_WORD else [_code(0, chunk)]
        parts = list(_CHUNK.finditer(chunk))
        if len(parts) == 1 and parts[0][0] == chunk:
            plain = chunk if chunk.isascii() else _plain(chunk)
            pieces = self._pieces(plain) if plain else []
            if len(plain) != len(chunk):
                pieces = [(0, len(chunk), *piece[2:]) for piece in pieces]
        else:
            pieces = [
                (part.start() + piece[0], part.start() + piece[1], *piece[2:])
                for part in parts
                for piece in self._seen.get(part[0]) or self._learn(part[0])
            ]
        if len(self._seen) >= _MAX_REMEMBERED:
            self._seen.clear()
        if len(chunk) <= _MAX_WORD:
            self._seen[chunk] = pieces
        return pieces

    def _pieces(self, chunk: str) -> list[_Piece]:
        low = chunk.lower()
        if len(low) != len(chunk):
            low = "".join([letter.lower()[0] for letter in chunk])
        if not chunk.isascii() and _IS_UNSPACED.match(chunk):
            return [_unspaced(match) for match in _HAN_NUMBER.finditer(chunk)]
        if not chunk[0].isalnum():
            return [(0, len(chunk), "mark", low, "", frozenset(self._book.tags.get(low, ())), False, False)]
        if (low.isalpha() and (chunk[1:] == low[1:] or chunk.isupper())) or low in self._book.spellings:
            return self._words(0, chunk)
        if (
            "@" in low
            or "://" in low
            or low.startswith("www.")
            or (low.count("/") > 2 and not low[0].isdigit())
            or len(low) > _MAX_WORD
        ):
            return [_code(0, low)]
        if any(map(str.isdigit, low)):
            return self._with_digits(chunk, low)
        if low in self._book.units:
            return self._words(0, chunk)
        return _joined([piece for match in _WORD.finditer(chunk) for piece in self._words(match.start(), match[0])])

    def _words(self, at: int, word: str) -> list[_Piece]:
        book, pieces = self._book, []
        capital = word[0].isupper()
        for text in book.spell_out(word.casefold()):
            tags = frozenset(book.tags.get(text, ()))
            if capital and len(word) > 1 and word.isupper():
                tags |= {"upper_case"}
            if undone := _UNDONE.fullmatch(text):  # "unmerged" is "merged", denied
                pieces.append(
                    (at, at + len(word), "word", text, book.stem(undone[1]), tags | {"denial"}, capital, False)
                )
                continue
            stem = "" if "stop" in tags else book.stem(text if text.isascii() else _unaccented(text))
            pieces.append((at, at + len(word), "word", text, stem, tags, capital, text in self._numeric))
            capital = False
        return pieces

    def _with_digits(self, chunk: str, low: str) -> list[_Piece]:
        if day_and_year := re.fullmatch(r"(\d\d?),(\d{4})", low):
            return [_digits(0, day_and_year[1]), _digits(day_and_year.start(2), day_and_year[2])]
        if _PLAIN.fullmatch(low):
            return [_digits(0, low)]
        if stamp := _STAMP.fullmatch(low):
            return [_digits(0, stamp[1]), _digits(stamp.start(2), stamp[2])]
        if prefix := re.match(r"[a-z]\w{1,9}:(?=\w{8})", low):  # sha256:4432…
            return [*self._part(0, chunk[: prefix.end() - 1]), *self._part(prefix.end(), chunk[prefix.end() :])]
        if low.endswith("'s"):
            return self._pieces(chunk[:-2])
        parts = list(_PIECE.finditer(low))
        if self._is_quantity(low, [part[0] for part in parts]):
            return [piece for part in parts for piece in self._part(part.start(), chunk[part.start() : part.end()])]
        if "_" in low and all(len(part) <= 3 or part.isalpha() for part in low.split("_")):
            return _joined(
                [piece for part in re.finditer("[^_]+", chunk) for piece in self._part(part.start(), part[0])]
            )
        return [_code(0, low)]

    def _is_quantity(self, low: str, parts: list[str]) -> bool:
        """Whether digits and letters set together are a number with its unit, a range or a date, and no id."""
        words = [part for part in parts if part[0].isalpha()]
        if low[0].isalpha():
            unit = self._book.units.get(words[0]) if words else None
            return (
                len(parts) <= 3
                and unit is not None
                and unit.factor == 1
                and unit.dimension.startswith("money")
                and "-" not in low
            )
        if re.fullmatch(r"\d{1,5}-[a-z]", low):  # lease 22-B
            return False
        if "-" in parts and not _RANGE.fullmatch(low):
            return len(words) == 1 and words[0] in self._book.months
        if re.fullmatch(rf"{_NUMERIC}(?>(?:-[a-z]{{3,}}+)+)", low):
            return True
        fits = len(parts) <= 4 and bool(words or "-" in parts) and (len(parts) < 3 or len(parts[0]) < 6)
        return fits and all(word in self._beside_digits for word in words)

    def _part(self, at: int, part: str) -> list[_Piece]:
        return [(at + first, at + last, *rest) for first, last, *rest in self._pieces(part)]  # type: ignore[misc]


def _joined(pieces: list[_Piece]) -> list[_Piece]:
    """Tag the later parts of a compound, such as "web" in "tollgate-web"."""
    if len(pieces) > 1 and pieces[0][3] == "non":  # "non-refundable" is "refundable", denied
        return [(*piece[:5], piece[5] | {"denial"}, *piece[6:]) for piece in pieces[1:2]] + pieces[2:]
    if len(pieces) > 1 and pieces[0][3] == "no":  # "no-show" denies nothing
        pieces[0] = (*pieces[0][:3], "no-", "", _NO_TAGS, False, False)
    return [(*piece[:5], piece[5] | {"joined"}, *piece[6:]) if piece[0] else piece for piece in pieces]


def _digits(at: int, text: str) -> _Piece:
    return (at, at + len(text), "digits", text, text, _NO_TAGS, False, True)


def _code(at: int, text: str) -> _Piece:
    return (at, at + len(text), "code", text, text, _NO_TAGS, False, True)


def _unspaced(match: re.Match[str]) -> _Piece:
    text = match[0]
    if text[0] in "〇零一二三四五六七八九十两" or (len(text) > 1 and text[0] in "百千"):
        amount = str(_han_amount(text[:20]))
        # A lone numeral is as often part of a word.
        return (*match.span(), "digits", amount, amount, frozenset(["vague"] if len(text) == 1 else []), False, True)
    return (*match.span(), "word", text, text, frozenset(["foreign"]), False, False)


def _han_amount(numerals: str) -> int:
    total = group = digit = 0
    for numeral in numerals:
        worth = int(unicodedata.numeric(numeral, 2))
        if worth >= 10_000:
            total, group, digit = total + (group + digit or 1) * worth, 0, 0
        elif worth >= 10:
            group, digit = group + (digit or 1) * worth, 0
        else:
            digit = digit * 10 + worth
    return total + group + digit


def _plain(chunk: str) -> str:
    """Typographic marks, wide forms and other scripts' digits as their ASCII equals."""
    chunk = re.sub("[\u202f\u2009]", ",", re.sub("(?<=m)[²³]", "", chunk)).translate(_PLAIN_MARKS)
    if chunk[-1:] in _FRACTIONS:
        return (chunk[:-1] or "0") + _FRACTIONS[chunk[-1]]
    if chunk not in ("…", "℃", "℉"):
        chunk = unicodedata.normalize("NFKC", chunk)
    return "".join([str(unicodedata.digit(letter)) if letter.isdigit() else letter for letter in chunk])


def _unaccented(word: str) -> str:
    letters = unicodedata.normalize("NFD", word.translate(_STRUCK_LETTERS))
    return "".join([letter for letter in letters if not "\u0300" <= letter <= "\u036f" and letter.isprintable()])
