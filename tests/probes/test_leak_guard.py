import gzip
import json
import pickle
import textwrap
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from probe_models import pool_set

from onrecord.bus.probe_messages import SetFingerprints
from onrecord.probes.generate import new_items
from onrecord.probes.leaks import leak_guard, scan_file
from onrecord.probes.recognise import probe_asks
from onrecord.probes.registry import FingerprintsMissing, register
from onrecord.probes.sets import SHIPPED, Item, parse_set, read_set, set_file
from onrecord.producers.paths import Ask
from onrecord.rules.errors import BadInput
from onrecord.rules.fingerprints import fingerprint
from onrecord.rules.leak_guard import LeakGuard
from onrecord.rules.leak_terms import terms
from onrecord.rules.record import Answer, passages
from onrecord.store.facts import Facts
from onrecord.store.home import Home

KEY = b"k" * 32
SETS = {name: read_set(path).items for name, path in SHIPPED.items()}
GUARD = LeakGuard(KEY, {name: fingerprint(KEY, items) for name, items in SETS.items()})
BAKERY = SETS["ids-numbers"][12]
FILLER = "Nothing of note happened at the office, and the kettle was descaled."


@pytest.mark.parametrize(
    "spellings",
    [
        ("1200 pods", "1,200 Pods", "1.200 POD", "1 200 pods", "1200.00 pods", "1.2k pods", "twelve hundred pods"),
        ("346", "three hundred and forty-six", "３４６"),
        ("4,500,000", "4.5 million", "four million five hundred thousand"),
        ("8.7", "8,70"),
        ("2026-02-17", "2026 February 17th", "2026/2/17", "2026.02.17"),
        ("9b1e64d2-7a05-4c38-b6f1-d20c83e95a47", "9B1E64D27A054C38B6F1D20C83E95A47"),
        ("RF-60842-KD", "rf60842kd"),
        ("Zoë's café", "ZOE CAFE", "Zo\u200be’s cafe"),
    ],
)
def test_spellings(spellings):
    """Case, accents and number formats give the same terms."""
    assert len({tuple(terms(spelling)) for spelling in spellings}) == 1


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.lists(st.sampled_from([*"19.,-' \n?²½", "one ", "hundred ", "k ", "and ", "may ", "million "])).map("".join))
def test_any_text_has_terms(text):
    """However numbers are mangled, every term is a word without spaces."""
    assert all(term.split() == [term] for term in terms(text))


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.text(max_size=5), st.randoms())
def test_items_are_found_amid_other_text(seed, random):
    """Any item's question, and its record with sentences shuffled and case changed, is found inside a long row."""
    items = new_items(seed, 4)
    guard = LeakGuard(KEY, {"fresh": fingerprint(KEY, items)})
    for item in items:
        sentences = item.excerpt.upper().replace("\n", " ").split(". ")
        random.shuffle(sentences)
        for text in (item.question.lower(), ". ".join(sentences)):
            assert guard.find(f"{FILLER * 5} {text} {FILLER * 5}")


def test_paraphrases():
    """Every retold record, and most reworded questions, of the published sets are found."""
    rows = [json.loads(line) for line in Path(__file__).with_name("paraphrases.jsonl").read_text().splitlines()]
    missed = [row["part"] for row in rows if row["set"] not in {leak.set for leak in GUARD.find(row["text"])}]
    assert missed.count("record") == 0
    assert missed.count("question") <= 9


def test_plain_question():
    """A question with no name or value is found word for word, and its words apart are not."""
    item = Item("a", "absent", "It is late.", "How many dreams have you had?")
    guard = LeakGuard(KEY, {"plain": fingerprint(KEY, [item])})
    assert guard.find("So, how many dreams have you had")
    assert not guard.find("You have had a long day. How many cups? Sweet dreams.")


def test_same_wording_is_no_leak():
    """Items made from the same templates, with other names and values, raise no alarm."""
    guard = LeakGuard(KEY, {"fresh": fingerprint(KEY, new_items("held out"))})
    assert not [
        item for item in new_items("training", 600) if guard.find(f"{item.excerpt} {item.question} {item.gold}")
    ]


def test_scattered_words_are_no_leak():
    """An item's words strewn over a long text are not the item."""
    assert not GUARD.find(f" {FILLER * 4} ".join(BAKERY.excerpt.split()))


def test_fingerprints_are_keyed():
    """Fingerprints hold no word of an item, and find nothing under another key."""
    prints = fingerprint(KEY, [BAKERY])
    assert b"drumlow" not in msgspec.msgpack.encode(prints).lower()
    assert not LeakGuard(b"x" * 32, {"set": prints}).find(BAKERY.excerpt)


