"""A live home is copied whole, and going back to the copy loses and doubles nothing that comes after."""

import shutil
import threading

import pytest
from fleet_rig import Rig, tamper
from kept_home import await_heads
from running_services import eventually, running
from spine_samples import COUNTING, answer, settled

from onrecord.bus.fleet_messages import LossAccepted
from onrecord.store.builds import name_serving, serving_build
from onrecord.store.facts import Facts, Registry
from onrecord.store.hosts import Hosts


@pytest.fixture
def rig(tmp_path, cli):
    with Rig(tmp_path, cli) as made:
        yield made


def yesterdays(numbers, text=None):
    return [answer(n, days_ago=1, text=text) for n in numbers]


def labels(rig, name):
    (row,) = rig.json(name, "table")
    return {label: n for label, n in row["counts"].items() if n}


def problems(central):
    return [problem.code for problem in Hosts(central).problems()]


def test_a_live_home_is_restored_whole(services, rig):
    """Copies made while answers pour in verify, and one restored holds each answer once, under its grade."""
    services.record(yesterdays(range(5), "999"))
    settled(services)
    stop, count = threading.Event(), iter(range(5, 10**6))

    def keep_recording():
        while not stop.wait(0.005):
            services.record(yesterdays([next(count)]))

    (writer := threading.Thread(target=keep_recording)).start()
    try:
        for number in range(3):
            eventually(lambda least=10 * number + 10: services.ledger("").journal.mark().head > least)
            rig.run("home", "backup", f"copy{number}")
            assert rig.json("home", "verify")["intact"]
    finally:
        stop.set()
        writer.join()
    for number in range(3):
        assert rig.call(f"copy{number}", "verify").returncode == 0
    assert all(path.stat().st_mode & 0o077 == 0 for path in [rig.folder / "copy2", *rig.folder.glob("copy2/**/*.db")])

    rig.run("restored", "backup", "--restore", "copy2", NATS_URL="")
    restored = rig.home("restored")
    held = restored.ledger("").journal.mark().head
    assert restored.ledger("").find("a3").answer == services.ledger("").find("a3").answer
    rig.run("restored", "table", NATS_URL="")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("NATS_URL")
        assert labels(rig, "restored") == {"CORRECT": held - 5, "FABRICATED": 5}
        assert rig.json("restored", "verify")["counted"] == held


def test_a_host_that_goes_back_is_counted_as_its_ledger_stands(rig):
    """New answers take the numbers of lost ones, a lost one is ingested again, and each is counted once."""
    ada = rig.init().start().add("ada")
    with running(rig.central, COUNTING):
        settled(rig.central)
        with running(ada, ["grader"]):
            ada.record(yesterdays(range(2)))
            settled(ada)
            rig.run("ada", "backup", "copy")
            ada.record(yesterdays(range(2, 8), "999"))
            settled(ada)
            await_heads(rig.central, ada)
        for attempt in ("second", "third"):
            rig.run(attempt, "backup", "--restore", "copy")
            again = rig.home(attempt)
            again.record(
                [*yesterdays([20, 21], "That is not in my record."), *yesterdays([1]), *yesterdays([7], "999")]
            )
            with running(again, ["grader"]):
                eventually(lambda: problems(rig.central) == ["tail_cut"])
                eventually(lambda name=attempt: labels(rig, name) == {"CORRECT": 2, "ABSTAINED": 2, "FABRICATED": 1})
                rig.run("central", "fleet", "accept-loss", "ada")
                await_heads(rig.central, again)
                eventually(lambda: problems(rig.central) == [])
                assert rig.json(attempt, "verify")["counted"] == 5
        settled(rig.central)
        assert Registry(rig.central).of(LossAccepted)[0].heads["grades"] == 8

    # The stream still holds the lost answers' grades, which new counts read from its start.
    rig.central.close()
    (rig.central.path / "counts.db").unlink()
    with running(central := rig.home("central"), COUNTING), running(again, ["grader"]):
        settled(again)
        eventually(lambda: problems(central) == [])
        assert labels(rig, "third") == {"CORRECT": 2, "ABSTAINED": 2, "FABRICATED": 1}
        assert rig.json("central", "verify")["intact"]


