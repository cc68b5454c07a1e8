import json
import sqlite3
from datetime import UTC, datetime

import pytest
from gate_homes import NEW, OLD, PAIRS, answer, ask, better_week, on_bus, outcomes, probe, published, register_set, week
from running_services import eventually, running

from onrecord.bus.facts import HostRetired
from onrecord.bus.probe_messages import SetOpened
from onrecord.consumers import gate as gate_service
from onrecord.consumers.standing import Gate
from onrecord.rules.days import to_date, today
from onrecord.rules.gate.policy import parse_policy
from onrecord.store.builds import name_serving, register_policy, state_corpus
from onrecord.store.facts import Facts
from onrecord.store.grades import Grades
from onrecord.store.home import Home
from onrecord.store.hosts import Hosts
from onrecord.store.verdicts import Verdicts

TWO_EVALUATORS = 'name = "no-colony"\nevaluators = ["traffic", "probes"]\n'


@pytest.fixture
def fleet(services):
    name_serving(Facts(services), OLD)
    return services


def all_evidence(home):
    better_week(home)
    register_set(home)
    for digest in (OLD, NEW):
        probe(home, digest, failing=2)
        outcomes(home, digest)


def test_a_better_build_is_promoted_once_and_replays(fleet, cli, nats_url):
    """The same evidence gives one stored, published and replayable verdict, with no score in it."""
    all_evidence(fleet)
    verdict = ask(cli, "new")
    assert (verdict["verdict"], verdict["candidate"], verdict["serving"]) == ("PROMOTE", NEW, OLD)
    assert ask(cli, NEW) == ask(cli, "bbbbbbbb", "--serving", "old") == verdict
    assert [one for one in published(nats_url) if one["verdict"] == "PROMOTE"] == [verdict]
    json.loads(json.dumps(verdict), parse_float=lambda number: pytest.fail(f"a verdict holds the figure {number}"))

    what_if = ask(cli, OLD, "--serving", NEW)
    assert (what_if["verdict"], what_if["what_if"]) == ("REJECT", True)
    assert what_if["id"] not in [one["id"] for one in published(nats_url)]
    assert what_if["id"] in cli("gate", "--history").stdout
    assert [one["role"] for one in json.loads(cli("builds", "--json").stdout)] == ["serving", ""]

    explained = cli("gate", NEW, "--explain").stdout
    assert all(figure in explained for figure in ("7.1% of 70", "42.9% of 70", "0.800", "60.0% (60/100"))
    outcomes(fleet, NEW, passed=0, settled=300)
    assert ask(cli, NEW)["reasons"] == ["colony_worse"]
    assert ask(cli, "--replay", verdict["id"][:10]) == verdict
    assert cli("builds", "serve", "new").returncode == 0
    assert ask(cli, NEW)["reasons"] == ["candidate_is_serving"]


def test_a_tampered_case_does_not_replay(home, cli):
    """SQLite refuses the change, and with its trigger dropped the replay exits with 4."""
    verdict = Verdicts(home).keep(Gate(home).case(NEW))
    change = "UPDATE cases SET body = CAST(replace(CAST(body AS TEXT), '\"HOLD\"', '\"PROMOTE\"') AS BLOB)"
    with home.central_db.exclusive() as connection:
        with pytest.raises(sqlite3.IntegrityError):
            connection.execute(change)
        connection.execute("DROP TRIGGER cases_no_update")
        connection.execute(change)
    assert cli("gate", "--replay", verdict.id).returncode == 4
    assert "holds no verdict" in cli("gate", "--replay", "nothing").stderr


def test_no_reply_is_an_error(nats_url, cli):
    """With no gate on the bus the command fails, and prints no verdict."""
    result = cli("gate", NEW, "--wait", 0, "--json")
    assert (result.returncode, result.stdout) == (1, "")
    assert "nothing answers on onrecord.gate.query" in result.stderr


def test_builds_must_be_known_and_pinned(services, cli):
    """Each hold names its cure, and a tag that moves takes neither old answers nor the baseline with it."""
    services.record(week(30, model="old") + week(5, model="new", shadow=True))
    assert ask(cli, "other")["reasons"] == ["candidate_unknown", "no_serving_build"]
    assert "builds pin old" in cli("builds", "serve", "old").stderr
    held = ask(cli, "new")
    assert held["reasons"] == ["candidate_unpinned", "serving_unpinned"]
    assert "onrecord builds pin" in held["messages"][0]

    cli("builds", "pin", "old", OLD)
    cli("builds", "pin", "new", NEW)
    assert ask(cli, "new")["evaluators"]["traffic"] == "pass"
    cli("builds", "pin", "old", "sha256:later")
    assert (ask(cli, "new")["serving"], ask(cli, "new")["evaluators"]["traffic"]) == (OLD, "pass")

    cli("builds", "pin", "new", "sha256:other", "--since", f"{to_date(today() - 2)}T00:00:30Z")
    assert str(to_date(today() - 1)) in ask(cli, NEW)["messages"][0]
    cli("builds", "pin", "new", "sha256:there", "--host", "elsewhere")
    assert ask(cli, NEW)["reasons"][0] == "days_missing"


