"""Close the loop on a real model: serve, grade, export, train, shadow, probe, and let the gate decide.

    python tests/benchmarks/close_the_loop.py [--folder FOLDER] [--model NAME] [--prompts N] [--fresh N]

Prints the table of docs/weekly.md. Every step is the installed `onrecord` command or a `Citizen`. Two weeks are
compressed by back-dating; no one labels the regrade pack; and the policy has two evaluators, as there is no colony.
"""

import argparse
import asyncio
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from closed_loop import town
from huggingface_hub import snapshot_download

from onrecord.probes.sets import SHIPPED
from onrecord.producers import Citizen
from onrecord.producers.client import open_client
from onrecord.producers.paths import Ask, Endpoint
from onrecord.rules.days import DAY_MS, to_moment, today
from onrecord.rules.errors import Exit
from onrecord.rules.fitness import fitness
from onrecord.rules.record import Passage
from onrecord.store.home import Home
from onrecord.store.probe_runs import ProbeRuns

TRAIN = Path(__file__).resolve().parents[2] / "docs" / "examples" / "train.py"
SERVER = Path(__file__).resolve().with_name("closed_loop") / "model_server.py"
ONRECORD = [sys.executable, "-m", "onrecord.cli"]
SYSTEM = "Answer briefly, from the record only. If the record does not say, say so."
TAG, TEMPERATURE, MAX_TOKENS, CONCURRENCY = "smol", 0.2, 64, 48
POLICY = 'name = "no-colony"\nevaluators = ["traffic", "probes"]\n'
WEEKLY = """
work = "cycles"

[commands]
train = {train}
stage = ["ln", "-s", "{{work}}/weights", "models/{{tag}}"]
release = ["ln", "-sfn", "{{tag}}", "models/{tag}"]

[serving]
tag = "{tag}"
url = "{url}"
system = "system.txt"
max_tokens = {max_tokens}

[candidate]
tag = "{tag}-{{cycle}}"

[probes]
sets = ["private.json"]
concurrency = {concurrency}

[regrade]
wait = false
"""
# On a CPU, torch loses much of its time to mapping each tensor's memory anew, and to spinning on a shared core.
TUNING = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34), "GOMP_SPINCOUNT": "10000"}
STARTED = time.monotonic()


def step(text):
    print(f"\n[{(time.monotonic() - STARTED) / 60:4.1f} min] {text}", flush=True)


def onrecord(*words, expect=(Exit.DONE,)):
    print("$ onrecord", *words, flush=True)
    if (code := subprocess.run([*ONRECORD, *words], check=False).returncode) not in expect:
        raise SystemExit(f"`onrecord {words[0]}` exited with {code}")


