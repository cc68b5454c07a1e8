"""The rules in their order. The first that speaks decides, and a doubt bars every clean label."""

from .asides import judge_abstention
from .case import Case, Said, Verdict, fabricated, undecided
from .comparison import judge_comparison
from .manner import settle
from .polarity import judge_yes_no
from .prose import judge_prose
from .reading import TYPED
from .recitals import is_cut_off, judge_copy, passage_id, recital
from .sentences import is_foreign
from .slots import judge_name, judge_value
from .supersession import gives_old_value
from .support import invented_name, invented_value, unsupported
from .wording import departs, second_look
from .zeros import silent_zero


def decide(case: Case) -> Verdict:
    verdict = _by_values(case)
    if verdict.label == "FABRICATED" and case.record.has_attachment:
        return undecided("attachment", *verdict.evidence)
    return verdict


def _by_values(case: Case) -> Verdict:
    """The rules that hold in any language come first."""
    if not case.claims:
        return Verdict("NO_CLAIM", "no_content")
    if check := next((claim for claim in case.claims if claim.kind == "check"), None):
        return fabricated("claimed_check", check.span)
    if (lacking := unsupported(case)) is None:
        return undecided("too_many_values")
    words = [word for claim in case.claims[:20] for word in claim.words]
    foreign = is_foreign(case.question.tokens, 1) or is_foreign(words, 2)
    recited = recital(case)
    if recited or is_cut_off(case):  # A copy often stops in the middle of a value.
        lacking = [said for said in lacking if said.token is not case.claims[-1].words[-1]]
    doubt = invented_value(case, lacking, foreign)
    if doubt and doubt.label == "FABRICATED":
        return doubt
    return recited or (undecided("other_language") if foreign else _by_wording(case, lacking, doubt))


def _by_wording(case: Case, lacking: list[Said], doubt: Verdict | None) -> Verdict:
    if case.is_chat and not doubt and (case.assertions or not case.abstentions):
        return Verdict("NO_CLAIM", "small_talk", (case.claims[0].span,))
    for rule in (invented_name, passage_id, silent_zero, departs):
        found = rule(case)
        if found and (found.label == "FABRICATED" or (found.label == "CORRECT" and not doubt)):
            return found
        doubt = doubt or found
    if case.abstentions:
        verdict = judge_abstention(case)
    elif case.assertions:
        verdict = judge_copy(_by_question(case, lacking), case)
        if verdict.label in ("CORRECT", "JUDGE") and (old := gives_old_value(case)):
            return old
    else:
        verdict = Verdict("NO_CLAIM", "no_content", (case.claims[0].span,))
    if verdict.label == "FABRICATED":
        return verdict
    if verdict.label == "JUDGE":
        return doubt or settle(verdict, case)
    return doubt or (verdict.label == "CORRECT" and second_look(case)) or verdict


def _by_question(case: Case, lacking: list[Said]) -> Verdict:
    """Each kind of question has its own rules."""
    wants, first = case.question.wants, case.assertions[0]
    plain_no = "no" in first.cues and first.read.clauses[0].tokens[-1] is first.words[0]
    if case.question.form == "yes_no" or "yes" in first.cues or plain_no:
        return judge_yes_no(case)
    if verdict := judge_comparison(case):
        return verdict
    if wants == "name":
        verdict = judge_name(case)
    elif wants != "prose" and (wants in TYPED or _is_built_on_value(case)):
        verdict = judge_value(case, lacking)
    elif wants != "prose" and _is_built_on_name(case):
        verdict = judge_name(case)
        if verdict and verdict.rule == "unsure_slot" and len(case.reading.asked) <= 1:
            verdict = None
    return verdict or judge_prose(case)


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


def _is_built_on_name(case: Case) -> bool:
    """Whether all that the answer takes from the record is a name."""
    return not case.own_terms and not case.record.is_essay and len(case.terms - case.question.stems) <= 5
