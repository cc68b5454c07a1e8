"""The aggregator: it counts grades, orders facts, keeps probe scores, stores closed days' tables and mends gaps."""

import asyncio
import time
from typing import NoReturn

import structlog

from ..bus.batches import batch_reader
from ..bus.connection import Bus, until_first, woken
from ..bus.consume import Consumer
from ..bus.facts import Statement
from ..bus.messages import (
    Batch,
    GradeEvent,
    Heartbeat,
    Poison,
    Progress,
    ProgressQuery,
    Replay,
    TablePage,
    TableQuery,
)
from ..bus.probe_messages import ProbeScore
from ..bus.provision import ensure_stream, provision
from ..bus.subjects import FLEET
from ..producers.relay import Relay
from ..rules.builds import Pin
from ..rules.days import now_ms, to_day
from ..store.bindings import bind_before
from ..store.counts import Counts
from ..store.facts import Registry
from ..store.home import Home
from ..store.hosts import Hosts
from ..store.journal import outboxes
from ..store.restores import Restores
from ..store.scores import Scores
from ..store.tables import Tables
from .audit import answer_audits

_TICK_SECONDS = 1
_TICK_PAUSE_SECONDS = 0.02
# A host that never settles must not keep a day's table back for good; the gate still holds for it.
_LONGEST_WAIT_MS = 600_000
_RECENTLY_HEARD_MS = 30_000
_ROLL_CALL_MS = 7_000
_REPAIR_SECONDS = 2
_PROVISION_SECONDS = 5
_MOST_GAPS = 1_000
_PAGE_ROWS = 500

log = structlog.get_logger()
_read_grade_batch = batch_reader(Batch[GradeEvent], host_token=-1)
_read_fact_batch = batch_reader(Batch[Statement], host_token=-1)


async def serve_aggregator(home: Home, bus: Bus) -> None:
    await provision(bus)
    await Aggregator(home, bus).run()


def _read_grades(subject: str, data: bytes) -> Batch[GradeEvent]:
    batch = _read_grade_batch(subject, data)
    try:
        if len(bytes.fromhex("".join([event.prompt for event in batch.events]))) == 16 * len(batch.events):
            return batch
    except ValueError:
        pass
    raise Poison("malformed")


def _read_facts(subject: str, data: bytes) -> Batch[Statement] | None:
    if subject.endswith(f".{FLEET}"):
        return None
    batch = _read_fact_batch(subject, data)
    if any(statement.host != batch.host for statement in batch.events):
        raise Poison("wrong_host")
    return batch


