"""A copy of one request and its reply, and the answers in it."""

import zlib
from datetime import UTC, datetime

from msgspec.structs import replace

from ...rules.errors import BadInput
from ...rules.record import MAX_ROW_BYTES, Answer, Passage
from ..chat import ATTACHMENT, NotAnAnswer, asked, said
from ..files.json_rows import parse_json
from . import ollama
from .replies import Turn, ollama_reply, openai_reply

READABLE_ENCODINGS = frozenset({"identity", "gzip", "deflate"})

_TOO_LARGE = f"the request or its reply is larger than {MAX_ROW_BYTES // 2**20} MiB"


class Copy:
    """The bytes of one body, up to the limit."""

    def __init__(self, encoding: str = "") -> None:
        self.encoding = encoding
        self.size = 0
        self._chunks: list[bytes] = []

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if self.size <= MAX_ROW_BYTES:
            self._chunks.append(chunk)

    def decoded(self) -> bytes:
        body, encoding = b"".join(self._chunks), self.encoding.strip().lower() or "identity"
        if encoding not in READABLE_ENCODINGS:
            raise BadInput("a body is compressed by something other than gzip or deflate")
        if encoding != "identity":
            try:
                body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, MAX_ROW_BYTES + 1)
            except zlib.error:
                raise BadInput("a compressed body is damaged") from None
        if max(self.size, len(body)) > MAX_ROW_BYTES:
            raise BadInput(_TOO_LARGE)
        return body


class Exchange:
    """`names` holds the citizen, channel, digest and wrapper. `ended` says that the reply came to its proper end."""

    def __init__(self, path: str, names: dict[str, str], request_encoding: str, authorization: str | None) -> None:
        self.path, self.names = path, names
        self.authorization = authorization  # For asking the same server which digest a tag has.
        self.request, self.reply = Copy(request_encoding), Copy()
        self.status, self.ended = 0, False
        self.ts = datetime.now(UTC)

    @property
    def size(self) -> int:
        return min(self.request.size, MAX_ROW_BYTES) + min(self.reply.size, MAX_ROW_BYTES)

    def answers(self) -> list[Answer | NotAnAnswer]:
        """One outcome for each choice in the reply. Raises BadInput where an answer may be there and cannot be read."""
        try:
            if self.status != 200:
                raise NotAnAnswer("error" if self.status else "cut off")
            native = self.path.endswith(ollama.PATHS)
            reply = ollama_reply(self.reply.decoded()) if native else openai_reply(self.reply.decoded(), self.ended)
        except NotAnAnswer as reason:
            return [reason]
        request = parse_json(self.request.decoded())
        if not isinstance(request, dict):
            raise BadInput("the request is not a JSON object")
        prompt = asked(ollama.as_chat(request) if native else request)
        # These are the tokens of earlier turns, which only the model can read.
        unread = (Passage("", role=ATTACHMENT),) if native and request.get("context") else ()
        # The reply names what really served; `transformers serve` adds the default revision to that.
        model = (reply.model or str(request.get("model") or "")).removesuffix("@main")
        prompt = replace(prompt, context=prompt.context + unread, model=model, ts=self.ts, **self.names)
        return [_answer(prompt, turn, done=reply.done) for turn in reply.turns.values()] or [NotAnAnswer("cut off")]


def _answer(prompt: Answer, turn: Turn, *, done: bool) -> Answer | NotAnAnswer:
    if not (done or turn.finish_reason):
        return NotAnAnswer("cut off")
    try:
        text = said({"content": "".join(turn.pieces), "tool_calls": turn.calls_a_tool}, turn.finish_reason)
    except NotAnAnswer as reason:
        return reason
    return replace(prompt, answer=text)
