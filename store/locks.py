"""Locks between processes. The system frees them when their holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Lock:
    """One claim on a lock file. It is not re-entrant, and two objects contend even within one process."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.descriptor: int | None = None

    def take(self, *, shared: bool = False, wait: bool = True) -> bool:
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        except BaseException as error:
            os.close(descriptor)
            if isinstance(error, BlockingIOError):
                return False
            raise
        self.descriptor = descriptor
        return True

    def take_soon(self) -> bool:
        """Take it unless it stays held. Another process's `in_use` holds it for an instant."""
        for _ in range(5):
            if self.take(wait=False):
                return True
            time.sleep(0.005)
        return False

    def release(self) -> None:
        descriptor, self.descriptor = self.descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    @contextmanager
    def held(self, *, shared: bool = False) -> Iterator[None]:
        self.take(shared=shared)
        try:
            yield
        finally:
            self.release()

    def in_use(self, *, shared: bool = False) -> bool:
        """Whether anyone holds it alone or, with `shared`, at all."""
        probe = Lock(self.path)
        free = probe.take(shared=not shared, wait=False)
        probe.release()
        return not free
