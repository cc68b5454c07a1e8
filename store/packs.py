"""A host's regrade packs and the votes on them. A pack points at answers and holds no text, so erasure reaches it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

import msgspec

from ..rules.record import Label
from .database import append_only
from .home import Home
from .journal import Journal, journal_schema

Asks = Literal["label", "answerable"]
Origin = Literal["traffic", "serve", "bare"]

_PACKS = (journal_schema("packs", "private", "id TEXT NOT NULL UNIQUE"),)
_TASKS = (
    journal_schema("pack_tasks", "private", "pack TEXT NOT NULL, id TEXT NOT NULL UNIQUE")
    + """
    CREATE INDEX pack_tasks_by_pack ON pack_tasks (pack);
    CREATE TABLE packed_answers (
        source TEXT, seq INTEGER, asks TEXT, task TEXT NOT NULL, PRIMARY KEY (source, seq, asks)
    ) WITHOUT ROWID;
    """
    + append_only("packed_answers"),
)
_VOTES = (
    journal_schema(
        "pack_votes",
        "private",
        "pack TEXT NOT NULL, task TEXT NOT NULL, grader TEXT NOT NULL, choice TEXT NOT NULL, UNIQUE (task, grader)",
    )
    + "CREATE INDEX pack_votes_by_grader ON pack_votes (pack, grader);",
)
# A task wants a vote until it has two, and a third if those differ.
_WANTS = """
    (SELECT count(*) < 2 OR count(*) = 2 AND min(choice) != max(choice) FROM pack_votes WHERE task = t.id)
    AND NOT EXISTS (SELECT 1 FROM pack_votes WHERE task = t.id AND grader = ?)
"""
_encode = msgspec.json.encode


class Pack(msgspec.Struct, frozen=True):
    id: str
    made: datetime
    prompts: int
    tasks: int
    audit: float
    prompts_left: int  # Traffic prompts that wanted a regrade and were past this pack's size.


class Packed(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An answer in a pack: a ledger's id and a sequence number, or a probe run's id and a slot."""

    source: str
    seq: int
    origin: Origin
    tag: str
    digest: str
    wrapper: str
    ts_ms: int
    rules: Label


class Task(msgspec.Struct, frozen=True):
    """One thing to judge: the label of all the answers that are the same text, or a prompt's answerability."""

    id: str
    asks: Asks
    answers: tuple[Packed, ...]


class Grader(msgspec.Struct, frozen=True):
    name: str
    kind: Literal["person", "agent", "model"] = "person"
    model: str = ""


class Vote(msgspec.Struct, frozen=True):
    grader: Grader
    choice: str  # A label, or for answerability `yes` or `no`.
    ts: datetime


class Packs:
    def __init__(self, home: Home) -> None:
        self.db = home.host_db
        self._packs = Journal(self.db, "packs", _PACKS)
        self._tasks = Journal(self.db, "pack_tasks", _TASKS)
        self._votes = Journal(self.db, "pack_votes", _VOTES)

    def add(self, pack: Pack, tasks: Sequence[Task]) -> None:
        with self.db.write() as connection:
            self._packs.append([("", _encode(pack), pack.id)])
            self._tasks.append(("", _encode(task), pack.id, task.id) for task in tasks)
            connection.executemany(
                "INSERT INTO packed_answers VALUES (?, ?, ?, ?)",
                ((answer.source, answer.seq, task.asks, task.id) for task in tasks for answer in task.answers),
            )

    def all(self) -> list[Pack]:
        """Oldest first."""
        return [msgspec.json.decode(body, type=Pack) for (body,) in self.db.rows("SELECT body FROM packs ORDER BY n")]

    def tasks(self, pack: str) -> list[Task]:
        return self._read_tasks("pack = ? ORDER BY n", pack)

    def tasks_named(self, pack: str, ids: Iterable[str]) -> list[Task]:
        return self._read_tasks("id IN (SELECT value FROM json_each(?)) AND +pack = ?", _json(ids), pack)

    def tasks_of(self, source: str) -> list[Task]:
        """The tasks, in any pack, that hold answers of one ledger or probe run."""
        return self._read_tasks("id IN (SELECT task FROM packed_answers WHERE source = ?) ORDER BY n", source)

    def waiting(self, pack: str, grader: str) -> list[str]:
        """The ids of the tasks that want this grader's vote, in the pack's order."""
        sql = f"SELECT id FROM pack_tasks t WHERE pack = ? AND {_WANTS} ORDER BY n"
        return [task for (task,) in self.db.rows(sql, (pack, grader))]

    def packed(self, source: str, first: int = 0, last: int = 2**62) -> dict[tuple[int, Asks], str]:
        """The task of each packed answer of a ledger or probe run, by sequence number and what is asked."""
        sql = "SELECT seq, asks, task FROM packed_answers WHERE source = ? AND seq BETWEEN ? AND ?"
        return {(seq, asks): task for seq, asks, task in self.db.rows(sql, (source, first, last))}

    def add_votes(self, pack: str, votes: Iterable[tuple[str, Vote]]) -> None:
        self._votes.append(("", _encode(vote), pack, task, vote.grader.name, vote.choice) for task, vote in votes)

    def votes(self, tasks: Iterable[str]) -> dict[str, list[Vote]]:
        """Each task's votes. The first two stand in the order of their graders' names, so that a table's axes hold."""
        sql = "SELECT task, body FROM pack_votes WHERE task IN (SELECT value FROM json_each(?)) ORDER BY n"
        found: dict[str, list[Vote]] = defaultdict(list)
        for task, body in self.db.rows(sql, (_json(tasks),)):
            found[task].append(msgspec.json.decode(body, type=Vote))
        for votes in found.values():
            votes[:2] = sorted(votes[:2], key=lambda vote: vote.grader.name)
        return found

    def graders(self, pack: str) -> dict[Grader, int]:
        """Who has voted on the pack, and how often."""
        sql = "SELECT body, count(*) FROM pack_votes WHERE pack = ? GROUP BY grader ORDER BY grader"
        return {msgspec.json.decode(body, type=Vote).grader: count for body, count in self.db.rows(sql, (pack,))}

    def _read_tasks(self, where: str, *values: str) -> list[Task]:
        rows = self.db.rows(f"SELECT body FROM pack_tasks WHERE {where}", values)
        return [msgspec.json.decode(body, type=Task) for (body,) in rows]


def _json(ids: Iterable[str]) -> str:
    return _encode(list(ids)).decode()
