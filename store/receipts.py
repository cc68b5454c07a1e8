"""What a consumer has taken from the bus: the ranges of each outbox that it holds, and the poison it set aside."""

import sqlite3

from ..bus.messages import Gap
from ..rules.days import now_ms
from .database import Database

_MIGRATIONS = (
    """
    CREATE TABLE received (
        outbox TEXT, first INTEGER, last INTEGER NOT NULL, PRIMARY KEY (outbox, first)
    ) WITHOUT ROWID;
    -- A poison message may hold text, so only its place and hash are kept.
    CREATE TABLE poison (
        hash TEXT, stream TEXT, sequence INTEGER, reason TEXT NOT NULL, ts_ms INTEGER NOT NULL,
        PRIMARY KEY (hash, stream, sequence)
    ) WITHOUT ROWID;
    """,
)


class Receipts:
    def __init__(self, db: Database) -> None:
        self.db = db
        db.migrate("receipts", _MIGRATIONS)

    def add(self, connection: sqlite3.Connection, outbox: str, first: int, last: int) -> None:
        """Note a range, in the transaction that commits its effects, merging it with those it touches."""
        touching = "FROM received WHERE outbox = ? AND first <= ? AND last >= ?"
        bounds = (outbox, last + 1, first - 1)
        low, high = connection.execute(f"SELECT min(first), max(last) {touching}", bounds).fetchone()
        connection.execute(f"DELETE {touching}", bounds)
        connection.execute(
            "INSERT INTO received VALUES (?, ?, ?)", (outbox, min(first, low or first), max(last, high or 0))
        )

    def gaps(self, outbox: str, head: int) -> list[Gap]:
        """The ranges up to `head` that have not arrived."""
        gaps, wanted = [], 1
        held = self.db.rows(
            "SELECT first, last FROM received WHERE outbox = ? AND first <= ? ORDER BY 1", (outbox, head)
        )
        for first, last in [*held, (head + 1, head + 1)]:
            if first > wanted:
                gaps.append(Gap(outbox, wanted, first - 1))
            wanted = last + 1
        return gaps

    def missing(self, outbox: str, head: int) -> int:
        return sum(gap.last - gap.first + 1 for gap in self.gaps(outbox, head))

    def unbroken(self) -> dict[str, int]:
        """For each outbox, the number up to which nothing is missing."""
        return dict(self.db.rows("SELECT outbox, last FROM received WHERE first = 1"))

    def set_aside(self, stream: str, sequence: int, digest: str, reason: str) -> None:
        with self.db.write() as connection:
            values = (digest, stream, sequence, reason, now_ms())
            connection.execute("INSERT OR IGNORE INTO poison VALUES (?, ?, ?, ?, ?)", values)

    def poison_count(self) -> int:
        return self.db.value("SELECT count(*) FROM poison")
