"""Ollama's own requests in OpenAI's form, so that they can be sent again, and the digests behind its tags."""

import time
from typing import Any

import aiohttp

from ..chat import as_json
from ..ollama import digest_of, read_digests

PATHS = ("/api/chat", "/api/generate")

_OPTION_NAMES = {"num_predict": "max_tokens"}
_LOOKUP = aiohttp.ClientTimeout(total=2)
_RETRY_SECONDS = 60
# The first bytes of each format, in base64.
_IMAGE_TYPES = {"/9j/": "jpeg", "UklG": "webp", "R0lG": "gif"}


def as_chat(request: dict[str, Any]) -> dict[str, Any]:
    """A request to `/api/chat` or `/api/generate`, as one to `/v1/chat/completions`."""
    messages = request.get("messages")
    if not isinstance(messages, list):
        shown = [{"role": "system", "content": request[name]} for name in ("system", "suffix") if request.get(name)]
        messages = [*shown, {"role": "user", "content": request.get("prompt") or "", "images": request.get("images")}]
    options: dict[str, Any] = request["options"] if isinstance(request.get("options"), dict) else {}
    chat = {_OPTION_NAMES.get(name, name): value for name, value in options.items()}
    if isinstance(limit := chat.get("max_tokens"), int) and limit < 0:
        del chat["max_tokens"]
    if shape := request.get("format"):
        schema = {"type": "json_schema", "json_schema": {"name": "answer", "schema": shape}}
        chat["response_format"] = schema if isinstance(shape, dict) else {"type": "json_object"}
    return chat | {"messages": _messages(messages), "tools": request.get("tools")}


def _messages(messages: list[Any]) -> list[Any]:
    """OpenAI's form ties a tool's result to its call by an id; Ollama's goes by their order."""
    converted, unanswered = [], []
    for place, message in enumerate(messages):
        if not isinstance(message, dict):
            return messages
        turn = {"role": message.get("role"), "content": message.get("content") or ""}
        if isinstance(images := message.get("images"), list) and images:
            turn["content"] = [{"type": "text", "text": turn["content"]}, *map(_image, map(str, images))]
        if isinstance(calls := message.get("tool_calls"), list) and calls:
            turn["tool_calls"] = [_call(call, f"call_{place}_{number}") for number, call in enumerate(calls)]
            unanswered = [call["id"] for call in reversed(turn["tool_calls"])]
        if turn["role"] == "tool" and unanswered:
            turn["tool_call_id"] = unanswered.pop()
        converted.append(turn)
    return converted


def _image(data: str) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": f"data:image/{_IMAGE_TYPES.get(data[:4], 'png')};base64,{data}"}}


def _call(call: Any, name: str) -> dict[str, Any]:
    function = call["function"] if isinstance(call, dict) and isinstance(call.get("function"), dict) else {}
    arguments = as_json(function.get("arguments") or {})
    return {"id": name, "type": "function", "function": {"name": function.get("name"), "arguments": arguments}}


class Digests:
    """Tags move, so Ollama is asked after each batch of answers. Any other server is asked once a minute."""

    def __init__(self, client: aiohttp.ClientSession, upstream: str) -> None:
        self._client, self._url = client, f"{upstream}/api/tags"
        self._is_ollama = False
        self._not_before = 0.0
        self._by_tag: dict[str, str] = {}

    async def refresh(self, authorization: str | None) -> None:
        self._by_tag = {}
        if not self._is_ollama and time.monotonic() < self._not_before:
            return
        headers = {"Authorization": authorization} if authorization else {}
        try:
            async with self._client.get(self._url, headers=headers, timeout=_LOOKUP, allow_redirects=False) as response:
                self._by_tag = await read_digests(response)
        except (aiohttp.ClientError, TimeoutError, ValueError):
            return
        if response.status < 500:
            self._not_before = time.monotonic() + _RETRY_SECONDS
        self._is_ollama |= bool(self._by_tag)

    def of(self, model: str) -> str:
        return digest_of(self._by_tag, model)
