"""Serves the page on loopback. One process of a home does; another stands by, and takes over when the first ends."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import NoReturn

import structlog
from aiohttp import web

from ...bus.connection import describe
from ...rules.errors import OnrecordError
from ...store.home import Home, write_private
from .access import Tokens, address_path, operator_link, page_address
from .app import make_app
from .rendering import compile_templates
from .site import Site

DEFAULT_PORT = 8437
_THREADS = 3
_STANDBY_SECONDS = 0.5
_WARM_SECONDS = 5

log = structlog.get_logger()


async def serve_page(home: Home, port: int | None, on_link: Callable[[str], object]) -> NoReturn:
    """Serve until cancelled. `on_link` gets the operator's link once the views are quick, and again if it moves."""
    lock, announced = home.lock("page"), None

    def announce(address: str | None) -> None:
        nonlocal announced
        if address and address != announced:
            on_link(operator_link(home, announced := address))

    if not lock.take_soon():
        log.info("standing_by", service="page")
        while not lock.take(wait=False):
            announce(page_address(home))
            await asyncio.sleep(_STANDBY_SECONDS)
    address_path(home).unlink(missing_ok=True)
    # The page has threads of its own, so that no number of requests can keep the services from theirs.
    site, threads = Site(home), ThreadPoolExecutor(_THREADS, "page")
    try:
        Tokens(home)
        async with _listening(site, threads, port) as address:
            write_private(address_path(home), address.encode())
            await _keep_warm(site, threads, lambda: announce(address))
    finally:
        address_path(home).unlink(missing_ok=True)
        lock.release()
        threads.shutdown(cancel_futures=True)


@asynccontextmanager
async def _listening(site: Site, threads: Executor, port: int | None) -> AsyncIterator[str]:
    # aiohttp's own logs quote the request line, which may hold a token.
    silent = logging.Logger("page", logging.CRITICAL + 1)
    runner = web.AppRunner(make_app(site, threads), access_log=None, logger=silent, shutdown_timeout=1)
    with _bind(port) as listener:
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            await runner.cleanup()


def _bind(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is not None:
            raise OnrecordError(f"the page cannot use port {port}: {error.strerror}; give another --port") from None
    log.warning("page_port_taken", port=DEFAULT_PORT, instead="a free one")
    return _bind(0)


async def _keep_warm(site: Site, threads: Executor, on_warm: Callable[[], object]) -> NoReturn:
    loop, reported = asyncio.get_running_loop(), ""
    await loop.run_in_executor(threads, compile_templates)
    while True:
        try:
            await loop.run_in_executor(threads, site.warm)
        except Exception as error:
            if describe(error) != reported:
                log.warning("page_cannot_read", error=(reported := describe(error)))
        on_warm()
        await asyncio.sleep(_WARM_SECONDS)
