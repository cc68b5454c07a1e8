"""Set each clause of the answer beside the statement that it follows."""

from typing import NamedTuple

from ..record import Span
from .claims import Claim, span_of
from .context import Record
from .sentences import Clause, is_negative
from .statements import Statement
from .tokens import Token

MAX_CLAUSES = 10
_NOT_CONTENT = ("light", "negation", "social", "record", "telling", "adverb")


class Echo(NamedTuple):
    """`held` are the clause's terms that the record has, and `statement` holds the most of them."""

    claim: Claim
    clause: Clause
    held: set[str]
    novel: list[Token]
    statement: Statement | None

    @property
    def span(self) -> Span:
        return span_of(self.clause.tokens[0], self.clause.tokens[-1])

    @property
    def stray(self) -> set[str]:
        """What it takes from elsewhere in the record, beyond the subject that its statement leans on."""
        if (statement := self.statement) is None:
            return set()
        return self.held - statement.sentence.terms - statement.inherited

    @property
    def is_flipped(self) -> bool:
        """Whether the part of the statement that it follows has the other polarity."""
        if self.statement is None or self.statement.has("condition") or self.claim.has("condition"):
            return False
        shares = [(len(self.held & each.terms), is_negative(each)) for each in self.statement.sentence.clauses]
        most = max(shares)[0]
        return all(negative != is_negative(self.clause) for shared, negative in shares if shared == most)


def content_words(clause: Clause) -> list[Token]:
    return [word for word in clause.tokens if word.stem and word.tags.isdisjoint(_NOT_CONTENT)]


def echo(claim: Claim, clause: Clause, novel: list[Token], record: Record) -> Echo:
    first, last = clause.tokens[0].start, clause.tokens[-1].start
    held = {word.stem for word in content_words(clause)} & record.terms
    nearest = None
    if held:
        holding = [each for each in reversed(record.statements) if not held.isdisjoint(each.sentence.terms)]
        nearest = max(holding, key=lambda each: 2 * len(held & each.sentence.terms) + len(held & each.inherited))
    return Echo(claim, clause, held, [word for word in novel if first <= word.start <= last], nearest)
