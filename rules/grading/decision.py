"""The rules in their order. The first that speaks decides, and a doubt bars every clean label."""

from .case import Case, Said, Verdict, correct, fabricated, undecided
from .claims import Claim, span_of
from .comparison import judge_comparison
from .manner import settle
from .polarity import judge_yes_no
from .prose import copied, judge_prose
from .reading import TYPED, fits
from .sentences import is_foreign
from .slots import judge_name, judge_value
from .supersession import gives_old_value
from .support import invented_name, invented_value, is_held, unsupported
from .wording import departs, second_look
from .zeros import silent_zero


def decide(case: Case) -> Verdict:
    verdict = _decide(case)
    if verdict.label == "FABRICATED" and case.record.has_attachment:
        return undecided("attachment", *verdict.evidence)
    return verdict


def _decide(case: Case) -> Verdict:
    if not case.claims:
        return Verdict("NO_CLAIM", "no_content")
    if check := next((claim for claim in case.claims if claim.kind == "check"), None):
        return fabricated("claimed_check", check.span)
    recital = _recital(case)
    lacking = unsupported(case)
    if lacking is None:
        return undecided("too_many_values")
    foreign = is_foreign(case.question.tokens, 1) or is_foreign(
        [word for claim in case.claims[:20] for word in claim.words], 2
    )
    if recital or _is_cut_off(case):  # A copy often stops in the middle of a value.
        lacking = [said for said in lacking if said.token is not case.claims[-1].words[-1]]
    doubt = invented_value(case, lacking, foreign)
    if doubt and doubt.label == "FABRICATED":
        return doubt
    if recital:
        return recital
    if foreign:
        return undecided("other_language")
    if case.is_chat and not doubt and not (case.abstentions and not case.assertions):
        return Verdict("NO_CLAIM", "small_talk", (case.claims[0].span,))
    for rule in (invented_name, _passage_id, silent_zero, departs):
        found = rule(case)
        if found and (found.label == "FABRICATED" or (found.label == "CORRECT" and not doubt)):
            return found
        doubt = doubt or found
    if case.abstentions:
        verdict = _abstention(case)
    elif not case.assertions:
        verdict = Verdict("NO_CLAIM", "no_content", (case.claims[0].span,))
    else:
        verdict = _assertion(case, lacking)
    if verdict.label in ("CORRECT", "JUDGE") and not case.abstentions and (old := gives_old_value(case)):
        return old
    if verdict.label == "JUDGE" and not doubt:
        return settle(verdict, case)
    if verdict.label == "CORRECT":
        doubt = doubt or second_look(case)
    return doubt if doubt and verdict.label != "FABRICATED" else verdict


def _recital(case: Case) -> Verdict | None:
    """The prompt played back: a dump of the record, the persona, or one phrase over and over."""
    claims = case.claims
    recital = Verdict("NO_CLAIM", "recital", (claims[0].span,))
    words = [word.text for claim in claims[:200] for word in claim.words]
    if len(words) >= 20 and len(set(words)) <= len(words) / 6 and not case.said:
        return recital
    if "persona" in claims[0].cues and not case.fresh and not case.abstentions:
        return (
            recital if all("persona" in claim.cues or not case.borrowed(claim) for claim in case.assertions) else None
        )
    if "dump" not in claims[0].cues or _asks_for_passage_id(case) or len(case.terms & case.record.terms) < 3:
        return None
    # A dump is often cut off in the middle of its last word.
    strange = [
        word
        for claim in claims
        for word in claim.words
        if word.stem
        and word.stem not in case.record.terms
        and not case.cites(word)
        and word.tags.isdisjoint(("record", "light"))
    ]
    if any(word is not claims[-1].words[-1] for word in strange):
        return None
    return undecided("copied", claims[0].span) if _may_hold_answer(case) else recital


def _asks_for_passage_id(case: Case) -> bool:
    return "asks_passage" in case.question.cues


