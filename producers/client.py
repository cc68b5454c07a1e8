"""The one model client: it asks over any path, waits out rate limits and retries what may pass."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import TypeVar

import msgspec

from ..rules.record import MAX_ANSWER_CHARS
from .paths import Ask, AskFailed, Endpoint, Kannaka, PathDown, RateLimited, Reply, ServePath, TryAgain
from .transports import Send, over_http, over_nats, over_pipes

Job = TypeVar("Job")

# After this many asks in a row have spent their retries, the path is taken to be down.
_FAILURES_IN_A_ROW = 5


class Patience(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How long one ask may take. Times are in seconds."""

    timeout: float = 330  # Kannaka allows an ask five minutes.
    retries: int = 3
    first_wait: float = 0.25  # Each further wait is twice the last.
    longest_wait: float = 60
    rate_limit: float = 2 * 3600  # Kannaka counts asks by the hour, and gives no time to come back.


PATIENCE = Patience()


class Client:
    def __init__(self, send: Send, patience: Patience, on_wait: Callable[[float], None] | None) -> None:
        self._send = send
        self._patience = patience
        self._on_wait = on_wait

    async def ask(self, ask: Ask) -> Reply:
        """A reply with words in it, or `AskFailed`: a failure is never handed back as an answer."""
        patience = self._patience
        failures, limited, backoff = 0, 0.0, patience.first_wait
        while True:
            try:
                return await self._attempt(ask)
            except TryAgain as again:
                failures += 1
                if failures > patience.retries:
                    raise again.failure from None
                wait = backoff
            except RateLimited as limit:
                wait = limit.retry_after if limit.retry_after and limit.retry_after > 0 else backoff
                limited += wait
                if limited > patience.rate_limit:
                    raise PathDown(f"rate limited for more than {patience.rate_limit:,.0f} seconds") from None
                if self._on_wait:
                    self._on_wait(wait)
            await asyncio.sleep(wait)
            backoff = min(2 * backoff, patience.longest_wait)

    async def _attempt(self, ask: Ask) -> Reply:
        try:
            async with asyncio.timeout(self._patience.timeout):
                reply = await self._send(ask)
        except TimeoutError:
            raise TryAgain(AskFailed(f"no reply within {self._patience.timeout:g} seconds")) from None
        if not reply.text.strip():
            raise TryAgain(AskFailed("the reply was empty"))
        if len(reply.text) > MAX_ANSWER_CHARS:
            raise AskFailed(f"the reply has more than {MAX_ANSWER_CHARS:,} characters")
        return reply

    async def ask_each(
        self, jobs: Iterable[tuple[Job, Ask]], keep: Callable[[Job, Reply], Awaitable[None]], concurrency: int = 1
    ) -> list[AskFailed]:
        """Hand each reply to `keep` as it comes, and return the failures, among them any that `keep` raises.

        Once the path is down nothing more is asked, but the asks under way are finished and kept.
        """
        waiting = iter(jobs)
        failures: list[AskFailed] = []
        in_a_row, down = 0, False

        async def work() -> None:
            nonlocal in_a_row, down
            while not down and (entry := next(waiting, None)):
                try:
                    await keep(entry[0], await self.ask(entry[1]))
                    in_a_row = 0
                except AskFailed as failure:
                    failures.append(failure)
                    in_a_row += 1
                    down = down or isinstance(failure, PathDown) or in_a_row >= _FAILURES_IN_A_ROW + concurrency - 1

        workers = [asyncio.create_task(work()) for _ in range(concurrency)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        return failures


@asynccontextmanager
async def open_client(
    path: ServePath, patience: Patience = PATIENCE, on_wait: Callable[[float], None] | None = None
) -> AsyncIterator[Client]:
    """`on_wait` is told the seconds of each wait for a rate limit."""
    if isinstance(path, Endpoint):
        transport = over_http(path)
    elif isinstance(path, Kannaka):
        transport = over_nats(path)
    else:
        transport = over_pipes(path)
    async with transport as send:
        yield Client(send, patience, on_wait)
