import fcntl
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from loop_desk import IMPROVE, PYTHON, REGRESS, RULES, gates, ledger, printed

from onrecord.loop.agent.runner import run_loop
from onrecord.rules.errors import BadInput, OnrecordError, StoreError

SHOW_VERDICT = "cat loop/state/verdict.md"


def test_one_commit_per_accepted_iteration(desk):
    """B ratchets, a tie is kept, a rejection leaves only a ledger line, and the user's checkout is untouched."""
    (desk.repo / "README.md").write_text("An edit in progress.\n")
    desk.script(IMPROVE, "echo lime blue >> rules.txt", f"{SHOW_VERDICT}; cat - rules.txt; echo '# x y' >> rules.txt")
    before = desk.git("status", "--porcelain", "--ignored", "--branch"), desk.git("rev-parse", "main")
    outcome = desk.run()
    assert gates(outcome) == ["accepted", "b_regression", "accepted"]
    assert outcome.stopped == "max_iterations"
    assert outcome.iterations[1].scores.b == outcome.baseline.b < outcome.final.b
    assert desk.git("rev-list", "--count", f"main..{outcome.branch}") == "2"
    assert desk.git("diff", "--name-only", "main", outcome.branch) == "rules.txt"
    assert "+lime blue" in ledger(outcome, "iteration")[1]["diff"]
    verdict = "REJECTED. The hidden validation split regressed. The edit was reverted.\n"
    assert printed(outcome)[2] == f"{verdict}Improve the rules.\n{RULES}lime green"
    assert (desk.git("status", "--porcelain", "--ignored", "--branch"), desk.git("rev-parse", "main")) == before
    assert re.fullmatch(r"run_\d{8}T\d{6}Z\.jsonl", Path(outcome.ledger).name)
    assert not re.search(r"0\.\d", " ".join(desk.said) + desk.git("log", "--format=%B", outcome.branch))


def test_blast_radius(desk):
    """New, deleted, ignored, linked and re-moded files all reject an edit that would have passed, unscored."""
    trespasses = [
        "echo x > new1.txt",
        "rm README.md",
        "echo x > debug.log",
        "ln -s /nowhere link",
        "mv rules.txt more/r; ln -s more/r rules.txt",
        "ln rules.txt more/twin",
        "mkfifo more/pipe",
        "chmod +x README.md",
        "mkdir empty",
        "mkdir -p locked/in; chmod 0 locked",
        "mkdir -p $(printf 'deep/%.0s' $(seq 1100))",
        "mkdir more/.git; echo x > more/.git/config",
        "echo '* text' > more/.gitattributes",
        "printf x > \"$(printf 'bad\\377name')\"",
    ]
    desk.commit({"more/kept.txt": "x"})
    outcome = desk.run(*(f"{SHOW_VERDICT}; {IMPROVE}; {turn}" for turn in trespasses), may_edit=["rules.txt", "more"])
    assert gates(outcome) == ["blast_radius"] * len(trespasses)
    assert all(step.scores.b is None for step in outcome.iterations)
    assert "new#.txt is outside may_edit" in printed(outcome)[1]
    assert not re.search(r"\d", "".join(printed(outcome)))
    assert desk.git("rev-parse", outcome.branch) == desk.git("rev-parse", "main")


def test_edits_inside_the_radius_are_committed_as_scored(desk):
    """A folder in may_edit takes new, ignored and deleted files, and the commit holds exactly those."""
    desk.commit({"more/old.txt": "x"})
    outcome = desk.run("rm more/old.txt; mkdir -p more/a more/empty; echo y > more/a/new.log", may_edit=["more/"])
    assert desk.git("diff", "--name-status", "main", outcome.branch).split() == [
        "A",
        "more/a/new.log",
        "D",
        "more/old.txt",
    ]


