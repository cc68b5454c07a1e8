"""How fast files are read, and how `grade` does on one row and on many. Prints the figures of docs/files.md.

Example: python tests/benchmarks/files.py --rows 100000
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench_inputs import ONRECORD, record_rows, write_rows

from onrecord.producers.files.answers import Found, read_answers
from onrecord.producers.files.identity import with_ids
from onrecord.store.key import Key

READ_ROWS = 20_000
KEY = Key("a key for the benchmark")


def write_formats(folder, rows):
    def texts(row):
        return [item["text"] for item in row["context"]]

    def chat(row):
        turns = (("system", "\n".join(texts(row))), ("user", row["question"]), ("assistant", row["answer"]))
        return {"messages": [{"role": role, "content": text} for role, text in turns]}

    (folder / "array").write_text(json.dumps(rows, indent=2))
    with (folder / "table").open("w", newline="") as file:
        cells = ([row["id"], row["question"], json.dumps(texts(row)), row["answer"]] for row in rows)
        csv.writer(file).writerows([rows[0], *cells])
    ragas = ({"user_input": r["question"], "retrieved_contexts": texts(r), "response": r["answer"]} for r in rows)
    return {
        "our own JSON Lines": write_rows(folder / "own", rows),
        "the same without ids": write_rows(folder / "unnamed", (row | {"id": ""} for row in rows)),
        "a JSON array": folder / "array",
        "CSV": folder / "table",
        "Ragas rows": write_rows(folder / "ragas", ragas),
        "`messages`": write_rows(folder / "chats", map(chat, rows)),
    }


def grade(*words):
    """Seconds on the clock, seconds of CPU over all processes, and the largest process's peak in MiB."""
    began = time.perf_counter()
    process = subprocess.Popen([*ONRECORD, "grade", *words], stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000)
    most = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        one = write_rows(folder / "one", record_rows(1))
        for words in ([one], [one, "--jsonl"]):
            clock, cpu, _ = map(statistics.median, zip(*(grade(*words) for _ in range(9)), strict=True))
            print(f"grade, one row {' '.join(words[1:])}: {clock:.2f} s ({cpu:.2f} s of CPU)")
        for count in (most // 10, most):
            clock, cpu, peak = grade(write_rows(folder / "many", record_rows(count)), "--jsonl")
            print(f"grade, {count:,} rows: {clock:.1f} s, {count / cpu:,.0f} a CPU-second, {peak:.0f} MiB a process")
        for title, path in write_formats(folder, list(record_rows(READ_ROWS))).items():
            began = time.process_time()
            assert sum(isinstance(item, Found) for item in with_ids(read_answers(path), KEY, {})) == READ_ROWS
            print(f"reading {title}: {(time.process_time() - began) / READ_ROWS * 1e6:.1f} µs a row")


if __name__ == "__main__":
    main()
