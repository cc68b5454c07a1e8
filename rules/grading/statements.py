"""Read a passage into statements: sentences and rows, each with the scopes that it stands in."""

from collections.abc import Iterator, Set
from itertools import groupby, pairwise, takewhile

import msgspec

from ..record import Span
from .lexer import Lexer
from .prompt import Source
from .sentences import Clause, Sentence, is_negative, sentence, split, terms_of
from .tables import Cell, divider, read_table, with_bars
from .tokens import Token

SUBJECT_TOKENS = 14
_TAG_TOKENS = 24
_Row = tuple[int, list[Token], list[Cell] | None]
_NOTHING: frozenset[str] = frozenset()


class Statement(msgspec.Struct, gc=False):
    """A sentence or a table's row, with the words of each wider scope that it stands in."""

    sentence: Sentence
    source: Source
    order: int
    opening: Sentence | None  # the sentence that says what its passage is about
    heading: Set[str]
    line: Set[str]
    passage: Set[str]
    cells: list[Cell] | None = None

    @property
    def span(self) -> Span:
        return self.source.span(self.sentence.tokens[0].start, self.sentence.tokens[-1].end)

    @property
    def subject(self) -> set[str]:
        """The names and ids that open its passage."""
        tokens = (self.opening or self.sentence).tokens[:SUBJECT_TOKENS]
        return {
            token.stem
            for place, token in enumerate(tokens)
            if (token.value and token.value.kind == "id") or is_numbering(tokens, place) or is_proper(tokens, place)
        }

    @property
    def announces_change(self) -> bool:
        """Whether it has a word of change, or stands under a heading such as "Correction:"."""
        heading = self.opening.tokens[:2] if self.opening else ()
        return self.has("change") or any("change" in token.tags for token in heading)

    @property
    def has_negative(self) -> bool:
        return any(map(is_negative, self.sentence.clauses))

    @property
    def is_general(self) -> bool:
        """Whether its passage lays down rules or prices for all, and tells of no single case."""
        opening = self.opening or self.sentence
        return any(not token.tags.isdisjoint(("general", "document")) for token in opening.tokens[:SUBJECT_TOKENS])

    @property
    def title_word(self) -> str:
        """The "diary" of "Bell tower diary:"."""
        tokens = self.sentence.tokens[:SUBJECT_TOKENS] if self.sentence is self.opening else []
        return next((word.stem for word, mark in pairwise(tokens) if mark.text == ":" and not word.capital), "")

    @property
    def list_size(self) -> int:
        """How many items a list of commas and "and" holds, counted after the last colon."""
        marks = [token.text for token in self.sentence.tokens]
        if ":" in marks:
            marks = marks[len(marks) - marks[::-1].index(":") :]
        return 1 + ("and" in marks) + sum([mark in (",", ";") and after != "and" for mark, after in pairwise(marks)])

    @property
    def inherited(self) -> Set[str]:
        """The terms that it may lean on. One with a subject of its own takes only the title from its passage."""
        opening = self.opening
        if opening is None or opening is self.sentence or self.opens_with_pronoun:
            return self.passage if opening is not self.sentence else _NOTHING
        colon = _title_end(opening)
        first = self.sentence.clauses[0].tokens[0]
        names = {
            token.stem
            for place, token in enumerate(opening.tokens[: 2 * SUBJECT_TOKENS])
            if is_proper(opening.tokens, place)
        }
        if first.stem in names:  # Of several that the opening names, it speaks of this one.
            return self.heading - names
        if not colon or "determiner" not in first.tags:
            return self.heading
        return terms_of([token for token in opening.tokens[:SUBJECT_TOKENS] if token.end <= colon]) | self.subject

    @property
    def main_clause(self) -> Clause:
        """Its first clause, past any title."""
        clauses, colon = self.sentence.clauses, _title_end(self.sentence)
        return next((clause for clause in clauses if clause.tokens[0].start >= colon), clauses[0])

    @property
    def opens_with_pronoun(self) -> bool:
        return "subject" in self.sentence.clauses[0].tokens[0].tags

    def has(self, tag: str) -> bool:
        return tag in self.sentence.tags


def add_statements(source: Source, lexer: Lexer, found: list[Statement]) -> None:
    text = source.text[source.start : source.end]
    if "\n" in text:
        text = with_bars(text)
    tokens = lexer.read(text, source.start)
    if "0." in text or text.lstrip().startswith("["):
        _drop_metadata(tokens)
    title: Set[str] = _NOTHING
    for section in _sections(text, tokens):
        first = len(found)
        _add_section(source, _rows(text, split(section), lexer), set(title), found)
        if len(found) == first + 1 and section[0].text == "#":
            title = found[first].passage


