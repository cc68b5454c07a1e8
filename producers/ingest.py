"""Record the answers in files, in batches, and keep count of what became of each row."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from queue import Queue

from ..rules.errors import BadInput, Conflict
from ..rules.record import Answer
from ..store.home import Home
from .files.answers import Found, Item, Reading, Skipped
from .files.follow import Log
from .files.identity import with_ids
from .files.rows import BadRow
from .files.source import STDIN

POLL_SECONDS = 0.1

_BATCH_ROWS = 4_000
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
        self.new = self.repeated = 0
        self.skipped: Counter[str] = Counter()

    def read(self, path: str) -> None:
        """Record a file. From a pipe, each row is recorded as it arrives."""
        items = with_ids(self._reading.read(path), {})
        for batch in _batches(items) if path != STDIN and Path(path).is_file() else _as_they_come(items):
            self._record(batch)

    def follow(self, paths: Sequence[str], stop: threading.Event) -> None:
        """Record these logs, and all that is added to them, until `stop` is set."""
        with ExitStack() as stack:
            logs = [stack.enter_context(closing(Log(self._home, Path(path), self._reading))) for path in paths]
            while not stop.is_set():
                if not sum(log.step(self._record) for log in logs):
                    stop.wait(POLL_SECONDS)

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


def _as_they_come(items: Iterable[Item]) -> Iterator[list[Item]]:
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

    threading.Thread(target=read, daemon=True).start()
    yield from _batches(iter(waiting.get, None), lambda: not waiting.empty())
    if failures:
        raise failures[0]
