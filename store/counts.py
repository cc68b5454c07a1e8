"""The central counts: one row an answer and ruler, whatever the order or number of deliveries. Hosts can rebuild it."""

import secrets
import sqlite3
import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from ..bus.messages import Batch, GradeEvent
from ..rules.builds import Pins
from ..rules.days import DAY_MS, now_ms, to_date, today
from ..rules.record import LABELS, Kind
from ..rules.tables import Row, Tally, row
from .home import Home
from .receipts import Receipts

# Labels are stored as their place in LABELS, answerability as 0 (no), 1 (yes) or OPEN.
JUDGE = LABELS.index("JUDGE")
OPEN = 2
ANSWERABLE = (False, True, None)
# A packed answer: the prompt hash's first eight bytes, milliseconds into the day, the rules' label and
# answerability, the regrade's (JUDGE and OPEN where it made no call), and whether there is a regrade.
PACKED = struct.Struct("<8sIBBBBB")
PACKED_FIELDS = [
    ("prompt", ">u8"),
    ("ms", "<u4"),
    *((name, "u1") for name in ("label", "answerable", "regrade_label", "regrade_answerable", "regraded")),
]


def _standing(of: str) -> str:
    """SQL for the label and answerability in force: the regrade's where it made a call."""
    return (
        f"iif({of}regrade_label = {JUDGE}, {of}label, {of}regrade_label),"
        f" iif({of}regrade_answerable = {OPEN}, {of}answerable, {of}regrade_answerable)"
    )


def _count(of: str, step: int) -> str:
    cell = f"{of}day, {of}series, {_standing(of)}"
    return f"INSERT INTO cells VALUES ({cell}, {step}) ON CONFLICT DO UPDATE SET n = n + {step};"


_MIGRATIONS = (
    f"""
    CREATE TABLE identity (id TEXT NOT NULL);
    INSERT INTO identity VALUES (lower(hex(randomblob(6))));
    CREATE TABLE series (
        id INTEGER PRIMARY KEY, host TEXT, kind TEXT, tag TEXT, digest TEXT, wrapper TEXT, key_id TEXT, ruler TEXT,
        citizen TEXT, channel TEXT, ledger TEXT,
        UNIQUE (host, kind, tag, digest, wrapper, key_id, ruler, citizen, channel, ledger)
    );
    CREATE TABLE answers (
        day INTEGER, series INTEGER, seq INTEGER, prompt BLOB, ms INTEGER, label INTEGER, answerable INTEGER,
        regrade_label INTEGER, regrade_answerable INTEGER, regrade_n INTEGER, PRIMARY KEY (day, series, seq)
    ) WITHOUT ROWID;
    CREATE TABLE cells (
        day INTEGER, series INTEGER, label INTEGER, answerable INTEGER, n INTEGER NOT NULL,
        PRIMARY KEY (day, series, label, answerable)
    ) WITHOUT ROWID;
    CREATE TRIGGER count_answer AFTER INSERT ON answers BEGIN {_count("new.", 1)} END;
    CREATE TRIGGER recount_answer AFTER UPDATE ON answers BEGIN {_count("old.", -1)} {_count("new.", 1)} END;
    CREATE TABLE changed_days (day INTEGER PRIMARY KEY, since_ms INTEGER NOT NULL);
    CREATE TABLE late (outbox TEXT PRIMARY KEY, host TEXT NOT NULL, n INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE packed (
        day INTEGER, host TEXT, kind TEXT, tag TEXT, digest TEXT, wrapper TEXT, key_id TEXT, ruler TEXT,
        stamp TEXT, answers BLOB
    );
    CREATE INDEX packed_by_day ON packed (day, stamp);
    """,
)
_ADD_GRADE = f"""
    INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?, ?, {JUDGE}, {OPEN}, 0) ON CONFLICT DO UPDATE
    SET label = excluded.label, answerable = excluded.answerable
    WHERE label != excluded.label OR answerable != excluded.answerable
"""
_ADD_REGRADE = f"""
    INSERT INTO answers VALUES (?, ?, ?, ?, ?, {JUDGE}, {OPEN}, ?, ?, ?) ON CONFLICT DO UPDATE
    SET regrade_label = excluded.regrade_label, regrade_answerable = excluded.regrade_answerable,
        regrade_n = excluded.regrade_n
    WHERE regrade_n < excluded.regrade_n
"""
_SERIES = "s.host, s.kind, s.tag, s.digest, s.wrapper, s.key_id, s.ruler"
_LABEL_CODES = {label: code for code, label in enumerate(LABELS)}
_ANSWERABLE_CODES = {value: code for code, value in enumerate(ANSWERABLE)}
_CACHED_SERIES = 50_000


