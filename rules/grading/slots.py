"""Rules on a value that is in the record: is it the one that was asked for?"""

from ..record import Span
from .case import Case, Said, Verdict, correct, fabricated, undecided
from .claims import span_of
from .derived import counted, derivation
from .facts import Fact
from .reading import fits
from .supersession import follows, successor, updates
from .support import MAX_SEARCHES, states
from .values import Value

Ranked = list[tuple[float, Fact]]


def judge_value(case: Case, lacking: list[Said]) -> Verdict | None:
    """Decide an answer by its values of the wanted type. None where it gives none."""
    wants = case.question.wants
    offered = [said for said in case.fresh if fits(said.value, wants)][:MAX_SEARCHES]
    offered = [said for said in offered if not said.value.vague] or (offered if wants != "any" else [])
    if any(said.value.kind != "weekday" for said in offered):
        offered = [said for said in offered if said.value.kind != "weekday"]
    for said in offered:
        is_result = said in lacking or (
            case.question.computes and said is offered[0] and case.gap is not None and not case.record.is_essay
        )
        if is_result and (verdict := _worked_out(said, case, held=said not in lacking)):
            return verdict
    held = [said for said in offered if said not in lacking]
    if not held:
        return undecided("unsure_value", span_of(offered[0].token)) if offered else None
    candidates = case.reading.candidates
    given = [(said, _stated(said.value, candidates, case)) for said in held]
    given = [(said, own) for said, own in given if own]
    if not given:
        return unanswerable(case, span_of(held[0].token)) or undecided("unsure_slot", span_of(held[0].token))
    # The answer may set its value among others; the one nearest the question stands for it.
    lead, own = max(given, key=lambda pair: pair[1][0][0] + (case.limits.margin if pair is given[0] else 0))
    chosen = {id(fact) for _, fact in own}
    rivals = [pair for pair in candidates if id(pair[1]) not in chosen and _alike(pair[1], own[0][1], case)]
    also_given = {id(fact) for _, others in given for _, fact in others}
    return _weigh(case, span_of(lead.token), own, rivals, also_given)


def judge_name(case: Case) -> Verdict | None:
    candidates = case.reading.candidates
    named = {token.stem for _, fact in candidates for token in fact.tokens}
    words = [
        word
        for claim in case.assertions
        for word in claim.words
        if word.stem in named and word.stem not in case.reading.matched
    ]
    words = [word for word in words if word.capital] or words
    if not words:
        return None
    own = [pair for pair in candidates if any(token.stem == words[0].stem for token in pair[1].tokens)]
    stems = {word.stem for word in words}
    aliases = {token.stem for _, fact in own for token in fact.tokens if token.stem in stems or len(own) == 1}
    own = [pair for pair in candidates if any(token.stem in aliases for token in pair[1].tokens)]
    chosen = {id(fact) for _, fact in own}
    also_given = {id(fact) for _, fact in candidates if any(token.stem in stems for token in fact.tokens)}
    return _weigh(case, span_of(words[0]), own, [pair for pair in candidates if id(pair[1]) not in chosen], also_given)


def unanswerable(case: Case, *evidence: Span) -> Verdict | None:
    """The verdict on an answer to a question that the record seems not to cover.

    An answer that keeps to the record's own words for a value may be true and only reworded, so it is not accused.
    One that takes up the question's missing word asserts what the record never said.
    """
    gap = case.gap
    if case.known is False:
        return fabricated("not_covered", *evidence)
    if case.known or not gap or gap.kind in ("loose", "elsewhere"):
        return None
    if gap.term:
        evidence += (Span("question", gap.term.token.start, gap.term.token.end),)
    unsure = undecided("unsure_coverage", *evidence)
    if case.is_terse_on_essay or (gap.sure and case.record.is_essay):
        return unsure
    if gap.sure:
        is_named = gap.kind in ("empty", "anchor")
        return (
            fabricated("not_covered", *evidence)
            if case.echoes_missing or (not case.own_terms and (is_named or gap.kind != "words"))
            else unsure
        )
    if not case.echoes_missing:
        return None
    specific = any(term.stem not in case.book.everyday for term in case.reading.missing)
    pointed = case.question.wants in ("date", "time", "when", "name", "count", "id")
    return (
        fabricated("not_covered", *evidence)
        if specific and pointed and not case.own_terms and not case.question.computes
        else unsure
    )


def _stated(value: Value, ranked: Ranked, case: Case) -> Ranked:
    return [(score, fact) for score, fact in ranked if fact.value and states(value, fact.value, case)]


