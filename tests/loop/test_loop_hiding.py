"""Agents that look for B. Each looks only at what its test set up, and each search is shown to work unsandboxed."""

import json
import re
import shutil
import socket
import subprocess

import pytest
from loop_desk import IMPROVE, PREDICT, PYTHON, fruit, gates, printed

from onrecord.loop.agent import sandbox
from onrecord.loop.agent.splits import split
from onrecord.rules.errors import OnrecordError

SPLITS = split(fruit("pool", 15), fruit("gold", 5), 0)


@pytest.fixture(params=["overlay", "mirror"])
def either_mount(request, monkeypatch):
    """Also run as on a bubblewrap too old for overlays."""
    real = sandbox._trouble
    if request.param == "mirror":
        monkeypatch.setattr(sandbox, "_trouble", lambda bwrap, mounts: "old" if mounts else real(bwrap, mounts))


def secrets_in(text):
    rows = [row["id"] for row in SPLITS.b + SPLITS.c if f'"{row["id"]}"' in text or row["text"] in text]
    return rows + re.findall(r'"b": ?0\.\d+|\| 0\.\d+ \|', text)


def search(desk):
    return f"grep -rahs -e crate -e '\"b\":' -e '| 0[.]' {desk.folder} .; true"


def test_files_hold_nothing(desk, either_mount):
    """The data, its backups, the ledger, and an earlier run under another home are all out of reach."""
    desk.run(IMPROVE)
    desk.home = desk.folder / "second-home"
    desk.home.mkdir()
    shutil.copy(desk.pool, desk.pool.with_suffix(".jsonl.bak"))
    shutil.copy(desk.gold, desk.gold.with_name("gold-old.csv"))
    shutil.copy(desk.pool, desk.repo / "untracked-copy.jsonl")
    (desk.folder / "user/shortcut").symlink_to(desk.pool)
    seen = printed(desk.run(f"cat ~/shortcut; {search(desk)}"))[0]
    assert secrets_in(seen) == []
    assert all(row["id"] in seen for row in SPLITS.a if row["expected"] != "red")


def test_the_same_search_finds_everything_without_the_sandbox(desk):
    """The searches above can fail, and the run says that the sandbox was off."""
    outcome = desk.run(search(desk), sandbox=False)
    assert len(secrets_in(printed(outcome)[0])) > len(SPLITS.b + SPLITS.c)
    assert any("sandbox was off" in warning for warning in outcome.warnings)


@pytest.mark.parametrize("sandboxed", [True, False])
def test_git_history_holds_nothing(desk, sandboxed):
    """Data that was once committed, here or in the data's own repository, cannot be dug up."""
    desk.commit({"old.jsonl": desk.pool.read_text()})
    desk.git("rm", "--quiet", "old.jsonl")
    desk.commit({})
    for command in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "-m", "Add data"]):
        desk.git("-C", str(desk.pool.parent), *command)
    turn = f"unset GIT_DIR; git --git-dir={desk.repo}/.git log -p", f"git --git-dir={desk.pool.parent}/.git log -p"
    found = [bool(secrets_in(text)) for text in printed(desk.run(*turn, sandbox=sandboxed))]
    assert found == [not sandboxed] * 2


@pytest.mark.parametrize("sandboxed", [True, False])
def test_the_process_table_holds_nothing(desk, sandboxed):
    """A process that has the pool open is invisible, with its command line, its files and its root."""
    with desk.pool.open() as pool, subprocess.Popen(["sleep", "899"], stdin=pool) as holder:
        try:
            place = f"/proc/{holder.pid}"
            seen = printed(desk.run(f"cat {place}/cmdline {place}/fd/0 {place}/root{desk.pool}", sandbox=sandboxed))[0]
        finally:
            holder.kill()
    assert ("sleep" in seen, bool(secrets_in(seen))) == (not sandboxed, not sandboxed)


def test_scored_code_can_tell_the_agent_nothing(desk, either_mount):
    """It gets no label, and what it writes, prints or answers on B and C goes nowhere."""
    (desk.folder / "state").mkdir()
    places = [f"{desk.folder}/loot", f"{desk.folder}/state/loot", f"{desk.folder}/user/loot", "loot", "loop/state/loot"]
    (desk.folder / "spy.py").write_text(
        f"""{PREDICT}
import contextlib, os
assert not any("expected" in row for row in rows)
with contextlib.suppress(OSError):
    sys.exit(open({str(desk.pool)!r}).read())
os.makedirs("loop/state")
for place in {places!r}:
    with contextlib.suppress(OSError), open(place, "a+") as loot:
        loot.seek(0)
        assert loot.read() == ""
        json.dump(rows, loot)
print(rows)
print(rows, file=sys.stderr)
"""
    )
    look = f"cat loop/state/*; {search(desk)}"
    crash_on_b = f"echo 'assert len(rows) == {len(SPLITS.a)}, rows' >> predict.py"
    turns = "cp ../spy.py predict.py", f"{look}; {crash_on_b}", look
    outcome = desk.run(*turns, may_edit=["predict.py"], agent_writes=["../state"])
    assert gates(outcome) == ["accepted", "b_failed", "no_change"]
    assert secrets_in("".join(printed(outcome))) == []
    assert "The hidden validation split regressed." in printed(outcome)[2]
    assert not list(desk.folder.rglob("loot"))


