"""How a regrade went: who voted, how far they agreed, and how often the audit overturned the rules."""

from collections import defaultdict

import msgspec

from ...rules.agreement import Agreement, Reviewed, agreement, kappa, settled
from ...store.facts import Facts
from ...store.home import Home
from ...store.packs import Grader, Origin, Pack, Packs
from ..scoring import reviewed
from .ballot import blind_item, find_pack


class Progress(msgspec.Struct, frozen=True):
    """A pack's items: those short of two votes, those that wait for a third grader, and those settled."""

    pack: Pack
    unlabelled: int
    disputed: int
    settled: int
    graders: tuple[tuple[Grader, int], ...]

    @property
    def finished(self) -> bool:
        """Two graders have been through it; a third is welcome but not waited for."""
        return not self.unlabelled


class BuildReport(msgspec.Struct, frozen=True):
    """`origin` is `traffic`, or the arm of probe runs."""

    build: str
    origin: Origin
    agreement: Agreement


class Answerability(msgspec.Struct, frozen=True):
    compared: int
    agreed: int
    kappa: float | None


class Report(msgspec.Struct, frozen=True):
    packs: tuple[Progress, ...]
    labels: Agreement
    answerability: Answerability
    builds: tuple[BuildReport, ...]


def report(home: Home, pack: str | None = None) -> Report:
    """The report on one pack, or on all of this host's. Equal answers to a prompt count once."""
    packs, pins = Packs(home), Facts(home).pins()
    progress, labels, answerable = [], [], []
    by_build: dict[tuple[str, Origin], list[Reviewed]] = defaultdict(list)
    for each in [find_pack(home, pack)] if pack else packs.all():
        tasks = packs.tasks(each.id)
        votes = packs.votes(task.id for task in tasks)
        unlabelled = disputed = agreed = 0
        for task in tasks:
            choices = [vote.choice for vote in votes[task.id]]
            if len(choices) < 2:
                unlabelled += blind_item(home, task) is not None
                continue
            agreed += settled(choices) is not None
            disputed += settled(choices) is None
            if task.asks == "answerable":
                answerable.append((choices[0], choices[1]))
                continue
            labels.append(reviewed(task.answers[0].rules, votes[task.id]))
            own: dict[tuple[str, Origin], Reviewed] = {
                (pins.build(answer.tag, answer.digest, answer.wrapper, home.host, answer.ts_ms).name, answer.origin): (
                    reviewed(answer.rules, votes[task.id])
                )
                for answer in task.answers
            }
            for build, review in own.items():
                by_build[build].append(review)
        progress.append(Progress(each, unlabelled, disputed, agreed, tuple(packs.graders(each.id).items())))
    return Report(
        tuple(progress),
        agreement(labels),
        Answerability(len(answerable), sum(first == second for first, second in answerable), kappa(answerable)),
        tuple(BuildReport(*build, agreement(reviews)) for build, reviews in sorted(by_build.items())),
    )
