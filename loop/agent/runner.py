"""The outer loop. It owns every cap, every git operation and every decision; the agent owns none."""

import shlex
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from ...rules.errors import BadInput
from .exposure import remember_secrets
from .folders import remove
from .held_out import HeldOut
from .iteration import Iterations
from .ledger import Baseline, Finish, Interruption, Iteration, Ledger, Start, Stop
from .outcome import Outcome, publish
from .project import Project
from .rails import reason_to_stop
from .repository import GitError
from .ruler import LoopRuler, OutOfTime
from .runs import Run, held_run, loop_folder
from .sandbox import Sandbox
from .scratch import take_back

Say = Callable[[str], None]


def run_loop(config: Path, home: Path, say: Say, *, fresh: bool = False, push: bool = False) -> Outcome:
    """Run the loop, or resume its interrupted run. `say` gets progress, which holds no score."""
    project = Project(config)
    remote = _remote(project, push)
    with held_run(home, project) as run:
        if run.ledger.lines and fresh:
            _finish(run.ledger, "abandoned", "a fresh run was asked for", run.ledger.seconds)
            say(f"The interrupted run is closed; its ledger is {publish(run, loop_folder(home)).ledger}.")
            return run_loop(config, home, say, fresh=fresh, push=push)
        if run.ledger.lines:
            project = Project(config, run.ledger.start.base)
            say(f"Resuming {run.name} at iteration {len(run.ledger.every(Iteration)) + 1}.")
        if not run.ledger.every(Finish):
            _sit(run, project, home, say)
        outcome = publish(run, loop_folder(home))
    if remote and outcome.stopped != "ruler_changed" and len(run.ledger.commits) > 1:
        try:
            project.repository.push(remote, outcome.branch)
        except GitError as error:
            return outcome.after_push(None, str(error))
        return outcome.after_push(remote, None)
    return outcome


def _sit(run: Run, project: Project, home: Path, say: Say) -> None:
    """One sitting: from the start or the last interruption, to the finish or the next."""
    ledger, config = run.ledger, project.config
    began = time.monotonic() - ledger.seconds

    def seconds() -> float:
        return time.monotonic() - began

    hashes = project.hashes()
    if ledger.lines and (changed := [name for name, then in ledger.start.hashes.items() if hashes.get(name) != then]):
        _finish(ledger, "ruler_changed", f"{', '.join(changed)} changed while the run was interrupted", seconds())
        return
    _require_agent(project)
    sandbox, held_out = Sandbox(project, home), HeldOut(home)
    work = run.folder / "work"
    for tree in work.glob("*/tree"):  # What a killed sitting left.
        take_back(tree / project.scratch, run.folder / "scratch")
    remove(work)
    work.mkdir(exist_ok=True)
    ruler = LoopRuler(project, sandbox, held_out, work)
    held_out.refuse_file(project.prompt)
    for path in project.tracked:
        if path in project.radius:
            held_out.refuse_file(ruler.base / path, path)
    remember_secrets(project, home)
    deadline = began + config.max_minutes * 60
    iterations = Iterations(project, sandbox, ruler, held_out, ledger, run.folder, work, deadline, seconds)
    try:
        if not ledger.lines:
            _start(run, iterations, hashes, say)
        elif not ledger.every(Baseline) and not reason_to_stop(ledger, config, seconds()):
            ledger.append(iterations.baseline(), seconds())
        _advance_branch(project, ledger)
        while not (stop := reason_to_stop(ledger, config, seconds())):
            if detail := iterations.changed_ruler():
                stop = "ruler_changed", detail
                break
            line = iterations.iterate()
            ledger.append(line, seconds())
            _advance_branch(project, ledger)
            say(f"Iteration {line.iteration}: {'accepted' if line.accepted else f'rejected ({line.gate})'}.")
    except BaseException:
        if ledger.lines:
            # Read again, since the interruption may have come in the middle of an append.
            Ledger(ledger.path).append(Interruption(), seconds())
            say("The run is interrupted; the same command resumes it.")
        raise
    _finish(ledger, *stop, seconds())


def _start(run: Run, iterations: Iterations, hashes: dict[str, str], say: Say) -> None:
    """Nothing is recorded, and no branch is made, for a project whose baseline cannot be scored."""
    project, splits = iterations.project, iterations.ruler.splits
    config = project.config
    if project.repository.is_modified():
        say("The checkout has uncommitted changes. They stay as they are; the run starts from the last commit.")
    if not config.sandbox:
        say("The sandbox is off: nothing is hidden from the agent.")
    say(f"Scoring the baseline on {len(splits.a)} rows of A, {len(splits.b)} of B and {len(splits.c)} of C.")
    try:
        baseline: list[Baseline] = [iterations.baseline()]
    except OutOfTime:
        baseline = []
    start = Start(
        run=run.name,
        config=str(project.path),
        branch=run.branch,
        base=project.base,
        sandbox=config.sandbox,
        metric=config.metric if isinstance(config.metric, str) else shlex.join(config.metric),
        seed=config.seed,
        rows={"a": len(splits.a), "b": len(splits.b), "c": len(splits.c), "gold_in_pool": splits.gold_in_pool},
        hashes=hashes,
    )
    for line in (start, *baseline):
        run.ledger.append(line, iterations.seconds())


def _advance_branch(project: Project, ledger: Ledger) -> None:
    """The ledger is written first, so after a crash the branch may be one commit behind it."""
    branch, commits = ledger.start.branch, ledger.commits
    at = project.repository.commit_of(f"refs/heads/{branch}")
    if at is not None and at not in commits:
        raise GitError(f"{branch} has a commit that the loop did not make; move it back, or use --fresh")
    if at != commits[-1]:
        if project.repository.is_checked_out(branch):
            raise GitError(f"{branch} is checked out, and moving it would disturb that checkout; switch away from it")
        project.repository.move_branch(branch, commits[-1], at)


def _finish(ledger: Ledger, stopped: Stop, detail: str, seconds: float) -> None:
    if not ledger.every(Finish):
        alarm = any(line.alarm for line in ledger.every(Iteration))
        ledger.append(Finish(stopped=stopped, detail=detail, alarm=alarm), seconds)


def _require_agent(project: Project) -> None:
    program = project.config.agent[0]
    if not shutil.which(project.locate(program) if "/" in program else program):
        raise BadInput(f"{project.path}: the agent `{program}` is not installed, or not executable")


def _remote(project: Project, asked: bool) -> str | None:
    setting = project.config.push
    remote = setting if isinstance(setting, str) else "origin" if setting or asked else None
    if remote and remote not in project.repository.remotes():
        raise BadInput(f"a push is asked for, but the repository has no remote `{remote}`")
    return remote
