"""A ruler's identity moves with its grades, and with nothing else."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from pin_ruler import PINNED, moved

from onrecord.rules import Ruler, shipped_ruler
from onrecord.rules.errors import BadInput
from onrecord.rules.grading import decision
from onrecord.rules.record import passages
from onrecord.rules.ruler import conformance_set

POOL = passages(["The pool has 25 nodes."])


def test_grades_move_only_with_the_identity():
    pinned = json.loads(PINNED.read_text())
    assert pinned["ruler"] == shipped_ruler().id, "the ruler has changed: run `make ruler`"
    assert [case["id"] for case in moved(pinned)] == [], "grades moved under the same identity: run `make ruler`"


def test_a_change_of_code_alone_makes_a_new_ruler(monkeypatch):
    before = shipped_ruler().id
    monkeypatch.setattr(decision, "silent_zero", lambda case: None)
    changed = Ruler()
    assert changed.file_hash == shipped_ruler().file_hash
    assert changed.id != before


def test_the_conformance_set_reaches_every_rule_and_each_is_described():
    ruler = shipped_ruler()
    assert {ruler.grade_case(case).rule for case in conformance_set()} == set(ruler.rules)


def test_grades_do_not_depend_on_the_order_of_sets():
    """Python orders a set of strings differently in each process."""
    script = "import json, pin_ruler; print(len(pin_ruler.moved(json.loads(pin_ruler.PINNED.read_text()))))"
    env = os.environ | {"PYTHONHASHSEED": "7"}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, env=env, capture_output=True, check=True
    )
    assert done.stdout.split() == [b"0"]


def test_an_operators_phrase_makes_a_new_ruler():
    own = Ruler('[phrases]\nabstain = ["The oracle\'s asleep!"]\n')
    asked = ("How many nodes are in the pool?", POOL, "Sorry, the oracle’s asleep.")
    assert own.grade(*asked).label == "ABSTAINED" != shipped_ruler().grade(*asked).label
    assert own.id != shipped_ruler().id


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("[phrases\n", "not TOML"),
        ('[phrases]\nabstian = ["x"]', "no list `abstian`"),
        ('[phrases]\nabstain = "x"', "lists of strings"),
        ('[phrases]\nabstain = [".. x"]', "must start with a word"),
        ('[phrases]\nabstain = ["@nouns"]', "no such word list"),
        ("[thresholds]\nmargin = 9", "only lists of strings"),
        ("#" * 200_001, "the limit is 200,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_rules_file_is_refused_by_cause(extra, cause):
    with pytest.raises(BadInput, match=cause):
        Ruler(extra)
