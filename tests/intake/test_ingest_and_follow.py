import gzip
import json
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from onrecord.producers.files import follow, growing
from onrecord.producers.files.answers import Found, Reading
from onrecord.producers.files.follow import Log
from onrecord.producers.ingest import Ingest
from onrecord.rules.errors import BadInput
from onrecord.store.home import Home


def line(answer, **more):
    row = {"question": "How many nodes are in the pool?", "context": ["The pool has 25 nodes."], "answer": str(answer)}
    return json.dumps(row | more) + "\n"


def recorded(home):
    return [entry.answer.answer for name in home.ledger_names() for entry in home.ledger_named(name).entries()]


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def until(check):
    deadline = time.monotonic() + 60
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_ingest_reaches_the_table_and_repeats_count_nothing(services, cli, tmp_path):
    """Identical rows each count; the same file, a longer one and another format add only what is new."""
    (tmp_path / "a.jsonl").write_text(line(25) + line(25) + line(31))
    assert cli("ingest", "a.jsonl", "--model", "m").stdout == "Recorded 3 answers.\n"
    rows = "".join(f"How many nodes are in the pool?;The pool has 25 nodes. ;{n}\r\n" for n in (31, 25, 25, 25))
    result = cli(
        "ingest", "a.jsonl", "-", "--model", "m", input=f"\ufeffINPUT;Retrieval Context;Actual Output\r\n{rows}"
    )
    assert (result.returncode, result.stdout) == (0, "Recorded 1 answer; 6 already on record.\n")
    (row,) = json.loads(cli("table", "--json").stdout)
    assert (row["build"], row["counts"]["CORRECT"], row["counts"]["FABRICATED"]) == ("m", 3, 1)


def test_bad_rows_are_named_and_good_ones_kept(services, cli, tmp_path):
    """A broken line and an id in conflict give exit 1; an error row is only counted."""
    (tmp_path / "a.jsonl").write_text(line(25, id="x") + "{\n" + line(31, id="x") + '{"error": "down"}\n' + line(7))
    result = cli("ingest", "a.jsonl", "--json")
    counts = {"recorded": 2, "duplicates": 0, "skipped": {"error": 1}, "bad_rows": 2, "bad_files": 0}
    assert (result.returncode, json.loads(result.stdout), recorded(services)) == (1, counts, ["25", "7"])
    assert "a.jsonl:2: not valid JSON" in result.stderr
    assert "a.jsonl:3: id 'x'" in result.stderr


def test_a_stopped_bus_loses_nothing(local_server, home, cli, monkeypatch):
    """The answers are on record, and the error says so."""
    monkeypatch.setattr("onrecord.consumers.session._CONNECT_SECONDS", 0)
    local_server.kill()
    result = cli("ingest", input=line(25))
    assert (result.returncode, recorded(home)) == (1, ["25"])
    assert "The answers are on record" in result.stderr


class Follower:
    def __init__(self, home, path):
        self.home, self.path, self.bad = home, path, []
        self.log = Log(home, path, Reading())

    def catch_up(self):
        while self.log.step(self.record):
            pass
        return recorded(self.home)

    def record(self, items):
        self.bad += [(item.line, item.cause) for item in items if not isinstance(item, Found)]
        self.home.record([item.answer for item in items if isinstance(item, Found)])

    def restart(self):
        self.log.close()
        self.log = Log(self.home, self.path, Reading())


@pytest.fixture
def follower(home, tmp_path):
    (tmp_path / "logs").mkdir()
    following = Follower(home, tmp_path / "logs" / "asks.jsonl")
    yield following
    following.log.close()


def test_a_half_written_line_waits_for_its_end(follower):
    """Half a row is neither recorded nor an error, and lines keep their numbers across a restart."""
    assert follower.catch_up() == []
    append(follower.path, line(1) + line(2)[:30])
    assert follower.catch_up() == ["1"]
    append(follower.path, line(2)[30:-1])
    assert follower.catch_up() == ["1", "2"]
    follower.restart()
    append(follower.path, "\n[]\n" + line(3))
    assert (follower.catch_up(), follower.bad) == (["1", "2", "3"], [(3, "the row is not a JSON object")])


def test_a_table_waits_for_a_quoted_cell_to_close(follower):
    """The header is remembered, and a cell of two lines is one row."""
    append(follower.path, 'Log\ncontext,answer\nc,one\nc,"two\n')
    assert follower.catch_up() == ["one"]
    follower.restart()
    append(follower.path, 'lines"\n')
    assert (follower.catch_up(), follower.bad) == (["one", "two\nlines"], [])


