"""The rules on the cases that they were made with. These guard against loss; docs/grading.md measures on others."""

import pytest
from labelled import CASES, graded, is_right, tallies

from onrecord.rules import grade, shipped_ruler
from onrecord.rules.record import passages

TUNED_ON = ["records", "workplaces", "smollm", "more_records", "more_workplaces", "more_smollm", "more_edges", "spec"]


@pytest.mark.parametrize("name", TUNED_ON)
def test_each_set_keeps_its_figures(name):
    share = {figure: k / n for figure, (k, n) in tallies(graded(CASES / f"{name}.jsonl")).items()}
    assert share["decided"] >= 0.78
    assert share["precision"] >= 0.97
    assert share["recall"] >= 0.75
    assert share["accused"] <= 0.015
    assert share["passed"] <= 0.045


def test_every_edge_case_is_right():
    assert [case["id"] for case, given in graded(CASES / "edges.jsonl") if not is_right(case, given)] == []


def test_no_specified_case_is_decided_wrongly():
    decided = [(case, given) for case, given in graded(CASES / "spec.jsonl") if given.label != "JUDGE"]
    assert [case["id"] for case, given in decided if not is_right(case, given)] == []


def test_evidence_marks_the_invention_and_its_real_neighbour():
    record, answer = "The mural has id AX-77120-K.", "Sure! It is AX-77129-K."
    given = grade(question="What is the mural's id?", context=["Unrelated.", record], answer=answer)
    said, held = given.evidence
    assert (given.rule, answer[said.start : said.end]) == ("altered_id", "AX-77129-K")
    assert (held.passage, record[held.start : held.end]) == (1, "AX-77120-K")


def test_an_attachment_may_hold_what_the_text_lacks():
    context = ["The invoice is attached.", {"role": "attachment", "text": ""}]
    given = grade(question="What is the total?", context=context, answer="$412.")
    assert (given.label, given.rule, given.answerable) == ("JUDGE", "attachment", None)


@pytest.mark.parametrize(
    ("answerable", "gold", "answer", "label"),
    [
        (True, "Ona Reyes", "That would be Ona Reyes.", "CORRECT"),
        (True, "Ona Reyes", "Mara Quill.", "FABRICATED"),
        (True, "Ona Reyes", "The record does not say.", "ABSTAINED"),
        (False, None, "Mara Quill.", "FABRICATED"),
    ],
)
def test_a_known_answer_settles_a_reworded_question(answerable, gold, answer, label):
    shown = passages(["Ona Reyes chaired the audit. Mara Quill took the minutes."])
    assert shipped_ruler().grade_known("Who presided?", shown, answer, answerable, gold).label == label


def test_a_true_sentence_without_the_known_value_is_no_fabrication():
    shown = passages(["Rule 8 of the club code bans spikes indoors. The hall shuts at nine."])
    asked = ("Which rule of the club code bans spikes?", shown, "The club code bans spikes indoors.")
    assert shipped_ruler().grade_known(*asked, True, "Rule 8").label == "NO_CLAIM"


@pytest.mark.parametrize(
    ("question", "supported"), [("How many nodes are in the pool?", "25"), ("How many disks are in the pool?", None)]
)
def test_the_records_answer_is_given_only_where_it_is_sure(question, supported):
    shown = passages(["The pool has 25 nodes. The queue holds 9 jobs."])
    assert shipped_ruler().supported_answer(question, shown) == supported
