"""`make bench`: each path beside its peer, in one run. Name parts to run only those."""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import nats
import psutil
import uvloop
from bench_inputs import (
    CANDIDATE,
    ONRECORD,
    SERVING,
    LocalServer,
    environment,
    one_line_rows,
    record_rows,
    running_up,
    write_rows,
)
from bench_peers import durable_insert, faststream_rate

from onrecord.bus.address import Address
from onrecord.bus.connection import connected, until_first
from onrecord.bus.messages import GradeEvent
from onrecord.bus.provision import provision
from onrecord.consumers.aggregator import serve_aggregator
from onrecord.consumers.logs import configure_logs
from onrecord.producers import Citizen
from onrecord.producers.relay import Relay
from onrecord.rules.days import now_ms
from onrecord.store.counts import Counts
from onrecord.store.grades import Grades, storable
from onrecord.store.home import Home

ROUNDS = 3


def report(path, ours, theirs, unit, target):
    print(f"{path:<58}{ours:>11,.2f}{theirs:>11,.2f} {unit:<4}{ours / theirs:>7.2f}x   {target}", flush=True)


def fresh(folder):
    return Path(tempfile.mkdtemp(dir=folder))


def timed(env, *words, codes=(0, 3, 5)):
    start = time.perf_counter()
    done = subprocess.run([*ONRECORD, *map(str, words)], env=env, capture_output=True, check=False)
    assert done.returncode in codes, done.stderr
    return time.perf_counter() - start


def medians(*measures):
    """Take the measures in turn, several times, so that a change in the machine's load falls on all alike."""
    return [statistics.median(own) for own in zip(*([m() for m in measures] for _ in range(ROUNDS)), strict=True)]


def peer_rate(folder):
    with LocalServer(fresh(folder)) as server:
        return uvloop.run(faststream_rate(server.url, server.folder, one_line_rows(10_000)))


def counted(home):
    return home.counts_db.value("SELECT total(n) FROM cells")


def whole_way_rate(folder, path, count):
    """From starting `ingest` until the central counts hold every answer, with `up` running."""
    with running_up(fresh(folder)) as (home, env, _):
        start = time.perf_counter()
        timed(env, "ingest", path)
        while counted(home) < count:
            time.sleep(0.01)
        return count / (time.perf_counter() - start)


def pipeline(folder):
    for count in (10_000, 200_000):
        path = write_rows(folder / "rows.jsonl", one_line_rows(count))
        rates = medians(lambda: whole_way_rate(folder, path, count), lambda: peer_rate(folder))  # noqa: B023
        report(f"{count:,} one-line records, the whole way / FastStream", *rates, "/s", "at least 2")


def records(folder):
    for count in (3_000, 60_000):
        path, env = write_rows(folder / "rows.jsonl", record_rows(count)), environment(folder / "unused")
        rates = medians(lambda: whole_way_rate(folder, path, count), lambda: count / timed(env, "grade", path))  # noqa: B023
        report(f"{count:,} `records`-sized rows, the whole way / `grade`", *rates, "/s", "at least 0.6")


async def aggregator_rate(folder, count, per_message):
    with LocalServer(folder / "server") as server, Home(folder / "host") as host, Home(folder / "central") as central:
        grades, counts = Grades(host), Counts(central)
        fixed = {"ledger": "l", "citizen": "ada", "kind": "served", "key_id": "k", "ruler": "r", "source": "rules"}
        fixed |= {"ts_ms": now_ms(), "digest": SERVING, "label": "CORRECT", "rule": "lookup", "answerable": True}
        grades.append([storable(GradeEvent(seq=n + 1, prompt=os.urandom(16).hex(), **fixed)) for n in range(count)])
        async with connected(Address(server.url), "bench") as bus:
            await provision(bus)
            relay = Relay(grades.journal, host.host)
            for upto in range(per_message, count + 1, per_message):
                await relay.flush(bus, upto, eager=False)

            async def drained():
                while sum(counts.receipts.unbroken().values()) < count:
                    await asyncio.sleep(0.01)

            start = time.perf_counter()
            await until_first(serve_aggregator(central, bus), drained())
            return count / (time.perf_counter() - start)


def aggregator(folder):
    for count, size in ((20_000, 400), (400_000, 400), (20_000, 1)):
        rates = medians(lambda: uvloop.run(aggregator_rate(fresh(folder), count, size)), lambda: peer_rate(folder))  # noqa: B023
        report(f"the aggregator, {count:,} grades, {size} a message / FastStream", *rates, "/s", "at least 10")


async def microseconds_each(call, items, callers):
    async def caller(own):
        for item in own:
            await call(item)

    start = time.perf_counter()
    await asyncio.gather(*(caller(items[n::callers]) for n in range(callers)))
    return (time.perf_counter() - start) / len(items) * 1e6


