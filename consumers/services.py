"""Runs services. Each holds a lock in the home, so a second copy stands by and takes over when the first ends."""

import asyncio
import importlib
import signal
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any, NoReturn

import structlog

from ..bus.connection import describe, keep_connected, until_first
from ..rules.errors import OnrecordError
from ..store.home import Home
from ..store.locks import Lock
from .server import find_server, serve_private_bus

_STANDBY_SECONDS = 0.5

log = structlog.get_logger()


def stop_signal() -> asyncio.Event:
    """An event that Ctrl-C or SIGTERM sets, in place of ending the process."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def run_services(home: Home, names: Sequence[str], *jobs: Coroutine[Any, Any, Any]) -> None:
    """Run the named services beside `jobs`, until a job ends or a signal asks to stop."""
    stop = stop_signal()
    server = None
    if not home.fleet_bus.url:
        find_server()
        server = asyncio.create_task(_hold(home, "server", partial(serve_private_bus, home)))
    try:
        await until_first(*(service(home, name) for name in names), *jobs, stop.wait())
    finally:
        # The server goes last, so that the services can close their connections.
        if server:
            server.cancel()
            await asyncio.wait([server])
        log.info("stopped")


async def service(home: Home, name: str) -> NoReturn:
    """Run one service, or stand by for it, until cancelled."""
    await _hold(home, name, partial(_serve, home, name))


async def _serve(home: Home, name: str, _lock: Lock) -> NoReturn:
    # Imported here, so that a host's grader never loads the gate's numerical libraries.
    serve = getattr(importlib.import_module(f".{name}", __package__), f"serve_{name}")
    await keep_connected(home.bus_address, name, partial(serve, home))


async def _hold(home: Home, name: str, work: Callable[[Lock], Coroutine[Any, Any, Any]]) -> NoReturn:
    lock = home.lock(name)
    while True:
        if not lock.take_soon():
            log.info("standing_by", service=name)
            while not lock.take(wait=False):
                await asyncio.sleep(_STANDBY_SECONDS)
        try:
            await work(lock)
        except (OnrecordError, OSError) as error:
            log.error("restarting", service=name, reason=describe(error))
        finally:
            lock.release()
        await asyncio.sleep(_STANDBY_SECONDS)