def _alike(rival: Fact, fact: Fact, case: Case) -> bool:
    """Whether `rival` could fill the same slot as `fact`."""
    value, own, wants, lengthy = rival.value, fact.value, case.question.wants, case.record.is_essay
    if value is None or own is None or value.vague or (value.is_year and not own.is_year and wants != "id"):
        return False
    if value.kind != own.kind:
        return wants == "id" and value.kind == "id"
    if value.kind == "id" and value.key.replace(".", "").isdigit() != own.key.replace(".", "").isdigit():
        return False
    return (
        bool(fact.cell) or value.dimension == own.dimension or (wants != "any" and not own.unit) or (wants == "count")
    )


def _worked_out(said: Said, case: Case, held: bool) -> Verdict | None:
    value, span, question = said.value, span_of(said.token), case.question
    if case.known is False:
        return None
    sure = case.known or not case.gap or not case.gap.sure
    if question.wants == "count" and not held and value.amount <= case.limits.largest_count and not value.unit:
        if statement := counted(value.amount, case):
            return correct("counted", span, statement.span) if sure else undecided("unsure_derivation", span)
    if facts := derivation(value, case):
        if held:
            return undecided("unsure_derivation", span)
        near = all(case.reading.score(fact) > 0 for fact in facts)
        if sure and (
            question.computes
            or question.wants == "duration"
            or len(case.fresh) > 2
            or (near and (len(value.key) > 2 or len(case.fresh) > 1))
        ):
            return correct("derived", span, *[fact.span for fact in facts])
        return (
            undecided("unsure_derivation", span) if sure or question.computes else fabricated("invented_number", span)
        )
    return None


def _weigh(case: Case, span: Span, own: Ranked, rivals: Ranked, also_given: set[int]) -> Verdict:
    """Compare the fact that the answer gives with the others that could have been meant."""
    limits, question = case.limits, case.question
    wants_past = "past" in question.cues
    score, fact = next((pair for pair in own if pair[1].replaced == wants_past), own[0])
    verdict = _relabelled(fact, span, case) or unanswerable(case, span, fact.span)
    if verdict and fact.cell and case.record.is_essay and verdict.label == "JUDGE" and case.gap and not case.gap.sure:
        verdict = None
    if verdict and verdict.label == "FABRICATED":
        return verdict
    if not wants_past:
        rivals = [pair for pair in rivals if not pair[1].replaced]
        if found := successor(fact, [rival for _, rival in rivals], case):
            newer, sure = found
            if id(newer) in also_given or not sure:
                return undecided("maybe_superseded", span, newer.span)
            return fabricated("superseded", span, newer.span)
    head = next((stems for term, stems in case.reading.required if term.role == "head"), None)
    if head and fact.value and question.wants == "any" and head.isdisjoint(fact.clause):
        if named := next(
            (each for _, each in case.reading.candidates if each.numbers in head and id(each) not in also_given), None
        ):
            return (
                fabricated("wrong_slot", span, named.span)
                if named.statement is fact.statement
                else undecided("unsure_slot", span, named.span)
            )
    rival_score, rival = next(
        (pair for pair in rivals if not pair[1].doubtful or pair[0] > score + limits.margin), (0.0, None)
    )
    is_update = not wants_past and rival is not None and any(updates(each, rival, case) for _, each in own[:4])
    if rival and rival_score > score + limits.tie and not is_update:
        if id(rival) not in also_given and _outranks(rival, fact, rival_score - score, case):
            return fabricated("wrong_slot", span, rival.span)
        if id(rival) not in also_given or rival.statement is not fact.statement:
            misplaced = None if follows(fact, rival, case) else _misplaced(fact, span, case)
            return misplaced or undecided("unsure_slot", span, rival.span)
    if is_update:
        return verdict or correct("updated_value", span, fact.span)
    if verdict := _misplaced(fact, span, case) or verdict:
        return verdict
    tied = (
        rival
        and rival_score > score - limits.tie
        and id(rival) not in also_given
        and not (wants_past and fact.replaced)
    )
    if tied or not _is_tied_to_question(fact, case):
        return undecided("unsure_slot", span, fact.span)
    return correct("table_cell" if fact.cell else "value_matches" if fact.value else "name_matches", span, fact.span)


