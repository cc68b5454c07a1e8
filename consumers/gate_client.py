"""Ask the gate over the bus."""

import asyncio
import time

from nats.errors import NoRespondersError

from ..bus.connection import Bus
from ..bus.gate_messages import QUERY_TOPIC, GateQuery, Verdict
from ..rules.errors import BusError
from ..store.builds import checked_name

_REPLY_SECONDS = 30


async def ask_gate(bus: Bus, candidate: str, serving: str | None = None, start_seconds: float = 3) -> Verdict:
    """The gate's verdict, or BusError: no reply is never a promotion. A gate has `start_seconds` to come up."""
    baseline = None if serving is None else checked_name(serving, "the serving build")
    query = GateQuery(checked_name(candidate, "the candidate"), baseline)
    deadline = time.monotonic() + start_seconds
    while True:
        try:
            return await bus.ask(QUERY_TOPIC, query, Verdict, _REPLY_SECONDS)
        except BusError as error:
            if not isinstance(error.__context__, NoRespondersError) or time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.05)
