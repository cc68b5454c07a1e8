"""Follows each answer from its ledger to its grades, and from there to the central counts."""

from collections.abc import Iterator

import msgspec

from ...bus.fleet_messages import Counted, CountsQuery
from ...bus.messages import AnswerEvent, GradeEvent
from ...rules.record import LABELS
from ..counts import ANSWERABLE, JUDGE, OPEN
from ..grades import Grades
from ..home import Home
from ..ledger import Ledger, read_event
from ..witness import MOST_COUNTED, Witness, series_checksum
from .chains import broken
from .findings import Broken, Finding, Report

_PAGE_ROWS = 1_000
_END = 2**53
_REBUILD = "delete counts.db on the central home, and the hosts fill it again"
_read_grade = msgspec.json.Decoder(GradeEvent).decode

# By sequence number and ruler: the number of the last event, and what the counts should hold.
_Expected = dict[tuple[int, str], tuple[int, Counted]]


class AnswerCheck:
    """The first `counted` of this host's grade events are known to have reached the `witness`."""

    def __init__(self, home: Home, witness: Witness | None, counted: int, report: Report) -> None:
        self._home, self._witness, self._counted, self._report = home, witness, counted, report
        self._db = Grades(home).db

    def graded_ledgers(self) -> set[str]:
        return {ledger for (ledger,) in self._db.rows("SELECT DISTINCT ledger FROM cursors")}

    def check(self, ledger: Ledger, file: str) -> None:
        """Each side is read before its source, so that work going on beside this never looks like a fault."""
        graded = self._db.value("SELECT max(seq) FROM cursors WHERE ledger = ?", (ledger.id,)) or 0
        head = ledger.journal.mark().head
        if graded > head:
            raise broken(ledger.journal, file, "missing", head + 1, f"the ledger ends here, but {graded:,} were graded")
        self._report.answers += head
        self._report.pending += head - graded
        for first in range(1, graded + 1, _PAGE_ROWS):
            last = min(first + _PAGE_ROWS - 1, graded)
            held = self._held(ledger, first, last)
            expected = self._expected(ledger, file, first, last)
            if self._witness:
                self._compare(ledger, file, expected, held)
        beyond = self._held(ledger, graded + 1, _END)
        reached = self._db.value("SELECT max(seq) FROM grades WHERE ledger = ?", (ledger.id,)) or 0
        if extra := [each.seq for each in beyond if each.seq > reached]:
            raise broken(ledger.journal, file, "missing", min(extra), "the central home counts it, but it has no grade")

    def _held(self, ledger: Ledger, first: int, last: int) -> list[Counted]:
        if not self._witness:
            return []
        held = self._witness.counts(CountsQuery(host=self._home.host, ledger=ledger.id, first=first, last=last)).answers
        if len(held) < MOST_COUNTED or first == last or last == _END:
            return held
        middle = (first + last) // 2
        return self._held(ledger, first, middle) + self._held(ledger, middle + 1, last)

    def _expected(self, ledger: Ledger, file: str, first: int, last: int) -> _Expected:
        expected: _Expected = {}
        for n, grade in self._grades(ledger, file, first, last):
            if grade.kind == "probe":
                continue
            call = (LABELS.index(grade.label), ANSWERABLE.index(grade.answerable))
            key = (grade.seq, grade.ruler)
            if grade.source == "regrade" and key in expected:
                counted = msgspec.structs.replace(expected[key][1], regrade_label=call[0], regrade_answerable=call[1])
            else:
                series = series_checksum(grade.kind, *_names(grade))
                counted = Counted(*key, series, grade.ts_ms, grade.prompt[:16], *call, JUDGE, OPEN)
            expected[key] = (n, counted)
        return expected

    def _grades(self, ledger: Ledger, file: str, first: int, last: int) -> Iterator[tuple[int, GradeEvent]]:
        sql = "SELECT n, body FROM grades WHERE ledger = ? AND seq BETWEEN ? AND ? ORDER BY seq, n"
        grades = [(n, _read_grade(body)) for n, body in self._db.rows(sql, (ledger.id, first, last))]
        answers = {n: read_event(body) for n, _, _, body in ledger.journal.between(first, last)}
        if ungraded := answers.keys() - {grade.seq for _, grade in grades}:
            detail = f"answer {min(ungraded)} of {file} was graded, but its grade is gone"
            raise Broken(Finding("missing", self._db.path.name, "grades", detail))
        for n, grade in grades:
            answer = answers[grade.seq]
            if (answer.ts_ms, answer.prompt, _names(answer)) != (grade.ts_ms, grade.prompt, _names(grade)):
                raise broken(ledger.journal, file, "altered", grade.seq, f"it is not what grade {n} was given to")
            yield n, grade

    def _compare(self, ledger: Ledger, file: str, expected: _Expected, held: list[Counted]) -> None:
        central: dict[tuple[int, str], list[Counted]] = {}
        for counted in held:
            central.setdefault((counted.seq, counted.ruler), []).append(counted)
        settled, pending = set(), set()
        for key in sorted(expected.keys() | central.keys()):
            n, wanted = expected.get(key, (0, None))
            if n > self._counted:
                pending.add(key[0])
            elif (found := central.get(key, [])) == [wanted]:
                settled.add(key[0])
            else:
                how = "lack it" if not found else "hold it twice" if len(found) > 1 else "differ from its grade"
                raise broken(ledger.journal, file, "uncounted", key[0], f"the central counts {how}; {_REBUILD}")
        self._report.counted += len(settled - pending)
        self._report.pending += len(pending)


def _names(event: AnswerEvent | GradeEvent) -> tuple[str, ...]:
    return (event.tag, event.digest, event.wrapper, event.key_id, event.citizen, event.channel)
