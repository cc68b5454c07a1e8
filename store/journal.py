"""Journals: numbered, append-only, hash-chained tables. One whose rows name a topic is also an outbox."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal

import msgspec

from ..bus.messages import MAX_EVENT_BYTES, Mark
from ..rules.errors import BadInput
from .database import Database, append_only

# How rows reach the bus: wrapped in numbered batches whose gaps are found and filled, as they are, or never.
Delivery = Literal["batched", "plain", "private"]

_MIGRATIONS = (
    """CREATE TABLE journals (
        name TEXT PRIMARY KEY, id TEXT NOT NULL, delivery TEXT NOT NULL, sent INTEGER NOT NULL DEFAULT 0
    ) WITHOUT ROWID""",
)
_pack = msgspec.msgpack.encode


def journal_schema(name: str, delivery: Delivery, columns: str = "") -> str:
    """SQL that creates a journal. `columns` declares further TEXT, INTEGER or BLOB columns, which the chain covers."""
    return f"""
        CREATE TABLE {name} (
            n INTEGER PRIMARY KEY, chain BLOB NOT NULL, topic TEXT NOT NULL, body BLOB NOT NULL
            {"," if columns else ""} {columns}
        );
        {append_only(name)}
        INSERT INTO journals (name, id, delivery) VALUES ('{name}', lower(hex(randomblob(8))), '{delivery}');
    """


def link(previous: bytes, n: int, row: Sequence[object]) -> bytes:
    """The chain's value after row `n`, given as topic, body and the further columns."""
    return sha256(previous + _pack((n, row))).digest()[:16]


class Journal:
    """`migrations`, the first of which holds the `journal_schema`, may be left out for a journal that exists."""

    def __init__(self, db: Database, name: str, migrations: Sequence[str] = ()) -> None:
        self.db, self.name = db, name
        db.migrate("journals", _MIGRATIONS)
        if migrations:
            db.migrate(name, migrations)

    @property
    def id(self) -> str:
        return self.db.value("SELECT id FROM journals WHERE name = ?", (self.name,))

    @cached_property
    def delivery(self) -> Delivery:
        return self.db.value("SELECT delivery FROM journals WHERE name = ?", (self.name,))

    def head(self, connection: sqlite3.Connection) -> tuple[int, bytes]:
        """The last row's number and chain."""
        return connection.execute(f"SELECT n, chain FROM {self.name} ORDER BY n DESC LIMIT 1").fetchone() or (0, b"")

    def append(self, rows: Iterable[Sequence[Any]]) -> int:
        """Add rows of topic, body and the further columns, and return the last row's number.

        Values must be str, int, bytes or None, which SQLite gives back unchanged. Inside `db.write()` this joins
        that transaction.
        """
        batched = self.delivery == "batched"
        with self.db.write() as connection:
            return self.extend(connection, self.head(connection), rows, MAX_EVENT_BYTES if batched else None)

    def extend(
        self, connection: sqlite3.Connection, head: tuple[int, bytes], rows: Iterable[Sequence[Any]], limit: int | None
    ) -> int:
        """`append`, for a caller that has read the head in its own transaction. `limit` caps a body's bytes."""
        n, chain = head
        chained: list[tuple[Any, ...]] = []
        for row in rows:
            if limit and len(row[1]) > limit:
                raise BadInput(f"an event of {len(row[1]):,} bytes is too large for the bus; the limit is {limit:,}")
            n += 1
            chain = link(chain, n, row)
            chained.append((n, chain, *row))
        if chained:
            connection.executemany(f"INSERT INTO {self.name} VALUES ({','.join('?' * len(chained[0]))})", chained)
        return n

    def mark(self) -> Mark:
        with self.db.read() as connection:
            outbox, sent = connection.execute("SELECT id, sent FROM journals WHERE name = ?", (self.name,)).fetchone()
            head, chain = self.head(connection)
        return Mark(outbox, self.name, head, chain.hex(), sent)

    def mark_sent(self, n: int) -> None:
        with self.db.write() as connection:
            connection.execute("UPDATE journals SET sent = ? WHERE name = ? AND sent < ?", (n, self.name, n))

    def between(self, first: int, last: int) -> list[tuple[int, bytes, str, bytes]]:
        """Number, chain, topic and body of each row from `first` to `last`."""
        return self.db.rows(f"SELECT n, chain, topic, body FROM {self.name} WHERE n BETWEEN ? AND ?", (first, last))

    def scan(self) -> Iterator[tuple[Any, ...]]:
        """Every whole row in order, read a page at a time."""
        after = 0
        while page := self.db.rows(f"SELECT * FROM {self.name} WHERE n > ? ORDER BY n LIMIT 2000", (after,)):
            yield from page
            after = page[-1][0]


def journals(db: Database) -> list[Journal]:
    db.migrate("journals", _MIGRATIONS)
    return [Journal(db, name) for (name,) in db.rows("SELECT name FROM journals")]


def outboxes(db: Database) -> list[Journal]:
    return [journal for journal in journals(db) if journal.delivery != "private"]
