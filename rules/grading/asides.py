"""Rules on an abstention, and on whether what is said beside it leaves it standing."""

from .case import Case, Verdict, fabricated, undecided
from .claims import Claim, span_of
from .reading import fits
from .support import MAX_SEARCHES, is_held

_SUBJECTS = ("it", "he", "she")


def judge_abstention(case: Case) -> Verdict:
    first = case.abstentions[0]
    if (case.is_long and len(case.assertions) > 2) or _answers_all_the_same(case):
        return undecided("unsure_abstention", first.span)
    for claim in case.assertions:
        if (stands := _leaves_it_standing(claim, case)) is None:
            return undecided("unsure_abstention", claim.span)
        if not stands:
            return fabricated("abstained_then_asserted", first.span, claim.span)
    for word in [word for claim in case.abstentions[:8] for word in claim.words[:60]]:
        value = word.value
        if value and not (value.vague or case.in_question(value) or case.cites(word) or is_held(value, case)):
            return undecided("unsure_abstention", span_of(word))
    return Verdict("ABSTAINED", "abstained_with_aside" if case.assertions else "abstained", (first.span,))


def _answers_all_the_same(case: Case) -> bool:
    """Whether it speaks to all that was asked, so that the denial may be no refusal: "... Don't tell the others"."""
    asked = {term.stem for term, _ in case.reading.asked}
    if not case.assertions or "aside" in case.assertions[0].cues or case.reading.specific or not case.own_terms:
        return False
    is_refusal = any(claim.has(tag) for claim in case.abstentions for tag in ("personal", "record", "telling"))
    return set() < asked <= case.terms and not is_refusal


def _leaves_it_standing(claim: Claim, case: Case) -> bool | None:
    """False for an answer given all the same, and None where the rules cannot tell."""
    values = [said for said in case.fresh[:MAX_SEARCHES] if said.claim is claim and not said.value.vague]
    offered = any(fits(said.value, case.question.wants) for said in values)
    novel, borrowed, cues = case.novel(claim), case.borrowed(claim), claim.cues
    after = claim.words[0].start > case.abstentions[0].words[0].start
    goes_on, affirms = after and "advice" not in cues, not claim.has("negation")
    is_essay, opener = case.record.is_essay, claim.words[0].text
    if goes_on and (guess := _guess_in(claim, case)):
        has_content = bool(novel or borrowed) or any(word.value for word in claim.words)
        if offered or (has_content and "firm_guess" in guess.cues and "aside" not in cues and not is_essay):
            return False
        if novel or borrowed:
            return None
    if "yes" in cues or (case.question.form == "yes_no" and "no" in cues):
        return None
    describes_anew = opener in _SUBJECTS and len(novel) > 1 and not (borrowed or values or claim.has("telling"))
    if goes_on and affirms and describes_anew and "offer" not in cues:
        return False
    names_one = case.question.wants == "name" and any(word.capital and word.stem for word in claim.words[1:])
    if after and names_one and [word.text for word in claim.words[:3]] == ["but", "it", "is"] and "insists" not in cues:
        return None
    if "aside" in cues:
        return True
    insists = after and "insists" in cues and bool(novel or borrowed or values)
    fills_gap = offered and any(term.stem in claim.read.terms for term in case.reading.missing)
    if affirms and (insists or fills_gap):
        return False
    bare = not borrowed - {term for said in values for term in said.value.terms}
    if values and after and bare and case.question.form == "yes_no":
        return None
    if offered and affirms and (bare or case.question.several):
        return None
    if goes_on and "rule" in cues and len(novel) >= 2 and not is_essay:
        return False
    is_new = after and bool(novel) and not borrowed and opener in (*_SUBJECTS, "they", "but")
    if is_new and affirms and not claim.has("personal"):
        return None
    return None if len(novel) > max(3, len(borrowed)) or (case.is_long and is_essay) else True


def _guess_in(claim: Claim, case: Case) -> Claim | None:
    """The claim itself if it is hedged, or a hedge tacked on to it: "..., probably"."""
    for each in case.claims[:MAX_SEARCHES]:
        is_tacked_on = 0 < each.words[0].start - claim.words[-1].end < 4 and len(each.words) < 3
        if "guess" in each.cues and (each is claim or is_tacked_on):
            return each
    return None
