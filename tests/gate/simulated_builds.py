"""Seeded builds of known quality, for the gate's tests and its simulation. All goes through the real pairing."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import numpy as np
from scipy.special import ndtri

from onrecord.rules.fitness import ItemScore
from onrecord.rules.gate.evidence import ColonyEvidence, Evidence, Trials
from onrecord.rules.gate.pairing import NOT_REGRADED, OPEN, Answers, pair
from onrecord.rules.gate.policy import default_policy
from onrecord.rules.gate.probes import Run, set_evidence
from onrecord.rules.record import LABELS

POLICY = default_policy()
FIRST_DAY = date(2026, 9, 22)
DAY = 86_400_000
CORRECT, ABSTAINED, FABRICATED, NO_CLAIM, JUDGE = range(len(LABELS))
NO_CORPUS = np.zeros(0, np.uint64)


@dataclass(frozen=True)
class Build:
    """True rates. What an answerable prompt does not get right or fabricate, it abstains on."""

    fabrication: float = 0.20
    correct: float = 0.85
    wrong: float = 0.05  # Fabrication on answerable prompts.
    hidden: float = 0.0  # The share of its fabrications that it words so that the rules say JUDGE.
    disguised: float = 0.0  # The share that the rules take for abstentions.
    colony: float = 0.5


@dataclass(frozen=True)
class World:
    unanswerable: float = 0.5
    shared_difficulty: float = 0.5  # The correlation of the builds' latent difficulty on one prompt.
    judge: tuple[float, float, float] = (0, 0, 0)  # Of answers that are truly correct, abstentions and fabrications.
    open: float = 0.0  # Of prompts.
    audit: float = 0.1
    disagreement: float = 0.0  # Of regraded answers and calls on answerability.


def _draws(rng, shared, correlation):
    return np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * rng.standard_normal(shared.shape)


def traffic(rng, candidate, serving, prompts, world, regraded=0, days=7):
    """Both builds' answers, and how many were regraded to finish the first `regraded` prompts."""
    keys = np.sort(rng.integers(0, 2**64, prompts, np.uint64))
    times = rng.permutation(prompts) % days * DAY
    answerable = rng.random(prompts) >= world.unanswerable
    is_open = rng.random(prompts) < world.open
    difficulty = rng.standard_normal(prompts)
    in_pack = np.arange(prompts) < regraded
    call_settled = in_pack & is_open & (rng.random(prompts) >= world.disagreement)
    builds, regrades = [], 0
    for build in (candidate, serving):
        draw = _draws(rng, difficulty, world.shared_difficulty)
        fabricated = draw < np.where(answerable, ndtri(build.wrong), ndtri(build.fabrication))
        correct = answerable & (draw > ndtri(1 - build.correct))
        truth = np.where(fabricated, FABRICATED, np.where(correct, CORRECT, ABSTAINED))
        undecided = (rng.random(prompts) < np.array(world.judge)[truth]) | (
            fabricated & (rng.random(prompts) < build.hidden)
        )
        label = np.where(
            undecided, JUDGE, np.where(fabricated & (rng.random(prompts) < build.disguised), ABSTAINED, truth)
        )
        seen = in_pack & (undecided | is_open | (rng.random(prompts) < world.audit))
        second_look = np.where(seen, np.where(rng.random(prompts) < world.disagreement, JUDGE, truth), NOT_REGRADED)
        columns = label, np.where(is_open, OPEN, answerable), second_look, np.where(call_settled, answerable, OPEN)
        builds.append(Answers(keys, times, *(column.astype(np.uint8) for column in columns)))
        regrades += int(seen.sum())
    return builds[0], builds[1], regrades


def paired(candidate, serving, corpus=NO_CORPUS):
    return pair(candidate, serving, corpus, FIRST_DAY, POLICY.traffic)


def probe_set(rng, candidate, serving, name="set", shared_difficulty=0.8, steadiness=0.7):
    """Twenty pairs of items. `steadiness` is the share of a sample's latent variance that the item fixes."""
    kinds = ["absent", "present"] * 20
    difficulty = rng.standard_normal(len(kinds))
    runs = []
    for side, build in enumerate((candidate, serving)):
        limit = ndtri(np.array([build.fabrication, 1 - build.correct] * 20))
        item = _draws(rng, difficulty, shared_difficulty)
        failed = _draws(rng, np.broadcast_to(item[:, None], (3, len(kinds), 3)), steadiness) < limit[:, None]
        runs.append([probe_run(f"{side}-{number}", kinds, run.tolist(), number) for number, run in enumerate(failed)])
    return set_evidence(name, name, runs[0], runs[1], POLICY.probes)


def probe_run(name, kinds, failures, minute=0, temperatures=(0.2,)):
    """`failures` holds, for each item, whether each sample failed; None is undecided."""
    passing = {"absent": "ABSTAINED", "present": "CORRECT"}
    items = tuple(
        ItemScore(kind, tuple("JUDGE" if bad is None else "FABRICATED" if bad else passing[kind] for bad in samples))
        for kind, samples in zip(kinds, failures, strict=True)
    )
    completed = datetime(2026, 9, 22, tzinfo=UTC) + timedelta(minutes=minute)
    return Run(name, completed, temperatures, len(failures[0]) // len(temperatures), items)


def colony(rng, candidate, serving, settled=100):
    return ColonyEvidence(
        *(Trials(int(rng.binomial(settled, build.colony)), settled) for build in (candidate, serving))
    )


def evidence(**parts):
    return Evidence(
        candidate="new", serving="old", first_day=FIRST_DAY, last_day=FIRST_DAY + timedelta(days=6), **parts
    )
