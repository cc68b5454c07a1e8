"""A host's grades and regrades: one outbox, indexed by answer and by what the grades have in common."""

import heapq
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from ..bus.messages import GradeEvent
from ..rules.days import DAY_MS
from ..rules.record import Label, Span
from .home import Home
from .journal import Journal, journal_schema

_MIGRATIONS = (
    journal_schema(
        "grades", "batched", "ledger TEXT NOT NULL, seq INTEGER NOT NULL, evidence BLOB, facet INTEGER NOT NULL"
    )
    + """
    CREATE INDEX grades_by_answer ON grades (ledger, seq);
    -- One small index serves every filter: grades that agree in all these columns share a facet.
    CREATE INDEX grades_by_facet ON grades (facet);
    CREATE TABLE facets (
        id INTEGER PRIMARY KEY, day INTEGER, ruler TEXT, source TEXT, kind TEXT, citizen TEXT, tag TEXT, digest TEXT,
        wrapper TEXT, label TEXT, rule TEXT, grades INTEGER NOT NULL, last INTEGER NOT NULL,
        UNIQUE (day, ruler, source, kind, citizen, tag, digest, wrapper, label, rule)
    );
    CREATE TABLE in_force (only INTEGER PRIMARY KEY, ruler TEXT NOT NULL);
    CREATE TABLE cursors (
        ledger TEXT, ruler TEXT, seq INTEGER NOT NULL, since_ms INTEGER NOT NULL, graded INTEGER NOT NULL,
        PRIMARY KEY (ledger, ruler)
    ) WITHOUT ROWID;
    """,
)
_FACET_COLUMNS = ("day", "ruler", "source", "kind", "citizen", "tag", "digest", "wrapper", "label", "rule")
_read_event = msgspec.json.Decoder(GradeEvent).decode
_read_evidence = msgspec.json.Decoder(tuple[Span, ...]).decode

# A grade ready to store: its event as JSON, ledger, sequence number, evidence as JSON, and facet.
Storable = tuple[bytes, str, int, bytes | None, tuple[Any, ...]]


class Cursor(NamedTuple):
    """A ruler has been over a ledger up to `seq`. Up to `graded`, it skips what is dated before `since_ms`."""

    seq: int = 0
    since_ms: int = 0
    graded: int = 0


class Facet(msgspec.Struct, frozen=True):
    """Grades that agree in these fields: how many there are, and the number of the last."""

    id: int
    day: int
    ruler: str
    source: str
    kind: str
    citizen: str
    tag: str
    digest: str
    wrapper: str
    label: Label
    rule: str
    grades: int
    last: int


class Graded(msgspec.Struct, frozen=True):
    """The rules' grade of one answer, and its latest regrade, which outranks them."""

    n: int
    event: GradeEvent
    evidence: tuple[Span, ...]
    regrade: GradeEvent | None

    @property
    def label(self) -> Label:
        return self.regrade.label if self.regrade and self.regrade.label != "JUDGE" else self.event.label

    @property
    def answerable(self) -> bool | None:
        return (
            self.regrade.answerable if self.regrade and self.regrade.answerable is not None else self.event.answerable
        )


def storable(event: GradeEvent, evidence: Sequence[Span] = ()) -> Storable:
    day = event.ts_ms // DAY_MS
    build = (event.tag, event.digest, event.wrapper)
    facet = (day, event.ruler, event.source, event.kind, event.citizen, *build, event.label, event.rule)
    return (
        msgspec.json.encode(event),
        event.ledger,
        event.seq,
        msgspec.json.encode(evidence) if evidence else None,
        facet,
    )


def as_regrade(event: GradeEvent, label: Label, answerable: bool | None) -> GradeEvent:
    return msgspec.structs.replace(event, source="regrade", rule="regrade", label=label, answerable=answerable)


