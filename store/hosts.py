"""What the central home knows of each host, and what keeps its evidence from being whole."""

from typing import Literal

import msgspec

from ..bus.facts import HostRetired
from ..bus.messages import Heartbeat, Mark
from ..rules.days import DAY_MS, now_ms, today
from .counts import Counts
from .facts import Registry
from .home import Home
from .receipts import Receipts

SILENT_MS = 120_000
CLOCK_SKEW_MS = 300_000

# The roster outlives the counts, so that after a rebuild a host that has not been heard is still missed.
_ROSTER_MIGRATIONS = (
    """
    CREATE TABLE roster (host TEXT PRIMARY KEY, heard_ms INTEGER NOT NULL, heartbeat BLOB) WITHOUT ROWID;
    CREATE TABLE marks (
        host TEXT, outbox TEXT, name TEXT NOT NULL, head INTEGER NOT NULL, chain TEXT NOT NULL, cut INTEGER NOT NULL,
        PRIMARY KEY (host, outbox)
    ) WITHOUT ROWID;
    """,
)
# A mark only moves forward. Once a host reports less than before, the old mark stays as the proof.
_MOVE_MARK = """
    INSERT INTO marks VALUES (?1, ?2, ?3, ?4, ?5, 0) ON CONFLICT DO UPDATE
    SET cut = ?4 <= head, head = max(head, ?4), chain = iif(?4 > head, ?5, chain) WHERE NOT cut AND chain != ?5
"""

Code = Literal["host_silent", "grades_missing", "other_key", "other_ruler", "wrong_clock", "tail_cut"]


class Problem(msgspec.Struct, frozen=True):
    code: Code
    host: str
    detail: str


class HostState(msgspec.Struct, frozen=True):
    """`lag` counts answers not yet graded there and events not yet counted here."""

    host: str
    heard_ms: int
    heartbeat: Heartbeat | None
    retired: bool
    lag: int
    problems: list[Problem]


class Hosts:
    def __init__(self, home: Home) -> None:
        self.db, self._home = home.central_db, home
        self.db.migrate("roster", _ROSTER_MIGRATIONS)
        self._counts, self._registry = Counts(home), Registry(home)

    def receipts(self, mark: Mark) -> Receipts:
        """Receipts sit in the file that holds the events' effects."""
        return self._counts.receipts if mark.name == "grades" else self._registry.receipts

    def knows(self, host: str) -> bool:
        return bool(self.db.rows("SELECT 1 FROM roster WHERE host = ?", (host,)))

    def enrol(self, host: str) -> None:
        if not self.knows(host):
            with self.db.write() as connection:
                connection.execute("INSERT OR IGNORE INTO roster VALUES (?, ?, NULL)", (host, now_ms()))

    def hear(self, beat: Heartbeat) -> None:
        with self.db.write() as connection:
            connection.execute("REPLACE INTO roster VALUES (?, ?, ?)", (beat.host, now_ms(), msgspec.json.encode(beat)))
            marks = [
                (beat.host, mark.outbox, mark.name, mark.head, mark.chain)
                for mark in beat.ledgers + beat.outboxes + beat.private
            ]
            connection.executemany(_MOVE_MARK, marks)

    def states(self) -> list[HostState]:
        retired = {fact.host: fact.retired for fact in self._registry.of(HostRetired)}
        roster = [
            (host, heard_ms, msgspec.json.decode(body, type=Heartbeat) if body else None)
            for host, heard_ms, body in self.db.rows("SELECT host, heard_ms, heartbeat FROM roster")
        ]
        # The central home's own grader names the fleet's ruler; without one, the commonest does.
        rulers = [beat.ruler for host, _, beat in roster if beat and host == self._home.host] or sorted(
            beat.ruler for host, _, beat in roster if beat and not retired.get(host)
        )
        ruler = max(rulers, key=rulers.count, default="")
        late = self._counts.late()
        cut = dict(self.db.rows("SELECT host, name FROM marks WHERE cut"))
        states = []
        for host, heard_ms, beat in roster:
            found = self._problems(heard_ms, beat, ruler, late)
            if host in cut:
                found["tail_cut"] = f"reports fewer records in {cut[host]!r} than before; run `onrecord verify` there"
            problems = [] if retired.get(host) else [Problem(code, host, detail) for code, detail in found.items()]
            states.append(HostState(host, heard_ms, beat, retired.get(host, False), self._lag(beat), problems))
        return states

    def problems(self) -> list[Problem]:
        """Why the gate must hold now. Lag on the open day is not among them."""
        problems = [problem for state in self.states() for problem in state.problems]
        if unsealed := self._counts.unsealed():
            problems.append(
                Problem("grades_missing", self._home.host, f"has {len(unsealed)} closed days to count again")
            )
        return problems

    def _lag(self, beat: Heartbeat | None) -> int:
        if not beat:
            return 0
        ungraded = sum(max(mark.head - mark.graded, 0) for mark in beat.ledgers)
        return ungraded + sum(self.receipts(mark).missing(mark.outbox, mark.head) for mark in beat.outboxes)

    def _problems(
        self, heard_ms: int, beat: Heartbeat | None, ruler: str, late: dict[str, tuple[str, int]]
    ) -> dict[Code, str]:
        found: dict[Code, str] = {}
        if now_ms() - heard_ms > SILENT_MS:
            found["host_silent"] = "is silent; start its grader, or retire it with `onrecord fleet retire`"
        if not beat:
            found["grades_missing"] = "has not said how many grades it holds"
            return found
        missing = sum(self.receipts(mark).missing(mark.outbox, mark.due) for mark in beat.outboxes)
        # Late grades past the marks, or marks from before midnight, mean that there may be more to come.
        outdated = any(late.get(mark.outbox, ("", 0))[1] > mark.head for mark in beat.outboxes)
        if abs(beat.ts_ms - heard_ms) > CLOCK_SKEW_MS:
            found["wrong_clock"] = f"has a clock that is {(beat.ts_ms - heard_ms) / 60_000:+,.0f} minutes off"
        if missing:
            found["grades_missing"] = f"has {missing:,} events that have not arrived"
        elif outdated or not beat.settled or (beat.ts_ms // DAY_MS < today() and not found):
            found["grades_missing"] = "is still grading answers of closed days"
        if beat.key_id != self._home.key.id:
            found["other_key"] = "has another hash key, so its prompts cannot be paired; set it up with `onrecord join`"
        if beat.ruler != ruler:
            found["other_ruler"] = f"grades with ruler {beat.ruler}, not {ruler}; give it the same onrecord release"
        return found
