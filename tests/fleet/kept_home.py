"""A small home whose answers are graded, counted and in stored tables."""

import os
from contextlib import ExitStack
from unittest import mock

from nats_servers import LocalServer
from running_services import eventually, running
from spine_samples import COUNTING, answer, settled

from onrecord.store.grades import Grades
from onrecord.store.home import Home
from onrecord.store.hosts import Hosts


def count_everything(home, server_folder):
    """Run the services until the central home holds every grade and every chain's head."""
    with ExitStack() as stack:
        server = stack.enter_context(LocalServer(server_folder))
        stack.enter_context(mock.patch.dict(os.environ, NATS_URL=server.url))
        stack.enter_context(running(home, COUNTING))
        settled(home)
        await_heads(home, home)


def await_heads(central, host):
    marks = [Grades(host).journal.mark(), *(host.ledger_named(name).journal.mark() for name in host.ledger_names())]
    heads, db = {(mark.outbox, mark.head) for mark in marks}, Hosts(central).db
    eventually(lambda: heads <= set(db.rows("SELECT outbox, head FROM marks")))


def make_home(folder):
    """Ada has a0 to a5, two a day up to today; Bob has a0 and b1. Answer a2 of Ada is fabricated."""
    with Home(folder / "home") as home:
        texts = {2: "31 nodes, says MARKER-ada-2"}
        home.record([answer(n, days_ago=2 - n // 2, hour=0, citizen="ada", text=texts.get(n)) for n in range(6)])
        home.record([answer(0, days_ago=1, citizen="bob"), answer(1, days_ago=1, citizen="bob", id="b1")])
        count_everything(home, folder / "server")
    return home.path
