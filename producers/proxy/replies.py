"""What the model said, from the bytes of a reply: whole or streamed, OpenAI's form or Ollama's."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from ...rules.errors import BadInput
from ..chat import NotAnAnswer, text_of
from ..files.json_rows import parse_json

_Part = TypeVar("_Part")


class _Message(msgspec.Struct, frozen=True):
    content: str | list[Any] | None = None
    refusal: str | None = None
    tool_calls: Any = None
    function_call: Any = None


class _Choice(msgspec.Struct, frozen=True):
    index: int | None = None
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None


class _Completion(msgspec.Struct, frozen=True):
    """A whole OpenAI-style reply, or one event of a stream."""

    model: str | None = None
    object: str | None = None
    choices: list[_Choice] | None = None
    error: Any = None


class _OllamaLine(msgspec.Struct, frozen=True):
    model: str = ""
    message: _Message | None = None
    response: str | None = None
    done: bool = False
    error: Any = None


class Turn:
    """One choice, put together from its pieces."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.calls_a_tool = False
        self.finish_reason: str | None = None

    def add(self, message: _Message) -> None:
        self.calls_a_tool |= bool(message.tool_calls or message.function_call)
        content = message.content or message.refusal or ""
        self.pieces.append(content if isinstance(content, str) else text_of(content)[0])


class Reply:
    def __init__(self) -> None:
        self.model = ""
        self.done = False
        self.turns: dict[int, Turn] = defaultdict(Turn)


_decode_completion = msgspec.json.Decoder(_Completion).decode
_decode_ollama_line = msgspec.json.Decoder(_OllamaLine).decode


def openai_reply(body: bytes, ended: bool) -> Reply:
    """A stream is whole once it gives a finish reason or `[DONE]`: servers differ in which they leave out."""
    reply = Reply()
    streamed = not body.lstrip().startswith(b"{")
    if not streamed and not ended:
        raise NotAnAnswer("cut off")
    reply.done = not streamed
    events = _events(body) if streamed else [body]
    if not events and ended and body.strip() and not body.lstrip().startswith(b":"):
        raise BadInput("the reply is neither JSON nor a stream of events")
    for place, event in enumerate(events, 1):
        if event == b"[DONE]":
            reply.done = True
            break
        if not (part := _decoded(event, _decode_completion, _Completion, may_be_cut=streamed and place == len(events))):
            break
        if part.error or part.object == "error":
            raise NotAnAnswer("error")
        if not streamed and part.choices is None:
            raise BadInput("the reply has no `choices`")
        reply.model = part.model or reply.model
        for position, choice in enumerate(part.choices or ()):
            turn = reply.turns[choice.index or 0 if streamed else position]
            turn.add(choice.delta or choice.message or _Message())
            turn.finish_reason = choice.finish_reason or turn.finish_reason
    return reply


def _events(stream: bytes) -> list[bytes]:
    """The data of each server-sent event."""
    events, data = [], []
    for line in (*stream.removeprefix(b"\xef\xbb\xbf").splitlines(), b""):
        field, _, value = line.partition(b":")
        if field == b"data":
            data.append(value.strip())
        elif field == b"error" or (field == b"event" and value.strip() == b"error"):
            raise NotAnAnswer("error")
        elif not line:
            if any(data):
                events.append(b"\n".join(data))
            data = []
    return events


def ollama_reply(body: bytes) -> Reply:
    """One JSON object a line, streamed or not, of which the last says `done`."""
    reply = Reply()
    lines = [body] if body.startswith((b"{\n", b"{\r")) else [line for line in body.splitlines() if line.strip()]
    for place, line in enumerate(lines, 1):
        if not (part := _decoded(line, _decode_ollama_line, _OllamaLine, may_be_cut=place == len(lines))):
            break
        if part.error:
            raise NotAnAnswer("error")
        reply.model, reply.done = part.model or reply.model, part.done
        reply.turns[0].add(part.message or _Message(part.response))
    return reply


def _decoded(data: bytes, decode: Callable[[bytes], _Part], kind: type[_Part], *, may_be_cut: bool) -> _Part | None:
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return decode(data)
    try:
        return msgspec.convert(parse_json(data), kind)
    except msgspec.ValidationError:
        raise BadInput("the reply is not shaped like a chat completion") from None
    except BadInput as error:
        if may_be_cut:
            return None
        raise BadInput(f"the reply is {error}") from None
