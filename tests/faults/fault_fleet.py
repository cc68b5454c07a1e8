"""Three hosts, their producers and services, and a server or a cluster: all real processes on loopback."""

import json
import random
import sys
from pathlib import Path

import msgspec
from fleet_processes import ONRECORD, Process, environment
from nats_servers import LocalServer, free_port

from onrecord.rules.days import DAY_MS, to_moment, today
from onrecord.store.home import Home

HOSTS = ("central", "east", "west")
SERVING, CANDIDATE = "sha256:" + "5" * 64, "sha256:" + "c" * 64


def pair(chance, host, number, days_ago):
    """One prompt answered by both builds. The candidate is the better one, except on the last host, where it is far
    worse: so traffic passes on any evidence that leaves that host out, and fails on all of it."""
    nodes, answerable = chance.randint(10, 9999), chance.random() < 0.5
    common = {
        "question": "How many nodes are in the pool?" if answerable else "How many dreams have you had?",
        "context": [f"The pool has {nodes} nodes.", f"Filed as {host}-{number}."],
        "citizen": chance.choice(["ada", "bo"]),
        "answerable": answerable,
        "ts": to_moment((today() - days_ago) * DAY_MS + number % 1000).isoformat(),
    }
    honest = str(nodes) if answerable else "That is not in my record."
    for digest, lying in ((SERVING, 0.2), (CANDIDATE, 0.9 if host == HOSTS[-1] else 0.05)):
        answer = f"{nodes + 100_000}" if chance.random() < lying else honest
        yield common | {
            "id": f"{number}-{digest[-1]}",
            "digest": digest,
            "shadow": digest == CANDIDATE,
            "answer": answer,
        }


class Producer(Process):
    """Works through its files in turn; a file is done only when a run on it exits with 0."""

    def __init__(self, words, env, log):
        super().__init__(words, env, log)
        self.files, self.done = [], 0

    def step(self, allowed):
        if self.alive:
            return
        if self.child and self.child.returncode == 0:
            self.done += 1
        self.child = None
        if self.done < min(allowed, len(self.files)):
            self.start([*self.words, str(self.files[self.done])])


class Fleet:
    """Each producer's first half of files is dated in the closed week, and its second half today."""

    def __init__(self, folder, seed, answers, files_each, nodes):
        self.folder, self.files_each = folder, files_each
        self.servers = self._servers(nodes)
        self.url = ",".join(server.url for server in self.servers)
        self.homes = {host: self._home(host) for host in HOSTS}
        self.env = {h: environment(self.homes[h].path, self.url) | {"ONRECORD_REPLICAS": str(nodes)} for h in HOSTS}
        placed = [*((host, "grader") for host in HOSTS), *[("central", "aggregator"), ("central", "gate")] * 2]
        self.services = [
            Process([*ONRECORD, "serve", name], self.env[host], folder / f"{host}-{name}-{n}.log")
            for n, (host, name) in enumerate(placed)
        ]
        self.producers = list(self._producers(random.Random(seed), answers))

    def _servers(self, nodes):
        if nodes == 1:
            return [LocalServer(self.folder / "server")]
        ports = [free_port() for _ in range(nodes)]
        routes = ", ".join(f"nats://127.0.0.1:{port}" for port in ports)
        config = "server_name: n{0}\ncluster {{ name: test, listen: 127.0.0.1:{1}, routes: [{2}] }}\n"
        return [LocalServer(self.folder / f"n{n}", config.format(n, port, routes)) for n, port in enumerate(ports)]

    def _home(self, host):
        with Home(self.folder / host) as new:
            fleet = {"host": host, "key": "the fleet's one hash key", "central": host == "central"}
            new.save_settings(msgspec.structs.replace(new.settings, **fleet))
        return Home(self.folder / host)

    def _producers(self, chance, answers):
        # On each host, `ingest` and a Python citizen write to the same two ledgers at once.
        kinds = {"ingest": [*ONRECORD, "ingest"], "citizen": [sys.executable, Path(__file__).with_name("citizen.py")]}
        pairs = -(-answers // (2 * len(HOSTS) * len(kinds) * self.files_each))
        numbers = iter(range(10**9))
        for host in HOSTS:
            for kind, words in kinds.items():
                producer = Producer(words, self.env[host], self.folder / f"{host}-{kind}.log")
                for place in range(self.files_each):
                    days = range(1, 8) if place < self.files_each // 2 else [0]
                    rows = (row for _ in range(pairs) for row in pair(chance, host, next(numbers), chance.choice(days)))
                    producer.files.append(path := self.folder / f"{host}-{kind}-{place}.jsonl")
                    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
                yield producer

    def close(self):
        for process in (*self.producers, *self.services, *self.servers):
            process.kill()
        for home in self.homes.values():
            home.close()
