"""Read the context into statements, and statements into facts: a value with the words that say what it is."""

from collections.abc import Iterator, Set
from functools import cached_property
from itertools import groupby, pairwise, takewhile

import msgspec

from ..record import Span
from .lexer import Lexer
from .prompt import Source
from .sentences import Clause, Sentence, sentence, split, terms_of
from .tables import Cell, divider, read_table, with_bars
from .tokens import Token
from .values import Value

_LABEL_WORDS = 3
_DATE_REACH = 6
_SUBJECT_TOKENS = 14
_MAX_MENTIONS = 8
_TAG_TOKENS = 24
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
        tokens = (self.opening or self.sentence).tokens[:_SUBJECT_TOKENS]
        return {
            token.stem
            for place, token in enumerate(tokens)
            if (token.value and token.value.kind == "id") or _is_numbering(tokens, place) or _is_proper(tokens, place)
        }

    @property
    def announces_change(self) -> bool:
        """Whether it has a word of change, or stands under a heading such as "Correction:"."""
        heading = self.opening.tokens[:2] if self.opening else ()
        return self.has("change") or any("change" in token.tags for token in heading)

    @property
    def list_size(self) -> int:
        """How many items a list of commas and "and" holds, counted after the last colon."""
        marks = [token.text for token in self.sentence.tokens]
        if ":" in marks:
            marks = marks[len(marks) - marks[::-1].index(":") :]
        return 1 + ("and" in marks) + sum([mark in (",", ";") and after != "and" for mark, after in pairwise(marks)])

    @property
    def opens_with_pronoun(self) -> bool:
        return "subject" in self.sentence.clauses[0].tokens[0].tags

    def has(self, tag: str) -> bool:
        return tag in self.sentence.tags


class Fact(msgspec.Struct, gc=False):
    """A value, or a name where `value` is None. `label` holds the words set right beside it."""

    tokens: list[Token]
    value: Value | None
    label: Set[str]
    clause: Set[str]
    statement: Statement
    replaced: bool = False  # the 30 of "raised from 30 to 90"
    numbers: str = ""  # "room", where the value is the 4 of "room 4" and no quantity
    doubtful: bool = False  # a line's time stamp, or a word that may have its capital only from opening a sentence
    cell: Cell | None = None
    counts: str = ""  # the plural noun after a number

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
        self._longest_line = 0
        for source in sources:
            if source.supports:
                self._add(source)
        self.has_attachment = any(source.role == "attachment" for source in sources)
        # Running prose at length is where word matching misleads most.
        self.is_essay = self._longest_line > lexer.book.limits.long_passage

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
        found: list[Fact] = []
        for statement in holding.values():
            facts = list(_facts(statement, names=False))
            if statement.has("respectively"):
                _respectively(facts)
            found += facts
        return found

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

    def full_name(self, stem: str) -> set[str] | None:
        """The words of the one name that `stem` is part of, so that "Marisol" also finds "Etxeberria"."""
        names: list[set[str]] = []
        for statement in [each for each in self.statements if stem in each.sentence.terms][:_MAX_MENTIONS]:
            tokens = statement.sentence.tokens
            for place in [place for place, token in enumerate(tokens) if token.stem == stem][:2]:
                if not tokens[place].capital and "joined" not in tokens[place].tags:
                    return None
                if _is_proper(tokens, place):
                    beside = [
                        tokens[at] for at in (place - 1, place + 1) if 0 <= at < len(tokens) and _is_proper(tokens, at)
                    ]
                    names.append({stem, *[token.stem for token in beside]})
        if not names:
            return None
        # A word shared with another name, as a family's is, would find the wrong person.
        longest = max(names, key=len)
        return {part for part in longest if part == stem or (len(longest) == 2 and self._is_only_with(part, longest))}

    def _is_only_with(self, stem: str, name: set[str]) -> bool:
        for statement in [each for each in self.statements if stem in each.sentence.terms][:_MAX_MENTIONS]:
            tokens = statement.sentence.tokens
            for before, after in pairwise(tokens):
                if stem in (before.stem, after.stem):
                    own, other = (before, after) if before.stem == stem else (after, before)
                    if not own.capital or (
                        other.capital and other.stem and other.stem not in name and "title" not in other.tags
                    ):
                        return False
        return True

    def _add(self, source: Source) -> None:
        text = source.text[source.start : source.end]
        if "\n" in text:
            text = with_bars(text)
        tokens = self._lexer.read(text, source.start)
        _drop_metadata(tokens)
        title: Set[str] = _NOTHING
        for section in _sections(text, tokens):
            first = len(self.statements)
            self._add_section(source, text, section, title)
            if len(self.statements) == first + 1 and section[0].text == "#":
                title = self.statements[first].passage

    def _add_section(self, source: Source, text: str, tokens: list[Token], title: Set[str]) -> None:
        passage = set(title)
        opening: Sentence | None = None
        heading: Set[str] | None = None
        for _, parts in groupby(_rows(text, split(tokens)), key=lambda part: part[0]):
            line: set[str] = set()
            for number, words, cells in parts:
                read = sentence(words, number)
                if not read.clauses or (source.role == "user" and words[-1].text == "?"):
                    continue
                if heading is None:
                    opening, heading = (read, read.terms) if cells is None else (None, _NOTHING)
                line |= read.terms
                self.statements.append(
                    Statement(read, source, len(self.statements), opening, heading, line, passage, cells)
                )
            passage |= line
            self._longest_line = max(self._longest_line, len(line))
        self.terms |= passage