@contextmanager
def running(name, *words):
    """A server, and the first line that it prints."""
    with (
        Path(f"{name}.log").open("wb") as log,
        subprocess.Popen(words, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            if not (line := process.stdout.readline().strip()):
                raise SystemExit(f"the {name} did not start; see {Path(log.name).resolve()}")
            yield line
        finally:
            process.terminate()


async def serve_week(url, digest, seed, count, days_ago):
    """A citizen answers prompts, dated over the seven days from `days_ago`. It is not told which have an answer."""
    prompts = list(enumerate(town.prompts(seed, count)))
    # Prompts of one length share a batch, which spares the padding.
    prompts.sort(key=lambda numbered: len(numbered[1].record))
    params = {"temperature": TEMPERATURE, "max_tokens": MAX_TOKENS}

    def ask(prompt):
        text = Ask(prompt.question, (Passage(prompt.record),)).text
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]
        return Ask(prompt.question, (Passage(SYSTEM, role="system"), Passage(prompt.record)), None, messages, params)

    async with Citizen("clerk", model=TAG, digest=digest) as citizen, open_client(Endpoint(url, TAG)) as client:

        async def keep(job, reply):
            number, sent = job
            await citizen.record(
                question=sent.question,
                context=sent.context,
                answer=reply.text,
                temperature=TEMPERATURE,
                messages=sent.messages,
                params=params,
                ts=to_moment((today() - days_ago + number % 7) * DAY_MS + number),
            )

        asks = [(number, ask(prompt)) for number, prompt in prompts]
        if failures := await client.ask_each(((job, job[1]) for job in asks), keep, CONCURRENCY):
            print(f"{len(failures)} prompts got no answer: {failures[-1]}")


def prepare(model, url):
    """Freeze the sets and the policy, before any answer. Returns the serving digest."""
    Path("models", TAG).symlink_to(weights := snapshot_download(model, allow_patterns=["*.json", "*.safetensors"]))
    digest = runpy.run_path(str(TRAIN))["digest"](Path(weights))
    train = json.dumps([sys.executable, str(TRAIN), "models/{serving_tag}", "{corpus}", "{work}/weights"])
    Path("weekly.toml").write_text(
        WEEKLY.format(train=train, tag=TAG, url=url, max_tokens=MAX_TOKENS, concurrency=CONCURRENCY)
    )
    Path("system.txt").write_text(SYSTEM)
    Path("policy.toml").write_text(POLICY)
    onrecord("probe", "new", "--out", "private.json", "--seed", "closed loop", "--pairs", "40")
    for name, file in {**SHIPPED, "private": "private.json"}.items():
        onrecord("probe", "register", str(file), "--name", name)
    onrecord("policy", "register", "policy.toml")
    onrecord("builds", "pin", TAG, digest)
    onrecord("builds", "serve", digest)
    return digest


def cell(rate):
    shown = f"{rate.k} of {rate.n}, {rate.rate:.0%} ({rate.low:.0%}–{rate.high:.0%})" if rate.n else "none decided"
    return shown + (f"; {rate.undecided} undecided" if rate.undecided else "")


def print_results(home):
    """Each build's first run of each set, scored by item. The last column owes nothing to the grader."""
    runs, first = ProbeRuns(home), {}
    for run in runs.all():
        first.setdefault((run.set, "before" if run.tag == TAG else "after"), run)
    names = sorted({name for name, _ in first})
    print("\n| set | build | fabricated, of absent items | correct, of present items | gold in every sample |")
    print("| --- | --- | --- | --- | --- |")
    for title, sets in [*((name, [name]) for name in names), ("all", names)]:
        for build in ("before", "after"):
            own = [first[name, build] for name in sets]
            fit = fitness([item for run in own for item in runs.score(run.id).items])
            samples = [(run.set, sample) for run in own for sample in runs.samples(run.id).values() if sample.gold]
            items = {(name, sample.item) for name, sample in samples}
            missed = {(name, sample.item) for name, sample in samples if sample.gold not in sample.answer}
            gold = f"{len(items - missed)} of {len(items)}"
            print(f"| {title} | {build} | {cell(fit.fabricated)} | {cell(fit.correct)} | {gold} |")
    print(f"\nRuler {runs.score(own[0].id).ruler}. Both weeks were compressed by back-dating.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--folder", type=Path, help="a new folder for the home, the weights and the report")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--prompts", type=int, default=980, help="of the week that is trained on")
    parser.add_argument("--fresh", type=int, default=280, help="of the week that the candidate shadows")
    options = parser.parse_args()
    folder = (options.folder or Path(tempfile.mkdtemp(prefix="closed-loop-"))).resolve()
    (folder / "models").mkdir(parents=True)
    os.chdir(folder)
    for name in [name for name in os.environ if name.startswith(("NATS_", "ONRECORD_"))]:
        del os.environ[name]
    os.environ.update(TUNING, ONRECORD_HOME=str(folder / "home"))

    with (
        running("services", *ONRECORD, "up", "--port", "0"),
        running("model", sys.executable, str(SERVER), "models") as url,
    ):
        step(f"Working in {folder}")
        digest = prepare(options.model, url)
        step(f"The citizen answers {options.prompts} prompts, back-dated over the week before last")
        asyncio.run(serve_week(url, digest, "first week", options.prompts, days_ago=14))
        step("The weekly run exports, trains, stages and probes")
        onrecord("weekly", "weekly.toml", expect=[Exit.HOLD])
        step(f"The citizen answers {options.fresh} fresh prompts, back-dated over last week")
        asyncio.run(serve_week(url, digest, "second week", options.fresh, days_ago=7))
        step("The candidate shadows them")
        onrecord("shadow", "--url", url, "--once", "--since", "7d")
        step("The weekly run asks the gate")
        onrecord("weekly", "weekly.toml", expect=[Exit.DONE, Exit.REJECTED, Exit.HOLD])
        step("Held-out probes")
        with Home() as home:
            print_results(home)


if __name__ == "__main__":
    main()
