"""Rules on answers made of words: rules, reasons, places and sources."""

from ..record import Span
from .case import Case, Verdict, correct, fabricated, undecided
from .claims import Claim
from .coverage import not_covered, of_another
from .polarity import contradicted
from .reading import TYPED
from .sentences import terms_of
from .statements import Statement
from .supersession import is_overtaken
from .wording import is_chatter


def judge_prose(case: Case) -> Verdict:
    """CORRECT where the answer's own words come from the statement that the question points to."""
    reading = case.reading
    claims = [claim for claim in case.assertions if not is_chatter(claim, case)] or case.assertions
    span = claims[0].span
    borrowed = case.borrowed(*claims)
    if not borrowed and not (case.known is False or (case.gap and case.gap.kind == "empty")):
        return undecided("unsure_wording", span)
    if verdict := not_covered(case, span):
        return verdict
    conditional = case.question.wants == "when" and claims[0].has("occasion")
    lacks_type = (case.question.wants in TYPED and not conditional) or (
        case.question.wants == "name" and not case.own_terms
    )
    compares = [
        word.stem for word in case.question.tokens if "comparing" in word.tags and word.stem not in case.record.terms
    ]
    # A bare phrase from a long paragraph fits too many questions.
    is_bare = case.is_bare and any(
        len(each.line) > case.limits.long_passage * 0.7 for _, each in reading.statements[:1]
    )
    if (
        is_bare
        or not reading.statements
        or lacks_type
        or (compares and not case.fresh)
        or ("remainder" in case.question.cues and len(case.fresh) == 1)
    ):
        return undecided("unsure_wording", span)
    for claim in claims[: 0 if case.is_terse_on_essay else 8]:
        if statement := contradicted(claim, case):
            return undecided("unsure_wording", claim.span, statement.span)
    if len(case.echoes) == 1 and case.echoes[0].stray - reading.matched:
        return undecided("unsure_wording", span)
    novel = {word.stem for claim in claims for word in case.novel(claim)}
    top = reading.statements[0][0]
    for score, statement in reading.statements[:6]:
        if (is_overtaken(statement, case) and "rule" not in claims[0].cues) or _gives_wrong_rank(
            claims[0], statement, case
        ):
            continue
        near = score >= top - case.limits.margin and _answers(statement, case)
        grounded = len(borrowed & statement.passage) >= case.limits.grounded * (
            len(borrowed & statement.passage) + len(novel)
        )
        if near and grounded and len(borrowed & statement.sentence.terms) * 3 >= len(borrowed):
            return (
                of_another(statement, span, case)
                or _is_left_behind(statement, borrowed, span, case)
                or _in_other_clause(statement, borrowed, span, case)
                or correct("wording_matches", span, statement.span)
            )
    return undecided("unsure_wording", span)


def _is_left_behind(statement: Statement, borrowed: set[str], span: Span, case: Case) -> Verdict | None:
    """The verdict on "the café", where the record has "moved from the café to the boathouse"."""
    tokens = statement.sentence.tokens
    texts = [token.text for token in tokens]
    if not statement.has("moves") or "past" in case.question.cues or "from" not in texts:
        return None
    start = len(texts) - 1 - texts[::-1].index("from")
    if "to" not in texts[start : start + 6] or any(word.text == "from" for word in case.question.tokens):
        return None
    old = terms_of(tokens[start : texts.index("to", start)])
    return fabricated("superseded", span, statement.span) if borrowed <= old else None


def _in_other_clause(statement: Statement, borrowed: set[str], span: Span, case: Case) -> Verdict | None:
    """A doubt where the question points to one item of a list, and the answer's words come from another."""
    asked = set[str]().union(*[stems for _, stems in case.reading.required])
    clauses = statement.sentence.clauses
    pointed = [
        clause
        for clause in clauses[not _has_two_subjects(statement) :]
        if not asked.isdisjoint(clause.terms) and clause.terms - asked - case.terms
    ]
    joined = any(not asked.isdisjoint(clause.terms) and not borrowed.isdisjoint(clause.terms) for clause in clauses)
    return undecided("unsure_wording", span) if pointed and not joined and case.question.wants != "prose" else None


def _has_two_subjects(statement: Statement) -> bool:
    """As in "Ottilie has a rabbit, and her brother has a tortoise"."""
    return any(
        clause.tokens[0].text in ("and", "but")
        and len(clause.tokens) > 3
        and "determiner" in clause.tokens[1].tags
        and any("auxiliary" in word.tags for word in clause.tokens[2:5])
        for clause in statement.sentence.clauses[1:2]
    )


def _answers(statement: Statement, case: Case) -> bool:
    reading = case.reading
    if case.is_terse_on_essay:
        inside = all(not stems.isdisjoint(statement.sentence.terms) for _, stems in reading.required)
        return (
            inside and len(reading.required) > 2 and statement.has("negation") == case.question.negated and case.is_long
        )
    return len(reading.outside(statement)) <= len(reading.required) / 2


def _gives_wrong_rank(claim: Claim, statement: Statement, case: Case) -> bool:
    """Asked what comes first or last, whether the answer's words come from another clause than the one that says so."""
    rank = next((word.text for word in case.question.tokens if word.text in ("first", "last")), None)
    taken = [word.stem for word in claim.words if word.stem in case.borrowed(claim)][:2]
    clauses = statement.sentence.clauses
    ranked = [place for place, clause in enumerate(clauses) if any(token.text == rank for token in clause.tokens)]
    later = clauses[ranked[0] + 1 :] if ranked and rank == "first" else clauses[: ranked[0]] if ranked else []
    return bool(taken) and any(clause.terms.issuperset(taken) for clause in later)
