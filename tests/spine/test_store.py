import json
import sqlite3
import stat
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spine_samples import answer

from onrecord.bus.subjects import token
from onrecord.rules.errors import BadInput, Conflict, StoreError
from onrecord.rules.record import MAX_ANSWER_CHARS, Passage
from onrecord.store.database import Database
from onrecord.store.home import Home
from onrecord.store.journal import link
from onrecord.store.receipts import Receipts


def test_a_repeat_counts_once_and_other_content_is_refused_by_name(home):
    """The good rows of a batch are kept beside a refused one."""
    first, again = home.record([answer(1), answer(1)])
    clash, other = home.record([answer(1, text="9"), answer(2)])
    assert (first.new, again.new, again.seq, other.seq) == (True, False, 1, 2)
    assert isinstance(clash, Conflict)
    assert "'a1'" in str(clash)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (answer(1, text="x" * (MAX_ANSWER_CHARS + 1)), "limit"),
        (answer(1, text="\ud800"), "surrogate"),
        (answer(1, days_ago=30_000), "1970"),
        (answer(1, params={"a": json.loads("[" * 70 + "]" * 70)}), "nested"),
        (answer(1, params={"a": object()}), "JSON"),
    ],
)
def test_a_bad_answer_is_refused_alone(home, bad, cause):
    """Each limit names its cause, and costs no neighbour its place."""
    refused, kept = home.record([bad, answer(2)])
    assert cause in str(refused)
    assert kept.seq == 1


@pytest.mark.parametrize("sql", ["UPDATE answers SET id = 'b'", "DELETE FROM answers", "UPDATE texts SET body = 'x'"])
def test_sqlite_refuses_to_rewrite_a_ledger(home, sql):
    """The triggers hold against any client, not only ours."""
    home.record([answer(1)])
    with pytest.raises(sqlite3.IntegrityError):
        sqlite3.connect(home.ledger_path("default")).execute(sql)


def test_each_row_chains_to_the_one_before(home):
    """The chain can be worked out again from what SQLite gives back, across transactions."""
    home.record([answer(1), answer(2)])
    home.record([answer(3)])
    chain = b""
    for n, stored, *row in home.ledger("").journal.scan():
        assert stored == (chain := link(chain, n, row))
    assert n == 3


def test_the_prompt_hash_ignores_ids_and_depends_on_the_key(tmp_path, monkeypatch):
    """Hosts that share a key can pair prompts; nobody else can guess them."""
    stranger = Home(tmp_path / "c").key
    monkeypatch.setenv("ONRECORD_KEY", "k" * 32)
    one, two = Home(tmp_path / "a").key, Home(tmp_path / "b").key
    assert one.prompt_hash("q", [Passage("t", id="1")]) == two.prompt_hash("q", [Passage("t", id="2")])
    assert one.prompt_hash("q", [Passage("t")]) != stranger.prompt_hash("q", [Passage("t")])
    assert one.prompt_hash("q", [Passage("t")]) != one.prompt_hash("qt", [])
    with pytest.raises(BadInput, match="ONRECORD_KEY"):
        Home(tmp_path / "c")


def test_only_the_owner_can_read_a_home(home):
    """Neither the folder nor any file in it is open to others."""
    home.record([answer(1)])
    assert not [path for path in (home.path, *home.path.rglob("*")) if stat.S_IMODE(path.stat().st_mode) & 0o077]


def test_any_citizen_name_gets_a_ledger_of_its_own_inside_the_home(home):
    """Names that differ only in case or punctuation do not share a file, and more than stay open at once still work."""
    names = ["ada", "Ada", "a.d.a", "a d a", "../ada", "*", "記憶", *(f"c{n}" for n in range(20))]
    for _ in range(2):
        outcomes = home.record([answer(1, citizen=name) for name in names])
        assert [outcome.seq for outcome in outcomes] == [1] * len(names)
    assert len({name.lower() for name in home.ledger_names()}) == len(names)


@settings(derandomize=True, max_examples=200, database=None)
@given(st.text(max_size=80), st.text(max_size=80))
def test_tokens_are_legal_and_distinct(one, two):
    """Any name gives one subject token, and no two names give the same."""
    assert token(one).replace("-", "").replace("_", "").isalnum()
    assert token(one).isascii()
    assert (token(one) == token(two)) == (one == two)


def test_migrations_run_in_order_once_and_a_newer_file_is_refused(tmp_path):
    """Stored rows survive a later step, and a step that fails leaves nothing behind."""
    steps = ("CREATE TABLE t (a); INSERT INTO t VALUES ('x;y')", "ALTER TABLE t ADD COLUMN b DEFAULT 7")
    Database(tmp_path / "f.db").migrate("part", steps[:1])
    with pytest.raises(StoreError):
        Database(tmp_path / "f.db").migrate("part", (*steps, "DELETE FROM t; nonsense"))
    db = Database(tmp_path / "f.db")
    db.migrate("part", steps)
    assert db.rows("SELECT * FROM t") == [("x;y", 7)]
    with pytest.raises(StoreError, match="newer onrecord"):
        Database(tmp_path / "f.db").migrate("part", steps[:1])


@settings(derandomize=True, max_examples=40, database=None, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 40), st.integers(0, 6)), max_size=12), st.integers(0, 50))
def test_gaps_are_exactly_what_never_arrived(tmp_path_factory, ranges, head):
    """Ranges may overlap, repeat and come in any order."""
    receipts = Receipts(Database(tmp_path_factory.mktemp("receipts") / "r.db"))
    with receipts.db.write() as connection:
        for first, more in ranges:
            receipts.add(connection, "o", first, first + more)
    arrived = {n for first, more in ranges for n in range(first, first + more + 1)}
    assert [n for gap in receipts.gaps("o", head) for n in range(gap.first, gap.last + 1)] == [
        n for n in range(1, head + 1) if n not in arrived
    ]
    receipts.db.close()


def test_many_processes_share_one_new_ledger():
    """They race to make the home and the file, and to write the same ids; each id lands once."""
    script = (
        "import sys; from onrecord.store.home import Home; from onrecord.rules.record import Answer\n"
        "with Home() as home:\n"
        "    for n in range(60): home.record([Answer(answer='x', context=(), id=str(n) + sys.argv[1] * (n % 2))])"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, name]) for name in "abcd"]
    assert [writer.wait() for writer in writers] == [0] * 4
    with Home() as home:
        assert [entry.event.seq for entry in home.ledger("").entries()] == list(range(1, 30 + 4 * 30 + 1))


def test_a_read_that_outlasts_a_deleted_file_leaves_no_stale_reader(tmp_path):
    """Stale receipts would hide from the aggregator what it has to ask for again."""
    db = Database(tmp_path / "counts.db")
    db.migrate("part", ("CREATE TABLE numbers (n INTEGER);",))
    with db.write() as connection:
        connection.execute("INSERT INTO numbers VALUES (1)")
    with db.read() as slow:
        slow.execute("SELECT * FROM numbers").fetchall()
        db.path.unlink()
        with pytest.raises(StoreError, match="deleted or replaced"):
            db.rows("SELECT * FROM numbers")
        assert db.rows("SELECT * FROM numbers") == []
    assert db.rows("SELECT * FROM numbers") == []
    db.close()