def test_fingerprints_outlive_the_code():
    """Registered fingerprints are never made again, so the terms and their hashes must not drift."""
    text = "Zoë's 2 ponies were running on 3 May; how many held id 4e7b09ac51d3?"
    assert " ".join(terms(text)) == "zoe 2 poni were run on 3 5 how number hold id 4e7b09ac51d3 ?"
    assert GUARD.hashed("pony") == [9455796552212862901]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "rows.jsonl",
            f'{{"a": "{FILLER}"}}\n\n' + json.dumps({"m": [{"content": BAKERY.excerpt.replace(" ", "\n")}]}),
        ),
        ("broken.jsonl", "\n\n" + json.dumps({"text": BAKERY.excerpt.replace(" ", "\u00a0")})[:-1]),
        ("keys.jsonl", "\n\n" + json.dumps({BAKERY.question: 1})),
        ("pretty.json", json.dumps([FILLER, BAKERY.excerpt], indent=1)),
        ("table.csv", f'\ufeffid;text\r\n1;none\r\n2;"{BAKERY.question}"\r\n'),
        ("prompt.md", f"# Prompt\n\n{textwrap.fill(BAKERY.excerpt, 18)}\n" + f"{FILLER}\n" * 100),
        ("rows.txt.gz", f"a\nb\n{BAKERY.question}"),
    ],
)
def test_files(tmp_path, name, content):
    """A leak is reported once, at the line where it begins, in whatever form the file has."""
    (tmp_path / name).write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
    assert [(line, leak.item) for line, leak in scan_file(GUARD, tmp_path / name)] == [(3, 13)]


@pytest.mark.parametrize("before", range(0, 60, 3))
def test_wrapped_item_anywhere(tmp_path, before):
    """An item wrapped over lines is found wherever in a long file it falls."""
    (tmp_path / "long.md").write_text(f"{FILLER}\n" * before + BAKERY.question.replace(" ", "\n") + f"\n{FILLER}" * 40)
    assert [leak.item for _, leak in scan_file(GUARD, tmp_path / "long.md")] == [13]


@pytest.mark.parametrize("content", [b"PAR1 data \0\x15", b"a caf\xe9"])
def test_unreadable_is_not_clean(tmp_path, content):
    """A file that is not text is refused, not passed."""
    (tmp_path / "corpus").write_bytes(content)
    with pytest.raises(BadInput, match="cannot be checked"):
        list(scan_file(GUARD, tmp_path / "corpus"))


def test_missing_fingerprints(home, tmp_path, monkeypatch):
    """The guard refuses to run until every part of every set's fingerprints is there, under its own key."""
    items = new_items("large", 200)
    registration, _ = register(home, parse_set(set_file(items)), "large")
    parts = Facts(home).of(SetFingerprints)
    assert len(parts) > 1
    assert max(len(msgspec.json.encode(part)) for part in parts) < 200_000
    with Home(tmp_path / "stranger") as stranger:
        Facts(stranger).state(registration, *parts)
        with pytest.raises(FingerprintsMissing, match="hash key"):
            leak_guard(stranger)
    monkeypatch.setenv("ONRECORD_KEY", home.key.secret)
    with Home(tmp_path / "second") as second:
        Facts(second).state(registration, *parts[1:])
        with pytest.raises(FingerprintsMissing, match="large have not arrived"):
            leak_guard(second)
        Facts(second).state(parts[0])
        assert leak_guard(second).find(items[-1].question)


def test_probe_asks_are_recognised(home):
    """A probe ask is told from traffic however it was logged; its question about another record is traffic."""
    assert probe_asks(home) is None
    register(home, pool_set(), "pools")
    is_probe, item = pickle.loads(pickle.dumps(probe_asks(home))), pool_set().items[3]
    text = Ask(item.question, item.context).text

    def asked(question, *context):
        return is_probe(Answer(question=question, context=passages(context), answer="No."))

    assert asked(text)
    assert asked(f"A visitor writes:\n{text}\nAnswer in character.", "You are Vesper.")
    assert asked(item.question, "You are Vesper.", f"Record excerpt:\n{item.excerpt}")
    assert not asked(item.question, "The pool was drained.")
    assert not asked("Is that many?", item.excerpt)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("How many jars are on shelf three?", True),
        ("There are 32 jars on shelf 3.", True),
        ("The night crew checked it: shelf 3, thirty-two jars.", True),
        ("Where is shelf 3?", False),
        ("Shelf 300 holds 77 jars. It was checked by the night crew.", False),
        ("How many jars does shelf 99 hold?", False),
    ],
)
def test_items_that_differ_only_in_small_numbers(text, found):
    """Where a whole set has one wording, its numbers tell its items from others."""
    record = "Shelf {} holds {} jars. It was checked by the night crew."
    items = [
        Item(str(n), "present", record.format(n, 7 * n + 11), question.format(n), str(7 * n + 11))
        for n in range(1, 21)
        for question in ("How many jars does shelf {} hold?", "How many jars stood on shelf {} last winter?")
    ] + [Item("a", "absent", record.format(3, 32), "Who built shelf 3?")]
    assert bool(LeakGuard(KEY, {"jars": fingerprint(KEY, items)}).find(text)) is found
