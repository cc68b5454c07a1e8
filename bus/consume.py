"""The one consume loop: pull what is waiting, commit its effects, then acknowledge."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable
from typing import Generic, NoReturn

import structlog
from nats.aio.msg import Msg
from nats.js import JetStreamContext

from .connection import Bus
from .messages import Event, Poison
from .provision import ACK_WAIT_SECONDS, ensure_consumer
from .subjects import Stream

_IDLE_SECONDS = 2
_CHECK_SECONDS = 5
_MOST_MESSAGES = 512
_PULL_BYTES = 4 * 2**20

log = structlog.get_logger()


class Consumer(Generic[Event]):
    """`read` turns a subject and body into an event or raises Poison; `commit` must be durable and safe to repeat."""

    def __init__(
        self,
        bus: Bus,
        stream: Stream,
        durable: str,
        topic: str,
        read: Callable[[str, bytes], Event],
        commit: Callable[[list[Event]], Awaitable[None]],
        set_aside: Callable[[str, int, str, str], None],
    ) -> None:
        self._bus, self._durable, self._topic = bus, durable, topic
        self._stream: Stream = stream
        self._read, self._commit, self._set_aside = read, commit, set_aside
        self._largest = 1
        # All that the stream held for this consumer at this monotonic time is committed.
        self.drained_at = 0.0

    async def run(self) -> NoReturn:
        await ensure_consumer(self._bus, self._stream, self._durable, self._topic)
        checked = time.monotonic()
        subscription = await self._bus.js.pull_subscribe_bind(self._durable, self._bus.subjects.stream(self._stream))
        while True:
            asked = time.monotonic()
            messages = await self._pull(subscription)
            if messages:
                await self._handle(messages)
            elif asked - checked > _CHECK_SECONDS:
                # A deleted stream looks just like a quiet one.
                await ensure_consumer(self._bus, self._stream, self._durable, self._topic)
                checked = asked
            if not messages or not messages[-1].metadata.num_pending:
                self.drained_at = asked

    async def _pull(self, subscription: JetStreamContext.PullSubscription) -> list[Msg]:
        # An idle `fetch(n)` waits to fill its batch, so wait for one message and then take what is behind it.
        messages: list[Msg] = []
        try:
            messages += await subscription.fetch(1, _IDLE_SECONDS)
            while messages and len(messages) < _MOST_MESSAGES and (waiting := messages[-1].metadata.num_pending):
                sizes = [len(message.data) for message in messages]
                self._largest = max(*sizes, self._largest // 2, 1)
                room = min(waiting, (_PULL_BYTES - sum(sizes)) // self._largest, 64)
                if room < 1 or not (more := await subscription.fetch(room, 0.5)):
                    break
                messages += more
        except TimeoutError:
            pass
        return messages

    async def _handle(self, messages: list[Msg]) -> None:
        events: list[Event] = []
        good: list[Msg] = []
        for message in messages:
            try:
                if not self._bus.subjects.covers(self._topic, message.subject):
                    raise Poison("wrong_subject")
                events.append(self._read(message.subject, message.data))
                good.append(message)
            except Poison as poison:
                place, digest = message.metadata.sequence.stream, hashlib.sha256(message.data).hexdigest()
                await asyncio.to_thread(self._set_aside, self._stream, place, digest, str(poison))
                log.warning("poison_set_aside", stream=self._stream, sequence=place, reason=str(poison))
                await message.term()
        if not events:
            return
        keeping = asyncio.create_task(_keep_claim(good))
        try:
            await self._commit(events)
        finally:
            keeping.cancel()
        for message in good:
            await message.ack()


async def _keep_claim(messages: list[Msg]) -> None:
    while True:
        await asyncio.sleep(ACK_WAIT_SECONDS / 3)
        for message in messages:
            await message.in_progress()
