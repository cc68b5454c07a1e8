"""Shadow traffic: put this host's served prompts to a candidate, and record its answers to be shown to nobody."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from datetime import datetime
from typing import NoReturn

import msgspec
import structlog

from ..rules.builds import build_name
from ..rules.days import now_ms, to_moment, to_ms, today
from ..rules.errors import BadInput, FrozenChanged, OnrecordError
from ..rules.record import Answer
from ..store.builds import current_candidate
from ..store.facts import Facts
from ..store.gauges import Gauges
from ..store.home import Home
from ..store.ledger import Entry
from ..store.shadow_queue import ShadowQueue, Waiting
from .client import PATIENCE, Client, Patience, open_client
from .ollama import digest_of, ollama_digests
from .paths import Ask, AskFailed, Command, Endpoint, Kannaka, PathDown, Reply, ServePath
from .recorder import Recorder

DEFAULT_RATE = 5.0
# Kannaka logs every ask. This prefix keeps a shadow ask from being taken in again from that log as served traffic.
_SENDER = "probe-onrecord-shadow"
_SERVER = "the server"
_TURN_PROMPTS = 50
_FAILURES_IN_A_ROW = 5
_POLL_SECONDS = 0.5
_GAUGE_SECONDS = 10
_DOWN_SECONDS = 10

log = structlog.get_logger()

ProbeTest = Callable[[], Callable[[Answer], bool] | None]
Progress = Callable[[int], AbstractContextManager[Callable[[int], None]]]


class Target(msgspec.Struct, frozen=True):
    """The build to ask. Without `digest` it is looked up; with a new `wrapper`, stored requests are not sent."""

    model: str
    digest: str = ""
    wrapper: str = ""

    @property
    def build(self) -> str:
        return build_name(self.model, self.digest, self.wrapper)


class Pace(msgspec.Struct, frozen=True, kw_only=True):
    rate: float = DEFAULT_RATE  # Asks a second, at most. They go one at a time.
    since: datetime | None = None  # Take answers served from then on, and not only those recorded from today on.
    patience: Patience = PATIENCE


class Shadowed(msgspec.Struct, frozen=True):
    build: str
    pinned: bool
    answered: int
    waiting: int
    failure: str = ""  # Why the last ask that failed did.


def registered_target(home: Home) -> Target | None:
    if not (candidate := current_candidate(Facts(home))):
        return None
    weights, _, wrapper = candidate.build.partition("+")
    return Target(candidate.model, "" if weights == candidate.model else weights, wrapper)


class Shadow:
    """Shadows one build. `probe_test` gives the test, as it stands, for probe asks that reached a ledger."""

    def __init__(
        self,
        home: Home,
        path: ServePath,
        target: Target,
        client: Client,
        recorder: Recorder,
        pace: Pace,
        probe_test: ProbeTest,
    ) -> None:
        self._home, self._path, self._client, self._recorder = home, path, client, recorder
        self._pace, self._probe_test, self.target = pace, probe_test, target
        self.queue = ShadowQueue(home, target.build)
        self._importing = home.lock("import")
        self.answered, self.failure, self.lists_digests = 0, "", False
        self._in_a_row, self._next_ask, self._reported_at, self._pruned_day = 0, 0.0, 0.0, 0

    async def look(self) -> None:
        if self._pruned_day != today():
            await asyncio.to_thread(self.queue.prune)
            self._pruned_day = today()
        await asyncio.to_thread(self.queue.fill, to_ms(self._pace.since) if self._pace.since else None)

    async def take_turn(self, on_prompt: Callable[[int], None] = lambda _: None) -> bool:
        """Ask some of the prompts that are due, and say whether there were any. Raises PathDown if none can be."""
        jobs = self.queue.due(_TURN_PROMPTS)
        is_probe = self._probe_test() if jobs else None
        self.hold_closed_days(any(job.day < today() for job in jobs))
        await self._report()
        for job in jobs:
            ledger = self._home.ledger_named(job.ledger)
            entry = ledger.read([job.seq]).get(job.seq)
            served = entry.answer if entry and not ledger.find(self.queue.answer_id(job.seq)) else None
            if entry and served and not (is_probe and is_probe(served)):
                await self._shadow(job, entry, served)
            else:
                await asyncio.to_thread(self.queue.finish, job)
            await self._report()
            on_prompt(1)
        return bool(jobs)

    def hold_closed_days(self, catching_up: bool) -> None:
        """While answers are being added to closed days, the gate and their tables wait for the last of them."""
        if not catching_up:
            self._importing.release()
        elif self._importing.descriptor is None:
            self._importing.take(shared=True)

    async def _shadow(self, job: Waiting, entry: Entry, served: Answer) -> None:
        await asyncio.sleep(self._next_ask - time.monotonic())
        self._next_ask = time.monotonic() + 1 / self._pace.rate
        ask = self._ask(served)
        try:
            reply = await self._client.ask(ask)
            await self._check_again()
            await self._recorder.record(self._answer(entry, served, ask, reply))
        except PathDown:
            raise
        except (AskFailed, BadInput) as failure:
            await asyncio.to_thread(self.queue.postpone, job)
            self.failure, self._in_a_row = str(failure), self._in_a_row + 1
            log.warning("shadow_ask_failed", citizen=entry.event.citizen, seq=job.seq, reason=self.failure)
            if self._in_a_row >= _FAILURES_IN_A_ROW:
                self._in_a_row = 0
                raise PathDown(f"{_FAILURES_IN_A_ROW} asks in a row failed: {failure}") from None
        else:
            await asyncio.to_thread(self.queue.finish, job)
            self.answered, self._in_a_row = self.answered + 1, 0

    async def _check_again(self) -> None:
        """Called after each reply, so that an answer given while the tag moved is never recorded."""
        actual, witness = await _look_up(self._home, self._path, self.target.model, self.lists_digests)
        if self.lists_digests and witness != _SERVER:
            raise PathDown(f"the server no longer lists a digest for {self.target.model}")
        _check_digest(self.target, actual, witness)

    def _ask(self, served: Answer) -> Ask:
        same_wrapper = self.target.wrapper in ("", served.wrapper)
        if served.messages and same_wrapper and isinstance(self._path, Endpoint) and not self._path.system:
            return Ask(served.question, served.context, served.temperature, served.messages, served.params)
        return Ask(served.question, served.context, served.temperature)

    def _answer(self, entry: Entry, served: Answer, ask: Ask, reply: Reply) -> Answer:
        """It inherits the prompt, and so its hash, and the time, so that a shadow which lags drops nothing."""
        return msgspec.structs.replace(
            served,
            id=self.queue.answer_id(entry.event.seq),
            answer=reply.text,
            model=self.target.model,
            digest=self.target.digest,
            wrapper=self.target.wrapper,
            temperature=ask.temperature if isinstance(self._path, Endpoint) else None,
            ts=to_moment(entry.event.ts_ms),
            shadow=True,
            messages=ask.messages,
            params=ask.params,
        )

    async def _report(self) -> None:
        if time.monotonic() - self._reported_at > _GAUGE_SECONDS:
            self._reported_at = time.monotonic()
            await asyncio.to_thread(Gauges(self._home).set, f"shadowing:{self.target.build}", now_ms())


async def check_weights(home: Home, path: ServePath, target: Target) -> None:
    """Raise FrozenChanged where the server, or else a pin, gives the target's tag another digest."""
    _check_digest(target, *await _look_up(home, path, target.model))


