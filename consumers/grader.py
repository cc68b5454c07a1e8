"""The grader service, one a host: it grades, relays every outbox, sends the host's marks and fills gaps."""

import asyncio
from typing import NoReturn

import msgspec
import structlog

from ..bus.batches import batch_reader
from ..bus.connection import Bus, until_first, woken
from ..bus.consume import Consumer
from ..bus.facts import Statement
from ..bus.messages import Batch, Gap, Heartbeat, Replay
from ..bus.subjects import FLEET
from ..producers.relay import Relay
from ..rules.days import now_ms, today
from ..store.facts import Facts
from ..store.gauges import Gauges
from ..store.home import Home
from ..store.journal import journals, outboxes
from .grading import Grading

HEARTBEAT_SECONDS = 5
_SWEEP_SECONDS = 1
_BEAT_PAUSE_SECONDS = 0.1

log = structlog.get_logger()


async def serve_grader(home: Home, bus: Bus) -> None:
    await _Grader(home, bus).run()


class _Grader:
    def __init__(self, home: Home, bus: Bus) -> None:
        self._home, self._bus = home, bus
        self._facts, self._gauges = Facts(home), Gauges(home)
        self._sweep, self._publish, self._beat, self._replay = (asyncio.Event() for _ in range(4))
        loop = asyncio.get_running_loop()
        self._grading = Grading(home, lambda: loop.call_soon_threadsafe(self._publish.set))
        self._grade_relay = Relay(self._grading.grades.journal, home.host)
        self._gaps: list[Gap] = []

    async def run(self) -> None:
        host, bus, set_aside = self._home.host, self._bus, self._facts.receipts.set_aside
        read_answers = batch_reader(Batch[msgspec.Raw], host_token=-2)
        read_facts = batch_reader(Batch[Statement], host_token=None)
        try:
            await asyncio.to_thread(self._grading.catch_up, set())
            await bus.listen(f"replay.{host}", Replay, self._on_replay)
            log.info("grader_ready", host=host, ruler=self._grading.ruler)
            await until_first(
                Consumer(
                    bus, "answers", f"grader-{host}", f"answers.{host}.*", read_answers, self._grade, set_aside
                ).run(),
                Consumer(bus, "facts", f"facts-{host}", f"facts.{FLEET}", read_facts, self._learn, set_aside).run(),
                self._keep_sweeping(),
                self._keep_publishing(),
                self._keep_beating(),
                self._keep_replaying(),
            )
        finally:
            await asyncio.to_thread(self._grading.stop)

    async def _grade(self, batches: list[Batch[msgspec.Raw]]) -> None:
        await asyncio.to_thread(self._grading.catch_up, {batch.outbox for batch in batches})

    async def _learn(self, batches: list[Batch[Statement]]) -> None:
        await asyncio.to_thread(self._facts.learn, batches)
        self._sweep.set()

    async def _on_replay(self, replay: Replay, _host: str) -> None:
        if replay.gaps and not self._gaps:
            self._gaps = replay.gaps
            self._replay.set()
        self._sweep.set()

    async def _keep_sweeping(self) -> NoReturn:
        """Do what no message announced: a citizen may have died, or had no bus, after it wrote."""
        seen: dict[str, int] = {}
        prompted = True
        while True:
            marks = await asyncio.to_thread(self._grading.catch_up)
            sent = 0
            for journal in outboxes(self._home.host_db):
                if journal.name != "grades":
                    sent += await Relay(journal, self._home.host).flush(self._bus)
            self._publish.set()
            if prompted or sent:
                self._beat.set()
            for mark in marks:
                # Rows newer than the last sweep are left to their own producer's relay.
                if (overdue := seen.get(mark.outbox, 0)) > mark.sent:
                    await Relay(self._home.ledger_named(mark.name).journal, self._home.host).flush(self._bus, overdue)
                seen[mark.outbox] = mark.head
            prompted = await woken(self._sweep, _SWEEP_SECONDS)

    async def _keep_publishing(self) -> NoReturn:
        while True:
            if await self._grade_relay.flush(self._bus, eager=False):
                self._beat.set()
            await woken(self._publish, 3600)

    async def _keep_beating(self) -> NoReturn:
        while True:
            await self._bus.send(f"hosts.{self._home.host}", await asyncio.to_thread(self._heartbeat))
            await asyncio.sleep(_BEAT_PAUSE_SECONDS)
            await woken(self._beat, HEARTBEAT_SECONDS)

    def _heartbeat(self) -> Heartbeat:
        # The order matters: what `settled` vouches for must be inside the marks read after it.
        ts_ms = now_ms()
        ledgers, settled = self._grading.report()
        due = self._grading.grades.last_before(today())
        marks = [journal.mark() for journal in outboxes(self._home.host_db) if journal.delivery == "batched"]
        return Heartbeat(
            host=self._home.host,
            ts_ms=ts_ms,
            key_id=self._home.key.id,
            ruler=self._grading.ruler,
            settled=settled,
            ledgers=ledgers,
            outboxes=[msgspec.structs.replace(mark, due=due if mark.name == "grades" else mark.head) for mark in marks],
            private=[journal.mark() for journal in journals(self._home.host_db) if journal.delivery == "private"],
            registries=self._facts.receipts.unbroken(),
            gauges=self._gauges.all() | {"poison": self._facts.receipts.poison_count()},
        )

    async def _keep_replaying(self) -> NoReturn:
        while True:
            await woken(self._replay, 3600)
            by_id = {journal.id: journal for journal in outboxes(self._home.host_db)}
            for gap in self._gaps:
                if journal := by_id.get(gap.outbox):
                    log.info("publishing_again", outbox=journal.name, first=gap.first, last=gap.last)
                    await Relay(journal, self._home.host).replay(self._bus, gap.first, gap.last)
            self._gaps = []
