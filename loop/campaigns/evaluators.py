"""The two evaluators, as pure functions from measurements to a finding."""

from collections.abc import Mapping, Set
from math import fsum, sqrt
from statistics import fmean

from ...rules.phrasing import counted
from ...store.research import Finding
from .measurements import Arms
from .proposal import Paired


def paired(arms: Arms, evaluator: Paired, fixed_inputs: Set[str] | None, min_effect: float) -> Finding:
    """Student's interval on the mean gain per input: it holds above `min_effect`, and breaks at or below it.

    Repeats of an input are averaged, since they are not independent pairs. The error rate is divided among the
    `max_runs` attempts, so that trying again buys no luck.
    """
    from scipy.special import stdtrit

    baseline, candidate = arms["baseline"], arms["candidate"]
    pairs, measured = baseline.keys() & candidate.keys(), baseline.keys() | candidate.keys()
    faults = {
        "measured in one arm only": len(measured - pairs),
        "registered and not measured": len(fixed_inputs - measured) if fixed_inputs else 0,
        "measured and not registered": len(measured - fixed_inputs) if fixed_inputs else 0,
    }
    count = len(pairs)
    if reason := ", ".join(f"{counted(number, 'input')} {fault}" for fault, number in faults.items() if number):
        return Finding("inconclusive", reason, count, complete=False)
    if count < evaluator.min_pairs:
        return Finding(
            "inconclusive", f"{counted(count, 'input')} paired, of {evaluator.min_pairs} needed", count, complete=False
        )
    sign = 1 if evaluator.better == "higher" else -1
    gains = [sign * (fmean(candidate[key]) - fmean(baseline[key])) for key in pairs]
    effect = fmean(gains) + 0.0  # Never -0.0.
    error = sqrt(fsum((gain - effect) ** 2 for gain in gains) / (count - 1) / count)
    alpha = (1 - evaluator.confidence) / evaluator.max_runs
    # Subtraction leaves rounding noise of the values' own size, which must not pass for a steady gain.
    noise = 1e-14 * max(abs(value) for arm in arms.values() for values in arm.values() for value in values)
    half = float(stdtrit(count - 1, 1 - alpha / 2)) * error
    low, high = effect - half, effect + half
    verdict = "holds" if low > min_effect + noise else "breaks" if high <= min_effect + noise else "inconclusive"
    reason = (
        f"gain {effect:.4g} ({100 * (1 - alpha):.4g}% interval {low:.4g} to {high:.4g}) "
        f"over {counted(count, 'input')}; the claim needs more than {min_effect:g}"
    )
    return Finding(verdict, reason, count, effect=effect, low=low, high=high)


def exact(outputs: Mapping[str, Set[str]], outcomes: Mapping[str, Set[str]]) -> Finding:
    """One wrong output breaks the claim, whatever is missing; it holds only if every fixed outcome is met."""
    checked = outputs.keys() & outcomes.keys()
    if wrong := sum(outputs[key] != outcomes[key] for key in checked):
        return Finding("breaks", f"wrong output on {wrong} of {counted(len(checked), 'input')}", len(checked))
    if missing := len(outcomes) - len(checked):
        return Finding(
            "inconclusive", f"no output on {missing} of {counted(len(outcomes), 'input')}", len(checked), False
        )
    return Finding("holds", f"exact on all {counted(len(checked), 'input')}", len(checked))
