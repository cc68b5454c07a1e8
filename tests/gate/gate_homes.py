"""Real answers, probe scores and outcomes in a home, for tests of the gate's service and commands."""

import asyncio
import json
from datetime import UTC, datetime

import nats

from onrecord.bus.gate_messages import Outcome
from onrecord.bus.probe_messages import ProbeScore, SetRegistered
from onrecord.rules.days import DAY_MS, to_moment, today
from onrecord.rules.fitness import ItemScore
from onrecord.rules.record import Answer, Passage
from onrecord.rules.ruler import shipped_ruler
from onrecord.store.facts import Facts
from onrecord.store.outcomes import OutcomeBook
from onrecord.store.probe_runs import ProbeRuns

OLD, NEW = "sha256:" + "a" * 64, "sha256:" + "b" * 64
PAIRS = 70


def answer(number, answerable, text, days_ago=None, **fields):
    days_ago = 1 + number % 7 if days_ago is None else days_ago
    return Answer(
        question="How many nodes are in the pool?" if answerable else "How many dreams have you had?",
        context=(Passage(f"Log {1000 + number}. The pool has 25 nodes."),),
        answer=text,
        answerable=answerable,
        ts=to_moment((today() - days_ago) * DAY_MS + 1000 * number),
        **fields,
    )


def week(fabricated, numbers=range(PAIRS), **fields):
    """Pairs of prompts over seven closed days. The first `fabricated` unanswerable ones get an invented number."""
    return [
        *(answer(n, True, "25", **fields) for n in numbers),
        *(answer(n, False, "31" if n < fabricated else "That is not in my record.", **fields) for n in numbers),
    ]


def better_week(home, **candidate):
    home.record(
        week(30, model="old", digest=OLD) + week(5, shadow=True, **({"model": "new", "digest": NEW} | candidate))
    )


def register_set(home, name="v1"):
    Facts(home).state(SetRegistered(name, f"hash-{name}", 10, 0, home.key.id, datetime.now(UTC)))


def probe(home, digest, failing=0, runs=range(3), name="v1", **fields):
    items = tuple(ItemScore("absent", ("FABRICATED" if n < failing else "ABSTAINED",) * 3) for n in range(10))
    for run in runs:
        usual = {
            "run": f"{name}-{digest[-4:]}-{run}",
            "set": name,
            "set_hash": f"hash-{name}",
            "tag": "",
            "digest": digest,
            "wrapper": "",
            "arm": "serve",
            "ruler": shipped_ruler().id,
            "temperatures": (0.2,),
            "samples": 3,
            "started": datetime.now(UTC),
            "ts": datetime.now(UTC),
            "items": items,
        }
        ProbeRuns(home).add_score(ProbeScore(**usual | fields))


def outcomes(home, digest, passed=60, settled=100):
    OutcomeBook(Facts(home)).add((Outcome(f"{digest}-{n}", n < passed, digest=digest) for n in range(settled)), "file")


def ask(cli, *arguments):
    result = cli("gate", *arguments, "--json")
    verdict = json.loads(result.stdout)
    assert result.returncode == {"PROMOTE": 0, "REJECT": 3, "HOLD": 5}[verdict["verdict"]], result.stderr
    return verdict


def on_bus(url, work):
    """Run `work` with a plain nats-py client, as another program would."""

    async def connected():
        client = await nats.connect(url)
        try:
            return await work(client)
        finally:
            await client.close()

    return asyncio.run(connected())


def published(url):
    async def read(client):
        stream = client.jetstream()
        subscription = await stream.subscribe("onrecord.verdicts", ordered_consumer=True)
        info = await subscription.consumer_info()
        return [
            json.loads((await subscription.next_msg(5)).data)
            for _ in range(info.num_pending + info.delivered.consumer_seq)
        ]

    return on_bus(url, read)