def _rows(text: str, parts: list[tuple[int, list[Token]]]) -> Iterator[tuple[int, list[Token], list[Cell] | None]]:
    """The passage's sentences, with each row of a table kept whole."""
    if not parts or parts[-1][0] == 0:
        yield from [(number, words, None) for number, words in parts]
        return
    grouped = [list(group) for _, group in groupby(parts, key=lambda part: part[0])]
    lines = [[token for _, words in group for token in words] for group in grouped]
    mark = divider(lines) if "|" in text or "\t" in text else ""
    table = read_table(lines, mark) if mark else [None] * len(lines)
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
            is_score = 0 < value.amount < 1 and any("metadata" in key.tags for key in tokens[max(place - 3, 0) : place])
            if in_tag or is_score:
                token.kind, token.stem, token.value = "mark", "", None


def _is_tag(tokens: list[Token]) -> bool:
    inside = [token for token in takewhile(lambda token: token.text != "]", tokens) if token.kind != "mark"]
    keyed = any(not token.tags.isdisjoint(("metadata", "cited")) for token in inside)
    return keyed or (len(inside) == 1 and len(tokens) > 2 and tokens[2].kind != "mark")


def _facts(statement: Statement, names: bool) -> Iterator[Fact]:
    for cell in statement.cells or ():
        words = [token for token in cell.tokens if token.kind != "mark"]
        terms, label = terms_of(words), cell.column | cell.row
        for first, after in _runs(words, names):
            yield Fact(words[first:after], words[first].value, label, terms, statement, cell=cell)
    counted = ""
    for clause in statement.sentence.clauses if statement.cells is None else ():
        words = clause.tokens
        for first, after in _runs(words, names):
            fact = Fact(
                words[first:after],
                words[first].value,
                _label(words, first, after),
                _with_subject(clause, statement),
                statement,
            )
            follower = words[after] if after < len(words) and words[after].start <= words[after - 1].end + 1 else None
            opens = words[first] is statement.sentence.clauses[0].tokens[0] and after == first + 1
            fact.replaced = _is_replaced(clause, first, statement)
            if fact.value is None:
                describes = follower is not None and bool(follower.stem) and not _is_verb(follower)  # "Ferry log"
                if opens and describes:
                    continue
                fact.doubtful = (
                    opens
                    or (first > 0 and words[first - 1].text in ("at", "in", "on"))
                    or (describes and words[first - 1].text == "the")
                )
            elif fact.value.kind == "number":
                fact.numbers = words[first - 1].stem if _is_numbering(words, first) else ""
                fact.counts = follower.stem if follower and follower.text.endswith("s") and not fact.value.unit else ""
                if follower and follower.stem and not _is_verb(follower):
                    counted = follower.stem
                elif counted and not fact.value.unit and not fact.numbers and not fact.value.is_year:
                    fact.label = {*fact.label, counted}  # "12,600 fry were moved and 340 were lost"
            else:
                fact.doubtful = fact.value.kind != "id" and _is_stamp(words[first], statement)
            yield fact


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
    """The nouns after a value, the words before it unless they belong to an earlier value, and its date."""
    label: set[str] = set()
    for word in words[after : after + _LABEL_WORDS]:
        if word.value or not (word.stem or word.text == "of"):
            break
        label.add(word.stem)
    for word in words[after : after + _DATE_REACH]:
        if word.value:
            label.update(word.value.terms if word.value.is_year or word.value.kind in ("date", "weekday") else ())
            break
    lead: list[str] = []
    for word in reversed(words[max(first - _LABEL_WORDS - 2, 0) : first]):
        if word.value:
            if word.value.is_year or word.value.kind == "date":
                lead += word.value.terms if len(label) < 2 else ()
            elif word.value.kind == "number" and lead and not word.value.unit:
                lead.pop()
            break
        if word.stem:
            lead.append(word.stem)
        elif lead:
            break
    return label.union(lead)


