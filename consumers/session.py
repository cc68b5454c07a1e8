"""How a command uses the bus: find or start one, publish what is unsent, and wait for it to be counted."""

import asyncio
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from ..bus.connection import BUS_FAILURES, Bus, connect
from ..bus.messages import Progress, ProgressQuery, Replay
from ..producers.relay import flush_home
from ..rules.errors import BusError
from ..rules.phrasing import counted
from ..store.backlog import Backlog
from ..store.facts import Facts
from ..store.home import Home
from ..store.hosts import Hosts
from .server import find_server

DEFAULT_WAIT_SECONDS = 20
_CONNECT_SECONDS = 3
_START_SECONDS = 60
_POLL_SECONDS = 0.02
_GRADING = 4


class Session:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.private = not home.fleet_bus.url
        self._bus: Bus | None = None
        self._log_path = home.path / "run" / "private.log"
        self._users = home.lock("users")
        self._started: subprocess.Popen[bytes] | None = None
        self._connecting = asyncio.Lock()

    async def bus(self) -> Bus:
        """A live connection; call again after a failure. Raises BusError where the bus cannot be reached."""
        async with self._connecting:
            deadline = time.monotonic() + (_START_SECONDS if self.private else _CONNECT_SECONDS)
            while not self._bus or not self._bus.nc.is_connected:
                self.start_services()
                try:
                    if not (address := self.home.bus_address()):
                        raise BusError(f"the private bus did not start; see {self._log_path}")
                    self._bus = await connect(address, "command")
                except BusError:
                    if time.monotonic() > deadline:
                        raise
                    await asyncio.sleep(_POLL_SECONDS if self.private else 0.25)
            return self._bus

    async def publish(self) -> None:
        """Publish all that this home has left unsent."""
        for last_try in (False, True):
            bus = await self.bus()
            try:
                await flush_home(self.home, bus)
                return
            except BUS_FAILURES as error:
                if last_try:
                    raise BusError(f"cannot publish on {bus.address!r}: {bus.why(error)}") from None

    async def settle(
        self, wait: float = DEFAULT_WAIT_SECONDS, on_progress: Callable[[float], None] = lambda _: None
    ) -> str:
        """Wait until what this home holds now is graded and counted, and it has the fleet's facts.

        Gives up after `wait` seconds without progress, and returns what is still missing, or the empty string.
        """
        backlog = Backlog(self.home)
        await self.publish()
        least, changed_at, prompted_at = None, time.monotonic(), 0.0
        while True:
            if time.monotonic() - prompted_at > 0.5:
                await self._prompt_grader()
                prompted_at = time.monotonic()
            stage, count, missing = await self._missing(backlog)
            if not missing:
                return ""
            if least is None or (stage, count) < least:
                on_progress(least[1] - count if least and least[0] == stage == _GRADING else 0)
                least, changed_at = (stage, count), time.monotonic()
            if time.monotonic() - changed_at > wait:
                return missing
            await asyncio.sleep(_POLL_SECONDS if count < 5_000 else 5 * _POLL_SECONDS)

    async def deliver(self, on_progress: Callable[[float], None] = lambda _: None) -> str:
        """Publish and, where the services are this home's own, see the work through. Returns what `settle` does."""
        if self.private:
            return await self.settle(on_progress=on_progress)
        await self.publish()
        await self._prompt_grader()
        return ""

    async def _prompt_grader(self) -> None:
        with suppress(*BUS_FAILURES):
            await (await self.bus()).send(f"replay.{self.home.host}", Replay())

    async def _missing(self, backlog: Backlog) -> tuple[int, int, str]:
        """The stage that is waited for (later ones are lower), how much of it is left, and that in words."""
        if ungraded := backlog.ungraded():
            hint = "" if self.home.lock("grader").in_use() else "; no grader runs on this home, so start `onrecord up`"
            return _GRADING, ungraded, f"grades for {counted(ungraded, 'answer')}{hint}"
        try:
            bus = await self.bus()
            progress = await bus.ask("progress.query", ProgressQuery(heads=backlog.heads()), Progress, timeout=5)
        except BusError as error:
            if not self.private and Hosts(self.home).knows(self.home.host) and backlog.is_clear():
                return 0, 0, ""
            return 3, 0, f"word from the aggregator of what it has counted ({error})"
        if progress.missing_events:
            return (
                2,
                progress.missing_events,
                f"{counted(progress.missing_events, 'event')} of this host's in the counts",
            )
        if progress.unstored_days:
            return 1, progress.unstored_days, f"a host's grades for {counted(progress.unstored_days, 'closed day')}"
        unheard = Facts(self.home).receipts.missing(progress.registry, progress.registry_head)
        if unheard and (self.private or self.home.lock("grader").in_use()):
            return 0, unheard, f"{counted(unheard, 'fact')} of the fleet's on this host"
        return 0, 0, ""

    def start_services(self) -> None:
        """Where the home keeps a private bus, start whatever is not running. This does not wait for it."""
        if not self.private or (self._started and self._started.poll() is None):
            return
        if self._started and self._started.returncode > 0:
            raise BusError(f"the private services failed; see {self._log_path}")
        if self._users.descriptor is None:
            self._users.take(shared=True)
        if self.home.lock("private").in_use() or all(
            self.home.lock(name).in_use() for name in ("server", *self.home.services)
        ):
            return
        find_server()
        with self._log_path.open("wb") as output:
            command = [sys.executable, "-P", "-m", f"{__package__}.private", str(self.home.path)]
            self._started = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )

    async def close(self) -> None:
        if self._bus:
            await self._bus.close()
        self._users.release()
        # The last command to leave sees the private server off, so that nothing outlives it.
        deadline = time.monotonic() + 10
        while (
            self.private
            and time.monotonic() < deadline
            and (self._users.in_use() or not self._users.in_use(shared=True))
        ):
            if not self.home.lock("private").in_use() and not (self._started and self._started.poll() is None):
                break
            await asyncio.sleep(_POLL_SECONDS / 2)


@asynccontextmanager
async def session(home: Home) -> AsyncIterator[Session]:
    """Nothing is started or connected until the session is first used."""
    opened = Session(home)
    try:
        yield opened
    finally:
        await opened.close()
