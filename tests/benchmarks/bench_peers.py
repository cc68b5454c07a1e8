"""What onrecord is measured beside: a FastStream consumer, and bare aiosqlite inserts. Both commit durably."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

import aiosqlite
import nats
from faststream import AckPolicy
from faststream.nats import JStream, NatsBroker, NatsMessage, PullSub


@asynccontextmanager
async def durable_insert(path):
    async with aiosqlite.connect(path, isolation_level=None) as db:
        await db.execute("PRAGMA journal_mode = WAL")
        await db.execute("PRAGMA synchronous = FULL")
        await db.execute("CREATE TABLE messages (body BLOB)")
        # In autocommit, one call is one durable commit: the quickest form of the peer.
        yield lambda body: db.execute("INSERT INTO messages VALUES (?)", (body,))


async def faststream_rate(url, folder, rows):
    """Messages a second at which it drains a full stream, from its first message to its last."""
    bodies = [json.dumps(row).encode() for row in rows]
    connection = await nats.connect(url)
    stream = connection.jetstream()
    await stream.add_stream(name="peer", subjects=["peer"])
    for start in range(0, len(bodies), 500):
        await asyncio.gather(*(stream.publish("peer", body) for body in bodies[start : start + 500]))
    await connection.close()
    broker, times, done = NatsBroker(url, logger=None), [], asyncio.Event()
    async with durable_insert(folder / "peer.db") as insert:

        @broker.subscriber(
            "peer",
            stream=JStream("peer", declare=False),
            durable="peer",
            pull_sub=PullSub(batch_size=100),
            ack_policy=AckPolicy.ACK,
        )
        async def store(message: NatsMessage) -> None:
            await insert(message.body)
            times.append(time.perf_counter())
            if len(times) == len(bodies):
                done.set()

        await broker.start()
        await done.wait()
        await broker.stop()
    return (len(times) - 1) / (times[-1] - times[0])
