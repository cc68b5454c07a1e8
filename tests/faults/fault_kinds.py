"""The faults. Each takes the fleet, a source of chance, and a `pause` that keeps the producers going meanwhile."""

import asyncio
import json
import resource
import shutil
import signal
import sys

from onrecord.bus.address import Address
from onrecord.bus.connection import connected
from onrecord.bus.subjects import STREAM_TOPICS

_LATE_CLOCK = (
    "import sys, time; real = time.time_ns; time.time_ns = lambda: real() + int(sys.argv[1]) * 10**9\n"
    "from onrecord.cli.main import onrecord; onrecord(['serve', 'grader'])"
)


def on_bus(fleet, work):
    async def connect():
        async with connected(Address(fleet.url), "faults") as bus:
            return await asyncio.wait_for(work(bus), 10)

    return asyncio.run(connect())


def running(fleet, chance):
    return chance.choice([process for process in (*fleet.producers, *fleet.services) if process.alive])


def kill_producer(fleet, chance, pause):
    for _ in range(100):
        if alive := [producer for producer in fleet.producers if producer.alive]:
            victim = chance.choice(alive)
            pause(chance.uniform(0, 0.8))
            return victim.kill()
        pause(0.02)
    raise LookupError("no producer is running")


def kill_service(fleet, chance, pause):
    chance.choice(fleet.services).kill()


def kill_server(fleet, chance, pause):
    chance.choice(fleet.servers).kill()


def stall(fleet, chance, pause):
    child = chance.choice([running(fleet, chance).child, chance.choice(fleet.servers).process])
    child.send_signal(signal.SIGSTOP)
    try:
        pause(chance.uniform(0.5, 3))
    finally:
        child.send_signal(signal.SIGCONT)


def long_outage(fleet, chance, pause):
    for server in fleet.servers:
        server.kill()
    pause(chance.uniform(3, 8))


def delete_stream(fleet, chance, pause):
    stream = chance.choice([stream for stream in STREAM_TOPICS if stream != "results"])
    on_bus(fleet, lambda bus: bus.js.delete_stream(bus.subjects.stream(stream)))


def lose_tail(fleet, chance, pause):
    """Older message files come back under consumers that have moved on, as after a power failure."""
    (server,) = fleet.servers
    messages = (
        server.store / "jetstream" / "$G" / "streams" / f"onrecord_{chance.choice(['grades', 'answers'])}" / "msgs"
    )
    older = server.folder / "older"
    shutil.rmtree(older, ignore_errors=True)
    shutil.copytree(messages, older)
    pause(2)
    server.kill()
    shutil.rmtree(messages)
    shutil.copytree(older, messages)


def delete_counts(fleet, chance, pause):
    fleet.homes["central"].counts_db.path.unlink()


def kill_leader(fleet, chance, pause):
    leader = on_bus(fleet, lambda bus: bus.js.stream_info("onrecord_grades")).cluster.leader
    next(server for server in fleet.servers if server.folder.name == leader).kill()
    pause(chance.uniform(2, 6))


def full_disk(fleet, chance, pause):
    """Every write to a file fails for one process, as it would with no space left."""
    process = running(fleet, chance)
    child, unlimited = process.child, (resource.RLIM_INFINITY,) * 2
    resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    pause(chance.uniform(1, 3))
    if child.poll() is None:
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, unlimited)


def full_stream(fleet, chance, pause):
    stream = f"onrecord_{chance.choice(['grades', 'answers'])}"

    async def fill(bus):
        info = await bus.js.stream_info(stream)
        await bus.js.update_stream(info.config.evolve(max_bytes=info.state.bytes + 1))

    try:
        on_bus(fleet, fill)
        pause(chance.uniform(1, 3))
    finally:
        unfill(fleet)


def unfill(fleet):
    async def work(bus):
        for info in await bus.js.streams_info():
            if info.config.max_bytes > 0:
                await bus.js.update_stream(info.config.evolve(max_bytes=-1))

    on_bus(fleet, work)


def poison(fleet, chance, pause):
    newer = json.dumps({"v": 2, "host": "east", "outbox": "x", "first": 1, "chain": "", "events": [{}]}).encode()
    body = chance.choice([chance.randbytes(200), b"[" * 1_000_000, newer, b""])
    topic = chance.choice(["grades.east", "answers.east.ada", "facts.east", "probes.x", "hosts.east", "replay.east"])
    on_bus(fleet, lambda bus: bus.nc.publish(bus.subjects.of(topic), body))


def wrong_clock(fleet, chance, pause):
    grader = chance.choice(fleet.services[:3])
    grader.kill()
    grader.start([sys.executable, "-c", _LATE_CLOCK, str(chance.choice([-9, -1, 1, 9]) * 86_400)])
    pause(3)
    grader.kill()


def faults_for(fleet):
    """Kills are listed more than once, since each lands at a different moment."""
    common = [stall, long_outage, delete_stream, delete_counts, full_stream, poison, wrong_clock, kill_server]
    common += [kill_producer, kill_service] * 3 + [full_disk] * hasattr(resource, "prlimit")
    return [*common, lose_tail if len(fleet.servers) == 1 else kill_leader]
