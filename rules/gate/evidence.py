"""All that a verdict rests on, as joint counts: small enough to store with the verdict and to replay."""

from datetime import date

import msgspec

from ..record import Label
from .reasons import Finding


class Cell(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """How many distinct prompts share an answerability and the two builds' labels."""

    answerable: bool | None
    serving: Label
    candidate: Label | None  # None where the candidate did not answer.
    prompts: int


class Backlog(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """How many answers await a regrade among the first `prompts` prompts, in the regrade's order."""

    prompts: int
    answers: int


class Audit(msgspec.Struct, frozen=True):
    """Of the `checked` answers that the rules let pass and the regrade settled, `missed` were fabrications."""

    checked: int = 0
    missed: int = 0


class TrafficEvidence(msgspec.Struct, frozen=True, kw_only=True):
    cells: tuple[Cell, ...] = ()
    prefix: tuple[Cell, ...] = ()  # The longest regraded prefix; empty if there is none, or it is every prompt.
    backlog: tuple[Backlog, ...] = ()  # For each prefix, and last for every prompt.
    empty_days: tuple[date, ...] = ()
    candidate_audit: Audit = Audit()
    serving_audit: Audit = Audit()
    in_corpus: int = 0  # Prompts left out because the candidate was trained on them.
    obstacles: tuple[Finding, ...] = ()  # Why the counts cannot be trusted yet.


class ItemTally(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One build's results on one probe item, over its counted runs."""

    failed_runs: int
    undecided_runs: int
    failed_samples: int
    undecided_samples: int


class SetEvidence(msgspec.Struct, frozen=True, kw_only=True):
    """The tallies are in the set's order, and are empty until both builds have all their runs."""

    name: str
    hash: str | None = None  # None where the policy names a set that is not registered.
    candidate_runs: tuple[str, ...] = ()
    serving_runs: tuple[str, ...] = ()
    wanted: str = ""  # How the candidate was run, where the serving build has runs that do not match.
    samples: int = 0  # Of each item, over the counted runs.
    candidate: tuple[ItemTally, ...] = ()
    serving: tuple[ItemTally, ...] = ()


class Trials(msgspec.Struct, frozen=True):
    passed: int = 0
    settled: int = 0


class ColonyEvidence(msgspec.Struct, frozen=True):
    candidate: Trials = Trials()
    serving: Trials = Trials()
    unpinned: tuple[str, ...] = ()  # Tags whose outcomes count for no build.


class Evidence(msgspec.Struct, frozen=True, kw_only=True):
    candidate: str
    serving: str | None
    first_day: date
    last_day: date
    ruler: str | None = None
    obstacles: tuple[Finding, ...] = ()  # Why the two builds cannot be compared at all.
    traffic: TrafficEvidence = TrafficEvidence()
    probes: tuple[SetEvidence, ...] = ()
    colony: ColonyEvidence = ColonyEvidence()
