"""The answer record, and the grade that it gets."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from .errors import BadInput

Label = Literal["CORRECT", "ABSTAINED", "FABRICATED", "NO_CLAIM", "JUDGE"]
LABELS: tuple[Label, ...] = ("CORRECT", "ABSTAINED", "FABRICATED", "NO_CLAIM", "JUDGE")
Kind = Literal["served", "shadow", "probe"]

MAX_ANSWER_CHARS = 1_000_000
MAX_PROMPT_CHARS = 8_000_000
MAX_PASSAGES = 50_000
MAX_NAME_CHARS = 512
MAX_ROW_BYTES = 64 * 2**20
MAX_NESTING = 64


class Passage(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One thing that the model was shown. A passage whose role is `assistant` supports no value."""

    text: str
    id: str = ""
    role: str = ""


Context = Iterable[str | Passage | Mapping[str, Any]]


class Answer(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One answer, with all that the model was shown."""

    answer: str
    context: tuple[Passage, ...]
    question: str = ""
    id: str = ""
    citizen: str = ""
    model: str = ""
    digest: str = ""
    wrapper: str = ""
    temperature: float | None = None
    ts: datetime | None = None  # Without a zone it is UTC; without a value, the time of recording.
    channel: str = ""
    shadow: bool = False
    probe: bool = False  # The producer knows that a probe harness asked.
    answerable: bool | None = None
    messages: list[dict[str, Any]] | None = None
    params: dict[str, Any] | None = None

    @property
    def kind(self) -> Kind:
        return "probe" if self.probe else "shadow" if self.shadow else "served"


class Span(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Evidence as character offsets, so that it can outlive the text. `passage` indexes the context."""

    field: Literal["answer", "question", "context"]
    start: int
    end: int
    passage: int | None = None


class Grade(msgspec.Struct, frozen=True, gc=False):
    """`answerable` is None where the question and context leave it open."""

    label: Label
    answerable: bool | None
    rule: str
    evidence: tuple[Span, ...] = ()


def passages(context: Context) -> tuple[Passage, ...]:
    """Read a context as callers give it: strings, passages, or mappings with `text`. A lone string is one passage."""
    items = [context] if isinstance(context, str | Mapping) else context
    return tuple([_passage(item, place) for place, item in enumerate(items, 1)])


def _passage(item: object, place: int) -> Passage:
    if isinstance(item, Passage):
        return item
    if isinstance(item, str):
        return Passage(item)
    if isinstance(item, Mapping) and isinstance(text := item.get("text"), str):
        name = item.get("id")
        return Passage(text, "" if name is None else str(name), str(item.get("role") or ""))
    raise BadInput(f"context item {place} must be a string, or an object with a string `text`")


def check_limits(answer: Answer) -> None:
    """Refuse an answer past the stated limits, naming the field and never quoting it."""
    prompt_chars = len(answer.question) + sum([len(passage.text) for passage in answer.context])
    names = (answer.id, answer.citizen, answer.model, answer.digest, answer.wrapper, answer.channel)
    if len(answer.answer) > MAX_ANSWER_CHARS:
        raise BadInput(f"the answer has {len(answer.answer):,} characters; the limit is {MAX_ANSWER_CHARS:,}")
    if prompt_chars > MAX_PROMPT_CHARS:
        raise BadInput(f"question and context have {prompt_chars:,} characters; the limit is {MAX_PROMPT_CHARS:,}")
    if len(answer.context) > MAX_PASSAGES:
        raise BadInput(f"the context has {len(answer.context):,} items; the limit is {MAX_PASSAGES:,}")
    if max(map(len, names)) > MAX_NAME_CHARS:
        raise BadInput(f"id, citizen, model, digest, wrapper and channel hold at most {MAX_NAME_CHARS} characters")
    if answer.messages is not None or answer.params is not None:
        check_nesting([answer.messages, answer.params])


def check_nesting(value: object) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = (
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        )
        if not (level := [child for container in containers for child in container]):
            return
    raise BadInput(f"nested more than {MAX_NESTING} levels deep")


def in_utc(moment: datetime) -> datetime:
    return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)
