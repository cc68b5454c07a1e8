"""Spread grading over the cores, in order and in bounded memory."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

# Starting workers takes about as long as grading this many chunks.
_INLINE_CHUNKS = 3


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Worker processes, started once there is enough work to repay them and kept until `close`."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def map(self, work: Callable[[Chunk], Result], chunks: Iterable[Chunk]) -> Iterator[Result]:
        """Like the built-in `map`. `work` and the chunks must pickle."""
        chunks = iter(chunks)
        head = list(islice(chunks, _INLINE_CHUNKS + 1))
        if cores() == 1 or len(head) <= (1 if self._pool else _INLINE_CHUNKS):
            yield from map(work, chain(head, chunks))
            return
        if self._pool is None:
            self._pool = ProcessPoolExecutor(cores(), multiprocessing.get_context("spawn"), _follow_parent)
        running: deque[Future[Result]] = deque()
        for chunk in chain(head, chunks):
            running.append(self._pool.submit(work, chunk))
            if len(running) > 2 * cores():
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
