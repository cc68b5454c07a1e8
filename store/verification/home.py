"""Verifies a whole home, live or not: every chain, then each step from a ledger to a stored table."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...bus.fleet_messages import Marks, MarksQuery
from ...rules.errors import StoreError
from ..database import Database
from ..grades import Grades
from ..home import Home
from ..journal import journals
from ..witness import Witness
from .answers import AnswerCheck
from .central import CentralCheck
from .chains import check_journal
from .findings import Broken, Finding, Report

_HOST, _CENTRAL, _COUNTS = "host.db", "central.db", "counts.db"


def verify_home(home: Home, witness: Witness | None, on_ledger: Callable[[float], None] = lambda _: None) -> Report:
    """Without a `witness`, the home is checked against itself alone. Findings come sources first."""
    return _Verification(home, witness).run(on_ledger)


class _Verification:
    def __init__(self, home: Home, witness: Witness | None) -> None:
        self._home, self._witness, self._report = home, witness, Report()
        self._marks = Marks(heads=[], counted=0)
        with self._noting(_HOST):
            query = MarksQuery(host=home.host, grades=Grades(home).journal.id)
            self._marks = witness.marks(query) if witness else self._marks
        self._unmatched = {head.outbox: head for head in self._marks.heads if head.head}

    def run(self, on_ledger: Callable[[float], None]) -> Report:
        home, report, answers, graded = self._home, self._report, None, set()
        if self._check_file(home.host_db, _HOST):
            answers = AnswerCheck(home, self._witness, self._marks.counted, report)
            graded = answers.graded_ledgers()
        for name in home.ledger_names():
            with self._noting(file := f"ledgers/{name}.db"):
                ledger = home.ledger_named(name)
                graded.discard(ledger.id)
                if self._check_file(ledger.db, file) and answers:
                    answers.check(ledger, file)
            on_ledger(1)
        if all([self._check_file(home.central_db, _CENTRAL), self._check_pages(home.counts_db, _COUNTS)]):
            for check in (CentralCheck.check_registry, CentralCheck.check_days):
                with self._noting(_COUNTS):
                    check(CentralCheck(home, report))
        if all(finding.problem != "unreadable" for finding in report.findings):
            self._note_vanished(graded)
        report.findings = sorted(dict.fromkeys(report.findings), key=lambda each: not each.file.startswith("ledgers/"))
        return report

    def _note_vanished(self, graded: set[str]) -> None:
        for head in self._unmatched.values():
            detail = f"{head.name} ({head.outbox}) was published up to {head.head:,}, but is no longer here"
            self._report.findings.append(Finding("missing", "the home", "", detail))
        for ledger in sorted(graded - self._unmatched.keys()):
            self._report.findings.append(Finding("missing", "the home", "", f"ledger {ledger} was graded, but is gone"))

    def _check_file(self, db: Database, file: str) -> bool:
        before = len(self._report.findings)
        if self._check_pages(db, file):
            with self._noting(file):
                for journal in journals(db):
                    with self._noting(file):
                        published = self._unmatched.pop(journal.id, None)
                        check_journal(journal, file, self._home.key, published, self._report)
        return len(self._report.findings) == before

    def _check_pages(self, db: Database, file: str) -> bool:
        with self._noting(file):
            if (verdict := db.value("PRAGMA integrity_check(1)")) == "ok":
                return True
            raise Broken(Finding("unreadable", file, "", " ".join(verdict.split())))
        return False

    @contextmanager
    def _noting(self, file: str) -> Iterator[None]:
        """One broken chain or file does not hide the state of the others."""
        try:
            yield
        except Broken as broken:
            self._report.findings.append(broken.finding)
        except StoreError as error:
            # An error begins with its file, which may be one that `file` was being held against.
            named, _, reason = str(error).removeprefix(f"{self._home.path}/").partition(".db: ")
            file, reason = (f"{named}.db", reason) if reason else (file, named)
            # SQLite's message quotes a column that it cannot decode.
            self._report.findings.append(Finding("unreadable", file, "", reason.partition(" with text")[0]))
