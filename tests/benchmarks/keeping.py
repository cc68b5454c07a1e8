"""Times verify, backup, restore and forget as commands, on homes of one-line answers.

python tests/benchmarks/keeping.py [ANSWERS...]
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory


def onrecord(home, *words):
    """Seconds by the clock, seconds of processor time, and peak megabytes."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NATS_", "ONRECORD_"))}
    began, command = time.monotonic(), [sys.executable, "-m", "onrecord.cli", *map(str, words)]
    process = subprocess.Popen(command, env=environment | {"ONRECORD_HOME": str(home)}, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(folder, answers):
    with (folder / "answers.jsonl").open("w") as file:
        for n in range(answers):
            row = {"id": f"a{n}", "question": "How many nodes?", "context": [f"It has {n} nodes."], "answer": str(n)}
            print(json.dumps(row | {"model": "m", "ts": f"2026-09-{1 + n * 28 // answers:02}T10:00:00Z"}), file=file)
    home = folder / "home"
    onrecord(home, "ingest", folder / "answers.jsonl")
    for name, *call in [
        ("verify", home, "verify"),
        ("backup", home, "backup", folder / "copy"),
        ("restore", folder / "restored", "backup", "--restore", folder / "copy"),
        ("forget one", home, "forget", "--answer", "a7"),
        ("forget half", home, "forget", "--before", "2026-09-15"),
    ]:
        print("{:>9,} answers  {:<12} {:6.2f} s  {:6.2f} s CPU  {:4.0f} MB".format(answers, name, *onrecord(*call)))
    print(
        f"{answers:>9,} answers  the backup holds",
        f"{sum(each.stat().st_size for each in folder.glob('copy/**/*')) / 1e6:.0f} MB",
    )


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or (1_000, 100_000)):
        with TemporaryDirectory() as scratch:
            measure(Path(scratch), size)
