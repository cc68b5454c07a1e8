"""Whether the record can answer the question. The answer plays no part, so no build can pick its denominator."""

from typing import Literal, NamedTuple

from .facts import Fact, Statement
from .question import Term
from .reading import TYPED, Reading

GapKind = Literal["empty", "anchor", "contrast", "opposite", "type", "head", "elsewhere", "words", "loose"]


class Gap(NamedTuple):
    """What the record lacks, and the question's term that shows it. One that is not `sure` may be a paraphrase."""

    kind: GapKind
    sure: bool
    term: Term | None = None


def find_gap(reading: Reading) -> Gap | None:
    """None where one place in the record speaks to all of the question."""
    if not reading.record.statements:
        return Gap("empty", True)
    gaps = [gap for find in (_anchor, _contrast, _head, _type, _elsewhere, _words, _loose) if (gap := find(reading))]
    return next((gap for gap in gaps if gap.sure), gaps[0]) if gaps else None


def is_answerable(reading: Reading, gap: Gap | None) -> bool | None:
    if reading.question.form == "chat" or reading.record.has_attachment:
        return None
    if gap is None:
        best = reading.candidates[0][1] if reading.question.wants != "prose" and reading.candidates else None
        return True if not reading.record.is_essay or (best and best.cell) else None
    if not gap.sure or (reading.record.is_essay and gap.kind != "anchor"):
        return None
    return False


def _anchor(reading: Reading) -> Gap | None:
    """A name, id or date that says which thing is meant is not there."""
    question = reading.question
    for term in reading.missing:
        if term.role == "anchor":
            value = term.token.value
            is_input = (
                value is not None
                and value.kind != "id"
                and (question.computes or question.form == "yes_no" or value.unit is not None)
            )
            return Gap("anchor", not is_input, term)
    return None


def _contrast(reading: Reading) -> Gap | None:
    """The record has the noun only with another word before it ("building permit"), or has only the opposite."""
    record = reading.record
    for term in reading.missing:
        if (
            term.role != "verb"
            and term.modifies in record.terms
            and reading.has_other_modifier(term, record.statements)
        ):
            return Gap("contrast", reading.question.form == "open" and term.stem not in reading.book.everyday, term)
        if not record.terms.isdisjoint(reading.book.opposites.get(term.stem, ())):
            return Gap("opposite", reading.question.form == "open", term)
    return None


def _head(reading: Reading) -> Gap | None:
    """The thing to be counted or identified is not there. "Which machine" may be answered without the word."""
    question = reading.question
    for term in reading.missing:
        if term.role == "head":
            specific = (
                question.wants in ("count", "id", "money", "date", "time", "duration") or "attribute" in term.token.tags
            )
            return Gap(
                "head",
                specific
                and term.stem not in reading.book.everyday
                and not question.computes
                and not (question.wants == "count" and reading.has_list),
                term,
            )
    return None


def _type(reading: Reading) -> Gap | None:
    """No value of the wanted type stands in a passage that speaks of the question."""
    question = reading.question
    if question.wants not in TYPED or (reading.candidates and (reading.candidates[0][0] > 0 or not reading.found)):
        return None
    return Gap("type", not question.computes and question.wants in ("date", "time", "id", "money"))


def _elsewhere(reading: Reading) -> Gap | None:
    """The thing named and the thing asked of it never meet in one passage."""
    question = reading.question
    if not reading.statements or question.computes or question.several:
        return None
    anchors = [stems for term, stems in reading.required if term.role == "anchor"]
    homes = [each for _, each in reading.statements if all(not stems.isdisjoint(each.passage) for stems in anchors)]
    outside = min([reading.outside(each) for each in homes or [reading.statements[0][1]]], key=len)
    if not outside:
        return None
    term = next((term for term in outside if term.role == "head"), outside[0])
    return Gap("elsewhere", bool(anchors) and term.role == "head" and question.form == "open", term)


def _words(reading: Reading) -> Gap | None:
    missing, question = reading.missing, reading.question
    if not missing:
        return None
    specific = [term for term in missing if term.stem not in reading.book.everyday]
    sure = len(missing) >= 2 and bool(specific) and question.form == "open" and not question.computes
    return Gap("words", sure, (specific or missing)[0])


def _loose(reading: Reading) -> Gap | None:
    """Every word is there, but nothing ties them to a value of the wanted type."""
    question = reading.question
    asked = [stems for term, stems in reading.required if term.role != "anchor"]
    if not reading.required:
        return Gap("loose", False)
    if question.computes:
        return None
    if question.wants in TYPED or question.wants == "name":
        tied = any(_is_tied(fact, reading) for _, fact in reading.candidates[:3])
        return None if tied or (question.wants == "count" and reading.has_list) else Gap("loose", False)
    return (
        None if asked and any(_holds_all(each, reading) for _, each in reading.statements[:3]) else Gap("loose", False)
    )


def _is_tied(fact: Fact, reading: Reading) -> bool:
    limits, wants = reading.book.limits, reading.question.wants
    near = [(term.role, reading.nearness(stems, fact)) for term, stems in reading.required]
    asked = [nearness for role, nearness in near if role != "anchor"] or [nearness for _, nearness in near]
    if min([nearness for _, nearness in near]) == 0 or max(asked) < (
        limits.clause if wants in ("name", "count") else limits.sentence
    ):
        return False
    return all(
        nearness >= (limits.clause if wants == "count" else limits.heading) for role, nearness in near if role == "head"
    )


def _holds_all(statement: Statement, reading: Reading) -> bool:
    terms = statement.sentence.terms
    return all(
        not stems.isdisjoint(statement.passage if term.role == "anchor" else terms)
        or not stems.isdisjoint(statement.heading)
        for term, stems in reading.required
    )
