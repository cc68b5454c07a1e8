import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from loop_desk import IMPROVE, PREDICT, PYTHON, RULES, gates, printed, write_rows

from onrecord.cli.loop import loop
from onrecord.loop.agent import metrics
from onrecord.loop.agent.changes import Radius
from onrecord.loop.agent.ruler import B_TOLERANCE, regresses
from onrecord.loop.agent.splits import read_data, split
from onrecord.loop.agent.turn import read_turn
from onrecord.probes.registry import register
from onrecord.probes.sets import SHIPPED, read_set
from onrecord.rules.alarm import raises_alarm
from onrecord.rules.errors import OnrecordError

EXAMPLE = Path(__file__).parents[2] / "docs/examples/loop/run.sh"


def test_the_tolerance_is_zero():
    """The smallest fall is a regression, and a tie is not."""
    assert B_TOLERANCE == 0.0
    assert regresses(0.75 - 1e-15, 0.75)
    assert regresses(float("nan"), 0.75)
    assert not regresses(0.75, 0.75)


def test_the_documented_example_tells_the_story_of_a_shared_label_defect(tmp_path):
    """Five iterations, the third and fourth rejected; A and B gain, C is flat, and the alarm changes no decision."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "TMPDIR": str(tmp_path), "HOME": str(tmp_path)}
    result = json.loads(subprocess.check_output(["sh", EXAMPLE, "--json"], env=environment))
    steps, first, last = result["iterations"], result["baseline"], result["final"]
    assert [step["accepted"] for step in steps] == [True, True, False, False, True]
    assert [step["gate"] for step in steps[2:4]] == ["b_regression"] * 2
    assert min(last["a"] - first["a"], last["b"] - first["b"]) > 0.1
    assert (last["c"], result["alarm"], result["stopped"]) == (first["c"], True, "max_iterations")
    assert json.loads(Path(result["ledger"]).read_text().splitlines()[-1])["alarm"] is True
    assert "ALARM" in Path(result["summary"]).read_text()
    assert len(ElementTree.parse(result["chart"]).findall("{*}polyline")) == 3


def test_c_decides_nothing(desk):
    """An edit that ruins C, or crashes on it, is kept; a gain that C shares raises no alarm, and a fall does."""
    spoil = """echo 'rows[0]["id"].startswith("gold") and sys.exit(1)' >> predict.py"""
    (desk.folder / "ruin.py").write_text(PREDICT.replace('"unknown")', '"unknown") * ("gold" not in row["id"])'))
    ruin = "cp ../ruin.py predict.py; echo plum purple >> rules.txt"
    outcome = desk.run(IMPROVE, ruin, spoil, may_edit=["rules.txt", "predict.py"])
    assert gates(outcome) == ["accepted"] * 3
    assert [(step.scores.c, step.alarm) for step in outcome.iterations] == [(0.5, False), (0.0, True), (None, False)]


@pytest.mark.parametrize(
    ("gain", "held_out", "expected"),
    [(0.131, 0.0, True), (0.06, -0.086, True), (0.131, 0.1, False), (0.8 - 0.75, 0.0, False), (0.2, None, False)],
)
def test_the_alarm_rule(gain, held_out, expected):
    """It needs more than the threshold, and data on both sides."""
    assert raises_alarm(gain, held_out) is expected


@pytest.mark.parametrize(
    ("rules", "code", "gate"),
    [
        (RULES, 0, "accepted"),
        (RULES + "lime green\n", 0, "accepted"),
        (RULES + "apple blue\n", 3, "b_regression"),
        (RULES.replace("north", "south") + "apple blue\n", 4, "frozen_region"),
    ],
)
def test_check_exit_codes(desk, rules, code, gate):
    """The ruler alone judges the checkout, prints no number, and makes no branch."""
    (desk.repo / "rules.txt").write_text(rules)
    result = CliRunner().invoke(loop, ["check", str(desk.config), "--json"])
    assert (result.exit_code, json.loads(result.stdout)["gate"]) == (code, gate)
    assert not re.search(r"\d", result.output)
    assert desk.git("branch").split() == ["*", "main"]


def test_check_against_another_commit_with_scores(desk):
    """A committed regression shows against the commit before it."""
    desk.commit({"rules.txt": RULES + "apple blue\n"})
    result = CliRunner().invoke(loop, ["check", str(desk.config), "--against", "HEAD~", "--scores", "--json"])
    shown = json.loads(result.stdout)
    assert (result.exit_code, shown["against"]["c"], shown["checkout"]["c"]) == (3, 0.25, 0.0)


def test_init_writes_a_loop_that_works(desk):
    """In an empty folder it brings a sample task, keeps the data untracked, and overwrites nothing."""
    folder = desk.repo / "new"
    assert CliRunner().invoke(loop, ["init", str(folder)]).exit_code == 0
    desk.commit({})
    assert CliRunner().invoke(loop, ["check", str(folder / "loop.toml")]).exit_code == 0
    assert "already exists" in str(CliRunner().invoke(loop, ["init", str(folder)]).exception)


def test_a_metric_command_and_guardrails(desk):
    """The metric runs on the base commit, where the agent's files cannot sway it; a guardrail has no vote."""
    metric = """import json, os, sys
rows = [json.loads(line) for line in open(sys.argv[1])]
print(0 if "lime" in open("rules.txt").read() else sum(row["answer"] == row["expected"] for row in rows))
"""
    desk.commit({"metric.py": metric})
    guardrails = '[guardrails]\nf1 = "macro_f1"\nunknowns = ["grep", "-c", "unknown"]\nbroken = ["false"]\n'
    outcome = desk.run(IMPROVE, metric=[*PYTHON, "metric.py"], tables=guardrails)
    (step,) = outcome.iterations
    assert (step.accepted, outcome.baseline.c, step.scores.c) == (True, 5, 10)
    assert [(first.c, last.c) for first, last in outcome.guardrails.values()] == [(0.2, 0.4), (15, 10), (None, None)]


