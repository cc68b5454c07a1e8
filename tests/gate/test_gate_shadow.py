import asyncio
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import msgspec
import pytest
from gate_homes import NEW, OLD, answer

from onrecord.producers import shadow as shadow_module
from onrecord.producers.client import Patience
from onrecord.producers.paths import Command, Endpoint
from onrecord.producers.shadow import Pace, Target, follow_shadow, shadow_once
from onrecord.rules.days import DAY_MS, to_moment, today
from onrecord.rules.errors import FrozenChanged
from onrecord.store import shadow_queue
from onrecord.store.builds import current_candidate, name_serving, pin_tag, register_candidate, retire_candidate
from onrecord.store.facts import Facts

QUICK = Pace(rate=float("inf"), patience=Patience(retries=0))
MESSAGES = [{"role": "system", "content": "You are Ada."}, {"role": "user", "content": "How many?"}]


class Server(ThreadingHTTPServer):
    """An OpenAI-compatible server that lists digests as Ollama does, where it has any."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.digests, self.status = [], {}, lambda _: 200
        self.url = f"http://127.0.0.1:{self.server_port}/v1"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        models = [
            {"name": name, "digest": digest.removeprefix("sha256:")} for name, digest in self.server.digests.items()
        ]
        self.reply(200 if models and self.path == "/api/tags" else 404, {"models": models} if models else {})

    def do_POST(self):
        self.server.requests.append(body := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.reply(self.server.status(body), {"choices": [{"message": {"content": "25"}}]})

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def served(*numbers, **fields):
    return [answer(number, True, "25", **{"model": "old", "digest": OLD, "days_ago": 0} | fields) for number in numbers]


def shadows(home):
    entries = (entry for name in home.ledger_names() for entry in home.ledger_named(name).entries())
    return [entry for entry in entries if entry.event.kind == "shadow"]


async def once(home, server, target=None, pace=QUICK, probe_test=lambda: None):
    return await shadow_once(home, Endpoint(server.url, ""), target or Target("new", NEW), probe_test, pace)


async def test_each_prompt_is_asked_once_as_it_was_sent(home, server):
    """Repeats, probe asks and other shadows are not asked, a second run asks only what is new, and hashes pair."""
    home.record(served(1, messages=MESSAGES, params={"top_p": 0.5}, temperature=0.7, citizen="ada"))
    home.record(
        served(1, 2, citizen="bob") + served(3, probe=True) + served(4, digest="sha256:x", shadow=True) + served(5)
    )
    done = await once(home, server, probe_test=lambda: lambda one: "1005" in one.context[0].text)
    assert (done.answered, done.waiting) == (2, 0)
    assert server.requests[0] == {
        "model": "new",
        "messages": MESSAGES,
        "top_p": 0.5,
        "temperature": 0.7,
        "stream": False,
    }
    assert "Log 1002" in server.requests[1]["messages"][0]["content"]
    first, second = home.ledger("ada").entries()
    assert (second.event.prompt, second.event.digest, second.answer.answerable) == (first.event.prompt, NEW, True)

    home.record(served(2, 6))
    assert ((await once(home, server)).answered, len(server.requests)) == (1, 3)


async def test_a_prompt_is_asked_once_for_each_day_it_was_served(home, server):
    """Otherwise a prompt that keeps coming would count as dropped once its first answer left the window."""
    home.record(served(1, 1, days_ago=1) + served(1, 1) + served(2, digest=NEW))
    held = []
    server.status = lambda _: held.append(home.lock("import").in_use(shared=True)) or 200
    await once(home, server)
    assert [today() - entry.event.ts_ms // DAY_MS for entry in shadows(home)] == [0, 1]
    assert (held[-1], home.lock("import").in_use(shared=True)) == (True, False)


async def test_older_prompts_wait_for_since(home, server, monkeypatch):
    """A first run starts with today's records; `since` reaches further back, the latest day first."""
    home.record(served(1, days_ago=9) + served(2, days_ago=3) + served(3, days_ago=2))
    monkeypatch.setattr(shadow_queue, "today", lambda: today() + 1)
    assert (await once(home, server)).answered == 0
    await once(home, server, pace=msgspec.structs.replace(QUICK, since=to_moment((today() - 7) * DAY_MS)))
    assert [today() - entry.event.ts_ms // DAY_MS for entry in shadows(home)] == [2, 3]


async def test_a_new_wrapper_gets_question_and_record(home, server):
    """The stored request holds the old wrapper, so it is not sent; a command is a path like any other."""
    home.record(served(1, messages=MESSAGES, wrapper="persona"))
    await once(home, server, Target("old", OLD, "neutral"))
    assert "You are Ada" not in json.dumps(server.requests)
    await shadow_once(home, Command((sys.executable, "-c", "print(input())")), Target("cat"), lambda: None, QUICK)
    assert [(one.event.wrapper, one.answer.answer) for one in shadows(home)] == [
        ("neutral", "25"),
        ("", "Record excerpt:"),
    ]


async def test_failed_asks_are_kept_for_the_next_run(home, server):
    """A failure is never recorded as an answer, and does not block the prompts behind it."""
    home.record(served(1, 2, 3))
    server.status = lambda body: 500 if "1002" in json.dumps(body) else 200
    done = await once(home, server)
    assert (done.answered, done.waiting, "HTTP 500" in done.failure) == (2, 1, True)
    server.status = lambda _: 200
    assert ((await once(home, server)).waiting, len(shadows(home)), len(server.requests)) == (0, 3, 4)


async def test_the_digest_is_checked(home, server):
    """Other weights under the tag stop it before any ask, and an answer given as the tag moved is dropped."""
    home.record(served(1, 2))
    pin_tag(Facts(home), "new", OLD)
    with pytest.raises(FrozenChanged, match="a pin"):
        await once(home, server)
    server.digests = {"new:latest": OLD}
    with pytest.raises(FrozenChanged, match="the server"):
        await once(home, server)
    assert not server.requests

    def move_at_the_second_ask(_):
        server.digests = {"new:latest": NEW if len(server.requests) < 2 else OLD}
        return 200

    server.digests, server.status = {"new:latest": NEW}, move_at_the_second_ask
    with pytest.raises(FrozenChanged):
        await once(home, server, Target("new"))
    assert [entry.event.digest for entry in shadows(home)] == [NEW]


async def test_asks_are_spaced_by_the_rate(home, server, monkeypatch):
    """On a clock that only sleeping moves, asks at two a second are half a second apart."""
    clock, asked_at = [1000.0], []

    class Still:
        to_thread, monotonic = staticmethod(asyncio.to_thread), staticmethod(lambda: clock[0])

        @staticmethod
        async def sleep(seconds):
            clock[0] += max(seconds, 0)

    monkeypatch.setattr(shadow_module, "asyncio", Still)
    monkeypatch.setattr(shadow_module, "time", Still)
    server.status = lambda _: asked_at.append(clock[0]) or 200
    home.record(served(1, 2, 3))
    await once(home, server, pace=Pace(rate=2))
    assert [later - earlier for earlier, later in pairwise(asked_at)] == [0.5, 0.5]


async def test_following_takes_up_each_registered_candidate(home, server, monkeypatch):
    """It waits for a candidate, asks new prompts as they come, and moves on to the next candidate."""
    monkeypatch.setattr(shadow_module, "_POLL_SECONDS", 0.01)
    following = asyncio.create_task(follow_shadow(home, Endpoint(server.url, ""), None, lambda: None, QUICK))

    async def until(count):
        while len(shadows(home)) < count:
            assert not following.done(), following.exception()
            await asyncio.sleep(0.01)

    home.record(served(1))
    register_candidate(Facts(home), NEW, "new")
    await until(1)
    home.record(served(2))
    await until(2)
    register_candidate(Facts(home), "sha256:c+w", "next")
    await until(4)
    following.cancel()
    await asyncio.wait([following])
    assert [request["model"] for request in server.requests] == ["new", "new", "next", "next"]
    assert (shadows(home)[-1].event.digest, shadows(home)[-1].event.wrapper) == ("sha256:c", "w")


@pytest.mark.parametrize("end", [retire_candidate, name_serving])
def test_a_candidate_ends_when_retired_or_serving(home, end):
    """It can be registered again afterwards."""
    facts = Facts(home)
    register_candidate(facts, NEW, "new")
    end(facts, NEW)
    assert current_candidate(facts) is None
    register_candidate(facts, NEW, "new")
    assert current_candidate(facts).build == NEW


def test_the_commands_pin_register_and_shadow(services, server, cli):
    """Ollama's list pins a tag, and the registered candidate's answers reach the table as shadow."""
    services.record(served(1, 2))
    server.digests = {"new:latest": NEW}
    assert "no candidate" in cli("shadow", "--url", server.url, "--once").stderr
    assert cli("builds", "pin", "--ollama", server.url).returncode == 0
    assert cli("builds", "candidate", "new").returncode == 0
    assert "Recorded 2 shadow answers" in cli("shadow", "--url", server.url, "--once", "--rate", 1000).stdout
    listed = json.loads(cli("builds", "--json").stdout)
    assert [(one["build"], one["role"], one["tags"], one["served"], one["shadow"]) for one in listed] == [
        (NEW, "candidate", ["new", "new:latest"], 0, 2),
        (OLD, "", ["old"], 2, 0),
    ]
    assert cli("shadow", "--url", server.url, "--model", "new", "--digest", OLD, "--once").returncode == 4
    assert cli("shadow", "--url", server.url, "--rate", "nan").returncode == 2
    assert cli("builds", "retire").returncode == 0
    assert "candidate" not in cli("builds").stdout
