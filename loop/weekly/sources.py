"""Where each step and each evaluator gets what it needs, or that it has no source. Nothing here changes anything."""

import shlex
import shutil
from collections.abc import Iterable, Iterator

import msgspec

from ...bus.probe_messages import SetOpened
from ...probes.registry import registered_sets
from ...probes.sets import SHIPPED, ProbeSet, read_set
from ...producers.paths import Command, Endpoint, ServePath
from ...rules.builds import short_build
from ...rules.days import today
from ...rules.errors import FrozenChanged
from ...rules.gate.policy import Policy
from ...store.bindings import Bindings
from ...store.builds import policy_in_force
from ...store.outcomes import OutcomeCounts
from ...store.stability import stable_week
from ...store.tables import Tables
from ..corpus.merge import fleet_hosts
from .desk import Desk


class Source(msgspec.Struct, frozen=True):
    """A source that is missing and `required` stops training; any other can still turn up during the shadow week."""

    name: str
    found: bool
    detail: str
    required: bool = False


def blocking(found: Iterable[Source]) -> list[str]:
    return [f"{source.name}: {source.detail}" for source in found if source.required and not source.found]


def probe_files(desk: Desk) -> dict[str, ProbeSet]:
    """The configured and the shipped sets by hash. A configured file that is not registered is refused."""
    files = {path: read_set(path) for path in (desk.folder / name for name in desk.config.probes.sets)}
    registered = {each.hash for each in registered_sets(desk.home)}
    for path, probe_set in files.items():
        if probe_set.hash not in registered:
            raise FrozenChanged(
                f"{path} is not a registered probe set: restore it if it has changed, "
                "or freeze it with `onrecord probe register FILE --name NAME`"
            )
    return {each.hash: each for each in (*map(read_set, SHIPPED.values()), *files.values())}


def sources(desk: Desk) -> list[Source]:
    cycle = desk.cycles.current()
    policy = Bindings(desk.home).policy(cycle.build) if cycle and cycle.build else policy_in_force(desk.facts)
    evaluators = {"traffic": _traffic, "probes": _probes, "colony": _colony}
    return [
        _serving(desk),
        _corpus(desk),
        *(_command(desk, step) for step in ("train", "stage")),
        *(source for name in policy.evaluators for source in evaluators[name](desk, policy)),
        _regrade(desk),
        _command(desk, "release"),
    ]


def next_step(desk: Desk) -> str:
    cycle = desk.cycles.current()
    if not cycle or not cycle.corpus:
        return "export a corpus and train" if stable_week(desk.home).stable else "go on measuring"
    if cycle.release:
        return f"say whether {cycle.tag} was released, with --released or --not-released"
    if not cycle.build:
        return f"{'register' if cycle.staged else 'stage'} {cycle.tag}"
    return f"gather evidence on {cycle.tag} and ask the gate"


def _serving(desk: Desk) -> Source:
    if serving := desk.serving():
        return Source("serving build", True, short_build(serving))
    detail = "none is named, or its tag is not pinned; use `onrecord builds pin` and `onrecord builds serve`"
    return Source("serving build", False, detail, required=True)


def _corpus(desk: Desk) -> Source:
    settings, others = desk.config.corpus, sorted(fleet_hosts(desk.home) - {desk.home.host})
    if settings.engagement and not (desk.folder / settings.engagement).is_file():
        return Source("corpus", False, f"there is no engagement file {settings.engagement}", required=True)
    if desk.config.commands.fetch:
        return msgspec.structs.replace(_command(desk, "fetch"), name="corpus")
    if others:
        detail = f"no `fetch` under [commands] brings the exports of {', '.join(others)}"
        return Source("corpus", False, detail, required=True)
    return Source("corpus", True, f"this host's ledgers, as {settings.format.upper()}")


def _command(desk: Desk, step: str) -> Source:
    if not (words := getattr(desk.config.commands, step)):
        return Source(step, False, f"no `{step}` under [commands]", required=True)
    if "{" not in words[0] and not shutil.which(desk.folder / words[0] if "/" in words[0] else words[0]):
        return Source(step, False, f"{words[0]} is not a program that can be run", required=True)
    return Source(step, True, shlex.join(words))


def _traffic(desk: Desk, policy: Policy) -> Iterator[Source]:
    serving, days = desk.serving(), policy.traffic.days
    answers = sum(row.answers for row in Tables(desk.home).rows(today() - days) if row.build == serving)
    detail = f"{answers:,} answers of the serving build in {days} days; `onrecord shadow` must run on each host"
    yield Source("traffic", answers > 0, detail)


def _probes(desk: Desk, policy: Policy) -> Iterator[Source]:
    spent = {fact.hash for fact in desk.facts.of(SetOpened) if fact.admission}
    hashes = {each.name: each.hash for each in reversed(registered_sets(desk.home))}
    if not (names := policy.probes.sets or sorted(name for name in hashes if hashes[name] not in spent)):
        # A set that is registered after training was not kept out of the corpus.
        yield Source("probes", False, "no probe set is registered; see `onrecord probe new`", required=True)
    files = probe_files(desk)
    for name in names:
        if name not in hashes:
            yield Source(f"probe set {name}", False, "the policy names it, and it is not registered", required=True)
        elif probe_set := files.get(hashes[name]):
            yield Source(f"probe set {name}", True, f"{len(probe_set.items):,} items")
        else:
            yield Source(f"probe set {name}", False, "its file is not among `sets` under [probes]")
    tag = desk.serving_tag()
    yield _path("serving", tag, desk.config.serving.path(tag, desk.folder))
    yield _path("candidate", desk.config.candidate.tag, desk.candidate_path(desk.config.candidate.tag))


def _path(role: str, tag: str, path: ServePath | None) -> Source:
    name = f"probes of the {role}{' build' * (role == 'serving')}"
    if not path or not tag:
        return Source(name, False, f"no {'`tag`' if path else '`url`, `command` or `kannaka`'} under [{role}]")
    way = path.url if isinstance(path, Endpoint) else shlex.join(path.argv) if isinstance(path, Command) else path.agent
    return Source(name, True, f"{tag} through {way}")


def _colony(desk: Desk, _policy: Policy) -> Iterator[Source]:
    files = desk.config.colony.files
    if absent := [name for name in files if not (desk.folder / name).is_file()]:
        yield Source("colony", False, f"there is no file {', '.join(absent)}")
    elif files:
        yield Source("colony", True, ", ".join(files))
    elif settled := OutcomeCounts(desk.facts).counts.total():
        yield Source("colony", True, f"{settled:,} outcomes have come in by the bus or `onrecord colony`")
    else:
        detail = (
            "no outcome has ever come in, so the gate would hold; "
            "give `files` under [colony], or register a policy without this evaluator"
        )
        yield Source("colony", False, detail)


def _regrade(desk: Desk) -> Source:
    settings = desk.config.regrade
    if desk.config.commands.regrade and not (command := _command(desk, "regrade")).found:
        return command
    graders = [f"the model {grader.model}" for grader in settings.graders]
    if len(graders) < 2 and not settings.wait:
        return Source("regrade", False, "it has fewer than two graders and is not waited for, so nothing is audited")
    graders += ["a person, with `onrecord regrade label`"] * (2 - len(graders))
    return Source("regrade", True, "; ".join(graders))