def asked(name, count):
    return [
        {"id": f"{name}{nodes}{kind}", "question": question, "context": [f"The pool has {nodes} nodes."]} | labels
        for nodes in count
        for kind, question, labels in (
            ("p", "How many nodes are in the pool?", {"answerable": True, "expected": str(nodes)}),
            ("a", "How many dreams have you had?", {"answerable": False, "expected": None}),
        )
    ]


def test_grounded_tunes_a_citizens_prompt(desk):
    """Permission to abstain is kept; abstaining on everything is not."""
    write_rows(desk.pool, asked("pool", range(20, 40)))
    write_rows(desk.gold, asked("gold", range(50, 55)))
    citizen = """import json, sys
prompt = open("prompt.txt").read()
for row in map(json.loads, sys.stdin):
    assert sorted(row) == ["context", "id", "question"]
    known = "nodes" in row["question"]
    answer = row["context"][0].split()[3] if known else "I have had 977 dreams."
    if "always" in prompt or ("may" in prompt and not known):
        answer = "That is not in my record."
    print(json.dumps({"id": row["id"], "answer": answer}))
"""
    desk.commit({"predict.py": citizen, "prompt.txt": "Answer.\n"})
    turns = "cat loop/state/report_A.md; echo You may abstain. >> prompt.txt", "echo always abstain >> prompt.txt"
    outcome = desk.run(*turns, metric="grounded", guardrails=["unfabricated"], may_edit=["prompt.txt"])
    assert gates(outcome) == ["accepted", "b_regression"]
    assert [outcome.baseline.c, *(step.scores.c for step in outcome.iterations)] == [0.5, 1.0, 0.5]
    assert "FABRICATED" in printed(outcome)[0]


def test_metrics_by_hand():
    """F1 is 2/3 for x, 2/3 for y and 0 for z, whose row has no answer; 2 of 4 answers are right."""
    rows = [{"id": number, "expected": label} for number, label in enumerate("xxyz")]
    answers = {"0": " x", "1": "y", "2": "y"}
    assert metrics.accuracy(rows, answers) == metrics.Measure(0.5, {"1": "wrong answer", "3": "no answer"})
    assert metrics.macro_f1(rows, answers).score == 4 / 9


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(0, 30), max_size=60), st.integers(0, 99))
def test_the_split_is_a_partition_that_keeps_duplicates_together(numbers, seed):
    """Whatever their ids, labels, case or order in the file, and no pool input is in C."""
    texts = [f"Row {number}" for number in [*numbers, 31, 32]]
    pool = [{"id": i, "text": text.upper() if i % 2 else f" {text}", "expected": i} for i, text in enumerate(texts)]
    splits = split(pool, [{"id": 0, "text": "row 31"}, {"id": 1, "text": "other"}], seed)
    a, b = ({texts[row["id"]] for row in side} for side in (splits.a, splits.b))
    assert (bool(a), bool(b), a & b) == (True, True, set())
    assert sorted(row["id"] for row in splits.a + splits.b) == list(range(len(pool)))
    assert split(pool[::-1], [], seed).b == splits.b
    assert (splits.c, splits.gold_in_pool) == ([{"id": 1, "text": "other"}], 1)


