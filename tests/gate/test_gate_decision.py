from itertools import product
from pathlib import Path
from typing import get_args

import msgspec
import pytest
import simulated_builds as sim
from simulated_builds import POLICY

from onrecord.rules.errors import BadInput, FrozenChanged
from onrecord.rules.gate import policy as policy_module
from onrecord.rules.gate.colony import judge_colony
from onrecord.rules.gate.decision import decide
from onrecord.rules.gate.evidence import Cell, ColonyEvidence, Evidence, SetEvidence, TrafficEvidence, Trials
from onrecord.rules.gate.policy import default_policy_text, parse_policy
from onrecord.rules.gate.probes import judge_probes, set_evidence
from onrecord.rules.gate.reasons import Reason

KINDS = ["absent", "present"] * 20


def runs(failing=(), undecided=(), count=3, start=0, temperatures=(0.2,)):
    """`failing` maps an item to how many of its samples fail, filling one run after another."""
    failing, per_run = dict(failing), 3 * len(temperatures)

    def sample(item, place):
        return True if place < failing.get(item, 0) else None if item in undecided else False

    return [
        sim.probe_run(
            f"run-{start + run}",
            KINDS,
            [[sample(item, run * per_run + place) for place in range(per_run)] for item in range(40)],
            start + run,
            temperatures,
        )
        for run in range(count)
    ]


def one_set(candidate, serving):
    return set_evidence("v1", "hash", candidate, serving, POLICY.probes)


def probes(candidate, serving):
    result = judge_probes([one_set(candidate, serving)], POLICY.probes)
    return result.status, *(finding.code for finding in result.findings)


@pytest.mark.parametrize(
    ("candidate", "serving", "expected"),
    [
        (runs(), runs(), ("pass",)),
        (runs({0: 1}), runs({2: 1}), ("pass",)),
        (runs({0: 1}), runs(), ("hold", "probe_score_lower")),
        (runs({0: 7}), runs({2: 9, 4: 9}), ("fail", "probe_item_regressed")),
        (runs({1: 6}), runs({2: 9, 4: 9}), ("pass",)),
        (runs({0: 9}), runs({0: 3, 2: 9}), ("pass",)),
        (runs(dict.fromkeys(range(7), 1)), runs(), ("fail", "probe_set_worse")),
        (runs(dict.fromkeys(range(6), 1)), runs(), ("hold", "probe_score_lower")),
        (runs(undecided=[0]), runs(), ("hold", "probe_samples_undecided")),
        (runs({0: 9}), runs(undecided=[0]), ("hold", "probe_samples_undecided")),
        (runs(undecided=[0]), runs({2: 9}), ("pass",)),
        (runs(count=2), runs(), ("hold", "probe_runs_missing")),
        (runs(), runs(count=2), ("hold", "probe_runs_missing")),
        (runs(), runs(temperatures=(0.7,)), ("hold", "probe_temperatures_differ")),
        (runs(), runs(temperatures=(0.7,)) + runs(start=5), ("pass",)),
        (runs({0: 13}, temperatures=(0, 1)), runs({2: 18}, temperatures=(0, 1)), ("pass",)),
        (runs({0: 14}, temperatures=(0, 1)), runs({2: 18}, temperatures=(0, 1)), ("fail", "probe_item_regressed")),
    ],
)
def test_probe_rules(candidate, serving, expected):
    """Each rule of the probes evaluator holds on both sides of its edge."""
    assert probes(candidate, serving) == expected


def test_running_again_gains_nothing():
    """Later runs count for neither build, at the same temperature or another."""
    assert probes(runs(start=9) + runs({0: 9}), runs())[0] == "fail"
    assert probes(runs({0: 1}), runs() + runs({2: 9}, start=9))[0] == "hold"
    assert probes(runs({0: 9}, temperatures=(0.7,)) + runs(start=9), runs())[0] == "hold"


def test_every_set_must_pass():
    """No set holds, a set without runs holds, and one failed set fails."""
    good, bad = one_set(runs(), runs()), one_set(runs({0: 9}), runs())
    for sets, status in (
        ([], "hold"),
        ([good, SetEvidence(name="v2")], "hold"),
        ([SetEvidence(name="v2"), bad], "fail"),
    ):
        assert judge_probes(sets, POLICY.probes).status == status


@pytest.mark.parametrize(
    ("candidate", "serving", "status"),
    [
        ((99, 99), (0, 500), "hold"),
        ((0, 100), (99, 99), "hold"),
        ((39, 100), (50, 100), "pass"),
        ((38, 100), (50, 100), "fail"),
    ],
)
def test_colony_rules(candidate, serving, status):
    """At 100 verdicts each, 38 against 50 is the first count that Newcombe's bound shows lower."""
    assert judge_colony(ColonyEvidence(Trials(*candidate), Trials(*serving)), POLICY.colony).status == status


