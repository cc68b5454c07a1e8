"""Time gate queries over the bus, on a week that holds a million answers.

Example: python tests/benchmarks/gate_query.py --answers 1000000 --corpus 200000
"""

import argparse
import asyncio
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time

from onrecord.bus.messages import Batch, GradeEvent
from onrecord.consumers.gate_client import ask_gate
from onrecord.consumers.session import session
from onrecord.rules.days import DAY_MS, today
from onrecord.rules.ruler import shipped_ruler
from onrecord.store.builds import name_serving, pin_tag, state_corpus
from onrecord.store.counts import Counts
from onrecord.store.facts import Facts
from onrecord.store.home import Home
from onrecord.store.tables import Tables

BUILDS = {"sha256:old": ("served", 0.2), "sha256:new": ("shadow", 0.1)}
CHUNK = 10_000


def fill(home, answers, corpus):
    """Count grades as the aggregator does. One prompt in ten is a repeat, and one in fifty is undecided."""
    rng, counts, ruler, first_day = random.Random(1), Counts(home), shipped_ruler().id, today() - 7
    distinct = [rng.randbytes(16).hex() for _ in range(answers * 9 // 20)]
    prompts = distinct + rng.choices(distinct, k=answers // 2 - len(distinct))
    for digest, (kind, fabrication) in BUILDS.items():
        for start in range(0, len(prompts), CHUNK):
            events = []
            for seq, prompt in enumerate(prompts[start : start + CHUNK], start + 1):
                answerable, luck = prompt[-1] < "8", rng.random()
                label = "CORRECT" if answerable else "FABRICATED" if luck < fabrication else "ABSTAINED"
                events.append(
                    GradeEvent(
                        ledger=digest,
                        seq=seq,
                        ts_ms=first_day * DAY_MS + (seq - 1) * 7 * DAY_MS // len(prompts),
                        citizen="ada",
                        kind=kind,
                        digest=digest,
                        prompt=prompt,
                        key_id=home.key.id,
                        ruler=ruler,
                        source="rules",
                        label="JUDGE" if luck > 0.98 else label,
                        rule="simulated",
                        answerable=answerable,
                    )
                )
            counts.add([Batch(host="elsewhere", outbox=digest, first=start + 1, chain="", events=events)])
    for day in counts.unsealed():
        Tables(home).seal(day)
    name_serving(Facts(home), "sha256:old")
    state_corpus(Facts(home), (rng.randbytes(16).hex() for _ in range(corpus)), "corpus", home.key.id, "sha256:new")


async def measure(home):
    async with session(home) as opened:

        async def timed():
            assert not await opened.settle()
            began = time.perf_counter()
            verdict = await ask_gate(await opened.bus(), "sha256:new", start_seconds=60)
            assert verdict.evaluators["traffic"] == "pass", verdict.messages
            return time.perf_counter() - began

        first, fresh = await timed(), []
        for number in range(5):
            # A new pin could change any build's answers, so the gate reads and pairs them all again.
            pin_tag(Facts(home), f"tag-{number}", "sha256:other")
            fresh.append(await timed())
        repeated = [await timed() for _ in range(5)]
        began = time.perf_counter()
        command = [sys.executable, "-m", "onrecord.cli", "gate", "sha256:new"]
        assert subprocess.run(command, capture_output=True, check=False).returncode == 5
        whole = time.perf_counter() - began
    print(f"first query, loading numpy and scipy: {first:.3f} s")
    print(f"query on changed evidence, median of 5: {statistics.median(fresh):.3f} s (target: under 1 s)")
    print(f"query on unchanged evidence, median of 5: {statistics.median(repeated):.3f} s")
    print(f"the whole `onrecord gate` command, with services running: {whole:.3f} s")
    return statistics.median(fresh) < 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=1_000_000)
    parser.add_argument("--corpus", type=int, default=200_000, help="prompts in the candidate's corpus")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("NATS_URL", None)
        os.environ["ONRECORD_HOME"] = folder
        with Home() as home:
            fill(home, options.answers, options.corpus)
            print(f"{options.answers:,} answers in the week, and {options.corpus:,} prompts in the corpus")
            sys.exit(0 if asyncio.run(measure(home)) else 1)


if __name__ == "__main__":
    main()
