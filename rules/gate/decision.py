"""The decision: PROMOTE needs every evaluator to pass, any failure is REJECT, and anything else is HOLD."""

import msgspec

from .colony import ColonyResult, judge_colony
from .evidence import Evidence
from .policy import Evaluator, Policy
from .probes import ProbesResult, judge_probes
from .reasons import Finding, Ruling, Status
from .traffic import TrafficResult, judge_traffic

_LEARNED_THE_GRADER = Finding(
    "learned_the_grader",
    "Traffic improved while the probes failed: the candidate may have learned the grader, not the job.",
)


class Decision(msgspec.Struct, frozen=True):
    """The ruling with its figures, which are the operator's alone. An evaluator that did not run has no result."""

    verdict: Ruling
    evaluators: dict[Evaluator, Status]
    findings: tuple[Finding, ...]
    traffic: TrafficResult | None = None
    probes: ProbesResult | None = None
    colony: ColonyResult | None = None


def decide(evidence: Evidence, policy: Policy) -> Decision:
    if evidence.obstacles:
        return Decision("HOLD", dict.fromkeys(policy.evaluators, "hold"), evidence.obstacles)

    traffic = judge_traffic(evidence.traffic, policy.traffic) if "traffic" in policy.evaluators else None
    probes = judge_probes(evidence.probes, policy.probes) if "probes" in policy.evaluators else None
    colony = judge_colony(evidence.colony, policy.colony) if "colony" in policy.evaluators else None
    results: dict[Evaluator, TrafficResult | ProbesResult | ColonyResult | None] = {
        "traffic": traffic,
        "probes": probes,
        "colony": colony,
    }
    evaluators: dict[Evaluator, Status] = {name: result.status for name, result in results.items() if result}

    findings = [
        finding for result in results.values() if result and result.status == "fail" for finding in result.findings
    ]
    if traffic and traffic.improved and probes and probes.status == "fail":
        findings.append(_LEARNED_THE_GRADER)
    findings += [
        finding for result in results.values() if result and result.status == "hold" for finding in result.findings
    ]

    statuses = set(evaluators.values())
    verdict = "REJECT" if "fail" in statuses else "PROMOTE" if statuses == {"pass"} else "HOLD"
    return Decision(verdict, evaluators, tuple(findings), traffic, probes, colony)