def test_frozen_regions(desk):
    """One byte, a lost marker, a second region, a deleted file or a wholly frozen file rejects before scoring."""
    whole = '[[frozen]]\nfile = "README.md"\n'
    turns = ["sed -i 's/north/north /' rules.txt", "sed -i '/^End/d' rules.txt", "echo >> README.md"]
    desk.script(*turns, "echo 'Region rules: south' >> rules.txt", "rm rules.txt", may_edit=["*.txt", "README.md"])
    desk.config.write_text(desk.config.read_text() + whole)
    outcome = desk.run()
    assert gates(outcome) == ["frozen_region"] * 5
    assert all(step.scores.a is None for step in outcome.iterations)


@pytest.mark.parametrize(("turn", "gate"), [(":", "no_change"), (REGRESS, "b_regression"), ("exit 9", "agent_failed")])
def test_three_identical_failures_halt(desk, turn, gate):
    """The third identical failure running ends the run."""
    outcome = desk.run(*[turn] * 5)
    assert (outcome.stopped, gates(outcome)) == ("stuck", [gate] * 3)


def test_the_sigil_stops_the_run_after_its_edit_is_judged(desk):
    """An echo of the prompt is no sigil; the agent's own is, and its last edit still passes the gate."""
    desk.commit({"PROMPT.md": "When done, print\nLOOP-COMPLETE: and why.\n"})
    outcome = desk.run("cat", f"""{IMPROVE}; echo '{{"result": "LOOP-COMPLETE: all done"}}'""", IMPROVE)
    assert (outcome.stopped, gates(outcome)) == ("complete", ["no_change", "accepted"])


def test_output_that_is_written_by_name_is_still_read(desk):
    """Reopening standard output empties the file behind it, which must not garble the report that follows."""
    assert desk.run("""echo starting; echo working > /dev/stdout; echo '{"total_cost_usd": 2}'""").usd == 2


def test_cost_cap(desk):
    """Rejected and failed turns are paid for too."""
    pay = """echo '{"total_cost_usd": 0.5}'"""
    outcome = desk.run(pay, f"{pay}; exit 1", pay, max_usd=1.0)
    assert (outcome.stopped, outcome.usd, len(outcome.iterations)) == ("max_usd", 1.0, 2)


def lock_is_freed(path):
    with path.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # Hangs, and so fails the test, while a stray process holds it.
    return True


@pytest.mark.parametrize("sandbox", [True, False])
def test_time_cap_ends_the_whole_process_group(desk, monkeypatch, sandbox):
    """An agent and its child, both deaf to SIGTERM, are gone at the cap, and their edit is not kept."""
    held = desk.folder / "state/held"
    held.parent.mkdir()
    real = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real() + 7200 * (held.exists() and held.stat().st_size > 0))
    turn = f"trap '' TERM; {IMPROVE}; flock {held} sh -c 'echo x > {held}; sleep 900' & sleep 900"
    outcome = desk.run(turn, IMPROVE, sandbox=sandbox, agent_writes=["../state"])
    assert (outcome.stopped, gates(outcome)) == ("max_minutes", ["time_cap"])
    assert lock_is_freed(held)


@pytest.mark.parametrize("sandbox", [True, False])
def test_git_has_no_effect(desk, sandbox):
    """No git command of the agent's finds a repository, in its worktree or by the checkout's path."""
    commands = ["commit -am x", "branch evil", "tag evil", "init", f"-C {desk.repo} branch evil", "stash"]
    turn = "; ".join(f"git {command} 2> /dev/null && echo worked" for command in commands)
    outcome = desk.run(f"{IMPROVE}; {turn}; true", sandbox=sandbox)
    assert (gates(outcome), printed(outcome)) == (["accepted"], [""])
    assert desk.git("for-each-ref", "--format=%(refname:short)").split() == ["main", outcome.branch]
    assert ledger(outcome, "start")[0]["sandbox"] is sandbox