def test_a_rotated_file_is_read_while_its_writer_holds_it(follower, monkeypatch):
    """Late rows in the old file count, and what is left half-written there is reported in the end."""
    append(follower.path, line(1))
    follower.catch_up()
    old = follower.path.rename(f"{follower.path}.1")
    append(follower.path, line(1))
    follower.catch_up()
    append(old, line(2) + '{"ans')
    assert (follower.catch_up(), follower.bad) == (["1", "1", "2"], [])
    monkeypatch.setattr(follow, "LINGER_SECONDS", 0)
    follower.catch_up()
    assert [number for number, _ in follower.bad] == [3]


@pytest.mark.parametrize("in_place", [True, False])
@pytest.mark.parametrize("kept", [(1, 2, 3), (3,)])
def test_a_rewritten_or_trimmed_file_counts_only_its_new_rows(follower, in_place, kept):
    """Rows that come back in the file's replacement are not new."""
    append(follower.path, line(1) + line(2) + line(3))
    follower.catch_up()
    if in_place:
        follower.path.write_text("")
        follower.catch_up()
    else:
        follower.path.unlink()
    append(follower.path, "".join(map(line, (*kept, 4))))
    assert follower.catch_up() == ["1", "2", "3", "4"]


def test_a_crash_before_the_bookmark_moves_doubles_nothing(follower):
    """Rows recorded just before a crash come again under the same ids, as they do to a plain ingest."""

    def crash(items):
        follower.record(items)
        raise KeyboardInterrupt

    append(follower.path, line(1) + line(1))
    with pytest.raises(KeyboardInterrupt):
        follower.log.step(crash)
    follower.restart()
    append(follower.path, line(1))
    assert follower.catch_up() == ["1"] * 3
    Ingest(follower.home, Reading(), pytest.fail).read([str(follower.path)])
    assert recorded(follower.home) == ["1"] * 3


def test_other_files_in_the_folder_are_left_alone(follower):
    """A similar name is not a rotation, and a second follower is refused."""
    append(follower.path, line(1))
    follower.catch_up()
    append(follower.path.with_name("asks-2.jsonl"), line(1) + line("other"))
    follower.path.write_text(line(2))
    assert follower.catch_up() == ["1", "2"]
    with pytest.raises(BadInput, match="already being followed"):
        Log(follower.home, follower.path, Reading())


STEPS = ["write"] * 3 + ["repeat", "half", "look", "look", "restart", "rename", "copytruncate", "compress", "truncate"]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.sampled_from(STEPS), min_size=6, max_size=25))
@example(["write", "rename", "compress"])
@example(["write", "copytruncate", "write"])
@example(["rename", "write", "half", "restart", "compress", "copytruncate"])
@example(["write", "look", "restart", "write", "rename", "compress", "write", "repeat", "rename", "write", "repeat"])
def test_any_history_of_a_log_is_recorded_exactly_once(steps):
    """Whatever the order of writes, rotations, truncations and restarts, each row written is on record once."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Home(Path(folder, "home")) as home,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(growing, "_BLOCK_BYTES", 256)
        path = Path(folder, "asks.jsonl")
        path.touch()
        follower, written, rotated = Follower(home, path), [], []
        follower.catch_up()
        for number, step in enumerate(steps):
            if step == "write" or (step == "repeat" and path.stat().st_size):
                written.append("again" if step == "repeat" else str(number))
                append(path, line(written[-1]))
            elif step == "half":
                written.append(str(number))
                append(path, line(number)[:40])
                follower.catch_up()
                append(path, line(number)[40:])
            elif step == "look":
                follower.catch_up()
            elif step == "restart":
                follower.restart()
            elif step in ("rename", "copytruncate"):
                rotated.append(Path(f"{path}.{number}"))
                (shutil.move if step == "rename" else shutil.copy)(path, rotated[-1])
                path.write_text("")
            elif step == "compress" and rotated:
                old = rotated.pop()
                Path(f"{old}.gz").write_bytes(gzip.compress(old.read_bytes()))
                old.unlink()
            elif step == "truncate":
                follower.catch_up()
                path.write_text("")
        with closing(follower.log):
            assert (Counter(follower.catch_up()), follower.bad) == (Counter(written), [])


@pytest.mark.parametrize("from_pipe", [False, True])
def test_the_command_records_rows_as_they_come(nats_url, home, tmp_path, from_pipe):
    """A followed file and an open pipe are both recorded without waiting for their end."""
    path = tmp_path / "asks.jsonl"
    words = [sys.executable, "-m", "onrecord.cli", "ingest", *(["-"] if from_pipe else ["--follow", str(path)])]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            for count in (1, 2):
                if from_pipe:
                    print(line(25), file=process.stdin, flush=True)
                else:
                    append(path, line(25))
                until(lambda count=count: len(recorded(home)) == count)
            if not from_pipe:
                process.send_signal(signal.SIGTERM)
            assert (process.communicate()[0], process.returncode) == ("Recorded 2 answers.\n", 0)
        finally:
            process.kill()
