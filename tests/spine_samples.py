"""Small answers whose grades are beyond doubt, and ways to see them through."""

import asyncio

from onrecord.consumers.session import session
from onrecord.rules.days import DAY_MS, to_moment, today
from onrecord.rules.record import Answer, Passage

COUNTING = ("grader", "aggregator")


def answer(number=0, *, days_ago=0, hour=12, text=None, **fields):
    fields = {"id": f"a{number}", "model": "m", "answerable": True, **fields}
    return Answer(
        question="How many nodes are in the pool?",
        context=(Passage(f"The pool has {number + 25} nodes."),),
        answer=text or str(number + 25),
        ts=to_moment((today() - days_ago) * DAY_MS + hour * 3_600_000),
        **fields,
    )


def settled(home):
    async def work():
        async with session(home) as opened:
            return await opened.settle(40)

    assert asyncio.run(work()) == ""
