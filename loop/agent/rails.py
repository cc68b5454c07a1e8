"""When a run stops, and when it raises the alarm. Both are read from the ledger alone, so a resumed run agrees."""

from collections.abc import Sequence

from ...rules.alarm import raises_alarm
from .config import Config
from .ledger import Iteration, Ledger, Scores, Stop

STUCK_AFTER = 3


def reason_to_stop(ledger: Ledger, config: Config, seconds: float) -> tuple[Stop, str] | None:
    iterations = ledger.every(Iteration)
    last = iterations[-1] if iterations else None
    if last and last.gate == "ruler_changed":
        return "ruler_changed", last.detail
    if last and last.complete is not None:
        return "complete", f"the agent declared the work complete: {last.complete}".removesuffix(": ")
    if last and is_stuck(iterations):
        return "stuck", f"{STUCK_AFTER} identical failures running: {last.gate}"
    if seconds >= config.max_minutes * 60:
        return "max_minutes", f"the time cap of {config.max_minutes:g} min is reached"
    if ledger.usd and ledger.usd >= config.max_usd:
        return "max_usd", f"${ledger.usd:.2f} is spent, and the cost cap is ${config.max_usd:.2f}"
    if len(iterations) >= config.max_iterations:
        return "max_iterations", f"the iteration cap of {config.max_iterations} is reached"
    return None


def is_stuck(iterations: Sequence[Iteration]) -> bool:
    """Failures are identical when one gate gives one reason, or one pair of scores, however the edits are worded."""
    recent = iterations[-STUCK_AFTER:]
    failures = {
        (line.gate, line.detail if line.scores.b is None else (line.scores.a, line.scores.b)) for line in recent
    }
    # A crashing agent's last words often hold a time or a request id.
    alike = len(failures) == 1 or all(line.gate == "agent_failed" for line in recent)
    return len(recent) == STUCK_AFTER and alike and not any(line.accepted for line in recent)


def is_alarming(scores: Scores, earlier: Sequence[Scores], config: Config) -> bool:
    """Measured from every earlier accepted state: neither small steps nor an honest first gain can mask a defect."""
    return any(
        raises_alarm(gain(then.b, scores.b), gain(then.c, scores.c), config.alarm_gain, config.alarm_epsilon)
        for then in earlier
    )


def gain(before: float | None, after: float | None) -> float | None:
    return None if before is None or after is None else after - before
