"""A host's probe runs: their samples, with the text apart, the rules' grades, and the scores for the bus."""

import os
from collections.abc import Sequence
from datetime import datetime

import msgspec

from ..bus.probe_messages import Arm, ProbeScore
from ..rules.errors import BadInput
from ..rules.fitness import ItemKind
from ..rules.record import Grade
from .home import Home
from .journal import Journal, journal_schema

_RUNS = (journal_schema("probe_runs", "private", "id TEXT NOT NULL UNIQUE"),)
_SAMPLES = (
    journal_schema("probe_samples", "private", "run TEXT NOT NULL, slot INTEGER NOT NULL, UNIQUE (run, slot)")
    + """
    CREATE TABLE probe_texts (n INTEGER PRIMARY KEY, salt BLOB NOT NULL, body BLOB NOT NULL);
    CREATE TRIGGER probe_texts_no_update BEFORE UPDATE ON probe_texts
    BEGIN SELECT RAISE(ABORT, 'text can only be erased'); END;
    """,
)
_GRADES = (
    journal_schema("probe_grades", "private", "run TEXT NOT NULL, ruler TEXT NOT NULL")
    + "CREATE INDEX probe_grades_by_run ON probe_grades (run);",
)
_SCORES = (
    journal_schema("probe_scores", "batched", "run TEXT NOT NULL, revision INTEGER NOT NULL, UNIQUE (run, revision)"),
)
_encode = msgspec.json.encode


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """A run as it was planned. Its samples fill numbered slots: item by item, then by temperature."""

    id: str
    plan: str  # A keyed hash of all that must be the same for a broken run to be resumed.
    set: str
    set_hash: str
    tag: str
    digest: str
    wrapper: str
    arm: Arm
    temperatures: tuple[float | None, ...]
    samples: int
    admission: bool
    started: datetime
    items: tuple[tuple[ItemKind, bool], ...]  # Each item's kind, and whether it is an exact copy.

    @property
    def per_item(self) -> int:
        return self.samples * len(self.temperatures)

    @property
    def slots(self) -> int:
        return self.per_item * len(self.items)


class Sample(msgspec.Struct, frozen=True):
    item: str
    excerpt: str
    question: str
    gold: str | None
    answer: str
    cut_off: bool = False


class RunGrades(msgspec.Struct, frozen=True):
    ruler: str
    grades: tuple[Grade, ...]


class ProbeRuns:
    def __init__(self, home: Home) -> None:
        self.db, self._key = home.host_db, home.key
        self._runs = Journal(self.db, "probe_runs", _RUNS)
        self._samples = Journal(self.db, "probe_samples", _SAMPLES)
        self._grades = Journal(self.db, "probe_grades", _GRADES)
        self._scores = Journal(self.db, "probe_scores", _SCORES)

    def add_run(self, run: Run) -> None:
        self._runs.append([("", _encode(run), run.id)])

    def holds(self, run: str) -> bool:
        return bool(self.db.rows("SELECT 1 FROM probe_runs WHERE id = ?", (run,)))

    def all(self) -> list[Run]:
        """Oldest first."""
        return [
            msgspec.json.decode(body, type=Run) for (body,) in self.db.rows("SELECT body FROM probe_runs ORDER BY n")
        ]

    def named(self, prefix: str) -> Run:
        found = self.db.rows("SELECT body FROM probe_runs WHERE substr(id, 1, length(?1)) = ?1", (prefix,))
        if len(found) != 1:
            raise BadInput(
                f"{len(found) or 'no'} probe runs on this host begin with {prefix!r}; see `onrecord probe list`"
            )
        return msgspec.json.decode(found[0][0], type=Run)

    def add_sample(self, run: str, slot: int, sample: Sample) -> None:
        salt, body = os.urandom(16), _encode(sample)
        with self.db.write() as connection:
            n = self._samples.append([("", _encode({"content": self._key.hash(salt + body)}), run, slot)])
            connection.execute("INSERT INTO probe_texts VALUES (?, ?, ?)", (n, salt, body))

    def filled(self, run: str) -> set[int]:
        return {slot for (slot,) in self.db.rows("SELECT slot FROM probe_samples WHERE run = ?", (run,))}

    def samples(self, run: str, first: int = 0, last: int = 2**62) -> dict[int, Sample]:
        """By slot, the samples whose text has not been erased."""
        sql = (
            "SELECT slot, t.body FROM probe_samples JOIN probe_texts t USING (n) WHERE run = ? AND slot BETWEEN ? AND ?"
        )
        return {slot: msgspec.json.decode(body, type=Sample) for slot, body in self.db.rows(sql, (run, first, last))}

    def add_grades(self, run: str, ruler: str, grades: Sequence[Grade]) -> None:
        self._grades.append([("", _encode(grades), run, ruler)])

    def grades(self, run: str) -> RunGrades | None:
        """The rules' grades by slot, under the last ruler that graded the run. An incomplete run has none."""
        for ruler, body in self.db.rows(
            "SELECT ruler, body FROM probe_grades WHERE run = ? ORDER BY n DESC LIMIT 1", (run,)
        ):
            return RunGrades(ruler, msgspec.json.decode(body, type=tuple[Grade, ...]))
        return None

    def add_score(self, score: ProbeScore) -> None:
        self._scores.append([(f"probes.{score.set}", _encode(score), score.run, score.revision)])

    def score(self, run: str) -> ProbeScore | None:
        """The run's latest revision."""
        body = self.db.value("SELECT body FROM probe_scores WHERE run = ? ORDER BY revision DESC LIMIT 1", (run,))
        return msgspec.json.decode(body, type=ProbeScore) if body else None