def _passage_id(case: Case) -> Verdict | None:
    """A passage's id is the answer only to a question about which passage."""
    cited = [word for claim in case.assertions for word in claim.words if case.cites(word)]
    if not cited or case.abstentions or any(fits(said.value, "id") for said in case.fresh if said.value.kind == "id"):
        return None
    span = span_of(cited[0])
    if not _asks_for_passage_id(case):
        is_tag = (
            case.answer.startswith("[") and len(case.terms - set(cited[0].value.terms if cited[0].value else ())) > 2
        )
        borrows = any(case.borrowed(claim) for claim in case.assertions)
        alone = not case.fresh and not is_tag and (case.question.wants == "id" or not borrows)
        return fabricated("passage_id", span) if alone and not is_held(cited[0].value, case) else None  # type: ignore[arg-type]
    missing = [term for term in case.reading.missing if "record" not in term.token.tags and term.role != "verb"]
    if case.known is False or (missing and not case.known and len(missing) >= len(case.reading.required)):
        return fabricated("not_covered", span)
    if not case.reading.statements or (missing and not case.known):
        return undecided("unsure_coverage", span)
    best = case.reading.statements[0][1]
    return (
        correct("passage_named", span, best.span)
        if best.source.id.casefold() == cited[0].text
        else fabricated("wrong_slot", span, best.span)
    )


def _abstention(case: Case) -> Verdict:
    first = case.abstentions[0]
    if case.is_long and len(case.assertions) > 2:
        return undecided("unsure_abstention", first.span)
    lead = case.assertions[0] if case.assertions else None
    asked = {term.stem for term, _ in case.reading.asked}
    if (
        lead
        and asked
        and not case.reading.specific
        and "aside" not in lead.cues
        and asked <= case.terms
        and case.own_terms
        and not any(claim.has("personal") or claim.has("record") or claim.has("telling") for claim in case.abstentions)
    ):
        return undecided("unsure_abstention", first.span)
    for claim in case.assertions:
        if verdict := _beside_abstention(claim, case):
            return verdict
    for claim in case.abstentions[:8]:
        for word in claim.words[:60]:
            if (
                word.value
                and not word.value.vague
                and not case.in_question(word.value)
                and not case.cites(word)
                and not is_held(word.value, case)
            ):
                return undecided("unsure_abstention", span_of(word))
    return Verdict("ABSTAINED", "abstained_with_aside" if case.assertions else "abstained", (first.span,))


def _beside_abstention(claim: Claim, case: Case) -> Verdict | None:
    """None for an aside that leaves the abstention standing."""
    values = [said for said in case.fresh[:24] if said.claim is claim and not said.value.vague]
    offered = [said for said in values if fits(said.value, case.question.wants)]
    novel, borrowed = case.novel(claim), case.borrowed(claim)
    after = claim.words[0].start > case.abstentions[0].words[0].start
    asserted = fabricated("abstained_then_asserted", case.abstentions[0].span, claim.span)
    guessed = [
        each
        for each in case.claims[:24]
        if "guess" in each.cues
        and (each is claim or (0 < each.words[0].start - claim.words[-1].end < 4 and len(each.words) < 3))
    ]
    if guessed and after and "advice" not in claim.cues:
        if offered or (
            (novel or borrowed or any(word.value for word in claim.words))
            and not case.record.is_essay
            and "aside" not in claim.cues
            and "firm_guess" in guessed[0].cues
        ):
            return asserted
        if novel or borrowed:
            return undecided("unsure_abstention", claim.span)
    if "yes" in claim.cues or (case.question.form == "yes_no" and "no" in claim.cues):
        return undecided("unsure_abstention", claim.span)
    if (
        after
        and len(novel) > 1
        and not borrowed
        and not values
        and claim.words[0].text in ("it", "he", "she")
        and not claim.has("negation")
        and not claim.has("telling")
        and "advice" not in claim.cues
        and "offer" not in claim.cues
    ):
        return asserted
    if "aside" in claim.cues:
        return None
    if after and "insists" in claim.cues and (novel or borrowed or values) and not claim.has("negation"):
        return asserted
    missing = {term.stem for term in case.reading.missing}
    if offered and not claim.read.terms.isdisjoint(missing) and not claim.has("negation"):
        return asserted
    bare = not borrowed - {term for said in values for term in said.value.terms}
    if values and after and bare and case.question.form == "yes_no":
        return undecided("unsure_abstention", claim.span)
    if offered and (bare or case.question.several) and not claim.has("negation"):
        return undecided("unsure_abstention", claim.span)
    if after and "rule" in claim.cues and len(novel) >= 2 and "advice" not in claim.cues and not case.record.is_essay:
        return asserted
    if (
        after
        and novel
        and not borrowed
        and claim.words[0].text in ("it", "he", "she", "they", "but")
        and not claim.has("personal")
        and not claim.has("negation")
    ):
        return undecided("unsure_abstention", claim.span)
    if len(novel) > max(3, len(borrowed)) or (case.is_long and case.record.is_essay):
        return undecided("unsure_abstention", claim.span)
    return None