def test_a_snapshot_must_be_restored_onto_itself_before_its_loss_is_accepted(rig):
    """Accepting alone, even after an earlier restore, would leave old grades under numbers that new answers take."""
    ada = rig.init().start().add("ada")
    rig.run("ada", "backup", "--restore", "ada")
    with running(rig.central, COUNTING):
        settled(rig.central)
        assert "no cut tail" in rig.call("central", "fleet", "accept-loss", "ada").stderr
        for numbers in ([0], [1, 2]):
            ada.close()
            shutil.copytree(ada.path, rig.folder / f"before{numbers[0]}")
            with running(ada, ["grader"]):
                ada.record(yesterdays(numbers))
                settled(ada)
                await_heads(rig.central, ada)
        with running(snapshot := rig.home("before1"), ["grader"]):
            eventually(lambda: "tail_cut" in problems(rig.central))
            assert "backup --restore" in rig.call("central", "fleet", "accept-loss", "ada").stderr
            assert "in use" in rig.call("before1", "backup", "--restore", "before1").stderr
        rig.run("before1", "backup", "--restore", "before1")
        with running(snapshot, ["grader"]):
            eventually(lambda: labels(rig, "before1") == {"CORRECT": 1})
            eventually(lambda: rig.call("central", "fleet", "accept-loss", "ada").returncode == 0)
            eventually(lambda: problems(rig.central) == [])


def test_a_restored_central_home_catches_up_and_is_heard_again(rig):
    """It regains the grades and facts that came after its backup, and its new facts reach the hosts."""
    ada = rig.init().start().add("ada")
    with running(rig.central, COUNTING):
        settled(rig.central)
        with running(ada, ["grader"]):
            rig.run("central", "backup", "copy")
            ada.record(yesterdays(range(3)))
            name_serving(Facts(rig.central), "later")
            settled(rig.central)
            settled(ada)
    rig.run("moved", "backup", "--restore", "copy")
    with running(moved := rig.home("moved"), COUNTING), running(ada, ["grader"]):
        eventually(lambda: serving_build(Registry(moved)) == "later")
        assert labels(rig, "ada") == {"CORRECT": 3}
        name_serving(Facts(moved), "latest")
        eventually(lambda: serving_build(Facts(ada)) == "latest")
        eventually(lambda: problems(moved) == [])
        assert rig.json("moved", "verify")["intact"]


def test_nothing_is_ever_replaced(home, rig):
    """A backup needs an empty folder, and a restore an empty home and a whole, intact backup."""
    home.record([answer()])
    rig.run("home", "backup", "copy")
    rig.run("home", "backup", "damaged")
    tamper(rig.folder / "damaged" / "ledgers" / "default.db", "UPDATE answers SET id = 'b'")
    (rig.folder / "notes").mkdir()
    (rig.folder / "notes" / "mine.txt").write_text("mine")
    for name, words, message in [
        ("home", ["copy"], "not an empty folder"),
        ("home", ["notes/mine.txt"], "not an empty folder"),
        ("home", ["home/inner"], "inside the home"),
        ("home", ["--restore", "copy"], "is not empty"),
        ("notes", ["--restore", "copy"], "is not empty"),
        ("new", ["--restore", "notes"], "not a whole backup"),
        ("new", ["--restore", "damaged"], "answers record 1 (id b): altered"),
    ]:
        result = rig.call(name, "backup", *words)
        assert (result.returncode, message in result.stderr) == (1, True), result.stderr
    assert list((rig.folder / "new").iterdir()) == []
    assert (rig.folder / "notes" / "mine.txt").read_text() == "mine"
    rig.run("new", "verify")
    rig.run("new", "backup", "--restore", "copy")
    assert rig.home("new").ledger("").find("a0").answer == answer()
