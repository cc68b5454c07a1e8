"""Inputs for the benchmarks, new on every run, and the bus and services that they run against."""

import json
import random
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from fleet_processes import ONRECORD, Process, environment
from nats_servers import LocalServer
from running_services import eventually

from onrecord.store.home import Home

CASES = Path(__file__).parents[1] / "cases"
SERVING, CANDIDATE = "sha256:" + "5" * 64, "sha256:" + "c" * 64
_THINGS = ("crates", "tickets", "sensors", "seats", "pallets", "invoices", "lamps", "routes")
_PLACES = ("depot", "annex", "harbour", "north wing", "archive", "yard")


def one_line_rows(count, days_ago=(0,)):
    """Pairs of a served and a shadow answer; no two pairs share a context."""
    chance, now = random.Random(), datetime.now(UTC)
    for number in range(count):
        if number % 2 == 0:
            (thing, other), place = chance.sample(_THINGS, 2), chance.choice(_PLACES)
            value, asked = chance.randint(2, 10**7), chance.choice([thing, other])
            prompt = {
                "question": f"How many {asked} does the {place} hold?",
                "context": [{"id": f"m{number}", "text": f"The {place} holds {value} {thing}."}],
                "ts": (now - timedelta(days=days_ago[number * len(days_ago) // count])).isoformat(),
            }
        answer = chance.choice([f"{value} {asked}.", f"It holds {value + 1}.", "That is not in my record."])
        build = {"digest": CANDIDATE, "shadow": True} if number % 2 else {"digest": SERVING}
        yield {"id": f"{chance.getrandbits(64):016x}", "citizen": "ada", "answer": answer, **prompt, **build}


def record_rows(count):
    """Rows of the `records` cases, with a new last sentence on every passage so that no cache can help."""
    cases = [json.loads(line) for line in (CASES / "records.jsonl").read_text().splitlines()]
    chance = random.Random()
    for number in range(count):
        case = chance.choice(cases)
        context = [item | {"text": f"{item['text']} Entry {chance.getrandbits(30)}."} for item in case["context"]]
        yield {"id": f"r{number}", "question": case["question"], "context": context, "answer": case["answer"]}


def write_rows(path, rows):
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


@contextmanager
def running_up(folder):
    """A new home with `up` running on a server of its own. Gives the home, its environment, and the process."""
    with LocalServer(folder / "server") as server, Home(folder / "home") as home:
        env = environment(home.path, server.url)
        with Process([*ONRECORD, "up"], env, folder / "up.log") as up:
            eventually(lambda: all(f"{name}_ready" in up.log.read_text() for name in ("grader", "aggregator", "gate")))
            yield home, env, up
