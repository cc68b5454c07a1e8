"""The fleet's facts: a host's outbox and its copy of the fleet's, and the central registry that orders them."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

import msgspec

from ..bus.facts import Statement, type_name
from ..bus.messages import Batch
from ..bus.subjects import FLEET
from ..rules.builds import Pin, Pins
from ..rules.days import now_ms
from .home import Home
from .journal import Journal, journal_schema
from .receipts import Receipts
from .trust import Trust

Fact = TypeVar("Fact", bound=msgspec.Struct)

_COLUMNS = "id TEXT NOT NULL UNIQUE, type TEXT NOT NULL"
_HOST_MIGRATIONS = (
    journal_schema("facts", "batched", _COLUMNS)
    + """
    CREATE INDEX facts_by_type ON facts (type);
    CREATE TABLE fleet_facts (id TEXT PRIMARY KEY, position INTEGER NOT NULL, type TEXT NOT NULL, body BLOB NOT NULL);
    CREATE INDEX fleet_facts_by_type ON fleet_facts (type, position);
    """,
)
_CENTRAL_MIGRATIONS = (
    journal_schema("registry", "batched", _COLUMNS) + "CREATE INDEX registry_by_type ON registry (type);",
)


class Stated(msgspec.Struct, Generic[Fact], frozen=True):
    id: str
    host: str
    ts_ms: int
    fact: Fact


class _Reader:
    _query: str
    journal: Journal

    def stated(self, kind: type[Fact]) -> list[Stated[Fact]]:
        """Every fact of one type, oldest first in the fleet's order."""
        decoder = msgspec.json.Decoder(Stated[kind])  # pyright: ignore[reportInvalidTypeForm]
        return [decoder.decode(row[0]) for row in self.journal.db.rows(self._query, (type_name(kind),))]

    def of(self, kind: type[Fact]) -> list[Fact]:
        return [stated.fact for stated in self.stated(kind)]

    def pins(self) -> Pins:
        return Pins(self.of(Pin))


class Facts(_Reader):
    """What this host knows: the fleet's facts, followed by its own that have not come back yet."""

    _query = """
        SELECT body, 0, position FROM fleet_facts WHERE type = ?1 UNION ALL
        SELECT body, 1, n FROM facts WHERE type = ?1 AND id NOT IN (SELECT id FROM fleet_facts) ORDER BY 2, 3
    """

    def __init__(self, home: Home) -> None:
        self._home, self._host = home, home.host
        self.journal = Journal(home.host_db, "facts", _HOST_MIGRATIONS)
        self.receipts = Receipts(home.host_db)

    def state(self, *facts: msgspec.Struct) -> None:
        """Record facts in one transaction. They hold on this host at once, and reach the fleet by the outbox."""
        Trust(self._home).require(facts)
        statements = [Statement(secrets.token_hex(12), self._host, now_ms(), fact) for fact in facts]
        self.journal.append(_rows(f"facts.{self._host}", statements))

    def learn(self, batches: Sequence[Batch[Statement]]) -> None:
        with self.journal.db.write() as connection:
            for batch in batches:
                rows = enumerate(_rows("", batch.events), batch.first)
                connection.executemany(
                    "INSERT OR REPLACE INTO fleet_facts VALUES (?, ?, ?, ?)",
                    [(fact_id, position, kind, body) for position, (_, body, fact_id, kind) in rows],
                )
                self.receipts.add(connection, batch.outbox, batch.first, batch.last)

    def stamp(self) -> tuple[int, int]:
        """Changes whenever a fact is added, for caches."""
        return self.journal.db.rows("SELECT (SELECT max(n) FROM facts), (SELECT max(rowid) FROM fleet_facts)")[0]


class Registry(_Reader):
    """The central home's facts, in the order in which it heard them and dated by its own clock."""

    _query = "SELECT body FROM registry WHERE type = ? ORDER BY n"

    def __init__(self, home: Home) -> None:
        self._home = home
        self.journal = Journal(home.central_db, "registry", _CENTRAL_MIGRATIONS)
        self.receipts = Receipts(home.central_db)

    def accept(self, batches: Sequence[Batch[Statement]]) -> list[Statement]:
        """Append the statements that are new and that their hosts may make, and return them."""
        fresh: dict[str, Statement] = {}
        trust = Trust(self._home)
        with self.journal.db.write() as connection:
            for batch in batches:
                for statement in (each for each in batch.events if trust.allows(batch.host, each.fact)):
                    if not connection.execute("SELECT 1 FROM registry WHERE id = ?", (statement.id,)).fetchone():
                        fresh[statement.id] = msgspec.structs.replace(statement, ts_ms=now_ms())
                self.receipts.add(connection, batch.outbox, batch.first, batch.last)
            self.journal.append(_rows(f"facts.{FLEET}", fresh.values()))
        return list(fresh.values())


def _rows(topic: str, statements: Iterable[Statement]) -> list[tuple[str, bytes, str, str]]:
    return [(topic, msgspec.json.encode(each), each.id, type_name(type(each.fact))) for each in statements]
