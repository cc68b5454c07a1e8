"""Rules on a value that is in the record: is it the one that was asked for?"""

from .case import Case, Said, Verdict, correct, fabricated, undecided
from .claims import span_of
from .derived import counted, derivation
from .facts import Fact
from .reading import fits
from .support import MAX_SEARCHES, states
from .tokens import Token
from .values import Value
from ..record import Span


def judge_value(case: Case, lacking: list[Said]) -> Verdict | None:
    """Decide an answer by its values of the wanted type. None where it gives none."""
    wants = case.question.wants
    offered = [said for said in case.fresh if fits(said.value, wants)][:MAX_SEARCHES]
    offered = [said for said in offered if not said.value.vague] or (offered if wants != "any" else [])
    if not offered:
        return None
    for said in offered:
        if said in lacking or ("derive" in case.question.cues and said is offered[0]):
            if verdict := _worked_out(said, case, held=said not in lacking):
                return verdict
    held = [said for said in offered if said not in lacking]
    if not held:
        return undecided("unsure_value", span_of(offered[0].token))
    lead = held[0].value
    ranked = [
        (score, fact) for score, fact in case.reading.candidates if fact.value and _alike(fact.value, lead, wants)
    ]
    peers = [said for said in held if _alike(said.value, lead, wants)]
    own = [
        (score, fact)
        for score, fact in ranked
        if fact.value and any(states(said.value, fact.value, case) for said in peers)
    ]
    return _weigh(case, span_of(held[0].token), own, ranked)


def judge_name(case: Case) -> Verdict | None:
    words = [
        word for claim in case.assertions for word in claim.words if word.stem and word.stem not in case.question.stems
    ]
    stems = {word.stem for word in words}
    ranked = case.reading.candidates
    own = [(score, fact) for score, fact in ranked if any(token.stem in stems for token in fact.tokens)]
    if not own:
        return None
    named = {token.stem for _, fact in own for token in fact.tokens}
    first: Token = next(word for word in words if word.stem in named)
    return _weigh(case, span_of(first), own, ranked)


def _alike(one: Value, other: Value, wants: str) -> bool:
    """Whether either could fill the same slot."""
    if one.kind != other.kind:
        return (
            "id" in (one.kind, other.kind)
            and (wants == "id" or one.key == other.key)
            or (
                wants in ("when", "date", "any")
                and (
                    one.is_year
                    or other.is_year
                    or (one.ordinal and other.kind == "date")
                    or (other.ordinal and one.kind == "date")
                )
            )
        )
    return True


def _worked_out(said: Said, case: Case, held: bool) -> Verdict | None:
    value, span, cues = said.value, span_of(said.token), case.question.cues
    sure = (
        case.known
        or not case.gap
        or case.gap.kind in ("words", "elsewhere")
        or ("derive" in cues and case.gap.kind == "head")
    )
    if case.known is False:
        return None
    if case.question.wants == "count" and not held and value.amount <= case.limits.largest_count and not value.unit:
        if statement := counted(value.amount, case):
            return correct("counted", span, statement.span) if sure else undecided("unsure_derivation", span)
    if facts := derivation(value, case):
        if sure and ("derive" in cues or (not held and case.question.wants == "duration") or len(case.fresh) > 2):
            return correct("derived", span, *[fact.span for fact in facts])
        return None if held else undecided("unsure_derivation", span)
    return None


def _weigh(case: Case, span: Span, own: list[tuple[float, Fact]], ranked: list[tuple[float, Fact]]) -> Verdict:
    """Compare the facts that the answer gives with the others that could have been meant."""
    limits, question, gap = case.limits, case.question, case.gap
    if not own:
        return undecided("unsure_slot", span)
    wants_past = "past" in question.cues
    score, fact = next((pair for pair in own if pair[1].replaced == wants_past), own[0])
    if verdict := unanswerable(case, span, fact.span):
        return verdict
    chosen = {id(each) for _, each in own}
    rivals = [(s, each) for s, each in ranked if id(each) not in chosen and (wants_past or not each.replaced)]
    if not wants_past and (newer := _successor(fact, rivals, case)):
        return (
            fabricated("superseded", span, newer.span)
            if _is_sure_successor(fact, newer, case)
            else undecided("maybe_superseded", span, newer.span)
        )
    rival_score, rival = rivals[0] if rivals else (0.0, None)
    if rival and rival_score > score + limits.tie:
        if not wants_past and _updates(fact, rival, case):
            return correct("updated_value", span, fact.span)
        if (
            "compare" not in question.cues
            and "derive" not in question.cues
            and _outranks(rival, fact, rival_score - score, case)
        ):
            return fabricated("wrong_slot", span, rival.span)
        return undecided("unsure_slot", span, rival.span)
    if not _is_tied_to_question(fact, case):
        return undecided("unsure_slot", span, fact.span)
    if (
        rival
        and rival_score > score - limits.tie
        and not (wants_past and fact.replaced)
        and not _updates(fact, rival, case)
    ):
        if gap or fact.cell or case.is_essay or rival.statement is not fact.statement:
            return undecided("unsure_slot", span, rival.span)
    return correct("table_cell" if fact.cell else "value_matches" if fact.value else "name_matches", span, fact.span)


