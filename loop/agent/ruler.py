"""The ruler: frozen regions, the scoring of a tree on one split, and the rule that accepts or rejects."""

import math
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from ...rules.errors import BadInput, OnrecordError
from ...rules.record import MAX_ANSWER_CHARS
from .config import Metric
from .folders import throwaway
from .frozen import describe, frozen_contents
from .held_out import HeldOut
from .metrics import BUILT_IN, Answers, Measure
from .process import Finished
from .project import Project
from .sandbox import Sandbox
from .splits import Row, inputs, read_data, split

B_TOLERANCE = 0.0

Export = Callable[[Path], None]


class ScoringFailed(OnrecordError):
    """The run command or the metric gave no score."""


class OutOfTime(ScoringFailed):
    """Scoring reached the time cap."""


class Scored(msgspec.Struct, frozen=True):
    """One split's result. A guardrail that gave no score is None."""

    measure: Measure
    guardrails: dict[str, float | None]
    answers: Answers


class _Answer(msgspec.Struct, frozen=True):
    id: str | int
    answer: object


class _MetricReport(msgspec.Struct, frozen=True):
    score: float
    failures: list[str | int] | None = None


def regresses(b: float, best_b: float) -> bool:
    """Any tolerance would let each iteration give back a little, and the sum is the regression to be caught."""
    return not b >= best_b - B_TOLERANCE


class LoopRuler:
    """Judges trees against the project's base commit. `work` is an empty folder inside the hidden home."""

    def __init__(self, project: Project, sandbox: Sandbox, held_out: HeldOut, work: Path) -> None:
        self._project, self._sandbox, self._work = project, sandbox, work
        self._labels = ("expected", "answerable", "gold") if project.graded else ("expected",)
        pool, gold = (self._rows(path, held_out) for path in (project.pool, project.gold))
        self.splits = split(pool, gold, project.config.seed, self._labels)
        self.base = work / "base"
        project.repository.export(project.base, self.base)
        self._frozen = [
            (region, place, frozen_contents(region, self.base / place))
            for region in project.config.frozen
            for place in [project.inside(region.file, "frozen")]
        ]
        for region, _, contents in self._frozen:
            if contents is None:
                ending = f", up to `{region.end}`," if region.end else ""
                raise BadInput(f"the frozen region {describe(region)}{ending} is not in commit {project.base[:10]}")

    def changed_regions(self, tree: Path) -> list[str]:
        return [
            describe(region)
            for region, place, contents in self._frozen
            # A link that leads out of the tree is never followed: the loop can read what the agent cannot.
            if not Path(os.path.realpath(tree / place)).is_relative_to(tree)
            or frozen_contents(region, tree / place) != contents
        ]

    def commit(self, commit: str) -> Export:
        return lambda tree: self._project.repository.export(commit, tree)

    def copy(self, source: Path) -> Export:
        def export(tree: Path) -> None:
            shutil.copytree(source, tree, symlinks=True)

        return export

    def score(self, export: Export, rows: Sequence[Row], deadline: float) -> Scored:
        """Each split gets its own copy and its own sandbox, so that nothing carries from B or C into A's answers."""
        config = self._project.config
        output = self._run("run command", config.run, export, (inputs(row, self._labels) for row in rows), deadline)
        answers = _answers(output.stdout)
        if not any(str(row["id"]) in answers for row in rows):
            raise ScoringFailed("the run command printed no JSON line with a row's `id` and an `answer`")
        measure = self._measure(config.metric, rows, answers, deadline)
        guardrails: dict[str, float | None] = dict.fromkeys(config.guardrail_metrics)
        for name, metric in config.guardrail_metrics.items():
            with suppress(ScoringFailed):
                guardrails[name] = self._measure(metric, rows, answers, deadline).score
        return Scored(measure, guardrails, answers)

    def _measure(self, metric: Metric, rows: Sequence[Row], answers: Answers, deadline: float) -> Measure:
        if isinstance(metric, str):
            return BUILT_IN[metric](rows, answers)
        # The metric sees `expected`, so it runs on the base commit, where it can import nothing of the agent's.
        answered = (row | {"answer": answers.get(str(row["id"]))} for row in rows)
        output = self._run("metric", metric, self.copy(self.base), answered, deadline)
        try:
            report = msgspec.json.decode(output.stdout.strip().rpartition("\n")[2], type=float | _MetricReport)
        except msgspec.DecodeError:
            report = math.nan
        report = report if isinstance(report, _MetricReport) else _MetricReport(report)
        if not math.isfinite(report.score):
            raise ScoringFailed("the metric's last line is neither a number nor a JSON object with `score`")
        if report.failures is not None:
            return Measure(report.score, dict.fromkeys(map(str, report.failures), "failed the metric"))
        labelled = [row for row in rows if "expected" in row]
        return Measure(report.score, BUILT_IN["accuracy"](labelled, answers).failures if labelled else {})

    def _run(self, what: str, command: Sequence[str], export: Export, rows: Iterable[Row], deadline: float) -> Finished:
        with throwaway(self._work) as folder:
            export(folder / "tree")
            self._sandbox.furnish(folder / "tree")
            (folder / "rows.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(rows))
            output = self._sandbox.run_scored(command, folder / "tree", folder / "rows.jsonl", deadline)
        if output.failure:
            raise (OutOfTime if output.timed_out else ScoringFailed)(f"the {what} {output.complaint}")
        return output

    def _rows(self, path: Path, held_out: HeldOut) -> list[Row]:
        config = self._project.config
        compares = any(
            metric in ("accuracy", "macro_f1") for metric in (config.metric, *config.guardrail_metrics.values())
        )
        rows = read_data(path, ["expected"] * compares + ["context"] * self._project.graded)
        for where, row in rows.items():
            held_out.refuse_row(row, where)
        return list(rows.values())


def _answers(output: str) -> Answers:
    """The first answer for each id. Other lines are the program's own chatter, and an overlong answer is none."""
    answers: dict[str, object] = {}
    decoder = msgspec.json.Decoder(_Answer)
    for line in output.split("\n"):
        if len(line) <= MAX_ANSWER_CHARS:
            with suppress(msgspec.DecodeError, RecursionError):
                row = decoder.decode(line)
                answers.setdefault(str(row.id), row.answer)
    return answers
