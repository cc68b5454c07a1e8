"""A cycle's report, in Markdown. It holds names, counts and scores, and no question, record or answer."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...consumers.standing import Gate
from ...probes.regrade.report import report as regrade_report
from ...rules.agreement import Agreement
from ...rules.builds import short_build
from ...rules.days import to_date, to_day, today
from ...rules.errors import BadInput
from ...rules.fitness import fitness
from ...rules.gate.decision import decide
from ...rules.rates import Rate, rate
from ...rules.record import LABELS
from ...store.cycles import Cycle
from ...store.home import Home, write_private
from ...store.scores import Scores
from ...store.tables import Tables
from ...store.verdicts import Case, Verdicts
from ..corpus.manifest import LESSONS, REASONS, read_manifest
from .alarm import alarm
from .building import CORPUS
from .desk import Desk

_MARKUP = re.compile(r"[\\`*\[\]<>|&~]|(?<![^\W_])_|_(?![^\W_])")
_MEASURES = {
    "fabrication": "fabricated, of unanswerable",
    "fabrication_all": "fabricated, of all",
    "correct": "not correct, of answerable",
}


def write_report(desk: Desk, cycle: Cycle, state: str) -> tuple[Path, str | None]:
    """Write it anew, and return its path and alarm. An ended cycle shows what its last verdict rested on."""
    home, case = desk.home, None
    if cycle.verdict and (cycle.ending or cycle.release):
        case = Verdicts(home).find(cycle.verdict)
    elif cycle.build:
        case = Gate(home).case(cycle.build)
    raised = case and alarm(case)
    parts = [f"# Cycle {cycle.id}", f"Candidate {_text(cycle.tag)}, as of {to_date(today())}. {_text(state)}"]
    parts += [f"**Alarm.** {raised}"] if raised else []
    if case:
        asked = Verdicts(home).find(cycle.verdict) if cycle.verdict else None
        parts += [*_verdict(asked), *_traffic(home, case), *_probes(home, case), *_regrade(home, cycle)]
    with suppress(BadInput):
        parts += list(_corpus(Path(cycle.folder, CORPUS)))
    write_private(path := desk.make_folder(cycle) / "report.md", "\n\n".join(parts).encode() + b"\n")
    return path, raised


def _text(value: object) -> str:
    """Names come from users, and must not become markup."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))


def _table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headers, ["---"] * len(headers), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _verdict(case: Case | None) -> Iterator[str]:
    yield "## Verdict"
    if not case:
        yield "The gate has not been asked yet."
        return
    verdict = case.verdict
    statuses = ", ".join(f"{name} {status}" for name, status in verdict.evaluators.items())
    yield (
        f"**{verdict.verdict}** for {_text(short_build(verdict.candidate))} against "
        f"{_text(short_build(verdict.serving or 'no build'))}, {verdict.first_day} to {verdict.last_day}: {statuses}."
    )
    if verdict.reasons:
        said = zip(verdict.reasons, verdict.messages, strict=True)
        yield "\n".join(f"- `{code}`: {_text(message)}" for code, message in said)
    yield (
        f"Policy {_text(verdict.policy_name)} ({verdict.policy[:12]}), ruler {verdict.ruler}. "
        f"`onrecord gate --replay {verdict.id} --explain` reaches it again."
    )
    if "colony" in verdict.evaluators:
        ours, theirs = (
            rate(t.passed, t.settled) for t in (case.evidence.colony.candidate, case.evidence.colony.serving)
        )
        yield f"Colony successes: candidate {ours}; serving {theirs}."


