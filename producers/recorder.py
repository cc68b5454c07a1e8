"""Puts answers on disk from any thread or task, and has them published without anyone waiting for the bus."""

import asyncio
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from queue import SimpleQueue

from ..bus.connection import BUS_FAILURES, Bus, connected, keep_connected, until_first, woken
from ..rules.errors import OnrecordError, StoreError
from ..rules.record import Answer
from ..store.home import Home
from ..store.ledger import Recorded
from .relay import Relay

Outcome = Recorded | Exception

_MOST_PER_COMMIT = 1_000
# Under load, a pause after each publish leaves the processor to the callers. An idle relay publishes at once.
_PAUSE_SECONDS = 0.01
_PARTING_SECONDS = 2


class Publisher:
    """Relays ledgers from a thread of its own whenever the bus can be reached. It never starts a server."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._due: set[str] = set()
        self._relays: dict[str, Relay] = {}
        self._loop = asyncio.new_event_loop()
        self._wake, self._stop = asyncio.Event(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="onrecord relay", daemon=True)
        self._thread.start()

    def announce(self, citizens: Iterable[str]) -> None:
        """Say that these citizens' ledgers have new rows."""
        if fresh := set(citizens) - self._due:
            self._due |= fresh
            self._loop.call_soon_threadsafe(self._wake.set)

    def close(self) -> None:
        """Make one brief, last try. What stays unsent, the grader relays."""
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(until_first(keep_connected(self._home.bus_address, "relay", self._relay), self._stop.wait()))
            with suppress(*BUS_FAILURES, OnrecordError):
                runner.run(asyncio.wait_for(self._part(), _PARTING_SECONDS))

    async def _relay(self, bus: Bus) -> None:
        self._due |= set(self._relays)
        while True:
            await self._flush(bus, eager=False)
            await asyncio.sleep(_PAUSE_SECONDS)
            unmarked = [citizen for citizen, relay in self._relays.items() if relay.unmarked]
            if not await woken(self._wake, 0.3 if unmarked else 3600):
                self._due.update(unmarked)

    async def _part(self) -> None:
        self._due.update(self._relays)
        if self._due and (address := self._home.bus_address()):
            async with connected(address, "relay") as bus:
                await self._flush(bus, eager=True)

    async def _flush(self, bus: Bus, *, eager: bool) -> None:
        for citizen in list(self._due):
            journal = self._home.ledger(citizen).journal
            if citizen not in self._relays:
                self._relays[citizen] = Relay(journal, self._home.host)
            self._due.discard(citizen)
            await self._relays[citizen].flush(bus, eager=eager)


class Recorder:
    """One writing thread, which commits whatever is waiting together, so that many callers share a disk flush."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._publisher = Publisher(home)
        self._waiting: SimpleQueue[tuple[Answer, Callable[[Outcome], object]] | None] = SimpleQueue()
        self._admitting, self._closed = threading.Lock(), False
        self._thread = threading.Thread(target=self._write, name="onrecord ledger", daemon=True)
        self._thread.start()

    async def record(self, answer: Answer) -> Recorded:
        """Return once the answer is on disk. If cancelled, it is still recorded."""
        loop = asyncio.get_running_loop()
        done: asyncio.Future[Outcome] = loop.create_future()

        def finish(outcome: Outcome) -> None:
            if not done.done():
                done.set_result(outcome)

        self.submit(answer, lambda outcome: loop.call_soon_threadsafe(finish, outcome))
        return _unwrap(await done)

    def record_blocking(self, answer: Answer) -> Recorded:
        done: SimpleQueue[Outcome] = SimpleQueue()
        self.submit(answer, done.put)
        return _unwrap(done.get())

    def submit(self, answer: Answer, report: Callable[[Outcome], object]) -> None:
        """Queue an answer; `report` is called on the writing thread with its place or its error."""
        with self._admitting:
            if self._closed:
                raise StoreError("this citizen is closed")
            self._waiting.put((answer, report))

    def close(self) -> None:
        """Finish what is queued. This blocks, for at most a few seconds."""
        with self._admitting:
            self._closed = True
            self._waiting.put(None)
        self._thread.join()
        self._publisher.close()

    def _write(self) -> None:
        closing = False
        while not closing:
            taken = [self._waiting.get()]
            while len(taken) < _MOST_PER_COMMIT and not self._waiting.empty():
                taken.append(self._waiting.get())
            closing = None in taken
            batch = [item for item in taken if item]
            try:
                outcomes: Iterable[Outcome] = self.home.record([answer for answer, _ in batch])
            except Exception as error:
                outcomes = [error] * len(batch)
            for (_, report), outcome in zip(batch, outcomes, strict=True):
                with suppress(RuntimeError):  # The caller's event loop has closed.
                    report(outcome)
            self._publisher.announce(outcome.citizen for outcome in outcomes if isinstance(outcome, Recorded))


def _unwrap(outcome: Outcome) -> Recorded:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
