"""Shows a verdict and, to the operator, the figures behind it."""

import shutil
import sys
import textwrap
from typing import TYPE_CHECKING

import click

from ..rules.builds import short_build
from ..rules.rates import rate
from .render import print_table, printable

if TYPE_CHECKING:
    from ..bus.gate_messages import Verdict
    from ..rules.gate.colony import ColonyResult
    from ..rules.gate.decision import Decision
    from ..rules.gate.paired import Comparison
    from ..rules.gate.probes import ProbesResult
    from ..rules.gate.traffic import TrafficResult
    from ..store.verdicts import Case

_COLOURS = {"PROMOTE": "green", "REJECT": "red", "HOLD": "yellow", "pass": "green", "fail": "red", "hold": "yellow"}
_MEASURES = {
    "fabrication": "fabricated:\nunanswerable",
    "fabrication_all": "fabricated:\nall",
    "correct": "not correct:\nanswerable",
}


def say(text: str, indent: str = "") -> None:
    """A paragraph, wrapped on a terminal."""
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else sys.maxsize
    lines = textwrap.wrap(
        printable(text), width, initial_indent=indent, subsequent_indent=indent * 2, break_on_hyphens=False
    )
    click.echo("\n".join(lines))


def heading(verdict: "Verdict") -> str:
    against = f" against {short_build(verdict.serving)}" if verdict.serving else ""
    return printable(
        f"{verdict.verdict}  {short_build(verdict.candidate)}{against}{' (what-if)' if verdict.what_if else ''}"
    )


def print_verdict(verdict: "Verdict") -> None:
    click.secho(heading(verdict), fg=_COLOURS[verdict.verdict], bold=True)
    statuses = (f"{name} {click.style(status, fg=_COLOURS[status])}" for name, status in verdict.evaluators.items())
    click.echo("  " + ", ".join(statuses))
    for code, message in zip(verdict.reasons, verdict.messages, strict=True):
        say(f"{code}: {message}", "  ")
    policy = f"policy {verdict.policy_name} ({verdict.policy[:12]})"
    say(f"Verdict {verdict.id}, {policy}, {verdict.first_day} to {verdict.last_day}.", "  ")


def print_figures(case: "Case", decision: "Decision") -> None:
    if decision.traffic and decision.traffic.looks:
        _print_traffic(case, decision.traffic)
    if decision.probes and decision.probes.sets:
        _print_probes(case, decision.probes)
    if decision.colony:
        _print_colony(case, decision.colony)


def _print_traffic(case: "Case", result: "TrafficResult") -> None:
    evidence, policy = case.evidence.traffic, case.policy.traffic
    bound, sign = f"{policy.confidence:.0%} bound\n(most)", f"sign test\n(p ≤ {policy.fail_alpha:g})"
    for look, sample in zip(result.looks, ("all {:,} prompts", "the regraded prefix of {:,} prompts"), strict=False):
        click.echo()
        rows = [_comparison_cells(comparison) for comparison in look.comparisons]
        title = f"Traffic, on {sample.format(look.prompts)}"
        print_table(["measure", "candidate", "serving", bound, sign, ""], rows, title, spaced=True)
    click.echo()
    say(
        "Rates, their Wilson 95% intervals and Tango's bound count every doubt against the candidate. "
        "The sign test, with its prompts lost : won, and any rate after `or` count every doubt for it."
    )
    unanswered = sum(cell.prompts for cell in evidence.cells if cell.candidate is None)
    say(
        f"Ruler {case.evidence.ruler}. Unanswered by the candidate: {unanswered:,}. Left out for its corpus: "
        f"{evidence.in_corpus:,}. Answers that await a regrade: {evidence.backlog[-1].answers:,}."
    )
    audits = [rate(audit.missed, audit.checked) for audit in (evidence.candidate_audit, evidence.serving_audit)]
    say(f"Fabrications that the rules missed, by the audit: candidate {audits[0]}; serving {audits[1]}.")


def _comparison_cells(comparison: "Comparison") -> list[str]:
    against, favoured = comparison.against, comparison.favoured

    def rates(wrong: int, wrong_if_favoured: int) -> str:
        one, other = rate(wrong + against.both, against.n), rate(wrong_if_favoured + favoured.both, favoured.n)
        lines = [f"{one.rate:.1%} of {one.n:,}", f"{one.low:.1%}–{one.high:.1%}"] if one.n else ["no data"]
        return "\n".join([*lines, *([f"or {other.rate:.1%}"] if other.n and other != one else [])])

    return [
        _MEASURES[comparison.measure],
        rates(against.worse, favoured.worse),
        rates(against.better, favoured.better),
        ("no data" if comparison.bound is None else f"{comparison.bound:+.3f}") + f"\n({comparison.margin:+.3f})",
        f"p = {comparison.p_worse:.2g}\n{favoured.worse:,} : {favoured.better:,}",
        "fail" if comparison.fails else "pass" if comparison.passes else "hold",
    ]


def _print_probes(case: "Case", result: "ProbesResult") -> None:
    def score(bounds: tuple[float, float] | None, runs: int) -> str:
        if bounds is None:
            return f"{runs} of {case.policy.probes.runs} runs"
        return f"{bounds[0]:.3f}" if bounds[0] == bounds[1] else f"{bounds[0]:.3f}–{bounds[1]:.3f}"

    rows = [
        (
            one.name,
            score(one.candidate_score, len(evidence.candidate_runs)),
            score(one.serving_score, len(evidence.serving_runs)),
            "" if one.p_worse is None else f"p = {one.p_worse:.2g}",
            ", ".join(f"#{place}" for place in one.regressed_items),
            one.status,
        )
        for one, evidence in zip(result.sets, case.evidence.probes, strict=True)
    ]
    click.echo()
    headers = [
        "set",
        "candidate",
        "serving",
        f"worse\n(p ≤ {1 - case.policy.probes.confidence:.2g})",
        "items\nregressed",
        "",
    ]
    print_table(headers, rows, "Probes: mean item score, as a range where samples are undecided")


def _print_colony(case: "Case", result: "ColonyResult") -> None:
    evidence = case.evidence.colony
    rates = [str(rate(trials.passed, trials.settled)) for trials in (evidence.candidate, evidence.serving)]
    bound = "" if result.bound is None else f"{result.bound:+.3f}"
    click.echo()
    headers = ["candidate", "serving", f"{case.policy.colony.confidence:.0%} bound\n(least 0)", ""]
    print_table(headers, [[*rates, bound, result.status]], "Colony: success rate")