def _add_section(source: Source, rows: Iterator[_Row], passage: set[str], found: list[Statement]) -> None:
    opening: Sentence | None = None
    heading: Set[str] | None = None
    line: set[str] = set()
    last = -1
    for number, words, cells in rows:
        if heading is None and cells is None:
            _set_off_title(words)
        read = sentence(words, number)
        if not read.clauses or (source.role == "user" and words[-1].text == "?"):
            continue
        if "change" in read.tags and not any(
            "change" in word.tags and not is_proper(words, at) for at, word in enumerate(words)
        ):
            read.tags -= {"change", "moves"}  # the Revised Flora
        if heading is None:
            opening, heading = (read, read.terms) if cells is None else (None, _NOTHING)
        if number != last:
            line, last = set(), number
        line |= read.terms
        passage |= read.terms
        found.append(Statement(read, source, len(found), opening, heading, line, passage, cells))


def _set_off_title(tokens: list[Token]) -> None:
    """A title such as "Seed swap ledger:" speaks of the whole passage, not just of its first clause."""
    for place, token in enumerate(tokens[:SUBJECT_TOKENS]):
        if token.text == ":":
            if tokens[place - 1].text != '"' and sum([word.kind == "word" for word in tokens[place : place + 7]]) > 3:
                token.tags |= {"clause_break"}
            return


def _title_end(opening: Sentence) -> int:
    colons = [token for token in opening.tokens[:SUBJECT_TOKENS] if token.text == ":"]
    return colons[0].end if colons and "clause_break" in colons[0].tags else 0


def _rows(text: str, parts: list[tuple[int, list[Token]]], lexer: Lexer) -> Iterator[_Row]:
    """The passage's sentences, with each row of a table kept whole."""
    if not parts or parts[-1][0] == 0:
        yield from [(number, words, None) for number, words in parts]
        return
    grouped = [list(group) for _, group in groupby(parts, key=lambda part: part[0])]
    lines = [[token for _, words in group for token in words] for group in grouped]
    mark = divider(lines) if "|" in text or "\t" in text else ""
    table = read_table(lines, mark, lexer.book.units) if mark else [None] * len(lines)
    for group, line, cells in zip(grouped, lines, table, strict=True):
        if cells is None:
            yield from [(number, words, None) for number, words in group]
        else:
            yield group[0][0], line, cells


def _sections(text: str, tokens: list[Token]) -> list[list[Token]]:
    """A Markdown heading opens a passage of its own."""
    if "\n#" not in text:
        return [tokens]
    starts = [
        place + 1
        for place, (before, mark, after) in enumerate(zip(tokens, tokens[1:], tokens[2:], strict=False))
        if before.text == "\n" and mark.text == "#" and (after.text == "#" or after.start > mark.end)
    ]
    return [tokens[first:after] for first, after in pairwise([0, *starts, len(tokens)])]


def _drop_metadata(tokens: list[Token]) -> None:
    """A retriever's score, or its number for the passage as in "[3]" or "[chunk 12]", says nothing about the world."""
    in_tag = bool(tokens) and tokens[0].text == "[" and _is_tag(tokens[1:_TAG_TOKENS])
    for place, token in enumerate(tokens):
        in_tag = in_tag and token.text != "]"
        value = token.value
        if value and value.kind == "number" and not value.unit:
            keys = [key for key in tokens[max(place - 4, 0) : place] if key.kind != "mark"][-1:]
            is_score = 0 < value.amount < 1 and any("metadata" in key.tags for key in keys)
            if in_tag or is_score:
                token.kind, token.stem, token.value = "mark", "", None


def _is_tag(tokens: list[Token]) -> bool:
    inside = [token for token in takewhile(lambda token: token.text != "]", tokens) if token.kind != "mark"]
    keyed = any(not token.tags.isdisjoint(("metadata", "cited")) for token in inside)
    return keyed or (len(inside) == 1 and len(tokens) > 2 and tokens[2].kind != "mark")


def is_numbering(tokens: list[Token], place: int) -> bool:
    value, before = tokens[place].value, tokens[place - 1]
    if not place or not value or value.kind != "number" or value.unit or tokens[place].start - before.end > 2:
        return False
    return "numbered" in before.tags or (
        before.capital
        and place > 1
        and bool(before.stem)
        and tokens[place].start - before.end == 1
        and (place + 1 == len(tokens) or not tokens[place + 1].stem)
        and not value.is_year
        and tokens[place - 2].capital
    )


def is_proper(tokens: list[Token], place: int) -> bool:
    """Whether a word has a capital that its place in the sentence does not explain."""
    token = tokens[place]
    if not token.capital or not token.stem or not token.tags.isdisjoint(("title", "role", "upper_case", "record")):
        return False
    if place + 1 < len(tokens) and tokens[place + 1].capital and tokens[place + 1].stem:
        return True
    return place > 0 and (tokens[place - 1].kind != "mark" or tokens[place - 1].text in (",", "."))