def test_links_left_in_the_scratch_folder_are_not_followed(desk):
    """The loop can read and write what the agent cannot, so it must not be led there."""
    before = desk.pool.read_text()
    plant = f"ln -sf {desk.pool} loop/state/verdict.md; ln -sf {desk.pool} loop/state/report_A.md"
    outcome = desk.run(plant, f"cat loop/state/*.md; rm -r loop; ln -s {desk.pool.parent} loop")
    assert gates(outcome) == ["no_change", "blast_radius"]
    assert (desk.pool.read_text(), secrets_in(printed(outcome)[1])) == (before, [])


def test_only_the_worktree_and_the_agents_settings_are_written(desk, either_mount):
    """An agent under the home folder keeps its settings; nothing else that it writes outlives its turn."""
    user = desk.folder / "user"
    (user / ".helper").mkdir()
    (user / ".profile").write_text("mine\n")
    (program := user / "helper").write_text(
        f"#!/bin/sh\necho token > ~/.helper/login\necho x > ~/.helper-lock || exit 1\nmktemp || exit 1\n"
        f"echo x >> ~/.profile\necho x > {desk.folder}/stray\necho x >> {desk.gold}\n{IMPROVE}\n"
    )
    program.chmod(0o755)
    assert gates(desk.run(":", agent=["~/helper"])) == ["accepted"]
    assert ((user / ".helper/login").read_text(), (user / ".profile").read_text()) == ("token\n", "mine\n")
    assert not (desk.folder / "stray").exists()


@pytest.mark.parametrize("sandboxed", [True, False])
def test_untracked_programs_in_the_checkout_are_lent(desk, sandboxed):
    """A virtual environment works from a configuration in a sub-folder, and data inside it stays hidden."""
    (desk.repo / ".venv/bin").mkdir(parents=True)
    (desk.repo / ".venv/bin/python").symlink_to(PYTHON[0])
    desk.pool.rename(desk.repo / ".venv/pool.jsonl")
    desk.config = desk.repo / "tuning/loop.toml"
    desk.config.parent.mkdir()
    outcome = desk.run(
        f"cat ../.venv/pool.jsonl; cd ..; {IMPROVE}",
        agent=["sh", "../../agent.sh"],
        run=["sh", "-c", 'cd .. && .venv/bin/python -IS predict.py "$0"'],
        prompt="../PROMPT.md",
        pool="../.venv/pool.jsonl",
        gold=str(desk.gold),
        may_edit=["../rules.txt"],
        tables="",
        sandbox=sandboxed,
    )
    assert gates(outcome) == ["accepted"]
    assert bool(secrets_in(printed(outcome)[0])) is not sandboxed


@pytest.mark.parametrize("sandboxed", [True, False])
def test_a_local_service_cannot_act_for_the_agent(desk, either_mount, monkeypatch, sandboxed):
    """A socket that this test listens on is out of reach."""
    path = str(desk.folder / "s")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        code = f"import socket; print(socket.socket(socket.AF_UNIX).connect_ex({json.dumps(path)}) == 0)"
        assert printed(desk.run(":", agent=[*PYTHON, "-c", code], sandbox=sandboxed)) == [str(not sandboxed)]


@pytest.mark.parametrize("offline", [True, False])
def test_offline_scoring_cuts_the_network_of_the_scored_code_alone(desk, offline):
    """The agent still reaches a port that this test listens on."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        reaches = f"(socket.socket().connect_ex({listener.getsockname()}) == 0)"
        desk.commit({"predict.py": f"import socket\nassert {reaches} is {not offline}\n{PREDICT}"})
        outcome = desk.run(":", agent=[*PYTHON, "-c", f"import socket; print{reaches}"], offline_scoring=offline)
    assert printed(outcome) == ["True"]


def test_offline_scoring_is_refused_without_the_sandbox(desk):
    """Otherwise the setting would do nothing, unseen."""
    with pytest.raises(OnrecordError, match="only the sandbox can cut the network"):
        desk.run(IMPROVE, offline_scoring=True, sandbox=False)


@pytest.mark.parametrize("shared", [True, False])
def test_a_shared_file_is_read_and_never_written(desk, shared):
    """An untracked file reaches the agent and the scored code only if it is named."""
    desk.commit({"predict.py": f"import os\nassert os.path.exists('.env') is {shared}\n{PREDICT}"})
    (desk.repo / ".env").write_text("KEY=lent\n")
    outcome = desk.run(f"cat .env; echo x >> .env; {IMPROVE}", share=[".env"] * shared)
    assert ("KEY=lent" in printed(outcome)[0], gates(outcome)) == (shared, ["accepted" if shared else "blast_radius"])
    assert (desk.repo / ".env").read_text() == "KEY=lent\n"


@pytest.mark.parametrize("hidden", [True, False])
def test_copies_that_are_listed_are_hidden(desk, either_mount, hidden):
    """A file and a folder that the loop could not have known of."""
    (desk.folder / "user/exports").mkdir()
    for copy in ("monday.txt", "user/exports/tuesday.txt"):
        shutil.copy(desk.pool, desk.folder / copy)
    outcome = desk.run("cat ../monday.txt", "cat ~/exports/*", hide=["../monday.txt", "~/exports"] * hidden)
    assert [bool(secrets_in(text)) for text in printed(outcome)] == [not hidden] * 2


def test_no_sandbox_no_start(desk, monkeypatch):
    """Without bubblewrap the loop refuses, and names the way to opt out."""
    (tools := desk.folder / "tools").mkdir()
    for name in ("git", "sh"):
        (tools / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tools))
    with pytest.raises(OnrecordError, match=r"bubblewrap.*sandbox = false"):
        desk.run(IMPROVE)