class Aggregator:
    def __init__(self, home: Home, bus: Bus) -> None:
        self._home, self._bus = home, bus
        self._counts, self._registry, self._scores = Counts(home), Registry(home), Scores(home)
        self._hosts, self._tables, self._restores = Hosts(home), Tables(home), Restores(home, self._counts)
        self._tick, self._sealing, self._started_ms = asyncio.Event(), asyncio.Lock(), now_ms()
        # Heartbeats whose marks have yet to be checked against what arrived, each with its time of arrival.
        self._unchecked: dict[str, tuple[float, Heartbeat]] = {}
        self._behind: dict[str, tuple[float, int]] = {}
        # New counts get new durables, which read the streams from their start.
        durable, set_aside = f"aggregator-{self._counts.id}", self._counts.receipts.set_aside
        read_scores = batch_reader(Batch[ProbeScore], host_token=None)
        self._consumers = (
            Consumer(bus, "grades", durable, "grades.*", _read_grades, self._count, set_aside),
            Consumer(bus, "facts", durable, "facts.*", _read_facts, self._register, set_aside),
            Consumer(bus, "probes", durable, "probes.*", read_scores, self._keep_scores, set_aside),
        )

    async def run(self) -> None:
        await asyncio.to_thread(self._restores.follow)
        await answer_audits(self._home, self._bus)
        await self._bus.listen("hosts.*", Heartbeat, self._on_heartbeat)
        await self._bus.listen("progress.query", ProgressQuery, self._on_progress)
        await self._bus.listen("table.query", TableQuery, self._on_table)
        for state in self._hosts.states():
            await self._bus.send(f"replay.{state.host}", Replay())
        log.info("aggregator_ready")
        await until_first(*(consumer.run() for consumer in self._consumers), self._keep_ticking(), self._keep_streams())

    async def _keep_streams(self) -> NoReturn:
        """A fleet's hosts may not create a stream, so a deleted one is made again here."""
        while True:
            await asyncio.sleep(_PROVISION_SECONDS)
            await ensure_stream(self._bus, "answers")

    async def _count(self, batches: list[Batch[GradeEvent]]) -> None:
        def commit() -> None:
            for host in {batch.host for batch in batches}:
                self._hosts.enrol(host)
            self._restores.count(batches)

        await asyncio.to_thread(commit)

    async def _register(self, batches: list[Batch[Statement] | None]) -> None:
        def commit() -> None:
            # Days are marked before the pin is stored, so that a crash in between cannot leave a table stale.
            for batch in filter(None, batches):
                for tag in {statement.fact.tag for statement in batch.events if isinstance(statement.fact, Pin)}:
                    self._counts.touch(self._counts.days(tag))
            bind_before(self._home, batches)
            self._registry.accept(list(filter(None, batches)))
            self._restores.follow()

        if any(batches):
            async with self._sealing:
                await asyncio.to_thread(commit)
            self._tick.set()

    async def _keep_scores(self, batches: list[Batch[ProbeScore]]) -> None:
        await asyncio.to_thread(self._scores.accept, batches)

    async def _on_heartbeat(self, beat: Heartbeat, host: str) -> None:
        if beat.host != host:
            raise Poison("wrong_host")
        await asyncio.to_thread(self._hosts.hear, beat)
        self._unchecked.setdefault(host, (time.monotonic(), beat))
        self._tick.set()

    async def _on_progress(self, query: ProgressQuery, _: str) -> Progress:
        self._tick.set()
        receipts = (self._counts.receipts, self._registry.receipts)
        missing = sum(min(each.missing(outbox, head) for each in receipts) for outbox, head in query.heads.items())
        registry = self._registry.journal.mark()
        unstored = len(self._counts.unsealed())
        return Progress(
            missing_events=missing, unstored_days=unstored, registry=registry.outbox, registry_head=registry.head
        )

    async def _on_table(self, query: TableQuery, _: str) -> TablePage:
        rows = await asyncio.to_thread(self._tables.rows, to_day(query.since) if query.since else 0, query.by)
        end = query.skip + _PAGE_ROWS
        return TablePage(rows=rows[query.skip : end], more=len(rows) > end)

    async def _keep_ticking(self) -> NoReturn:
        while True:
            if self._counts.unsealed():
                async with self._sealing:
                    await asyncio.to_thread(self._seal)
            for journal in outboxes(self._home.central_db):
                await Relay(journal, self._home.host).flush(self._bus)
            await self._mend()
            await asyncio.sleep(_TICK_PAUSE_SECONDS)
            await woken(self._tick, _TICK_SECONDS)

    def _seal(self) -> None:
        """Store closed days' tables once no live host has grades on the way, so that a backlog makes one revision."""
        # Grades that arrive between the check and the sealing would make a revision of their own.
        with self._counts.db.write():
            draining = any(
                problem.code == "grades_missing"
                for state in self._hosts.states()
                if now_ms() - state.heard_ms < _RECENTLY_HEARD_MS or now_ms() - self._started_ms < _ROLL_CALL_MS
                for problem in state.problems
            )
            for day, since_ms in self._counts.unsealed().items():
                waited_out = now_ms() - max(since_ms, self._started_ms) > _LONGEST_WAIT_MS
                if (waited_out or not draining) and (table := self._tables.seal(day)):
                    log.info("table_stored", day=str(table.day), revision=table.revision)

    async def _mend(self) -> None:
        """Ask for what a host has sent but the drained streams did not bring, and resend the facts that it lacks."""
        drained_at = min(consumer.drained_at for consumer in self._consumers)
        for host, (heard_at, beat) in list(self._unchecked.items()):
            if heard_at > drained_at:
                continue
            del self._unchecked[host]
            gaps = [gap for mark in beat.outboxes for gap in self._hosts.receipts(mark).gaps(mark.outbox, mark.sent)]
            if gaps:
                log.warning("gap_found", host=host, events=sum(gap.last - gap.first + 1 for gap in gaps))
                await self._bus.send(f"replay.{host}", Replay(gaps=gaps[:_MOST_GAPS]))
            await self._resend_facts(host, heard_at, beat)

    async def _resend_facts(self, host: str, heard_at: float, beat: Heartbeat) -> None:
        mark = self._registry.journal.mark()
        held = beat.registries.get(mark.outbox, 0)
        since, held_then = self._behind.get(host, (heard_at, -1))
        if held >= mark.sent:
            self._behind.pop(host, None)
        elif held != held_then:
            self._behind[host] = (heard_at, held)
        elif heard_at - since > _REPAIR_SECONDS:
            del self._behind[host]
            await Relay(self._registry.journal, self._home.host).replay(self._bus, held + 1, mark.sent)
