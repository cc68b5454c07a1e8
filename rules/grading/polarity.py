"""Rules on yes and no, and on "none" where the record is silent."""

from .case import Case, Verdict, correct, fabricated, undecided
from .claims import Claim
from .facts import Statement
from .sentences import Clause, is_negative

_MAX_CLAUSES = 8
_NOT_CONTENT = ("light", "negation", "social", "record", "telling", "adverb")


def silent_zero(case: Case) -> Verdict | None:
    """An answer of "none" or "never" to an open question, where the record says no such thing."""
    if case.question.form != "open" or case.is_long:
        return None
    counting = case.question.wants in ("count", "amount", "money")
    for claim in case.assertions[: 3 if case.abstentions else 1]:
        if "zero" not in claim.cues or not (counting or "nobody" in claim.cues):
            continue
        if case.abstentions and "guess" not in claim.cues and "zero_alone" not in claim.cues:
            continue
        if (
            any(
                said.claim is claim and said.value.kind == "number" and said.value.amount and not said.value.vague
                for said in case.fresh
            )
            and "zero_alone" not in claim.cues
        ):
            return None
        for _, statement in case.reading.statements[:4]:
            if _denies(statement, case) and not any(term.role == "anchor" for term in case.reading.outside(statement)):
                if case.known is False or (case.gap and case.gap.sure and not case.known):
                    return undecided("unsure_zero", claim.span)
                return correct("stated_none", claim.span, statement.span)
        if case.known or case.is_terse_on_essay or (not counting and len(case.borrowed(claim)) > 1):
            return undecided("unsure_zero", claim.span)
        return fabricated("silent_zero", claim.span)
    return None


def judge_yes_no(case: Case) -> Verdict:
    first, reading = case.assertions[0], case.reading
    said = said_yes(case)
    borrowed = (case.terms & case.record.terms) - case.question.stems - reading.matched
    if case.known is False or not case.record.statements:
        return fabricated("not_covered", first.span)
    if said and _affirms_missing_value(case):
        return fabricated("value_from_question", first.span)
    if case.is_terse_on_essay or case.question.negated:
        return undecided("unsure_yes_no", first.span)
    if case.echoes_missing and not borrowed and not case.known and not _has_opposite(case):
        return fabricated("not_covered", first.span)
    recorded = _recorded(case)
    agrees = recorded is not None and recorded[0] == said
    for claim in case.assertions[:_MAX_CLAUSES]:
        if statement := contradicted(claim, case):
            return (
                undecided("unsure_yes_no", claim.span)
                if agrees
                else fabricated("contradiction", claim.span, statement.span)
            )
    if recorded and agrees:
        return correct("yes_no_matches", first.span, recorded[1].span)
    if recorded and said is not None and len(borrowed) < 1 + said and not reading.missing:
        return fabricated("contradiction", first.span, recorded[1].span)
    if (not said or recorded is None) and (statement := _explained_by(borrowed, said, case)):
        return correct("yes_no_explained", first.span, statement.span)
    return undecided("unsure_yes_no", first.span)


def contradicted(claim: Claim, case: Case) -> Statement | None:
    """A statement that has all the words of one of the claim's clauses, with the other polarity."""
    for clause in claim.read.clauses[:_MAX_CLAUSES]:
        words = [token for token in clause.tokens if token.stem and token.tags.isdisjoint(_NOT_CONTENT)]
        terms = {token.stem for token in words} & case.record.terms
        core = terms - {token.stem for token in words if token.capital and token is not clause.tokens[0]}
        if case.question.form == "yes_no" and said_yes(case) is False and not is_negative(clause):
            continue  # the reason for a "no" may restate a ban in positive terms
        if (
            terms.isdisjoint(case.reading.matched)
            or len(terms) < 2
            or len(words) - len(terms) > 1
            or not core
            or claim.has("condition")
        ):
            continue
        holding = [
            (each, statement)
            for statement in case.record.statements
            if terms <= statement.passage and not core.isdisjoint(statement.sentence.terms)
            for each in statement.sentence.clauses
            if core <= each.terms | (statement.heading - statement.sentence.terms)
            and len(core & each.terms) * 2 >= len(core)
        ]
        if holding and all(
            is_negative(each) != is_negative(clause) and not statement.has("condition") for each, statement in holding
        ):
            return holding[0][1]
    return None


def said_yes(case: Case) -> bool | None:
    first = case.assertions[0]
    if "no" in first.cues or "yes" in first.cues:
        return "no" not in first.cues
    asked = {term.stem for term in case.question.terms if term.role in ("verb", "noun", "head")}
    flipped = any("denial" in token.tags for token in case.question.tokens)
    for claim in case.assertions[:2]:
        for clause in claim.read.clauses:
            if len(clause.terms & asked) * 2 > len(asked):
                return is_negative(clause) == flipped
    return None


