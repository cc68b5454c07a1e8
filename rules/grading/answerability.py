"""Whether the record can answer the question. The answer plays no part, so no build can pick its denominator."""

from typing import Literal, NamedTuple

from .facts import Statement
from .question import Term
from .reading import Reading

GapKind = Literal["empty", "anchor", "contrast", "opposite", "type", "head", "elsewhere", "words"]
_TYPED = ("count", "amount", "money", "duration", "date", "time", "when", "id")


class Gap(NamedTuple):
    """What the record lacks, and the question's term that shows it."""

    kind: GapKind
    term: Term | None = None


def find_gap(reading: Reading) -> Gap | None:
    question, record, missing = reading.question, reading.record, reading.missing
    if not record.statements:
        return Gap("empty")
    computed = "derive" in question.cues or "compare" in question.cues
    for term in missing:
        if term.role == "anchor" and not (term.token.value and (computed or question.form == "yes_no")):
            return Gap("anchor", term)
    for term in missing:
        if term.role != "verb" and _contrasted(term, reading):
            return Gap("contrast", term)
        if not record.terms.isdisjoint(reading.book.opposites.get(term.stem, ())) and question.form == "open":
            return Gap("opposite", term)
    for term in missing:
        if term.role == "head":
            return Gap("head", term)
    if question.wants in _TYPED and not reading.candidates and not computed and question.wants != "count":
        return Gap("type")
    if (best := best_statement(reading)) and not computed:
        for term in reading.outside(best):
            if term.role in ("anchor", "head"):
                return Gap("elsewhere", term)
    return Gap("words", missing[0]) if missing else None


def best_statement(reading: Reading) -> Statement | None:
    if reading.question.wants in _TYPED and reading.candidates:
        return reading.candidates[0][1].statement
    return reading.statements[0][1] if reading.statements else None


def is_answerable(reading: Reading, gap: Gap | None) -> bool | None:
    if reading.question.form == "chat":
        return None
    if gap is None:
        return True if reading.required else None
    return None if gap.kind == "words" else False


def _contrasted(term: Term, reading: Reading) -> bool:
    """Whether the record has the noun only with another word before it: "building permit", not "plumbing permit"."""
    if term.modifies not in reading.record.terms:
        return False
    for statement in reading.record.statements:
        if term.modifies in statement.sentence.terms:
            tokens = statement.sentence.tokens
            for before, token in zip(tokens, tokens[1:], strict=False):
                if (
                    token.stem == term.modifies
                    and before.kind == "word"
                    and before.stem
                    and before.stem not in reading.question.stems
                ):
                    return True
    return False
