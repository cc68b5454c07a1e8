"""Erasing text. Each erasure is itself a chained record, which is how `verify` tells it from tampering."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal

import msgspec

from ..rules.days import now_ms
from ..rules.errors import StoreError
from .database import Database
from .journal import Journal, journal_schema

_MIGRATIONS = (
    journal_schema("erasures", "private", "first INTEGER NOT NULL, last INTEGER NOT NULL")
    + "CREATE TABLE scrubbed (erasures INTEGER NOT NULL); INSERT INTO scrubbed VALUES (0);",
)


class Erased:
    """The numbers of a file's erased texts, as they stood when this was made."""

    def __init__(self, db: Database) -> None:
        exists = db.value("SELECT 1 FROM journals WHERE name = 'erasures'")
        self._runs = db.rows("SELECT first, last FROM erasures ORDER BY first") if exists else []

    def __contains__(self, n: int) -> bool:
        place = bisect_right(self._runs, n, key=lambda run: run[0])
        return place > 0 and n <= self._runs[place - 1][1]


def erase(db: Database, table: Literal["texts", "probe_texts"], numbers: Iterable[int]) -> None:
    """Erase these rows, which must hold text, and finish any erasure that was interrupted."""
    runs = list(_runs(sorted(numbers)))
    if not runs and not db.value("SELECT 1 FROM journals WHERE name = 'erasures'"):
        return
    journal, body = Journal(db, "erasures", _MIGRATIONS), msgspec.json.encode({"ts_ms": now_ms()})
    with db.write() as connection:
        head = journal.append(("", body, first, last) for first, last in runs)
        connection.executemany(f"DELETE FROM {table} WHERE n BETWEEN ? AND ?", runs)
    if db.value("SELECT erasures FROM scrubbed") < head:
        _scrub(db)
        with db.write() as connection:
            connection.execute("UPDATE scrubbed SET erasures = ?", (head,))


def _runs(numbers: list[int]) -> Iterator[tuple[int, int]]:
    for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        members = [n for _, n in run]
        yield members[0], members[-1]


def _scrub(db: Database) -> None:
    # `secure_delete` would leave the copies that earlier page splits made; only a rewrite of the file removes those.
    with db.exclusive() as connection:
        connection.execute("VACUUM")
        busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if busy:
        raise StoreError(
            f"a long read of {db.path} keeps the erased text in the file and its log; run the same command again"
        )
