import asyncio
import json
import shutil
from pathlib import Path

import jsonschema
import msgspec
import nats
from running_services import eventually, running
from spine_samples import COUNTING, answer, settled

from onrecord.bus.catalogue import SHAPES, json_schema
from onrecord.bus.messages import Mark
from onrecord.bus.subjects import Subjects
from onrecord.rules.builds import Pin
from onrecord.rules.days import DAY_MS, to_date, today
from onrecord.store.counts import Counts
from onrecord.store.facts import Facts
from onrecord.store.grades import Grades
from onrecord.store.home import Home
from onrecord.store.hosts import Hosts
from onrecord.store.tables import Tables

SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"


def on_bus(url, work):
    async def connect():
        connection = await nats.connect(url)
        try:
            return await work(connection, connection.jetstream())
        finally:
            await connection.close()

    return asyncio.run(connect())


def stored_messages(url, stream):
    async def read(_, js):
        state = (await js.stream_info(f"onrecord_{stream}")).state
        found = [await js.get_msg(f"onrecord_{stream}", n) for n in range(max(state.first_seq, 1), state.last_seq + 1)]
        return [(message.subject, json.loads(message.data)) for message in found]

    return on_bus(url, read)


def total(home):
    return sum(row.answers for row in Tables(home).rows())


def test_two_hosts_grade_their_own_ledgers_and_one_table_sums_them(tmp_path, home, nats_url, monkeypatch, cli):
    """The same citizen name and ids on both hosts are different answers, and the far host can read the table."""
    monkeypatch.setenv("ONRECORD_KEY", home.key.secret)
    monkeypatch.setenv("ONRECORD_HOME", str(tmp_path / "far"))
    with Home() as far, running(home, COUNTING), running(far, ["grader"]):
        home.record([answer(n, citizen="ada") for n in range(5)])
        far.record([answer(n, citizen="ada", text="7777") for n in range(3)])
        settled(home)
        (row,) = json.loads(cli("table", "--json").stdout)
        for own, count in ((home, 5), (far, 3)):
            events = list(Grades(own).events(Grades(own).facets()))
            assert [event.ledger for event in events] == [own.ledger("ada").id] * count
        assert eventually(lambda: len(Hosts(home).states()) == 2 and not Hosts(home).problems())
    assert (row["answers"], row["counts"]["CORRECT"], row["counts"]["FABRICATED"]) == (8, 5, 3)
    assert (row["open"], row["correct"]["k"], row["fabrication"]["rate"]) == (True, 5, None)


def test_a_backlog_makes_one_revision_and_every_message_fits_its_schema(home, nats_url, cli):
    """Late grades, a regrade and a pin each append one revision, which is published."""
    with running(home, COUNTING):
        for first in (0, 1500):
            with home.lock("import").held(shared=True):
                for n in range(first, first + 1500, 500):
                    home.record([answer(n + more, days_ago=2) for more in range(500)])
            settled(home)
        Grades(home).regrade([(home.ledger("").id, 1, "FABRICATED", None)])
        settled(home)
        Facts(home).state(Pin("m", "sha256:ab"))
        settled(home)
        eventually(lambda: len(stored_messages(nats_url, "results")) == 4)
        split = json.loads(cli("table", "--json", "--by", "citizen", "--since", "2d").stdout)
        assert json.loads(cli("table", "--json", "--since", "yesterday").stdout) == []
    tables = stored_messages(nats_url, "results")
    assert {subject for subject, _ in tables} == {f"onrecord.tables.{to_date(today() - 2)}"}
    assert [(t["revision"], row["build"], row["counts"]["CORRECT"]) for _, t in tables for row in t["rows"]] == [
        (1, "m", 1500),
        (2, "m", 3000),
        (3, "m", 2999),
        (4, "sha256:ab", 2999),
    ]
    assert [(row["citizen"], row["answers"], row["open"]) for row in split] == [("default", 3000, False)]
    for stream, name in (("answers",) * 2, ("grades",) * 2, ("facts",) * 2, ("results", "tables")):
        jsonschema.validate(stored_messages(nats_url, stream)[0][1], json.loads(json_schema(name)))


def test_the_documented_schemas_are_the_structs():
    """`make schemas` writes them again."""
    assert {path.stem: path.read_bytes() for path in SCHEMAS.iterdir()} == {name: json_schema(name) for name in SHAPES}


