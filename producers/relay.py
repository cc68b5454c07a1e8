"""Publishes outboxes. Only rows that the stream has acknowledged are marked sent, and sent rows are kept."""

import asyncio
import secrets
import time
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import structlog
from nats.js.errors import NoStreamResponseError

from ..bus.connection import Bus
from ..bus.messages import MAX_EVENT_BYTES, Batch
from ..bus.provision import provision
from ..store.home import Home
from ..store.journal import Journal, outboxes

_PAGE_ROWS = 4_000
_WINDOW = 16
_HEADROOM_BYTES = 2_048
# Marking is a durable write of its own, and a lost mark costs only a repeat.
_MARK_SECONDS = 0.25

log = structlog.get_logger()


class _Outgoing(NamedTuple):
    topic: str
    first: int
    last: int
    body: bytes


class Relay:
    """Publishes one journal. Any number may run at once: consumers drop what they have seen."""

    def __init__(self, journal: Journal, host: str) -> None:
        self.journal, self._host = journal, host
        self._outbox, self._published, self._marked, self._marked_at = "", 0, 0, 0.0
        self._turn = asyncio.Lock()

    async def flush(self, bus: Bus, upto: int | None = None, *, eager: bool = True) -> int:
        """Publish what is unsent, and return how many rows that was. Unless `eager`, the mark may wait."""
        async with self._turn:
            mark = self.journal.mark()
            if mark.outbox != self._outbox:
                self._outbox, self._published, self._marked = mark.outbox, 0, 0
            start = self._published = max(self._published, mark.sent)
            self._marked = max(self._marked, mark.sent)
            head = mark.head if upto is None else min(upto, mark.head)
            while self._published < head:
                last = min(head, self._published + _PAGE_ROWS)
                await self._publish(bus, self._published + 1, last, "")
                self._published = last
                if last < head:
                    await self._mark()
            if eager or time.monotonic() - self._marked_at > _MARK_SECONDS:
                await self._mark()
            return self._published - start

    @property
    def unmarked(self) -> bool:
        return self._published > self._marked

    async def replay(self, bus: Bus, first: int, last: int) -> None:
        mark = self.journal.mark()
        self._outbox = self._outbox or mark.outbox
        last = min(last, mark.head)
        # A fresh id, or the server's memory of the lost message would swallow its repair.
        attempt = secrets.token_hex(4)
        for start in range(first, last + 1, _PAGE_ROWS):
            await self._publish(bus, start, min(last, start + _PAGE_ROWS - 1), attempt)

    async def _mark(self) -> None:
        if self.unmarked:
            await asyncio.to_thread(self.journal.mark_sent, self._published)
            self._marked, self._marked_at = self._published, time.monotonic()

    async def _publish(self, bus: Bus, first: int, last: int, attempt: str) -> None:
        limit = bus.nc.max_payload - _HEADROOM_BYTES
        messages = []
        for message in self._messages(first, last, min(limit // 2, MAX_EVENT_BYTES)):
            if len(message.body) <= limit:
                messages.append(message)
            else:
                log.error("too_large_for_server", outbox=self.journal.name, number=message.first, limit=limit)
        for start in range(0, len(messages), _WINDOW):
            window = messages[start : start + _WINDOW]
            try:
                await self._send(bus, window, attempt)
            except NoStreamResponseError:
                await provision(bus)
                await self._send(bus, window, attempt)

    async def _send(self, bus: Bus, window: list[_Outgoing], attempt: str) -> None:
        sends = [
            bus.js.publish(
                bus.subjects.of(message.topic),
                message.body,
                headers={"Nats-Msg-Id": f"{self.journal.name}-{self._outbox}-{message.first}-{message.last}{attempt}"},
            )
            for message in window
        ]
        for outcome in await asyncio.gather(*sends, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome

    def _messages(self, first: int, last: int, batch_bytes: int) -> Iterator[_Outgoing]:
        rows = self.journal.between(first, last)
        if self.journal.delivery == "plain":
            yield from (_Outgoing(topic, n, n, body) for n, _, topic, body in rows)
            return
        events: list[msgspec.Raw] = []
        size = 0
        for (n, chain, topic, body), following in zip(rows, [*rows[1:], None], strict=False):
            events.append(msgspec.Raw(body))
            size += len(body) + 1
            if (
                not following
                or following[0] != n + 1
                or following[2] != topic
                or size + len(following[3]) > batch_bytes
            ):
                batch = Batch(
                    host=self._host, outbox=self._outbox, first=n - len(events) + 1, chain=chain.hex(), events=events
                )
                yield _Outgoing(topic, batch.first, n, msgspec.json.encode(batch))
                events, size = [], 0


async def flush_home(home: Home, bus: Bus) -> int:
    """Publish all that this host's ledgers and outboxes have left unsent."""
    sent = 0
    for name in home.ledger_names():
        sent += await Relay(home.ledger_named(name).journal, home.host).flush(bus)
    for journal in outboxes(home.host_db):
        sent += await Relay(journal, home.host).flush(bus)
    return sent
