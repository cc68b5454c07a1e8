"""Take the cycle as far as it can go."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec

from ...bus.gate_messages import Verdict
from ...consumers.gate_client import ask_gate
from ...rules.days import to_day, today
from ...rules.errors import Exit, OnrecordError
from ...store.bindings import Bindings
from ...store.cycles import Ending
from ...store.home import Home
from . import building, evidence
from .desk import COMMAND_LOCK, Desk, Waiting
from .release import ReleaseInDoubt, end, is_candidate, release, require_no_doubt, resolve_doubt
from .report import write_report

Order = Literal["released", "not-released", "abandon"]

_GATE_START_SECONDS = 30
_ENDINGS: dict[Ending, tuple[Exit, str]] = {
    "released": (Exit.DONE, "The candidate was promoted and released."),
    "rejected": (Exit.REJECTED, "The candidate was rejected. The serving build stays."),
    "retired": (Exit.REJECTED, "The candidate was still held at the policy's limit, and is retired."),
    "abandoned": (Exit.DONE, "The cycle is abandoned. The serving build stays."),
    "withdrawn": (Exit.DONE, "The candidate was retired, replaced or put into service by hand, which ends its cycle."),
}


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    """How far a run got. `verdict` is there if this run asked the gate."""

    state: Ending | Literal["waiting"]
    message: str
    cycle: str | None = None
    candidate: str | None = None
    verdict: Verdict | None = None
    alarm: str | None = None
    report: str | None = None

    @property
    def exit_code(self) -> Exit:
        return Exit.HOLD if self.state == "waiting" else _ENDINGS[self.state][0]


def require_central(home: Home) -> None:
    if not home.settings.central:
        raise OnrecordError("`weekly` runs on the fleet's central home, which holds the tables and the probe scores")


async def run_weekly(desk: Desk, order: Order | None = None) -> Outcome:
    require_central(desk.home)
    with _alone(desk.home):
        try:
            return await _Run(desk).go(order)
        finally:
            await desk.session.close()


@contextmanager
def _alone(home: Home) -> Iterator[None]:
    lock, command = home.lock("weekly"), home.lock(COMMAND_LOCK)
    if not lock.take_soon():
        raise OnrecordError("another `onrecord weekly` is running on this home")
    try:
        if command.in_use():
            raise OnrecordError(
                f"a command that an earlier `onrecord weekly` started is still running; `lsof {command.path}` names it"
            )
        yield
    finally:
        lock.release()


class _Run:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._verdict: Verdict | None = None
        self._cycle = desk.cycles.current() or building.new_cycle(desk)

    async def go(self, order: Order | None) -> Outcome:
        try:
            if order:
                self._obey(order)
            if not self._cycle.ending:
                await self._advance()
            waiting = ""
        except Waiting as wait:
            waiting = str(wait)
        except (OnrecordError, OSError) as error:
            raise self._explained(error, order) from None
        self._reload()
        if waiting and self._is_overdue():
            self._cycle = end(self._desk, self._cycle, "retired")
        await self._desk.session.deliver()
        ending = self._cycle.ending
        return self._outcome(ending or "waiting", f"{_ENDINGS[ending][1]} {waiting}".strip() if ending else waiting)

    def _obey(self, order: Order) -> None:
        desk, current = self._desk, self._desk.cycles.current()
        if order != "abandon":
            self._cycle = resolve_doubt(desk, current, released=order == "released")
        elif current:
            require_no_doubt(current)
            self._cycle = end(desk, current, "abandoned")
        else:
            raise OnrecordError("no cycle is under way")

    async def _advance(self) -> None:
        desk = self._desk
        await desk.settle()
        if self._cycle.build and not is_candidate(desk, self._cycle):
            self._cycle = end(desk, self._cycle, "withdrawn")
            return
        require_no_doubt(self._cycle)
        if not self._cycle.corpus:
            self._cycle = await building.train(desk, self._cycle)
        if not self._cycle.staged:
            self._cycle = await building.stage(desk, self._cycle)
        if not self._cycle.build:
            self._cycle = await building.register(desk, self._cycle)
        evidence.take_colony_files(desk)
        await evidence.probe(desk, self._cycle)
        evidence.require_shadowed_days(case := await evidence.standing(desk, self._cycle))
        await evidence.regrade(desk, self._cycle, case)
        await self._decide()

    async def _decide(self) -> None:
        """A verdict is acted on only in the run that asked for it, so a release never rests on old evidence."""
        desk = self._desk
        await desk.settle()
        self._reload()
        verdict = await ask_gate(await desk.session.bus(), self._cycle.build, None, _GATE_START_SECONDS)
        self._verdict, self._cycle = verdict, desk.cycles.save(self._cycle, verdict=verdict.id)
        if not is_candidate(desk, self._cycle):
            self._cycle = end(desk, self._cycle, "withdrawn")
        elif verdict.verdict == "PROMOTE":
            self._cycle = await release(desk, self._cycle)
        elif verdict.verdict == "REJECT":
            self._cycle = end(desk, self._cycle, "rejected")
        else:
            raise Waiting(f"The gate holds the candidate ({', '.join(verdict.reasons)}).")

    def _reload(self) -> bool:
        """Steps save as they go. False where nothing of this cycle is stored yet."""
        stored = next((cycle for cycle in self._desk.cycles.all() if cycle.id == self._cycle.id), None)
        self._cycle = stored or self._cycle
        return stored is not None

    def _is_overdue(self) -> bool:
        cycle = self._cycle
        if not cycle.registered or cycle.release:
            return False
        limit = Bindings(self._desk.home).policy(cycle.build).candidate.max_days
        return today() - to_day(cycle.registered.date()) >= limit

    def _explained(self, error: OnrecordError | OSError, order: Order | None) -> OnrecordError:
        stored = self._reload()
        advice = "" if isinstance(error, ReleaseInDoubt) or order else _advice(stored)
        explained = OnrecordError(f"{error}{advice}")
        explained.exit_code = error.exit_code if isinstance(error, OnrecordError) else Exit.ERROR
        if stored and not isinstance(error, OSError):
            write_report(self._desk, self._cycle, f"Stopped: {error}.")
        return explained

    def _outcome(self, state: Ending | Literal["waiting"], message: str) -> Outcome:
        if not self._reload():
            return Outcome(state=state, message=message)
        cycle = self._cycle
        path, alarm = write_report(self._desk, cycle, message)
        return Outcome(
            state=state,
            message=message,
            cycle=cycle.id,
            candidate=cycle.build or None,
            verdict=self._verdict,
            alarm=alarm,
            report=str(path),
        )


def _advice(stored: bool) -> str:
    give_up = ", or give the cycle up with `onrecord weekly --abandon`" if stored else ""
    return f". The serving build is untouched. Mend that and run `onrecord weekly` to go on from this step{give_up}"
