"""Print every verdict, past and future. Only nats-py is needed; `onrecord status --url` gives a private bus's URL."""

import asyncio
import json
import os

import nats


async def main() -> None:
    connection = await nats.connect(os.environ["NATS_URL"])
    subscription = await connection.jetstream().subscribe("onrecord.verdicts", ordered_consumer=True)
    async for message in subscription.messages:
        verdict = json.loads(message.data)
        if message.subject == "onrecord.verdicts" and verdict.get("v") == 1:
            print(verdict["verdict"], verdict["candidate"], *verdict["reasons"], flush=True)


asyncio.run(main())
