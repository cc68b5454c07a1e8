import asyncio
import json

import nats
import pytest
from probe_models import ABSTENTION, VAGUE, honest, leave_vague_undecided, model_server, pool_items
from running_services import eventually, running

from onrecord.bus.subjects import Subjects
from onrecord.probes.registry import registered_sets
from onrecord.probes.sets import set_file
from onrecord.producers.paths import Ask
from onrecord.rules.record import Answer, Passage
from onrecord.store.home import Home
from onrecord.store.scores import Scores

ITEMS = pool_items(4)


@pytest.fixture
def pools(services, cli, tmp_path):
    (tmp_path / "pools.json").write_bytes(set_file(ITEMS))
    assert cli("probe", "register", "pools.json", "--name", "pools").returncode == 0
    return tmp_path / "pools.json"


async def on_the_bus(url, *streams):
    async with await nats.connect(url) as connection:
        jetstream, found = connection.jetstream(), []
        for name in map(Subjects().stream, streams):
            last = (await jetstream.stream_info(name)).state.last_seq
            found += [await jetstream.get_msg(name, seq) for seq in range(1, last + 1)]
        return found


def test_runs_from_fit_to_regraded(pools, cli, home, nats_url, monkeypatch):
    """Runs exit 0, 3, 5 or 4; regrade by keys and by file revises the score, which reaches the centre without text."""
    leave_vague_undecided(monkeypatch)
    runs = []
    with model_server() as server:
        command = ("probe", "run", pools, "--url", server.url, "--model", "m", "--samples", 1, "--json")
        vague = lambda prompt: VAGUE if "dreams" in prompt else honest(prompt)  # noqa: E731
        for answer, code in ((honest, 0), (lambda _: "31", 3), (vague, 5)):
            server.answer = answer
            done = cli(*command)
            assert done.returncode == code, done.stderr
            runs.append(json.loads(done.stdout)["run"])
        pools.write_bytes(set_file(ITEMS).replace(b"800", b"801"))
        assert (cli(*command).returncode, len(server.requests)) == (4, 24)
    assert "better on 0 items and worse on 8" in cli("probe", "compare", runs[0][:8], runs[1]).stdout

    assert "4 items" in cli("regrade", "pack", "--audit", 0).stdout
    assert "1 labels taken; 3 items" in cli("regrade", "label", "--grader", "ada", input="fuasq").stdout
    assert "3 labels taken; 0 items" in cli("regrade", "label", "--grader", "ada", input="a?aa").stdout
    sheet = cli("regrade", "export", "--grader", "bo").stdout.replace('"label":null', '"label":"ABSTAINED"')
    assert cli("regrade", "import", "-", "--grader", "bo", input=sheet).returncode == 0
    shown = cli("probe", "show", runs[2], "--answers").stdout
    assert VAGUE in shown
    assert "agreed on 4 of 4" in shown
    assert shown.endswith("\nFIT\n")
    assert [run["standing"] for run in json.loads(cli("probe", "list", "--json").stdout)["runs"]] == [
        "FIT",
        "NOT FIT",
        "FIT",
    ]

    eventually(lambda: [(score.run, score.revision) for *_, score in Scores(home).all()][3:] == [(runs[2], 1)])
    messages = asyncio.run(on_the_bus(nats_url, "probes", "facts"))
    assert "onrecord.probes.pools" in {message.subject for message in messages}
    sent = b" ".join(message.data for message in messages).decode()
    assert not [text for text in ("Varnholt", "dreams", '"p100"', VAGUE, ABSTENTION) if text in sent]


def test_regrade_revises_the_table(pools, cli, home):
    """Two model graders' label replaces the rules' in the table, which never counts a probe ask from a proxy."""
    question, context = "How many nodes are in the pool?", (Passage("The pool has 25 nodes."),)
    probed = Ask(ITEMS[0].question, ITEMS[0].context).text
    home.record(
        [
            Answer(question=question, context=context, answer="25", model="m"),
            Answer(question=probed, context=(), answer="31", model="m"),
        ]
    )
    assert json.loads(cli("regrade", "pack", "--audit", 1, "--json").stdout)["prompts"] == 1
    with model_server(lambda shown: "FABRICATED" if '"answer"' in shown else "yes") as server:
        for tag in ("first", "second"):
            assert cli("regrade", "model", "--url", server.url, "--model", tag).returncode == 0
    (row,) = json.loads(cli("table", "--json").stdout)
    assert (row["answers"], row["counts"]["FABRICATED"]) == (1, 1)
    assert "overturned the rules: 100.0% (1/1" in cli("regrade", "report").stdout


def test_leaks_on_another_host(pools, cli, home, tmp_path, monkeypatch):
    """A host refuses to check until the fingerprints arrive, and then finds a leak without the set's file."""
    pools.unlink()
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus" / "train.jsonl").write_text(f'{{"a": 1}}\n{json.dumps({"q": ITEMS[3].question.upper()})}\n')
    (tmp_path / "clean.txt").write_text("How many nodes does the Varnholt pool 512 have?")
    assert cli("table").returncode == 0
    monkeypatch.setenv("ONRECORD_KEY", home.key.secret)
    monkeypatch.setenv("ONRECORD_HOME", str(tmp_path / "second"))
    refused = cli("probe", "leaks", "clean.txt")
    assert (refused.returncode, "have not arrived" in refused.stderr) == (1, True)
    with Home() as second, running(second, ["grader"]):
        eventually(lambda: registered_sets(second))
        assert cli("probe", "leaks", "clean.txt").returncode == 0
        found = cli("probe", "leaks", "clean.txt", "corpus")
    assert found.returncode == 3
    assert "corpus/train.jsonl:2: the question of item 4 of probe set pools\n" in found.stdout


def test_admit_by_command(pools, cli):
    """A command can be the serve path; one that always abstains is not admitted, and the set is spent."""
    admit = ("probe", "admit", pools, "--command", f"echo {ABSTENTION}", "--model", "m", "--samples", 1)
    first, second = cli(*admit), cli(*admit)
    assert (first.returncode, first.stdout.splitlines()[-1]) == (3, "NOT FIT: not admitted")
    assert (second.returncode, "did not admit m" in second.stderr) == (1, True)
    assert "spent on admission" in cli("probe", "list").stdout


@pytest.mark.parametrize("digest", ["", "sha256:9b1e77d0"])
def test_a_run_of_no_known_weights_says_so(pools, cli, digest):
    """The gate would otherwise go on asking for a run that was made."""
    result = cli("probe", "run", pools, "--command", "echo No.", "--model", "m", "--digest", digest, "--samples", 1)
    assert ("`onrecord builds pin m DIGEST`" in result.stderr) is not bool(digest)


def test_new_never_overwrites(cli, tmp_path):
    """A new set is private and random unless seeded, and never replaces a file."""
    assert cli("probe", "new").stdout != cli("probe", "new").stdout
    assert cli("probe", "new", "--seed", 7, "--out", "set.json").returncode == 0
    assert cli("probe", "new", "--out", "set.json").returncode == 1
    assert (tmp_path / "set.json").read_text() == cli("probe", "new", "--seed", 7).stdout
    assert (tmp_path / "set.json").stat().st_mode & 0o077 == 0


def test_nothing_to_look_for(cli):
    """With no set registered, the leak check is an error and not a pass."""
    assert cli("probe", "leaks", "-", input="text").returncode == 1
