"""Where matching the question to the record leaves a doubt, the answer's own sentence may settle it.

A sentence in the question's words asserts a tie between them and a value, which the record must make. A sentence in the
record's words says what its value is for, and can be checked whatever words the question used.
"""

from .case import Case, Verdict, correct, fabricated
from .recitals import copied
from .sentences import is_negative
from .statements import Statement
from .supersession import is_overtaken
from .support import is_held
from .wording import is_chatter, second_look

_OF_A_TIE = ("unsure_slot", "unsure_derivation", "unsure_coverage")
_OF_A_MATCH = ("unsure_slot", "unsure_wording", "unsure_coverage", "unsure_yes_no", "maybe_superseded")


def settle(doubt: Verdict, case: Case) -> Verdict:
    if case.record.is_essay or case.known is not None or case.abstentions or not case.assertions:
        return doubt
    span = case.assertions[0].span
    if doubt.rule in _OF_A_TIE and _asserts_a_tie(case):
        return fabricated("untied_value", span)
    if doubt.rule == "unsure_yes_no" and _only_agrees(case):
        return fabricated("unfounded_yes", span)
    if doubt.rule == "unsure_yes_no" and (statement := _refuses_at_length(case)):
        return correct("yes_no_explained", span, statement.span)
    if doubt.rule in _OF_A_MATCH and (statement := _speaks_from_record(case)):
        return correct("record_words", span, statement.span)
    return doubt


def _asserts_a_tie(case: Case) -> bool:
    """Whether it puts one value into the question's words, and the record does not set the two together."""
    reading = case.reading
    if case.own_terms or len(case.fresh) > 1 or len(case.assertions) > 1 or case.question.several:
        return False
    if any(term.role == "verb" for term in reading.missing):
        return False
    if case.echoes_missing:
        if not all(is_held(said.value, case) for said in case.fresh):
            return False
        counted = [term for term in reading.missing if term.role == "head" and case.question.wants == "count"]
        return case.question.wants != "source" and any(
            term.stem in case.terms for term in [*reading.specific, *counted]
        )
    echoed = [stems for term, stems in reading.required if term.stem in case.terms]
    own = [(score, fact) for score, fact in reading.candidates if fact.tokens[0].stem in case.terms]
    if not echoed or not own or any(fact.statement.announces_change for _, fact in own):
        return False
    score, fact = own[0]
    apart = any(reading.nearness(stems, fact) < case.limits.heading for stems in echoed)
    return (
        apart
        or (case.question.computes and not reading.missing and "total" not in fact.clause)
        or reading.candidates[0][0] > score + case.limits.margin
    )


def _only_agrees(case: Case) -> bool:
    """Whether it says yes in the question's words, where the record denies, restricts or later changes the matter."""
    reading = case.reading
    if "yes" not in case.assertions[0].cues or case.terms.isdisjoint(case.question.stems):
        return False
    if any(
        is_negative(echo.clause) or len(echo.held - case.question.stems - reading.matched) > 1 for echo in case.echoes
    ):
        return False
    asked = {term.stem for term, _ in reading.asked} & case.terms
    clauses = [clause for _, each in reading.statements[:3] for clause in each.sentence.clauses]
    if len(asked) > 1 and any(asked <= clause.terms and not is_negative(clause) for clause in clauses):
        return False
    return case.echoes_missing or any(
        each.announces_change or each.has("restricts") or each.has_negative for _, each in reading.statements[:2]
    )


def _refuses_at_length(case: Case) -> Statement | None:
    """The statement that a "no" quotes at length. An invented "no" has little of the record to quote."""
    borrowed = case.borrowed(*case.assertions)
    if "no" not in case.assertions[0].cues or len(borrowed) < 4 or any(echo.stray for echo in case.echoes):
        return None
    if any(echo.is_flipped and len(echo.held) > 1 for echo in case.echoes) or second_look(case):
        return None
    statement = max(case.echoes, key=lambda echo: len(echo.held)).statement
    return None if statement is None or is_overtaken(statement, case) else statement


def _speaks_from_record(case: Case) -> Statement | None:
    """The statement that the answer keeps to, where it takes up none of the question's words."""
    reading = case.reading
    echoes = [echo for echo in case.echoes if not is_chatter(echo.claim, case)]
    if (
        not echoes
        or not case.terms.isdisjoint(case.question.stems)
        or (case.gap and case.gap.sure)
        or second_look(case)
    ):
        return None
    if any(echo.stray - reading.matched or (echo.is_flipped and len(echo.held) > 1) for echo in echoes):
        return None
    lead = max(echoes, key=lambda echo: len(echo.held))
    statement, novel = lead.statement, sum([len(echo.novel) for echo in echoes])
    if statement is None or len(lead.held) < 2 or len(case.own_terms) < max(novel, 2) or is_overtaken(statement, case):
        return None
    if "yes" in case.assertions[0].cues and (novel or statement.has_negative):
        return None
    is_on_topic = not reading.matched.isdisjoint(statement.passage) or len(case.record.sources) == 1
    return statement if is_on_topic and not copied(case) else None