def test_only_the_window_counts(fleet, cli):
    """Fabrications of today, of eight days ago and of another wrapper are no evidence."""
    better_week(fleet)
    for days_ago in (0, 8):
        fleet.record(week(0, range(100, 120), digest=OLD, days_ago=days_ago))
        fleet.record(week(999, range(100, 120), digest=NEW, days_ago=days_ago, shadow=True))
    fleet.record(week(PAIRS, digest=NEW, wrapper="persona", shadow=True))
    assert ask(cli, NEW)["evaluators"]["traffic"] == "pass"
    assert ask(cli, "new+persona")["evaluators"]["traffic"] == "fail"


def test_a_candidate_keeps_the_policy_of_its_first_evidence(fleet, cli, tmp_path):
    """A later policy binds only later builds, even where the earlier one was still unpinned."""
    better_week(fleet, digest="")
    (policy := tmp_path / "policy.toml").write_text("\ufeff" + TWO_EVALUATORS)
    assert cli("policy", "register", policy).returncode == 0
    cli("builds", "pin", "new", NEW)
    fleet.record(week(5, digest="sha256:later", shadow=True))
    register_set(fleet)
    for digest in (OLD, NEW, "sha256:later"):
        probe(fleet, digest)
    earlier, later = ask(cli, NEW), ask(cli, "sha256:later")
    assert (earlier["policy_name"], earlier["verdict"]) == ("default", "HOLD")
    assert (later["policy_name"], later["verdict"], list(later["evaluators"])) == (
        "no-colony",
        "PROMOTE",
        ["traffic", "probes"],
    )

    policy.write_text(TWO_EVALUATORS + "[traffic]\ndays = 1\n")
    assert cli("policy", "register", policy).returncode == 4
    assert json.loads(cli("policy", "show").stdout)["traffic"]["days"] == 7


def test_prompts_from_a_corpus_are_no_evidence(fleet, cli):
    """A corpus counts against the build that it names, and otherwise against builds first seen after it."""
    better_week(fleet)
    learnt = [fleet.key.prompt_hash(one.question, one.context) for one in week(0, range(30))]
    assert ask(cli, NEW)["evaluators"]["traffic"] == "pass"
    state_corpus(Facts(fleet), learnt, "corpus", fleet.key.id)
    assert ask(cli, NEW)["evaluators"]["traffic"] == "pass"
    fleet.record(week(5, digest="sha256:later", shadow=True))
    later = ask(cli, "sha256:later", "--explain")
    assert (later["evaluators"]["traffic"], later["grounds"]["traffic"]["in_corpus"]) == ("hold", 60)
    state_corpus(Facts(fleet), learnt, "corpus", fleet.key.id, "new")
    assert ask(cli, NEW)["evaluators"]["traffic"] == "hold"


def test_which_probe_runs_count(fleet, cli):
    """Bare runs, other rulers and sets spent on admission do not; a run's latest revision does."""
    better_week(fleet)
    for name in ("v1", "spent"):
        register_set(fleet, name)
    Facts(fleet).state(SetOpened("spent", "hash-spent", "run", True, datetime.now(UTC)))
    probe(fleet, OLD)
    probe(fleet, NEW, runs=range(10, 13), arm="bare")
    probe(fleet, NEW, runs=range(20, 23), ruler="another")
    assert "probe_runs_missing" in ask(cli, NEW)["reasons"]
    probe(fleet, NEW, failing=1)
    assert ask(cli, NEW)["reasons"][:2] == ["probe_item_regressed", "learned_the_grader"]
    probe(fleet, NEW, revision=1)
    assert ask(cli, NEW)["evaluators"]["probes"] == "pass"


def test_a_regrade_changes_the_standing_unasked(home, nats_url, monkeypatch):
    """Verdicts come by themselves when evidence arrives, and again when the audit overturns it."""
    monkeypatch.setattr(gate_service, "_WATCH_SECONDS", 0.05)
    name_serving(Facts(home), OLD)
    all_evidence(home)
    with running(home):
        eventually(lambda: (last := Verdicts(home).last_published(NEW)) and last.verdict == "PROMOTE")
        ledger = home.ledger("")
        ours = [entry.event.seq for entry in ledger.entries() if entry.event.digest == NEW]
        Grades(home).regrade([(ledger.id, seq, "FABRICATED", None) for seq in ours])
        eventually(lambda: published(nats_url)[-1]["verdict"] == "REJECT")
    assert [one["verdict"] for one in published(nats_url)][-2:] == ["PROMOTE", "REJECT"]


