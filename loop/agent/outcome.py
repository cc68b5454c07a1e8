"""A finished run: its outcome, and the ledger, summary and chart that are published in the hidden home."""

from pathlib import Path

import msgspec

from .chart import chart
from .folders import remove
from .ledger import Baseline, Finish, Gate, Iteration, Ledger, Scores, Spend, Stop
from .rails import gain
from .runs import Run

HEADERS = ("iteration", "gate", "A", "B", "C", "cost", "detail")


class Step(msgspec.Struct, frozen=True):
    """An iteration without its diff, which is in the ledger."""

    iteration: int
    accepted: bool
    gate: Gate
    detail: str
    scores: Scores
    guardrails: dict[str, Scores]
    commit: str | None
    alarm: bool
    usd: float | None


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    run: str
    branch: str
    stopped: Stop
    detail: str
    alarm: bool
    warnings: list[str]
    sandbox: bool
    metric: str
    baseline: Scores
    final: Scores
    guardrails: dict[str, tuple[Scores, Scores]]
    iterations: list[Step]
    usd: float
    seconds: float
    ledger: str
    summary: str
    chart: str
    pushed: str | None = None
    push_error: str | None = None

    def after_push(self, remote: str | None, error: str | None) -> "Outcome":
        return msgspec.structs.replace(self, pushed=remote, push_error=error)

    def table(self) -> list[tuple[str, ...]]:
        rows = [("baseline", "", *figures(self.baseline), "", "")]
        for step in self.iterations:
            cost = "" if step.usd is None else f"${step.usd:.2f}"
            rows.append(
                (str(step.iteration), step.gate, *figures(step.scores), cost, "ALARM" * step.alarm or step.detail)
            )
        return [*rows, ("change", "", *_changes(self.baseline, self.final), f"${self.usd:.2f}", "")]

    def sentences(self) -> list[str]:
        kept = sum(step.accepted for step in self.iterations)
        lines = [f"Stopped: {self.detail}.", f"Accepted {kept} of {len(self.iterations)}, on branch {self.branch}."]
        for name, (first, last) in self.guardrails.items():
            moves = zip("ABC", figures(last), _changes(first, last), strict=True)
            lines.append(f"Guardrail {name}: " + ", ".join(f"{split} {now} ({by})" for split, now, by in moves) + ".")
        return lines


def figures(scores: Scores) -> list[str]:
    return ["–" if score is None else f"{score:.3f}" for score in msgspec.structs.astuple(scores)]


def _changes(first: Scores, last: Scores) -> list[str]:
    gains = map(gain, msgspec.structs.astuple(first), msgspec.structs.astuple(last))
    return ["–" if change is None else f"{change:+.3f}" for change in gains]


def publish(run: Run, folder: Path) -> Outcome:
    """The ledger moves last, so a crash on the way leaves a run that publishes itself when it is resumed."""
    ledger, stem = run.ledger, folder / run.name
    finish = ledger.every(Finish)[0]
    kept = [*ledger.every(Baseline), *(line for line in ledger.every(Iteration) if line.accepted)]
    first, last = (kept[0], kept[-1]) if kept else [Baseline(scores=Scores(), guardrails={})] * 2
    outcome = Outcome(
        run=run.name,
        branch=ledger.start.branch,
        stopped=finish.stopped,
        detail=finish.detail,
        alarm=finish.alarm,
        warnings=_warnings(ledger),
        sandbox=ledger.start.sandbox,
        metric=ledger.start.metric,
        baseline=first.scores,
        final=last.scores,
        guardrails={name: (scores, last.guardrails[name]) for name, scores in first.guardrails.items()},
        iterations=[msgspec.convert(line, Step, from_attributes=True) for line in ledger.every(Iteration)],
        usd=ledger.usd,
        seconds=finish.seconds,
        ledger=f"{stem}.jsonl",
        summary=f"{stem}.md",
        chart=f"{stem}.svg",
    )
    Path(outcome.summary).write_text(_summary(outcome), encoding="utf-8")
    Path(outcome.chart).write_text(chart(run.name, first.scores, ledger.every(Iteration)), encoding="utf-8")
    with Path(f"{stem}.log").open("wb") as transcript:
        for step in outcome.iterations:
            transcript.write(f"--- iteration {step.iteration}\n".encode())
            transcript.write((run.folder / f"agent_{step.iteration}.log").read_bytes() + b"\n")
    ledger.path.rename(outcome.ledger)
    remove(run.folder)
    return outcome


def _warnings(ledger: Ledger) -> list[str]:
    warnings = []
    if flagged := [line for line in ledger.every(Iteration) if line.alarm]:
        _, b, c = _changes(ledger.accepted[0], ledger.accepted[-1])
        warnings.append(
            f"ALARM, first at iteration {flagged[0].iteration}: B gained while C stayed flat or fell (over the run, "
            f"B {b} and C {c}). A and B share one pool, so the gain may come from a defect in its labels. "
            "Audit the rows that moved before you merge."
        )
    if any(scores.c is None for scores in ledger.accepted):
        warnings.append("C has no score for an accepted commit, so the alarm could not watch it.")
    if overlap := ledger.start.rows["gold_in_pool"]:
        warnings.append(f"Gold rows left out of C because their input is also in the pool: {overlap}.")
    if silent := sum(line.usd is None for line in ledger.every(Spend)):
        warnings.append(f"Turns for which the agent reported no `total_cost_usd`, unseen by the cost cap: {silent}.")
    if not ledger.start.sandbox:
        warnings.append("The sandbox was off: the agent could have read B, C and the ledger.")
    return warnings


def _summary(outcome: Outcome) -> str:
    rows = [HEADERS, ["---"] * len(HEADERS), *([*row[:-1], _code(row[-1])] for row in outcome.table())]
    blocks = [
        f"# Loop {outcome.run}",
        *(f"> **{warning}**" for warning in outcome.warnings),
        "\n".join(f"- {_code(line) if line.startswith('Stopped') else line}" for line in outcome.sentences()),
        f"Scores by {_code(outcome.metric)}. The agent saw A's failures; B decided; C decided nothing.",
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        f"![A, B and C by iteration]({outcome.run}.svg)",
    ]
    return "\n\n".join(blocks) + "\n"


def _code(text: str) -> str:
    """An agent's words as a code span, in which Markdown and HTML stay text."""
    return "`" + " ".join(text.replace("`", "'").replace("|", "¦").split()) + "`" if text else ""
