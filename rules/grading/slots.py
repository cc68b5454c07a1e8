"""Rules on a value or a name that is in the record: is it the one that was asked for?"""

from typing import NamedTuple

from ..record import Span
from .case import Case, Said, Verdict, correct, fabricated, undecided
from .claims import Claim, span_of
from .coverage import misplaced, not_covered
from .derived import counted, derivation
from .facts import Fact
from .reading import Ranked, fits
from .rivals import could_replace, in_like_sentence, in_parallel, may_accuse, outranks, refutes
from .sentences import terms_of
from .supersession import follows, restates, successor, updates
from .support import MAX_SEARCHES, states

_MAX_WORDS = 60


class Choice(NamedTuple):
    """What the answer puts forward, and the facts that it could have given."""

    span: Span
    claim: Claim
    own: Ranked  # the facts that hold what it says, best first
    rivals: Ranked
    beside: set[int]  # the ids of facts that the answer also mentions


def judge_value(case: Case, lacking: list[Said]) -> Verdict | None:
    """Decide an answer by its values of the wanted type. None where it gives none."""
    offered = _offered(case)
    for said in offered:
        if said in lacking and (verdict := _worked_out(said, case)):
            return verdict
    if not offered:
        return None
    candidates = case.reading.candidates
    given = [(said, [pair for pair in candidates if _gives(said, pair[1], case)]) for said in offered]
    given = [(said, own) for said, own in given if own]
    if not given:
        span = span_of(offered[0].token)
        return not_covered(case, span) or undecided("unsure_slot", span)
    # An answer may set its value among others. The first stands for it, unless another is clearly the one asked for.
    lead, own = max(given, key=lambda pair: pair[1][0][0] + case.limits.margin * (pair is given[0]))
    if any(updates(fact, own[0][1], case) for _, fact in given[0][1][:4]):
        lead, own = given[0]
    chosen = {id(fact) for _, fact in own}
    rivals = [pair for pair in candidates if id(pair[1]) not in chosen and could_replace(pair[1], own[0][1], case)]
    beside = {id(fact) for _, others in given for _, fact in others}
    span = span_of(lead.token)
    verdict = _weigh(Choice(span, lead.claim, own, rivals, beside), case)
    if verdict.label == "CORRECT" and (numbered := _numbered_as_asked(own[0][1], case)) and id(numbered) not in beside:
        return (
            fabricated("wrong_slot", span, numbered.span)
            if numbered.statement is own[0][1].statement
            else undecided("unsure_slot", span)
        )
    if verdict.label == "CORRECT" and (other := _measures_another(own[0][1], span, case)):
        return other
    if verdict.label == "CORRECT" and _is_denied(lead) and not own[0][1].statement.has("negation"):
        return fabricated("contradiction", span, own[0][1].span)
    if (
        verdict.label == "CORRECT"
        and ("total" in case.question.cues or ("total" in lead.claim.cues and len(case.fresh) == 1))
        and not _is_total(own[0][1], case)
    ):
        return undecided("unsure_derivation", span)
    if verdict.label == "FABRICATED" and _may_be_worked_out(lead, case):
        return undecided("unsure_derivation", span)
    return verdict


def judge_name(case: Case) -> Verdict | None:
    """Decide an answer to "who" by the first name that it takes from the record."""
    candidates = case.reading.names
    named = {token.stem for _, fact in candidates for token in fact.tokens} - case.reading.matched
    words = [(word, claim) for claim in case.assertions for word in claim.words if word.stem in named]
    if not (words := [pair for pair in words if pair[0].capital] or words):
        return None
    first, claim = words[0]
    stems = {word.stem for word, _ in words}
    full = {token.stem for _, fact in candidates if _has_stem(fact, {first.stem}) for token in fact.tokens}
    own = [pair for pair in candidates if _has_stem(pair[1], full if len(full) <= 2 else full & stems)]
    chosen = {id(fact) for _, fact in own}
    rivals = [pair for pair in candidates if id(pair[1]) not in chosen]
    beside = {id(fact) for _, fact in candidates if _has_stem(fact, stems)}
    return _weigh(Choice(span_of(first), claim, own, rivals, beside), case)