@pytest.mark.parametrize(("shared_key", "reason"), [(True, "host_not_shadowing"), (False, "hosts_incomplete")])
def test_a_host_holds_the_gate_until_it_is_retired(fleet, cli, tmp_path, monkeypatch, shared_key, reason):
    """A host that does not shadow, or cannot be paired, stops a pass however little traffic it has."""
    better_week(fleet)
    with monkeypatch.context() as patch:
        patch.setenv("ONRECORD_KEY", fleet.key.secret if shared_key else "another key, long enough")
        other = Home(tmp_path / "other")
    with other, running(other, ["grader"]):
        other.record([answer(500, True, "25", digest=OLD)])
        eventually(lambda: reason in (held := ask(cli, NEW))["reasons"] and other.host in " ".join(held["messages"]))
        Facts(fleet).state(HostRetired(other.host))
        eventually(lambda: ask(cli, NEW)["evaluators"]["traffic"] == "pass")


def test_a_missing_host_holds_a_policy_without_traffic(fleet, cli):
    """Its probe runs or outcomes could be the ones that decide."""
    register_policy(Facts(fleet), parse_policy('name = "no-traffic"\nevaluators = ["probes", "colony"]'))
    ask(cli, NEW)
    all_evidence(fleet)
    assert ask(cli, NEW)["verdict"] == "PROMOTE"
    Hosts(fleet).enrol("unheard")
    assert Gate(fleet).case(NEW).verdict.reasons == ("hosts_incomplete",)


def verdict_row(request_id, tier, **more):
    return {
        "schema_version": 1,
        "kind": "verdict",
        "colony": "c",
        "request_id": request_id,
        "model_alias": "new",
        "tier": tier,
    } | more


def test_colony_verdicts_count_once_from_bus_and_file(fleet, cli, nats_url, tmp_path):
    """The file outranks the bus, unsettled tiers are left out, and a bad row loses no good one."""
    cli("builds", "pin", "new", NEW)
    better_week(fleet)

    def counted():
        return ask(cli, NEW, "--explain")["grounds"]["colony"]["candidate"]

    async def publish(client):
        for body in (b"not json", *(json.dumps(verdict_row(name, "new")).encode() for name in ("a", "a", "b"))):
            await client.publish("GRID.c.verdict", body)
        own = {"v": 1, "outcomes": [{"id": "mine", "passed": True, "digest": NEW}] * 2}
        return json.loads((await client.request("onrecord.outcomes", json.dumps(own).encode(), timeout=30)).data)

    assert counted() == {"passed": 0, "settled": 0}
    assert on_bus(nats_url, publish) == {"new": 1, "duplicates": 1, "v": 1}
    eventually(lambda: counted() == {"passed": 1, "settled": 3})
    rows = [
        verdict_row("a", "growing", ts=1_790_000_000_000),
        verdict_row("c", "Established"),
        verdict_row("c", "established"),
        verdict_row("d", "preexisting"),
        verdict_row("e", "thriving"),
        verdict_row("f", "unborn", model_alias="stray"),
        {"kind": "census"},
    ]
    (tmp_path / "verdicts.jsonl").write_text("\n".join(map(json.dumps, rows)))
    first, again = cli("colony", "verdicts.jsonl"), cli("colony", "verdicts.jsonl")
    assert (first.returncode, first.stdout[:20], again.stdout[:20]) == (
        1,
        "2 new, 2 duplicates,",
        "0 new, 4 duplicates,",
    )
    assert "verdicts.jsonl:5: `tier`" in first.stderr
    assert "stray count for no build" in first.stderr
    assert counted() == {"passed": 3, "settled": 4}

    cli("builds", "pin", "new", "sha256:later")
    assert counted() == {"passed": 2, "settled": 3}


def test_the_demo_shows_all_three_verdicts(command, monkeypatch, tmp_path):
    """It runs on a bus and a home of its own, marks real fabrications, and says what is simulated."""
    monkeypatch.setenv("NATS_URL", "not a server")
    result = command("demo")
    assert result.returncode == 0, result.stderr
    real, simulated = result.stdout.split("SIMULATED")
    assert "[[" in real
    assert "\nHOLD " in real
    assert "\nREJECT  demo:sim-worse" in simulated
    assert "\nPROMOTE  demo:sim-better" in simulated
    assert not (tmp_path / "home").exists()
