"""Rules on an answer to something that the record does not say, or says of another thing."""

from collections.abc import Set

from ..record import Span
from .answerability import Gap
from .case import Case, Verdict, fabricated, undecided
from .facts import Fact
from .question import Term
from .reading import POINTED
from .statements import SUBJECT_TOKENS, Statement

_MAX_HOMES = 12


def not_covered(case: Case, *evidence: Span) -> Verdict | None:
    """The verdict where the record lacks words of the question.

    The question may only be reworded, so a missing word alone accuses nobody. An answer that takes the word up,
    though, asserts what the record never said; and one in the record's own words does not.
    """
    gap = case.gap
    if case.known is False:
        return fabricated("not_covered", *evidence)
    if case.known or not gap or not (case.reading.missing or gap.sure):
        return None
    if gap.term:
        evidence += (Span("question", gap.term.token.start, gap.term.token.end),)
    if case.is_terse_on_essay or (gap.sure and case.record.is_essay):
        accuses = False
    elif case.echoes_missing:
        accuses = _takes_up(gap, case)
    elif gap.kind == "elsewhere" or not (gap.sure or _may_be_beside_the_point(gap, case)):
        return None
    else:
        accuses = gap.sure and not case.own_terms and _is_beyond_doubt(gap, case)
    return fabricated("not_covered", *evidence) if accuses else undecided("unsure_coverage", *evidence)


def _takes_up(gap: Gap, case: Case) -> bool:
    """Whether the answer asserts the very thing that the record lacks."""
    question, specific = case.question, case.reading.specific
    is_bare = not case.borrowed(case.assertions[0]) - case.value_terms
    if question.several or not (
        any(term.stem in case.terms for term in specific) or (is_bare and (specific or gap.sure))
    ):
        return False
    plain = question.wants in POINTED and not question.computes and not case.own_terms
    return plain or (gap.sure and len(case.own_terms) < 3)


def _is_beyond_doubt(gap: Gap, case: Case) -> bool:
    """Whether no rewording can explain the gap, so that even a bare value is an invention."""
    question, reading = case.question, case.reading
    if gap.kind in ("empty", "anchor") or (gap.kind == "head" and question.wants == "count"):
        return True
    pointed = question.wants in POINTED or (len(reading.specific) > 1 and question.wants != "source")
    return pointed and question.is_careful and bool(reading.required) and gap.kind != "contrast"


def _may_be_beside_the_point(gap: Gap, case: Case) -> bool:
    """Whether the answer may name the right thing, and say something else of it than was asked."""
    question, reading, own = case.question, case.reading, len(case.own_terms)
    if gap.kind == "contrast" and not own:
        return True
    if question.is_careful:
        lacks_noun = any(term.role in ("noun", "head") for term in reading.specific)
        lacks_much = len(reading.missing) > 1 and len(reading.asked) < 2
        if not reading.asked or (lacks_noun and len(reading.required) < 2 and own < 4) or (lacks_much and own < 3):
            return True
    matters = bool(reading.specific) and (question.wants in POINTED or len(reading.missing) > 1)
    return matters and not own and (question.is_careful or len(reading.candidates) > 1)


def misplaced(fact: Fact, span: Span, case: Case) -> Verdict | None:
    """The verdict where the value stands in another entry, or another sentence, than what was asked about."""
    reckons = case.question.computes and not ("average" in case.question.cues and "averag" in fact.clause)
    if case.record.is_essay or reckons or case.question.several:
        return None
    if any(term.role == "anchor" for term in case.reading.missing):
        return undecided("unsure_slot", span, fact.span)
    if verdict := of_another(fact.statement, span, case):
        return verdict
    outside = case.reading.outside(fact.statement)
    if outside:
        return _in_other_passage(fact, outside, span, case)
    return None if fact.cell else _in_other_sentence(fact, span, case)


def of_another(statement: Statement, span: Span, case: Case) -> Verdict | None:
    """The verdict where the question names one entry, and the answer draws on a like entry that never mentions it."""
    reading = case.reading
    if case.record.is_essay or case.question.several or statement.is_general or "compare" in case.question.cues:
        return None
    for term, stems in reading.required:
        if (
            term.role == "verb"
            or term.stem.startswith("weekday")
            or term.stem not in stems
            or _is_in_reach(stems, statement, case)
        ):
            continue
        homes = [each for _, each in reading.statements[:_MAX_HOMES] if not stems.isdisjoint(each.sentence.terms)]
        home = next((each for each in homes if are_siblings(each, statement)), None)
        says_so = term.role == "anchor" and term.stem in case.terms and not statement.announces_change
        if not homes or any(_is_bridged(each, statement, case) for each in homes):
            continue
        is_told_apart = term.role == "anchor" or reading.has_other_modifier(term, [statement])
        if home and not _names_own(statement, home, is_told_apart, case) and not statement.announces_change:
            return fabricated("wrong_entry", span, home.span)
        if says_so:
            return (
                fabricated("wrong_entry", span, homes[0].span)
                if _has_own_subject(statement, case)
                else undecided("unsure_slot", span)
            )
    return None


def _is_in_reach(stems: Set[str], statement: Statement, case: Case) -> bool:
    """A sentence can lean on an earlier one for its subject, but not on a later one, and a row on no other row."""
    if statement.cells:
        named = not statement.cells[0].row.isdisjoint(case.reading.matched)
        scopes = [statement.sentence.terms, statement.cells[0].section, *[cell.column for cell in statement.cells]]
        return named or any(not stems.isdisjoint(scope) for scope in scopes)
    return any(
        each.passage is statement.passage
        and each.order <= statement.order
        and not stems.isdisjoint(each.sentence.terms)
        for _, each in case.reading.statements
    )


def are_siblings(one: Statement, other: Statement) -> bool:
    """Whether they are rows of one table, or stand in passages that open alike."""
    if one.passage is other.passage:
        return bool(one.cells and other.cells)
    if (
        one.opening is None
        or other.opening is None
        or one.sentence is not one.opening
        or "correspondence" in one.opening.tags
    ):
        return False
    return _first_word(one) == _first_word(other)


def _names_own(statement: Statement, sibling: Statement, is_told_apart: bool, case: Case) -> bool:
    """Whether the question names this entry as well as its sibling."""
    own, other = (each.sentence.terms if each.cells else each.heading for each in (statement, sibling))
    return any(
        (term.role == "anchor" or not is_told_apart) and term.stem in own and term.stem not in other
        for term, _ in case.reading.required
    )


def _is_bridged(home: Statement, statement: Statement, case: Case) -> bool:
    """Whether an id or a name of the one entry turns up in the other, or the answer itself draws the link."""
    if home.passage is statement.passage:
        return False
    return (_are_linked(home, statement) and not are_siblings(home, statement)) or bool(
        case.own_terms & home.sentence.terms & statement.sentence.terms
    )


def _has_own_subject(statement: Statement, case: Case) -> bool:
    tokens = [
        *(statement.opening or statement.sentence).tokens[:SUBJECT_TOKENS],
        *statement.sentence.tokens[:SUBJECT_TOKENS],
    ]
    return any((token.capital or token.value) and token.stem not in case.question.stems for token in tokens)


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
    if statement.has("moves"):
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
    shared = (one.subject & other.passage) | (other.subject & one.passage)
    return bool(shared - {_first_word(one)} if _first_word(one) == _first_word(other) else shared)


def _first_word(statement: Statement) -> str:
    return next((token.stem for token in (statement.opening or statement.sentence).tokens if token.stem), "")