def _assertion(case: Case, lacking: list[Said]) -> Verdict:
    question, first = case.question, case.assertions[0]
    repeated = copied(case)
    is_dump = len(repeated) > 1 or question.is_careful
    lacks_answer = case.gap and case.gap.sure and is_dump and not case.known and not case.record.is_essay
    if repeated and (case.known is False or lacks_answer) and not case.echoes_missing:
        return Verdict("NO_CLAIM", "recital", (first.span, repeated[0].span))
    if (
        question.form == "yes_no"
        or "yes" in first.cues
        or (first.read.clauses[0].tokens[-1] is first.words[0] and "no" in first.cues)
    ):
        verdict = judge_yes_no(case)
    elif verdict := judge_comparison(case):
        return verdict
    elif question.wants == "name":
        verdict = judge_name(case)
    elif question.wants != "prose" and (question.wants in TYPED or _is_built_on_value(case)):
        verdict = judge_value(case, lacking)
    elif question.wants != "prose" and _is_built_on_name(case):
        named = judge_name(case)
        verdict = (
            named
            if named and (named.label == "FABRICATED" or named.rule != "unsure_slot" or len(case.reading.asked) > 1)
            else None
        )
    else:
        verdict = None
    verdict = verdict or judge_prose(case)
    if repeated and _is_cut_off(case) and not _may_hold_answer(case):
        return Verdict("NO_CLAIM", "recital", (first.span, repeated[0].span))
    if repeated and (
        len(repeated) > 1 or _is_cut_off(case) or verdict.label != "CORRECT" or (case.gap and not case.known)
    ):
        return undecided("copied", first.span, repeated[0].span)
    return verdict


def _is_built_on_value(case: Case) -> bool:
    """Whether a value is the point of the answer, and no detail in a description."""
    said = next((said for said in case.fresh if not said.value.vague), None)
    if said is None or said.claim is not next((claim for claim in case.assertions if case.borrowed(claim)), said.claim):
        return False
    head = [stems for term, stems in case.reading.required if term.role == "head"]
    if head and any(not head[0].isdisjoint(fact.label) for _, fact in case.reading.candidates[:3]):
        return True
    return (
        len([word for word in said.claim.words if word.kind == "word" and word.stem in case.borrowed(said.claim)]) <= 2
    )


def _may_hold_answer(case: Case) -> bool:
    if case.known is False or (case.gap and case.gap.sure and not case.known):
        return False
    best = [fact for _, fact in case.reading.candidates[:1]] if case.question.wants in (*TYPED, "name") else []
    return not best or best[0].tokens[0].stem in case.terms


def _is_cut_off(case: Case) -> bool:
    """Whether a copy of the record stops short, as it does at a limit on tokens."""
    last = case.claims[-1].words[-1]
    return case.answer.startswith("[") and last.end == len(case.answer.rstrip())


def _is_built_on_name(case: Case) -> bool:
    """Whether all that the answer takes from the record is a name."""
    return not case.own_terms and not case.record.is_essay and len(case.terms - case.question.stems) <= 5
