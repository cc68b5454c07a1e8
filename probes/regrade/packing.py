"""Choose what goes into a pack: whole prompts, in the order of their keyed hashes, and a random share to audit."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from random import SystemRandom
from typing import Literal

import msgspec

from ...bus.messages import GradeEvent
from ...rules.days import to_ms, today
from ...rules.errors import BadInput
from ...store.facts import Facts
from ...store.grades import Grades
from ...store.home import Home
from ...store.packs import Asks, Pack, Packed, Packs, Task
from ...store.probe_runs import ProbeRuns
from ...store.rulers import ruler_in_force

# The events of one prompt that need a grader, by what is asked of them.
_Wanted = dict[Asks, list[GradeEvent]]


class Selection(msgspec.Struct, frozen=True, kw_only=True):
    """`prompts` counts the traffic prompts that need a grader; every probe run's undecided samples go in besides."""

    prompts: int = 125
    audit: float = 0.1
    days: int = 7  # Closed days, counted back from yesterday.
    open_day: bool = True
    builds: tuple[str, ...] = ()  # Only these builds' traffic, and only the prompts that all of them answered.
    only: Literal["traffic", "probes"] | None = None


def make_pack(home: Home, selection: Selection) -> Pack | None:
    """Pack what no earlier pack holds, or return None if nothing is left."""
    if not 0 <= selection.audit <= 1 or selection.prompts < 1:
        raise BadInput("a pack needs at least one prompt, and an audit share from 0 to 1")
    with home.lock("packs").held():
        prompts = [] if selection.only == "traffic" else list(_probe_prompts(home, selection.audit))
        traffic, left = ([], 0) if selection.only == "probes" else _traffic_prompts(home, selection)
        prompts += traffic
        if not (tasks := [task for prompt in prompts for task in prompt]):
            return None
        SystemRandom().shuffle(tasks)
        pack = Pack(secrets.token_hex(4), datetime.now(UTC), len(prompts), len(tasks), selection.audit, left)
        Packs(home).add(pack, tasks)
    return pack


def _audited(home: Home, name: str, share: float) -> bool:
    """A draw that is the same on every host and in every pack, and has nothing to do with the prompts' order."""
    return int(home.key.hash(f"audit {name}".encode())[:8], 16) < share * 2**32


def _task(asks: Asks, answers: Iterable[Packed]) -> Task:
    # The letter keeps a spreadsheet from taking the id for a number.
    return Task(f"t{secrets.token_hex(6)}", asks, tuple(answers))


def _label_tasks(texts: Iterable[tuple[str, Packed]]) -> list[Task]:
    """Equal answers to a prompt are one task: less work, and no two builds are judged apart for the same words."""
    alike: dict[str, list[Packed]] = defaultdict(list)
    for text, answer in texts:
        alike[text.strip()].append(answer)
    return [_task("label", answers) for answers in alike.values()]


def _probe_prompts(home: Home, audit: float) -> Iterator[list[Task]]:
    runs, packs = ProbeRuns(home), Packs(home)
    by_item: dict[tuple[str, int], list[tuple[str, Packed]]] = defaultdict(list)
    for run in runs.all():
        if not (graded := runs.grades(run.id)):
            continue
        packed, samples = packs.packed(run.id), cache(lambda run=run: runs.samples(run.id))
        for slot, grade in enumerate(graded.grades):
            wanted = grade.label == "JUDGE" or _audited(home, f"{run.id} {slot}", audit)
            if wanted and (slot, "label") not in packed and (sample := samples().get(slot)):
                build = (run.tag, run.digest, run.wrapper)
                answer = Packed(run.id, slot, run.arm, *build, to_ms(run.started), grade.label)
                by_item[run.set_hash, slot // run.per_item].append((sample.answer, answer))
    return map(_label_tasks, by_item.values())


def _traffic_prompts(home: Home, selection: Selection) -> tuple[list[list[Task]], int]:
    """The tasks of the first prompts that need a grader, and how many more such prompts there are."""
    packed = cache(Packs(home).packed)
    taken: list[list[Task]] = []
    left = 0
    for prompt, events in sorted(_answers_by_prompt(home, selection).items()):
        wanted = _wanted(events, _audited(home, prompt, selection.audit), packed)
        if not any(wanted.values()):
            continue
        if len(taken) == selection.prompts:
            left += 1
        elif tasks := _traffic_tasks(home, wanted):
            taken.append(tasks)
    return taken, left


def _answers_by_prompt(home: Home, selection: Selection) -> dict[str, list[GradeEvent]]:
    facts, grades = Facts(home), Grades(home)
    last_day = 2**31 if selection.open_day else today() - 1
    facets = grades.facets(today() - selection.days, last_day, ruler=ruler_in_force(facts).id, source="rules")
    by_prompt: dict[str, list[GradeEvent]] = defaultdict(list)
    for event in grades.events(facet for facet in facets if facet.kind != "probe"):
        by_prompt[event.prompt].append(event)
    return _shared_by(home, by_prompt, set(selection.builds)) if selection.builds else by_prompt


def _shared_by(home: Home, by_prompt: dict[str, list[GradeEvent]], builds: set[str]) -> dict[str, list[GradeEvent]]:
    pins, shared = Facts(home).pins(), {}
    for prompt, events in by_prompt.items():
        names = [pins.build(each.tag, each.digest, each.wrapper, home.host, each.ts_ms).name for each in events]
        if builds.issubset(names):
            shared[prompt] = [event for event, name in zip(events, names, strict=True) if name in builds]
    return shared


def _wanted(
    events: Collection[GradeEvent], audited: bool, packed: Callable[[str], Container[tuple[int, Asks]]]
) -> _Wanted:
    labels = [event for event in events if event.label == "JUDGE"]
    if audited:
        # Each build's first answer only, so that a prompt asked a thousand times does not become the audit.
        newest_first = sorted(events, key=lambda event: (event.ts_ms, event.ledger, event.seq), reverse=True)
        firsts = {(event.tag, event.digest, event.wrapper): event for event in newest_first}
        labels += [event for event in firsts.values() if event.label != "JUDGE"]
    wanted: _Wanted = {"label": labels, "answerable": [event for event in events if event.answerable is None]}
    return {asks: [each for each in own if (each.seq, asks) not in packed(each.ledger)] for asks, own in wanted.items()}


def _traffic_tasks(home: Home, wanted: _Wanted) -> list[Task]:
    tasks = _label_tasks(_with_text(home, wanted["label"]))
    # Answerability is the prompt's, and is judged once, with no answer in sight.
    if opened := [answer for _, answer in _with_text(home, wanted["answerable"])]:
        tasks.append(_task("answerable", opened))
    return tasks


def _with_text(home: Home, events: Iterable[GradeEvent]) -> Iterator[tuple[str, Packed]]:
    """The answers whose text has not been erased."""
    for event in events:
        ledger = home.ledger_with_id(event.ledger)
        entry = ledger and ledger.read([event.seq]).get(event.seq)
        if entry and entry.answer:
            build = (event.tag, event.digest, event.wrapper)
            yield entry.answer.answer, Packed(event.ledger, event.seq, "traffic", *build, event.ts_ms, event.label)
