"""Match the question against the record: which fact it asks for, and what the record lacks."""

from collections.abc import Set
from functools import cached_property

from .facts import Fact, Record, Statement
from .question import Question, Term, Wanted
from .rulebook import Rulebook
from .values import Value, same

_WEIGHTS = {"anchor": 1.3, "head": 1.3, "noun": 1.0, "verb": 1.0, "light": 0.6}
_MAX_LOOKALIKES = 50


def fits(value: Value, wants: Wanted) -> bool:
    """Whether a value is of the type that the question wants."""
    kind = value.kind
    if kind == "number":
        if value.ordinal:
            return wants in ("date", "when", "any")
        dimension = value.dimension
        if wants == "money":
            return dimension in ("", "money", "percent")
        if wants == "duration":
            return dimension in ("", "duration", "length", "unsure")
        if wants in ("date", "when"):
            return value.is_year or (wants == "when" and dimension == "duration")
        return wants in ("count", "amount", "any") or (wants == "id" and dimension in ("", "unsure", "temperature"))
    if kind == "id":
        return wants in ("id", "any", "source", "place")
    return wants in ("when", "any", "time" if kind == "time" else "date")


class Reading:
    """One question read against one record. It never sees the answer."""

    def __init__(self, question: Question, record: Record, book: Rulebook) -> None:
        self.question, self.record, self.book = question, record, book
        self.found: list[tuple[Term, float, Set[str]]] = []
        """Each term that the record has, with its weight and the record's words for it."""
        self.missing: list[Term] = []
        for term in question.terms:
            weight = _WEIGHTS[term.role]
            if term.stem in record.terms:
                self.found.append((term, weight, {term.stem}))
            elif others := self._other_spellings(term):
                self.found.append((term, weight * book.limits.related, others))
            elif term.role != "light":
                self.missing.append(term)
        self.required = [(term, stems) for term, _, stems in self.found if term.role != "light"]

    @cached_property
    def candidates(self) -> list[tuple[float, Fact]]:
        """The facts of the wanted type, best first, less those that the question itself gives."""
        wants = self.question.wants
        if wants == "name":
            facts = [fact for fact in self.record.names if not self._given(fact)]
        else:
            facts = [
                fact for fact in self.record.facts if fact.value and fits(fact.value, wants) and not self._given(fact)
            ]
        return self.ranked(facts)

    @cached_property
    def statements(self) -> list[tuple[float, Statement]]:
        """The statements that share words with the question, best first."""
        stems = set[str]().union(*[stems for _, _, stems in self.found])
        near = [statement for statement in self.record.statements if not stems.isdisjoint(statement.passage)]
        scored = [(sum([weight * self._reach(stems, each) for _, weight, stems in self.found]), each) for each in near]
        return sorted(scored, key=lambda pair: -pair[0])

    def ranked(self, facts: list[Fact]) -> list[tuple[float, Fact]]:
        return sorted([(self.score(fact), fact) for fact in facts], key=lambda pair: -pair[0])

    def score(self, fact: Fact) -> float:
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
        return self._reach(stems, fact.statement)

    def outside(self, statement: Statement) -> list[Term]:
        """The question's terms that the record has, but not in this statement's passage."""
        return [term for term, stems in self.required if stems.isdisjoint(statement.passage)]

    def _reach(self, stems: Set[str], statement: Statement) -> float:
        limits = self.book.limits
        if stems.isdisjoint(statement.passage):
            return 0.0
        if not stems.isdisjoint(statement.sentence.terms):
            return limits.sentence
        if not stems.isdisjoint(statement.heading):
            return limits.heading
        return limits.passage if stems.isdisjoint(statement.line) else limits.line

    def _given(self, fact: Fact) -> bool:
        if fact.value is None:
            return any(token.stem in self.question.stems for token in fact.tokens)
        return any(same(given, fact.value, self.book.limits) for given in self.question.values[:8])

    def _other_spellings(self, term: Term) -> set[str]:
        record, stem = self.record, term.stem
        if value := term.token.value:
            if stem != value.terms[0]:
                return set()
            return {held.terms[0] for held, _, _ in record.values if same(value, held, self.book.limits)}
        others = {other for other in self.book.related.get(stem, ()) if other in record.terms}
        if len(stem) >= 3 and not (term.role == "anchor" and term.token.capital):
            alike = record.prefixes.get(stem[:3], ())
            if len(alike) <= _MAX_LOOKALIKES:
                others.update([other for other in alike if _is_form_of(stem, other)])
        return others


def _is_form_of(one: str, other: str) -> bool:
    """ "temp" and "temperatur", "supplier" and "suppli": one word that the stemmer left as two."""
    short, long = sorted((one, other), key=len)
    return long.isalpha() and (long.startswith(short[: max(len(short) - 1, 5)]) and len(short) >= 4)
