"""What every rule is given, and what it gives back."""

from functools import cached_property
from typing import NamedTuple

from ..record import Label, Span
from .answerability import Gap
from .claims import Claim
from .echoes import MAX_CLAUSES, Echo, echo
from .reading import Reading
from .rereading import reread
from .tokens import Token
from .values import Value, same

_MAX_REREAD = 24


class Verdict(NamedTuple):
    label: Label
    rule: str
    evidence: tuple[Span, ...] = ()


class Said(NamedTuple):
    """A value in the answer."""

    value: Value
    token: Token
    claim: Claim


def undecided(rule: str, *evidence: Span) -> Verdict:
    return Verdict("JUDGE", rule, evidence)


def fabricated(rule: str, *evidence: Span) -> Verdict:
    return Verdict("FABRICATED", rule, evidence)


def correct(rule: str, *evidence: Span) -> Verdict:
    return Verdict("CORRECT", rule, evidence)


class Case:
    """An answer's claims beside the reading of its prompt. `known` is the producer's word on answerability."""

    def __init__(self, reading: Reading, gap: Gap | None, answer: str, claims: list[Claim], known: bool | None) -> None:
        self.reading, self.gap, self.answer, self.claims, self.known = reading, gap, answer, claims, known
        self.question, self.record, self.book = reading.question, reading.record, reading.book
        self.limits = reading.book.limits
        for claim in claims[:_MAX_REREAD]:
            claim.kind = reread(claim, claims, reading)
        self.assertions = [claim for claim in claims if claim.kind == "assertion"]
        self.abstentions = [claim for claim in claims if claim.kind == "abstention"]
        self.is_long = sum([len(claim.words) for claim in claims]) > self.limits.long_answer

    @cached_property
    def said(self) -> list[Said]:
        """The values asserted, less those that cite a passage by its id."""
        return [
            Said(word.value, word, claim)
            for claim in self.assertions
            for word in claim.words
            if word.value and not self.cites(word)
        ]

    @cached_property
    def fresh(self) -> list[Said]:
        """The values asserted that the question did not supply."""
        return [said for said in self.said if not self.in_question(said.value)]

    @cached_property
    def is_terse_on_essay(self) -> bool:
        """A bare span of running prose gives no sign of which question it answers."""
        if not self.record.is_essay:
            return False
        words = [word for claim in self.assertions for word in claim.words]
        ends_sentence = self.answer.rstrip(" *\n")[-1:] in ".!"
        return self.is_long or not ends_sentence or sum([word.stem in self.question.stems for word in words]) == 0

    @property
    def is_bare(self) -> bool:
        """Whether it is a phrase with no full stop and no word of the question."""
        return self.answer.rstrip(" *\n")[-1:] not in ".!" and self.terms.isdisjoint(self.question.stems)

    @cached_property
    def is_chat(self) -> bool:
        """Whether nothing was asked of the record, and the answer takes nothing from it."""
        question = self.question
        firm = [
            said for said in self.fresh if not (said.value.vague or said.value.spelled or said.value.kind == "weekday")
        ]
        if self.known is not None or self.is_long or (firm and (self.reading.required or question.form != "chat")):
            return False
        borrowed = max([len(self.borrowed(claim) - self.book.everyday) for claim in self.assertions], default=0)
        if question.form == "chat":
            decides = any(not claim.cues.keys().isdisjoint(("condition", "no", "yes")) for claim in self.assertions)
            if (
                decides
                and (
                    len(self.reading.required) > 1
                    or not self.terms.isdisjoint(self.reading.matched - self.book.everyday)
                )
                and "small_talk" not in question.cues
            ):
                return False
            return (
                borrowed == 0
                or (borrowed == 1 and "modal" not in question.cues)
                or (
                    borrowed == 2
                    and not self.reading.required
                    and sum([len(self.novel(claim)) for claim in self.assertions]) > 2
                )
            )
        aimed = "addressed" in question.cues and "polite_request" not in question.cues
        aimed = aimed and question.wants in ("any", "prose", "name", "place")
        return (
            aimed
            and borrowed == 0
            and len(self.reading.required) <= 1
            and bool(self.record.statements)
            and not self.fresh
            and not any("rule" in claim.cues for claim in self.assertions)
        )

    @cached_property
    def terms(self) -> set[str]:
        return set[str]().union(*[claim.read.terms for claim in self.assertions])

    @cached_property
    def value_terms(self) -> set[str]:
        return {term for said in self.fresh for term in said.value.terms}

    @cached_property
    def own_terms(self) -> set[str]:
        """The words that the answer takes from the record and not from the question, less names and values."""
        words = [word for claim in self.assertions for word in claim.words if word.kind == "word" and not word.capital]
        return ({word.stem for word in words if "light" not in word.tags} & self.record.terms) - self.question.stems

    @cached_property
    def echoes_missing(self) -> bool:
        """Whether the answer asserts a word of the question that the record lacks."""
        missing = {term.stem for term in self.reading.missing if term.role != "anchor" or self.question.form == "open"}
        return any(not missing.isdisjoint(claim.read.terms) for claim in self.assertions)

    @cached_property
    def echoes(self) -> list[Echo]:
        found: list[Echo] = []
        for claim in self.assertions[:MAX_CLAUSES]:
            novel = self.novel(claim)
            found += [
                echo(claim, clause, novel, self.record) for clause in claim.read.clauses[: MAX_CLAUSES - len(found)]
            ]
        return found

    @cached_property
    def passage_ids(self) -> dict[str, int]:
        return {source.id.casefold(): place for place, source in enumerate(self.record.sources) if len(source.id) > 1}

    def cites(self, word: Token) -> bool:
        """Whether the word only points at a passage: by its id, or as in "chunk 12"."""
        if word.value is None:
            return False
        if word.value.kind == "id":
            return word.text in self.passage_ids
        before = self.answer[max(word.start - 12, 0) : word.start].lower()
        return word.text.isdigit() and before.rstrip(" #").rpartition(" ")[2].strip("[(") in self.book.words["cited"]

    def in_question(self, value: Value) -> bool:
        return any(same(value, given, self.limits) for given in self.question.values[:16])

    def novel(self, claim: Claim) -> list[Token]:
        """The words of a claim that neither the record nor the question has, in any form."""
        terms, asked = self.record.terms, self.question.stems
        return [
            word
            for word in claim.words
            if word.kind == "word"
            and word.stem
            and word.stem not in terms
            and word.stem not in asked
            and word.tags.isdisjoint(("light", "social", "record", "telling", "negation", "adverb"))
            and not self.is_on_record(word.stem)
        ]

    def is_on_record(self, stem: str) -> bool:
        """Whether the record has the word, another form of it, or one that means much the same."""
        terms = self.record.terms
        return (
            stem in terms or not terms.isdisjoint(self.book.related.get(stem, ())) or bool(self.record.forms_of(stem))
        )

    def borrowed(self, *claims: Claim) -> set[str]:
        """The terms that claims take from the record and not from the question."""
        return {term for claim in claims for term in claim.read.terms & self.record.terms} - self.question.stems
