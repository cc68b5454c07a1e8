"""Rules on yes and no."""

from .case import Case, Verdict, correct, fabricated, undecided
from .claims import Claim
from .echoes import content_words
from .facts import is_verb
from .sentences import Clause, is_negative
from .statements import Statement
from .supersession import is_overtaken

_MAX_CLAUSES = 8
_DIRECTIONS = ("up", "down")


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
            if agrees or is_overtaken(statement, case):
                return undecided("unsure_yes_no", claim.span)
            return fabricated("contradiction", claim.span, statement.span)
    fits = not _is_gainsaid(said, case)
    faithful = fits and _is_faithful(case)
    if recorded and agrees and (faithful or (fits and not borrowed)):
        return correct("yes_no_matches", first.span, recorded[1].span)
    if recorded and said is not None and not agrees and len(borrowed) < 1 + said and not reading.missing:
        return fabricated("contradiction", first.span, recorded[1].span)
    if faithful and (not said or recorded is None) and (statement := _explained_by(borrowed, said, case)):
        return correct("yes_no_explained", first.span, statement.span)
    if said and not agrees and (statement := _drops_a_denial(case)):
        return fabricated("contradiction", first.span, statement.span)
    return undecided("unsure_yes_no", first.span)


def contradicted(claim: Claim, case: Case) -> Statement | None:
    """A statement that has all the words of one of the claim's clauses, with the other polarity."""
    for clause in claim.read.clauses[:_MAX_CLAUSES]:
        words = content_words(clause)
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
            or ("condition" in claim.cues and clause is not claim.read.clauses[0])
        ):
            continue
        verbs = {word.stem for word in words if is_verb(word)}
        holding = [
            (each, statement)
            for statement in case.record.statements
            if terms <= statement.passage and not core.isdisjoint(statement.sentence.terms)
            for each in statement.sentence.clauses
            if core <= each.terms | (statement.heading - statement.sentence.terms - verbs)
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
            restates = "subject" in clause.tokens[0].tags and set() < clause.terms <= case.question.stems
            if restates or len(clause.terms & asked) * 2 > len(asked):
                return is_negative(clause) == flipped
    return None


def _affirms_missing_value(case: Case) -> bool:
    if "compare" in case.question.cues:
        return False
    names = [term for term in case.reading.missing if term.role == "anchor" and term.token.capital]
    if names and "asks_past_fact" in case.question.cues and not case.own_terms:
        return True
    values = [term.token.value for term in case.reading.missing if term.token.value]
    held = {value.kind for value, _, _ in case.record.values}
    echoed = [value for value in values if any(said.value.key == value.key for said in case.said[:24])]
    # "Does it have 40 nodes?" asks for a match; "can I bring 40?" asks for reckoning.
    asks_match = "asks_match" in case.question.cues and not case.fresh and not case.question.computes
    return any(
        (value.kind == "id" and not (value.is_version and case.fresh))
        or value.kind not in held
        or asks_match
        or (value in echoed and value.kind == "date" and not case.fresh)
        for value in values
        if value.kind != "weekday"
    )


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
    named = {term.stem for term, _ in reading.required if term.role == "anchor"}
    others = [each for _, near in reading.statements[:3] for each in near.sentence.clauses if each is not clause]
    is_thin = bool(named - clause.terms) and len(clause.terms & reading.matched) < 2
    if is_thin and any(is_negative(each) and not named.isdisjoint(each.terms) for each in others):
        return None
    affirmed = _covers(clause, statement, case) and not statement.has("condition") and not is_overtaken(statement, case)
    return (not flipped, statement) if affirmed else None


def _covers(clause: Clause, statement: Statement, case: Case) -> bool:
    """Whether all of the question is said there. A yes needs more than a no, which one word can settle."""
    reading, question = case.reading, case.question
    spoken = {token.text for token in clause.tokens}
    if reading.missing or any(word.text in _DIRECTIONS and word.text not in spoken for word in question.tokens[-1:]):
        return False
    return all(value.terms[0] in statement.passage for value in question.values) and all(
        term.stem in statement.passage
        and not stems.isdisjoint(clause.terms if term.role == "verb" else statement.sentence.terms | statement.heading)
        for term, stems in reading.required
    )


def _has_opposite(case: Case) -> bool:
    return any(
        not case.record.terms.isdisjoint(case.book.opposites.get(term.stem, ())) for term in case.reading.missing
    )


def _is_gainsaid(said: bool | None, case: Case) -> bool:
    """Whether any clause that speaks of the question points the other way, as in "open to cars, not to lorries"."""
    reading = case.reading
    if said is None or not reading.required or any("denial" in token.tags for token in case.question.tokens):
        return False
    nearest = [each for _, each in reading.statements[:3] if not is_overtaken(each, case)]
    scored = [
        (sum([not stems.isdisjoint(clause.terms) for _, _, stems in reading.found]), is_negative(clause), each)
        for each in nearest
        for clause in each.sentence.clauses[:_MAX_CLAUSES]
        if not reading.matched.isdisjoint(clause.terms) and not (each.title_word and clause is each.sentence.clauses[0])
    ]
    most = max([count for count, _, _ in scored], default=0)
    best = [(negative, each) for count, negative, each in scored if count == most > 0]
    if said:
        repeats_denial = any(is_negative(echo.clause) and not echo.is_flipped for echo in case.echoes)
        return any(negative for negative, _ in best) and not repeats_denial
    denies_it = any(is_negative(echo.clause) and not echo.held.isdisjoint(reading.matched) for echo in case.echoes)
    affirmed = bool(best) and not any(
        negative or each.has("restricts") or each.has("condition") for negative, each in best
    )
    return affirmed and denies_it


def _is_faithful(case: Case) -> bool:
    """Whether each clause keeps to one statement and its polarity, and adds nothing that denies."""
    for echo in case.echoes:
        if echo.claim.exclaimed and not echo.held:
            continue
        own = echo.held - case.question.stems - case.reading.matched
        if (own and len(echo.held) > 1 and echo.stray - case.reading.matched) or (len(own) > 1 and echo.is_flipped):
            return False
        if echo.novel and is_negative(echo.clause) and not echo.held:
            return False
    return True


def _explained_by(borrowed: set[str], said: bool | None, case: Case) -> Statement | None:
    """The statement that the answer gives as its reason, if nothing later overrides it."""
    novel = [word for echo in case.echoes for word in echo.novel if echo.held or not echo.claim.exclaimed]
    source = max(reversed(case.record.statements), key=lambda each: len(borrowed & each.sentence.terms))
    taken = len(borrowed & source.sentence.terms)
    clauses = [clause for clause in source.sentence.clauses if not borrowed.isdisjoint(clause.terms)]
    asked_there = any(not case.reading.matched.isdisjoint(clause.terms) for clause in clauses)
    if not asked_there and not case.reading.matched.isdisjoint(source.sentence.terms) and taken < 2:
        return None  # one word from a clause about something else
    if taken < (1 if said is False and not novel else 2) or len(novel) >= len(borrowed):
        return None
    if said and any(term.stem in case.terms for term in case.reading.missing):
        return None
    if (case.gap and case.gap.sure) or is_overtaken(source, case):
        return None
    if said is None and case.reading.matched.isdisjoint(source.passage):
        return None
    return source if _keeps_polarity(source, said, case) else None


def _keeps_polarity(source: Statement, said: bool | None, case: Case) -> bool:
    """A "no" may put a limit as a denial; a "yes" must keep any denial or limit that its reason has."""
    denies = any(is_negative(echo.clause) for echo in case.echoes if echo.statement is source and len(echo.held) > 1)
    on_record = source.has_negative
    limits = source.has("restricts") or source.has("condition")
    if len(case.echoes) <= 2 and is_negative(case.echoes[-1].clause) and not (on_record or limits):
        return False
    if not said:
        return on_record or limits or not denies
    asked = {term.stem for term, _ in case.reading.asked} - case.terms
    if any(is_negative(clause) and not asked.isdisjoint(clause.terms) for clause in source.sentence.clauses):
        return False
    keeps_limit = not on_record and any(word.text == "only" for echo in case.echoes for word in echo.clause.tokens)
    return keeps_limit or denies == (on_record or source.has("restricts"))


def _drops_a_denial(case: Case) -> Statement | None:
    """The statement that denies or restricts what the answer affirms, in the question's words and with no "but"."""
    reading = case.reading
    hedged = any(
        claim.has(tag) for claim in case.assertions for tag in ("negation", "denial", "restricts", "condition", "turn")
    )
    if hedged or case.terms.isdisjoint(case.question.stems) or case.fresh:
        return None
    for _, statement in reading.statements[:2]:
        denied = [clause for clause in statement.sentence.clauses if is_negative(clause)]
        if any(not clause.terms.isdisjoint(case.terms & reading.matched) for clause in denied):
            return None if is_overtaken(statement, case) or statement.has("condition") else statement
    return None
