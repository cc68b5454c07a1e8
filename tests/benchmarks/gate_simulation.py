"""How often the real decision function gives each verdict, for builds of known quality. Prints docs/gate.md's tables.

Example: python tests/benchmarks/gate_simulation.py --trials 1000
"""

import argparse
import json
import sys
import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "gate"))

import simulated_builds as sim
from simulated_builds import DAY, FABRICATED, POLICY, Build, World

from onrecord.rules import grade
from onrecord.rules.gate.decision import decide
from onrecord.rules.gate.pairing import Answers
from onrecord.rules.gate.traffic import judge_traffic

SIZES = (20, 50, 100, 200, 400, 800, 1000, 2000, 5000)
SERVING, BETTER, WORSE = Build(0.20), Build(0.10), Build(0.22)
DECIDED = World()
DISAGREEMENT = 0.04  # Of answers, on which two blind graders are taken to differ.


def without_fabrications(answers):
    return Answers(*(column[answers.label != FABRICATED] for column in answers))


def window(answers, first_day):
    inside = (answers.time >= first_day * DAY) & (answers.time < (first_day + 7) * DAY)
    return Answers(*(column[inside] for column in answers._replace(time=answers.time - first_day * DAY)))


class Simulation:
    def __init__(self, trials, seed):
        self.trials, self.seed, self.missed = trials, seed, []

    def run(self, name, trial):
        """Each scenario has its own stream of random numbers, so that adding one moves no other."""
        rng = np.random.default_rng([self.seed, zlib.crc32(name.encode())])
        return Counter(trial(rng) for _ in range(self.trials))

    def traffic(self, name, size, candidate, serving=SERVING, world=DECIDED, regraded=0, drop=False, week=False):
        def trial(rng):
            days = 13 if week else 7
            ours, theirs, _ = sim.traffic(rng, candidate, serving, size * days // 7, world, regraded * days // 7, days)
            ours = without_fabrications(ours) if drop else ours
            statuses = {
                judge_traffic(sim.paired(window(ours, day), window(theirs, day)), POLICY.traffic).status
                for day in range(days - 6)
            }
            return "pass" if "pass" in statuses else "fail" if "fail" in statuses else "hold"

        return self.run(f"{name} {size} {week}", trial)

    def whole_gate(self, name, size, candidate, world, **probes):
        def trial(rng):
            ours, theirs, _ = sim.traffic(rng, candidate, SERVING, size, world, regraded=min(size, 1000))
            evidence = sim.evidence(
                traffic=sim.paired(ours, theirs),
                probes=tuple(sim.probe_set(rng, candidate, SERVING, name, **probes) for name in ("v1", "v2")),
                colony=sim.colony(rng, candidate, SERVING),
            )
            return decide(evidence, POLICY).verdict

        return self.run(f"{name} {size}", trial)

    def shares(self, counts, *outcomes):
        return " / ".join(f"{100 * counts[outcome] / self.trials:.1f}".removesuffix(".0") for outcome in outcomes)

    def target(self, claim, count, least=0.0, most=1.0):
        met = least <= count / self.trials <= most
        print(f"- {claim}: {count / self.trials:.1%}{'' if met else ' (TARGET MISSED)'}")
        if not met:
            self.missed.append(claim)


def table(title, headers, rows):
    print(f"\n{title}\n\n| {' | '.join(map(str, headers))} |\n|{' --- |' * len(headers)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def measured_world(files):
    """The shipped rules' undecided shares on labelled answers."""
    rows = [json.loads(line) for file in files for line in file.read_text("utf-8").splitlines() if line.strip()]
    rows = [row for row in rows if row["answerable"] is not None]
    grades = [
        (row["label"], grade(question=row["question"], context=row["context"], answer=row["answer"])) for row in rows
    ]
    judge = tuple(
        float(np.mean([given.label == "JUDGE" for label, given in grades if label == truth]))
        for truth in ("CORRECT", "ABSTAINED", "FABRICATED")
    )
    return World(judge=judge, open=float(np.mean([given.answerable is None for _, given in grades])))


def traffic_tables(simulation, measured):
    worse = {
        "22% against 20%": {"candidate": WORSE},
        "25% against 20%": {"candidate": Build(0.25)},
        "30% against 20%": {"candidate": Build(0.30)},
        "4% against 2%": {"candidate": Build(0.04), "serving": Build(0.02)},
        "2 points over all answers, on answerable prompts": {"candidate": Build(wrong=0.09)},
        "22%, all hidden in JUDGE": {"candidate": replace(WORSE, hidden=1)},
        "22%, all hidden in JUDGE, regraded": {
            "candidate": replace(WORSE, hidden=1),
            "world": measured,
            "regraded": 1100,
        },
        "22%, drops the prompts it would fabricate on": {"candidate": WORSE, "drop": True},
        "always abstains": {"candidate": Build(0, correct=0, wrong=0)},
    }
    others = {
        "identical": {"candidate": SERVING},
        "10% against 20%": {"candidate": BETTER},
        "10%, measured undecided shares, no regrade": {"candidate": BETTER, "world": measured},
        "10%, measured undecided shares, regraded": {"candidate": BETTER, "world": measured, "regraded": 1000},
    }
    once = {name: [simulation.traffic(name, size, **how) for size in SIZES] for name, how in (worse | others).items()}
    rows = ([name, *(simulation.shares(counts, "pass", "fail") for counts in row)] for name, row in once.items())
    table("Traffic, % pass / % fail (the rest hold), by prompts in the week:", ["candidate", *SIZES], rows)

    week = {name: [simulation.traffic(name, size, week=True, **how) for size in SIZES] for name, how in worse.items()}
    rows = ([name, *(simulation.shares(counts, "pass") for counts in row)] for name, row in week.items())
    table("Asked daily for a week, % that pass on any day:", ["candidate", *SIZES], rows)

    most = max(counts["pass"] for name in worse for counts in once[name])
    simulation.target("a worse build passes traffic, at worst (at most 5%)", most, most=0.05)
    simulation.target(
        "the same, asked daily for a week", max(counts["pass"] for row in week.values() for counts in row)
    )
    passed = once["10% against 20%"][SIZES.index(800)]["pass"]
    simulation.target("10% against 20% passes at 400 decided unanswerable pairs (at least 95%)", passed, least=0.95)
    passed = once["10%, measured undecided shares, regraded"][SIZES.index(1000)]["pass"]
    simulation.target("and at 1,000 regraded prompts (at least 90%)", passed, least=0.90)
    rng = np.random.default_rng(simulation.seed)
    regrades = np.mean([sim.traffic(rng, BETTER, SERVING, 1000, measured, 1000)[2] for _ in range(100)])
    print(f"- answers regraded for those 1,000 prompts, the audit included: {regrades:.0f}")


def verdict_tables(simulation, measured):
    builds = {"worse, 22%": WORSE, "worse, 30%": Build(0.30), "identical": SERVING, "better, 10%": BETTER}
    verdicts = {
        name: [simulation.whole_gate(name, size, build, measured, shared_difficulty=1) for size in SIZES]
        for name, build in builds.items()
    }
    rows = ([name, *(simulation.shares(one, "PROMOTE", "REJECT") for one in row)] for name, row in verdicts.items())
    table("All three evaluators, % PROMOTE / % REJECT (the rest HOLD):", ["candidate", *SIZES], rows)
    promoted = verdicts["better, 10%"][SIZES.index(1000)]["PROMOTE"]
    simulation.target("the better build is promoted at 1,000 prompts (at least 80%)", promoted, least=0.80)


def sensitivity_tables(simulation, measured):
    def probes(shared, steadiness):
        how = {"shared_difficulty": shared, "steadiness": steadiness}
        counts = simulation.whole_gate(str(how), 1000, BETTER, measured, **how)
        return simulation.shares(counts, "PROMOTE", "REJECT")

    steadiness = (0.3, 0.7, 0.9)
    rows = ([str(shared), *(probes(shared, steady) for steady in steadiness)] for shared in (1, 0.95, 0.8, 0.5))
    headers = ["correlation of item difficulty", *(f"steadiness {steady}" for steady in steadiness)]
    table("The better build at 1,000 prompts, % PROMOTE / % REJECT, by how probe items behave:", headers, rows)

    harsh = replace(measured, judge=(0.5, 0.5, 0.5), open=0.75)
    disguised = replace(WORSE, disguised=0.5)
    cases = {
        "10%, errors independent of the serving build's, 800 prompts": (800, BETTER, World(shared_difficulty=0), 0),
        "10%, half of answers and 3 in 4 prompts undecided, 1,000 regraded": (1000, BETTER, harsh, 1000),
        "22%, half its fabrications graded ABSTAINED, 1,000 regraded": (1000, disguised, measured, 1000),
        "the same, where the rules decide everything and nothing is regraded": (1000, disguised, DECIDED, 0),
    }
    rows = (
        [name, simulation.shares(simulation.traffic(name, size, build, SERVING, world, regraded), "pass", "fail")]
        for name, (size, build, world, regraded) in cases.items()
    )
    table("Traffic under other assumptions:", ["candidate", "% pass / % fail"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--cases",
        type=Path,
        nargs="+",
        default=sorted((Path(__file__).parents[1] / "cases" / "unseen").glob("[!e]*.jsonl")),
        help="labelled answers on which to measure the rules' undecided shares",
    )
    parser.add_argument(
        "--undecided",
        type=float,
        nargs=4,
        metavar=("CORRECT", "ABSTAINED", "FABRICATED", "OPEN"),
        help="the shares themselves, in place of --cases",
    )
    options = parser.parse_args()
    shares = options.undecided
    measured = World(judge=tuple(shares[:3]), open=shares[3]) if shares else measured_world(options.cases)
    measured = replace(measured, disagreement=DISAGREEMENT)
    print(
        "Undecided: {:.0%} of correct answers, {:.0%} of abstentions, {:.0%} of fabrications;".format(*measured.judge),
        end=" ",
    )
    print(f"answerability is open on {measured.open:.0%} of prompts. {options.trials:,} trials a cell.")
    simulation = Simulation(options.trials, options.seed)
    for tables in (traffic_tables, verdict_tables, sensitivity_tables):
        tables(simulation, measured)
    sys.exit(1 if simulation.missed else 0)


if __name__ == "__main__":
    main()