async def citizen_time(folder, rows, callers):
    async with Citizen(home=folder) as citizen:
        return await microseconds_each(lambda row: citizen.record(**row), rows, callers)


async def insert_time(folder, rows, callers):
    async with durable_insert(folder / "peer.db") as insert:
        return await microseconds_each(insert, [json.dumps(row) for row in rows], callers)


def record(folder):
    with LocalServer(fresh(folder)) as server:
        os.environ["NATS_URL"] = server.url
        for name, rows in (("one-line", list(one_line_rows(5_000))), ("`records`-sized", list(record_rows(5_000)))):
            for callers, target in ((1, "at most 1.5"), (32, "under 1")):
                times = medians(
                    *(
                        lambda way=way: asyncio.run(way(fresh(folder), rows, callers))  # noqa: B023
                        for way in (citizen_time, insert_time)
                    )
                )
                report(f"Citizen.record, {name}, {callers} at once / aiosqlite", *times, "µs", target)
        del os.environ["NATS_URL"]


async def milliseconds_to_grade(home, url):
    os.environ["NATS_URL"], times = url, []
    connection = await nats.connect(url)
    grades = await connection.subscribe("onrecord.grades.*")
    async with Citizen(home=home.path) as citizen:
        for row in record_rows(100):
            await asyncio.sleep(0.1)
            start = time.perf_counter()
            await citizen.record(**row)
            await grades.next_msg(10)
            times.append((time.perf_counter() - start) * 1000)
    await connection.close()
    del os.environ["NATS_URL"]
    return statistics.median(times)


def latency(folder):
    with running_up(fresh(folder)) as (home, env, _):
        took = asyncio.run(milliseconds_to_grade(home, env["NATS_URL"]))
    report("one answer, from `record` to its grade on the bus / target", took, 20, "ms", "under 1")


def footprint(up):
    """The largest peak of `up` and its workers in megabytes, and the share of one core that `up` takes when idle."""
    process = psutil.Process(up.child.pid)
    statuses = (Path(f"/proc/{each.pid}/status").read_text() for each in (process, *process.children()))
    peak = max(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) / 1024
    time.sleep(5)
    return peak, process.cpu_percent(10)


def storage(folder):
    """Bytes an answer in each store, for the sizing."""
    count = 50_000
    with running_up(fresh(folder)) as (home, env, _):
        timed(env, "ingest", write_rows(folder / "rows.jsonl", record_rows(count)))
        timed(env, "table")
    for place in (*sorted(home.path.iterdir()), home.path.with_name("server")):
        if (size := sum(each.stat().st_size for each in (place, *place.rglob("*"))) / count) > 10:
            print(f"{place.name}: {size:,.0f} bytes an answer")


def history(folder):
    """The same last week in both homes; one has nine more weeks before it."""
    week = write_rows(folder / "week.jsonl", one_line_rows(100_000, range(7, 0, -1)))
    earlier = write_rows(folder / "earlier.jsonl", one_line_rows(900_000, range(70, 7, -1)))
    with running_up(fresh(folder)) as (_, short, short_up), running_up(fresh(folder)) as (_, long, long_up):
        for env, files in ((short, [week]), (long, [earlier, week])):
            timed(env, "ingest", *files)
            timed(env, "builds", "serve", SERVING)
            timed(env, "gate", CANDIDATE)
        for words in (["table", "--json"], ["table"], ["table", "--since", "7d"], ["gate", CANDIDATE], ["status"]):
            times = medians(*(lambda env=env: 1000 * timed(env, *words) for env in (long, short)))  # noqa: B023
            name = " ".join(word for word in words if word != CANDIDATE)
            report(f"`{name}`, 1,000,000 answers / 100,000", *times, "ms", "at most 1.5")
        if Path("/proc").is_dir():
            (large, idle), (small, _) = footprint(long_up), footprint(short_up)
            report("peak memory of `up`, 1,000,000 answers / 100,000", large, small, "MB", "under 200 MB, flat")
            print(f"`up` when idle takes {idle:.1f}% of one core")
        first = json.loads(week.open().readline())["id"]
        others = [["--help"], ["explain", first], ["builds"], ["rules"], ["regrade", "pack"], ["verify"]]
        others += [["corpus", "--format", "dpo", "--out", folder / "corpus.jsonl"], ["backup", folder / "backup"]]
        for words in (*others, ["forget", "--answer", first]):
            print(f"`{words[0]}` at 1,000,000 answers: {timed(long, *words):.2f} s", flush=True)


PARTS = {part.__name__: part for part in (pipeline, aggregator, records, record, latency, storage, history)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS))
    configure_logs(30)
    print(f"{'path / beside':<58}{'ours':>11}{'beside':>11}{'ratio':>13}   target")
    for name in parser.parse_args().parts or PARTS:
        with tempfile.TemporaryDirectory(prefix="onrecord-bench-") as scratch:
            PARTS[name](Path(scratch))
