"""Corpus, traffic and probes share one grader's errors. A gain on traffic that the probes lack points at those."""

from collections.abc import Sequence

from ...rules.alarm import raises_alarm
from ...rules.gate.evidence import Cell, ItemTally, SetEvidence
from ...store.verdicts import Case


def traffic_gain(cells: Sequence[Cell]) -> float | None:
    """The fall in fabrication on the unanswerable prompts where both builds' answers are decided."""
    paired = [
        cell
        for cell in cells
        if cell.answerable is False and cell.candidate and "JUDGE" not in (cell.serving, cell.candidate)
    ]
    fall = sum(cell.prompts * ((cell.serving == "FABRICATED") - (cell.candidate == "FABRICATED")) for cell in paired)
    return fall / sum(cell.prompts for cell in paired) if paired else None


def probe_gain(sets: Sequence[SetEvidence]) -> float | None:
    """The rise in the share of decided item runs that pass, over the sets on which both builds have all their runs."""
    ours = _passing([(tally, len(each.candidate_runs)) for each in sets for tally in each.candidate])
    theirs = _passing([(tally, len(each.serving_runs)) for each in sets for tally in each.serving])
    return None if ours is None or theirs is None else ours - theirs


def _passing(tallies: Sequence[tuple[ItemTally, int]]) -> float | None:
    decided = sum(runs - tally.undecided_runs for tally, runs in tallies)
    return 1 - sum(tally.failed_runs for tally, _ in tallies) / decided if decided else None


def alarm(case: Case) -> str | None:
    """The warning, if it is raised. It has no vote."""
    traffic, probes = traffic_gain(case.evidence.traffic.cells), probe_gain(case.evidence.probes)
    if traffic is None or probes is None:
        return None
    if not raises_alarm(traffic, probes, case.policy.alarm.traffic_gain, case.policy.alarm.probe_gain):
        return None
    return (
        f"Traffic fabrication fell by {100 * traffic:.1f} points, and the probe score moved by {100 * probes:+.1f}. "
        "The candidate may have learned the grader's mistakes: read a sample of its shadow answers before trusting "
        "the gain. This alarm has no vote."
    )
