"""Rules on an answer that plays back what it was shown: the record, a passage's id, the persona."""

from itertools import dropwhile

from .case import Case, Verdict, correct, fabricated, undecided
from .claims import span_of
from .reading import TYPED
from .sentences import words_of
from .statements import Statement
from .support import is_held

_COPIED_WORDS = 7


def recital(case: Case) -> Verdict | None:
    """A dump of the record, the persona, or one phrase over and over."""
    claims = case.claims
    recited = Verdict("NO_CLAIM", "recital", (claims[0].span,))
    words = [word.text for claim in claims[:200] for word in claim.words]
    if len(words) >= 20 and len(set(words)) <= len(words) / 6 and not case.said:
        return recited
    if "persona" in claims[0].cues and not case.fresh and not case.abstentions:
        only_persona = all("persona" in claim.cues or not case.borrowed(claim) for claim in case.assertions)
        return recited if only_persona else None
    if "dump" not in claims[0].cues or "asks_passage" in case.question.cues or len(case.terms & case.record.terms) < 3:
        return None
    whole = [word for claim in claims for word in claim.words][:-1]  # The last is often cut off.
    content = [word for word in whole if word.stem and word.tags.isdisjoint(("record", "light"))]
    if any(word.stem not in case.record.terms and not case.cites(word) for word in content):
        return None
    return undecided("copied", claims[0].span) if _may_hold_answer(case) else recited


def judge_copy(verdict: Verdict, case: Case) -> Verdict:
    """Copying shows no more than that the record was read, unless it is the one sentence that was asked for."""
    if verdict.rule == "table_comparison" or not (repeated := copied(case)):
        return verdict
    evidence = (case.assertions[0].span, repeated[0].span)
    is_dump = len(repeated) > 1 or case.question.is_careful
    lacks_answer = case.known is False or (is_dump and _surely_lacks_answer(case) and not case.record.is_essay)
    if (lacks_answer and not case.echoes_missing) or (is_cut_off(case) and not _may_hold_answer(case)):
        return Verdict("NO_CLAIM", "recital", evidence)
    if len(repeated) > 1 or is_cut_off(case) or verdict.label != "CORRECT" or (case.gap and not case.known):
        return undecided("copied", *evidence)
    return verdict


def passage_id(case: Case) -> Verdict | None:
    """A passage's id is the answer only to a question about which passage."""
    word = next((word for claim in case.assertions for word in claim.words if case.cites(word)), None)
    if not (word and word.value) or case.abstentions or any(said.value.kind == "id" for said in case.fresh):
        return None
    span, reading = span_of(word), case.reading
    if "asks_passage" not in case.question.cues:
        is_tag = case.answer.startswith("[") and len(case.terms.difference(word.value.terms)) > 2
        borrows = any(case.borrowed(claim) for claim in case.assertions)
        alone = not case.fresh and not is_tag and (case.question.wants == "id" or not borrows)
        return fabricated("passage_id", span) if alone and not is_held(word.value, case) else None
    missing = [term for term in reading.missing if "record" not in term.token.tags and term.role != "verb"]
    if case.known is False or (missing and not case.known and len(missing) >= len(reading.required)):
        return fabricated("not_covered", span)
    if not reading.statements or (missing and not case.known):
        return undecided("unsure_coverage", span)
    best = reading.statements[0][1]
    if best.source.id.casefold() == word.text:
        return correct("passage_named", span, best.span)
    return fabricated("wrong_slot", span, best.span)


def copied(case: Case) -> list[Statement]:
    """The statements that the answer repeats word for word, if it does little else."""
    words = [word.text for claim in case.claims for word in claim.words if not case.cites(word)]
    words = list(dropwhile(lambda word: word in ("records", "record", "id"), words))
    if len(words) < _COPIED_WORDS or (case.is_long and case.record.is_essay and len(words) > 2000):
        return []
    openings = {tuple(words[place : place + 4]): place for place in range(len(words) - 4, -1, -1)}
    terms = set[str]().union(*[claim.read.terms for claim in case.claims])
    found, covered = [], 0
    for statement in case.record.statements:
        if len(statement.sentence.terms & terms) < 3:
            continue
        own = words_of(statement.sentence.tokens)
        place = openings.get(tuple(own[:4]))
        if place is not None and (repeated := words[place : place + len(own)]) == own[: len(repeated)]:
            found.append(statement)
            covered += len(repeated)
    return found if covered >= 0.7 * len(words) else []


def is_cut_off(case: Case) -> bool:
    """Whether a copy of the record stops short, as it does at a limit on tokens."""
    return case.answer.startswith("[") and case.claims[-1].words[-1].end == len(case.answer.rstrip())


def _may_hold_answer(case: Case) -> bool:
    if case.known is False or _surely_lacks_answer(case):
        return False
    best = [fact for _, fact in case.reading.candidates[:1]] if case.question.wants in (*TYPED, "name") else []
    return not best or best[0].tokens[0].stem in case.terms


def _surely_lacks_answer(case: Case) -> bool:
    return case.gap is not None and case.gap.sure and not case.known