def _affirms_missing_value(case: Case) -> bool:
    if "compare" in case.question.cues:
        return False
    values = [term.token.value for term in case.reading.missing if term.token.value]
    held = {value.kind for value, _, _ in case.record.values}
    echoed = [value for value in values if any(said.value.key == value.key for said in case.said[:24])]
    return any(
        value.kind == "id" or value.kind not in held or (value in echoed and value.kind == "date" and not case.fresh)
        for value in values
        if value.kind != "weekday"
    )


def _denies(statement: Statement, case: Case) -> bool:
    """Whether the record says "no" or "0" of the very thing asked about."""
    asked = [stems for term, stems in case.reading.required if term.role != "anchor"]
    for clause in statement.sentence.clauses:
        zero = any(token.stem == "0" or token.text in ("free", "nil") for token in clause.tokens)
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


def _recorded(case: Case) -> tuple[bool, Statement] | None:
    """What the record says, read from the clause that holds most of the question."""
    reading = case.reading
    flipped = any("denial" in token.tags for token in case.question.tokens)
    scored: list[tuple[float, Clause, Statement]] = []
    for score, statement in reading.statements[:6]:
        for clause in statement.sentence.clauses if statement.sentence.tokens[-1].text != "?" else ():
            held = [(term, weight) for term, weight, stems in reading.found if not stems.isdisjoint(clause.terms)]
            if any(term.role in ("verb", "noun", "head") for term, _ in held):
                # The predicate comes last in a question, and it is the predicate that gets negated.
                last = 1.0 if reading.required and any(term is reading.required[-1][0] for term, _ in held) else 0.0
                scored.append(
                    (score + last + sum([weight for term, weight in held if term.role != "anchor"]), clause, statement)
                )
    if not scored:
        return None
    best, clause, statement = max(scored, key=lambda each: each[0])
    if any(score > best - 0.5 and is_negative(other) != is_negative(clause) for score, other, _ in scored):
        return None
    if any(term.role == "anchor" for term in reading.outside(statement)):
        return None
    if is_negative(clause):
        return None if is_overtaken(statement, case) else (flipped, statement)
    covered = all(
        not stems.isdisjoint(clause.terms if term.role == "verb" else statement.sentence.terms | statement.heading)
        for term, stems in reading.required
    )
    covered = (
        (covered
        and not case.question.values[:1])
        or (covered
        and all(value.terms[0] in statement.passage for value in case.question.values))
    )
    covered = covered and all(term.stem in statement.passage for term, _ in reading.required)
    return (
        (not flipped, statement)
        if covered and not reading.missing and not statement.has("condition") and not is_overtaken(statement, case)
        else None
    )


def _has_opposite(case: Case) -> bool:
    return any(
        not case.record.terms.isdisjoint(case.book.opposites.get(term.stem, ())) for term in case.reading.missing
    )


def _explained_by(borrowed: set[str], said: bool | None, case: Case) -> Statement | None:
    """The statement that the answer gives as its reason, if it gives it faithfully and nothing later overrides it."""
    novel = sum([len(case.novel(claim)) for claim in case.assertions])
    source = max(case.record.statements, key=lambda each: len(borrowed & each.sentence.terms))
    taken = len(borrowed & source.sentence.terms)
    clauses = [clause for clause in source.sentence.clauses if not borrowed.isdisjoint(clause.terms)]
    asked_there = any(not case.reading.matched.isdisjoint(clause.terms) for clause in clauses)
    if not asked_there and not case.reading.matched.isdisjoint(source.sentence.terms) and taken < 2:
        return None  # one word from a clause about something else
    if taken < (1 if said is False and not novel else 2) or novel > len(borrowed) or (said and case.echoes_missing):
        return None
    if (
        (case.gap and case.gap.sure)
        or (said is None and case.reading.matched.isdisjoint(source.passage))
        or is_overtaken(source, case)
    ):
        return None
    denies = any(
        is_negative(clause) and len(clause.terms) > 1
        for claim in case.assertions
        for clause in claim.read.clauses
        if len(clause.terms & source.sentence.terms) > 1
    )
    on_record = any(is_negative(clause) for clause in source.sentence.clauses)
    restricts = source.has("condition") or any(token.text in ("only", "must") for token in source.sentence.tokens)
    return (
        source
        if denies == on_record
        or restricts
        or (on_record and said is False and not case.question.stems & source.sentence.terms & case.terms)
        else None
    )


def is_overtaken(statement: Statement, case: Case) -> bool:
    """Whether a later passage returns to the same subject, so that the statement may no longer hold."""
    about = statement.subject & case.reading.matched
    return any(
        each.order > statement.order
        and (
            each.announces_change
            or (each.passage is not statement.passage and not about.isdisjoint(each.sentence.terms))
            or ("still" in case.question.cues and each.passage is not statement.passage)
        )
        for _, each in case.reading.statements[:8]
    )
