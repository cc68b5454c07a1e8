"""`forget` removes text from every byte of the home, and nothing else."""

import json
import random
import shutil
from datetime import UTC, datetime

import pytest
from fleet_rig import files_holding, tamper
from kept_home import make_home
from msgspec.structs import replace
from spine_samples import answer

from onrecord.rules.errors import StoreError
from onrecord.rules.record import Passage
from onrecord.store import erasure
from onrecord.store.forgetting import Selection, forget
from onrecord.store.home import Home
from onrecord.store.probe_runs import ProbeRuns, Run, Sample
from onrecord.store.shadow_queue import ShadowQueue
from onrecord.store.verification.home import verify_home


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return make_home(tmp_path_factory.mktemp("forget"))


@pytest.fixture
def kept(original, tmp_path):
    with Home(shutil.copytree(original, tmp_path / "home")) as home:
        yield home


def erased(home):
    entries = (entry for name in home.ledger_names() for entry in home.ledger_named(name).entries())
    return {f"{entry.event.citizen}/{entry.id}" for entry in entries if entry.answer is None}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--answer", "a2", "--answer", "b1"], {"ada/a2", "bob/b1"}),
        (["--answer", "a0", "--citizen", "bob"], {"bob/a0"}),
        (["--citizen", "bob"], {"bob/a0", "bob/b1"}),
        (["--before", "yesterday"], {"ada/a0", "ada/a1"}),
        (["--before", "today", "--citizen", "ada"], {"ada/a0", "ada/a1", "ada/a2", "ada/a3"}),
    ],
)
def test_text_goes_while_counts_and_chains_stand(kept, cli, options, expected):
    """Just the chosen answers lose their text, `verify` knows why, and a repeat changes nothing."""
    table = cli("table", "--json").stdout
    assert json.loads(cli("forget", *options, "--dry-run", "--json").stdout)["answers"] == len(expected)
    assert erased(kept) == set()
    assert cli("forget", *options).stdout.startswith(f"Erased: answers {len(expected)},")
    assert erased(kept) == expected
    assert cli("table", "--json").stdout == table
    report = json.loads(cli("verify", "--json").stdout)
    assert (report["intact"], report["erased"], report["counted"]) == (True, len(expected), 8)
    again = json.loads(cli("forget", *options, "--json").stdout)
    assert (again["answers"], again["already_erased"]) == (0, len(expected))


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ([], 2, "Say what to erase"),
        (["--answer", "a2", "--answer", "nope"], 1, "no such answer: 'nope'"),
        (["--answer", "a0"], 1, "citizens ada, bob each have"),
        (["--citizen", "bob", "--citizen", "Ada"], 1, "no answers of citizen 'Ada'"),
        (["--citizen", ""], 1, "no answers of citizen ''"),
        (["--before", "01/02/2027"], 2, "is not a day"),
        (["--before", "90"], 2, "is not a day"),
        (["--citizen", "bob", "--probe-run", "x"], 1, "no probe runs"),
    ],
)
def test_a_doubtful_request_erases_nothing(kept, cli, options, code, message):
    """Erasure cannot be undone, so an unknown or ambiguous name stops the whole command."""
    result = cli("forget", *options)
    assert (result.returncode, message in result.stderr, erased(kept)) == (code, True, set())
    assert kept.ledger_names() == ["ada", "bob"]


