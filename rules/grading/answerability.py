"""Whether the record can answer the question. The answer plays no part, so no build can pick its denominator."""

from itertools import pairwise
from typing import Literal, NamedTuple

from .facts import Fact
from .question import Term
from .reading import POINTED, TYPED, Reading
from .sentences import is_foreign
from .statements import Statement

GapKind = Literal["empty", "anchor", "contrast", "opposite", "head", "type", "elsewhere", "words", "loose"]


class Gap(NamedTuple):
    """What the record lacks, and the question's term that shows it. One that is not `sure` may be a rewording."""

    kind: GapKind
    sure: bool
    term: Term | None = None


def find_gap(reading: Reading) -> Gap | None:
    """None where one place in the record speaks to all of the question."""
    if not reading.record.statements:
        return Gap("empty", True)
    if "asks_passage" in reading.question.cues:
        return _words(reading)
    first = None
    for find in (_anchor, _contrast, _head, _type, _elsewhere, _words):
        if (gap := find(reading)) and gap.sure:
            return gap
        first = first or gap
    return first or _loose(reading)


def is_answerable(reading: Reading, gap: Gap | None) -> bool | None:
    question, record = reading.question, reading.record
    if question.form == "chat" or record.has_attachment or (is_foreign(question.tokens, 1) and record.statements):
        return None
    if record.is_essay:
        in_table = question.wants != "prose" and any(fact.cell for _, fact in reading.candidates[:1])
        return True if gap is None and in_table else None
    if gap is None:
        return None if _asks_for_more(reading) else True
    if _is_likely_absent(reading, gap):
        return False
    return True if _is_only_reworded(reading, gap) else None


def _anchor(reading: Reading) -> Gap | None:
    """A name, id or date that says which thing is meant is not there."""
    question = reading.question
    for term in reading.missing:
        if term.role == "anchor":
            value = term.token.value
            # A figure in a question is as often something to reckon with: "a party of 7".
            is_figure = (
                value is not None
                and value.kind == "number"
                and not (value.is_year or value.ordinal)
                and not _is_numbered(term, reading)
            )
            is_input = question.form == "yes_no" or (value is not None and value.kind != "id" and question.computes)
            return Gap("anchor", not (is_figure or is_input), term)
    return None


def _contrast(reading: Reading) -> Gap | None:
    """The record has the noun only with another word before it ("building permit"), or has only the opposite."""
    record, question = reading.record, reading.question
    pointed = question.form == "open" and not question.several
    for term in reading.missing:
        if (
            term.role != "verb"
            and term.modifies in record.terms
            and reading.has_other_modifier(term, record.statements)
        ):
            return Gap("contrast", pointed and term in reading.specific and "denial" not in term.token.tags, term)
        if not record.terms.isdisjoint(reading.book.opposites.get(term.stem, ())):
            return Gap("opposite", pointed and not question.computes, term)
    return None


def _head(reading: Reading) -> Gap | None:
    """The thing to be counted or identified is not there. "Which machine" may be answered without the word."""
    question = reading.question
    for term in reading.missing:
        if term.role == "head":
            typed = (
                question.wants in ("count", "id", "money", "date", "time", "duration") or "attribute" in term.token.tags
            )
            countable = question.wants == "count" and reading.has_list
            return Gap("head", typed and term in reading.specific and not question.computes and not countable, term)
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
    passages = {id(each.passage): each for _, each in reading.statements}.values()
    homes = [each for each in passages if all(not stems.isdisjoint(each.passage) for stems in anchors)]
    outside = min([reading.outside(each) for each in homes or [reading.statements[0][1]]], key=len)
    if not outside:
        return None
    term = next((term for term in outside if term.role == "head"), outside[0])
    return Gap("elsewhere", bool(anchors) and term.role == "head" and question.form == "open", term)


def _words(reading: Reading) -> Gap | None:
    missing, question = reading.missing, reading.question
    if not missing:
        return None
    plainly_asked = (
        question.form == "open" and not question.computes and not question.several and not question.is_personal
    )
    typed = question.wants in POINTED or (
        len(reading.specific) > 1 and (question.is_careful or len(reading.required) > 1)
    )
    return Gap(
        "words",
        len(missing) >= 2 and bool(reading.specific) and plainly_asked and typed,
        (reading.specific or missing)[0],
    )


def _loose(reading: Reading) -> Gap | None:
    """Every word is there, but nothing ties them to a value of the wanted type."""
    question = reading.question
    if reading.required and question.computes:
        return None
    if question.wants in TYPED or question.wants == "name":
        tied = any(_is_tied(fact, reading) for _, fact in reading.candidates[:3])
        tied = tied or (question.wants == "count" and reading.has_list)
    else:
        tied = bool(reading.asked) and any(_holds_all(each, reading) for _, each in reading.statements[:3])
    return None if tied else Gap("loose", False)


