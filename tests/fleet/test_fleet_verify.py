"""`verify` names the first record that was altered or removed, wherever it lies."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from fleet_rig import Rig, tamper
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kept_home import await_heads, count_everything, make_home
from running_services import running
from spine_samples import COUNTING, answer, settled

from onrecord.store.grades import Grades
from onrecord.store.home import Home
from onrecord.store.journal import link
from onrecord.store.verification.home import verify_home
from onrecord.store.witness import CentralWitness

ADA = "ledgers/ada.db"
FIRST_DAY = "day = (SELECT min(day) FROM cells)"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return make_home(tmp_path_factory.mktemp("verify"))


@pytest.fixture
def path(original, tmp_path):
    return shutil.copytree(original, tmp_path / "home")


def first_finding(cli):
    result = cli("verify", "--json")
    assert result.returncode == 4, result.stdout
    assert "MARKER" not in result.stdout + result.stderr
    return json.loads(result.stdout)["findings"][0]


def rechain(path, journal):
    """Make the chain whole again after a change, as a careful forger would."""
    with closing(sqlite3.connect(path)) as connection, connection:
        chain = b""
        for n, _, *row in connection.execute(f"SELECT * FROM {journal} ORDER BY n").fetchall():
            chain = link(chain, n, row)
            connection.execute(f"UPDATE {journal} SET chain = ? WHERE n = ?", (chain, n))


def test_an_untouched_home_is_intact(path, cli):
    """Every answer is traced to the counts, and both closed days to their tables."""
    report = json.loads(cli("verify", "--json").stdout)
    assert report["intact"]
    assert (report["answers"], report["counted"], report["pending"], report["tables"]) == (8, 8, 0, 2)
    assert report["published_heads"] >= 3
    assert cli("verify").stdout.startswith("Intact")


@pytest.mark.parametrize(
    ("file", "script", "expected"),
    [
        (ADA, "UPDATE answers SET ts_ms = 5 WHERE n IN (3, 5)", ("altered", ADA, "answers", 3, "a2")),
        (ADA, "UPDATE texts SET body = replace(body, '31', '27') WHERE n = 3", ("altered", ADA, "answers", 3, "a2")),
        (
            ADA,
            "UPDATE texts SET salt = x'00' WHERE n = 2; UPDATE answers SET id = 'x' WHERE n = 4",
            ("altered", ADA, "answers", 2, "a1"),
        ),
        (ADA, "DELETE FROM texts WHERE n = 3", ("missing", ADA, "answers", 3, "a2")),
        (ADA, "DELETE FROM answers WHERE n = 3", ("missing", ADA, "answers", 3, None)),
        (ADA, "DELETE FROM answers WHERE n = 1", ("missing", ADA, "answers", 1, None)),
        (
            ADA,
            "DELETE FROM answers WHERE n > 4; DELETE FROM texts WHERE n > 4; UPDATE journals SET sent = 4",
            ("missing", ADA, "answers", 5, None),
        ),
        (ADA, "UPDATE answers SET topic = CAST(x'ff' || 'MARKER' AS TEXT)", ("unreadable", ADA, "", None, None)),
        (ADA, "DROP TABLE texts", ("unreadable", ADA, "", None, None)),
        (
            "host.db",
            "UPDATE grades SET body = replace(body, 'FABRICATED', 'CORRECT') WHERE seq = 3",
            ("altered", "host.db", "grades", 3, None),
        ),
        (
            "host.db",
            "DELETE FROM grades WHERE n > 6; UPDATE journals SET sent = 0",
            ("missing", "host.db", "grades", 7, None),
        ),
        ("counts.db", "UPDATE answers SET label = 0 WHERE seq = 3", ("uncounted", ADA, "answers", 3, "a2")),
        ("counts.db", "DELETE FROM answers WHERE seq = 6", ("uncounted", ADA, "answers", 6, "a5")),
        ("counts.db", "UPDATE series SET tag = 'other' WHERE citizen = 'ada'", ("uncounted", ADA, "answers", 1, "a0")),
        ("counts.db", f"UPDATE cells SET n = n + 1 WHERE {FIRST_DAY}", ("altered", "counts.db", "cells", None, None)),
        (
            "counts.db",
            f"UPDATE packed SET answers = zeroblob(34) WHERE {FIRST_DAY}",
            ("altered", "counts.db", "packed", None, None),
        ),
        ("central.db", "UPDATE tables SET revision = 7 WHERE n = 2", ("altered", "central.db", "tables", 2, None)),
        (
            "central.db",
            "DELETE FROM tables WHERE n = 2; UPDATE journals SET sent = 0",
            ("missing", "central.db", "tables", None, None),
        ),
    ],
)
def test_the_first_changed_record_is_named(path, cli, file, script, expected):
    """The finding gives the kind of change, the file, the record's number and the answer's id."""
    tamper(path / file, script)
    finding = first_finding(cli)
    assert tuple(finding[field] for field in ("problem", "file", "table", "record", "id")) == expected


def test_a_forged_chain_differs_from_its_published_head(path, cli):
    """Working the hashes out again does not hide a change."""
    tamper(path / ADA, "UPDATE answers SET id = 'other' WHERE n = 2")
    rechain(path / ADA, "answers")
    assert "published head" in first_finding(cli)["detail"]


def test_a_forged_table_differs_from_the_counts(path, cli):
    """A stored table is held against the answers behind it, not only against its chain."""
    tamper(
        path / "central.db", """UPDATE tables SET body = CAST(replace(body, '"answers":2', '"answers":3') AS BLOB)"""
    )
    rechain(path / "central.db", "tables")
    assert "differs from the counts" in first_finding(cli)["detail"]


def test_a_deleted_ledger_and_a_damaged_file_are_both_named(path, cli):
    """One broken file does not hide another."""
    (path / "ledgers" / "bob.db").unlink()
    assert "bob" in first_finding(cli)["detail"]
    (path / ADA).write_bytes(b"not a database" * 500)
    (path / "central.db").write_bytes(b"not a database" * 500)
    result = cli("verify")
    assert result.returncode == 4
    assert f"{ADA}: unreadable" in result.stdout
    assert "central.db: unreadable" in result.stdout


@settings(derandomize=True, max_examples=20, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from(["answers.body", "answers.chain", "answers.id", "texts.body"]),
    st.integers(1, 6),
    st.integers(0, 999),
)
def test_any_changed_byte_of_an_answer_is_found(original, tmp_path_factory, column, n, place):
    """Whichever byte changes, the finding names its record."""
    path = shutil.copytree(original, tmp_path_factory.mktemp("byte") / "home")
    table, column = column.split(".")
    with closing(sqlite3.connect(path / ADA)) as connection:
        value, kind = connection.execute(
            f"SELECT CAST({column} AS BLOB), typeof({column}) FROM {table} WHERE n = {n}"
        ).fetchone()
    changed = bytearray(value)
    changed[place % len(changed)] ^= 0x10
    tamper(path / ADA, f"UPDATE {table} SET {column} = CAST(x'{changed.hex()}' AS {kind}) WHERE n = {n}")
    with Home(path) as home:
        assert [(each.problem, each.record) for each in verify_home(home, CentralWitness(home)).findings] == [
            ("altered", n)
        ]


def test_work_in_progress_is_no_fault(path, cli, tmp_path):
    """An ungraded answer and an unsent regrade are pending, and match once they are counted."""
    with Home(path) as home:
        home.record([answer(9, citizen="ada")])
        Grades(home).regrade([(home.ledger("ada").id, 1, "FABRICATED", False)])
        report = json.loads(cli("verify", "--json").stdout)
        assert (report["intact"], report["counted"], report["pending"]) == (True, 7, 2)
        count_everything(home, tmp_path / "server")
    report = json.loads(cli("verify", "--json").stdout)
    assert (report["intact"], report["counted"], report["pending"]) == (True, 9, 0)


def test_a_host_learns_of_its_cut_tail_from_the_central_home(tmp_path, cli):
    """A cut that leaves the host's own files consistent still shows against the published heads."""
    with Rig(tmp_path, cli) as rig:
        ada = rig.init().start().add("ada")
        with running(rig.central, COUNTING):
            settled(rig.central)
            ada.record([answer(n, citizen="ada") for n in range(3)])
            with running(ada, ["grader"]):
                settled(ada)
                await_heads(rig.central, ada)
            ada.close()
            cut = "DELETE FROM {} WHERE n = 3; UPDATE journals SET sent = 0;"
            tamper(ada.path / ADA, cut.format("answers") + cut.format("texts"))
            tamper(ada.path / "host.db", cut.format("grades") + "UPDATE cursors SET seq = 2")
            assert rig.call("ada", "verify", "--offline").returncode == 0
            result = rig.call("ada", "verify")
            assert result.returncode == 4
            assert result.stdout.startswith(f"{ADA}, answers record 3: missing")
        result = rig.call("ada", "verify")
        assert (result.returncode, "--offline" in result.stderr) == (1, True)
