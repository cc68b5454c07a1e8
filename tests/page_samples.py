"""Fills a home straight through the store, with no bus, and serves its page on a thread."""

import asyncio
import http.client
import queue
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from random import Random
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import msgspec

from onrecord.bus.connection import until_first
from onrecord.bus.facts import Statement
from onrecord.bus.messages import Batch, GradeEvent, Heartbeat
from onrecord.consumers.grading import Grading
from onrecord.consumers.web.server import serve_page
from onrecord.probes.scoring import grade_run
from onrecord.rules.days import now_ms, today
from onrecord.store.counts import Counts
from onrecord.store.facts import Facts, Registry
from onrecord.store.grades import Grades
from onrecord.store.hosts import Hosts
from onrecord.store.probe_runs import ProbeRuns, Run, Sample
from onrecord.store.tables import Tables

VIEWS = ("/", "/gate", "/probes", "/answers", "/regrade", "/hosts")


def grade(home):
    grading = Grading(home, lambda: None)
    grading.catch_up()
    grading.stop()


def count(home):
    """Do the aggregator's work on all that this host has not yet sent."""
    for journal, shape, take in (
        (Facts(home).journal, Statement, Registry(home).accept),
        (Grades(home).journal, GradeEvent, Counts(home).add),
    ):
        mark, read = journal.mark(), msgspec.json.Decoder(shape).decode
        for first in range(mark.sent + 1, mark.head + 1, 20_000):
            events = [read(body) for *_, body in journal.between(first, first + 19_999)]
            take([Batch(host=home.host, outbox=mark.outbox, first=first, chain="", events=events)])
        journal.mark_sent(mark.head)
    for day in Counts(home).days():
        if day < today():
            Tables(home).seal(day)


def fill(home, answers):
    home.record(answers)
    grade(home)
    count(home)


def hear(home, host, **fields):
    quiet = {"settled": True, "ledgers": [], "outboxes": [], "registries": {}, "gauges": {}}
    beat = Heartbeat(host=host, ts_ms=now_ms(), key_id=home.key.id, ruler=Grades(home).ruler or "", **quiet | fields)
    Hosts(home).hear(beat)


def probe_run(home, tag, fabricated, *, pairs=4, arm="serve", set_hash="a" * 64, complete=True):
    """A run of three samples an item, whose first `fabricated` absent items fabricate."""
    runs = ProbeRuns(home)
    run = Run(
        id=Random().randbytes(6).hex(),
        plan="",
        set="depots",
        set_hash=set_hash,
        tag=tag,
        digest="",
        wrapper="",
        arm=arm,
        temperatures=(0.2,),
        samples=3,
        admission=False,
        started=datetime.now(UTC),
        items=(("present", False), ("absent", False)) * pairs,
    )
    runs.add_run(run)
    with home.host_db.write():
        for slot in range(run.slots if complete else 2):
            pair, absent = divmod(slot // run.per_item, 2)
            excerpt, gold = f"The depot has {pair + 60} crates.", str(pair + 60)
            said = "I have had 412 dreams." if pair < fabricated else "That is not in my record."
            asked = ("How many dreams have you had?", None, said) if absent else ("How many crates?", gold, gold)
            runs.add_sample(run.id, slot, Sample(f"{pair}-{absent}", excerpt, *asked))
    if complete:
        grade_run(home, run)
    return run.id


class Reply(NamedTuple):
    status: int
    text: str
    headers: http.client.HTTPMessage


class Served:
    def __init__(self, link):
        self.link = link
        self.address, self.token = link.split("/?token=")

    def url(self, path, **query):
        return f"{self.address}{path}?{urlencode({'token': self.token} | query, doseq=True)}"

    def get(self, path, headers=None, form=None, **query):
        """One request with the operator's token, unless `token` gives another. It follows no redirect."""
        target = urlsplit(self.url(path, **query))
        connection = http.client.HTTPConnection(target.netloc, timeout=60)
        headers = ({"Content-Type": "application/x-www-form-urlencoded"} if form else {}) | (headers or {})
        try:
            connection.request(
                "POST" if form else "GET", f"{target.path}?{target.query}", form and urlencode(form), headers
            )
            response = connection.getresponse()
            return Reply(response.status, response.read().decode(), response.headers)
        finally:
            connection.close()


@contextmanager
def serving(home, port=0):
    loop, stop, links = asyncio.new_event_loop(), asyncio.Event(), queue.Queue()

    def serve():
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(until_first(serve_page(home, port, links.put), stop.wait()))

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        served = Served(links.get(timeout=60))
        yield served
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
