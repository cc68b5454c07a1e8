import csv
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onrecord.producers.files.answers import Found, Reading, Skipped
from onrecord.producers.files.formats import FIELDS
from onrecord.producers.files.identity import content_hash
from onrecord.producers.files.rows import BadRow
from onrecord.rules.record import Answer, Passage
from onrecord.store.key import Key

QUESTION, RECORD = "How many nodes?", "The pool has 25 nodes."
MOMENT = datetime(2026, 9, 29, 15, tzinfo=UTC)
CHAT = [{"role": "system", "content": RECORD}, {"role": "user", "content": QUESTION}]
REPLY = {"role": "assistant", "content": "25"}
KANNAKA = {
    "ts_ms": 1790694000000,
    "agent_id": "ada",
    "channel": "ask.ada",
    "from_declared": "bob",
    "query_sha256": "ab",
    "query_text": QUESTION,
    "context": [{"memory_id": "m1", "similarity": 0.91, "text": RECORD}],
    "model": "brain",
    "model_digest": None,
    "temperature": None,
    "answer_text": "25\n\n(Recall was degraded.)",
    "notice": "(Recall was degraded.)",
    "error": None,
}
ROGUE = {
    "answer_id": "r1",
    "identity": "ada",
    "t_done": "2026-09-29T15:00:00Z",
    "model": "brain",
    "model_digest": "sha256:aa",
    "temperature": 0.2,
    "system": "Be brief.",
    "user": QUESTION,
    "recall": [{"id": "m1", "content": RECORD, "similarity": 0.91}],
    "collective": None,
    "graph": {"edges": [{"from": "pool", "to": "rack", "strength": 0.77}]},
    "content": "25",
    "error": None,
}


def read(row, **options):
    (item,) = Reading(**options).answers("f", [(1, json.dumps(row))])
    return item.answer if isinstance(item, Found) else item


ROWS = [
    {"question": QUESTION, "context": [{"id": 1, "text": RECORD}], "answer": 25, "label": "x"},
    {"Question": QUESTION, "context": RECORD, "answer": "25"},
    {"user_input": QUESTION, "retrieved_contexts": [RECORD], "response": "25", "reference": "26"},
    {"question": QUESTION, "contexts": [RECORD], "answer": "25"},
    {"input": QUESTION, "retrieval_context": [RECORD], "context": ["The ideal record."], "actual_output": "25"},
    {"input": QUESTION, "retrievalContext": None, "context": [RECORD], "actualOutput": "25"},
    {"messages": [*CHAT, REPLY]},
    {"messages": CHAT, "response": "25"},
    {"system": RECORD, "messages": CHAT[1:], "response": REPLY},
    {"request": {"messages": CHAT}, "response": {"choices": [{"message": REPLY, "finish_reason": "stop"}]}},
    KANNAKA,
]


@pytest.mark.parametrize("row", ROWS)
def test_each_format_is_recognised_by_its_fields(row):
    """Every format gives the same question, context and answer."""
    answer = read(row)
    assert (answer.question, [passage.text for passage in answer.context], answer.answer) == (QUESTION, [RECORD], "25")


@pytest.mark.parametrize("write_cell", [json.dumps, repr])
@pytest.mark.parametrize("row", [*ROWS, ROGUE])
def test_a_table_of_any_format_gives_the_same_answer(tmp_path, row, write_cell):
    """Lists and objects written into cells, as JSON or by Python, read as they did in JSON."""
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        cells = [write_cell(value) if isinstance(value, list | dict) else value for value in row.values()]
        csv.writer(file).writerows([row, cells])
    assert [item.answer for item in Reading().read(tmp_path / "rows.csv")] == [read(row)]


def test_kannaka_rows():
    """The notice and the correspondent are left out, probes are marked, and errors are skipped."""
    expected = {"citizen": "ada", "model": "brain", "channel": "ask.ada", "ts": MOMENT}
    assert read(KANNAKA) == Answer(question=QUESTION, context=(Passage(RECORD, "m1"),), answer="25", **expected)
    assert read(KANNAKA | {"from_declared": "probe-7"}).kind == "probe"
    assert read(KANNAKA | {"channel": "dm.bob"}).channel == "dm"
    assert read(KANNAKA | {"query_text": None}).question == ""
    assert read(KANNAKA | {"answer_text": None, "error": "timed out"}) == Skipped("f", 1, "error")


def test_rogue_agent_rows():
    """All that was shown is context, and no score's digits are."""
    answer = read(ROGUE)
    graph = Passage('{"edges":[{"from":"pool","to":"rack"}]}')
    assert answer.context == (Passage("Be brief.", role="system"), Passage(RECORD, "m1"), graph)
    assert (answer.id, answer.citizen, answer.digest, answer.ts) == ("r1", "ada", "sha256:aa", MOMENT)
    assert read(ROGUE | {"content": "", "error": "502"}) == Skipped("f", 1, "error")


