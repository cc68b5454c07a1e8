"""A small repository with its data beside it, and scripted agents to run on it."""

import json
import subprocess
import sys
from pathlib import Path

from onrecord.loop.agent.runner import run_loop

PYTHON = [sys.executable, "-I", "-S"]
COLOURS = {"apple": "red", "lime": "green", "plum": "purple", "lemon": "yellow"}
RULES = "apple red\nRegion rules:\nkeep to the north\nEnd of region rules.\n"
PREDICT = """import json, sys
rules = dict(line.split() for line in open("rules.txt") if len(line.split()) == 2)
rows = [json.loads(line) for line in open(sys.argv[1])]
for row in rows:
    print(json.dumps({"id": row["id"], "answer": rules.get(row["text"].split()[0], "unknown")}))
"""
FROZEN = '[[frozen]]\nfile = "rules.txt"\nbegin = "Region rules:"\nend = "End of region rules."\n'
IMPROVE = "echo lime green >> rules.txt"
REGRESS = "echo apple blue >> rules.txt"


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def fruit(name, count):
    return [
        {"id": f"{name}-{word}-{number}", "text": f"{word} crate {name}{number}x", "expected": colour}
        for word, colour in COLOURS.items()
        for number in range(count)
    ]


class Desk:
    def __init__(self, folder):
        self.folder, self.repo, self.home = folder, folder / "repo", folder / "home"
        self.pool, self.gold = folder / "data/pool.jsonl", folder / "data/gold.jsonl"
        self.config = self.repo / "loop.toml"
        self.said = []
        for made in (self.repo, self.home, self.pool.parent):
            made.mkdir(exist_ok=True)
        write_rows(self.pool, fruit("pool", 15))
        write_rows(self.gold, fruit("gold", 5))
        self.git("init", "--quiet", "--initial-branch=main")
        self.configure()
        files = {
            "rules.txt": RULES,
            "predict.py": PREDICT,
            "PROMPT.md": "Improve the rules.\n",
            "README.md": "Fruit.\n",
        }
        self.commit(files | {".gitignore": "*.log\n.venv\n"})

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=self.repo, text=True).strip()

    def commit(self, files):
        for name, text in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Set up")

    def configure(self, tables=FROZEN, **settings):
        settings = {
            "prompt": "PROMPT.md",
            "agent": ["sh", "../agent.sh"],
            "run": [*PYTHON, "predict.py"],
            "pool": "../data/pool.jsonl",
            "gold": "../data/gold.jsonl",
            "may_edit": ["rules.txt"],
        } | settings
        self.config.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()) + tables)

    def script(self, *turns, **settings):
        """An agent that runs one shell snippet a turn, counting turns in its scratch folder."""
        cases = "".join(f"{number})\n{turn}\n;;\n" for number, turn in enumerate(turns, 1))
        count = 'echo >> "$ONRECORD_SCRATCH/turns"\ncase $(wc -l < "$ONRECORD_SCRATCH/turns") in\n'
        (self.folder / "agent.sh").write_text(f"{count}{cases}esac\n")
        self.configure(**({"max_iterations": len(turns)} | settings))

    def run(self, *turns, **settings):
        if turns:
            self.script(*turns, **settings)
        return run_loop(self.config, self.home, self.said.append)


def gates(outcome):
    return [step.gate for step in outcome.iterations]


def ledger(outcome, kind):
    lines = map(json.loads, Path(outcome.ledger).read_text().splitlines())
    return [line for line in lines if line["type"] == kind]


def printed(outcome):
    """What the agent printed, turn by turn."""
    log = Path(outcome.ledger).with_suffix(".log").read_text()
    return [turn.partition("\n")[2].strip() for turn in log.split("--- iteration ")[1:]]
