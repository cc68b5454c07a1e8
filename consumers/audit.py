"""Lets `verify` on a host ask the central home what it has seen of that host."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from ..bus.connection import Bus
from ..bus.fleet_messages import AUDIT_TOPIC, CountsPage, CountsQuery, Marks, MarksQuery
from ..bus.messages import Poison
from ..store.home import Home
from ..store.witness import CentralWitness

_REPLY_SECONDS = 30


async def answer_audits(home: Home, bus: Bus) -> None:
    """Subscribe, for as long as the connection lasts."""
    witness = CentralWitness(home)

    async def answer(look: Callable[[Any], Any], query: MarksQuery | CountsQuery, host: str) -> Marks | CountsPage:
        if query.host != host:
            raise Poison("wrong_host")
        return await asyncio.to_thread(look, query)

    await bus.listen(f"{AUDIT_TOPIC}.marks.*", MarksQuery, partial(answer, witness.marks))
    await bus.listen(f"{AUDIT_TOPIC}.counts.*", CountsQuery, partial(answer, witness.counts))


class RemoteWitness:
    """Make it on the bus's event loop, and call it from another thread."""

    def __init__(self, bus: Bus) -> None:
        self._bus, self._loop = bus, asyncio.get_running_loop()

    def marks(self, query: MarksQuery) -> Marks:
        asking = self._bus.ask(f"{AUDIT_TOPIC}.marks.{query.host}", query, Marks, _REPLY_SECONDS)
        return asyncio.run_coroutine_threadsafe(asking, self._loop).result()

    def counts(self, query: CountsQuery) -> CountsPage:
        asking = self._bus.ask(f"{AUDIT_TOPIC}.counts.{query.host}", query, CountsPage, _REPLY_SECONDS)
        return asyncio.run_coroutine_threadsafe(asking, self._loop).result()
