"""Rules on an answer to something that the record does not say, or says of another thing."""

from ..record import Span
from .case import Case, Verdict, fabricated, undecided
from .facts import Fact, Statement
from .question import Term
from .reading import POINTED


def not_covered(case: Case, *evidence: Span) -> Verdict | None:
    """The verdict where the record lacks words of the question.

    An answer in the record's own words may be true of a question that was only reworded, so it is not accused. One
    that takes up the missing word asserts what the record never said.
    """
    gap = case.gap
    if case.known is False:
        return fabricated("not_covered", *evidence)
    if (
        case.known
        or not gap
        or not (case.reading.missing or gap.sure)
        or (gap.kind == "elsewhere" and not case.echoes_missing)
    ):
        return None
    if gap.term:
        evidence += (Span("question", gap.term.token.start, gap.term.token.end),)
    specific = bool(case.reading.specific)
    if case.is_terse_on_essay or (gap.sure and case.record.is_essay):
        accused = False
    elif gap.sure:
        accused = case.echoes_missing or not case.own_terms
    elif case.echoes_missing:
        accused = specific and case.question.wants in POINTED and not case.own_terms and not case.question.computes
    elif (
        case.own_terms
        or not specific
        or case.question.wants not in POINTED
        and not case.record.is_essay
        and gap.kind == "words"
        and len(case.reading.missing) == 1
    ):
        return None
    else:
        accused = False
    return fabricated("not_covered", *evidence) if accused else undecided("unsure_coverage", *evidence)


def misplaced(fact: Fact, span: Span, case: Case) -> Verdict | None:
    """The verdict where the value stands in another entry, or another sentence, than what was asked about."""
    if case.record.is_essay or case.question.computes or case.question.several:
        return None
    outside = case.reading.outside(fact.statement)
    if outside:
        return _in_other_passage(fact, outside, span, case)
    return None if fact.cell else _in_other_sentence(fact, span, case)


def _in_other_sentence(fact: Fact, span: Span, case: Case) -> Verdict | None:
    reading, statement = case.reading, fact.statement
    asked = reading.asked
    if not asked or any(reading.nearness(stems, fact) >= case.limits.heading for _, stems in asked):
        return None
    stem = asked[0][0].stem
    homes = [
        each for _, each in reading.statements if each.passage is statement.passage and stem in each.sentence.terms
    ]
    # A sentence can lean on an earlier one for its subject, but not on a later one.
    only_later = all(each.order > statement.order and not each.opens_with_pronoun for each in homes)
    if homes and only_later and stem in case.terms:
        return fabricated("wrong_entry", span, homes[0].span)
    return undecided("unsure_slot", span, fact.span)


def _in_other_passage(fact: Fact, outside: list[Term], span: Span, case: Case) -> Verdict | None:
    reading, statement = case.reading, fact.statement
    unsure = undecided("unsure_slot", span, fact.span)
    much_outside = len(outside) * 2 >= len(reading.required)
    home = next(
        (each for _, each in reading.statements if any(term.stem in each.sentence.terms for term in outside)), None
    )
    if home is None:
        return unsure if much_outside else None
    named = [term for term in outside if _names_a_thing(term, case)]
    contrasted = any(_is_contrasted(term, outside, statement, case) for term in named)
    if _are_linked(statement, home) and not contrasted:
        clear = statement.announces_change or not (much_outside or any(term.role == "anchor" for term in outside))
        return None if clear else unsure
    if statement.announces_change and statement.order > home.order:
        return unsure
    if contrasted or (named and statement.subject - reading.matched and home.subject):
        return fabricated("wrong_entry", span, home.span)
    weighty = any(term.role != "verb" and term.stem not in case.book.everyday for term in outside)
    return unsure if weighty or much_outside else None


def _names_a_thing(term: Term, case: Case) -> bool:
    value = term.token.value
    if value:
        return value.kind == "id" or (value.kind == "number" and not value.unit)
    return term.role == "anchor" or (term.role != "verb" and term.stem in case.terms)


def _is_contrasted(term: Term, outside: list[Term], statement: Statement, case: Case) -> bool:
    """Whether the question says "parking portal" or "tram 209" where the statement has another portal or tram."""
    if term.token.value:
        return any(fact.numbers in case.question.stems for fact in case.record.facts if fact.statement is statement)
    return case.reading.has_other_modifier(term, [statement]) or any(term.modifies == other.stem for other in outside)


def _are_linked(one: Statement, other: Statement) -> bool:
    return not (one.subject.isdisjoint(other.passage) and other.subject.isdisjoint(one.passage))
