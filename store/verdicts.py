"""Verdicts, each kept once with the evidence and the policy from which it can be reached again."""

import msgspec

from ..bus.gate_messages import VERDICTS_TOPIC, Verdict
from ..rules.errors import BadInput
from ..rules.gate.evidence import Evidence
from ..rules.gate.policy import Policy
from .home import Home
from .journal import Journal, journal_schema

_CASES = (
    journal_schema("cases", "private", "id TEXT NOT NULL UNIQUE, candidate TEXT NOT NULL, what_if INTEGER NOT NULL")
    + "CREATE INDEX cases_by_candidate ON cases (candidate, what_if);",
)
_OUTBOX = (journal_schema("verdicts", "plain"),)


class Case(msgspec.Struct, frozen=True):
    """A verdict and its grounds. The evidence holds probe scores, so a case never leaves the central home."""

    verdict: Verdict
    evidence: Evidence
    policy: Policy


class _Heading(msgspec.Struct, frozen=True):
    verdict: Verdict


_read_case = msgspec.json.Decoder(Case).decode
_read_heading = msgspec.json.Decoder(_Heading).decode


class Verdicts:
    def __init__(self, home: Home) -> None:
        self._db = home.central_db
        self._cases, self.outbox = Journal(self._db, "cases", _CASES), Journal(self._db, "verdicts", _OUTBOX)

    def keep(self, case: Case) -> Verdict:
        """Store a new verdict and, unless it is a what-if, queue it for the bus. A repeat gives the stored one."""
        verdict = case.verdict
        with self._db.write() as connection:
            if stored := connection.execute("SELECT body FROM cases WHERE id = ?", (verdict.id,)).fetchone():
                return _read_heading(stored[0]).verdict
            self._cases.append([("", msgspec.json.encode(case), verdict.id, verdict.candidate, int(verdict.what_if))])
            if not verdict.what_if:
                self.outbox.append([(VERDICTS_TOPIC, msgspec.json.encode(verdict))])
        return verdict

    def find(self, verdict_id: str) -> Case:
        """The case with this id, or the one whose id begins so."""
        start = verdict_id.strip().lower()
        found = self._db.rows("SELECT body FROM cases WHERE id >= ?1 AND id < ?1 || 'g' LIMIT 2", (start,))
        if not found:
            raise BadInput(f"this home holds no verdict {verdict_id!r}; verdicts are kept in the central home")
        if len(found) > 1:
            raise BadInput(f"more than one verdict begins with {verdict_id!r}; give more of its id")
        return _read_case(found[0][0])

    def last_published(self, candidate: str) -> Verdict | None:
        sql = "SELECT body FROM cases WHERE candidate = ? AND what_if = 0 ORDER BY n DESC LIMIT 1"
        return _read_heading(body).verdict if (body := self._db.value(sql, (candidate,))) else None

    def history(self, limit: int = 100) -> list[Verdict]:
        """The latest verdicts, what-ifs among them, newest first."""
        rows = self._db.rows("SELECT body FROM cases ORDER BY n DESC LIMIT ?", (limit,))
        return [_read_heading(body).verdict for (body,) in rows]
