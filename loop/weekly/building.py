"""The first half of a cycle: a corpus becomes a staged and registered candidate."""

import asyncio
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from ...producers.ollama import digest_of, ollama_digests
from ...producers.paths import Endpoint
from ...rules.builds import build_name, short_build
from ...rules.days import to_date, today
from ...rules.errors import OnrecordError
from ...rules.gate.naming import weights_of
from ...store.builds import checked_name, current_candidate, pin_tag, register_candidate, state_corpus
from ...store.cycles import Cycle
from ...store.stability import stable_week
from ..corpus.engagement import read_engagement
from ..corpus.export import export
from ..corpus.manifest import Manifest, manifest_path, read_manifest
from ..corpus.merge import exports_in, fleet_hosts, merge
from .desk import Desk, Waiting
from .sources import blocking, sources

CORPUS = "corpus.jsonl"


def new_cycle(desk: Desk) -> Cycle:
    """Not stored until there is something to train on."""
    day, used = to_date(today()), {cycle.id for cycle in desk.cycles.all()}
    name = next(name for n in count(1) if (name := f"{day}-{n}" if n > 1 else str(day)) not in used)
    tag = checked_name(desk.config.candidate.tag.replace("{cycle}", name), "the candidate's tag")
    return Cycle(id=name, tag=tag, folder=str(desk.work / name))


async def train(desk: Desk, cycle: Cycle) -> Cycle:
    """The corpus is written anew for each attempt, so that it knows of every erasure and probe set since the last."""
    if not (week := stable_week(desk.home)).stable:
        raise Waiting(f"The first week is measurement only. {week.message}")
    _require_no_candidate(desk)
    if lacking := blocking(sources(desk)):
        raise OnrecordError("nothing is trained that could not be judged and released: " + "; ".join(lacking))
    corpus = desk.make_folder(cycle) / CORPUS
    try:
        manifest = await _write_corpus(desk, cycle, corpus)
        _require_worth_training(desk, manifest)
    except Waiting:
        corpus.unlink(missing_ok=True)
        manifest_path(corpus).unlink(missing_ok=True)
        with suppress(OSError):
            corpus.parent.rmdir()
        raise
    desk.say(f"Wrote {manifest.rows:,} {manifest.format.upper()} rows from {manifest.answers:,} answers.")
    await desk.settle()
    try:
        digest = await desk.command("train", desk.cycles.save(cycle), corpus=corpus)
    finally:
        # Text outside the ledgers is beyond the reach of `forget`. The manifest stays.
        corpus.unlink(missing_ok=True)
    return desk.cycles.save(cycle, corpus=manifest.sha256, digest=digest)


async def stage(desk: Desk, cycle: Cycle) -> Cycle:
    _require_no_candidate(desk)
    return desk.cycles.save(cycle, staged=True, digest=await desk.command("stage", cycle) or cycle.digest)


async def register(desk: Desk, cycle: Cycle) -> Cycle:
    """The server's own digest for the tag outranks a printed one, since shadow traffic is checked against it."""
    await desk.settle()
    _require_no_candidate(desk)
    path, serving = desk.candidate_path(cycle.tag), desk.required_serving()
    listed = digest_of(await ollama_digests(path), cycle.tag) if isinstance(path, Endpoint) else ""
    if not (digest := listed or cycle.digest):
        desk.cycles.save(cycle, staged=False)
        raise OnrecordError(
            f"the digest of {cycle.tag} is not known: no Ollama server lists it, and neither the train nor the stage "
            "command ended its output with a line of `sha256:` and 64 hex digits; have the stage command print one"
        )
    if digest == weights_of(serving):
        desk.cycles.save(cycle, staged=False)
        raise OnrecordError(f"{cycle.tag} has the serving build's own digest, so no new weights were staged")
    build, manifest = build_name("", digest, serving.partition("+")[2]), read_manifest(Path(cycle.folder, CORPUS))
    with desk.home.host_db.write():
        state_corpus(desk.facts, manifest.prompts, manifest.sha256, manifest.key_id, build)
        pin_tag(desk.facts, cycle.tag, digest)
        register_candidate(desk.facts, build, cycle.tag)
        cycle = desk.cycles.save(cycle, digest=digest, build=build, registered=datetime.now(UTC))
    desk.say(f"Registered {cycle.tag} ({short_build(build)}) as the candidate.")
    return cycle


def _require_no_candidate(desk: Desk) -> None:
    if other := current_candidate(desk.facts):
        raise Waiting(
            f"There is one candidate at a time, and {short_build(other.build)} was registered by hand. "
            "End it with `onrecord builds serve` or `onrecord builds retire`."
        )


def _require_worth_training(desk: Desk, manifest: Manifest) -> None:
    if manifest.rows < (least := desk.config.corpus.min_rows):
        raise Waiting(f"The corpus has {manifest.rows:,} rows, and training needs {least:,}.")
    if not manifest.balanced:
        raise Waiting("The corpus has more abstentions than correct answers, and would teach a build to refuse.")
    for earlier in desk.cycles.all():
        if earlier.corpus == manifest.sha256 and earlier.ending != "abandoned":
            raise Waiting(f"Cycle {earlier.id} trained on this very corpus. A new one needs another closed day.")


async def _write_corpus(desk: Desk, cycle: Cycle, corpus: Path) -> Manifest:
    """Closed days only: today's prompts are left for the candidate to be judged on."""
    home, settings, until = desk.home, desk.config.corpus, to_date(today() - 1)
    file = desk.folder / settings.engagement
    scores = read_engagement(file, settings.min_engagement) if settings.engagement else None

    async def export_to(out: Path) -> Manifest:
        manifest = await asyncio.to_thread(export, home, settings.format, out, until=until, engagement=scores)
        if scores and (unjoined := scores.unjoined_note()):
            desk.say(unjoined)
        return manifest

    if not desk.config.commands.fetch and fleet_hosts(home) <= {home.host}:
        return await export_to(corpus)
    shutil.rmtree(exports := corpus.with_name("exports"), ignore_errors=True)
    exports.mkdir(mode=0o700)
    try:
        await desk.command("fetch", cycle, exports=exports, until=until)
        if not any(home.host in read_manifest(path).hosts for path in exports_in([exports])):
            await export_to(exports / f"{home.host}.jsonl")
        return await asyncio.to_thread(merge, home, [exports], corpus)
    finally:
        shutil.rmtree(exports, ignore_errors=True)