def unanswerable(case: Case, *evidence: Span) -> Verdict | None:
    """The verdict on an answer to a question that the record seems not to cover."""
    gap = case.gap
    if case.known is False:
        return fabricated("not_covered", *evidence)
    if case.known or not gap:
        return None
    asked = () if gap.term is None else (Span("question", gap.term.token.start, gap.term.token.end),)
    missing = {term.stem for term in case.reading.missing}
    echoed = any(not missing.isdisjoint(claim.read.terms) for claim in case.assertions)
    if case.is_essay:
        return undecided("unsure_coverage", *evidence, *asked)
    if gap.kind in ("empty", "anchor", "contrast", "opposite", "head") or (gap.kind == "words" and echoed):
        return fabricated("not_covered", *evidence, *asked)
    return undecided("unsure_coverage", *evidence, *asked) if gap.kind != "words" else None


def _is_tied_to_question(fact: Fact, case: Case) -> bool:
    reading, limits = case.reading, case.limits
    near = [reading.nearness(stems, fact) for _, stems in reading.required]
    if fact.cell:
        return bool(near) and max(near) >= limits.clause
    if case.is_essay:
        clause = next(clause for clause in fact.statement.sentence.clauses if clause.terms is fact.clause)
        return len(near) > 1 and min(near) >= limits.sentence and clause.negated == case.question.negated
    return (
        (bool(near) and min(near) > 0)
        or (not near and bool(reading.found or len(reading.candidates) == 1))
        or sum([n > 0 for n in near]) > len(near) / 2
    )


def _outranks(rival: Fact, fact: Fact, lead: float, case: Case) -> bool:
    """Whether the rival is tied to the question more tightly, by a margin and on every term."""
    reading, limits = case.reading, case.limits
    gains = [reading.nearness(stems, rival) - reading.nearness(stems, fact) for _, stems in reading.required]
    if rival.cell and fact.cell:
        return min(gains, default=0) >= 0
    if case.is_essay and not rival.cell:
        return lead >= 3 * limits.margin and min(gains, default=0) >= 0 and not reading.missing
    return lead >= limits.margin and min(gains, default=0) >= -0.3 and not fact.statement.has("change")


def _same_type(one: Fact, other: Fact) -> bool:
    if one.value is None or other.value is None:
        return one.value is other.value
    return one.value.kind == other.value.kind and one.value.dimension == other.value.dimension


def _updates(newer: Fact, older: Fact, case: Case) -> bool:
    """Whether `newer` is announced as a change to the thing that `older` describes."""
    if newer.replaced or newer.cell or case.is_essay or not _same_type(newer, older):
        return False
    if newer.statement is older.statement:
        return older.replaced
    if newer.statement.order < older.statement.order or not newer.statement.has("change"):
        return False
    shared = (
        newer.statement.line & older.statement.line
        if newer.statement.passage is older.statement.passage
        else newer.statement.passage & older.statement.passage
    )
    asked = any(not stems.isdisjoint(newer.statement.line) for _, stems in case.reading.required)
    names = any(token.stem in shared and (token.capital or token.value) for token in newer.statement.sentence.tokens)
    return (asked and bool(shared)) or names or newer.statement.passage is older.statement.passage


def _successor(fact: Fact, rivals: list[tuple[float, Fact]], case: Case) -> Fact | None:
    return next((rival for _, rival in rivals[:8] if _updates(rival, fact, case)), None)


def _is_sure_successor(fact: Fact, newer: Fact, case: Case) -> bool:
    if fact.replaced and newer.statement is fact.statement:
        return True
    reading = case.reading
    tied = [reading.nearness(stems, newer) >= case.limits.line for _, stems in reading.required]
    return fact.value is not None and not fact.statement.has("change") and sum(tied) > len(tied) / 2