def _misplaced(fact: Fact, span: Span, case: Case) -> Verdict | None:
    """The value belongs to another entry, or another sentence, than the one that the question speaks of."""
    reading, statement = case.reading, fact.statement
    if (
        case.record.is_essay
        or case.question.computes
        or case.question.several
        or (fact.cell and not reading.outside(statement))
    ):
        return None
    said = set[str]().union(*[claim.read.terms for claim in case.assertions])
    outside = reading.outside(statement)
    if not outside:
        asked = [(term, stems) for term, stems in reading.required if term.role != "anchor"]
        if not asked or any(reading.nearness(stems, fact) >= case.limits.heading for _, stems in asked):
            return None
        homes = [
            each
            for _, each in reading.statements
            if each.passage is statement.passage and asked[0][0].stem in each.sentence.terms
        ]
        if (
            homes
            and asked[0][0].stem in said
            and all(each.order > statement.order for each in homes)
            and not homes[0].sentence.clauses[0].tokens[0].tags & {"subject"}
        ):
            return fabricated("wrong_entry", span, homes[0].span)
        return undecided("unsure_slot", span, fact.span)
    homes = [each for _, each in reading.statements if any(term.stem in each.sentence.terms for term in outside)]
    linked = bool(homes) and not (
        statement.subject.isdisjoint(homes[0].passage) and homes[0].subject.isdisjoint(statement.passage)
    )
    if not homes or linked:
        anchored = not any(term.role == "anchor" for term in outside) and len(outside) * 2 < len(reading.required)
        return (
            None if anchored or (linked and statement.announces_change) else undecided("unsure_slot", span, fact.span)
        )
    named = [
        term
        for term in outside
        if (term.role == "anchor" and not term.token.value)
        or (term.role != "verb" and term.stem in said and not (term.token.value and term.token.value.kind == "weekday"))
    ]
    other_subject = bool(statement.subject - reading.matched) and bool(homes[0].subject)
    contrasted = any(
        reading.has_other_modifier(term, [statement]) or any(term.modifies == other.stem for other in outside)
        for term in named
    )
    if (
        named
        and (other_subject or contrasted)
        and not statement.announces_change
        or contrasted
        and statement.order < homes[0].order
    ):
        return fabricated("wrong_entry", span, homes[0].span)
    weighty = [term for term in outside if term.role != "verb" and term.stem not in case.book.everyday]
    return undecided("unsure_slot", span, fact.span) if weighty or len(outside) * 2 >= len(reading.required) else None


def _is_tied_to_question(fact: Fact, case: Case) -> bool:
    reading, limits = case.reading, case.limits
    near = [reading.nearness(stems, fact) for _, stems in reading.required]
    if fact.cell:
        return bool(near) and max(near) >= limits.clause
    if case.is_terse_on_essay:
        alike = fact.statement.has("negation") == case.question.negated
        return len(near) > 1 and min(near) >= limits.sentence and alike
    if (
        case.question.wants == "count"
        and fact.value
        and fact.value.kind == "number"
        and any(
            term.role == "head" and reading.nearness(stems, fact) < limits.clause for term, stems in reading.required
        )
    ):
        return False
    if case.gap and case.gap.kind == "loose" and case.question.wants in ("count", "name") and near:
        return False
    return max(near) > 0 if near else bool(reading.found) or len(reading.candidates) == 1


def _outranks(rival: Fact, fact: Fact, lead: float, case: Case) -> bool:
    """Whether the rival is tied to the question more tightly, by a margin and on nearly every term."""
    reading, limits, question = case.reading, case.limits, case.question
    if "compare" in question.cues or (
        question.computes and fact.value and derivation(fact.value, case) and not (rival.cell or case.record.is_essay)
    ):
        return False
    gains = [reading.nearness(stems, rival) - reading.nearness(stems, fact) for _, stems in reading.required] or [0.0]
    if rival.cell:
        return (min(gains) >= 0 and bool(fact.cell)) or lead >= (1 if fact.cell else 2) * limits.margin
    if case.record.is_essay:
        dated = any(
            term.token.value and not stems.isdisjoint(rival.label) and stems.isdisjoint(fact.label)
            for term, stems in reading.required
        )
        return (dated and min(gains) >= -0.3 and fact.statement is rival.statement) or (
            lead >= 3 * limits.margin and min(gains) >= -0.3 and not reading.missing
        )
    if any(term.role != "anchor" for term in reading.missing) and max(gains) < limits.heading:
        return False
    if follows(fact, rival, case) and (
        fact.statement.announces_change or fact.statement.passage is not rival.statement.passage
    ):
        return False
    labelled = any(
        term.role == "head" and not stems.isdisjoint(rival.label) and stems.isdisjoint(fact.clause)
        for term, stems in reading.required
    )
    return (lead >= limits.margin or labelled) and min(gains) >= -0.3 and not question.several


def _relabelled(fact: Fact, span: Span, case: Case) -> Verdict | None:
    """The record counts one thing, and the answer gives the figure as an amount of money."""
    said = next((said.value for said in case.fresh[:MAX_SEARCHES] if said.token.start == span.start), None)
    held = fact.value
    if (
        said
        and held
        and said.dimension == "money"
        and not held.unit
        and fact.counts
        and not fact.cell
        and fact.counts not in case.own_terms | case.question.stems
    ):
        return fabricated("wrong_slot", span, fact.span)
    return None
