"""Tell the question from the record in a full prompt, and drop what supports nothing."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..record import Passage, Span
from .rulebook import Rulebook

_SPEAKER = re.compile(
    r"^[ \t#*>]{0,8}(?:([A-Za-z][A-Za-z ]{0,20}+)\*{0,2}[:：]\*{0,2}|<\|im_start\|>(\w{1,12})|<(\w{1,12})>)", re.M
)
_INLINE_QUESTION = re.compile(r"(?<=[.!?] )(?:Question|Q):")
_SENTENCE_GAP = re.compile(r"\n|(?<=[.!?])[ \t]|(?<=[。？！])")
_FACT_THEN_QUESTION = re.compile(
    r"(?:The|There) [^.?\d]*+\d[^?]{0,80}\. (?:How|What|Wh[eio])(?!.*\b(?:it|that|s?he|they)\b)"
)
_SHORT_QUESTION = 200
_MAX_QUESTION = 2_000
_SILENT_ROLES = frozenset(["assistant", "agent", "ai", "model", "bot"])


class Source(NamedTuple):
    """A stretch of a passage, or of the question where `passage` is None."""

    text: str
    start: int
    end: int
    passage: int | None
    role: str = ""
    id: str = ""

    def span(self, start: int, end: int) -> Span:
        return Span("question" if self.passage is None else "context", start, end, self.passage)

    @property
    def supports(self) -> bool:
        """The model's own earlier words are no evidence."""
        return self.role not in _SILENT_ROLES


def split_prompt(question: str, passages: Sequence[Passage], book: Rulebook) -> tuple[Source, list[Source]]:
    """The stretch of `question` that asks, and everything else that the model was shown."""
    sources = [
        Source(passage.text, 0, len(passage.text), place, passage.role.lower(), passage.id)
        for place, passage in enumerate(passages)
        if passage.text != question
    ]
    is_plain = "\n" not in question and len(question) < _SHORT_QUESTION and "Question:" not in question
    if is_plain and sources and not _FACT_THEN_QUESTION.match(question):
        return Source(question, 0, len(question), None), sources
    turns = _turns(question, book)
    place = max((place for place, turn in enumerate(turns) if turn.role == "user"), default=0)
    asked = turns.pop(place)
    start, end = _asking_part(asked, book)
    rest = [asked._replace(end=start, role=""), asked._replace(start=end, role=""), *turns]
    for source in sorted(rest, key=lambda source: source.start):
        sources += _paragraphs(source)
    return asked._replace(start=start, end=end), sources


def _turns(prompt: str, book: Rulebook) -> list[Source]:
    marks: list[tuple[int, int, str]] = []
    for match in _SPEAKER.finditer(prompt):
        name = (match[1] or match[2] or match[3]).lower().split()[-1]
        for role in ("user", "assistant", "system"):
            if name in book.words[f"{role}_label"]:
                marks.append((match.start(), match.end(), role))
    marks += [(*match.span(), "user") for match in _INLINE_QUESTION.finditer(prompt)]
    turns: list[Source] = []
    start, role = 0, ""
    for mark_start, mark_end, next_role in [*sorted(marks), (len(prompt), 0, "")]:
        if prompt[start:mark_start].strip():
            turns.append(Source(prompt, start, mark_start, None, role))
        start, role = mark_end, next_role
    if turns and not any(turn.role == "user" for turn in turns):
        last = max((place for place, turn in enumerate(turns) if turn.supports), default=0)
        turns[last] = turns[last]._replace(role="user")
    return turns or [Source(prompt, 0, len(prompt), None)]


def _asking_part(turn: Source, book: Rulebook) -> tuple[int, int]:
    """The last sentence that asks; failing that, the last one."""
    text = turn.text
    gaps = [match.span() for match in _SENTENCE_GAP.finditer(text, turn.start, turn.end)]
    bounds = zip([turn.start, *[gap[1] for gap in gaps]], [*[gap[0] for gap in gaps], turn.end], strict=True)
    parts = [(start, end) for start, end in bounds if text[start:end].strip()]
    marked = [part for part in parts if text[part[0] : part[1]].rstrip(" \"'*”\r").endswith(("?", "？"))]
    worded = [part for part in parts if text[part[0] : part[1]].split(maxsplit=1)[0].lower() in book.words["wh"]]
    start, end = (marked or worded or parts or [(turn.start, turn.end)])[-1]
    return max(start, end - _MAX_QUESTION), end


def _paragraphs(source: Source) -> list[Source]:
    found, start = [], source.start
    for paragraph in source.text[source.start : source.end].split("\n\n"):
        if paragraph.strip():
            found.append(source._replace(start=start, end=start + len(paragraph)))
        start += len(paragraph) + 2
    return found
