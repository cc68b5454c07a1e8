"""The formats that a row of answers may have, each recognised by its fields."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from ...rules.errors import BadInput
from ...rules.record import Answer, Passage
from ..chat import NotAnAnswer, asked, messages_of, role_of, said
from .cells import AmbiguousDate, DateOrder, as_bool, as_number, as_text, as_time, is_blank
from .contexts import context_of, shown, unpacked
from .source import fold

FIELDS = Answer.__struct_fields__

_NAMES = ("id", "citizen", "model", "digest", "wrapper", "channel")
_PLAIN_NAME = re.compile(r"[\w .-]{1,30}")

# Our own names come first, then those of Ragas, DeepEval and common logs.
_ALIASES = {
    "answer": ("answer", "response", "actual_output"),
    "context": ("retrieved_contexts", "retrieval_context", "contexts", "context"),
    "question": ("question", "user_input", "input", "query"),
    "ts": ("ts", "timestamp", "created_at"),
}
_KANNAKA = {
    "answer": ("answer_text",),
    "question": ("query_text",),
    "citizen": ("agent_id",),
    "digest": ("model_digest",),
    "ts": ("ts_ms",),
}
_ROGUE_AGENT = {
    "answer": ("content",),
    "question": ("user",),
    "id": ("answer_id",),
    "citizen": ("identity",),
    "model": ("model", "gateway_model"),
    "digest": ("model_digest",),
    "ts": ("t_done", "t_sent"),
}
_ROGUE_AGENT_SHOWN = ("recall", "collective", "graph")
_CHAT = {
    "answer": ("answer", "response", "completion", "output", "choices", "message"),
    "context": _ALIASES["context"],
    "messages": ("messages", "request"),
    "ts": (*_ALIASES["ts"], "created"),
}

# Any of these marks the header of a table of answers.
HEADINGS = frozenset(
    {*_ALIASES["answer"], *_ALIASES["context"], *_ALIASES["question"]}
    | {"answer_text", "query_text", "answer_id", "identity", "messages", "request", "completion"}
)


class Fields:
    """One row, read by the names of its format."""

    def __init__(self, row: dict[str, Any], shape: "Shape", order: DateOrder | None) -> None:
        self._row, self._sources = row, shape.sources
        self.order: DateOrder | None = order

    def has(self, field: str) -> bool:
        return field in self._sources

    def named(self, field: str) -> tuple[Any, str]:
        """The first value that the row gives for a field, and the name that it has there."""
        names = self._sources.get(field, ())
        for name in names:
            if (value := self._row[name]) is not None and value != "":
                return value, name
        return (self._row[names[0]], names[0]) if names else (None, field)

    def __getitem__(self, field: str) -> Any:
        return self.named(field)[0]

    def text(self, field: str) -> str:
        value, name = self.named(field)
        return value if isinstance(value, str) else as_text(value, name)

    def structure(self, field: str, kind: Any, described: str) -> Any:
        value, name = self.named(field)
        try:
            return None if is_blank(value) else msgspec.convert(unpacked(value), kind)
        except msgspec.ValidationError:
            raise BadInput(f"`{name}` must be {described}") from None

    @property
    def failed(self) -> bool:
        return bool(error := self["error"]) and not is_blank(error) and str(error).lower() != "false"


class Shape(msgspec.Struct, frozen=True):
    """How to read all rows that have one set of keys. `sources` gives, for a field, the keys that may hold it."""

    read: Callable[[Fields], Answer]
    sources: dict[str, tuple[str, ...]]
    own: bool = False  # Our own format, spelled exactly: such a row may need no more than a check of its types.
    lacks: str = ""  # Why no such row can be an answer.


def shape_of(keys: tuple[str, ...], columns: Mapping[str, str]) -> Shape:
    """Recognise a format. `columns` gives, for a field, the column that the user named for it."""
    spelled = {fold(key): key for key in keys} | {key: key for key in keys if key == fold(key)}
    has = spelled.keys() | columns.keys()
    needs = ["answer", "context"]
    if {"answer", "context"} <= has:
        read, aliases = _plain, _ALIASES | {"answer": ("answer",), "context": ("context",)}
    elif "answer_text" in has or {"agent_id", "query_sha256"} <= has:
        read, aliases = _kannaka, _KANNAKA
    elif "answer_id" in has or ("content" in has and not has.isdisjoint({"identity", *_ROGUE_AGENT_SHOWN})):
        read, aliases = _rogue_agent, _ROGUE_AGENT | {"context": ("context", "system", *_ROGUE_AGENT_SHOWN)}
    elif has.isdisjoint({"messages", "request"}) or not (
        has.isdisjoint(_ALIASES["context"]) or has.isdisjoint(_ALIASES["answer"])
    ):
        read, aliases = _plain, _ALIASES
    else:
        read, aliases, needs = _chat, _CHAT, []
    sources: dict[str, tuple[str, ...]] = {name: (key,) for name, key in spelled.items() if name not in aliases}
    for field, names in aliases.items():
        if found := tuple(spelled[name] for name in names if name in spelled):
            sources[field] = found
    for field, column in columns.items():
        if (key := column if column in keys else spelled.get(fold(column))) is None:
            return Shape(read, sources, lacks=f"there is no column `{column}`, which --map names{_among(keys)}")
        sources[field] = (key,)
    if missing := [field for field in needs if field not in sources]:
        fix = f"; if it has another name, give --map {missing[0]}=NAME"
        return Shape(read, sources, lacks=f"there is no `{missing[0]}` column{_among(keys)}{fix}")
    own = read is _plain and all(sources.get(field, (field,)) == (field,) for field in FIELDS)
    return Shape(read, sources, own and "error" not in sources)


def _among(keys: tuple[str, ...]) -> str:
    names = [key for key in keys if _PLAIN_NAME.fullmatch(key)]
    return f" among {', '.join(names[:12])}{', …' * (len(names) > 12)}" if names else ""


def _described(row: Fields, answer: Answer) -> Answer:
    """Add what every format may say about an answer."""
    try:
        ts = as_time(*row.named("ts"), row.order)
    except AmbiguousDate as error:
        raise BadInput(f"{error}; give --dates dmy or --dates mdy") from None
    temperature = as_number(*row.named("temperature"))
    return replace(
        answer,
        **{name: as_text(*row.named(name)) or getattr(answer, name) for name in _NAMES if row.has(name)},
        ts=ts or answer.ts,
        temperature=answer.temperature if temperature is None else temperature,
        shadow=bool(as_bool(*row.named("shadow"))),
        probe=bool(as_bool(*row.named("probe"))),
        answerable=as_bool(*row.named("answerable")),
    )


def _answer_text(row: Fields) -> str:
    if row.failed and not row["answer"]:
        raise NotAnAnswer("error")
    if row["answer"] is None:
        raise BadInput(f"`{row.named('answer')[1]}` is null")
    return row.text("answer")


def _plain(row: Fields) -> Answer:
    text = _answer_text(row)
    context, name = row.named("context")
    if context is None:
        raise BadInput(f"`{name}` is null; write [] where the model was shown nothing")
    # A table's row of totals or units looks like this.
    if not text and context == "":
        raise BadInput("the answer and the context are both empty")
    answer = Answer(
        answer=text,
        question=row.text("question"),
        context=context_of(context, name),
        messages=row.structure("messages", list[dict[str, Any]], "a list of objects"),
        params=row.structure("params", dict[str, Any], "an object"),
    )
    return _described(row, answer)


def _kannaka(row: Fields) -> Answer:
    if row.failed or not row["answer"]:
        raise NotAnAnswer("error")
    answer = _plain(row)
    text, channel = answer.answer, answer.channel
    # A notice is appended to the reply, and is not the model's words.
    if (notice := row.text("notice").strip()) and text.rstrip().endswith(notice):
        text = text.rstrip().removesuffix(notice).rstrip()
    # Channels go on the bus, so one that might name somebody else is cut to its kind.
    if channel not in ("ask.broadcast", f"ask.{answer.citizen}"):
        channel = channel.partition(".")[0]
    return replace(answer, answer=text, channel=channel, probe=row.text("from_declared").startswith("probe-"))


def _rogue_agent(row: Fields) -> Answer:
    if row.failed or row["answer"] is None:
        raise NotAnAnswer("error")
    context = [Passage(system, role="system")] if (system := row.text("system")) else []
    for name in _ROGUE_AGENT_SHOWN:
        context += shown(row[name])
    if row.named("context")[1] not in {row.named(name)[1] for name in ("system", *_ROGUE_AGENT_SHOWN)}:
        context += shown(row["context"])
    params = _token_limit(row) or None
    answer = Answer(answer=row.text("answer"), question=row.text("question"), context=tuple(context), params=params)
    return _described(row, answer)


def _chat(row: Fields) -> Answer:
    """The reply stands beside the messages, as text or as the server's response, or else it is the last of them."""
    request, reply = _body(unpacked(row["messages"])), _completion(row["answer"])
    if row.failed or reply.get("error"):
        raise NotAnAnswer("error")
    if not isinstance(request, dict):
        request = {"messages": request, "tools": unpacked(row["tools"]), **_token_limit(row)}
    request = request | (row.structure("params", dict[str, Any], "an object") or {})
    messages = messages_of(request)
    if system := request.get("system") or row["system"]:
        messages = [{"role": "system", "content": system}, *messages]
    if reply:
        choices = reply.get("choices") or [reply]
        choice = choices[0] if isinstance(choices, list) and isinstance(choices[0], dict) else {}
        text = said(choice.get("message"), choice.get("finish_reason"))
    elif messages and role_of(messages[-1]) == "assistant":
        text, messages = said(messages[-1], row["finish_reason"]), messages[:-1]
    elif messages and role_of(messages[-1]) == "tool":
        raise NotAnAnswer("tool call")
    else:
        raise BadInput("`messages` does not end with an assistant's turn, and the row has no `response`")
    answer = asked(request | {"messages": messages})
    answer = replace(
        answer,
        answer=text,
        context=answer.context + (context_of(*row.named("context")) if row["context"] else ()),
        model=as_text(request.get("model") or reply.get("model"), "model"),
        ts=as_time(reply.get("created") or reply.get("created_at") or None, "created"),
    )
    return _described(row, answer)


def _token_limit(row: Fields) -> dict[str, Any]:
    return {"max_tokens": int(limit)} if (limit := as_number(*row.named("max_tokens"))) else {}


def _body(value: Any) -> Any:
    return unpacked(value["body"]) if isinstance(value, dict) and "body" in value else value


def _completion(value: Any) -> dict[str, Any]:
    """A reply in the form of a server's response, whether the log kept that, its choices, its message or its text."""
    reply = _body(unpacked(value))
    if isinstance(reply, dict) and not reply.keys().isdisjoint({"role", "tool_calls"}):
        return {"message": reply}
    if isinstance(reply, dict) and (
        isinstance(reply.get("message"), dict) or "choices" in reply or (reply is value and "error" in reply)
    ):
        return reply
    if isinstance(reply, list) and reply and isinstance(reply[0], dict):
        if "message" in reply[0]:
            return {"choices": reply}
        if "role" in reply[0] and isinstance(reply[-1], dict):
            return {"message": reply[-1]}
    if isinstance(value, dict):
        return {"message": value} if "content" in value else {"choices": [{}]}
    return {"message": {"content": value}} if value else {}
