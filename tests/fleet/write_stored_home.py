"""Writes a small home, made by today's commands, that every later version must open.

Run it only while the newest format is unreleased. For a later format, raise VERSION and keep the older archives.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from onrecord.probes.generate import new_items
from onrecord.probes.regrade.ballot import Ballot
from onrecord.probes.regrade.packing import Selection, make_pack
from onrecord.probes.sets import set_file
from onrecord.store.home import Home
from onrecord.store.packs import Grader

VERSION = 1
FOLDER = Path(__file__).with_name("stored")
_OLD, _NEW = "sha256:" + "1" * 64, "sha256:" + "2" * 64
_REPLIES = ("25", "31", "That is not in my record.", "Hello there!")


def onrecord(*words, exits=(0,)):
    done = subprocess.run([sys.executable, "-m", "onrecord.cli", *words], capture_output=True, text=True, check=False)
    assert done.returncode in exits, done.stderr
    return done.stdout


def rows():
    for number in range(16):
        yield {
            "id": f"a{number}",
            "citizen": ("ada", "bob")[number % 2],
            "question": "How many nodes are in the pool?",
            "context": [{"id": "m1", "text": "The pool has 25 nodes."}],
            "answer": _REPLIES[number // 2 % 4],
            "model": "brain-v1",
            "ts": f"2026-09-{28 + number // 8}T10:00:{number:02}Z",
            "answerable": True,
        }


def fill_home():
    Path("answers.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows()))
    Path("set.json").write_bytes(set_file(new_items("stored home", 2)))
    onrecord("ingest", "answers.jsonl")
    onrecord("builds", "pin", "brain-v1", _OLD)
    onrecord("builds", "serve", "brain-v1")
    onrecord("builds", "candidate", "brain-v2", "--digest", _NEW)
    onrecord("probe", "register", "set.json", "--name", "stored")
    abstain = shlex.join(["sh", "-c", "cat > /dev/null; echo That is not in my record."])
    onrecord("probe", "run", "set.json", "--command", abstain, "--model", "brain-v1", "--samples", "1", exits=(0, 3, 5))
    with Home() as home:
        pack = make_pack(home, Selection(audit=1, days=100_000))
        for name in ("first", "second"):
            ballot = Ballot(home, pack.id, Grader(name, "agent"))
            while item := ballot.next_item():
                ballot.vote(item.id, "ABSTAINED" if item.asks == "label" else "yes")
    onrecord("gate", "brain-v2", exits=(5,))
    onrecord("forget", "--answer", "a3")


def main():
    FOLDER.mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in [name for name in os.environ if name.startswith(("NATS_", "ONRECORD_"))]:
            del os.environ[name]
        os.environ.update(ONRECORD_HOME="home", ONRECORD_HOST="stored", ONRECORD_KEY="the key of a test's home")
        fill_home()
        (FOLDER / f"table-{VERSION}.json").write_text(onrecord("table", "--json"))
        onrecord("backup", "copy/home")
        shutil.make_archive(str(FOLDER / f"home-{VERSION}"), "zip", "copy")


if __name__ == "__main__":
    main()