def test_poison_is_set_aside_and_counted_and_the_rest_goes_on(home, nats_url):
    """Rubbish, a newer version, a bad hash and a host that poses as another are never counted as grades."""
    with running(home, COUNTING):
        home.record([answer(1)])
        settled(home)
        subject, good = stored_messages(nats_url, "grades")[0]
        forged = good | {"events": [good["events"][0] | {"seq": 99}]}
        bad_hash = good | {"events": [good["events"][0] | {"seq": 98, "prompt": "z" * 32}]}
        poison = [(subject, b"\xff{"), (subject, b"[" * 200_000), (subject, msgspec.json.encode(forged | {"v": 2}))]
        poison += [(subject, msgspec.json.encode(bad_hash)), ("onrecord.grades.other", msgspec.json.encode(forged))]

        async def publish(_, js):
            for where, body in poison:
                await js.publish(where, body)

        on_bus(nats_url, publish)
        home.record([answer(2)])
        settled(home)
    assert (total(home), Counts(home).receipts.poison_count()) == (2, 5)


def test_lost_counts_and_streams_are_rebuilt_from_the_host(home, local_server):
    """Nobody is asked to repair anything, and the closed day gains no revision."""
    with running(home, COUNTING):
        home.record([answer(n, days_ago=n % 2) for n in range(40)])
        settled(home)
        before = Tables(home).rows()
        local_server.kill()
        shutil.rmtree(local_server.store)
        home.counts_db.path.unlink()
        local_server.start()
        eventually(home.counts_db.path.exists)
        settled(home)
        assert Tables(home).rows() == before
        home.record([answer(40)])
        settled(home)
    assert total(home) == 41


def test_a_full_stream_leaves_the_backlog_in_the_outbox(home, local_server):
    """Once there is room, nothing is missing."""

    def limit(size):
        async def update(_, js):
            config = (await js.stream_info("onrecord_grades")).config
            await js.update_stream(config.evolve(max_bytes=size))

        on_bus(local_server.url, update)

    with running(home, COUNTING):
        settled(home)
        limit(100)
        home.record([answer(n) for n in range(10)])
        eventually(lambda: Grades(home).journal.mark().head == 10)
        assert (Grades(home).journal.mark().sent, total(home)) == (0, 0)
        limit(-1)
        settled(home)
    assert total(home) == 10


def test_a_new_ruler_grades_the_window_again_and_older_days_on_request(home, nats_url, cli, tmp_path):
    """The old rows stand beside the new, regrades carry over, and going back doubles nothing."""
    (tmp_path / "more.toml").write_text('[phrases]\nabstain = ["zorp glim"]\n')

    def rows():
        settled(home)
        return {(row.ruler, today() - (row.day - to_date(0)).days): row for row in Tables(home).rows()}

    with running(home, COUNTING):
        home.record([answer(1, days_ago=20), answer(2, days_ago=3, text="Zorp glim."), answer(3, days_ago=3)])
        old = rows()
        Grades(home).regrade([(home.ledger("").id, 3, "FABRICATED", None)])
        new = cli("rules", "register", "more.toml").stdout.split()[1]
        assert set(rows()) == {*old, (new, 3)}
        assert (rows()[new, 3].counts["ABSTAINED"], rows()[new, 3].counts["FABRICATED"]) == (1, 1)
        assert cli("rules", "apply", "--since", "30d").returncode == 0
        assert rows()[new, 20].answers == 1
        assert cli("rules", "register", "--shipped").returncode == 0
        assert sum(row.answers for row in rows().values()) == 6
        assert [row["in_force"] for row in json.loads(cli("rules", "--json").stdout)] == [True, False]
    assert sum(facet.grades for facet in Grades(home).facets(source="rules")) == 6


def test_a_host_with_another_key_a_wrong_clock_or_a_cut_tail_is_named(home, nats_url):
    """Each problem comes from the marks alone."""
    with running(home, COUNTING):
        settled(home)
        beat = eventually(lambda: [state.heartbeat for state in Hosts(home).states() if state.heartbeat])[0]
    hosts, far = Hosts(home), msgspec.structs.replace(beat, host="far", outboxes=[])

    def codes(**changes):
        hosts.hear(msgspec.structs.replace(far, **changes))
        return {problem.code for problem in hosts.problems() if problem.host == "far"}

    assert codes() == set()
    assert codes(key_id="x", ruler="y") == {"other_key", "other_ruler"}
    assert codes(ts_ms=beat.ts_ms + DAY_MS) == {"wrong_clock"}
    assert codes(settled=False) == codes(outboxes=[Mark("o", "grades", 5, "c", 5, due=5)]) == {"grades_missing"}
    assert codes(ledgers=[Mark("l", "ada", 9, "c9", 9, graded=9)]) == set()
    assert codes(ledgers=[Mark("l", "ada", 7, "c7", 7, graded=7)]) == {"tail_cut"}


