"""Where each campaign and hypothesis stands, read from the ledger's records and nothing else."""

from collections import defaultdict
from collections.abc import Sequence
from math import fsum
from typing import Literal

import msgspec

from ...store.research import (
    Amendment,
    Correction,
    Failure,
    Finding,
    Hypothesis,
    Preregistration,
    Record,
    Result,
    Run,
    Verdict,
    record_hash,
)

Status = Literal["untested", "holds", "breaks", "inconclusive", "dropped"]


class Graded(msgspec.Struct, frozen=True):
    """A researcher's claim beside the evaluator's finding."""

    result: str
    sha256: str
    measurements: str
    claimed: Verdict
    finding: Finding
    upheld: bool
    withdrawn: bool


class Branch(msgspec.Struct, frozen=True):
    """One hypothesis: the stage that it reached, why it stands there, and what it has cost."""

    campaign: str
    id: str
    claim: str
    new: str
    status: Status
    stage: str
    reason: str
    usd: float
    results: list[Graded]

    @property
    def name(self) -> str:
        return f"{self.campaign}/{self.id}"

    @property
    def excluded(self) -> bool:
        return self.status in ("breaks", "dropped")


class Campaign(msgspec.Struct, frozen=True):
    name: str
    state: Literal["registered", "running", "closed"]
    registration: Preregistration
    hypotheses: list[Hypothesis]
    branches: list[Branch]
    usd: float


def campaigns(records: Sequence[Record]) -> dict[str, Campaign]:
    """Every campaign by name, oldest first."""
    grouped: defaultdict[str, list[Record]] = defaultdict(list)
    for record in records:
        grouped[record.campaign].append(record)
    return {name: _campaign(own) for name, own in grouped.items()}


def _campaign(records: Sequence[Record]) -> Campaign:
    registration = next(record for record in records if isinstance(record, Preregistration))
    amendments = [record for record in records if isinstance(record, Amendment)]
    corrections = [record for record in records if isinstance(record, Correction)]
    work: defaultdict[str, list[Run | Result | Failure]] = defaultdict(list)
    for record in records:
        if isinstance(record, Run | Result | Failure):
            work[record.hypothesis].append(record)
    closing = next((amendment.reason for amendment in amendments if amendment.closes), "")
    state = "closed" if closing else "running" if work else "registered"
    hypotheses = [hypothesis for record in (registration, *amendments) for hypothesis in record.hypotheses]
    branches = [_branch(registration.campaign, each, work[each.id], corrections, closing) for each in hypotheses]
    return Campaign(registration.campaign, state, registration, hypotheses, branches, fsum(b.usd for b in branches))


def _branch(
    campaign: str,
    hypothesis: Hypothesis,
    work: Sequence[Run | Result | Failure],
    corrections: Sequence[Correction],
    closing: str,
) -> Branch:
    withdrawn = {correction.corrects: correction.reason for correction in corrections if correction.withdraws}
    prices = {correction.corrects: correction.usd for correction in corrections if correction.usd is not None}
    runs = {record.id: record for record in work if isinstance(record, Run)}
    status: Status = "untested"
    stage, reason, results = "registration", closing, []
    for record in work:
        gone = record.id in withdrawn
        if isinstance(record, Failure) and not gone:
            status, stage, reason = "dropped", record.stage, record.reason
        elif isinstance(record, Result):
            run, finding = runs[record.run], record.finding
            upheld = run.claimed == finding.verdict
            results.append(Graded(record.id, record_hash(record), run.measurements, run.claimed, finding, upheld, gone))
            status, stage = "inconclusive" if gone else finding.verdict, "evaluation"
            reason = f"result withdrawn: {withdrawn[record.id]}" if gone else finding.reason
    priced = [(r.id, runs[r.run].usd if isinstance(r, Result) else r.usd) for r in work if not isinstance(r, Run)]
    usd = fsum(prices.get(record_id, stated) for record_id, stated in priced)
    return Branch(campaign, hypothesis.id, hypothesis.claim, hypothesis.new, status, stage, reason, usd, results)
