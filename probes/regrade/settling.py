"""Turn votes into results: regrades beside the rules' grades, and revisions of probe scores."""

from collections.abc import Iterable
from typing import cast

from ...rules.agreement import settled
from ...rules.record import Label
from ...store.grades import Grades
from ...store.home import Home
from ...store.packs import Packs
from ...store.probe_runs import ProbeRuns
from ..scoring import revise_score


def settle(home: Home, pack: str, task_ids: Iterable[str] | None = None) -> None:
    """Put into the outboxes what the votes on a pack, or on some of its tasks, have decided. Safe to repeat."""
    packs, runs = Packs(home), ProbeRuns(home)
    with home.lock("settle").held():
        tasks = packs.tasks(pack) if task_ids is None else packs.tasks_named(pack, task_ids)
        votes = packs.votes(task.id for task in tasks)
        answers = [answer for task in tasks if len(votes[task.id]) >= 2 for answer in task.answers]
        traffic = sorted({(answer.source, answer.seq) for answer in answers if answer.origin == "traffic"})
        Grades(home).regrade([result for ledger, seq in traffic if (result := _result(packs, ledger, seq))])
        for run in sorted({answer.source for answer in answers if answer.origin != "traffic"}):
            revise_score(home, runs.named(run))


def _result(packs: Packs, ledger: str, seq: int) -> tuple[str, int, Label, bool | None] | None:
    """An answer has a result once two graders have judged all that was asked of it, even if they disagree."""
    tasks = {asks: task for (_, asks), task in packs.packed(ledger, seq, seq).items()}
    votes = packs.votes(tasks.values())
    if any(len(votes[task]) < 2 for task in tasks.values()):
        return None
    final = {asks: settled([vote.choice for vote in votes[task]]) for asks, task in tasks.items()}
    answerable = final.get("answerable")
    return (
        ledger,
        seq,
        cast("Label", final.get("label") or "JUDGE"),
        None if answerable is None else answerable == "yes",
    )
