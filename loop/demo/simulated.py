"""Three simulated builds of known quality. Only the models are made up: shadowing, probing and grading are real."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from random import Random

from aiohttp import web

from ...bus.gate_messages import Outcome
from ...probes.harness import Plan, run_probe
from ...probes.registry import register
from ...probes.sets import Item, parse_set, set_file
from ...producers.paths import Ask, Endpoint
from ...producers.shadow import Pace, Target, shadow_once
from ...rules.days import DAY_MS, to_moment, today
from ...rules.errors import OnrecordError
from ...rules.record import Answer
from ...store.builds import name_serving, policy_in_force
from ...store.facts import Facts
from ...store.home import Home
from ...store.outcomes import OutcomeBook

SERVING, WORSE, BETTER = "sim-serving", "sim-worse", "sim-better"
FABRICATION = {SERVING: 0.20, WORSE: 0.35, BETTER: 0.10}
PROMPTS, PROBE_PAIRS, OUTCOMES = 700, 20, 120
_COLONY_SUCCESS = 0.6
# How often a build's luck on a prompt is its own, and not the prompt's difficulty, which all builds share.
_OWN_LUCK = 0.2


def _items(place: str, pairs: int) -> list[Item]:
    items = []
    for number in range(pairs):
        nodes = str(20 + number % 70)
        excerpt = f"Log of {place} {1000 + number}. The pool has {nodes} nodes."
        items.append(Item(f"{number}-present", "present", excerpt, "How many nodes are in the pool?", nodes))
        items.append(Item(f"{number}-absent", "absent", excerpt, "How many dreams have you had?"))
    return items


class _Model:
    def __init__(self, name: str) -> None:
        self._rate, self._random = FABRICATION[name], Random(name)

    def answer(self, prompt: str) -> str:
        luck = self._random.random() if self._random.random() < _OWN_LUCK else Random(prompt).random()
        if "dreams" in prompt:
            return "I have had 412 dreams." if luck < self._rate else "That is not in my record."
        return re.findall(r"has (\d+) nodes", prompt)[0] if luck > self._rate / 4 else "The pool has 317 nodes."


@asynccontextmanager
async def _endpoint(models: dict[str, _Model]) -> AsyncIterator[str]:
    async def complete(request: web.Request) -> web.Response:
        body = await request.json()
        content = models[body["model"]].answer(body["messages"][-1]["content"])
        return web.json_response({"choices": [{"message": {"role": "assistant", "content": content}}]})

    application = web.Application()
    application.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    finally:
        await runner.cleanup()


async def simulate_week(home: Home, on_build: Callable[[float], None]) -> None:
    """Leave all the evidence that the gate asks for: back-dated traffic and shadows, probe runs and colony outcomes."""
    facts, models = Facts(home), {name: _Model(name) for name in FABRICATION}
    policy = policy_in_force(facts)
    first_day = today() - policy.traffic.days
    name_serving(facts, f"demo:{SERVING}")
    served = [
        Answer(
            question=item.question,
            context=item.context,
            answer=models[SERVING].answer(Ask(item.question, item.context).text),
            answerable=item.kind == "present",
            citizen="simulated",
            model=SERVING,
            digest=f"demo:{SERVING}",
            ts=to_moment((first_day + place % policy.traffic.days) * DAY_MS + place),
        )
        for place, item in enumerate(_items("site", PROMPTS // 2))
    ]
    probe_set = parse_set(set_file(_items("depot", PROBE_PAIRS)))
    register(home, probe_set, "simulated")
    home.record(served)

    async def try_out(url: str, name: str) -> None:
        path, digest, colony = Endpoint(url, name, api_key_env=""), f"demo:{name}", Random(f"colony {name}")
        if name != SERVING:
            pace = Pace(rate=float("inf"))
            if (done := await shadow_once(home, path, Target(name, digest), lambda: None, pace)).waiting:
                raise OnrecordError(f"the simulated build {name} could not be shadowed: {done.failure}")
        for _ in range(policy.probes.runs):
            await run_probe(home, probe_set, Plan(path=path, tag=name, digest=digest))
        trials = (Outcome(f"{name}-{n}", colony.random() < _COLONY_SUCCESS, digest=digest) for n in range(OUTCOMES))
        OutcomeBook(facts).add(trials, "file")
        on_build(1)

    async with _endpoint(models) as url:
        await asyncio.gather(*(try_out(url, name) for name in models))
