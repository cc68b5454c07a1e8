"""Closed days' tables, stored once and revised by appending."""

from typing import Literal

import msgspec

from ..bus.messages import Table
from ..rules.days import to_date
from ..rules.tables import Row
from .counts import Counts
from .facts import Registry
from .home import Home
from .journal import Journal, journal_schema

_MIGRATIONS = (
    journal_schema("tables", "plain", "day INTEGER NOT NULL, revision INTEGER NOT NULL, UNIQUE (day, revision)"),
)


class Tables:
    def __init__(self, home: Home) -> None:
        self.journal = Journal(home.central_db, "tables", _MIGRATIONS)
        self._counts, self._registry = Counts(home), Registry(home)

    def stored(self, first_day: int = 0, last_day: int = 2**31) -> dict[int, Table]:
        """The latest revision of each stored day."""
        sql = "SELECT day, body, max(revision) FROM tables WHERE day BETWEEN ? AND ? GROUP BY day"
        rows = self.journal.db.rows(sql, (first_day, last_day))
        return {day: msgspec.json.decode(body, type=Table) for day, body, _ in rows}

    def seal(self, day: int) -> Table | None:
        """Store a closed day's table unless it equals the last revision, and pack the day for the gate."""
        # Holding the counts still makes the table and the gate's evidence agree.
        with self._counts.db.write():
            last = self.stored(day, day).get(day)
            revision = last.revision if last else 0
            rows = self._counts.rows(day, self._registry.pins(), revision)
            table = None
            if not last or rows != last.rows:
                rows = [msgspec.structs.replace(row, revision=revision + 1) for row in rows]
                table = Table(day=to_date(day), revision=revision + 1, rows=rows)
                self.journal.append([(f"tables.{table.day}", msgspec.json.encode(table), day, table.revision)])
            self._counts.seal(day)
        return table

    def rows(self, first_day: int = 0, by: Literal["citizen", "channel"] | None = None) -> list[Row]:
        """Stored tables for closed days, and the counts so far for the rest. A split by `by` is never stored."""
        stored, pins = self.stored(first_day), self._registry.pins()
        rows: list[Row] = []
        for day in sorted({*stored, *(day for day in self._counts.days() if day >= first_day)}):
            table = stored.get(day)
            rows += table.rows if table and not by else self._counts.rows(day, pins, table.revision if table else 0, by)
        return rows
