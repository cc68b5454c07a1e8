"""Streams and durable consumers. Every call is safe to repeat."""

import asyncio

from nats.js import api
from nats.js.errors import NotFoundError

from ..rules.errors import BusError
from .connection import Bus
from .subjects import STREAM_TOPICS, Stream

ACK_WAIT_SECONDS = 20
# The ledgers are the truth, so a stream keeps events only long enough to bridge an outage.
_EVENT_SECONDS = 3 * 86_400
_ABANDONED_SECONDS = 7 * 86_400


async def provision(bus: Bus) -> None:
    await asyncio.gather(*(ensure_stream(bus, stream) for stream in STREAM_TOPICS))


async def ensure_stream(bus: Bus, stream: Stream) -> api.StreamInfo:
    """Create the stream if it is missing. One that exists keeps the limits that its operator gave it."""
    name = bus.subjects.stream(stream)
    try:
        return await bus.js.stream_info(name)
    except NotFoundError:
        return await bus.js.add_stream(
            name=name,
            subjects=[bus.subjects.of(topic) for topic in STREAM_TOPICS[stream]],
            storage=api.StorageType.FILE,
            # A full stream must refuse the publish, which the outbox then holds, rather than drop unread events.
            discard=api.DiscardPolicy.NEW,
            max_age=0 if stream == "results" else _EVENT_SECONDS,
            num_replicas=bus.address.replicas,
        )


async def ensure_consumer(bus: Bus, stream: Stream, durable: str, topic: str) -> None:
    """Create the durable if it is missing, or again if it is ahead of a stream that lost its tail."""
    name, subject = bus.subjects.stream(stream), bus.subjects.of(topic)
    try:
        consumer = await bus.js.consumer_info(name, durable)
    except NotFoundError:
        consumer = None
    # The stream is read second, so that messages arriving in between cannot make the consumer look ahead.
    state = (await ensure_stream(bus, stream)).state
    if consumer:
        ahead = consumer.delivered is not None and consumer.delivered.stream_seq > state.last_seq
        if not ahead and consumer.config.filter_subject == subject:
            return
        await bus.js.delete_consumer(name, durable)
    config = api.ConsumerConfig(
        name=durable,
        durable_name=durable,
        filter_subject=subject,
        ack_policy=api.AckPolicy.EXPLICIT,
        ack_wait=ACK_WAIT_SECONDS,
        max_deliver=-1,
        max_ack_pending=20_000,
        inactive_threshold=_ABANDONED_SECONDS,
    )
    if (await bus.js.add_consumer(name, config)).config.filter_subject != subject:
        raise BusError(f"the server ignored the filter of consumer {durable}; onrecord needs nats-server 2.9 or later")
