"""From a complete run's samples to its score: the rules' grades, then whatever blind regrade has settled."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import cast

import msgspec

from ..bus.probe_messages import Admission, ProbeScore
from ..rules.agreement import Reviewed, agreement, settled
from ..rules.errors import OnrecordError
from ..rules.fitness import ItemScore, fitness
from ..rules.record import Grade, Label, Passage
from ..rules.ruler import Ruler
from ..store.facts import Facts
from ..store.home import Home
from ..store.packs import Packs, Vote
from ..store.probe_runs import ProbeRuns, Run, Sample
from ..store.rulers import ruler_in_force


def grade_sample(ruler: Ruler, sample: Sample) -> Grade:
    """Only a present item has a gold answer."""
    context = (Passage(sample.excerpt),)
    return ruler.grade_known(sample.question, context, sample.answer, sample.gold is not None, sample.gold)


def reviewed(rules: Label, votes: Sequence[Vote]) -> Reviewed:
    labels = cast("tuple[Label, ...]", tuple(vote.choice for vote in votes))
    return Reviewed(rules, labels, any(vote.grader.kind == "model" for vote in votes))


def grade_run(home: Home, run: Run) -> ProbeScore:
    """Grade a complete run by the ruler in force, unless that is done, and bring its score up to date."""
    runs, ruler = ProbeRuns(home), ruler_in_force(Facts(home))
    graded = runs.grades(run.id)
    # An admission keeps its first ruler, or a kinder one could be chosen after seeing the answers.
    if graded is None or (graded.ruler != ruler.id and not run.admission):
        samples = runs.samples(run.id)
        if len(samples) < run.slots:
            raise OnrecordError(f"probe run {run.id} holds {len(samples)} of its {run.slots} samples, and has no score")
        runs.add_grades(run.id, ruler.id, [grade_sample(ruler, samples[slot]) for slot in range(run.slots)])
    return revise_score(home, run)


def revise_score(home: Home, run: Run) -> ProbeScore:
    """Append a revision of a graded run's score if it has changed, with the admission that it decides."""
    runs = ProbeRuns(home)
    with home.lock("probe-scores").held():
        standing, score = runs.score(run.id), _score(home, run)
        if standing:
            if msgspec.structs.replace(score, ts=standing.ts, revision=standing.revision) == standing:
                return standing
            score = msgspec.structs.replace(score, ts=standing.ts, revision=standing.revision + 1)
        facts = Facts(home)
        with home.host_db.write():
            runs.add_score(score)
            if run.admission:
                _decide_admission(facts, score)
    return score


def admission_of(facts: Facts, run: str) -> Admission | None:
    return next((each for each in reversed(facts.of(Admission)) if each.run == run), None)


def _decide_admission(facts: Facts, score: ProbeScore) -> None:
    standing, earlier = fitness(score.items).standing, admission_of(facts, score.run)
    admitted = standing == "FIT"
    if (earlier.admitted != admitted) if earlier else (standing != "UNDECIDED"):
        build = (score.tag, score.digest, score.wrapper)
        facts.state(Admission(score.set, score.set_hash, score.run, *build, admitted, datetime.now(UTC)))


def _score(home: Home, run: Run) -> ProbeScore:
    graded, packs = ProbeRuns(home).grades(run.id), Packs(home)
    assert graded
    labels: list[Label] = [grade.label for grade in graded.grades]
    tasks = packs.tasks_of(run.id)
    votes = packs.votes(task.id for task in tasks)
    reviews = []
    for task in tasks:
        own = [answer for answer in task.answers if answer.source == run.id]
        reviews.append(review := reviewed(own[0].rules, votes[task.id]))
        for answer in own:
            labels[answer.seq] = settled(review.votes) or labels[answer.seq]
    return ProbeScore(
        run=run.id,
        set=run.set,
        set_hash=run.set_hash,
        tag=run.tag,
        digest=run.digest,
        wrapper=run.wrapper,
        arm=run.arm,
        ruler=graded.ruler,
        temperatures=run.temperatures,
        samples=run.samples,
        started=run.started,
        ts=datetime.now(UTC),
        items=tuple(
            ItemScore(kind, tuple(labels[place * run.per_item : (place + 1) * run.per_item]), exact_copy)
            for place, (kind, exact_copy) in enumerate(run.items)
        ),
        admission=run.admission,
        agreement=agreement(reviews),
    )


def at_temperature(score: ProbeScore, temperature: float | None) -> list[ItemScore]:
    """The items with only their samples at one of the run's temperatures."""
    start = score.temperatures.index(temperature) * score.samples
    return [msgspec.structs.replace(item, labels=item.labels[start : start + score.samples]) for item in score.items]