def _check_digest(target: Target, actual: str, witness: str) -> None:
    if actual and target.digest and actual.removeprefix("sha256:") != target.digest.removeprefix("sha256:"):
        raise FrozenChanged(
            f"{witness} gives {target.model} the digest {actual}, not {target.digest}; "
            "stage the right weights under that tag, or pin it anew"
        )


async def _look_up(home: Home, path: ServePath, tag: str, ask_server: bool = True) -> tuple[str, str]:
    """The tag's digest, and who says so. The server's word outranks a pin's."""
    if ask_server and isinstance(path, Endpoint) and (listed := digest_of(await ollama_digests(path), tag)):
        return listed, _SERVER
    return Facts(home).pins().digest(tag, home.host, now_ms()), "a pin"


@asynccontextmanager
async def _shadowing(
    home: Home, path: ServePath, target: Target, pace: Pace, probe_test: ProbeTest
) -> AsyncIterator[Shadow]:
    match path:
        case Kannaka():
            path = msgspec.structs.replace(path, sender=_SENDER)
        case Endpoint() | Command():
            path = msgspec.structs.replace(path, model=target.model)
    actual, witness = await _look_up(home, path, target.model)
    _check_digest(target, actual, witness)
    checked = msgspec.structs.replace(target, digest=target.digest or actual)
    lock = home.lock(f"shadow-{home.key.hash(checked.build.encode())[:16]}")
    if not lock.take(wait=False):
        raise OnrecordError(f"another process is shadowing {checked.build} on this home")
    recorder = Recorder(home)
    try:
        async with open_client(path, pace.patience) as client:
            shadow = Shadow(home, path, checked, client, recorder, pace, probe_test)
            shadow.lists_digests = witness == _SERVER
            await asyncio.to_thread(shadow.queue.retry_now)
            try:
                yield shadow
            finally:
                shadow.hold_closed_days(False)
    finally:
        await asyncio.to_thread(recorder.close)
        lock.release()


async def shadow_once(
    home: Home,
    path: ServePath,
    target: Target,
    probe_test: ProbeTest,
    pace: Pace,
    progress: Progress = lambda _: nullcontext(lambda _: None),
) -> Shadowed:
    """Ask what is waiting now. `progress` is told how many prompts that is, and yields a function to count them."""
    async with _shadowing(home, path, target, pace, probe_test) as shadow:
        await shadow.look()
        try:
            with progress(shadow.queue.waiting()) as on_prompt:
                while await shadow.take_turn(on_prompt):
                    pass
        except PathDown as failure:
            shadow.failure = str(failure)
        return Shadowed(
            shadow.target.build, bool(shadow.target.digest), shadow.answered, shadow.queue.waiting(), shadow.failure
        )


async def follow_shadow(
    home: Home, path: ServePath, target: Target | None, probe_test: ProbeTest, pace: Pace
) -> NoReturn:
    """Shadow `target` until cancelled; without one, whichever candidate is registered at the time."""
    said = None
    while True:
        trouble = "no candidate is registered"
        if wanted := target or registered_target(home):
            try:
                async with _shadowing(home, path, wanted, pace, probe_test) as shadow:
                    log.info("shadowing", build=shadow.target.build, pinned=bool(shadow.target.digest))
                    while (target or registered_target(home)) == wanted:
                        await shadow.look()
                        if not await shadow.take_turn():
                            await asyncio.sleep(_POLL_SECONDS)
                        said = None
                continue
            except (PathDown, FrozenChanged) as error:
                # A registered candidate may be staged on this host later; a named build that changed will not mend.
                if target and isinstance(error, FrozenChanged):
                    raise
                trouble = str(error)
        if trouble != said:
            log.warning("shadow_waiting", reason=trouble)
        said = trouble
        await asyncio.sleep(_DOWN_SECONDS if wanted else _POLL_SECONDS)
