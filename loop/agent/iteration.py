"""One iteration: the agent's turn in a fresh worktree, then each gate in order, the cheap ones first."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from . import scratch
from .changes import Changes, changes, diff, legible, snapshot, trespasses
from .folders import throwaway
from .held_out import HeldOut
from .ledger import Baseline, Gate, Iteration, Ledger, Scores, Spend
from .process import Finished
from .project import Project
from .rails import is_alarming
from .ruler import LoopRuler, OutOfTime, Scored, ScoringFailed, regresses
from .sandbox import Sandbox
from .splits import Row
from .turn import read_turn

_NAMED_PATHS = 10


class Rejected(Exception):
    def __init__(self, gate: Gate, detail: str = "") -> None:
        self.gate: Gate = gate
        self.detail = legible(detail)


class Iterations(msgspec.Struct, frozen=True):
    """Makes the iterations of one run. `folder` lasts as long as the run, and `work` as long as this sitting."""

    project: Project
    sandbox: Sandbox
    ruler: LoopRuler
    held_out: HeldOut
    ledger: Ledger
    folder: Path
    work: Path
    deadline: float
    seconds: Callable[[], float]

    def baseline(self) -> Baseline:
        base, splits = self.project.base, self.ruler.splits
        try:
            a, b = self._score(base, splits.a), self._score(base, splits.b)
        except ScoringFailed as error:
            hint = "It runs on committed files; list any untracked file that it needs in `share`."
            raise type(error)(f"the last commit cannot be scored: {error}\n{hint}") from None
        self._keep_report(base, a)
        c, detail = self._score_gold(base)
        return Baseline(scores=_scores(a, b, c), guardrails=_guardrails(a, b, c), detail=detail)

    def iterate(self) -> Iteration:
        project, earlier, parent = self.project, self.ledger.every(Iteration), self.ledger.commits[-1]
        number = len(earlier) + 1
        with throwaway(self.work) as folder:
            tree, prompt = folder / "tree", folder / "prompt"
            project.repository.export(parent, tree)
            self.sandbox.furnish(tree)
            (tree / project.scratch).parent.mkdir(parents=True, exist_ok=True)
            before = snapshot(tree)
            prompt.write_bytes(prompt_bytes := project.prompt.read_bytes())
            told = self._report(parent).read_text(encoding="utf-8"), scratch.verdict(earlier[-1] if earlier else None)
            with scratch.lent_to(tree / project.scratch, self.folder / "scratch", *told):
                output = self.sandbox.run_agent(tree, prompt, self.deadline)
                turn = read_turn(output.stdout, prompt_bytes.decode(errors="replace"))
                self.ledger.append(Spend(usd=turn.usd), self.seconds())
            (self.folder / f"agent_{number}.log").write_text(output.stdout + output.stderr, encoding="utf-8")
            changed = changes(before, snapshot(tree))
            # Git holds no empty folder, so one inside the radius is no edit.
            for path in [path for path in changed if path in project.radius]:
                if all(side is None or side.kind == "folder" for side in (before.get(path), changed[path])):
                    del changed[path]
            try:
                self._inspect(output, tree, changed)
                message = f"Accept loop iteration {number}\n\nThe hidden validation split did not regress."
                line = self._judge(number, project.repository.commit(tree, changed, parent, message))
            except Rejected as rejection:
                line = Iteration(iteration=number, accepted=False, gate=rejection.gate, detail=rejection.detail)
            complete = None if output.failure or turn.complete is None else legible(turn.complete)
            edit = diff(partial(project.repository.text_of, parent), before, tree, changed)
            return msgspec.structs.replace(line, usd=turn.usd, complete=complete, diff=edit)

    def changed_ruler(self) -> str:
        """What differs from the hashes taken at the start; empty if nothing does."""
        then, now = self.ledger.start.hashes, self.project.hashes()
        names = [name for name in then if then[name] != now.get(name)]
        return f"{', '.join(names)} changed during the run" if names else ""

    def _inspect(self, output: Finished, tree: Path, changed: Changes) -> None:
        project = self.project
        if detail := self.changed_ruler():
            raise Rejected("ruler_changed", detail)
        if pinned := [path for path in changed if project.root / path in project.pinned]:
            raise Rejected("ruler_changed", f"the agent changed {', '.join(pinned)}")
        if output.failure:
            raise Rejected("time_cap" if output.timed_out else "agent_failed", f"the agent {output.complaint}")
        if not changed:
            raise Rejected("no_change")
        found = trespasses(changed, project.radius)
        try:
            if regions := self.ruler.changed_regions(tree):
                raise Rejected("frozen_region", ", ".join(regions))
        except OSError:
            found.append("a frozen file cannot be read")
        if found:
            raise Rejected("blast_radius", "; ".join(found[:_NAMED_PATHS]) + "; and more" * (len(found) > _NAMED_PATHS))
        for path, entry in changed.items():
            if entry and entry.kind == "file" and (leak := self.held_out.fault_in_edit(tree / path)):
                raise Rejected("probe_leak", f"{path} {leak}")

    def _judge(self, number: int, commit: str) -> Iteration:
        """Score the commit itself, so that what is accepted is exactly what was measured."""
        splits, accepted = self.ruler.splits, self.ledger.accepted
        a = self._score_or_reject(commit, splits.a, "run_failed")
        b = self._score_or_reject(commit, splits.b, "b_failed")
        fell = regresses(b.measure.score, max(scores.b for scores in accepted if scores.b is not None))
        c, detail = self._score_gold(commit)
        if changed := self.changed_ruler():
            raise Rejected("ruler_changed", changed)
        if not fell:
            self._keep_report(commit, a)
        return Iteration(
            iteration=number,
            accepted=not fell,
            gate="b_regression" if fell else "accepted",
            detail=detail,
            scores=(scores := _scores(a, b, c)),
            guardrails=_guardrails(a, b, c),
            commit=None if fell else commit,
            alarm=not fell and is_alarming(scores, accepted, self.project.config),
        )

    def _score(self, commit: str, rows: list[Row]) -> Scored:
        return self.ruler.score(self.ruler.commit(commit), rows, self.deadline)

    def _score_or_reject(self, commit: str, rows: list[Row], gate: Gate) -> Scored:
        try:
            return self._score(commit, rows)
        except ScoringFailed as error:
            # What the code printed on B may quote B's rows, so it is kept nowhere.
            detail = str(error) if gate == "run_failed" else "scoring B did not finish"
            raise Rejected("time_cap" if isinstance(error, OutOfTime) else gate, detail) from None

    def _score_gold(self, commit: str) -> tuple[Scored | None, str]:
        """C decides nothing, even by failing."""
        try:
            return (self._score(commit, self.ruler.splits.c) if self.ruler.splits.c else None), ""
        except ScoringFailed:
            return None, "scoring C did not finish"

    def _report(self, commit: str) -> Path:
        return self.folder / f"report_{commit}.md"

    def _keep_report(self, commit: str, a: Scored) -> None:
        self._report(commit).write_text(scratch.report(self.ruler.splits.a, a), encoding="utf-8")


def _scores(*splits: Scored | None) -> Scores:
    return Scores(*(scored.measure.score if scored else None for scored in splits))


def _guardrails(a: Scored, *others: Scored | None) -> dict[str, Scores]:
    return {name: Scores(*(s.guardrails[name] if s else None for s in (a, *others))) for name in a.guardrails}