def test_no_byte_is_left_in_free_pages_or_the_log(home):
    """Short and long texts vanish from a file that is still open, whatever SQLite's own `secure_delete` says."""
    ledger, chance = home.ledger("ada"), random.Random(1)
    with ledger.db.exclusive() as connection:
        connection.execute("PRAGMA secure_delete = OFF")
    gone = set(chance.sample(range(300), 200))
    for start in range(0, 300, 10):
        texts = {
            n: ("GONE-MARKER " if n in gone else "KEPT-MARKER ") * chance.choice((1, 20, 900))
            for n in range(start, start + 10)
        }
        home.record(
            [
                replace(
                    answer(n, citizen="ada", text=text), question=text, context=(Passage(text),), params={"x": text}
                )
                for n, text in texts.items()
            ]
        )
    assert "ledgers/ada.db-wal" in files_holding(home.path, "GONE-MARKER")
    assert forget(home, Selection(ids=tuple(f"a{n}" for n in gone))).answers == 200
    assert files_holding(home.path, "GONE-MARKER") == []
    assert files_holding(home.path, "KEPT-MARKER") == ["ledgers/ada.db"]
    assert erased(home) == {f"ada/a{n}" for n in gone}


def test_an_interrupted_erasure_is_finished_by_the_next(kept, monkeypatch):
    """The rewrite of the file is owed until it has been done."""
    with kept.ledger("ada").db.exclusive() as connection:
        connection.execute("PRAGMA secure_delete = OFF")

    def fail(db):
        raise StoreError("disk full")

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(erasure, "_scrub", fail)
        forget(kept, Selection(ids=("a2",)))
    assert files_holding(kept.path, "MARKER-ada-2")
    assert forget(kept, Selection(ids=("a2",))).already_erased == 1
    assert files_holding(kept.path, "MARKER-ada-2") == []


def test_erased_text_does_not_come_back_and_hides_no_tampering(kept):
    """Recording the answer again stores nothing, and text removed by hand beside it is still found."""
    forget(kept, Selection(ids=("a2",)))
    assert not kept.record([answer(2, citizen="ada", text="MARKER-ada-2")])[0].new
    assert files_holding(kept.path, "MARKER-ada-2") == []
    tamper(kept.ledger_path("ada"), "DELETE FROM texts WHERE n = 4")
    assert [(each.problem, each.id) for each in verify_home(kept, None).findings] == [("missing", "a3")]


def test_shadow_copies_go_with_their_served_answer(home):
    """Both those that `shadow` made, whatever their date, and those ingested with the same prompt."""
    made = ShadowQueue(home, "candidate").answer_id
    home.record([answer(0, days_ago=3), answer(1), answer(2)])
    home.record([answer(n, id=name, shadow=True) for n, name in [(0, made(1)), (1, "s1"), (2, made(3))]])
    assert forget(home, Selection(ids=("a1",))).shadow_copies == 1
    assert forget(home, Selection(before_ms=home.ledger("").find("a0").event.ts_ms + 1)).shadow_copies == 1
    assert erased(home) == {f"default/{name}" for name in ("a0", "a1", "s1", made(1))}


def test_probe_samples_go_by_age_or_by_run(home, cli):
    """Their chain stands, like a ledger's."""
    runs = ProbeRuns(home)
    for name, year in (("old", 2020), ("new", 2999)):
        plan = dict.fromkeys(("plan", "set", "set_hash", "tag", "digest", "wrapper"), "x")
        started = datetime(year, 1, 1, tzinfo=UTC)
        runs.add_run(
            Run(id=name, **plan, arm="bare", temperatures=(0.2,), samples=1, admission=False, started=started, items=())
        )
        runs.add_sample(name, 0, Sample("i", "e", "q", None, f"MARKER-{name}"))
    assert "probe samples 1" in cli("forget", "--before", "30d").stdout
    assert (files_holding(home.path, "MARKER-old"), len(runs.samples("new"))) == ([], 1)
    assert "probe samples 1" in cli("forget", "--probe-run", "ne").stdout
    assert files_holding(home.path, "MARKER") == []
    assert json.loads(cli("verify", "--json").stdout)["erased"] == 2


def test_an_answer_is_graded_before_its_text_goes(services, cli):
    """Erasing at once does not turn a fabrication into an undecided answer."""
    services.record([answer(text="31")])
    assert cli("forget", "--answer", "a0").returncode == 0
    assert json.loads(cli("table", "--json").stdout)[0]["counts"]["FABRICATED"] == 1
