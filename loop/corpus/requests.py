"""An answer's request as it was sent, in the shape that TRL's conversational formats take."""

from contextlib import suppress
from typing import Any

import msgspec

from ...producers.chat import ATTACHMENT, as_json, role_of, text_of
from ...producers.paths import Ask
from ...rules.errors import BadInput
from ...rules.record import Answer

Message = dict[str, Any]

_TURNS = ("system", "user", "assistant")


class Request(msgspec.Struct, frozen=True):
    """`columns` holds what else the chat template was given: `tools` and `chat_template_kwargs`."""

    messages: list[Message]
    columns: dict[str, Any]


def request_of(answer: Answer) -> Request | None:
    """None where the model was shown something that is not text: a row without it would teach guessing."""
    if any(passage.role == ATTACHMENT for passage in answer.context):
        return None
    if not answer.messages:
        return Request(_rebuilt(answer), {})
    try:
        messages = [_message(message) for message in answer.messages]
    except BadInput:
        return None
    if len(messages) > 1 and messages[-1] == reply(answer.answer)[0]:
        messages.pop()
    return Request(messages, _columns(answer.params or {}))


def reply(text: str) -> list[Message]:
    return [{"role": "assistant", "content": text}]


def _rebuilt(answer: Answer) -> list[Message]:
    """Where the request was not kept: earlier turns as turns, then record and question as a probe puts them."""
    turns = [{"role": each.role, "content": each.text} for each in answer.context if each.role in _TURNS]
    record = tuple(each for each in answer.context if each.role not in _TURNS)
    return [*turns, {"role": "user", "content": Ask(answer.question, record).text}]


def _message(sent: Message) -> Message:
    text, attached = text_of(sent.get("content"))
    if attached:
        raise BadInput("the message is not all text")
    message = {"role": role_of(sent), "content": text}
    message |= {key: sent[key] for key in ("name", "tool_call_id") if sent.get(key)}
    if isinstance(calls := sent.get("tool_calls"), list) and calls:
        return message | {"tool_calls": [_call(call) for call in calls]}
    return message


def _call(call: Any) -> Any:
    """The API carries a call's arguments as a string; chat templates want the object, as a server gives it them."""
    with suppress(KeyError, TypeError, ValueError, msgspec.DecodeError, RecursionError):
        function = call["function"]
        return call | {"function": function | {"arguments": msgspec.json.decode(function["arguments"])}}
    return call


def _columns(params: dict[str, Any]) -> dict[str, Any]:
    given = params.get("chat_template_kwargs")
    template = (given if isinstance(given, dict) else {}) | (
        {"documents": params["documents"]} if params.get("documents") else {}
    )
    columns = {"tools": params.get("tools") and as_json(params["tools"]), "chat_template_kwargs": template}
    return {name: value for name, value in columns.items() if value}