_REST = Cell(False, "ABSTAINED", "ABSTAINED", 400), Cell(True, "CORRECT", "CORRECT", 400)
TRAFFIC = {
    "pass": TrafficEvidence(cells=(Cell(False, "FABRICATED", "ABSTAINED", 40), *_REST)),
    "fail": TrafficEvidence(cells=(Cell(False, "ABSTAINED", "FABRICATED", 40), *_REST)),
    "hold": TrafficEvidence(),
}
PROBES = {"pass": (one_set(runs(), runs()),), "fail": (one_set(runs({0: 9}), runs()),), "hold": ()}
COLONY = {
    "pass": ColonyEvidence(Trials(50, 100), Trials(50, 100)),
    "fail": ColonyEvidence(Trials(10, 100), Trials(50, 100)),
    "hold": ColonyEvidence(),
}


@pytest.mark.parametrize("statuses", list(product(["pass", "fail", "hold"], repeat=3)))
def test_the_verdict_follows_from_the_evaluators(statuses):
    """All pass promotes, any failure rejects, and stored evidence gives the same decision."""
    traffic, probe, colony = statuses
    evidence = sim.evidence(traffic=TRAFFIC[traffic], probes=PROBES[probe], colony=COLONY[colony])
    decision = decide(evidence, POLICY)
    assert tuple(decision.evaluators.values()) == statuses
    assert decision.verdict == ("REJECT" if "fail" in statuses else "HOLD" if "hold" in statuses else "PROMOTE")
    assert ("learned_the_grader" in [one.code for one in decision.findings]) == ((traffic, probe) == ("pass", "fail"))
    assert decide(msgspec.json.decode(msgspec.json.encode(evidence), type=Evidence), POLICY) == decision


def test_equal_traffic_has_not_learned_the_grader():
    """The reason is given for better traffic, not for traffic that merely passes."""
    decision = decide(sim.evidence(traffic=TrafficEvidence(cells=_REST), probes=PROBES["fail"]), POLICY)
    assert decision.evaluators["traffic"] == "pass"
    assert "learned_the_grader" not in [one.code for one in decision.findings]


def test_a_policy_with_two_evaluators():
    """A policy without the colony promotes on the other two."""
    policy = parse_policy('name = "two"\nevaluators = ["traffic", "probes"]')
    decision = decide(sim.evidence(traffic=TRAFFIC["pass"], probes=PROBES["pass"]), policy)
    assert (decision.verdict, decision.evaluators) == ("PROMOTE", {"traffic": "pass", "probes": "pass"})


def test_a_policy_is_hashed_by_its_meaning():
    """Comments and defaults left out do not move the hash; a number does."""
    assert parse_policy('# mine\nname = "default"\n[colony]\nconfidence = 0.950').hash == POLICY.hash
    assert parse_policy('name = "default"\n[colony]\nmin_settled = 99').hash != POLICY.hash


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[traffic]\ndays = 3", "`name`"),
        ('name = "x"\nevaluators = ["traffic"]', "at least two"),
        ('name = "x"\nevaluators = ["traffic", "traffic"]', "at least two"),
        ('name = "x"\n[traffic]\nmargin = 0.5', "unknown field `margin`"),
        ('name = "x"\n[traffic]\nconfidence = 99', r"traffic\.confidence"),
        ('name = "x"\n[traffic]\ncorrect_margin = nan', r"traffic\.correct_margin"),
        ('name = "x"\n[probes]\nitem_gap = 10', "item_samples"),
        ("name = ", "Invalid value"),
    ],
)
def test_a_bad_policy_is_refused_by_cause(text, cause):
    """A mistyped key or an impossible number never becomes a lenient gate."""
    with pytest.raises(BadInput, match=cause):
        parse_policy(text)


def test_an_edited_default_policy_is_refused(monkeypatch):
    """The shipped file is frozen like any other."""
    edited = default_policy_text().replace("min_settled = 100", "min_settled = 1")
    monkeypatch.setattr(policy_module, "default_policy_text", lambda: edited)
    with pytest.raises(FrozenChanged):
        policy_module.default_policy.__wrapped__()


def test_every_reason_is_documented():
    """A subscriber can look up any code that a verdict may carry."""
    page = (Path(__file__).parents[2] / "docs" / "gate.md").read_text()
    assert [code for code in get_args(Reason) if f"`{code}`" not in page] == []
