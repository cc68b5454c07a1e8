"""Match the question against the record: which fact it asks for, and what the record lacks."""

from collections.abc import Set
from functools import cached_property
from itertools import pairwise

from msgspec.structs import replace

from .context import Record
from .facts import Fact
from .question import Question, Term, Wanted
from .rulebook import Rulebook
from .statements import Statement
from .values import Value, same

Ranked = list[tuple[float, Fact]]
TYPED: tuple[Wanted, ...] = ("count", "amount", "money", "duration", "date", "time", "when", "id")
POINTED: tuple[Wanted, ...] = ("date", "time", "when", "name", "count", "id")
_WEIGHTS = {"anchor": 1.3, "head": 1.3, "noun": 1.0, "verb": 1.0, "light": 0.6}
_PART_OF_NAME = 0.2
_SHORTEST_LIST = 3


def fits(value: Value, wants: Wanted) -> bool:
    """Whether a value is of the type that the question wants."""
    kind = value.kind
    if kind == "number":
        if value.ordinal:
            return wants in ("date", "when", "any")
        dimension = value.dimension
        if wants == "money":
            return dimension in ("", "money", "percent", "unsure")
        if wants == "duration":
            return dimension in ("", "duration", "length", "unsure")
        if wants in ("date", "when"):
            return value.is_year or (wants == "when" and dimension == "duration")
        return wants in ("count", "amount", "any") or (
            wants in ("id", "place") and dimension in ("", "unsure", "temperature")
        )
    if kind == "id":
        return wants in ("id", "any", "source", "place")
    return wants in ("when", "any", "time" if kind == "time" else "date")