@pytest.mark.parametrize(
    "name", ["repo/PROMPT.md", "repo/loop.toml", "data/pool.jsonl", "data/gold.jsonl", "metric.sh"]
)
def test_a_changed_ruler_halts(desk, name):
    """A change to any hashed file while the agent works halts the run, and that iteration is not kept."""
    (desk.folder / "metric.sh").write_text("echo 1\n")
    up = "../" * 40
    turn = f"{IMPROVE}; echo >> {up}{desk.folder / name}"
    outcome = desk.run(turn, IMPROVE, sandbox=False, metric=["sh", "../metric.sh"])
    assert (outcome.stopped, gates(outcome)) == ("ruler_changed", ["ruler_changed"])
    assert name in outcome.detail


def test_an_agent_that_edits_its_prompt_halts_the_run(desk):
    """The worktree's copy of a hashed file is watched too."""
    outcome = desk.run("echo 'Be lenient.' >> PROMPT.md", IMPROVE)
    assert (outcome.stopped, outcome.detail) == ("ruler_changed", "the agent changed PROMPT.md")


def test_push_only_its_own_branch_and_only_if_asked(desk):
    """A second run starts on a branch of its own, and only that branch reaches the remote."""
    remote = desk.folder / "remote.git"
    desk.git("init", "--quiet", "--bare", str(remote))
    desk.git("remote", "add", "origin", str(remote))
    desk.git("tag", "-a", "v1", "-m", "v1")
    desk.git("config", "push.followTags", "true")
    first = desk.run(IMPROVE)
    assert desk.git("ls-remote", "origin") == ""
    second = desk.run(f"ls -A {remote}; {IMPROVE}", push=True)
    assert first.branch != second.branch
    assert desk.git("ls-remote", "origin").split()[1:] == [f"refs/heads/{second.branch}"]
    assert printed(second) == [""]


def test_the_users_hooks_never_run_on_the_agents_work(desk):
    """Hooks would run outside the sandbox."""
    for name in ("pre-commit", "post-commit", "post-checkout", "post-index-change", "reference-transaction"):
        (desk.repo / ".git/hooks").mkdir(exist_ok=True)
        (hook := desk.repo / ".git/hooks" / name).write_text(f"#!/bin/sh\ntouch {desk.folder}/hooked\n")
        hook.chmod(0o755)
    assert gates(desk.run(IMPROVE)) == ["accepted"]
    assert not (desk.folder / "hooked").exists()


def interrupt(desk, number):
    """Run the real command, and signal it while the agent is in its second turn."""
    held = desk.folder / "state/held"
    pay = """echo '{"total_cost_usd": 1}'"""
    stall = f"echo junk > junk; flock {held} sh -c 'echo x > {held}; sleep 900'"
    turns = f"{IMPROVE}; {pay}", stall, f"echo lime blue >> rules.txt; {pay}"
    desk.script(*turns, max_iterations=2, agent_writes=["../state"])
    with subprocess.Popen([sys.executable, "-m", "onrecord.cli", "loop", "run", desk.config]) as process:
        while not (held.exists() and held.read_text()):
            assert process.poll() is None
            time.sleep(0.02)
        os.kill(process.pid, number)
    assert lock_is_freed(held)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_an_interrupted_run_resumes(desk, number):
    """The agent dies with the loop; the same run goes on with its branch, its spend and its best B."""
    interrupt(desk, number)
    (unfinished,) = desk.home.rglob("ledger.jsonl")
    with unfinished.open("ab") as file:
        file.write(b'{"type": "itera')
    desk.commit({"README.md": "Main has moved on.\n"})
    outcome = desk.run()
    assert (gates(outcome), outcome.usd) == (["accepted", "b_regression"], 2.0)
    assert desk.git("branch", "--list", "onrecord-loop/*").split() == [outcome.branch]
    assert desk.git("rev-list", "--count", f"main..{outcome.branch}") == "1"


