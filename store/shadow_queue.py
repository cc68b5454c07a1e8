"""The served prompts that a candidate has yet to answer on this host. It holds places in ledgers, never text."""

from hashlib import sha256
from typing import NamedTuple

from ..rules.builds import build_name
from ..rules.days import DAY_MS, now_ms, today
from .home import Home
from .ledger import Ledger, read_event

_MIGRATIONS = (
    """
    CREATE TABLE shadow_cursors (
        build TEXT, ledger TEXT, seq INTEGER NOT NULL, since_ms INTEGER, PRIMARY KEY (build, ledger)
    ) WITHOUT ROWID;
    CREATE TABLE shadow_queue (
        build TEXT, day INTEGER, prompt TEXT, ledger TEXT NOT NULL, seq INTEGER NOT NULL,
        queued_day INTEGER NOT NULL, failures INTEGER NOT NULL DEFAULT 0, due_ms INTEGER DEFAULT 0,
        UNIQUE (build, day, prompt)
    );
    CREATE INDEX shadow_waiting ON shadow_queue (build, failures, day DESC) WHERE due_ms IS NOT NULL;
    """,
)
_PAGE_ROWS = 5_000
_FIRST_RETRY_MS = 30_000
_KEPT_DAYS = 7


class Waiting(NamedTuple):
    row: int
    ledger: str
    seq: int
    day: int


def shadow_id_prefix(seq: int) -> str:
    """How the id of every shadow answer to a ledger's answer `seq` begins."""
    return f"shadow-{seq}-"


class ShadowQueue:
    """Each distinct prompt is queued once for each day on which it was served, so that every window holds an answer."""

    def __init__(self, home: Home, build: str) -> None:
        self._home, self._db, self._build = home, home.host_db, build
        self._db.migrate("shadow", _MIGRATIONS)

    def answer_id(self, seq: int) -> str:
        return shadow_id_prefix(seq) + sha256(self._build.encode()).hexdigest()[:8]

    def fill(self, since_ms: int | None) -> None:
        """Queue what the ledgers have gained. A first look takes what was recorded today, or served from `since_ms`."""
        rows = self._db.rows("SELECT ledger, seq, since_ms FROM shadow_cursors WHERE build = ?", (self._build,))
        cursors = {ledger: (seq, since) for ledger, seq, since in rows}
        for name in self._home.ledger_names():
            ledger = self._home.ledger_named(name)
            after, looked_since = cursors.get(name, (None, None))
            if since_ms is not None and (looked_since is None or since_ms < looked_since):
                after, looked_since = 0, since_ms
            elif after is None:
                after = _last_before_today(ledger)
            head = ledger.journal.mark().head
            # A new cursor is stored even with nothing to queue, so that tomorrow's run starts here.
            for start in range(after, head, _PAGE_ROWS) or ([] if name in cursors else [after]):
                self._queue(name, ledger, (start, min(start + _PAGE_ROWS, head)), since_ms or 0, looked_since)

    def _queue(self, name: str, ledger: Ledger, span: tuple[int, int], since_ms: int, looked_since: int | None) -> None:
        bodies = ledger.db.rows("SELECT body FROM answers WHERE n > ? AND n <= ? AND ts_ms >= ?", (*span, since_ms))
        now = today()
        rows = [
            (self._build, event.ts_ms // DAY_MS, event.prompt, name, event.seq, now)
            for event in (read_event(body) for (body,) in bodies)
            if event.kind == "served" and build_name(event.tag, event.digest, event.wrapper) != self._build
        ]
        with self._db.write() as connection:
            connection.executemany(
                "INSERT OR IGNORE INTO shadow_queue (build, day, prompt, ledger, seq, queued_day)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                rows,
            )
            connection.execute(
                "REPLACE INTO shadow_cursors VALUES (?, ?, ?, ?)", (self._build, name, span[1], looked_since)
            )

    def due(self, most: int) -> list[Waiting]:
        """Prompts not yet tried come first, and among them the latest day's, so that a backlog delays nothing new."""
        sql = (
            "SELECT rowid, ledger, seq, day FROM shadow_queue WHERE build = ? AND due_ms IS NOT NULL AND due_ms <= ?"
            " ORDER BY failures, day DESC, rowid LIMIT ?"
        )
        return [Waiting(*row) for row in self._db.rows(sql, (self._build, now_ms(), most))]

    def waiting(self) -> int:
        return self._db.value(
            "SELECT count(*) FROM shadow_queue WHERE build = ? AND due_ms IS NOT NULL", (self._build,)
        )

    def finish(self, job: Waiting) -> None:
        self._change("UPDATE shadow_queue SET due_ms = NULL WHERE rowid = ?", job.row)

    def postpone(self, job: Waiting) -> None:
        """Each failure doubles the wait."""
        sql = "UPDATE shadow_queue SET due_ms = ? + (? << min(failures, 12)), failures = failures + 1 WHERE rowid = ?"
        self._change(sql, now_ms(), _FIRST_RETRY_MS, job.row)

    def retry_now(self) -> None:
        self._change("UPDATE shadow_queue SET due_ms = 0 WHERE build = ? AND due_ms IS NOT NULL", self._build)

    def prune(self) -> None:
        self._change("DELETE FROM shadow_queue WHERE queued_day < ?", today() - _KEPT_DAYS)

    def _change(self, sql: str, *values: object) -> None:
        with self._db.write() as connection:
            connection.execute(sql, values)


def _last_before_today(ledger: Ledger) -> int:
    return (
        ledger.db.value("SELECT n FROM answers WHERE recorded_ms < ? ORDER BY n DESC LIMIT 1", (today() * DAY_MS,)) or 0
    )