def _weigh(choice: Choice, case: Case) -> Verdict:
    span, limits = choice.span, case.limits
    wants_past = "past" in case.question.cues
    score, fact = next((pair for pair in choice.own if pair[1].replaced == wants_past), choice.own[0])
    speaks_for_itself = fact.cell and case.record.is_essay and case.gap and not case.gap.sure
    doubt = None if speaks_for_itself else not_covered(case, span, fact.span)
    if doubt and doubt.label == "FABRICATED":
        return doubt
    rivals = [pair for pair in choice.rivals if wants_past or not pair[1].replaced]
    if not wants_past and (verdict := _superseded(choice, fact, rivals, case)):
        return verdict
    elsewhere = _misplaced(choice, fact, case)
    accused = elsewhere if elsewhere and elsewhere.label == "FABRICATED" else None
    rival_score, rival = next(
        (pair for pair in rivals if not pair[1].doubtful or pair[0] > score + limits.margin), (0.0, None)
    )
    is_close = rival is not None and rival_score > score - limits.tie
    if rival and not wants_past and any(updates(each, rival, case) for _, each in choice.own[:4]):
        reckons = "remainder" in case.question.cues and not fact.statement.has("change")
        return (
            accused
            or doubt
            or (undecided("unsure_derivation", span) if reckons else correct("updated_value", span, fact.span))
        )
    if rival and is_close and follows(fact, rival, case) and not accused:
        return undecided("maybe_superseded", span, rival.span)
    if rival and id(rival) not in choice.beside and outranks(rival, fact, rival_score - score, case):
        is_clear = not case.record.is_essay or rival_score - score >= limits.margin_in_prose
        return _wrong_slot(is_clear and may_accuse(rival, fact, case), span, rival)
    unsaid = [each for _, each in rivals if id(each) not in choice.beside]
    if verdict := _told_of_another(choice, fact, unsaid, case) or elsewhere or doubt:
        return verdict
    if not wants_past and (later := next((each for each in unsaid[:8] if restates(each, fact, case)), None)):
        return undecided("maybe_superseded", span, later.span)
    if rival and id(rival) in choice.beside and (rival.statement is fact.statement or rival_score < score + limits.tie):
        is_close = False
    set_apart = any(
        "sets_apart" in term.token.tags and _is_set_apart(term.stem, fact, case) for term in case.question.terms
    )
    if (
        set_apart
        or (is_close and not (wants_past and fact.replaced))
        or not _is_tied_to_question(fact, bool(rivals), case)
    ):
        return undecided("unsure_slot", span, fact.span)
    return correct("table_cell" if fact.cell else "value_matches" if fact.value else "name_matches", span, fact.span)


def _superseded(choice: Choice, fact: Fact, rivals: Ranked, case: Case) -> Verdict | None:
    if not (found := successor(fact, [rival for _, rival in rivals], case)):
        return None
    newer, sure = found
    comes_back = any(each.statement.order >= newer.statement.order for _, each in choice.own if not each.replaced)
    gives_both = id(newer) in choice.beside or any(said.token.stem == newer.tokens[0].stem for said in case.said)
    if sure and not (comes_back or gives_both or (case.record.is_essay and fact.cell)):
        return fabricated("superseded", choice.span, newer.span)
    return undecided("maybe_superseded", choice.span, newer.span)


def _misplaced(choice: Choice, fact: Fact, case: Case) -> Verdict | None:
    """A value that the record gives twice is surely misplaced only if it is so in both places."""
    verdict = misplaced(fact, choice.span, case)
    if verdict is None or verdict.label != "FABRICATED":
        return verdict
    others = [misplaced(each, choice.span, case) for _, each in choice.own[:4] if each is not fact]
    if all(other and other.label == "FABRICATED" for other in others):
        return verdict
    return undecided("unsure_slot", choice.span, fact.span)


def _told_of_another(choice: Choice, fact: Fact, unsaid: list[Fact], case: Case) -> Verdict | None:
    """The verdict where the words of the answer or the question describe a rival, and not the value given."""
    own = [each for _, each in choice.own]
    if rival := refutes(choice.claim, own, unsaid, case) or in_parallel(own, unsaid, case):
        return _wrong_slot(True, choice.span, rival)
    if len(own) == 1 and (rival := in_like_sentence(fact, unsaid, case)):
        its_words = rival.statement.sentence.terms - fact.statement.sentence.terms
        return _wrong_slot(not case.own_terms and not case.terms.isdisjoint(its_words), choice.span, rival)
    return None


def _wrong_slot(sure: bool, span: Span, rival: Fact) -> Verdict:
    return fabricated("wrong_slot", span, rival.span) if sure else undecided("unsure_slot", span, rival.span)


def _offered(case: Case) -> list[Said]:
    """The answer's values of the wanted type. A turn of phrase or a weekday counts only where nothing firmer does."""
    offered = [said for said in case.fresh if fits(said.value, case.question.wants)][:MAX_SEARCHES]
    firm = [said for said in offered if not said.value.vague]
    if not firm and case.question.wants == "any":
        return []
    return [said for said in firm if said.value.kind != "weekday"] or firm or offered


