"""Gather the traffic evaluator's evidence from the packed days, and what keeps it from being trusted."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..rules.builds import Pins
from ..rules.days import DAY_MS, to_date
from ..rules.gate.evidence import TrafficEvidence
from ..rules.gate.pairing import NOT_REGRADED, Answers, pair
from ..rules.gate.policy import TrafficPolicy
from ..rules.gate.reasons import Finding
from ..store.bindings import CorpusPart
from ..store.counts import PACKED_FIELDS, Packed

_MOST_HOSTS_NAMED = 10


class Corpus(NamedTuple):
    prompts: NDArray[np.uint64]
    key_ids: frozenset[str]
    complete: bool


class Fleet(NamedTuple):
    """The ruler and key in force, and the hosts that the gate no longer waits for."""

    ruler: str
    key_id: str
    retired: frozenset[str]


class _Slice(NamedTuple):
    build: str
    day: int
    host: str
    key_id: str
    ruler: str
    rows: NDArray[Any]


def read_corpus(parts: Iterable[CorpusPart]) -> Corpus:
    prompts, key_ids = np.zeros(0, np.uint64), set[str]()
    pending: list[NDArray[np.uint64]] = []
    lacking: dict[tuple[str, str, int], set[int]] = {}
    for part in parts:
        hashes = bytes.fromhex("".join(msgspec.json.decode(part.prompts)))
        pending.append(np.frombuffer(hashes, ">u8")[::2].astype(np.uint64))
        key_ids.add(part.key_id)
        lacking.setdefault((part.build, part.corpus, part.parts), set(range(part.parts))).discard(part.part)
        # Each week's corpus repeats most of the last, so merging as we go keeps memory to the distinct prompts.
        if sum(map(len, pending)) > len(prompts):
            prompts, pending = _merged([prompts, *pending]), []
    return Corpus(_merged([prompts, *pending]), frozenset(key_ids), not any(lacking.values()))


def _merged(arrays: Sequence[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    ordered = np.sort(np.concatenate(arrays))
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def gather_traffic(
    packs: Iterable[Packed],
    builds: tuple[str, str],
    first_day: int,
    pins: Pins,
    corpus: Corpus,
    fleet: Fleet,
    policy: TrafficPolicy,
) -> tuple[TrafficEvidence, str | None]:
    """The evidence on `builds`, candidate first, and the ruler that graded it."""
    candidate, serving = builds
    slices = [one for pack in packs for one in _slices(pack, pins, builds)]
    shadowing = {one.host for one in slices if one.build == candidate}
    # What a retired host did compare still counts, so that retiring one cannot hide a loss.
    slices = [
        one for one in slices if one.host not in fleet.retired or (one.host in shadowing and one.key_id == fleet.key_id)
    ]
    obstacles: list[Finding] = []
    ruler, covers_all = _one_ruler(slices, fleet)
    if not covers_all:
        message = "The window's answers were graded under different rulers. Wait until one ruler covers all its days."
        obstacles.append(Finding("mixed_rulers", message))
    slices = [one for one in slices if one.ruler == ruler]
    if len({one.key_id for one in slices} | corpus.key_ids) > 1:
        message = (
            "Prompts were hashed under different keys and cannot be paired. Set up each host with `onrecord join`."
        )
        obstacles.append(Finding("mixed_keys", message))
    if not corpus.complete:
        obstacles.append(Finding("corpus_incomplete", "Part of the list of the candidate's corpus has not arrived."))

    ours, theirs = (_answers([one for one in slices if one.build == build], first_day) for build in builds)
    unshadowed = [one for one in slices if one.build == serving and one.host not in shadowing]
    if shadowing and unshadowed and (hosts := _hosts_unanswered(unshadowed, _merged([ours.prompt, corpus.prompts]))):
        message = (
            f"The candidate has answered nothing on {name_hosts(hosts)}. "
            "Run `onrecord shadow` there, or retire the host with `onrecord fleet retire`."
        )
        obstacles.append(Finding("host_not_shadowing", message))
    del slices, unshadowed  # They hold the packed days, which pairing no longer needs.
    evidence = pair(ours, theirs, corpus.prompts, to_date(first_day), policy)
    return msgspec.structs.replace(evidence, obstacles=tuple(obstacles)), ruler


def name_hosts(hosts: Collection[str]) -> str:
    more = len(hosts) - _MOST_HOSTS_NAMED
    return ", ".join(sorted(hosts)[:_MOST_HOSTS_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _slices(pack: Packed, pins: Pins, builds: Collection[str]) -> Iterable[_Slice]:
    start = pack.day * DAY_MS
    periods = [(start, start + DAY_MS)] if pack.digest else pins.periods(pack.tag, pack.host, start, start + DAY_MS)
    for begin, end in periods:
        build = pins.build(pack.tag, pack.digest, pack.wrapper, pack.host, begin)
        if build.pinned and build.name in builds:
            rows = np.frombuffer(pack.answers, PACKED_FIELDS)
            if len(periods) > 1:
                rows = rows[(rows["ms"] >= begin - start) & (rows["ms"] < end - start)]
            if len(rows):
                yield _Slice(build.name, pack.day, pack.host, pack.key_id, pack.ruler, rows)


def _one_ruler(slices: Sequence[_Slice], fleet: Fleet) -> tuple[str | None, bool]:
    """The ruler that graded most of the window, and whether it graded all that hosts still in the fleet served."""
    graded: dict[str, Counter[tuple[str, int, str]]] = defaultdict(Counter)
    everything: Counter[tuple[str, int, str]] = Counter()
    for one in slices:
        graded[one.ruler][one.build, one.day, one.host] += 0 if one.host in fleet.retired else len(one.rows)
    for counts in graded.values():
        everything |= counts
    ruler = max(graded, key=lambda ruler: (graded[ruler].total(), ruler == fleet.ruler, ruler), default=None)
    return ruler, ruler is None or graded[ruler] >= everything


def _answers(slices: Sequence[_Slice], first_day: int) -> Answers:
    def column(name: str, kind: type) -> NDArray[Any]:
        return np.concatenate([np.zeros(0, kind), *(one.rows[name] for one in slices)], dtype=kind)

    starts = np.array([(one.day - first_day) * DAY_MS for one in slices], np.int64)
    return Answers(
        prompt=column("prompt", np.uint64),
        time=column("ms", np.int64) + np.repeat(starts, [len(one.rows) for one in slices]),
        label=column("label", np.uint8),
        answerable=column("answerable", np.uint8),
        regrade_label=np.where(column("regraded", np.uint8), column("regrade_label", np.uint8), np.uint8(NOT_REGRADED)),
        regrade_answerable=column("regrade_answerable", np.uint8),
    )


def _hosts_unanswered(slices: Sequence[_Slice], answered: NDArray[np.uint64]) -> set[str]:
    def all_answered(prompts: NDArray[np.uint64]) -> bool:
        return len(answered) > 0 and bool(
            (answered.take(np.searchsorted(answered, prompts), mode="clip") == prompts).all()
        )

    return {one.host for one in slices if not all_answered(one.rows["prompt"].astype(np.uint64))}
