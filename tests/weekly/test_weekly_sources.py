import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from graded_answers import ANSWERABLE, graded, many, replies, rows_of
from weekly_fleet import SERVING

from onrecord.loop.corpus.export import export
from onrecord.loop.weekly.config import filled, read_config
from onrecord.producers.paths import Command, Endpoint
from onrecord.rules.errors import BadInput
from onrecord.rules.gate.policy import parse_policy
from onrecord.store.builds import register_policy
from onrecord.store.cycles import Cycles
from onrecord.store.facts import Facts
from onrecord.store.home import Home
from onrecord.store.hosts import Hosts


def lacking(done):
    return [source["name"] for source in json.loads(done.stdout)["sources"] if not source["found"]]


def test_a_dry_run_of_a_new_home(cli):
    """With no configuration at all, it names each step and evaluator that has no source."""
    assert lacking(cli("weekly", "--dry-run", "--json")) == [
        *("serving build", "train", "stage", "traffic", "probes"),
        *("probes of the serving build", "probes of the candidate", "colony", "release"),
    ]
    assert "there is no" in cli("weekly").stderr


def test_a_dry_run_changes_nothing(fleet):
    """It runs no command and begins no cycle, and a run does not train what it could never release."""
    fleet.serve()
    ready = fleet.weekly("--dry-run")
    assert (ready.returncode, "NO SOURCE" in ready.stdout) == (0, False)
    assert "Next: export a corpus and train" in ready.stdout
    fleet.configure(release=[], stage=["./absent"])
    assert lacking(fleet.weekly("--dry-run", "--json")) == ["stage", "release"]
    assert "no `release` under [commands]" in fleet.weekly().stderr
    assert (fleet.calls(), Cycles(fleet.home).all()) == ([], [])


def test_scores_that_join_nothing_are_named(fleet):
    """The run says which score found no answer."""
    fleet.serve()
    (fleet.folder / "scores.csv").write_text("id,citizen,score\na-1,ADA,0\n")
    config = fleet.folder / "weekly.toml"
    config.write_text(config.read_text().replace("[corpus]", '[corpus]\nengagement = "scores.csv"'))
    done = fleet.weekly()
    assert "id 'a-1' and citizen 'ADA'" in done.stdout + done.stderr


def test_a_changed_probe_file_is_refused(fleet):
    """It exits as for any frozen thing that has changed, before anything is trained."""
    fleet.serve()
    (file := fleet.folder / "probes.json").write_text(file.read_text().replace("77", "78"))
    assert (fleet.weekly().returncode, fleet.calls()) == (4, [])


def test_colony_files_are_taken_in(fleet):
    """The third evaluator holds the candidate until its file has enough outcomes."""
    policy = 'name = "three"\ntraffic.correct_margin = 0.3\nprobes.runs = 1\nstability.min_unanswerable = 3'
    register_policy(Facts(fleet.home), parse_policy(policy))
    fleet.configure(more='[colony]\nfiles = ["outcomes.jsonl"]')
    fleet.shadowed()
    assert "too_few_outcomes" in fleet.weekly().stdout
    rows = [{"id": f"{b}{n}", "passed": True, "digest": b} for b in (SERVING, fleet.cycle.digest) for n in range(100)]
    (fleet.folder / "outcomes.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert fleet.weekly().returncode == 0


def test_every_host_must_be_fetched(fleet, monkeypatch):
    """A host without an export stops training, by name; with one, its rows are trained on."""
    fleet.serve()
    with monkeypatch.context() as patch:
        patch.setenv("ONRECORD_HOST", "tower")
        patch.setenv("ONRECORD_KEY", fleet.home.key.secret)
        with Home(fleet.folder / "tower") as tower:
            graded(tower, many(3, ANSWERABLE, "25", ts=datetime(2026, 1, 1, tzinfo=UTC)))
            export(tower, "sft", fleet.folder / "tower.jsonl")
    assert fleet.weekly("--dry-run").returncode == 0
    Hosts(fleet.home).enrol("tower")
    assert "no `fetch` under [commands] brings the exports of tower" in fleet.weekly().stderr
    fleet.configure(fetch=["true"])
    assert ("no export from tower" in fleet.weekly().stderr, fleet.calls()) == (True, [])
    fleet.configure(fetch=["cp", "tower.jsonl", "tower.jsonl.manifest.json", "{exports}"])
    fleet.weekly()
    trained = replies(rows_of(fleet.folder / "seen.jsonl"))
    assert (len(trained), trained.count("25")) == (59, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[commands]\ntrain = "python train.py"', "is a list of words"),
        ('[commands]\ntrain = ["t", "{corpos}"]', "`train` has no {corpos}"),
        ('[commands]\ntrain = ["t", "{digest}"]', "`train` has no {digest}"),
        ('[comands]\ntrain = ["t"]', "unknown field `comands`"),
        ('[candidate]\ntag = "brain"', "must hold {cycle}"),
        ('[serving]\nkannaka = "prime"', "serves one build"),
        ('[serving]\nurl = "127.0.0.1:11434"', "must begin with http"),
        ('[[regrade.graders]]\nurl = "https://judge.example/v1"\nmodel = "j"', "set `allow_remote`"),
        ('[[regrade.graders]]\nurl = "http://127.0.0.1:1/v1"\nmodel = "j"\n' * 2, "two graders have one name"),
    ],
)
def test_bad_configuration(tmp_path, text, cause):
    """It is refused on reading, with the cause."""
    (file := tmp_path / "weekly.toml").write_text(text)
    with pytest.raises(BadInput) as error:
        read_config(file)
    assert cause in str(error.value)


def test_the_candidate_is_reached_as_the_serving_build_is(tmp_path):
    """It inherits all but the tag, unless it names a path of its own."""
    (tmp_path / "persona.txt").write_text("Be brief.\n")
    text = '\ufeff[serving]\ntag = "brain"\nurl = "http://127.0.0.1:1/v1"\nsystem = "persona.txt"\n'
    (file := tmp_path / "weekly.toml").write_text(text)
    assert read_config(file).candidate.path("new", tmp_path) == Endpoint("http://127.0.0.1:1/v1", "new", "Be brief.")
    file.write_text(text + '[candidate]\ncommand = ["./ask", "{tag}"]')
    assert read_config(file).candidate.path("new", tmp_path) == Command((str(tmp_path / "ask"), "new"), "new")


def test_placeholders_leave_other_braces_alone():
    """A shell's and awk's braces pass through, and a value is never read as a placeholder itself."""
    assert filled(("{tag}", "${tag} {print}"), {"tag": "{work}", "work": "w"}) == ["{work}", "${tag} {print}"]


def test_the_example_reads():
    """The example in the docs is a valid configuration."""
    assert read_config(Path(__file__).parents[2] / "docs/examples/weekly.toml").commands.release