class Reading:
    """One question read against one record. It never sees the answer.

    `found` holds each term that the record has, with its weight and the record's words for it; `required` is the same
    less the light words, and `asked` less the anchors too. `specific` is what is `missing`, less everyday words.
    """

    def __init__(self, question: Question, record: Record, book: Rulebook) -> None:
        self.question, self.record, self.book = question, record, book
        self.found: list[tuple[Term, float, Set[str]]] = []
        self.missing: list[Term] = []
        for term in question.terms:
            if term.stem in record.terms and not self._is_only_undone(term):
                self.found.append(self._as_recorded(term))
            elif others := self._other_spellings(term):
                self.found.append((term, _WEIGHTS[term.role] * book.limits.related, others))
            elif term.role != "light":
                self.missing.append(term)
            elif term.modifies and self._has_other_rank(term):
                self.missing.append(replace(term, role="anchor"))
        self.required = [(term, stems) for term, _, stems in self.found if term.role != "light"]
        self.asked = [(term, stems) for term, stems in self.required if term.role != "anchor"]
        self._named = {term.stem for term, _ in self.required if term.role == "anchor" and not term.token.value}
        self.specific = [term for term in self.missing if term.stem not in book.everyday]
        self.matched = set[str]().union(*[stems for _, _, stems in self.found])

    @cached_property
    def candidates(self) -> Ranked:
        """The facts of the wanted type, best first, less those that the question itself gives."""
        if self.question.wants == "name":
            return self.names
        facts = self.record.facts_near(lambda value: fits(value, self.question.wants))
        return self.ranked([fact for fact in facts if self._could_answer(fact)])

    @cached_property
    def names(self) -> Ranked:
        return self.ranked([fact for fact in self.record.names if self._could_answer(fact)])

    @cached_property
    def statements(self) -> list[tuple[float, Statement]]:
        """The statements that share words with the question, best first."""
        near = [statement for statement in self.record.statements if not self.matched.isdisjoint(statement.passage)]
        scored = [(sum([weight * self.reach(stems, each) for _, weight, stems in self.found]), each) for each in near]
        return sorted(scored, key=lambda pair: -pair[0])

    @cached_property
    def has_list(self) -> bool:
        """Whether the statement nearest the question lists things that could be counted."""
        return any(
            each.list_size >= _SHORTEST_LIST and not any(token.value for token in each.sentence.tokens[-6:])
            for _, each in self.statements[:1]
        )

    def ranked(self, facts: list[Fact]) -> Ranked:
        return sorted([(self.score(fact), fact) for fact in facts], key=lambda pair: -pair[0])

    def score(self, fact: Fact) -> float:
        if self.matched.isdisjoint(fact.statement.passage):
            return 0.0
        score = sum([weight * self.nearness(stems, fact) for _, weight, stems in self.found])
        if fact.cell:
            score -= self.book.limits.spare_label_word * min(len(fact.cell.row - self.question.stems), 4)
        return score

    def nearness(self, stems: Set[str], fact: Fact) -> float:
        """How tightly a word is tied to a fact: by the narrowest scope that holds both."""
        limits = self.book.limits
        if not stems.isdisjoint(fact.label):
            return limits.label
        if not stems.isdisjoint(fact.clause):
            return limits.clause
        if fact.cell:
            if not stems.isdisjoint(fact.statement.sentence.terms):
                return limits.clause
            if not stems.isdisjoint(fact.cell.section):
                return limits.sentence
        return self.reach(stems, fact.statement)

    def reach(self, stems: Set[str], statement: Statement) -> float:
        limits = self.book.limits
        if stems.isdisjoint(statement.passage):
            return 0.0
        if not stems.isdisjoint(statement.sentence.terms):
            return limits.sentence
        if self._stands_alone(statement):
            return limits.aside
        if not stems.isdisjoint(statement.heading):
            return limits.heading
        return limits.passage if stems.isdisjoint(statement.line) else limits.line

    def _stands_alone(self, statement: Statement) -> bool:
        """A sentence that names its subject anew leans on no other."""
        return (
            bool(self._named)
            and self._named <= statement.sentence.terms
            and self._named <= statement.heading
            and statement.sentence is not statement.opening
        )

    def outside(self, statement: Statement) -> list[Term]:
        """The question's terms that the record has, but not in this statement's passage."""
        return [term for term, stems in self.required if stems.isdisjoint(statement.passage)]

    def has_other_modifier(self, term: Term, statements: list[Statement]) -> bool:
        """Whether the noun that `term` modifies stands there with another word before it."""
        return any(
            token.stem == term.modifies
            and before.kind == "word"
            and before.stem
            and before.stem not in self.question.stems
            for statement in statements
            if term.modifies in statement.sentence.terms
            for before, token in pairwise(statement.sentence.tokens)
        )

    def _has_other_rank(self, term: Term) -> bool:
        """Whether it asks of the first printing, and the record has the second."""
        return any(
            noun.stem == term.modifies and rank.value is not None and rank.value.ordinal
            for each in self.record.statements
            if term.modifies in each.sentence.terms
            for rank, noun in pairwise(each.sentence.tokens)
        )

    def _is_only_undone(self, term: Term) -> bool:
        """Asked how many were sold, whether the record speaks only of the unsold."""
        if self.question.wants != "count" or term.role != "verb" or "denial" in term.token.tags:
            return False
        mentions = [each for each in self.record.statements if term.stem in each.sentence.terms][:8]
        return all(
            "denial" in token.tags for each in mentions for token in each.sentence.tokens if token.stem == term.stem
        )

    def _as_recorded(self, term: Term) -> tuple[Term, float, Set[str]]:
        """The record shows which words are names, however the question spells them, and which belong to a name."""
        if term.token.kind == "word" and term.role != "head":
            if full_name := self.record.full_name(term.stem):
                return replace(term, role="anchor"), _WEIGHTS["anchor"], full_name
            last = self.found[-1][0] if self.found else None
            if last and last.role == "anchor" and last.modifies == term.stem and self._is_named_thing(last, term):
                return replace(term, role="anchor"), _PART_OF_NAME, {term.stem}
        return term, _WEIGHTS[term.role], {term.stem}

    def _is_named_thing(self, name: Term, noun: Term) -> bool:
        """Whether the record never has the noun but right after the name, as in "the Skerry lighthouse"."""
        mentions = [each.sentence.tokens for each in self.record.statements if noun.stem in each.sentence.terms][:8]
        after_name = all(
            before.stem == name.stem
            for tokens in mentions
            for before, token in pairwise([tokens[-1], *tokens])
            if token.stem == noun.stem
        )
        return (
            after_name
            and noun.token.tags.isdisjoint(("verb", "past", "attribute"))
            and not noun.token.text.endswith("ed")
        )

    def _could_answer(self, fact: Fact) -> bool:
        question, value = self.question, fact.value
        if value is None:
            return not any(token.stem in question.stems for token in fact.tokens)
        if not fits(value, question.wants) or (value.vague and not value.unit and self.matched.isdisjoint(fact.label)):
            return False
        if fact.numbers and question.wants not in ("id", "any", "place", "source"):
            return False
        return not any(same(given, value, self.book.limits) for given in question.values[:8])

    def _other_spellings(self, term: Term) -> set[str]:
        record, stem = self.record, term.stem
        if value := term.token.value:
            if stem != value.terms[0]:
                return set()
            return {held.terms[0] for held, _, _ in record.values if same(value, held, self.book.limits)}
        others = {other for other in self.book.related.get(stem, ()) if other in record.terms}
        if len(stem) >= 3 and not (term.role == "anchor" and term.token.capital):
            others.update(record.forms_of(stem))
        if self.question.form == "yes_no":  # "closed" answers "is it open?"
            others.update(record.terms.intersection(self.book.denials.get(stem, ())))
        if shape := self.book.shapes.get(term.token.text):
            others.update([held.terms[0] for held, token, _ in record.values if shape.fullmatch(token.text)])
        elif dimension := self.book.measures.get(term.token.text):
            others.update([held.terms[0] for held, _, _ in record.values if held.dimension in (dimension, "unsure")])
        return others
