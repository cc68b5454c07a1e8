"""Rules on yes and no, and on "none" where the record is silent."""

from .case import Case, Verdict, correct, fabricated, undecided
from .claims import Claim
from .facts import Statement
from .sentences import Clause


def silent_zero(case: Case) -> Verdict | None:
    """ "None" or "never" in reply to an open question, where the record says no such thing."""
    if case.question.form != "open" or case.is_long or case.known:
        return None
    counting = case.question.wants in ("count", "amount", "money")
    for claim in case.assertions[: 1 if case.abstentions == [] else 3]:
        if (
            "zero" in claim.cues
            and (counting or "nobody" in claim.cues)
            and not (case.abstentions and "guess" not in claim.cues and "zero_alone" not in claim.cues)
        ):
            if any(
                said.value.kind == "number" and said.value.amount and said.claim is claim and not said.value.vague
                for said in case.fresh
            ):
                return None
            for _, statement in case.reading.statements[:2]:
                if _denies(statement, case):
                    return (
                        undecided("unsure_zero", claim.span)
                        if case.gap and case.gap.kind != "words"
                        else correct("stated_none", claim.span, statement.span)
                    )
            return undecided("unsure_zero", claim.span) if case.is_essay else fabricated("silent_zero", claim.span)
    return None


def judge_yes_no(case: Case) -> Verdict:
    first = case.assertions[0]
    said = said_yes(case)
    if case.known is False:
        return fabricated("not_covered", first.span)
    for value in case.question.values:
        if (
            said
            and not value.vague
            and any(term.token.value is value for term in case.reading.missing)
            and "compare" not in case.question.cues
        ):
            if value.kind != "number" or not any(held.kind == "number" for held, _, _ in case.record.values):
                return fabricated("value_from_question", first.span)
    if not case.reading.statements or case.is_essay or said is None or case.question.negated:
        return undecided("unsure_yes_no", first.span)
    statement = case.reading.statements[0][1]
    recorded = _recorded(case)
    borrowed = set[str]().union(*[case.borrowed(claim) for claim in case.assertions])
    if recorded is not None and recorded[0] == said:
        return correct("yes_no_matches", first.span, recorded[1].span)
    if recorded is not None and len(borrowed) < 2 and not case.reading.missing:
        return fabricated("contradiction", first.span, recorded[1].span)
    novel = sum([len(case.novel(claim)) for claim in case.assertions])
    if len(borrowed) >= 2 and novel <= len(borrowed) / 2 and (not said or recorded is None):
        return correct("yes_no_explained", first.span, statement.span)
    return undecided("unsure_yes_no", first.span, statement.span)


def contradicted(claim: Claim, case: Case) -> Statement | None:
    """A statement with all the words of a clause of the claim, and the other polarity."""
    for clause in claim.read.clauses[:8]:
        terms = {
            token.stem
            for token in clause.tokens
            if token.stem and token.tags.isdisjoint(("light", "negation", "social", "denial"))
        }
        if len(terms) < 2 or not terms <= case.record.terms:
            continue
        holding = [
            (each, statement)
            for statement in case.record.statements
            if terms <= statement.sentence.terms
            for each in statement.sentence.clauses
            if terms <= each.terms
        ]
        if holding and all(is_negative(each) != is_negative(clause) for each, _ in holding):
            return holding[0][1]
    return None


def is_negative(clause: Clause) -> bool:
    return clause.negated or any("denial" in token.tags for token in clause.tokens)


def _denies(statement: Statement, case: Case) -> bool:
    asked = set[str]().union(*[stems for term, stems in case.reading.required if term.role != "anchor"])
    for clause in statement.sentence.clauses:
        zero = any(token.value and token.value.kind == "number" and token.value.amount == 0 for token in clause.tokens)
        if (clause.negated or zero) and (not asked.isdisjoint(clause.terms) or (zero and statement.cells)):
            return True
    return False


def said_yes(case: Case) -> bool | None:
    first = case.assertions[0]
    if "no" in first.cues:
        return False
    if "yes" in first.cues:
        return True
    for claim in case.assertions[:2]:
        for clause in claim.read.clauses:
            if len(clause.terms & case.question.stems) >= min(2, len(case.question.stems)):
                return not is_negative(clause)
    return None


def _recorded(case: Case) -> tuple[bool, Statement] | None:
    """What the record says, read from the clause that holds most of the question."""
    reading = case.reading
    asked_negatively = any("denial" in token.tags for token in case.question.tokens)
    best: tuple[float, Clause, Statement] | None = None
    for score, statement in reading.statements[:4]:
        for clause in statement.sentence.clauses:
            own = sum(
                [
                    weight * (0.4 if term.role == "anchor" else 1)
                    for term, weight, stems in reading.found
                    if not stems.isdisjoint(clause.terms)
                ]
            )
            if own and (best is None or own + score > best[0]):
                best = (own + score, clause, statement)
    if best is None:
        return None
    _, clause, statement = best
    if is_negative(clause):
        return asked_negatively, statement
    covered = all(not stems.isdisjoint(statement.sentence.terms | statement.heading) for _, stems in reading.required)
    hedged = statement.has("condition") or any(
        is_negative(other) and other.terms & case.question.stems for other in statement.sentence.clauses
    )
    return (not asked_negatively, statement) if covered and not reading.missing and not hedged else None