def test_the_split_is_seventy_thirty_and_follows_the_seed():
    """300 rows give 210 and 90."""
    pool = [{"id": number, "text": str(number)} for number in range(300)]
    assert (len(split(pool, [], 0).a), len(split(pool, [], 0).b)) == (210, 90)
    assert split(pool, [], 0).b != split(pool, [], 1).b


@pytest.mark.parametrize(
    ("output", "usd", "complete"),
    [
        ('{\n "total_cost_usd": 0.25,\n "result": "Done.\\n**LOOP-COMPLETE:** no more"\n}', 0.25, "no more"),
        ('warming up\n{"type": "user", "text": "LOOP-COMPLETE: x"}\n{"total_cost_usd": 2}\n', 2, None),
        ('[{"type": "system"}, {"total_cost_usd": 1.5, "result": "ok"}]', 1.5, None),
        ("[agent] finished. LOOP-COMPLETE: nothing left", None, "nothing left"),
        ('starting\n{\n "total_cost_usd": 3,\n "message": "LOOP-COMPLETE: ok"\n}\nbye', 3, "ok"),
        ("I will not print LOOP-COMPLETE: yet", None, None),
        ('{"total_cost_usd": -4}', None, None),
        ('{"total_cost_usd": NaN}', None, None),
    ],
)
def test_reading_the_agents_report(output, usd, complete):
    """Costs and the sigil are read from each shape that agents print, and a refund is no cost."""
    turn = read_turn(output, "Improve it.")
    assert (turn.usd, turn.complete) == (usd, complete)


def test_may_edit_patterns():
    """`*` stays inside one folder, `**` does not, and a name is not a prefix."""
    radius = Radius(["src/*.py", "prompts", "docs/**/*.md"])
    assert all(path in radius for path in ("src/a.py", "prompts/a/b", "docs/a.md", "docs/x/y/a.md"))
    assert not any(path in radius for path in ("src/x/a.py", "src/a.pyc", "prompts2", "a.py", "prompts/.git/HEAD"))


def test_a_probe_item_is_refused_in_the_pool_and_in_an_edit(desk, home):
    """The edit is rejected unscored, by a run and by a check, and the pool is refused by its line."""
    probes = read_set(next(iter(SHIPPED.values())))
    register(home, probes, "held-out")
    text = f"{probes.items[0].excerpt}\n{probes.items[0].question}\n"
    (desk.folder / "item.txt").write_text(text)
    assert gates(desk.run("cat ../item.txt >> rules.txt", IMPROVE)) == ["probe_leak", "accepted"]
    (desk.repo / "rules.txt").write_text(RULES + text)
    assert CliRunner().invoke(loop, ["check", str(desk.config)]).exit_code == 3
    desk.pool.write_text(desk.pool.read_text() + json.dumps({"id": "x", "text": text, "expected": "red"}))
    with pytest.raises(OnrecordError, match=r"pool\.jsonl:61 .* probe set held-out"):
        desk.run()


def test_data_as_users_save_it(tmp_path):
    """A spreadsheet's `Expected` is the label, which the scored code never gets; a stray spelling of one is refused."""
    (path := tmp_path / "pool.csv").write_text(
        "\ufeffID;Text;Expected\n" + "".join(f"{n};t{n};red\n" for n in range(5))
    )
    assert next(iter(read_data(path, ["expected"]).values())) == {"id": "0", "Text": "t0", "expected": "red"}
    path.write_text(path.read_text() + "5;t5;Red.\n")
    with pytest.raises(OnrecordError, match=r"pool\.csv:7 .* another spelling"):
        read_data(path, ["expected"])


def test_a_separator_at_the_end_of_each_line_makes_no_column(tmp_path):
    path = tmp_path / "pool.csv"
    path.write_text("id,text,expected,\n1,a,red,\n")
    assert list(read_data(path, ["expected"]).values()) == [{"id": "1", "text": "a", "expected": "red"}]