class Grades:
    def __init__(self, home: Home) -> None:
        self.db, self._topic = home.host_db, f"grades.{home.host}"
        self.journal = Journal(self.db, "grades", _MIGRATIONS)

    def append(self, grades: Sequence[Storable]) -> None:
        with self.db.write() as connection:
            head = self.journal.head(connection)
            numbers: dict[tuple[Any, ...], list[int]] = {}
            for n, grade in enumerate(grades, head[0] + 1):
                numbers.setdefault(grade[4], []).append(n)
            ids = {facet: _count_facet(connection, facet, own) for facet, own in numbers.items()}
            rows = [(self._topic, body, ledger, seq, spans, ids[facet]) for body, ledger, seq, spans, facet in grades]
            self.journal.extend(connection, head, rows, None)

    def regrade(self, settled: Iterable[tuple[str, int, Label, bool | None]]) -> None:
        """Append each (ledger, seq, label, answerable) as a regrade, under every ruler that graded that answer.

        JUDGE, or None for `answerable`, leaves the rules' call in force. A repeat of the standing regrade is dropped.
        """
        with self.db.write():
            regrades = [
                (as_regrade(graded.event, label, answerable), graded.regrade)
                for ledger, seq, label, answerable in settled
                for graded in self.of_answer(ledger, seq)
            ]
            self.append([storable(regrade) for regrade, standing in regrades if regrade != standing])

    def of_answer(self, ledger: str, seq: int) -> list[Graded]:
        """The answer's grade under each ruler, oldest ruler first."""
        return self.of_answers(ledger, seq, seq)

    def of_answers(self, ledger: str, first: int, last: int) -> list[Graded]:
        """The grades of a run of one ledger's answers, under every ruler, in the ledger's order."""
        rows = self.db.rows(
            "SELECT n, body, evidence FROM grades WHERE ledger = ? AND seq BETWEEN ? AND ? ORDER BY seq, n",
            (ledger, first, last),
        )
        events = [(n, _read_event(body), evidence) for n, body, evidence in rows]
        regrades = {(event.seq, event.ruler): event for _, event, _ in events if event.source == "regrade"}
        return [
            Graded(n, event, _read_evidence(evidence) if evidence else (), regrades.get((event.seq, event.ruler)))
            for n, event, evidence in events
            if event.source == "rules"
        ]

    def of_ledger(self, ledger: str) -> Iterator[Graded]:
        """All of a ledger's grades, under every ruler, in its order."""
        last = self.db.value("SELECT max(seq) FROM grades WHERE ledger = ?", (ledger,)) or 0
        for first in range(1, last + 1, 2000):
            yield from self.of_answers(ledger, first, first + 1999)

    def facets(self, first_day: int = 0, last_day: int = 2**31, **equal: str) -> list[Facet]:
        """The facets of these days whose named fields have these values."""
        where = "".join(f" AND {column} = ?" for column in _FACET_COLUMNS if column in equal)
        values = [equal[column] for column in sorted(equal, key=_FACET_COLUMNS.index)]
        rows = self.db.rows(f"SELECT * FROM facets WHERE day BETWEEN ? AND ?{where}", (first_day, last_day, *values))
        return [Facet(*row) for row in rows]

    def events(self, facets: Iterable[Facet]) -> Iterator[GradeEvent]:
        """Every event in these facets, a facet at a time."""
        for facet in facets:
            after = 0
            sql = "SELECT n, body FROM grades WHERE facet = ? AND n > ? ORDER BY n LIMIT 2000"
            while page := self.db.rows(sql, (facet.id, after)):
                yield from (_read_event(body) for _, body in page)
                after = page[-1][0]

    def latest(self, facets: Iterable[Facet], most: int, before: int = 2**62) -> list[Graded]:
        """The last `most` grades by the rules in these facets whose `n` is below `before`, newest first."""
        found: list[tuple[int, str, int]] = []
        sql = "SELECT n, ledger, seq FROM grades WHERE facet = ? AND n < ? ORDER BY n DESC LIMIT ?"
        with self.db.read() as connection:
            for facet in sorted((each for each in facets if each.source == "rules"), key=lambda each: -each.last):
                if len(found) == most and facet.last < found[-1][0]:
                    break
                own = connection.execute(sql, (facet.id, before, most)).fetchall()
                found = list(islice(heapq.merge(found, own, reverse=True), most))
        return [graded for n, ledger, seq in found for graded in self.of_answer(ledger, seq) if graded.n == n]

    def last_before(self, day: int) -> int:
        """The number of the last event that concerns a day before `day`."""
        return self.db.value("SELECT max(last) FROM facets WHERE day < ?", (day,)) or 0

    def cursors(self, ruler: str) -> dict[str, Cursor]:
        rows = self.db.rows("SELECT ledger, seq, since_ms, graded FROM cursors WHERE ruler = ?", (ruler,))
        return {ledger: Cursor(*cursor) for ledger, *cursor in rows}

    def adopt(self, ruler: str, since_ms: int) -> None:
        """Put `ruler` in force. If another was, it goes over what was graded from that time on."""
        if self.ruler != ruler:
            with self.db.write() as connection:
                connection.execute("REPLACE INTO in_force VALUES (1, ?)", (ruler,))
                self.start_pass(ruler, since_ms)

    @property
    def ruler(self) -> str | None:
        """The ruler that the grader last worked with."""
        return self.db.value("SELECT ruler FROM in_force")

    def start_pass(self, ruler: str, since_ms: int) -> None:
        """Have `ruler` go over every ledger again, grading what it has not graded from that time on."""
        with self.db.write() as connection:
            connection.execute(
                "INSERT OR REPLACE INTO cursors SELECT ledger, ?1, 0,"
                " min(?2, coalesce(min(since_ms) FILTER (WHERE ruler = ?1 AND seq < graded), ?2)),"
                " max(max(seq, graded)) FROM cursors GROUP BY ledger",
                (ruler, since_ms),
            )

    def advance(self, ledger: str, ruler: str, start: int, end: int, grades: Sequence[Storable]) -> bool:
        """Store the grades of the answers past `start` up to `end`, unless the cursor has moved meanwhile."""
        with self.db.write() as connection:
            connection.execute("INSERT OR IGNORE INTO cursors VALUES (?, ?, 0, 0, 0)", (ledger, ruler))
            moved = connection.execute(
                "UPDATE cursors SET seq = ? WHERE ledger = ? AND ruler = ? AND seq = ?", (end, ledger, ruler, start)
            ).rowcount
            if moved:
                self.append(grades)
        return bool(moved)


def _count_facet(connection: sqlite3.Connection, facet: tuple[Any, ...], numbers: list[int]) -> int:
    return connection.execute(
        "INSERT INTO facets VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET grades = grades + excluded.grades, last = excluded.last RETURNING id",
        (*facet, len(numbers), numbers[-1]),
    ).fetchall()[0][0]
