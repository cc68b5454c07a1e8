"""The process behind commands that find no bus: the private server and the services, for as long as any needs them."""

import asyncio
import logging
import sys

import uvloop

from ..store.home import Home
from ..store.locks import Lock
from .logs import configure_logs
from .services import run_services

_POLL_SECONDS = 0.03


async def _unused(users: Lock) -> None:
    # The lock is kept to the end, so a command that comes now waits and then starts its own.
    while not users.take(wait=False):
        await asyncio.sleep(_POLL_SECONDS)


def main(path: str) -> None:
    configure_logs(logging.WARNING)
    with Home(path) as home:
        if home.lock("private").take_soon():
            uvloop.run(run_services(home, home.services, _unused(home.lock("users"))))


if __name__ == "__main__":
    main(sys.argv[1])
