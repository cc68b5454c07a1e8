"""The research ledger: what campaigns promised, ran and found. It stays on its host; results are announced by hash."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, Literal

import msgspec

from ..bus.campaign_messages import CampaignResult
from .facts import Facts
from .home import Home
from .journal import Journal, journal_schema

Verdict = Literal["holds", "breaks", "inconclusive"]

_MIGRATIONS = (journal_schema("research", "private"),)


class Hypothesis(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """`min_effect` is the gain that a paired claim must beat; `new` says how it differs from an excluded claim."""

    id: str
    claim: str
    min_effect: float = 0.0
    new: str = ""


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    """An evaluator's word on one run. A run that is not `complete` was not measured, and uses up no attempt."""

    verdict: Verdict
    reason: str
    inputs: int
    complete: bool = True
    effect: float | None = None
    low: float | None = None
    high: float | None = None


class Record(msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", tag=str.lower):
    """The ledger gives `id` and `ts`."""

    id: str = ""
    ts: datetime | None = None
    campaign: str


class Preregistration(Record, frozen=True, kw_only=True):
    question: str
    evaluator: dict[str, Any]
    evaluator_hash: str
    hypotheses: tuple[Hypothesis, ...]
    hypotheses_hash: str


class Amendment(Record, frozen=True, kw_only=True):
    """Adds hypotheses, or closes the campaign. Nothing amends an evaluator or a registered hypothesis."""

    reason: str
    hypotheses: tuple[Hypothesis, ...] = ()
    hypotheses_hash: str = ""
    closes: bool = False


class Run(Record, frozen=True, kw_only=True):
    """`claimed` is the researcher's own verdict, and `measurements` the hash of the file that was handed in."""

    hypothesis: str
    measurements: str
    claimed: Verdict
    usd: float


class Result(Record, frozen=True, kw_only=True):
    hypothesis: str
    run: str
    evaluator_hash: str
    finding: Finding


class Failure(Record, frozen=True, kw_only=True):
    """A branch closed without a verdict."""

    hypothesis: str
    stage: str
    reason: str
    usd: float


class Correction(Record, frozen=True, kw_only=True):
    """Gives an earlier record another price, or withdraws it. It can never award a verdict."""

    corrects: str
    reason: str
    usd: float | None = None
    withdraws: bool = False


_DECODER = msgspec.json.Decoder(Preregistration | Amendment | Run | Result | Failure | Correction)


def record_hash(record: Record) -> str:
    """The SHA-256 of the record's line in `campaign export`."""
    return sha256(msgspec.json.encode(record)).hexdigest()


class ResearchLedger:
    def __init__(self, home: Home) -> None:
        self._facts = Facts(home)
        self._journal = Journal(home.host_db, "research", _MIGRATIONS)

    def records(self) -> list[Record]:
        return [_DECODER.decode(body) for _, _, _, body in self._journal.scan()]

    @contextmanager
    def writing(self) -> Iterator[list[Record]]:
        """One transaction, and the records so far: no other process adds to them until it ends."""
        with self._journal.db.write():
            yield self.records()

    def append(self, record: Record) -> Record:
        with self._journal.db.write() as connection:
            number = self._journal.head(connection)[0] + 1
            record = msgspec.structs.replace(record, id=f"r{number}", ts=datetime.now(UTC))
            self._journal.append([("", msgspec.json.encode(record))])
        return record

    def announce(self, record: Record, evaluator_hash: str) -> None:
        self._facts.state(CampaignResult(record.campaign, record.id, record_hash(record), evaluator_hash))
