"""What the leak guard finds, how often it raises a false alarm, and how fast `probe leaks` reads a corpus.

    python tests/benchmarks/leaks.py [--rows N] [UNRELATED.jsonl ...]

Each file given is taken to hold no probe item, so that whatever is found in it is a false alarm.
"""

import argparse
import ast
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from random import Random

from onrecord.probes.generate import new_items
from onrecord.probes.leaks import leak_guard, scan_file
from onrecord.probes.registry import register
from onrecord.probes.sets import SHIPPED, parse_set, read_set, set_file
from onrecord.store.home import Home

PARAPHRASES = Path(__file__).parents[1] / "probes" / "paraphrases.jsonl"


def reformatted(text):
    text = re.sub(r"\b(\d{4})-(\d\d)-(\d\d)\b", r"\3/\2/\1", text)
    return re.sub(r"(?<=\d),(?=\d{3})", "", text).replace("%", " percent").replace("$", "USD ")


def changed(item, random):
    sentences = re.split(r"(?<=\.)\s+", item.excerpt)
    yield "the item as it is", f"{item.excerpt}\n{item.question}"
    yield "its question alone, in lower case", item.question.lower()
    yield "its record in capitals, with other number and date formats", reformatted(item.excerpt).upper()
    yield "its record with the sentences in another order", " ".join(random.sample(sentences, len(sentences)))
    yield "its record with one word in five dropped", " ".join(w for w in item.excerpt.split() if random.random() > 0.2)
    if item.gold:
        yield "the one sentence that holds the answer", next(each for each in sentences if item.gold in each)


def found_table(guard, sets):
    random, outcomes = Random(1), defaultdict(list)
    for name, probe_set in sets.items():
        for item in probe_set.items:
            for change, text in changed(item, random):
                outcomes[change].append(name in {leak.set for leak in guard.find(text)})
    for row in map(json.loads, PARAPHRASES.read_text().splitlines()):
        found = row["set"] in {leak.set for leak in guard.find(row["text"])}
        outcomes[f"its {row['part']} reworded, `{row['set']}`"].append(found)
    print("| a row holds | found |\n| --- | ---: |")
    for change, own in outcomes.items():
        print(f"| {change} | {sum(own)} of {len(own)} |")


def docstrings():
    """Ordinary technical English that is on every machine."""
    for source in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and (text := ast.get_docstring(node)):
                yield text


def chat_row(item):
    turns = {"system": "Answer from the record.", "user": f"{item.excerpt}\n{item.question}", "assistant": item.gold}
    return {"messages": [{"role": role, "content": content or "Not in my record."} for role, content in turns.items()]}


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("unrelated", nargs="*", type=Path)
    parser.add_argument("--rows", type=int, default=100_000)
    arguments = parser.parse_args()
    sets = {name: read_set(path) for name, path in SHIPPED.items()}
    sets["fresh"] = parse_set(set_file(new_items("held out")))

    with tempfile.TemporaryDirectory() as scratch, Home(Path(scratch, "home")) as home:
        for name, probe_set in sets.items():
            register(home, probe_set, name)
        guard = leak_guard(home)
        found_table(guard, sets)

        corpus = write_rows(
            Path(scratch, "same-templates.jsonl"), map(chat_row, new_items("other", arguments.rows // 2))
        )
        prose = write_rows(Path(scratch, "python-docstrings.jsonl"), ({"text": text} for text in docstrings()))
        print("\n| unrelated rows | false alarms |\n| --- | ---: |")
        for path in (corpus, prose, *arguments.unrelated):
            alarms = {line for line, _ in scan_file(guard, path)}
            print(f"| {path.stem} | {len(alarms)} of {len(path.read_bytes().splitlines()):,} |")

        environment = {name: value for name, value in os.environ.items() if not name.startswith(("NATS_", "ONRECORD_"))}
        command = [sys.executable, "-m", "onrecord.cli", "probe", "leaks", corpus]
        started = time.perf_counter()
        done = subprocess.run(command, env=environment | {"ONRECORD_HOME": home.path}, capture_output=True, check=False)
        if done.returncode not in (0, 3):
            raise SystemExit(done.stderr.decode())
        print(
            f"\n`probe leaks` read {arguments.rows:,} rows ({corpus.stat().st_size / 1e6:.0f} MB) "
            f"in {time.perf_counter() - started:.1f} s, {sum(os.times()[2:4]):.1f} s of it CPU."
        )


if __name__ == "__main__":
    main()
