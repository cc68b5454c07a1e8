"""The first evaluator: the candidate's shadow traffic against the serving build's, prompt by prompt."""

import msgspec

from .evidence import Audit, TrafficEvidence
from .needs import MOST_PROMPTS, estimate_needs
from .paired import Look, Measure, look
from .policy import TrafficPolicy
from .reasons import Finding, Needs, Status
from .statistics import newcombe_lower, sign_test

_FAILURES: dict[Measure, Finding] = {
    "fabrication": Finding("more_fabrication", "The candidate fabricates more on unanswerable prompts."),
    "fabrication_all": Finding("more_fabrication_all", "The candidate fabricates more over all answers."),
    "correct": Finding("fewer_correct", "The candidate gets fewer answerable prompts right."),
}
_AUDIT = Finding(
    "audit_missed_fabrications",
    "The regrade's audit shows the rules missing more of the candidate's fabrications than of the serving build's. "
    "Read them with `onrecord regrade report`; the rules cannot vouch for this build.",
)


class TrafficResult(msgspec.Struct, frozen=True):
    status: Status
    findings: tuple[Finding, ...] = ()
    looks: tuple[Look, ...] = ()  # Every prompt, then the regraded prefix if there is one.
    needs: Needs | None = None
    improved: bool = False  # The candidate fabricates less, and is not merely no worse.


def judge_traffic(evidence: TrafficEvidence, policy: TrafficPolicy) -> TrafficResult:
    looks = tuple(look(cells, policy) for cells in (evidence.cells, evidence.prefix) if cells)
    if obstacles := evidence.obstacles + _gaps(evidence, policy):
        return TrafficResult("hold", obstacles, looks)
    if failed := {comparison.measure for one in looks for comparison in one.comparisons if comparison.fails}:
        return TrafficResult("fail", tuple(_FAILURES[measure] for measure in _FAILURES if measure in failed), looks)

    improved = any(_improved(one, policy) for one in looks)
    audit = (_AUDIT,) if _rules_miss_more(evidence.candidate_audit, evidence.serving_audit, policy) else ()
    if any(one.passes for one in looks):
        return TrafficResult("hold" if audit else "pass", audit, looks, improved=improved)
    findings, needs = _shortfall(evidence, policy)
    return TrafficResult("hold", audit + findings, looks, needs, improved)


def _gaps(evidence: TrafficEvidence, policy: TrafficPolicy) -> tuple[Finding, ...]:
    if not any(cell.candidate for cell in evidence.cells):
        trained = " outside the candidate's corpus" if evidence.in_corpus else ""
        message = (
            f"No prompt{trained} was answered by both builds in the last {policy.days} closed UTC days. "
            "Run `onrecord shadow` on each host."
        )
        return () if evidence.obstacles else (Finding("no_traffic", message),)
    if evidence.empty_days:
        days = ", ".join(map(str, evidence.empty_days))
        message = (
            f"Both builds need answers on each of the last {policy.days} closed UTC days, and lack them on {days}. "
            "Keep `onrecord shadow` running."
        )
        return (Finding("days_missing", message),)
    return ()


def _improved(one: Look, policy: TrafficPolicy) -> bool:
    return any(
        pairs.better > pairs.worse if one.passes else sign_test(pairs.better, pairs.worse) <= policy.fail_alpha
        for pairs in (comparison.against for comparison in one.comparisons if comparison.measure != "correct")
    )


def _rules_miss_more(candidate: Audit, serving: Audit, policy: TrafficPolicy) -> bool:
    if not candidate.missed or not serving.checked:
        return candidate.missed > 0
    counts = candidate.missed, candidate.checked, serving.missed, serving.checked
    return newcombe_lower(*counts, policy.audit_confidence) > 0


def _shortfall(evidence: TrafficEvidence, policy: TrafficPolicy) -> tuple[tuple[Finding, ...], Needs | None]:
    findings: list[Finding] = []
    if unanswered := sum(cell.prompts for cell in evidence.cells if cell.candidate is None):
        message = (
            f"The candidate did not answer {unanswered:,} of the serving build's prompts, which count against it. "
            "Run `onrecord shadow` on every host, at a rate that keeps up."
        )
        findings.append(Finding("prompts_unanswered", message))
        if look([cell for cell in evidence.cells if cell.candidate], policy).passes:
            return tuple(findings), Needs(prompts=unanswered)

    needs = estimate_needs(evidence, policy)
    if needs is None:
        findings.append(_never(evidence, policy))
        return tuple(findings), None
    if needs.prompts:
        message = f"About {needs.prompts:,} more distinct prompts within the {policy.days} days would decide traffic."
        findings.append(Finding("too_few_prompts", message))
    if needs.regrades:
        message = (
            f"Undecided answers could tip traffic either way. Regrade about {needs.regrades:,} more, "
            "starting with `onrecord regrade pack`."
        )
        findings.append(Finding("regrade_needed", message))
    return tuple(findings), needs


def _never(evidence: TrafficEvidence, policy: TrafficPolicy) -> Finding:
    for answerable, kind in ((False, "unanswerable"), (True, "answerable")):
        if not any(cell.answerable is answerable for cell in evidence.cells):
            message = f"The {policy.days} days hold no prompt known to be {kind}; traffic needs both kinds."
            return Finding("too_few_prompts", message)
    return Finding(
        "too_close_to_call",
        f"More traffic like this is not expected to decide, even at {MOST_PROMPTS:,} prompts: the builds are too "
        "close, or too many answers stayed undecided after the regrade.",
    )
