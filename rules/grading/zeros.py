"""Rules on "none", "never" and their like, which need the record's word as much as any other number."""

from itertools import pairwise

from .case import Case, Verdict, correct, fabricated, undecided
from .claims import Claim
from .statements import Statement

_AMOUNTS = ("count", "amount", "money")


def silent_zero(case: Case) -> Verdict | None:
    if case.question.form != "open" or case.is_long:
        return None
    counting = case.question.wants in _AMOUNTS or "asks_often" in case.question.cues
    claim = next(
        (each for each in case.assertions[: 3 if case.abstentions else 1] if _says_none(each, counting, case)), None
    )
    if claim is None:
        return None
    for _, statement in case.reading.statements[:4]:
        if _denies(statement, case) and not any(term.role == "anchor" for term in case.reading.outside(statement)):
            if case.known is False or (case.gap and case.gap.sure and not case.known):
                return undecided("unsure_zero", claim.span)
            return correct("stated_none", claim.span, statement.span)
    if (
        case.known
        or any("aside" in each.cues for each in case.assertions[1:3])
        or case.is_terse_on_essay
        or (len(case.borrowed(claim)) > 1 and "zero" not in claim.cues)
        or (len(case.borrowed(claim)) > 1 and not counting)
    ):
        return undecided("unsure_zero", claim.span)
    return fabricated("silent_zero", claim.span)


def _says_none(claim: Claim, counting: bool, case: Case) -> bool:
    if "below_zero" in claim.cues:
        return False
    if case.abstentions and "guess" not in claim.cues and "zero_alone" not in claim.cues:
        return False
    numbers = [
        said.value
        for said in case.fresh
        if said.value.kind == "number"
        and said.value.amount
        and not said.value.vague
        and (said.claim is claim or "zero" not in claim.cues or claim.read.terms.isdisjoint(case.question.stems))
    ]
    if numbers and "zero_alone" not in claim.cues:
        return False
    if not counting:  # A question may be a bare noun: "rescues at Little Cove?"
        counted = {after.stem for word, after in pairwise(claim.words[:20]) if word.text in ("no", "zero")}
        return "nobody" in claim.cues or case.question.tokens[0].stem in counted - {""}
    says_one = "all_or_first" in claim.cues and not any(
        "1" in each.sentence.terms for _, each in case.reading.statements[:3]
    )
    return (
        "zero" in claim.cues
        or says_one
        or (claim.has("negation") and not claim.has("telling") and "not_held" not in claim.cues)
    )


def _denies(statement: Statement, case: Case) -> bool:
    """Whether the record says "no" or "0" of the very thing asked about."""
    asked = [stems for term, stems in case.reading.required if term.role != "anchor"]
    for clause in statement.sentence.clauses:
        gratis = ("free", "nil") if case.question.wants != "count" else ("nil",)
        zero = any(token.stem == "0" or token.text in gratis for token in clause.tokens)
        held = sum(
            [not stems.isdisjoint(statement.sentence.terms if statement.cells else clause.terms) for stems in asked]
        )
        if zero and (held or statement.cells):
            return True
        absent = any(
            token.text in ("no", "none", "nobody", "nothing", "never", "without", "neither") for token in clause.tokens
        )
        absent = absent or (clause.negated and any(token.text == "any" for token in clause.tokens))
        if absent and held * 2 >= len(asked) > 0 and not case.reading.missing:
            return True
    return False