def _is_likely_absent(reading: Reading, gap: Gap) -> bool:
    """A question with one short answer (who, when, how many) is seldom reworded far from its record."""
    question = reading.question
    if gap.kind in ("empty", "anchor"):
        return gap.sure
    if question.form != "open" or question.computes or question.several:
        return False
    if gap.kind == "type":
        return gap.sure or question.wants != "count" or not question.is_careful
    if question.wants not in POINTED:
        return gap.sure and question.is_careful
    if gap.sure:
        return gap.kind != "contrast" or question.is_careful
    is_reworded = any(term.stem not in stems for term, stems in reading.required)
    if gap.kind == "head" and question.wants == "id":
        return True
    if is_reworded or reading.has_list or question.is_personal or not reading.required:
        return False
    tied = any(_is_tied(fact, reading) for _, fact in reading.candidates[:3])
    if gap.kind == "loose":
        return len(reading.asked) > 1 or (bool(reading.asked) and question.wants in ("count", "id"))
    if gap.kind == "elsewhere":
        return not reading.missing or question.is_careful
    lacks_noun = any(term.role == "noun" for term in reading.missing)
    return bool(reading.specific) and not (lacks_noun and (tied or not question.is_careful))


def _is_only_reworded(reading: Reading, gap: Gap) -> bool:
    """Little is missing, and the rest of the question points to one place."""
    question = reading.question
    if gap.sure or not reading.required or len(reading.specific) > 1 or _asks_for_another(reading):
        return False
    if question.form == "yes_no" or question.computes:
        return not reading.specific or question.computes or len(reading.required) > 2
    if question.wants == "prose" and (gap.kind == "anchor" or (question.is_personal and len(reading.required) > 1)):
        return True
    nearest = reading.statements[0][1]
    if question.wants not in POINTED and len(reading.missing) < 2 and nearest.is_general and not question.is_careful:
        return True
    tied = any(_is_tied(fact, reading) for _, fact in reading.candidates[:1])
    if tied and len(reading.required) > 2 and len(reading.missing) < 2 and not question.is_careful:
        return question.wants not in ("count", "name")
    if reading.specific or gap.kind not in ("words", "head"):
        return False
    if question.wants in ("amount", "duration", "when"):
        return tied
    return (
        question.wants == "any"
        and not reading.outside(nearest)
        and not any(term.role == "head" for term in reading.missing)
    )


def _asks_for_another(reading: Reading) -> bool:
    """Whether it asks for the next, the old or the first one, and the record speaks of no such."""
    cues, terms = reading.question.cues, reading.record.terms
    if "past" in cues and not reading.question.computes:
        return not any(fact.replaced for _, fact in reading.candidates)
    return any("sets_apart" in term.token.tags and term.stem not in terms for term in reading.question.terms)


def _asks_for_more(reading: Reading) -> bool:
    """Whether a question whose words are all there may still want what the record leaves out."""
    question = reading.question
    if question.form == "yes_no" or question.computes:
        return False
    if question.wants == "prose":
        return _asks_for_another(reading) or (
            "asks_beyond" in question.cues and question.is_careful and not reading.statements[0][1].has("condition")
        )
    best = [fact.value for _, fact in reading.candidates[:2] if fact.value]
    if ("how_so" in question.cues or question.wants == "duration") and not any(value.unit for value in best):
        return True
    if "asks_beyond" in question.cues or (question.wants == "count" and reading.has_list and reading.candidates):
        return True
    if _asks_for_another(reading):
        return True
    if any(
        term.role == "light"
        and "attribute" in term.token.tags
        and term.stem not in reading.record.terms
        and len(reading.required) < 2
        for term in question.terms
    ):
        return True
    # A related word shows that the subject came up, not that this was said of it.
    if any(term.role == "head" and term.stem not in stems for term, stems in reading.required):
        return True
    if question.wants == "name":
        return not reading.asked or not any(_is_agent(fact, reading) for _, fact in reading.candidates[:2])
    if question.wants in ("any", "source") and len(reading.required) < 3:
        return not any(_is_tied(fact, reading) for _, fact in reading.candidates[:2]) and not any(
            _is_tied(fact, reading) for fact in reading.record.names[:40] if fact.tokens[0].stem not in question.stems
        )
    return False


def _is_agent(fact: Fact, reading: Reading) -> bool:
    return (
        not fact.doubtful
        and all(reading.nearness(stems, fact) >= reading.book.limits.heading for _, stems in reading.required)
        and any(
            not stems.isdisjoint(fact.label) or reading.nearness(stems, fact) >= reading.book.limits.clause
            for _, stems in reading.asked[:1]
        )
    )


def _is_tied(fact: Fact, reading: Reading) -> bool:
    limits, wants = reading.book.limits, reading.question.wants
    near = [(term.role, reading.nearness(stems, fact)) for term, stems in reading.required]
    if not near or min([nearness for _, nearness in near]) == 0:
        return False
    asked = [nearness for role, nearness in near if role != "anchor"] or [nearness for _, nearness in near]
    needed = limits.clause if wants in ("name", "count", "any", "source") else limits.sentence
    heads = [nearness for role, nearness in near if role == "head"]
    return max(asked) >= needed and min(heads, default=limits.label) >= (
        limits.label if wants == "count" else limits.heading
    )


def _holds_all(statement: Statement, reading: Reading) -> bool:
    return all(
        not stems.isdisjoint(statement.passage if term.role == "anchor" else statement.sentence.terms)
        or not stems.isdisjoint(statement.heading)
        for term, stems in reading.required
    )


def _is_numbered(term: Term, reading: Reading) -> bool:
    return any(after is term.token and "numbered" in word.tags for word, after in pairwise(reading.question.tokens))
