"""The probe scores that the central home has received."""

from collections.abc import Sequence

import msgspec

from ..bus.messages import Batch
from ..bus.probe_messages import ProbeScore
from ..rules.days import now_ms
from .home import Home
from .journal import Journal, journal_schema
from .receipts import Receipts

_MIGRATIONS = (
    journal_schema(
        "received_scores",
        "private",
        "host TEXT NOT NULL, outbox TEXT NOT NULL, number INTEGER NOT NULL, heard_ms INTEGER NOT NULL,"
        " UNIQUE (outbox, number)",
    ),
)


class Scores:
    def __init__(self, home: Home) -> None:
        self.journal = Journal(home.central_db, "received_scores", _MIGRATIONS)
        self._receipts = Receipts(home.central_db)

    def accept(self, batches: Sequence[Batch[ProbeScore]]) -> None:
        with self.journal.db.write() as connection:
            for batch in batches:
                sql = "SELECT number FROM received_scores WHERE outbox = ? AND number BETWEEN ? AND ?"
                held = {number for (number,) in connection.execute(sql, (batch.outbox, batch.first, batch.last))}
                self.journal.append(
                    ("", msgspec.json.encode(score), batch.host, batch.outbox, number, now_ms())
                    for number, score in enumerate(batch.events, batch.first)
                    if number not in held
                )
                self._receipts.add(connection, batch.outbox, batch.first, batch.last)

    def all(self) -> list[tuple[str, int, ProbeScore]]:
        """Each score with its host and time of arrival, every revision included, oldest first."""
        rows = self.journal.db.rows("SELECT host, heard_ms, body FROM received_scores ORDER BY n")
        return [(host, heard_ms, msgspec.json.decode(body, type=ProbeScore)) for host, heard_ms, body in rows]
