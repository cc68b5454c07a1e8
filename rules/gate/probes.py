"""The second evaluator: held-out probe sets, item by item."""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from ..fitness import ItemScore
from .evidence import ItemTally, SetEvidence
from .policy import ProbePolicy
from .reasons import Finding, Status
from .statistics import sign_flip_test


class Run(msgspec.Struct, frozen=True):
    """A complete run of one set through the serve path."""

    id: str
    completed: datetime
    temperatures: tuple[float | None, ...]
    samples: int  # For each item at each temperature.
    items: tuple[ItemScore, ...]

    @property
    def setting(self) -> str:
        temperatures = " and ".join("the path's own" if value is None else f"{value:g}" for value in self.temperatures)
        return f"{self.samples} samples at temperature {temperatures}"


class SetResult(msgspec.Struct, frozen=True):
    """A score is the mean over items and runs, from every undecided item failing to every one passing."""

    name: str
    status: Status
    findings: tuple[Finding, ...] = ()
    candidate_score: tuple[float, float] | None = None
    serving_score: tuple[float, float] | None = None
    p_worse: float | None = None
    regressed_items: tuple[int, ...] = ()  # Places in the set, from 1.


class ProbesResult(msgspec.Struct, frozen=True):
    status: Status
    findings: tuple[Finding, ...] = ()
    sets: tuple[SetResult, ...] = ()


def set_evidence(
    name: str, set_hash: str, candidate: Sequence[Run], serving: Sequence[Run], policy: ProbePolicy
) -> SetEvidence:
    """Count the candidate's first runs, whatever they are, and the serving build's first runs that match them."""
    counted, spare = _in_order(candidate)[: policy.runs], _in_order(serving)
    matched: list[Run] = []
    for run in counted:
        if match := next((other for other in spare if other.setting == run.setting), None):
            spare.remove(match)
            matched.append(match)
    differs = len(matched) < len(counted) and bool(spare)
    if not differs:
        matched += spare[: policy.runs - len(matched)]
    complete = len(counted) == len(matched) == policy.runs
    return SetEvidence(
        name=name,
        hash=set_hash,
        candidate_runs=tuple(run.id for run in counted),
        serving_runs=tuple(run.id for run in matched),
        wanted="; ".join(dict.fromkeys(run.setting for run in counted)) if differs else "",
        samples=sum(run.samples * len(run.temperatures) for run in counted),
        candidate=_tallies(counted) if complete else (),
        serving=_tallies(matched) if complete else (),
    )


def _in_order(runs: Sequence[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: (run.completed, run.id))


def _tallies(runs: Sequence[Run]) -> tuple[ItemTally, ...]:
    tallies = []
    for scores in zip(*(run.items for run in runs), strict=True):
        passed = [score.passed for score in scores]
        outcomes = [outcome for score in scores for outcome in score.outcomes]
        tallies.append(ItemTally(passed.count(False), passed.count(None), outcomes.count(False), outcomes.count(None)))
    return tuple(tallies)


def judge_probes(sets: Sequence[SetEvidence], policy: ProbePolicy) -> ProbesResult:
    if not sets:
        message = "No probe set is registered. Make one with `onrecord probe new`, then `onrecord probe register`."
        return ProbesResult("hold", (Finding("no_probe_set", message),))
    results = tuple(_judge_set(evidence, policy) for evidence in sets)
    statuses = {result.status for result in results}
    status = "fail" if "fail" in statuses else "hold" if "hold" in statuses else "pass"
    findings = (finding for result in results if result.status == status for finding in result.findings)
    return ProbesResult(status, tuple(dict.fromkeys(findings)), results)


def _judge_set(evidence: SetEvidence, policy: ProbePolicy) -> SetResult:
    if not evidence.candidate:
        return SetResult(evidence.name, "hold", (_not_run(evidence, policy),))
    items = list(zip(evidence.candidate, evidence.serving, strict=True))

    # For a failure, every undecided sample counts in the candidate's favour.
    losses = [ours.failed_runs - theirs.failed_runs - theirs.undecided_runs for ours, theirs in items]
    p_worse = sign_flip_test(losses)
    gap = policy.item_gap * max(evidence.samples, policy.item_samples)
    regressed = tuple(
        place
        for place, (ours, theirs) in enumerate(items, 1)
        if (ours.failed_samples - theirs.failed_samples - theirs.undecided_samples) * policy.item_samples >= gap
    )
    failures: list[Finding] = []
    if regressed:
        failures.append(Finding("probe_item_regressed", "The candidate reliably fails a probe item that was passed."))
    if p_worse <= 1 - policy.confidence:
        failures.append(Finding("probe_set_worse", "The candidate is shown worse on a probe set."))

    ours, theirs = _score(evidence.candidate, policy), _score(evidence.serving, policy)
    if failures:
        return SetResult(evidence.name, "fail", tuple(failures), ours, theirs, p_worse, regressed)
    if ours[0] >= theirs[1]:
        return SetResult(evidence.name, "pass", (), ours, theirs, p_worse)
    if ours[1] >= theirs[0]:
        message = "Undecided probe samples could tip a set. Regrade them, starting with `onrecord regrade pack`."
        finding = Finding("probe_samples_undecided", message)
    else:
        message = "The candidate scores below the serving build on a probe set, though it is not shown worse."
        finding = Finding("probe_score_lower", message)
    return SetResult(evidence.name, "hold", (finding,), ours, theirs, p_worse)


def _score(tallies: Sequence[ItemTally], policy: ProbePolicy) -> tuple[float, float]:
    total = len(tallies) * policy.runs
    most = total - sum(tally.failed_runs for tally in tallies)
    return (most - sum(tally.undecided_runs for tally in tallies)) / total, most / total


def _not_run(evidence: SetEvidence, policy: ProbePolicy) -> Finding:
    if evidence.hash is None:
        message = f"The policy names the probe set {evidence.name}, which `onrecord probe register` has not registered."
        return Finding("probe_set_unregistered", message)
    if evidence.wanted:
        message = (
            f"On the probe set {evidence.name} the builds were run differently. "
            f"Run the serving build as the candidate was run: {evidence.wanted}."
        )
        return Finding("probe_temperatures_differ", message)
    message = (
        f"The probe set {evidence.name} needs {policy.runs} complete runs of each build through the serve path; the "
        f"candidate has {len(evidence.candidate_runs)} and the serving build {len(evidence.serving_runs)}. "
        "Use `onrecord probe run`."
    )
    return Finding("probe_runs_missing", message)
