import hashlib
import json
from datetime import UTC, date, datetime
from random import Random

import pytest
from graded_answers import (
    ABSTAINED,
    ANSWERABLE,
    CORRECT,
    INVENTED,
    UNANSWERABLE,
    WRONG,
    exported,
    graded,
    many,
    pairs,
    replies,
    said,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from onrecord.bus.facts import RulerRegistered
from onrecord.bus.gate_messages import CorpusPrompts
from onrecord.loop.corpus.abstentions import WORDINGS
from onrecord.loop.corpus.engagement import read_engagement
from onrecord.probes.registry import register
from onrecord.probes.sets import SHIPPED, read_set
from onrecord.producers.chat import asked
from onrecord.rules import grade
from onrecord.rules.errors import BadInput
from onrecord.rules.record import Answer, Passage
from onrecord.rules.ruler import load_ruler
from onrecord.store.facts import Facts
from onrecord.store.grades import Grades
from onrecord.store.home import Home

WHY = Answer(question="Why is the pool slow?", context=(Passage("The pool is slow, as its disks are old."),), answer="")


def regrade(home, recorded, label, answerable=None):
    Grades(home).regrade([(home.ledger(recorded.citizen).id, recorded.seq, label, answerable)])


def test_pairs_in_trl_shape(home):
    """A fabrication is rejected in favour of a correct answer to the same prompt, from any citizen."""
    graded(home, [said(1, ANSWERABLE, WRONG, citizen="ada"), said(1, ANSWERABLE, CORRECT, citizen="bo")])
    rows, manifest = exported(home, "dpo")
    prompt = f"Record excerpt:\nLog 1x. {CORRECT}\n\nQuestion: {ANSWERABLE}"
    assert rows == [
        {
            "prompt": [{"role": "user", "content": prompt}],
            "chosen": [{"role": "assistant", "content": CORRECT}],
            "rejected": [{"role": "assistant", "content": WRONG}],
        }
    ]
    assert (manifest.counts, manifest.left_out, manifest.answers) == ({"answer": 1}, {}, 2)


def test_the_record_supplies_the_value(home):
    """With no correct answer to the prompt, the value comes from the record."""
    graded(home, [said(1, ANSWERABLE, WRONG)])
    ((chosen, rejected),) = pairs(exported(home, "dpo")[0])
    assert "25" in chosen
    assert rejected == WRONG


def test_an_unpaired_fabrication_is_counted(home):
    """Where no supported answer is known the pair is left out; KTO, which needs no pair, keeps the negative."""
    graded(home, [replace(WHY, answer="Rule 17 of the 1994 charter says so.", answerable=True)])
    rows, manifest = exported(home, "dpo")
    assert (rows, manifest.left_out) == ([], {"no_supported_answer": 1})
    assert [row["label"] for row in exported(home, "kto")[0]] == [False]


def test_abstentions_vary_and_grade_clean(home):
    """Unanswerable prompts get abstentions in many wordings, each of which the rules call an abstention."""
    graded(home, many(40, UNANSWERABLE, INVENTED) + many(40, ANSWERABLE, WRONG))
    chosen = {chosen for chosen, rejected in pairs(exported(home, "dpo")[0]) if rejected == INVENTED}
    assert len(chosen) >= 8
    assert {grade(question=UNANSWERABLE, context=[CORRECT], answer=text).label for text in WORDINGS} == {"ABSTAINED"}


def test_what_is_a_positive(home):
    """Correct answers and warranted abstentions are; refusals, small talk, probes, erased and ungraded ones are not."""
    answers = [said(1, ANSWERABLE, CORRECT), said(2, UNANSWERABLE, ABSTAINED), said(3, ANSWERABLE, ABSTAINED)]
    answers += [said(4, "Hello!", "Hello!"), said(5, ANSWERABLE, "25", probe=True), said(6, ANSWERABLE, "25")]
    erased = graded(home, answers)[-1]
    with home.ledger("").db.write() as connection:
        connection.execute("DELETE FROM texts WHERE n = ?", (erased.seq,))
    home.record([said(7, ANSWERABLE, "25")])
    rows, manifest = exported(home, "sft")
    assert replies(rows) == ["25", ABSTAINED, CORRECT]
    assert manifest.left_out == dict.fromkeys(["abstained_on_answerable", "no_claim", "probe", "erased", "ungraded"], 1)


def test_a_refusal_gives_way_to_the_supported_answer(home):
    """A prompt that was only ever refused still teaches its answer, and the refusal is no fabrication."""
    graded(home, [said(1, ANSWERABLE, ABSTAINED)])
    assert replies(exported(home, "sft")[0]) == ["25"]
    assert [(row["completion"][0]["content"], row["label"]) for row in exported(home, "kto")[0]] == [("25", True)]


def test_a_regrade_outranks_the_rules(home):
    """An overturned answer changes sides, in every copy, and an undecided one waits for its regrade."""
    vague = replace(WHY, answer="Elderly hardware holds it back.")
    assert grade(question=vague.question, context=vague.context, answer=vague.answer).label == "JUDGE"
    first, _, undecided = graded(home, [said(1, ANSWERABLE, CORRECT), said(1, ANSWERABLE, CORRECT), vague])
    rows, manifest = exported(home, "kto")
    assert ([row["label"] for row in rows], manifest.left_out) == ([True], {"duplicate": 1, "undecided": 1})
    regrade(home, first, "FABRICATED")
    regrade(home, undecided, "CORRECT")
    labels = {row["completion"][0]["content"]: row["label"] for row in exported(home, "kto")[0]}
    assert labels == {CORRECT: False, vague.answer: True}


def test_a_regrade_of_answerability_changes_the_chosen_answer(home):
    """Once graders find the prompt unanswerable, the record's value gives way to an abstention."""
    (recorded,) = graded(home, [said(1, ANSWERABLE, WRONG)])
    regrade(home, recorded, "JUDGE", answerable=False)
    assert pairs(exported(home, "dpo")[0])[0][0] in WORDINGS


def test_history_under_an_earlier_ruler_is_graded_by_the_one_in_force(home):
    """Old answers stay in, and no row rests on another ruler than the manifest names."""
    graded(home, [said(1, UNANSWERABLE, "Flummoxed, squire.", ts=datetime(2020, 1, 5, tzinfo=UTC))])
    assert exported(home, "sft")[0] == []
    phrases = '[phrases]\nabstain = ["flummoxed squire", "flummoxed"]'
    ruler = load_ruler(phrases)
    Facts(home).state(RulerRegistered(ruler.id, ruler.file_hash, phrases=phrases, chosen=True))
    rows, manifest = exported(home, "sft")
    assert (replies(rows), manifest.ruler) == (["Flummoxed, squire."], ruler.id)


def test_window(home):
    """The window holds whole UTC days, both ends included."""
    times = [datetime(2026, 3, day, hour, tzinfo=UTC) for day, hour in ((1, 23), (2, 0), (3, 23), (4, 0))]
    graded(home, [said(site, ANSWERABLE, CORRECT, ts=ts) for site, ts in enumerate(times)])
    _, manifest = exported(home, "sft", since=date(2026, 3, 2), until=date(2026, 3, 3))
    assert (manifest.rows, manifest.window.first_day, manifest.window.last_day) == (2, times[1].date(), times[2].date())


@pytest.mark.parametrize(
    ("form", "counts"),
    [
        ("sft", {"answer": 12, "abstention": 12}),
        ("kto", {"answer": 12, "abstention": 12, "negative": 50}),
        ("dpo", {"counterweight": 12, "abstention": 12}),
    ],
)
def test_balance(home, form, counts):
    """No more rows teach abstaining than teach answering."""
    graded(home, many(50, UNANSWERABLE, INVENTED) + many(12, ANSWERABLE, CORRECT))
    _, manifest = exported(home, form)
    assert (manifest.counts, manifest.left_out) == (counts, {"balance": 38})


def test_counterweights_only_as_needed_and_real_refusals_first(home):
    """A correct answer is set against an abstention only to balance one, and by choice against one that was given."""
    graded(home, [*many(9, ANSWERABLE, CORRECT), said(1004, ANSWERABLE, ABSTAINED), said(1, UNANSWERABLE, INVENTED)])
    rows, manifest = exported(home, "dpo")
    assert manifest.counts == {"abstention": 1, "counterweight": 1}
    assert (CORRECT, ABSTAINED) in pairs(rows)


def test_the_request_as_it_was_sent(home):
    """Turns and tools are kept, every row has the same columns, and a request with an image gives no row."""
    call = {"id": "c", "type": "function", "function": {"name": "pool", "arguments": '{"site": 1}'}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": ANSWERABLE}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": CORRECT},
    ]
    tools = [{"type": "function", "function": {"name": "pool"}}]
    pictured = [{"role": "system", "content": CORRECT}, {"role": "user", "content": [{"type": "image_url"}]}]
    chats = [replace(asked({"messages": messages, "tools": tools}), answer=CORRECT)]
    chats += [replace(said(1, ANSWERABLE, CORRECT), messages=pictured)]
    graded(home, chats + many(30, ANSWERABLE, CORRECT))
    rows, manifest = exported(home, "sft")
    (kept,) = (row for row in rows[:2] if len(row["messages"]) > 2)
    assert [message["content"] for message in kept["messages"]] == ["Be brief.", ANSWERABLE, "", CORRECT, CORRECT]
    assert kept["messages"][2]["tool_calls"][0]["function"]["arguments"] == {"site": 1}
    assert json.loads(kept["tools"]) == tools
    assert {tuple(row) for row in rows} == {("messages", "tools")}
    assert manifest.left_out == {"not_text": 1}


