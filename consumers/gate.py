"""The gate service: it answers queries, publishes changes of standing unasked, and listens for colony verdicts."""

import asyncio
import time
from collections import deque
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

import msgspec
import structlog
from nats.aio.msg import Msg

from ..bus.connection import Bus, until_first
from ..bus.gate_messages import (
    COLONY_SUBJECT,
    OUTCOMES_TOPIC,
    QUERY_TOPIC,
    GateQuery,
    Outcome,
    OutcomeReceipt,
    OutcomeReport,
    Verdict,
)
from ..bus.messages import Replay
from ..producers.colony import as_outcome
from ..producers.relay import Relay
from ..rules.days import now_ms, to_moment
from ..rules.errors import BadInput
from ..store.facts import Facts
from ..store.home import Home
from ..store.hosts import Hosts
from ..store.outcomes import OutcomeBook
from ..store.verdicts import Verdicts

if TYPE_CHECKING:
    from .standing import Gate

_WATCH_SECONDS = 2
# How long a query waits for grades that are on their way, and for hosts to answer a gate that has just started.
_PATIENCE_SECONDS = 2
_ROLL_CALL_SECONDS = 7

log = structlog.get_logger()


async def serve_gate(home: Home, bus: Bus) -> None:
    service, listener = GateService(home, bus), ColonyListener(home, bus)
    await until_first(listener.run(), service.run())


class GateService:
    def __init__(self, home: Home, bus: Bus) -> None:
        self._home, self._bus, self._started = home, bus, time.monotonic()
        self._hosts, self._verdicts = Hosts(home), Verdicts(home)
        self._relay = Relay(self._verdicts.outbox, home.host)
        self._judged: object = None

    @cached_property
    def _gate(self) -> "Gate":
        # Imported on first use, so that a short-lived private service does not wait for numpy and scipy.
        from .standing import Gate

        return Gate(self._home)

    async def run(self) -> NoReturn:
        await self._bus.listen(QUERY_TOPIC, GateQuery, self._on_query, queue="gate")
        log.info("gate_ready")
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            if await asyncio.to_thread(self._keep_changes):
                await self._relay.flush(self._bus)

    async def _on_query(self, query: GateQuery, _: str) -> Verdict:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for host in self._awaited_hosts():
            await self._bus.send(f"replay.{host}", Replay())
        while self._awaited_hosts() and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        verdict = await asyncio.to_thread(lambda: self._verdicts.keep(self._gate.case(query.candidate, query.serving)))
        await self._relay.flush(self._bus)
        log.info("verdict_asked", id=verdict.id, verdict=verdict.verdict, candidate=verdict.candidate)
        return verdict

    def _awaited_hosts(self) -> set[str]:
        """The hosts whose trouble is likely to pass in a moment."""
        problems = self._hosts.problems()
        if time.monotonic() - self._started < _ROLL_CALL_SECONDS:
            return {problem.host for problem in problems if problem.code in ("grades_missing", "host_silent")}
        silent = {problem.host for problem in problems if problem.code == "host_silent"}
        return {problem.host for problem in problems if problem.code == "grades_missing"} - silent

    def _keep_changes(self) -> bool:
        """Store the verdict of each candidate whose standing has changed, once no grades are on their way."""
        stamp = self._gate.stamp()
        if stamp == self._judged or self._awaited_hosts():
            return False
        for case in self._gate.standings():
            if _has_changed(self._verdicts.last_published(case.verdict.candidate), case.verdict):
                verdict = self._verdicts.keep(case)
                log.info("standing_changed", id=verdict.id, verdict=verdict.verdict, candidate=verdict.candidate)
        self._judged = stamp
        return True


def _has_changed(last: Verdict | None, now: Verdict) -> bool:
    """A candidate starts with every evaluator holding, which is no news."""
    if last is None:
        return set(now.evaluators.values()) != {"hold"}
    return (last.evaluators, last.serving) != (now.evaluators, now.serving)


class ColonyListener:
    """States outcomes from the bus as this host's facts, so that they take the same way as those from a file."""

    def __init__(self, home: Home, bus: Bus) -> None:
        self._bus, self._facts = bus, Facts(home)
        self._relay = Relay(self._facts.journal, home.host)
        self._waiting: deque[Outcome] = deque()
        self._arrived, self._turn = asyncio.Event(), asyncio.Lock()

    @cached_property
    def _book(self) -> OutcomeBook:
        return OutcomeBook(self._facts)

    async def run(self) -> NoReturn:
        await self._bus.nc.subscribe(COLONY_SUBJECT, cb=self._on_verdict)
        await self._bus.listen(OUTCOMES_TOPIC, OutcomeReport, lambda report, _: self._state(report.outcomes))
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            await self._state(tuple(self._waiting.popleft() for _ in range(len(self._waiting))))

    async def _on_verdict(self, message: Msg) -> None:
        try:
            outcome = as_outcome(msgspec.json.decode(message.data, type=dict))
        except (BadInput, ValueError, RecursionError) as error:
            log.warning("colony_verdict_refused", reason=str(error) if isinstance(error, BadInput) else "malformed")
            return
        if outcome:
            self._waiting.append(outcome)
            self._arrived.set()

    async def _state(self, outcomes: tuple[Outcome, ...]) -> OutcomeReceipt:
        dated = [msgspec.structs.replace(one, ts=one.ts or to_moment(now_ms())) for one in outcomes]
        async with self._turn:
            receipt = await asyncio.to_thread(lambda: self._book.add(dated, "bus"))
        await self._relay.flush(self._bus)
        return receipt
