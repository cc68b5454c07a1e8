"""The third evaluator: pass/fail outcomes from a judge outside onrecord, such as a kannaka-grid colony."""

import msgspec

from .evidence import ColonyEvidence
from .policy import ColonyPolicy
from .reasons import Finding, Status
from .statistics import newcombe_lower


class ColonyResult(msgspec.Struct, frozen=True):
    status: Status
    findings: tuple[Finding, ...] = ()
    bound: float | None = None  # Above the candidate's success rate less the serving build's.


def judge_colony(evidence: ColonyEvidence, policy: ColonyPolicy) -> ColonyResult:
    candidate, serving = evidence.candidate, evidence.serving
    if min(candidate.settled, serving.settled) < policy.min_settled:
        message = (
            f"Each build needs {policy.min_settled:,} settled colony verdicts; the candidate has {candidate.settled:,} "
            f"and the serving build {serving.settled:,}. "
        )
        if evidence.unpinned:
            message += f"Those of {', '.join(evidence.unpinned)} count for no build until `onrecord builds pin`."
        else:
            message += "Use `onrecord colony`. A policy without this evaluator binds builds that have no evidence yet."
        return ColonyResult("hold", (Finding("too_few_outcomes", message),))
    bound = -newcombe_lower(serving.passed, serving.settled, candidate.passed, candidate.settled, policy.confidence)
    if bound < 0:
        return ColonyResult(
            "fail", (Finding("colony_worse", "The candidate succeeds less often in the colony."),), bound
        )
    return ColonyResult("pass", (), bound)
