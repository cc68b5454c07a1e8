"""The ruler alone: the checkout as it stands against a commit, with no agent and no record."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from .changes import changes, snapshot
from .exposure import hidden_paths, lent_paths
from .folders import throwaway
from .held_out import HeldOut
from .ledger import Gate, Scores
from .project import Project
from .ruler import Export, LoopRuler, ScoringFailed, regresses
from .runs import loop_folder
from .sandbox import Sandbox


class Check(msgspec.Struct, frozen=True, omit_defaults=True):
    """It holds no number unless scores were asked for, so it can be shown to an agent."""

    accepted: bool
    gate: Gate
    reason: str
    against: Scores | None = None
    checkout: Scores | None = None


def check(config: Path, home: Path, against: str = "HEAD", *, with_scores: bool = False) -> Check:
    project = Project(config, against)
    sandbox, held_out = Sandbox(project, home), HeldOut(home)
    deadline = time.monotonic() + project.config.max_minutes * 60
    with throwaway(loop_folder(home)) as work:
        ruler = LoopRuler(project, sandbox, held_out, work)
        _copy_checkout(project, home, tree := work / "checkout")
        if regions := ruler.changed_regions(tree):
            return Check(False, "frozen_region", f"a frozen region changed: {', '.join(regions)}")
        for path, entry in changes(snapshot(ruler.base), snapshot(tree)).items():
            if entry and entry.kind == "file" and path in project.radius and held_out.fault_in_edit(tree / path):
                return Check(False, "probe_leak", f"{path} holds an item of a held-out probe set, or is not text")

        def scores(export: Export) -> Scores:
            splits, c = ruler.splits, None
            a, b = (ruler.score(export, rows, deadline).measure.score for rows in (splits.a, splits.b))
            if with_scores and splits.c:
                with suppress(ScoringFailed):
                    c = ruler.score(export, splits.c, deadline).measure.score
            return Scores(a, b, c)

        try:
            before = scores(ruler.copy(ruler.base))
        except ScoringFailed as error:
            raise ScoringFailed(f"{against} cannot be scored: {error}") from None
        try:
            after = scores(ruler.copy(tree))
        except ScoringFailed as error:
            return Check(False, "run_failed", str(error) if with_scores else "the run failed; --scores shows why")
    shown = (before, after) if with_scores else (None, None)
    if after.b is None or before.b is None or regresses(after.b, before.b):
        return Check(False, "b_regression", "the hidden validation split regressed", *shown)
    return Check(True, "accepted", "the hidden validation split did not regress", *shown)


def _copy_checkout(project: Project, home: Path, tree: Path) -> None:
    """Copy what `git add --all` would commit, less what the sandbox hides or lends."""
    repository = project.repository
    left_out = {path for path in (*hidden_paths(project, home), *lent_paths(project)) if project.root in path.parents}
    tree.mkdir()
    untracked = [
        name
        for name in repository.untracked_files()
        if left_out.isdisjoint((project.root / name, *(project.root / name).parents))
    ]
    for name in {*repository.staged_files(), *untracked}:
        if (source := project.root / name).is_symlink() or source.is_file():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, tree / name, follow_symlinks=False)
