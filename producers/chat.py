"""An OpenAI-style chat, from a log or through the proxy, as a question, a context and an answer."""

from collections.abc import Mapping
from typing import Any

import msgspec

from ..rules.errors import BadInput, OnrecordError
from ..rules.record import Answer, Passage

# Stands for what the model was shown and no rule can read: an image, a sound, a file.
ATTACHMENT = "attachment"

_ROLES = {"developer": "system", "function": "tool", "human": "user", "ai": "assistant", "model": "assistant"}

# What shapes an answer, and so must be sent again. A list keeps out the API keys that gateways take in the body.
_PARAMS = frozenset(
    """temperature top_p top_k min_p typical_p seed stop max_tokens max_completion_tokens min_tokens
    frequency_penalty presence_penalty repetition_penalty repeat_penalty length_penalty logit_bias
    response_format reasoning_effort reasoning thinking verbosity chat_template_kwargs documents
    tools tool_choice parallel_tool_calls functions function_call
    grammar json_schema structured_outputs guided_json guided_regex guided_choice guided_grammar""".split()  # noqa: SIM905
)


class NotAnAnswer(OnrecordError):
    """The turn is a tool call, an error or cut off. It is counted under this reason, and never graded."""


def messages_of(request: Mapping[str, Any]) -> list[dict[str, Any]]:
    messages = request.get("messages")
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise BadInput("`messages` must be a list of objects with `role` and `content`")
    return messages


def asked(request: Mapping[str, Any]) -> Answer:
    """All of an answer but its text. The last user message is the question; the rest of the request is context."""
    messages = messages_of(request)
    params = {name: value for name, value in request.items() if name in _PARAMS and value not in (None, "")}
    if isinstance(tools := params.get("tools"), list):
        # A remote tool's entry holds the credentials for it.
        params["tools"] = [tool for tool in tools if isinstance(tool, dict) and "function" in tool]
    roles = [role_of(message) for message in messages]
    last_user = max((place for place, role in enumerate(roles) if role == "user"), default=None)
    question, context = "", []
    for place, (role, message) in enumerate(zip(roles, messages, strict=True)):
        text, attached = text_of(message.get("content"))
        if place == last_user:
            question = text
        elif text:
            context.append(Passage(text, role=role))
        if calls := message.get("tool_calls") or message.get("function_call"):
            context.append(Passage(as_json(calls), role="assistant"))
        if attached:
            context.append(Passage("", role=ATTACHMENT))
    for name in ("documents", "tools", "functions"):
        if params.get(name):
            context.append(Passage(as_json(params[name]), role="system"))
    temperature = params.get("temperature")
    return Answer(
        answer="",
        question=question,
        context=tuple(context),
        temperature=float(temperature) if isinstance(temperature, int | float) and abs(temperature) < 1e9 else None,
        messages=messages,
        params=params or None,
    )


def said(message: object, finish_reason: object = None) -> str:
    """The text of the model's turn. Reasoning that came in a field of its own was never shown, and is left out."""
    if not isinstance(message, dict):
        raise BadInput("the reply has no `message`")
    if message.get("tool_calls") or message.get("function_call") or finish_reason in ("tool_calls", "function_call"):
        raise NotAnAnswer("tool call")
    if finish_reason in ("content_filter", "error", "abort"):
        raise NotAnAnswer("cut off")
    text = text_of(message.get("content"))[0] or text_of(message.get("refusal"))[0]
    if not text.strip():
        raise NotAnAnswer("no text")
    return text


def role_of(message: Mapping[str, Any]) -> str:
    role = message.get("role") or message.get("type")
    if not isinstance(role, str):
        raise BadInput("a message has no `role`")
    return _ROLES.get(role.lower(), role.lower())


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def text_of(content: object) -> tuple[str, bool]:
    """A message's text, and whether it came with something that is not text."""
    if content is None or isinstance(content, str):
        return content or "", False
    if not isinstance(content, list):
        return as_json(content), False
    texts, attached = [], False
    for part in content:
        if not isinstance(part, dict):
            texts.append(str(part))
        elif isinstance(text := part.get("text", part.get("refusal")), str):
            texts.append(text)
        elif "type" not in part:
            texts.append(as_json(part))
        elif part["type"] not in ("thinking", "reasoning"):
            attached = True
    return "\n\n".join(texts), attached