def _traffic(home: Home, case: Case) -> Iterator[str]:
    evidence, result = case.evidence, decide(case.evidence, case.policy).traffic
    roles = {evidence.candidate: "candidate", evidence.serving: "serving"}
    yield "## Traffic"
    yield "Each rate is followed by its counts and its Wilson 95% interval."
    yield _table(
        ["day", "build", "answers", "fabricated, of unanswerable", "correct, of answerable", "undecided"],
        (
            (row.day, roles[row.build], f"{row.answers:,}", row.fabrication, row.correct, f"{row.counts['JUDGE']:,}")
            for row in Tables(home).rows(to_day(evidence.first_day))
            if row.build in roles and row.day <= evidence.last_day and row.ruler == (evidence.ruler or row.ruler)
        ),
    )
    for look in result.looks if result and any(cell.candidate for cell in evidence.traffic.cells) else ():
        yield f"Paired on {look.prompts:,} prompts, with every doubt counted against the candidate:"
        yield _table(
            ["measure", "candidate", "serving", "bound on the difference", "margin"],
            (
                (
                    _MEASURES[each.measure],
                    rate(each.against.worse + each.against.both, each.against.n),
                    rate(each.against.better + each.against.both, each.against.n),
                    "no data" if each.bound is None else f"{each.bound:+.3f}",
                    f"{each.margin:+.3f}",
                )
                for each in look.comparisons
            ),
        )


def _probes(home: Home, case: Case) -> Iterator[str]:
    scores = {score.run: score for *_, score in sorted(Scores(home).all(), key=lambda found: found[2].revision)}
    rows = [
        (each.name, role, run, *_counted(fit.fabricated, fit.correct), fit.standing)
        for each in case.evidence.probes
        for role, runs in (("candidate", each.candidate_runs), ("serving", each.serving_runs))
        for run in runs
        for fit in [fitness(scores[run].items)]
    ]
    yield "## Probes"
    headers = ["set", "build", "run", "fabricated, of absent", "correct, of present", "undecided", "fitness"]
    yield _table(headers, rows) if rows else "No run counts yet."


def _counted(fabricated: Rate, correct: Rate) -> tuple[Rate, Rate, int]:
    return fabricated, correct, fabricated.undecided + correct.undecided


def _regrade(home: Home, cycle: Cycle) -> Iterator[str]:
    yield "## Blind regrade"
    if not cycle.packs:
        yield "No pack has been made."
    for pack in cycle.packs:
        report = regrade_report(home, pack)
        (progress,) = report.packs
        graders = ", ".join(f"{_text(grader.name)} ({grader.kind})" for grader, _ in progress.graders) or "nobody"
        yield (
            f"Pack {pack} has {progress.pack.tasks:,} items: {progress.settled:,} settled, {progress.disputed:,} "
            f"disputed and {progress.unlabelled:,} short of two labels. Labelled by {graders}."
        )
        if report.labels.compared:
            yield from _disagreement(report.labels)
            yield _table(
                ["build", "answers from", "audit overturned the rules", "fabrications that the rules missed"],
                (
                    (short_build(each.build), each.origin, each.agreement.overturned, each.agreement.missed)
                    for each in report.builds
                ),
            )


def _disagreement(agreement: Agreement) -> Iterator[str]:
    counts = {(cell.first, cell.second): cell.count for cell in agreement.table}
    labels = [label for label in LABELS if any(label in pair for pair in counts)]
    kappa = "undefined" if agreement.kappa is None else f"{agreement.kappa:.2f}"
    yield f"The graders agreed on {agreement.agreed:,} of {agreement.compared:,} answers; Cohen's kappa is {kappa}."
    rows = ([first, *(counts.get((first, second), 0) for second in labels)] for first in labels)
    yield _table(["first grader, by second", *labels], rows)


def _corpus(path: Path) -> Iterator[str]:
    manifest = read_manifest(path)
    yield "## Corpus"
    yield (
        f"{manifest.rows:,} {manifest.format.upper()} rows from {manifest.answers:,} answers of "
        f"{manifest.window.first_day} to {manifest.window.last_day}, on {_text(', '.join(manifest.hosts))}. "
        f"SHA-256 {manifest.sha256[:12]}, ruler {_text(manifest.ruler)}."
    )
    rows = [(f"{count:,}", f"rows that {LESSONS[lesson]}") for lesson, count in manifest.counts.items()]
    rows += [(f"{count:,}", f"left out: {REASONS.get(reason, reason)}") for reason, count in manifest.left_out.items()]
    yield _table(["count", "of"], rows)
