"""`Citizen` and `BlockingCitizen`: how an agent written in Python records what it serves."""

import asyncio
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

import msgspec

from ..rules.errors import BadInput
from ..rules.record import Answer, Context, passages
from ..store.home import Home
from ..store.ledger import Recorded
from .recorder import Recorder


class Details(TypedDict, total=False):
    """The optional fields of an answer. Given to a citizen, they are the defaults for each `record`."""

    question: str | None
    id: str | None
    citizen: str | None
    model: str | None
    digest: str | None
    wrapper: str | None
    temperature: float | None
    ts: datetime | str | None
    channel: str | None
    shadow: bool
    probe: bool
    answerable: bool | None
    messages: list[dict[str, Any]] | None
    params: dict[str, Any] | None


class _Citizen:
    def __init__(self, name: str = "", *, home: str | Path | None = None, **defaults: Unpack[Details]) -> None:
        self._defaults = {"citizen": name, **_given(defaults)}
        self._recorder = Recorder(Home(home))

    def _answer(self, answer: str, context: Context, details: Details) -> Answer:
        if context is None:
            raise BadInput("`context` is required; pass [] where the model was shown nothing")
        fields = {**self._defaults, **_given(details), "answer": answer, "context": passages(context)}
        try:
            return msgspec.convert(fields, Answer)
        except msgspec.ValidationError as error:
            raise BadInput(str(error)) from None

    def _close(self) -> None:
        self._recorder.close()
        self._recorder.home.close()


class Citizen(_Citizen):
    """Records answers in the citizen's own ledger. Use it with `async with`, or call `close`."""

    async def record(self, *, answer: str, context: Context, **details: Unpack[Details]) -> Recorded:
        """Return once the answer is on disk, never waiting for the bus.

        Raises BadInput for a field of the wrong type or past a limit, Conflict where the id is on record with
        other content, and StoreError where the disk refuses.
        """
        return await self._recorder.record(self._answer(answer, context, details))

    async def close(self) -> None:
        await asyncio.to_thread(self._close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class BlockingCitizen(_Citizen):
    """`Citizen` for code without an event loop. Threads may share one."""

    def record(self, *, answer: str, context: Context, **details: Unpack[Details]) -> Recorded:
        return self._recorder.record_blocking(self._answer(answer, context, details))

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _given(details: Details) -> dict[str, object]:
    return {name: value for name, value in details.items() if value is not None}
