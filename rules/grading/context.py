"""The whole context, indexed: its statements, terms, values and names."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

from .facts import Fact, names_in, values_in
from .lexer import Lexer
from .prompt import Source
from .statements import Statement, add_statements, is_proper
from .tokens import Token
from .values import Value

_MAX_MENTIONS = 8
_MAX_LOOKALIKES = 50


class Record:
    """All that the model was shown and may rely on."""

    def __init__(self, sources: list[Source], lexer: Lexer) -> None:
        self.sources = sources
        self.statements: list[Statement] = []
        self._facts: dict[int, list[Fact]] = {}
        for source in sources:
            if source.supports:
                add_statements(source, lexer, self.statements)
        self.terms = set[str]().union(*[each.sentence.terms for each in self.statements])
        self.has_attachment = any(source.role == "attachment" for source in sources)
        # Running prose at length is where word matching misleads most.
        self.is_essay = max([len(each.line) for each in self.statements], default=0) > lexer.book.limits.long_passage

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
        return self.facts_near(lambda _: True)

    def facts_near(self, is_wanted: Callable[[Value], bool]) -> list[Fact]:
        """The facts of each statement that holds a wanted value. Most questions need only a few."""
        holding = {statement.order: statement for value, _, statement in self.values if is_wanted(value)}
        for order in holding.keys() - self._facts.keys():
            self._facts[order] = values_in(holding[order])
        return [fact for order in holding for fact in self._facts[order]]

    @cached_property
    def names(self) -> list[Fact]:
        return [fact for statement in self.statements for fact in names_in(statement)]

    @cached_property
    def has_shares(self) -> bool:
        """Whether a bare figure in it may be a percentage."""
        marked = any("%" in source.text or "{" in source.text or "=" in source.text for source in self.sources)
        named = not self.terms.isdisjoint(("percent", "percentag", "pct", "rate", "100"))
        named = named or any(value.dimension == "percent" for value, _, _ in self.values)
        return marked or named or any(each.cells for each in self.statements)

    @cached_property
    def prefixes(self) -> dict[str, list[str]]:
        """Words by their first letters, to match "temp" with "temperature"."""
        found: dict[str, list[str]] = {}
        for term in self.terms:
            found.setdefault(term[:3], []).append(term)
        return found

    def forms_of(self, stem: str) -> list[str]:
        """The record's stems that are the same word, left apart by the stemmer: "auth" and "authoris"."""
        alike = self.prefixes.get(stem[:3], ())
        if len(stem) > 4 and stem[:3] in alike and self._is_key_part(stem[:3]):  # val_acc
            return [stem[:3]]
        return [other for other in alike if _is_form_of(stem, other)] if len(alike) <= _MAX_LOOKALIKES else []

    def full_name(self, stem: str) -> set[str] | None:
        """The words of the one name that `stem` is part of, so that "Marisol" also finds "Etxeberria"."""
        names: list[set[str]] = []
        for statement in [each for each in self.statements if stem in each.sentence.terms][:_MAX_MENTIONS]:
            tokens = statement.sentence.tokens
            for place in [place for place, token in enumerate(tokens) if token.stem == stem][:2]:
                if not tokens[place].capital and "joined" not in tokens[place].tags:
                    return None
                if is_proper(tokens, place):
                    beside = [
                        tokens[at] for at in (place - 1, place + 1) if 0 <= at < len(tokens) and is_proper(tokens, at)
                    ]
                    names.append({stem, *[token.stem for token in beside]})
        if not names:
            return None
        # A word shared with another name, as a family's is, would find the wrong person.
        longest = max(names, key=len)
        return {part for part in longest if part == stem or (len(longest) == 2 and self._is_only_with(part, longest))}

    def _is_key_part(self, stem: str) -> bool:
        mentions = [each.sentence.tokens for each in self.statements if stem in each.sentence.terms][:_MAX_MENTIONS]
        return any(
            stem in (token.stem, after.stem) and "joined" in after.tags
            for tokens in mentions
            for token, after in pairwise(tokens)
        )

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


def _is_form_of(one: str, other: str) -> bool:
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    return len(short) >= 4 and long.startswith(short[: max(len(short) - 1, 5)]) and long.isalpha()
