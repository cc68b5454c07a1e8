import json
import re
from datetime import timedelta
from pathlib import Path

from graded_answers import ABSTAINED, INVENTED, rows_of
from weekly_fleet import SERVING, digest

from onrecord.probes.regrade.ballot import Ballot
from onrecord.rules.days import now_ms
from onrecord.store.builds import current_candidate, register_candidate, serving_build
from onrecord.store.cycles import Cycles
from onrecord.store.facts import Facts
from onrecord.store.packs import Grader

UNDECIDED = "Dreams drift by, as ever they do."


def serving(fleet):
    return serving_build(Facts(fleet.home))


def undecided_week(fleet):
    """A shadowed week with one answer that the rules leave to a regrade."""
    fleet.registered()
    *served, last = fleet.serve()
    fleet.shadow(served)
    fleet.shadow([last], UNDECIDED)


def test_a_whole_cycle(fleet):
    """Measurement, then a candidate, then its week, then one release and a report, over several runs."""
    fleet.configure(more='tag = "brain"')
    fleet.serve(range(1, 7))
    early = fleet.weekly()
    assert (early.returncode, fleet.calls()) == (5, [])
    assert "measurement only. 6 of 7 closed days are stable" in early.stdout

    fleet.serve([7])
    fleet.serve([0])
    assert "has shadowed 0 of the last 7" in fleet.weekly().stdout
    assert (fleet.calls(), len(rows_of(fleet.folder / "seen.jsonl"))) == (["train", "stage"], 56)
    assert current_candidate(Facts(fleet.home)).build == digest("new")
    assert not list(fleet.home.path.rglob("*.jsonl"))
    assert fleet.asked == [fleet.cycle.tag] * 4 + ["brain"] * 4

    fleet.shadow(fleet.serve(range(1, 7)))
    assert "has shadowed 6 of the last 7" in fleet.weekly().stdout
    assert (len(fleet.asked), fleet.cycle.verdict, serving(fleet)) == (8, "", SERVING)

    (*served, last) = fleet.serve([7])
    fleet.shadow(served)
    fleet.shadow([last], UNDECIDED)
    done = fleet.weekly("--json")
    outcome = json.loads(done.stdout)
    assert (done.returncode, outcome["state"], outcome["verdict"]["verdict"]) == (0, "released", "PROMOTE")
    assert (fleet.calls(), outcome["alarm"]) == (["train", "stage", "release"], None)
    assert serving(fleet) == Facts(fleet.home).pins().digest("brain", fleet.home.host, now_ms()) == digest("new")
    report = Path(outcome["report"]).read_text()
    assert re.findall("^## (.*)", report, re.M) == ["Verdict", "Traffic", "Probes", "Blind regrade", "Corpus"]
    assert "**PROMOTE**" in report
    assert "| first grader, by second |" in report
    assert report.count("| orchard | candidate |") == report.count("| orchard | serving |") == 2
    assert not re.search("pool|dreams|quinces", report + done.stdout + done.stderr, re.I)


def test_a_worse_candidate_is_never_released(fleet):
    """REJECT retires the candidate and leaves the serving build alone."""
    fleet.registered()
    fleet.shadow(fleet.serve(unanswerable=ABSTAINED), INVENTED)
    assert (fleet.weekly().returncode, fleet.cycle.ending) == (3, "rejected")
    assert (fleet.calls(), serving(fleet), current_candidate(Facts(fleet.home))) == (["train", "stage"], SERVING, None)


def test_corpus_prompts_are_no_evidence(fleet):
    """Shadowing what it was trained on does not give the candidate its week."""
    trained_on = fleet.serve()
    fleet.weekly()
    fleet.shadow(trained_on)
    assert "has shadowed 0 of the last 7" in fleet.weekly().stdout


def test_a_held_candidate_is_retired_at_the_limit(fleet):
    """It goes on gathering evidence until the policy's last day."""
    fleet.registered()
    fleet.shadow(fleet.serve(each=1))
    for days_ago, code in ((27, 5), (1, 3)):
        Cycles(fleet.home).save(fleet.cycle, registered=fleet.cycle.registered - timedelta(days=days_ago))
        held = fleet.weekly()
        assert (held.returncode, held.stdout.split()[0]) == (code, "HOLD")
    assert (fleet.cycle.ending, serving(fleet), current_candidate(Facts(fleet.home))) == ("retired", SERVING, None)


