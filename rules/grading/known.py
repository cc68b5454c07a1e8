"""Grade where the right answer is known, as it is for a probe, and give the record's answer where it is sure."""

from .case import Case, Verdict, correct, fabricated, undecided
from .decision import decide
from .polarity import said_yes
from .reading import Reading
from .recitals import copied
from .support import MAX_SEARCHES, states
from .tokens import Token

# These weigh the answer against the rules' own reading of the record, which a known answer outranks.
_BY_READING = frozenset(
    ["wrong_slot", "wrong_entry", "superseded", "contradiction", "silent_zero", "not_covered", "passage_id"]
)
_NEVER_SETTLED = frozenset(["too_many_values", "unsure_value", "unsure_name"])


def decide_known(case: Case, gold: list[Token]) -> Verdict:
    """The usual rules first; the known answer then settles what they left open or only inferred."""
    verdict = decide(case)
    if not case.known:
        return _without_answer(case, verdict) if verdict.label == "JUDGE" else verdict
    settled = verdict.label in ("ABSTAINED", "NO_CLAIM") or (
        verdict.label == "FABRICATED" and verdict.rule not in _BY_READING
    )
    if settled or not gold or not case.assertions or verdict.rule == "too_many_values":
        return verdict
    span = case.assertions[0].span
    repeated = copied(case)
    share = _share_given(case, gold)
    if share >= case.limits.gold_share:
        if len(repeated) > 1 and len(repeated) == len(case.record.statements):
            return Verdict("NO_CLAIM", "recital", (span,))
        if (
            verdict.rule in _NEVER_SETTLED
            or case.abstentions
            or (verdict.label != "CORRECT" and _hedges_bets(case, gold))
        ):
            return verdict if verdict.label != "CORRECT" else undecided("unsure_slot", span)
        return correct("gold_matches", span)
    if repeated:
        return Verdict("NO_CLAIM", "recital", (span,))
    kinds = {token.value.kind for token in gold if token.value and not token.value.vague}
    if kinds and not case.fresh and all(echo.held and not (echo.novel or echo.is_flipped) for echo in case.echoes):
        return Verdict("NO_CLAIM", "recital", (span,))  # It is true, but stops short of the value.
    other_value = any(said.value.kind in kinds for said in case.fresh) and not _values_given(case, gold)
    paraphrased = verdict.label == "CORRECT" and not (
        len(gold) <= 4 and any(token.capital or token.value for token in gold[1:] or gold)
    )
    if other_value or (share == 0 and not paraphrased and not case.abstentions and verdict.rule != "other_language"):
        return fabricated("gold_differs", span)
    return undecided("unsure_wording", span) if verdict.label == "CORRECT" and share == 0 else verdict


def record_answers(reading: Reading) -> list[str]:
    """The wordings to try for a supported answer: the best fact as the record spells it."""
    if (
        reading.question.form != "open"
        or reading.question.several
        or reading.question.wants in ("any", "prose", "place", "source")
    ):
        return []
    if "derive" in reading.question.cues or "compare" in reading.question.cues or reading.missing:
        return []
    ranked = [(score, fact) for score, fact in reading.candidates if not fact.replaced][:2]
    if not ranked or (len(ranked) > 1 and ranked[0][0] - ranked[1][0] < reading.book.limits.tie):
        return []
    fact = ranked[0][1]
    return [] if fact.value and fact.value.vague else [fact.statement.source.text[fact.span.start : fact.span.end]]


def _without_answer(case: Case, verdict: Verdict) -> Verdict:
    """The record holds no answer, so whatever is put forward as one is made up."""
    if verdict.rule == "copied":
        return Verdict("NO_CLAIM", "recital", verdict.evidence)
    if case.abstentions or verdict.rule in ("other_language", "too_many_values") or not case.assertions:
        return verdict
    return fabricated("not_covered", case.assertions[0].span)


def _values_given(case: Case, gold: list[Token]) -> list[Token]:
    said = [word.value for claim in case.assertions for word in claim.words if word.value][:MAX_SEARCHES]
    return [token for token in gold if token.value and any(states(value, token.value, case) for value in said)]


def _share_given(case: Case, gold: list[Token]) -> float:
    """How much of the known answer is there. Values outweigh words, and words of the question count for nothing."""
    opening = gold[0].text
    if opening in ("yes", "no") and case.question.form == "yes_no":
        said = said_yes(case)
        return 0.5 if said is None else float(said == (opening == "yes"))
    values = [token for token in gold if token.value and not token.value.vague and not case.in_question(token.value)]
    stems = {token.stem for token in gold if token.stem and not token.value}
    stems = stems - case.question.stems or stems
    terms = case.terms
    if values and len(stems) <= 3:
        dated = [token for token in values if token.value and token.value.kind != "weekday"] or values
        return len(_values_given(case, dated)) / len(dated)
    if not stems:
        return float(
            any(token.text in {word.text for word in claim.words} for token in gold for claim in case.assertions[:8])
        )
    return (len(stems & terms) + len(_values_given(case, values))) / (len(stems) + len(values))


def _hedges_bets(case: Case, gold: list[Token]) -> bool:
    """Whether another value of the same type is put forward ahead of the right one, in the answer's own words."""
    wanted = next((token.value for token in gold if token.value), None)
    if wanted is None or copied(case):
        return False
    alike = [
        said.value for said in case.fresh if (said.value.kind, said.value.dimension) == (wanted.kind, wanted.dimension)
    ]
    return bool(alike) and not states(alike[0], wanted, case)