def _measures_another(fact: Fact, span: Span, case: Case) -> Verdict | None:
    """The verdict on a width given for a depth, or on a count of one thing given for another that the record names."""
    extents = case.book.extents
    asked = {extents[word.text] for word in case.question.tokens if word.text in extents}
    after = [token for token in fact.statement.sentence.tokens if token.start >= fact.tokens[-1].end][:1]
    if asked and any(token.text in extents and extents[token.text] not in asked for token in after):
        return fabricated("wrong_slot", span, fact.span)
    head = next((term.stem for term, stems in case.reading.required if term.role == "head" and term.stem in stems), "")
    if (
        case.question.wants != "count"
        or not (head and fact.counts)
        or head in (fact.counts, *terms_of(after))
        or case.record.is_essay
    ):
        return None
    if (
        fact.counts in case.terms
        or fact.counts in case.book.related.get(head, ())
        or fact.counts in case.question.stems
    ):
        return None
    return (
        fabricated("wrong_slot", span, fact.span) if head in case.terms else undecided("unsure_slot", span, fact.span)
    )


def _is_denied(said: Said) -> bool:
    """As in "it is not on 4 May"."""
    before = [word.text for word in said.claim.words[:_MAX_WORDS] if word.end <= said.token.start][-3:]
    return "not" in before and set(before[before.index("not") + 1 :]) <= {"on", "at", "in", "have", "the"}


def _gives(said: Said, fact: Fact, case: Case) -> bool:
    return fact.value is not None and states(said.value, fact.value, case)


def _has_stem(fact: Fact, stems: set[str]) -> bool:
    return any(token.stem in stems for token in fact.tokens)


def _worked_out(said: Said, case: Case) -> Verdict | None:
    """The verdict on a value that is not in the record but can be counted or computed from it."""
    value, span, question = said.value, span_of(said.token), case.question
    covered = case.known or not case.gap or not case.gap.sure
    if question.wants == "count" and (statement := counted(value, case)):
        return correct("counted", span, statement.span) if covered else undecided("unsure_derivation", span)
    if not (facts := derivation(value, case)):
        return None
    # Small numbers are often a sum or a difference by chance, so something must show that one was meant.
    shown = sum([any(_gives(other, fact, case) for other in case.fresh[:MAX_SEARCHES]) for fact in facts])
    near = all(case.reading.score(fact) > 0 for fact in facts)
    meant = question.computes or question.wants == "duration" or (near and (shown or len(value.terms[0]) > 2))
    if (covered and meant) or (shown > 1 and not any(term.role == "anchor" for term in case.reading.missing)):
        return correct("derived", span, *[fact.span for fact in facts])
    if covered or shown or len(value.key) > 1 or question.computes or not case.echoes_missing:
        return undecided("unsure_derivation", span)
    return fabricated("invented_number", span)


def _may_be_worked_out(said: Said, case: Case) -> bool:
    """Whether a value that the record has for something else is also the result that the question asks for."""
    if case.record.is_essay or case.known is False:
        return False
    counts = case.question.wants == "count" and case.reading.has_list and counted(said.value, case) is not None
    return counts or ((case.question.computes or len(case.fresh) > 2) and derivation(said.value, case) is not None)


def _is_tied_to_question(fact: Fact, has_rivals: bool, case: Case) -> bool:
    """CORRECT needs positive evidence: the question's words must stand by the fact."""
    reading, limits, wants = case.reading, case.limits, case.question.wants
    near = [reading.nearness(stems, fact) for _, stems in reading.required]
    if not near:
        return not has_rivals or reading.score(fact) > 0
    if fact.doubtful and fact.value:
        return min(near) >= limits.sentence
    if fact.cell:
        return max(near) >= limits.clause
    if case.is_terse_on_essay:
        return (
            len(near) > 1 and min(near) >= limits.sentence and fact.statement.has("negation") == case.question.negated
        )
    head = [nearness for nearness, (term, _) in zip(near, reading.required, strict=True) if term.role == "head"]
    if wants == "count" and head and head[0] < limits.clause:
        return False
    loose = case.gap is not None and case.gap.kind == "loose" and wants in ("count", "name")
    return max(near) > 0 and not (loose and not case.own_terms)


def _is_total(fact: Fact, case: Case) -> bool:
    """Whether a figure can be the total asked for: it is called one, or stands alone."""
    others = [
        each
        for each in case.record.facts
        if each.statement is fact.statement and each.value and each.value.kind == "number" and not each.numbers
    ]
    return case.record.is_essay or fact.cell is not None or "total" in fact.statement.sentence.terms or len(others) < 2


def _numbered_as_asked(fact: Fact, case: Case) -> Fact | None:
    """The record's "pitch 23", where the question is "which pitch" and the answer gives something else."""
    head = next((term.stem for term, _ in case.reading.required if term.role == "head"), "")
    if case.question.wants != "any" or not head or head in fact.clause or fact.cell:
        return None
    return next((each for _, each in case.reading.candidates if each.numbers == head), None)


def _is_set_apart(stem: str, fact: Fact, case: Case) -> bool:
    """Whether "the old one" or "the next one" is asked for, and nothing marks this fact as that one."""
    if case.record.is_essay or fact.replaced or stem in fact.statement.sentence.terms:
        return False
    return stem in fact.statement.passage or ((case.question.is_careful or stem in case.terms) and not case.own_terms)