class Packed(NamedTuple):
    """A closed day's answers of one series, for `numpy.frombuffer(answers, PACKED_FIELDS)`."""

    day: int
    host: str
    kind: Kind
    tag: str
    digest: str
    wrapper: str
    key_id: str
    ruler: str
    answers: bytes


class Counts:
    def __init__(self, home: Home) -> None:
        self.db = home.counts_db
        self.db.migrate("counts", _MIGRATIONS)
        self.receipts = Receipts(self.db)
        self._series: dict[tuple[str, ...], int] = {}

    @property
    def id(self) -> str:
        return self.db.value("SELECT id FROM identity")

    def add(self, batches: Sequence[Batch[GradeEvent]]) -> None:
        # The cache is put back only on commit, since a rollback frees the ids that it gained.
        series, self._series = (self._series if len(self._series) < _CACHED_SERIES else {}), {}
        with self.db.write() as connection:
            for batch in batches:
                self._add(connection, batch, series)
        self._series = series

    def _add(
        self, connection: sqlite3.Connection, batch: Batch[GradeEvent], series: dict[tuple[str, ...], int]
    ) -> None:
        grades: list[tuple[Any, ...]] = []
        regrades: list[tuple[Any, ...]] = []
        for n, e in enumerate(batch.events, batch.first):
            if e.kind == "probe":
                continue
            names = (batch.host, e.kind, e.tag, e.digest, e.wrapper, e.key_id, e.ruler, e.citizen, e.channel, e.ledger)
            series_id = series.get(names) or series.setdefault(names, _series_id(connection, names))
            day, ms = divmod(e.ts_ms, DAY_MS)
            prompt = bytes.fromhex(e.prompt[:16])
            values = (day, series_id, e.seq, prompt, ms, _LABEL_CODES[e.label], _ANSWERABLE_CODES[e.answerable])
            if e.source == "rules":
                grades.append(values)
            else:
                regrades.append((*values, n))
        changed = connection.executemany(_ADD_GRADE, grades).rowcount
        changed += connection.executemany(_ADD_REGRADE, regrades).rowcount
        days = {values[0] for values in grades + regrades}
        if changed:
            self.touch(days)
        if days and min(days) < today():
            connection.execute(
                "INSERT INTO late VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET n = max(n, excluded.n)",
                (batch.outbox, batch.host, batch.last),
            )
        self.receipts.add(connection, batch.outbox, batch.first, batch.last)

    def touch(self, days: Iterable[int]) -> None:
        """Have these days' tables worked out again."""
        with self.db.write() as connection:
            connection.executemany(
                "INSERT OR IGNORE INTO changed_days VALUES (?, ?)", [(day, now_ms()) for day in days]
            )

    def days(self, tag: str | None = None) -> list[int]:
        """The days that have answers, or that have answers known only by this tag."""
        if tag is None:
            return [day for (day,) in self.db.rows("SELECT DISTINCT day FROM cells ORDER BY 1")]
        sql = "SELECT DISTINCT day FROM cells JOIN series s ON s.id = series WHERE tag = ? AND digest = '' ORDER BY 1"
        return [day for (day,) in self.db.rows(sql, (tag,))]

    def sources(self) -> list[tuple[str, str, str]]:
        """Each tag, digest and wrapper that has grades."""
        return self.db.rows("SELECT DISTINCT tag, digest, wrapper FROM series")

    def unsealed(self) -> dict[int, int]:
        """The closed days whose stored table may be behind, each with the time since when."""
        sql = "SELECT day, max(since_ms, (day + 1) * ?) FROM changed_days WHERE day < ? ORDER BY 1"
        return dict(self.db.rows(sql, (DAY_MS, today())))

    def late(self) -> dict[str, tuple[str, int]]:
        """For each outbox, its host and the last event received that concerned a closed day."""
        return {outbox: (host, n) for outbox, host, n in self.db.rows("SELECT outbox, host, n FROM late")}

    def rows(
        self, day: int, pins: Pins, revision: int = 0, by: Literal["citizen", "channel"] | None = None
    ) -> list[Row]:
        """The day's table as it stands now, with tags resolved."""
        tallies: dict[tuple[str, bool, str, str, str], Tally] = defaultdict(Counter)
        start = day * DAY_MS
        with self.db.read() as connection:
            cells = connection.execute(
                f"SELECT s.id, {_SERIES}, {f's.{by}' if by else 'NULL'}, json_group_array(label * 3 + answerable),"
                " json_group_array(n) FROM cells JOIN series s ON s.id = series WHERE day = ? AND n GROUP BY s.id",
                (day,),
            ).fetchall()
            for series, host, kind, tag, digest, wrapper, _, ruler, group, codes, totals in cells:
                periods = [(start, start + DAY_MS)] if digest else pins.periods(tag, host, start, start + DAY_MS)
                for begin, end in periods:
                    if len(periods) == 1:
                        found = [
                            (*divmod(code, 3), n) for code, n in zip(_numbers(codes), _numbers(totals), strict=True)
                        ]
                    else:
                        found = connection.execute(
                            f"SELECT {_standing('')}, count(*) FROM answers"
                            " WHERE day = ? AND series = ? AND ms >= ? AND ms < ? GROUP BY 1, 2",
                            (day, series, begin - start, end - start),
                        ).fetchall()
                    build = pins.build(tag, digest, wrapper, host, begin)
                    for label, answerable, n in found:
                        tallies[build.name, build.pinned, kind, ruler, group][
                            LABELS[label], ANSWERABLE[answerable]
                        ] += n
        common = {"day": to_date(day), "open": day >= today(), "revision": revision}
        return [
            row(tally, build=build, pinned=pinned, kind=kind, ruler=ruler, **common, **({by: group} if by else {}))
            for (build, pinned, kind, ruler, group), tally in sorted(tallies.items(), key=lambda item: item[0])
        ]

    def seal(self, day: int) -> None:
        """Pack a closed day for the gate, which then reads a few blobs instead of a row an answer."""
        with self.db.write() as connection:
            packs: dict[tuple[str, ...], bytearray] = defaultdict(bytearray)
            sql = f"SELECT DISTINCT id, {_SERIES} FROM cells JOIN series s ON id = series WHERE day = ? ORDER BY ledger"
            for series, *names in connection.execute(sql, (day,)).fetchall():
                pack = packs[tuple(names)]
                for answer in connection.execute(
                    "SELECT prompt, ms, label, answerable, regrade_label, regrade_answerable, regrade_n > 0"
                    " FROM answers WHERE day = ? AND series = ?",
                    (day, series),
                ):
                    pack += PACKED.pack(*answer)
            stamp = secrets.token_hex(4)
            connection.execute("DELETE FROM packed WHERE day = ?", (day,))
            connection.executemany(
                "INSERT INTO packed VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [(day, *names, stamp, pack) for names, pack in sorted(packs.items())],
            )
            connection.execute("DELETE FROM changed_days WHERE day = ?", (day,))

    def packed(self, first_day: int, last_day: int) -> list[Packed]:
        sql = f"SELECT day, {_SERIES}, answers FROM packed s WHERE day BETWEEN ? AND ? ORDER BY day, rowid"
        return [Packed(*found) for found in self.db.rows(sql, (first_day, last_day))]

    def packed_stamp(self, first_day: int, last_day: int) -> tuple[tuple[int, str], ...]:
        """Changes whenever `packed` may give something else, for caches."""
        sql = "SELECT DISTINCT day, stamp FROM packed WHERE day BETWEEN ? AND ? ORDER BY 1"
        return tuple(self.db.rows(sql, (first_day, last_day)))


def _numbers(json_array: str) -> Iterable[int]:
    return map(int, json_array[1:-1].split(","))


def _series_id(connection: sqlite3.Connection, names: tuple[str, ...]) -> int:
    sql = f"INSERT INTO series VALUES (NULL{', ?' * 10}) ON CONFLICT DO UPDATE SET host = host RETURNING id"
    return connection.execute(sql, names).fetchall()[0][0]
