"""Records copies of exchanges after they are served, so that neither the disk nor the bus can slow or fail one."""

import asyncio
from collections import Counter
from contextlib import suppress

import structlog
from msgspec.structs import replace

from ...rules.errors import OnrecordError
from ...rules.record import Answer
from ...store.gauges import Gauges
from ..chat import NotAnAnswer
from ..recorder import Recorder
from .exchange import Exchange
from .ollama import Digests

MAX_WAITING_BYTES = 256 * 2**20

log = structlog.get_logger()


class Tap:
    def __init__(self, recorder: Recorder, digests: Digests) -> None:
        self._recorder, self._digests = recorder, digests
        self._gauges = Gauges(recorder.home)
        self._waiting: list[Exchange] = []
        self._waiting_bytes = 0
        self._wake, self._closing = asyncio.Event(), False
        self._gauged = 0
        self.recorded = self.unrecorded = 0
        self.skipped: Counter[str] = Counter()
        self._task = asyncio.create_task(self._run())

    def add(self, exchange: Exchange) -> None:
        if self._waiting_bytes + exchange.size > MAX_WAITING_BYTES:
            self._lose(OnrecordError("the disk is not keeping up with the traffic"))
        else:
            self._waiting.append(exchange)
            self._waiting_bytes += exchange.size
        self._wake.set()

    async def close(self) -> None:
        """Record all that is waiting."""
        self._closing = True
        self._wake.set()
        await self._task

    async def _run(self) -> None:
        while self._waiting or not self._closing:
            if not self._waiting:
                await self._wake.wait()
            self._wake.clear()
            batch, self._waiting = self._waiting, []
            await self._record(batch)
            self._waiting_bytes -= sum(exchange.size for exchange in batch)
            if missed := self.unrecorded - self._gauged:
                # A disk that refused the answer may refuse its count, which is then tried with the next batch.
                with suppress(OnrecordError, OSError):
                    await asyncio.to_thread(self._gauges.add, "unrecorded", missed)
                    self._gauged += missed

    async def _record(self, batch: list[Exchange]) -> None:
        answers = [answer for exchange in batch for answer in self._answers(exchange)]
        if not all(answer.digest for answer in answers):
            await self._digests.refresh(batch[-1].authorization)
            answers = [replace(answer, digest=answer.digest or self._digests.of(answer.model)) for answer in answers]
        for outcome in await asyncio.gather(*map(self._recorder.record, answers), return_exceptions=True):
            if isinstance(outcome, BaseException):
                self._lose(outcome)
            else:
                self.recorded += 1

    def _answers(self, exchange: Exchange) -> list[Answer]:
        try:
            outcomes = exchange.answers()
        except Exception as error:
            self._lose(error)
            return []
        self.skipped.update(str(outcome) for outcome in outcomes if isinstance(outcome, NotAnAnswer))
        return [outcome for outcome in outcomes if isinstance(outcome, Answer)]

    def _lose(self, error: BaseException) -> None:
        self.unrecorded += 1
        # Only our own errors, and the system's, are sure not to quote the text.
        cause = str(error) if isinstance(error, OnrecordError | OSError) else type(error).__name__
        log.error("answer_not_recorded", cause=cause, unrecorded=self.unrecorded)