def test_a_reader_says_what_is_missing_and_a_named_bus_has_no_fallback(home, local_server, cli):
    """With no services the wait ends by its deadline; with no server, no private one starts."""
    home.record([answer(1)])
    assert "Still missing: grades for 1 answer; no grader runs" in cli("table", "--wait", "0.1").stderr
    local_server.kill()
    result = cli("table")
    assert (result.returncode, home.lock("server").in_use()) == (1, False)
    assert f"cannot reach the bus at {local_server.url}" in result.stderr


def test_explain_marks_the_evidence(home, nats_url, cli, tmp_path):
    """A recorded answer and a file's row read the same, and control characters never reach the terminal."""
    wrong = answer(1, text="There are 7777 nodes.\x1b[2J")
    (tmp_path / "rows.jsonl").write_bytes(b"\n" + msgspec.json.encode(wrong))
    with running(home, COUNTING):
        home.record([wrong])
        shown = [cli("explain", *words).stdout for words in (["a1"], ["rows.jsonl:2"], ["a1", "--file", "rows.jsonl"])]
        assert "holds id 'a2'" in cli("explain", "a2").stderr
    assert len({text.partition("\n")[2] for text in shown}) == 1
    assert "FABRICATED" in shown[0]
    assert "[[7777" in shown[0]
    assert "\x1b" not in shown[0]


def test_explain_reads_a_file_as_grade_does(cli, tmp_path):
    """With the same options and the same names for rows, and it says why a file gave none."""
    (tmp_path / "rows.csv").write_text("context,reply,ts\n,,never\nIt has 25 nodes.,It has 7 nodes.,03/04/2026\n")
    options = ("--map", "answer=reply", "--dates", "dmy")
    name = json.loads(cli("grade", "rows.csv", "--jsonl", *options).stdout)["id"]
    assert cli("explain", name, "--file", "rows.csv", *options).stdout.startswith("rows.csv:3\nFABRICATED")
    assert "such as rows.csv:2: " in cli("explain", name, "--file", "rows.csv", *options[:2]).stderr
    assert "`answer`" in cli("explain", "rows.csv:3").stderr


def test_an_empty_rules_file_is_refused(cli, tmp_path):
    """It would take the fleet's own phrases out of force."""
    (tmp_path / "more.toml").touch()
    result = cli("rules", "register", "more.toml")
    assert (result.returncode, "more.toml: the file is empty" in result.stderr) == (1, True)


def test_a_resting_home_with_everything_counted_shows_no_lag(home, cli):
    """Its services may stop between the last grade and the next heartbeat."""
    home.record([answer(1)])
    eventually(lambda: settled(home) or Hosts(home).states()[0].heartbeat)
    beat = Hosts(home).states()[0].heartbeat
    Hosts(home).hear(msgspec.structs.replace(beat, ledgers=home.ledger_marks()))
    assert Hosts(home).states()[0].lag == 1
    assert [host["lag"] for host in json.loads(cli("status", "--json").stdout)["hosts"]] == [0]


def test_a_damaged_text_is_left_undecided_and_the_table_outlives_the_services(home, nats_url, cli):
    """Grading goes on past the row, and a central home whose aggregator has stopped still shows what it counted."""
    home.record([answer(1), answer(2)])
    with home.ledger("").db.write() as connection:
        connection.execute("REPLACE INTO texts VALUES (1, x'00', x'7b')")
    with running(home, COUNTING):
        settled(home)
    result = cli("table", "--json")
    assert [(row["counts"]["JUDGE"], row["counts"]["CORRECT"]) for row in json.loads(result.stdout)] == [(1, 1)]
    assert result.stderr.startswith("No aggregator is running")


def test_a_message_under_a_foreign_subject_is_not_covered():
    """A consumer can be made to deliver a host's own message anywhere, but it keeps its subject."""
    assert Subjects().covers("grades.*", "onrecord.grades.east")
    assert not Subjects().covers("grades.*", "onrecord.answers.east.west")
    assert not Subjects().covers("facts._fleet", "onrecord.facts.east")
