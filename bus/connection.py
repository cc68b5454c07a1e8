"""Connecting. A connection is never mended: when it is lost, its work starts again from what is on disk."""

import asyncio
import random
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, NoReturn, TypeVar

import msgspec
import nats.errors
import structlog
from nats.aio.client import Client
from nats.aio.msg import Msg

from ..rules.errors import BusError, OnrecordError
from .address import Address
from .messages import Poison, decode
from .subjects import Subjects, token

Reply = TypeVar("Reply")
Query = TypeVar("Query")

BUS_FAILURES = (nats.errors.Error, TimeoutError, BusError)
_ERROR_HEADER = "Nats-Service-Error"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0

log = structlog.get_logger()


class Bus:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.subjects = Subjects(address.prefix)
        self.nc = Client()
        self.js = self.nc.jetstream()
        self.lost = asyncio.Event()
        # A denied publish or a refused sign-in shows only as a timeout; the reason arrives here.
        self.last_error = ""

    async def send(self, topic: str, message: msgspec.Struct) -> None:
        """Publish with no acknowledgement, for what is repeated anyway."""
        await self.nc.publish(self.subjects.of(topic), msgspec.json.encode(message))

    async def ask(self, topic: str, query: msgspec.Struct, shape: type[Reply], timeout: float = 10) -> Reply:
        """Request and reply. No reply, an error or a reply that cannot be read raises BusError."""
        subject = self.subjects.of(topic)
        try:
            reply = await self.nc.request(subject, msgspec.json.encode(query), timeout=timeout)
            if failure := (reply.headers or {}).get(_ERROR_HEADER):
                raise BusError(f"the service on {subject} failed: {failure}")
            return decode(reply.data, shape)
        except nats.errors.NoRespondersError:
            raise BusError(f"nothing answers on {subject}; run `onrecord up` on the central home") from None
        except (nats.errors.Error, TimeoutError, Poison) as error:
            raise BusError(f"no usable reply on {subject}: {self.why(error)}") from None

    async def listen(
        self,
        topic: str,
        shape: type[Query],
        handle: Callable[[Query, str], Awaitable[msgspec.Struct | None]],
        queue: str = "",
    ) -> None:
        """Call `handle` with each plain message and its subject's last token, and reply with what it returns."""

        async def on_message(message: Msg) -> None:
            # The server does not check a reply's subject, and this user may publish where the sender may not.
            misdirected = message.reply and not message.reply.startswith("_INBOX")
            if misdirected or not self.subjects.covers(topic, message.subject):
                log.warning("message_failed", topic=topic, error="wrong_subject")
                return
            try:
                reply = await handle(decode(message.data, shape), message.subject.rpartition(".")[2])
            except Exception as error:
                log.warning("message_failed", topic=topic, error=describe(error))
                if message.reply:
                    code = str(error) if isinstance(error, Poison) else type(error).__name__
                    await self.nc.publish(message.reply, b"", headers={_ERROR_HEADER: code})
            else:
                if message.reply and reply is not None:
                    await self.nc.publish(message.reply, msgspec.json.encode(reply))

        await self.nc.subscribe(self.subjects.of(topic), queue=queue, cb=on_message)

    def why(self, error: BaseException) -> str:
        return "; ".join(dict.fromkeys(filter(None, (describe(error), self.last_error))))

    async def open(self, server: str, name: str) -> None:
        async def on_error(error: Exception) -> None:
            self.last_error = describe(error)

        async def on_closed() -> None:
            self.lost.set()

        address = self.address
        tls = None
        if address.tls_ca or address.tls_cert or server.startswith("tls://"):
            tls = ssl.create_default_context(cafile=address.tls_ca or None)
            if address.tls_cert:
                tls.load_cert_chain(address.tls_cert, address.tls_key or None)
        await self.nc.connect(
            server,
            name=f"onrecord {name}",
            allow_reconnect=False,
            # These also govern the first connection, where 0 attempts would mean for ever.
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            ping_interval=5,
            error_cb=on_error,
            closed_cb=on_closed,
            user=address.user or None,
            password=address.password or None,
            user_credentials=address.credentials or None,
            tls=tls,
            # A user's own inbox lets the server keep its replies from other users.
            inbox_prefix=f"_INBOX.{token(address.user)}" if address.user else "_INBOX",
        )

    async def close(self) -> None:
        with suppress(*BUS_FAILURES, OSError, RuntimeError):
            await asyncio.wait_for(self.nc.close(), 2)


def describe(error: BaseException) -> str:
    """An error for a log. Only kinds whose messages never quote a user's text give more than their name."""
    if isinstance(error, OnrecordError | nats.errors.Error | OSError):
        return str(error) or type(error).__name__
    return type(error).__name__


async def connect(address: Address, name: str) -> Bus:
    """Try each server once."""
    reason = "no server is named"
    for server in random.sample(address.servers, len(address.servers)):
        bus = Bus(address)
        try:
            await asyncio.wait_for(bus.open(server, name), 5)
        except (*BUS_FAILURES, OSError, ValueError) as error:
            reason = bus.why(error)
            await bus.close()
        else:
            return bus
    raise BusError(f"cannot reach the bus at {address!r}: {reason}")


@asynccontextmanager
async def connected(address: Address, name: str) -> AsyncIterator[Bus]:
    bus = await connect(address, name)
    try:
        yield bus
    finally:
        await bus.close()


async def until_first(*jobs: Coroutine[Any, Any, Any]) -> None:
    """Run jobs together until one ends, stop the others, and raise its error if it has one."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        # `wait_for` can swallow a cancellation that races its result, so cancel until it takes.
        while running := [task for task in tasks if not task.done()]:
            for task in running:
                task.cancel()
            await asyncio.wait(running, timeout=3)
        failures = {task: task.exception() for task in tasks if not task.cancelled()}
    for task in done:
        if failure := failures.get(task):
            raise failure


async def keep_connected(
    locate: Callable[[], Address | None], name: str, work: Callable[[Bus], Coroutine[Any, Any, Any]]
) -> NoReturn:
    """Run `work` whenever the bus can be reached, and again after every failure, until cancelled."""
    pause, reported = _FIRST_PAUSE, ""
    clock = asyncio.get_running_loop().time
    while True:
        began, bus = clock(), None
        try:
            if address := locate():
                async with connected(address, name) as bus:
                    await until_first(work(bus), bus.lost.wait())
                raise BusError("the connection was lost")
        except Exception as error:
            if (reason := bus.why(error) if bus else describe(error)) != reported:
                log.warning("retrying", service=name, reason=reason)
            reported = reason
        if clock() - began > 10:
            pause, reported = _FIRST_PAUSE, ""
        await asyncio.sleep(pause)
        pause = min(pause * 1.3, _LONGEST_PAUSE)


async def woken(event: asyncio.Event, seconds: float) -> bool:
    """Wait for `event`, at most `seconds`, and clear it. Says whether it was set."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    was_set = event.is_set()
    event.clear()
    return was_set
