"""Homes written by earlier versions still open, verify, and take new answers."""

import json
import shutil

import pytest
from kept_home import count_everything
from spine_samples import answer
from write_stored_home import FOLDER

from onrecord.bus.facts import FACTS
from onrecord.store.facts import Facts, Registry
from onrecord.store.home import Home
from onrecord.store.packs import Packs
from onrecord.store.probe_runs import ProbeRuns
from onrecord.store.scores import Scores
from onrecord.store.verdicts import Verdicts


@pytest.fixture(params=sorted(FOLDER.glob("home-*.zip")), ids=lambda path: path.name)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    table = request.param.with_name(request.param.name.replace("home", "table").replace(".zip", ".json"))
    with Home(tmp_path / "home") as home:
        yield home, json.loads(table.read_text())


def test_a_stored_home_can_be_read(stored, cli):
    """Its chains hold, and every kind of record in it decodes."""
    home, _ = stored
    report = json.loads(cli("verify", "--json").stdout)
    assert (report["intact"], report["counted"], report["erased"], report["tables"]) == (True, 16, 1, 2)
    assert home.ledger("ada").find("a2").answer.answer == "31"
    assert home.ledger("bob").find("a3").answer is None
    for facts in (Facts(home), Registry(home)):
        assert sum(len(facts.of(kind)) for kind in FACTS) == facts.journal.mark().head
    runs, packs, verdicts = ProbeRuns(home), Packs(home), Verdicts(home)
    (run,), (pack,) = runs.all(), packs.all()
    assert len(runs.samples(run.id)) == len(runs.grades(run.id).grades) == 4
    assert runs.score(run.id) == Scores(home).all()[-1][2]
    assert {len(votes) for votes in packs.votes(task.id for task in packs.tasks(pack.id)).values()} == {2}
    assert verdicts.find(verdicts.history()[0].id).verdict.verdict == "HOLD"


def test_a_stored_home_goes_on(stored, cli, tmp_path):
    """A new answer is counted beside the old tables, which stay as they were."""
    home, table = stored
    home.record([answer(99, citizen="ada")])
    count_everything(home, tmp_path / "server")
    *old, new = json.loads(cli("table", "--json").stdout)
    assert (old, new["answers"]) == (table, 1)
    assert json.loads(cli("verify", "--json").stdout)["counted"] == 17
