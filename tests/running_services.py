"""Services on a thread of the test's own process, which is much quicker than starting them as commands."""

import asyncio
import threading
import time
from contextlib import contextmanager

from onrecord.bus.connection import until_first
from onrecord.consumers.services import service
from onrecord.store.home import SERVICES


@contextmanager
def running(home, names=SERVICES):
    loop, stop = asyncio.new_event_loop(), asyncio.Event()

    def serve():
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(until_first(*(service(home, name) for name in names), stop.wait()))

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        eventually(lambda: all(home.lock(name).in_use() for name in names))
        yield
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()


def eventually(check, seconds=60):
    """Poll until `check` gives something true, and return it."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.02)
    return found