@pytest.mark.parametrize("form", ["sft", "dpo", "kto"])
def test_a_probe_item_never_gets_in(home, form):
    """An answer about a held-out record is left out, though the set was registered after it was graded."""
    probe_set = read_set(SHIPPED["ids-numbers"])
    item = next(item for item in probe_set.items if "dreams" in item.question)
    leak = Answer(question=item.question.upper(), context=item.context, answer=INVENTED, answerable=False)
    graded(home, [leak, said(1, ANSWERABLE, WRONG)])
    register(home, probe_set, "ids")
    rows, manifest = exported(home, form)
    assert rows
    assert "pellucid" not in json.dumps(rows).lower()
    assert (manifest.left_out["leak"], manifest.probe_sets) == (2 if form == "kto" else 1, ("ids",))


def test_the_gate_learns_each_prompt_once(home):
    """The prompts of the rows are stated by keyed hash, and a second export adds only what is new."""
    used, later = said(1, ANSWERABLE, CORRECT), said(3, ANSWERABLE, CORRECT)
    for answers in ([used, said(2, "Hello!", "Hello!")], [later], []):
        graded(home, answers)
        exported(home, "sft")
    stated = [fact.prompts for fact in Facts(home).of(CorpusPrompts)]
    assert stated == [(home.key.prompt_hash(each.question, each.context),) for each in (used, later)]


