"""Runs a fleet under seeded faults, then compares its tables with an offline `grade` of the same answers."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from fault_fleet import CANDIDATE, HOSTS, SERVING, Fleet
from fault_kinds import faults_for, unfill
from fleet_processes import ONRECORD

from onrecord.bus.connection import BUS_FAILURES
from onrecord.store.builds import name_serving
from onrecord.store.facts import Facts


class Run:
    def __init__(self, fleet, seed, pace):
        self.fleet, self.chance, self.pace = fleet, random.Random(seed), pace
        self.allowed, self.injected = 1, Counter()
        # The closed week is one import: while it lasts, each host says that more is to come.
        self.imports = [home.lock("import") for home in fleet.homes.values()]
        for lock in self.imports:
            lock.take(shared=True)

    def pause(self, seconds):
        end = time.monotonic() + seconds * self.pace
        while True:
            for producer in self.fleet.producers:
                producer.step(self.allowed)
            # The host that tips the verdict finishes last, so that the others' evidence stands alone for a while.
            for lock, own in zip(self.imports, zip(*[iter(self.fleet.producers)] * 2, strict=True), strict=True):
                closed_week_done = all(producer.done >= self.fleet.files_each // 2 for producer in own)
                if closed_week_done and (lock is not self.imports[-1] or self.allowed > self.fleet.files_each * 0.75):
                    lock.release()
            if time.monotonic() >= end:
                return
            time.sleep(0.02)

    def revive(self):
        for server in self.fleet.servers:
            if not server.process or server.process.poll() is not None:
                server.start()
        for service in self.fleet.services:
            if not service.alive:
                service.start()

    def inject(self, count):
        for service in self.fleet.services:
            service.start()
        self.pause(2)
        self.injected["bus_down_at_start"] += 1
        self.revive()
        name_serving(Facts(self.fleet.homes["central"]), SERVING)
        self.until(lambda: set(HOSTS) <= {host["host"] for host in self.command("status", "--json")["hosts"]})
        deck = []
        while self.injected.total() < count:
            self.allowed = 1 + self.fleet.files_each * self.injected.total() // count
            deck = deck or self.chance.sample(faults_for(self.fleet), len(faults_for(self.fleet)))
            fault = deck.pop()
            # A fault that found nothing to break, or no bus to break it on, is not counted.
            with suppress(*BUS_FAILURES, LookupError, OSError, StopIteration):
                fault(self.fleet, self.chance, self.pause)
                self.injected[fault.__name__] += 1
            self.pause(self.chance.uniform(0, 0.5))
            self.revive()
            self.pause(self.chance.uniform(0.2, 1.5))

    def finish(self):
        """From here on nothing is repaired: the fleet must mend itself."""
        self.allowed = self.fleet.files_each
        self.until(lambda: unfill(self.fleet) is None)
        self.until(lambda: all(producer.done == self.allowed for producer in self.fleet.producers))
        self.pause(0)
        expected = self.offline()
        with suppress(TimeoutError):
            self.until(lambda: self.counted() == expected and self.gate()["evaluators"]["traffic"] != "hold")
        counted, verdict = self.counted(), self.gate()
        assert counted == expected, f"lost {(expected - counted).total()}, doubled {(counted - expected).total()}"
        assert verdict["evaluators"]["traffic"] == "fail", verdict
        stored = self.fleet.homes["central"].central_db.rows("SELECT body FROM verdicts")
        decided = {v["evidence"] for (body,) in stored if (v := json.loads(body))["evaluators"]["traffic"] != "hold"}
        assert decided == {verdict["evidence"]}, "a verdict was reached on partial evidence"
        return counted.total()

    def until(self, check, seconds=120):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with suppress(*BUS_FAILURES, json.JSONDecodeError):
                if check():
                    return
            self.pause(0.3)
        raise TimeoutError("the fleet did not reach the awaited state")

    def output(self, *words):
        words = [*ONRECORD, *map(str, words)]
        return subprocess.run(words, env=self.fleet.env["central"], capture_output=True, check=False).stdout

    def command(self, *words):
        return json.loads(self.output(*words))

    def gate(self):
        return self.command("gate", CANDIDATE, "--json")

    def offline(self):
        files = [path for producer in self.fleet.producers for path in producer.files]
        rows = (json.loads(line) for path in files for line in path.read_text().splitlines())
        grades = map(json.loads, self.output("grade", "--jsonl", *files).splitlines())
        return Counter((row["ts"][:10], row["digest"], grade["label"]) for row, grade in zip(rows, grades, strict=True))

    def counted(self):
        counts = Counter()
        for row in self.command("table", "--json", "--wait", "1"):
            counts.update({(row["day"], row["build"], label): n for label, n in row["counts"].items() if n})
        return counts


def run(folder, *, seed, answers, faults, nodes, pace=1.0):
    """Returns the number of answers compared and the faults injected; raises AssertionError on any difference."""
    with closing(Fleet(folder, seed, answers, files_each=max(2, faults // 8 * 2), nodes=nodes)) as fleet:
        trial = Run(fleet, seed, pace)
        trial.inject(faults)
        return trial.finish(), trial.injected


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="shared between one server and a cluster of three")
    parser.add_argument("--answers", type=int, default=50_000, help="for each of the two")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--nodes", type=int, nargs="+", default=[1, 3])
    parser.add_argument("--keep", action="store_true", help="keep the homes and logs")
    options = parser.parse_args()
    for nodes in options.nodes:
        with tempfile.TemporaryDirectory(prefix="onrecord-faults-") as scratch:
            folder = Path(tempfile.mkdtemp(prefix="onrecord-faults-") if options.keep else scratch)
            print(f"{nodes} server(s), in {folder}", flush=True)
            faults = -(-options.faults // len(options.nodes))
            compared, injected = run(folder, seed=options.seed, answers=options.answers, faults=faults, nodes=nodes)
        print(f"  {injected.total()} faults: {dict(injected.most_common())}")
        print(f"  {compared:,} answers: none lost, none doubled, no verdict from partial evidence", flush=True)


if __name__ == "__main__":
    main()
