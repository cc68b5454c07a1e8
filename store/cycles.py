"""The weekly run's memory: each cycle's state, appended whole after every step."""

from datetime import datetime
from typing import Literal

import msgspec

from .home import Home
from .journal import Journal, journal_schema

_MIGRATIONS = (journal_schema("cycles", "private", "id TEXT NOT NULL"),)

Release = Literal["", "started", "failed", "done"]
Ending = Literal["", "released", "rejected", "retired", "abandoned", "withdrawn"]


class Cycle(msgspec.Struct, frozen=True, kw_only=True):
    """One candidate, from its corpus to its end. A field is empty until its step is done."""

    id: str  # The UTC day on which it began, with `-2` and so on after the first of a day.
    tag: str
    folder: str
    corpus: str = ""  # The hash of the corpus that training finished on.
    staged: bool = False
    digest: str = ""  # As the train or stage command printed it, until the build is registered.
    build: str = ""
    registered: datetime | None = None
    packs: tuple[str, ...] = ()
    verdict: str = ""  # The id of the last.
    release: Release = ""
    ending: Ending = ""


class Cycles:
    """Kept in the host's file, so that a step and the facts that it states commit together."""

    def __init__(self, home: Home) -> None:
        self._journal = Journal(home.host_db, "cycles", _MIGRATIONS)

    def save(self, cycle: Cycle, **changes: object) -> Cycle:
        changed = msgspec.structs.replace(cycle, **changes)
        self._journal.append([("", msgspec.json.encode(changed), changed.id)])
        return changed

    def all(self) -> list[Cycle]:
        """Each cycle as it stands, oldest first."""
        rows = self._journal.db.rows("SELECT body, max(n) FROM cycles GROUP BY id ORDER BY 2")
        return [msgspec.json.decode(body, type=Cycle) for body, _ in rows]

    def current(self) -> Cycle | None:
        return next((cycle for cycle in self.all()[-1:] if not cycle.ending), None)