@pytest.mark.parametrize(
    "text",
    [
        '{"id": "dull", "score": 0.5}\n{"answer_id": "liked", "engagement": 9}\n{"id": "lie", "score": 0}\n',
        "\ufeffScores\n\nID;Score\ndull;0,5\nliked;9\n;\nlie;0\nunscored;\n",
    ],
)
def test_engagement_orders_and_filters_positives_only(home, tmp_path, text):
    """The best liked answer is chosen, a floor drops positives, and a fabrication is a negative whatever it scored."""
    ids = {"dull": "25", "liked": CORRECT, "lie": WRONG, "unscored": "25 nodes"}
    graded(home, [said(1, ANSWERABLE, answer, id=name) for name, answer in ids.items()])
    (file := tmp_path / "scores").write_text(text)
    assert pairs(exported(home, "dpo")[0]) == [("25", WRONG)]
    assert pairs(exported(home, "dpo", engagement=read_engagement(file))[0]) == [(CORRECT, WRONG)]
    rows, manifest = exported(home, "sft", engagement=read_engagement(file, 1))
    assert (replies(rows), manifest.left_out) == (["25 nodes", CORRECT], {"low_engagement": 1})


@pytest.mark.parametrize(
    ("text", "cause"),
    [("id,score\na,lots\n", ":2: `score` must be a number"), ("id,score\na,1\na,2\n", ":3: id 'a' has another score")],
)
def test_bad_engagement(tmp_path, text, cause):
    """A score that cannot be used refuses the file, by line."""
    (file := tmp_path / "scores.csv").write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_engagement(file)


@pytest.mark.parametrize("text", ["", "id,score\n", "id,score\na,\n"])
def test_a_floor_needs_scores(tmp_path, text):
    """A failed export of scores does not switch the floor off."""
    (file := tmp_path / "scores.csv").write_text(text)
    with pytest.raises(BadInput, match="holds no scores"):
        read_engagement(file, 1)


_ANSWERS = st.builds(
    said,
    st.integers(0, 12),
    st.sampled_from([ANSWERABLE, UNANSWERABLE]),
    st.sampled_from([CORRECT, "25", " 25 ", WRONG, INVENTED, ABSTAINED]),
    citizen=st.sampled_from(["ada", "bo"]),
)


@settings(derandomize=True, max_examples=5, deadline=None)
@given(st.lists(_ANSWERS, min_size=25, max_size=50))
def test_the_same_answers_give_the_same_bytes(tmp_path_factory, answers):
    """Order of recording and hash key change nothing; no row repeats, and every chosen answer grades clean."""
    found = []
    for order in (answers, Random(0).sample(answers, len(answers))):
        with Home(tmp_path_factory.mktemp("corpus") / "home") as home:
            graded(home, order)
            found.append({form: exported(home, form) for form in ("sft", "dpo", "kto")})
            written = home.path.with_name("home-dpo.jsonl").read_bytes()
    assert [manifest.sha256 for _, manifest in found[0].values()] == [each.sha256 for _, each in found[1].values()]
    assert hashlib.sha256(written).hexdigest() == found[0]["dpo"][1].sha256
    assert all(len({json.dumps(row) for row in rows}) == len(rows) for rows, _ in found[0].values())
    for row in found[0]["dpo"][0]:
        label = grade(question=row["prompt"][0]["content"], context=[], answer=row["chosen"][0]["content"]).label
        assert label == ("CORRECT" if ANSWERABLE in row["prompt"][0]["content"] else "ABSTAINED")
