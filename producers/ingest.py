"""Record the answers in files, in batches, and keep count of what became of each row."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from queue import Empty, Queue

from ..rules.errors import BadInput, Conflict
from ..rules.record import Answer
from ..store.home import Home
from .files.answers import Found, Item, Reading, Skipped
from .files.follow import Log
from .files.identity import with_ids
from .files.rows import BadRow
from .files.source import STDIN

POLL_SECONDS = 0.1

_BACKLOG_ROWS = 200
_BATCH_ROWS = 2_000
_BATCH_CHARS = 8 * 2**20


class Ingest:
    """`refuse` is told of each bad row; `recorded` of each batch: how many rows it had, and whose ledgers grew."""

    def __init__(
        self,
        home: Home,
        reading: Reading,
        refuse: Callable[[BadRow], None],
        recorded: Callable[[int, set[str]], None] = lambda *_: None,
    ) -> None:
        self._home, self._reading, self._refuse, self._recorded = home, reading, refuse, recorded
        self._importing = home.lock("import")
        self.new = self.repeated = 0
        self.skipped: Counter[str] = Counter()

    def read(self, paths: Sequence[str]) -> None:
        """Record these files. From a pipe, each row is recorded as it arrives."""
        try:
            for path in paths:
                items = with_ids(self._reading.read(path), self._home.key, {})
                if path == STDIN or Path(path).is_fifo() or Path(path).is_char_device():
                    for batch in _as_they_come(items, self._importing.release):
                        self._record_live(batch)
                else:
                    self._begin_import()
                    for batch in _batches(items):
                        self._record(batch)
        finally:
            self._importing.release()

    def follow(self, paths: Sequence[str], stopped: Callable[[], bool]) -> None:
        """Record these logs, and all that is added to them, until `stopped`."""
        with ExitStack() as stack:
            stack.callback(self._importing.release)
            distinct = {Path(path).absolute(): Path(path) for path in paths}.values()
            logs = [stack.enter_context(closing(Log(self._home, path, self._reading))) for path in distinct]
            while True:
                stopping = stopped()
                busy = sum(log.step(self._record_live) for log in logs)
                if stopping:
                    return
                if not busy:
                    self._importing.release()
                    time.sleep(POLL_SECONDS)

    def _begin_import(self) -> None:
        """While the lock is held, past days wait for their revision and the gate for the rest of the rows."""
        if self._importing.descriptor is None:
            self._importing.take(shared=True)

    def _record_live(self, items: list[Item]) -> None:
        if len(items) >= _BACKLOG_ROWS:
            self._begin_import()
        self._record(items)

    def _record(self, items: list[Item]) -> None:
        outcomes = iter(self._home.record([item.answer for item in items if isinstance(item, Found)]))
        citizens = set()
        for item in items:
            if isinstance(item, Found):
                outcome = next(outcomes)
                if not isinstance(outcome, BadInput) and outcome.new:
                    self.new += 1
                    citizens.add(outcome.citizen)
                # A derived id stands for the content, so what differs under it is only how a format spells things.
                elif not isinstance(outcome, BadInput) or (item.derived_id and isinstance(outcome, Conflict)):
                    self.repeated += 1
                else:
                    self._refuse(BadRow(item.file, item.line, str(outcome)))
            elif isinstance(item, Skipped):
                self.skipped[item.reason] += 1
            else:
                self._refuse(item)
        self._recorded(len(items), citizens)


def _chars(answer: Answer) -> int:
    return len(answer.question) + len(answer.answer) + sum([len(passage.text) for passage in answer.context])


def _batches(items: Iterable[Item], more_waiting: Callable[[], bool] = lambda: True) -> Iterator[list[Item]]:
    batch, chars = [], 0
    for item in items:
        batch.append(item)
        chars += _chars(item.answer) if isinstance(item, Found) else 0
        if len(batch) >= _BATCH_ROWS or chars >= _BATCH_CHARS or not more_waiting():
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch


def _as_they_come(items: Iterable[Item], caught_up: Callable[[], None]) -> Iterator[list[Item]]:
    """Batch whatever is waiting, and never wait to fill a batch."""
    waiting: Queue[Item | None] = Queue(_BATCH_ROWS)
    failures: list[Exception] = []

    def read() -> None:
        try:
            for item in items:
                waiting.put(item)
        except Exception as error:
            failures.append(error)
        waiting.put(None)

    def take() -> Item | None:
        try:
            return waiting.get(timeout=POLL_SECONDS)
        except Empty:
            caught_up()
            return waiting.get()

    threading.Thread(target=read, daemon=True).start()
    yield from _batches(iter(take, None), lambda: not waiting.empty())
    if failures:
        raise failures[0]
