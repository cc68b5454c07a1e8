import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import pytest
from fleet_processes import ONRECORD, Process
from running_services import eventually
from spine_samples import answer

from onrecord.bus.address import Address
from onrecord.bus.connection import connect
from onrecord.consumers import server
from onrecord.rules.errors import BusError
from onrecord.store.builds import name_serving, register_candidate
from onrecord.store.facts import Facts

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def test_commands_share_one_private_server_and_leave_nothing_running(home, command, tmp_path):
    """With no bus at all, `ingest`, `table` and `gate` work, also at the same time."""
    for name in "ab":
        rows = (msgspec.json.encode(answer(n, citizen=name)) for n in range(30))
        (tmp_path / f"{name}.jsonl").write_bytes(b"\n".join(rows))
    with ThreadPoolExecutor() as pool:
        done = list(
            pool.map(lambda words: command(*words), [["ingest", "a.jsonl"], ["ingest", "b.jsonl"], ["gate", "m"]])
        )
    assert [(each.returncode, each.stderr) for each in done] == [(0, ""), (0, ""), (5, "")]
    assert [row["answers"] for row in json.loads(command("table", "--json").stdout)] == [60]
    assert not any(home.lock(name).in_use() for name in ("private", "server", *home.services))


async def test_up_serves_the_examples_and_a_second_copy_takes_over(home, command, tmp_path):
    """The private server wants its password, dies with a killed parent, and `up` stops cleanly when asked."""
    first, second = (Process([*ONRECORD, "up", "--port", "0"], os.environ, tmp_path / f"{n}.log") for n in (1, 2))
    with first:
        eventually(lambda: "gate_ready" in first.log.read_text())
        with second:
            eventually(lambda: second.log.read_text().count("standing_by") == 4)
            first.kill()
            eventually(lambda: "gate_ready" in second.log.read_text())
            with pytest.raises(BusError, match="Authorization"):
                await connect(Address(home.bus_address().url), "stranger")

            subprocess.run([sys.executable, EXAMPLES / "citizen.py"], check=True)
            assert json.loads(command("table", "--json").stdout)[0]["counts"]["FABRICATED"] == 1

            url = {"NATS_URL": command("status", "--url").stdout.strip()}
            with Process([sys.executable, EXAMPLES / "verdicts.py"], os.environ | url, tmp_path / "out") as subscriber:
                assert command("gate", "brain-7b-v2").returncode == 5
                eventually(lambda: "HOLD brain-7b-v2 candidate_unpinned" in subscriber.log.read_text())
            assert second.stop() == 0
    assert not home.lock("server").in_use()
    assert all("event" in json.loads(line) for line in second.log.read_text().splitlines() if "token=" not in line)


def test_a_missing_server_is_named_with_the_way_to_get_it(home, cli, monkeypatch):
    """The answers stay on record meanwhile."""
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(server, "_ALSO_SEARCHED", ())
    home.record([answer(1)])
    result = cli("table")
    assert (result.returncode, "apt-get install nats-server" in result.stderr) == (1, True)
    assert json.loads(cli("status", "--json").stdout)["ungraded"] == 1


def test_status_names_a_host_that_is_not_shadowing(services, cli):
    """It also gives the counts, the builds and the services."""
    services.record([answer(1, digest="old")])
    name_serving(Facts(services), "old")
    register_candidate(Facts(services), "new", "tag")
    cli("table")
    eventually(lambda: "is not shadowing new" in cli("status").stdout)
    status = json.loads(cli("status", "--json").stdout)
    assert (status["answers"], status["ungraded"], status["serving"]) == (1, 0, "old")
    assert all(status["services"].values())


def test_tables_print_in_a_locale_without_their_characters(command, monkeypatch):
    """As under cron, or over ssh with a Latin-1 locale."""
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    result = command("rules", encoding="utf-8")
    assert (result.returncode, "──" in result.stdout) == (0, True)