def test_a_logged_chat_keeps_its_request_and_skips_tool_calls():
    """The answer is not among the messages to send again, and a tool call is no answer."""
    answer = read({"request": {"model": "m", "messages": CHAT, "seed": 3, "api_key": "sk-1"}, "response": REPLY})
    assert (answer.model, answer.messages, answer.params) == ("m", CHAT, {"seed": 3})
    assert read({"messages": [*CHAT, REPLY]}).messages == CHAT
    call = {"role": "assistant", "content": None, "tool_calls": [{"id": "c"}]}
    assert read({"messages": [*CHAT, call]}) == Skipped("f", 1, "tool call")


@pytest.mark.parametrize(
    ("cell", "texts"),
    [
        ("['one' 'two'\n \"it's\"]", ["one", "two", "it's"]),
        ("[1] One. [2] Two.", ["[1] One. [2] Two."]),
        ('[{"part": "bolt", "stock": 4}]', ['[{"part": "bolt", "stock": 4}]']),
        ('{"text": "Paid", "amount": 4}', ['{"text": "Paid", "amount": 4}']),
        ('["one",\xa0"two"]', ["one", "two"]),
        ("[]", []),
    ],
)
def test_a_context_in_one_cell_loses_nothing(cell, texts):
    """NumPy's lists are split, and data that is no list of passages stays whole."""
    assert [passage.text for passage in read({"context": cell, "answer": "a"}).context] == texts


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"question": "SECRET", "answer": "SECRET"}, "no `context` column among question, answer"),
        ({"user_input": "SECRET", "response": "SECRET"}, "no `context` column"),
        ({"context": None, "answer": "SECRET"}, "`context` is null"),
        ({"context": ["SECRET"], "answer": None}, "`answer` is null"),
        ({"question": "Total", "context": "", "answer": ""}, "both empty"),
        ({"context": ["SECRET", 5], "answer": ""}, "item 2 of `context`"),
        ({"context": [], "answer": ["SECRET"]}, "`answer` must be text"),
        ({"context": [], "answer": "", "ts": "SECRET"}, "`ts` is not a time"),
        ({"context": [], "answer": "", "ts": "0001-01-01T00:00:00+05:00"}, "`ts` is not a time"),
        ({"context": [], "answer": "", "ts": "1/2/2026"}, "give --dates dmy or --dates mdy"),
        ({"context": [], "answer": "SECRET" * 200_000}, "the limit is 1,000,000"),
        ({"messages": [{"role": "user", "content": "SECRET"}]}, "does not end with an assistant's turn"),
    ],
)
def test_a_row_that_is_no_answer_is_refused_by_cause(row, cause):
    """The cause names the field and quotes no text."""
    assert cause in read(row).cause
    assert "SECRET" not in read(row).cause


def test_mapped_columns_and_defaults():
    """--map wins over a column of the usual name, and a default yields to the row."""
    row = {"answer": "gold", "Bot Reply": "25", "docs": [RECORD], "model": "own"}
    options = {
        "columns": (("answer", "bot_reply"), ("context", "docs")),
        "defaults": (("model", "m"), ("citizen", "c")),
    }
    assert read(row, **options) == Answer(answer="25", context=(Passage(RECORD),), model="own", citizen="c")
    assert "no column `nope`" in read(row, columns=(("question", "nope"),)).cause


def identity(answer, secret="one fleet's own key"):
    return content_hash(answer, Key(secret))


def test_the_content_hash_follows_content_and_not_format():
    """Spelling does not change a row's identity; its build, its time and the key do."""
    assert len({identity(read(row)) for row in ROWS[:-1]}) == 1
    assert len({identity(read(ROWS[0] | {"answer": text})) for text in ("é 1\n2", "e\u0301\xa01\r\n2 ")}) == 1
    assert identity(read(ROWS[0])) != identity(read(ROWS[0]), "another fleet's key")
    changes = ({}, {"model": "b"}, {"ts": 1790694000}, {"answer": "26"}, {"shadow": True})
    assert len({identity(read(ROWS[0] | change)) for change in changes}) == len(changes)


KEYS = st.sampled_from([*FIELDS, "role", "content", "text", "choices", "message", "response", "request", "error"])
SCALARS = st.sampled_from([None, True, 0, 2.5, "", " a ", "user", "assistant", "[]", "2026-09-29T15:00:00", "1" * 20])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from([*ROWS, ROGUE, {"context": [RECORD], "answer": ""}]), st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_row_is_read_or_refused_and_the_short_way_agrees(row, changes):
    """No row crashes the reader, and keys in capitals, which take the long way, give the same answer."""
    row = row | changes
    found, shouted = read(row), read({key if key != key.lower() else key.upper(): value for key, value in row.items()})
    if isinstance(found, BadRow):
        assert isinstance(shouted, BadRow)
    elif "Question" not in row:
        assert found == shouted
