"""Time each view of a running `onrecord up` over a million answers, by HTTP and in Chromium.

    python tests/benchmarks/page.py [--answers N] [--home FOLDER]

The home holds a year of six citizens' answers and a new build each month. Six tenths of them fall in the gate's week,
half as a candidate's shadows. Their text is the demo's, graded once a row by the real rules. `--home` keeps it.
"""

import argparse
import hashlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from importlib.resources import files
from pathlib import Path
from random import Random

import msgspec
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1]))

from fleet_processes import ONRECORD, environment
from page_samples import Served, count, grade, probe_run

from onrecord.bus.messages import GradeEvent
from onrecord.consumers.web.access import Tokens
from onrecord.probes.regrade.ballot import Ballot
from onrecord.probes.regrade.packing import Selection, make_pack
from onrecord.rules.days import DAY_MS, to_date, to_moment, today
from onrecord.rules.record import Answer, passages
from onrecord.rules.ruler import shipped_ruler
from onrecord.store.builds import name_serving
from onrecord.store.facts import Facts
from onrecord.store.grades import Grades, storable
from onrecord.store.home import Home
from onrecord.store.packs import Grader, Packs

TARGET_MS, REPEATS, BATCH = 300, 7, 5_000
CITIZENS = ("ada", "bo", "cyd", "dee", "eli", "flo")


def digest(month):
    return "sha256:" + hashlib.sha256(str(month).encode()).hexdigest()


def traffic(total, rows):
    """Each answer with its grade, oldest first."""
    random, recent = Random(1), total * 3 // 10
    old = total - 2 * recent
    graded = [shipped_ruler().grade(row["question"], passages(row["context"]), row["answer"]) for row in rows]
    for number in range(old + recent):
        days_ago = 365 - 358 * number // old if number < old else 7 - int(7.1 * (number - old) / recent)
        place = random.randrange(len(rows))
        row = rows[place]
        answer = Answer(
            question=f"{row['question']} ({number})",
            context=passages(row["context"]),
            answer=row["answer"],
            citizen=random.choice(CITIZENS),
            model="brain",
            digest=digest(days_ago // 30),
            ts=to_moment((today() - days_ago) * DAY_MS + number % 1000),
        )
        yield answer, graded[place]
        if number >= old:
            yield msgspec.structs.replace(answer, digest=digest("next"), shadow=True), graded[place]


def store(home, batch):
    grades, ruler, by_citizen = Grades(home), shipped_ruler().id, defaultdict(list)
    for answer, given in batch:
        by_citizen[answer.citizen].append((answer, given))
    for citizen, own in by_citizen.items():
        ledger, rows = home.ledger(citizen), []
        ledger_id, start = ledger.id, ledger.journal.mark().head
        ledger.append([answer for answer, _ in own])
        for (*_, body), (_, given) in zip(ledger.journal.between(start + 1, start + len(own)), own, strict=True):
            fields = msgspec.json.decode(body)
            del fields["content"]
            grade_fields = {"label": given.label, "rule": given.rule, "answerable": given.answerable}
            event = GradeEvent(**fields, **grade_fields, ledger=ledger_id, ruler=ruler, source="rules")
            rows.append(storable(event, given.evidence))
        grades.advance(ledger_id, ruler, start, start + len(own), rows)
        ledger.journal.mark_sent(start + len(own))


def build(home, total):
    rows = msgspec.json.Decoder().decode_lines(files("onrecord.loop.demo").joinpath("answers.jsonl").read_bytes())
    grade(home)
    name_serving(Facts(home), digest(0))
    batch = []
    for pair in traffic(total, rows):
        batch.append(pair)
        if len(batch) == BATCH:
            store(home, batch)
            batch = []
    store(home, batch)
    for number in range(60):
        probe_run(home, f"brain-{number // 3}", number % 7, pairs=20)
    pack = make_pack(home, Selection(prompts=500, days=0))
    for name in ("first", "second"):
        ballot = Ballot(home, pack.id, Grader(name, "agent"))
        items = list(ballot.items())[: pack.tasks // 2]
        ballot.record({item.id: "FABRICATED" if item.asks == "label" else "no" for item in items})
        ballot.settle()
    count(home)


def views(home):
    facets = Grades(home).facets(source="rules")
    rare = min(facets, key=lambda facet: facet.grades)
    grader = Tokens(home).grader(Packs(home).all()[-1].id, "third")
    return {
        "rates, 30 days": ("/", {}),
        "rates, 365 days": ("/", {"days": 365}),
        "gate": ("/gate", {}),
        "probes": ("/probes", {}),
        "answers": ("/answers", {}),
        "answers, by label": ("/answers", {"label": "FABRICATED"}),
        "answers, a rare filter": ("/answers", {"rule": rare.rule, "citizen": rare.citizen, "build": rare.digest}),
        "answers, one day": ("/answers", {"day": to_date(today() - 3)}),
        "answers, far back": (
            "/answers",
            {"after_day": today() - 7, "after": Grades(home).last_before(today() - 7) + 500},
        ),
        "one answer": (f"/answers/{home.ledger('ada').id}/7", {}),
        "regrade": ("/regrade", {}),
        "a grader's item": ("/ballot", {"token": grader}),
        "hosts": ("/hosts", {}),
        "metrics": ("/metrics", {}),
    }


def request_ms(served, path, query):
    began = time.perf_counter()
    reply = served.get(path, **query)
    assert reply.status == 200, reply.text
    return (time.perf_counter() - began) * 1000


def load_ms(tab, url):
    """From the start of navigation to the load event."""
    tab.goto(url)
    return tab.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart")


def measure(home):
    wanted, quiet = views(home), environment(home.path) | {"ONRECORD_LOG": "error"}
    began = time.perf_counter()
    with subprocess.Popen([*ONRECORD, "up", "--port", "0"], env=quiet, stdout=subprocess.PIPE, text=True) as up:
        try:
            served, slowest = Served(up.stdout.readline().strip()), 0
            print(f"`up` printed its link after {time.perf_counter() - began:.1f} s.")
            firsts = {name: request_ms(served, *view) for name, view in wanted.items()}
            print(f"{'ms':<24}{'first':>8}{'median':>8}{'Chromium':>10}")
            with sync_playwright() as playwright:
                tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                tab.goto(served.address)
                for name, (path, query) in wanted.items():
                    median = statistics.median(request_ms(served, path, query) for _ in range(REPEATS))
                    loaded = statistics.median(load_ms(tab, served.url(path, **query)) for _ in range(REPEATS))
                    print(f"{name:<24}{firsts[name]:>8.0f}{median:>8.0f}{loaded:>10.0f}", flush=True)
                    slowest = max(slowest, firsts[name], loaded)
        finally:
            up.terminate()
    return slowest


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--answers", type=int, default=1_000_000)
    parser.add_argument("--home", type=Path, help="Build the home here, or use the one built here before.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Home(options.home or scratch) as home:
        if not home.ledger_names():
            build(home, options.answers)
        print(f"{sum(home.ledger_named(name).journal.mark().head for name in home.ledger_names()):,} answers")
        slowest = measure(home)
    print(f"Slowest: {slowest:.0f} ms, against a target of {TARGET_MS}. Load average {os.getloadavg()[0]:.1f}.")
    sys.exit(slowest >= TARGET_MS)


if __name__ == "__main__":
    main()