def test_it_waits_for_two_graders(fleet):
    """Without model graders the gate is not asked until people have labelled the one pack."""
    fleet.configure(graders=0)
    undecided_week(fleet)
    for name in ("ada", "bo"):
        waiting = fleet.weekly()
        assert (waiting.returncode, fleet.cycle.verdict) == (5, "")
        assert f"Regrade pack {fleet.cycle.packs[0]} has" in waiting.stdout
        ballot = Ballot(fleet.home, fleet.cycle.packs[0], Grader(name))
        for item in list(ballot.items()):
            ballot.vote(item.id, fleet.reply("judge", json.dumps({"answer": item.answer})))
    assert (fleet.weekly().returncode, len(fleet.cycle.packs)) == (0, 1)


def test_the_alarm_has_no_vote(fleet):
    """Better traffic with flat probes is released, and the output and the report both warn."""
    fleet.candidate_invents = True
    fleet.shadowed()
    done = fleet.weekly()
    assert (done.returncode, fleet.cycle.ending) == (0, "released")
    assert "ALARM: Traffic fabrication fell by 100.0 points, and the probe score moved by +0.0" in done.stdout
    assert "**Alarm.**" in Path(fleet.cycle.folder, "report.md").read_text()


def test_failed_steps_resume_where_they_stopped(fleet):
    """Each failure says how to go on; what has succeeded is not done again, and no corpus is left behind."""
    fleet.serve()
    for step in ("train", "stage"):
        (blocker := fleet.folder / f"{step}.fails").touch()
        failed = fleet.weekly()
        assert (failed.returncode, current_candidate(Facts(fleet.home)), serving(fleet)) == (1, None, SERVING)
        assert f"the {step} command exited with 9" in failed.stderr
        assert "run `onrecord weekly` to go on" in failed.stderr
        assert not list(fleet.home.path.rglob("*.jsonl"))
        blocker.unlink()
    assert (fleet.weekly().returncode, fleet.calls()) == (5, ["train", "train", "stage", "stage"])


def test_the_digest(fleet):
    """A candidate needs one, it must be new, and the server's own outranks what a command printed."""
    fleet.configure(train=["true"])
    fleet.serve()
    assert "is not known" in fleet.weekly().stderr
    fleet.listed[fleet.cycle.tag] = SERVING
    assert "the serving build's own digest" in fleet.weekly().stderr
    fleet.configure(stage=["echo", digest("printed")])
    fleet.listed |= {fleet.cycle.tag: digest("listed"), "brain": digest("moved")}
    moved = fleet.weekly()
    assert (moved.returncode, fleet.cycle.build) == (4, digest("listed"))
    assert "brain" not in fleet.asked


def test_one_candidate_at_a_time(fleet, cli):
    """A candidate registered by hand is waited for, and retiring the run's own by hand ends its cycle."""
    fleet.serve()
    register_candidate(Facts(fleet.home), digest("other"), "other")
    assert ("one candidate at a time" in fleet.weekly().stdout, fleet.calls()) == (True, [])
    cli("builds", "retire")
    fleet.weekly()
    cli("builds", "retire")
    assert (fleet.weekly().returncode, fleet.cycle.ending) == (0, "withdrawn")
    assert "trained on this very corpus" in fleet.weekly().stdout


def test_abandon(fleet):
    """The candidate is retired, and the next cycle has a name and a tag of its own."""
    fleet.registered()
    first = fleet.cycle
    assert (fleet.weekly("--abandon").returncode, current_candidate(Facts(fleet.home))) == (0, None)
    fleet.weekly()
    assert (fleet.cycle.id, fleet.cycle.tag) == (f"{first.id}-2", f"{first.tag}-2")


def test_nothing_is_trained_on_a_lopsided_or_small_corpus(fleet):
    """Abstentions alone would teach refusing."""
    fleet.home.record([each for each in fleet.week() if each.answer == INVENTED])
    assert "The corpus has 8 rows, and training needs 20" in fleet.weekly().stdout
    config = fleet.folder / "weekly.toml"
    config.write_text(config.read_text().replace("min_rows = 20", "min_rows = 1"))
    assert "would teach a build to refuse" in fleet.weekly().stdout
    assert (fleet.calls(), list((fleet.home.path / "weekly").iterdir())) == ([], [])