def _is_replaced(clause: Clause, first: int, statement: Statement) -> bool:
    before = clause.tokens[max(first - 4, 0) : first]
    texts = [word.text for word in before if word.text != "the"]
    if any("former" in word.tags for word in before) or texts[-1:] == ["not"]:
        return True
    later = (
        [word.text for word in statement.sentence.tokens if word.start > clause.tokens[first].start][:7]
        if statement.has("change")
        else []
    )
    if ("replaced" in later or "superseded" in later) and ("by" in later or "with" in later):
        return True
    if (
        statement.has("change")
        and "going" in [word.text for word in clause.tokens[max(first - 7, 0) : first]]
        and clause is not statement.sentence.clauses[-1]
    ):
        return True
    if texts[-2:] in (["instead", "of"], ["rather", "than"], ["up", "from"], ["down", "from"]):
        return True
    if texts[-1:] in (["for"], ["on"], ["at"]) and "was" in texts and not any("change" in word.tags for word in before):
        return statement.has("change")
    return ("from" in texts[-2:] or texts == ["was"]) and statement.has("change")


def _is_numbering(tokens: list[Token], place: int) -> bool:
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


def _is_proper(tokens: list[Token], place: int) -> bool:
    """Whether a word has a capital that its place in the sentence does not explain."""
    token = tokens[place]
    if not token.capital or not token.stem or not token.tags.isdisjoint(("title", "role", "upper_case", "record")):
        return False
    if place + 1 < len(tokens) and tokens[place + 1].capital and tokens[place + 1].stem:
        return True
    return place > 0 and (tokens[place - 1].kind != "mark" or tokens[place - 1].text in (",", "."))


def _respectively(facts: list[Fact]) -> None:
    """Pair values with dates by their order, in "was 5, 6 and 7 in 2019, 2018 and 2017, respectively"."""
    dated = [fact.value for fact in facts if fact.value and (fact.value.is_year or fact.value.kind == "date")]
    figures = [
        fact
        for fact in facts
        if fact.value and fact.value.kind == "number" and not fact.value.is_year and not fact.value.vague
    ]
    if len(dated) > 1 and len(figures) % len(dated) == 0:
        every = {term for value in dated for term in value.terms}
        words = facts[0].statement.sentence.terms - every
        for place, fact in enumerate(figures):
            fact.label, fact.clause = set(dated[place % len(dated)].terms), words


def _is_verb(word: Token) -> bool:
    return word.text.endswith("ed") or "verb" in word.tags or "past" in word.tags


def _with_subject(clause: Clause, statement: Statement) -> Set[str]:
    """A clause's terms, with the sentence's subject where the clause has none: "... and was moved to room 4"."""
    opening = statement.sentence.clauses[0]
    lead = [word for word in clause.tokens[:2] if word.text not in ("and", "but")]
    if clause is opening or clause.tokens[0].text not in ("and", "but") or not lead:
        return clause.terms
    if not (_is_verb(lead[0]) or "auxiliary" in lead[0].tags or lead[0].text in ("it", "he", "she", "they", "now")):
        return clause.terms
    subject = takewhile(
        lambda word: not _is_verb(word) and "auxiliary" not in word.tags, opening.tokens[:_SUBJECT_TOKENS]
    )
    return clause.terms.union([word.stem for word in subject if word.kind == "word" and word.stem])


def _is_stamp(token: Token, statement: Statement) -> bool:
    """Whether a time only dates its line: "[21:40] mei:" or "control 05:48:"."""
    opening = statement.sentence.tokens[:4]
    return (
        any(own is token and after.text in ("]", ":") for own, after in pairwise(opening))
        and token.value is not None
        and token.value.kind == "time"
    )
