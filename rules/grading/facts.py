"""Read the context into statements, and statements into facts: a value with the words that say what it is."""

from collections.abc import Iterator, Set
from functools import cached_property
from itertools import groupby

import msgspec

from ..record import Span
from .lexer import Lexer
from .prompt import Source
from .sentences import Clause, Sentence, sentence, split, terms_of
from .tables import Cell, divider, read_table
from .tokens import Token
from .values import Value

_LABEL_WORDS = 3
_NOTHING: frozenset[str] = frozenset()


class Statement(msgspec.Struct, gc=False):
    """A sentence or a table's row, with the words of each wider scope that it stands in."""

    sentence: Sentence
    source: Source
    order: int
    heading: Set[str]  # what its passage is about
    line: Set[str]
    passage: Set[str]
    cells: list[Cell] | None = None

    @property
    def span(self) -> Span:
        return self.source.span(self.sentence.tokens[0].start, self.sentence.tokens[-1].end)

    def has(self, tag: str) -> bool:
        return any(tag in token.tags for token in self.sentence.tokens)


class Fact(msgspec.Struct, gc=False):
    """A value, or a name where `value` is None. `label` holds the words set right beside it."""

    tokens: list[Token]
    value: Value | None
    label: Set[str]
    clause: Set[str]
    statement: Statement
    replaced: bool = False  # the 30 of "raised from 30 to 90"
    cell: Cell | None = None

    @property
    def span(self) -> Span:
        return self.statement.source.span(self.tokens[0].start, self.tokens[-1].end)


class Record:
    """All that the model was shown and may rely on."""

    def __init__(self, sources: list[Source], lexer: Lexer) -> None:
        self.sources = sources
        self.statements: list[Statement] = []
        self.terms: set[str] = set()
        self._lexer = lexer
        for source in sources:
            if source.supports:
                self._add(source)

    @cached_property
    def values(self) -> list[tuple[Value, Token, Statement]]:
        return [
            (token.value, token, statement)
            for statement in self.statements
            for token in statement.sentence.tokens
            if token.value
        ]

    @cached_property
    def facts(self) -> list[Fact]:
        holding = {statement.order: statement for _, _, statement in self.values}
        return [fact for statement in holding.values() for fact in _facts(statement, names=False)]

    @cached_property
    def names(self) -> list[Fact]:
        return [fact for statement in self.statements for fact in _facts(statement, names=True)]

    @cached_property
    def prefixes(self) -> dict[str, list[str]]:
        """Words by their first letters, to match "temp" with "temperature"."""
        found: dict[str, list[str]] = {}
        for term in self.terms:
            found.setdefault(term[:3], []).append(term)
        return found

    @cached_property
    def longest_passage(self) -> int:
        return max([len(statement.passage) for statement in self.statements], default=0)

    @cached_property
    def own_words(self) -> set[str]:
        """What the model said in earlier turns."""
        turns = [source for source in self.sources if not source.supports]
        return set().union(*[terms_of(self._lexer.read(turn.text, turn.start, turn.end)) for turn in turns])

    def _add(self, source: Source) -> None:
        tokens = self._lexer.read(source.text, source.start, source.end)
        _drop_scores(tokens)
        passage: set[str] = set()
        heading: Set[str] | None = None
        for _, parts in groupby(_rows(source, split(tokens)), key=lambda part: part[0]):
            line: set[str] = set()
            for number, words, cells in parts:
                read = sentence(words, number)
                if not read.clauses or (source.role == "user" and words[-1].text == "?"):
                    continue
                if heading is None:
                    heading = read.terms if cells is None else _NOTHING
                line |= read.terms
                self.statements.append(Statement(read, source, len(self.statements), heading, line, passage, cells))
            passage |= line
        self.terms |= passage


def _rows(source: Source, parts: list[tuple[int, list[Token]]]) -> Iterator[tuple[int, list[Token], list[Cell] | None]]:
    """The passage's sentences, with each row of a table kept whole."""
    if not parts or parts[-1][0] == 0:
        yield from [(number, words, None) for number, words in parts]
        return
    grouped = [list(group) for _, group in groupby(parts, key=lambda part: part[0])]
    lines = [[token for _, words in group for token in words] for group in grouped]
    text = source.text[source.start : source.end]
    mark = divider(lines) if "|" in text or "\t" in text or len(lines) > 2 else ""
    table = read_table(lines, mark) if mark else [None] * len(lines)
    for group, line, cells in zip(grouped, lines, table, strict=True):
        if cells is None:
            yield from [(number, words, None) for number, words in group]
        else:
            yield group[0][0], line, cells


def _drop_scores(tokens: list[Token]) -> None:
    """A retriever's score says nothing about the world."""
    for place, token in enumerate(tokens):
        if "metadata" in token.tags:
            after = next((later for later in tokens[place + 1 : place + 4] if later.kind != "mark"), token)
            value = after.value
            if value and value.kind == "number" and not value.unit and 0 < value.amount < 1:
                after.kind, after.stem, after.value = "mark", "", None


def _facts(statement: Statement, names: bool) -> Iterator[Fact]:
    if statement.cells is not None:
        for cell in statement.cells:
            words = [token for token in cell.tokens if token.kind != "mark"]
            for first, after in _runs(words, names):
                label = cell.column | cell.row
                yield Fact(words[first:after], words[first].value, label, terms_of(words), statement, cell=cell)
        return
    for clause in statement.sentence.clauses:
        words = clause.tokens
        for first, after in _runs(words, names):
            replaced = _is_replaced(clause, first, after, statement)
            yield Fact(
                words[first:after], words[first].value, _label(words, first, after), clause.terms, statement, replaced
            )


def _runs(words: list[Token], names: bool) -> Iterator[tuple[int, int]]:
    """Where the values stand, or else the runs of capitalised words and the handles."""
    if not names:
        yield from [(place, place + 1) for place, word in enumerate(words) if word.value]
        return
    first = None
    for place, word in enumerate(words):
        named = word.kind == "word" and bool(word.stem) and word.capital and "role" not in word.tags
        if first is not None and not ((named or "joined" in word.tags) and word.start - words[place - 1].end <= 1):
            yield first, place
            first = None
        after_by = place > 0 and words[place - 1].text == "by" and word.kind == "word" and bool(word.stem)
        if first is None and (named or after_by):
            first = place
    if first is not None:
        yield first, len(words)


def _label(words: list[Token], first: int, after: int) -> set[str]:
    """The nouns after a value, and the words before it unless they belong to an earlier value."""
    label: set[str] = set()
    for word in words[after : after + _LABEL_WORDS]:
        if word.value or not (word.stem or word.text == "of"):
            break
        label.add(word.stem)
    lead: list[str] = []
    for word in reversed(words[max(first - _LABEL_WORDS - 2, 0) : first]):
        if word.value:
            if word.value.kind == "number" and lead and not word.value.unit:
                lead.pop()
            break
        if word.stem:
            lead.append(word.stem)
        elif lead:
            break
    return label.union(lead)


def _is_replaced(clause: Clause, first: int, after: int, statement: Statement) -> bool:
    before = [word.text for word in clause.tokens[max(first - 3, 0) : first]]
    if any("former" in word.tags for word in clause.tokens[max(first - 4, 0) : first]):
        return True
    if before[-1:] == ["not"] or before[-2:] in (
        ["instead", "of"],
        ["rather", "than"],
        ["up", "from"],
        ["down", "from"],
    ):
        return True
    return "from" in before[-2:] and statement.has("change")
