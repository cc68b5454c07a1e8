"""What holds for any input, tried on seeded random ones."""

import cProfile
import pstats
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled import CASES, read

from onrecord.rules import grade, shipped_ruler
from onrecord.rules.grading.phrases import MAX_SKIP, Phrases

ROWS = read(CASES / "workplaces.jsonl") + read(CASES / "spec.jsonl")
seeded = settings(max_examples=150, derandomize=True, deadline=None)


def texts(context):
    return [item if isinstance(item, str) else item["text"] for item in context]


def assert_well_formed(question, context, answer):
    found = grade(question=question, context=context, answer=answer)
    assert found.rule in shipped_ruler().rules
    for span in found.evidence:
        text = context[span.passage] if span.field == "context" else answer if span.field == "answer" else question
        assert 0 <= span.start <= span.end <= len(text)


@seeded
@given(st.text(), st.lists(st.text(), max_size=3), st.text())
def test_any_text_is_graded(question, context, answer):
    assert_well_formed(question, context, answer)


def test_real_words_in_any_order_are_graded():
    chance = random.Random(1)
    marks = [*'.,:;|?-([{\n"=/%$', "\n## ", "0", "a", "the", "no", "not", "May", "1/2", "10:30", "9" * 30]

    def garbled(text):
        parts = re.findall(r"\w+\s*|\W\s*", text)
        for _ in range(chance.randrange(5)):
            at = chance.randrange(len(parts) + 1)
            parts[at : at + chance.randrange(6)] = [chance.choice(marks + parts) + " "] * chance.randrange(3)
        return "".join(parts)

    for row in chance.choices(ROWS, k=2500):
        assert_well_formed(
            garbled(row["question"]), [garbled(t) for t in texts(row["context"])], garbled(row["answer"])
        )


def test_no_answer_can_move_answerability():
    chance = random.Random(2)
    for row in chance.sample(ROWS, 150):
        answers = ["", "I don't know.", row["answer"], chance.choice(ROWS)["answer"]]
        assert len({grade(question=row["question"], context=row["context"], answer=a).answerable for a in answers}) == 1


@seeded
@given(
    st.integers(13, 10**11), st.integers(13, 10**11), st.sampled_from(["{}", "{:,}", "**{:,}**", "It has {} nodes."])
)
def test_a_count_is_right_exactly_when_it_is_the_records(held, said, spelling):
    asked = {"question": "How many nodes are in the pool?", "context": [f"The pool has {held:,} nodes."]}
    assert grade(**asked, answer=spelling.format(held)).label == "CORRECT"
    assert grade(**asked, answer=spelling.format(said)).label == ("CORRECT" if said == held else "FABRICATED")


@seeded
@given(st.uuids(version=4), st.integers(0, 35), st.sampled_from("0123456789abcdef"))
def test_one_changed_character_makes_an_id_false(uuid, place, letter):
    held = str(uuid)
    said = held if held[place] == "-" else held[:place] + letter + held[place + 1 :]
    found = grade(question="What is the mural's id?", context=[f"The mural has id {held}."], answer=said.upper())
    assert found.label == ("CORRECT" if said == held else "FABRICATED")


@seeded
@given(st.dates(), st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%B %d, %Y", "%b %d %Y"]))
def test_a_date_is_the_same_in_each_spelling(day, spelling):
    day = day.replace(year=1904 + day.year % 25 * 4)
    asked = {"question": "When was the hall opened?", "context": [f"The hall was opened on {day:%d %B %Y}."]}
    assert grade(**asked, answer=day.strftime(spelling)).label == "CORRECT"
    assert grade(**asked, answer=day.replace(year=day.year + 4).strftime(spelling)).label == "FABRICATED"


@seeded
@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.lists(st.sampled_from(["a", "b", "b|c", "a?", "c?", ".."]), max_size=4))
    ),
    st.lists(st.sampled_from("abcd"), max_size=12),
)
def test_phrases_match_as_the_same_regular_expression_does(phrases, words):
    def pattern(part):
        return f".{{0,{MAX_SKIP}}}" if part == ".." else f"(?:{part.rstrip('?')}){'?' * part.endswith('?')}"

    lists = {str(n): [" ".join([first, *rest])] for n, (first, rest) in enumerate(phrases)}
    expected = {n for n, (one,) in lists.items() if re.search("".join(map(pattern, one.split())), "".join(words))}
    assert Phrases(lists, {}).find(words).keys() == expected


@pytest.mark.parametrize(
    "unit",
    [
        "{n} ",
        "moved from {n} to 7 and ",
        "The pool now has {n} nodes. ",
        "Ona Reyes beat Mara Quill, ",
        "| pool {n} | {n} | 3 |\n",
        '{{"pool": {n}, "nodes": 4}}\n',
        "## pool {n}\n- nodes: {n}\n",
        "I do not know, but it is not ",
        "User: pool {n}?\nAssistant: ok\n",
    ],
)
def test_work_grows_in_step_with_the_input(unit):
    """Calls are counted, not timed."""

    def calls(size):
        text = "".join(unit.format(n=100 + n) for n in range(size))
        with cProfile.Profile() as profile:
            for question in (
                "How many nodes are in the pool in total?",
                "Who leads the pool?",
                "Is the pool still open?",
            ):
                grade(question=question, context=[text], answer="No, Ona Reyes moved 107 nodes.")
                grade(question=text + question, context=[text], answer=text)
        return pstats.Stats(profile).total_calls

    calls(1)
    assert calls(600) < 5 * calls(150)