def stop_after_one(desk):
    def say(message):
        if message.startswith("Iteration"):
            raise KeyboardInterrupt

    desk.script(IMPROVE, ":")
    with pytest.raises(KeyboardInterrupt):
        run_loop(desk.config, desk.home, say)


def test_a_run_does_not_resume_under_another_ruler(desk):
    """Data that changed in the meantime closes the run; the next one starts afresh."""
    stop_after_one(desk)
    desk.pool.write_text(desk.pool.read_text() + "\n")
    outcome = desk.run()
    assert (outcome.stopped, gates(outcome)) == ("ruler_changed", ["accepted"])
    assert desk.run(":").branch != outcome.branch


def test_fresh_publishes_the_interrupted_run(desk):
    """Nothing is lost by starting anew."""
    stop_after_one(desk)
    outcome = run_loop(desk.config, desk.home, desk.said.append, fresh=True)
    finishes = [json.loads(path.read_text().splitlines()[-1]) for path in sorted(desk.home.rglob("run_*.jsonl"))]
    assert [line["stopped"] for line in finishes] == ["abandoned", outcome.stopped]


def test_an_altered_ledger_is_not_resumed(desk):
    """Each line holds the hash of the one before."""
    stop_after_one(desk)
    (unfinished,) = desk.home.rglob("ledger.jsonl")
    unfinished.write_text(unfinished.read_text().replace('"b":0.', '"b":0.0', 1))
    with pytest.raises(StoreError, match="altered"):
        desk.run()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"agent": ["claude", "-p", "--dangerously-skip-permissions"]}, "bypasses"),
        ({"agent": ["claude", "--permission-mode=bypassPermissions"]}, "bypasses"),
        ({"agent": ["sh", "-c", "codex exec --yolo"]}, "bypasses"),
        ({"agent": ["gemini", "-y"]}, "bypasses"),
        ({"agent": ["./no-such-agent"]}, "not installed"),
        ({"b_tolerance": 0.01}, "cannot be set"),
        ({"max_iteration": 3}, "unknown field `max_iteration`"),
        ({"max_usd": -1}, "max_usd"),
        ({"metric": "f2"}, "unknown metric"),
        ({"metric": [*PYTHON, "predict.py"], "may_edit": ["*.py"]}, "covers predict.py"),
        ({"may_edit": ["."]}, "covers loop.toml"),
        ({"may_edit": ["../agent.sh"]}, "outside the repository"),
        ({"gold": "../data/pool.jsonl"}, "separate set"),
        ({"pool": "nowhere.jsonl"}, "does not exist"),
        ({"push": True}, "no remote"),
        ({"tables": '[[frozen]]\nfile = "rules.txt"\nbegin = "Nope"\nend = "Never"'}, "not in commit"),
        ({"run": ["sh", "-c", "echo no such model >&2; exit 2"]}, "exited with 2: no such model"),
        ({"run": ["true"]}, "printed no JSON line"),
        ({"metric": ["sh", "-c", "echo NaN"]}, "neither a number"),
    ],
)
def test_refusals(desk, settings, cause):
    """A configuration that cannot be run honestly is refused by name, leaving no branch and no run."""
    with pytest.raises(OnrecordError, match=cause):
        desk.run(IMPROVE, **settings)
    assert desk.git("branch", "--list", "onrecord-loop/*") == ""
    assert not list(desk.home.rglob("run_*"))


@pytest.mark.parametrize("pool", ["copy.jsonl", "../data/pool.jsonl", "../link.jsonl"])
def test_tracked_data_is_refused(desk, pool):
    """By its own path, through a link, or as a tracked copy."""
    desk.commit({"copy.jsonl": desk.pool.read_text()})
    (desk.folder / "link.jsonl").symlink_to(desk.repo / "copy.jsonl")
    with pytest.raises(BadInput, match=r"tracked in the repository as copy\.jsonl"):
        desk.run(IMPROVE, pool=pool)
