"""Find registered probe items in text, from their fingerprints alone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from .fingerprints import Fingerprints, Part, Print, keyed
from .leak_terms import Memo, terms


class Leak(msgspec.Struct, frozen=True, order=True):
    """A set's name, an item's place in it from 1, and what of the item was found."""

    set: str
    item: int
    part: Part

    def __str__(self) -> str:
        return f"the {self.part} of item {self.item} of probe set {self.set}"


class LeakGuard:
    """Sets are given by name. With none, it finds nothing and costs nothing."""

    def __init__(self, key: bytes, sets: Mapping[str, Fingerprints]) -> None:
        self.sets = tuple(sets)
        self._hashes = Memo(partial(keyed, key))
        self._prints = [(name, each) for name, fingerprints in sets.items() for each in fingerprints.prints]
        self.widest = max((each.window for _, each in self._prints), default=0)
        spread = Counter(term for _, each in self._prints for term in each.weights)
        self._by_trigger: dict[int, list[int]] = defaultdict(list)
        for number, (_, each) in enumerate(self._prints):
            for term in _triggers(each, spread):
                self._by_trigger[term].append(number)
        self._triggers = frozenset(self._by_trigger)

    def find(self, text: str) -> list[Leak]:
        """The items that `text` holds, each once. An empty list means clean."""
        return list(self.locate(self.hashed(text))) if self._prints else []

    def hashed(self, text: str) -> list[int]:
        return list(map(self._hashes.__getitem__, terms(text)))

    def locate(self, hashed: Sequence[int]) -> dict[Leak, int]:
        """Each item found, with the place in `hashed` at which its match begins."""
        present = set(hashed)
        candidates = {number for term in present & self._triggers for number in self._by_trigger[term]}
        found: dict[tuple[str, int], _Match] = {}
        places: dict[int, list[int]] = defaultdict(list)
        for number in sorted(candidates):
            name, each = self._prints[number]
            shared = present.intersection(each.weights)
            if (name, each.item) in found or not _enough(each, shared):
                continue
            if not places:
                for place, term in enumerate(hashed):
                    places[term].append(place)
            hits = sorted((place, term) for term in shared for place in places[term])
            if (start := _first_window(each, hits)) is not None:
                share = sum(each.weights[term] for term in shared) / sum(each.weights.values())
                found[name, each.item] = _Match(Leak(name, each.item, each.part), start, each.window, share)
        return _closest(found.values())


class _Match(NamedTuple):
    leak: Leak
    start: int
    window: int
    share: float


def _closest(matches: Iterable[_Match]) -> dict[Leak, int]:
    """Items about one subject resemble each other. Where several fit one place, a poorer fit is left unnamed."""
    kept: list[_Match] = []
    for match in sorted(matches, key=lambda match: -match.share):
        if match.share == 1 or not any(
            better.leak.set == match.leak.set and abs(better.start - match.start) < match.window / 2 for better in kept
        ):
            kept.append(match)
    return {match.leak: match.start for match in sorted(kept)}


def _triggers(each: Print, spread: Counter[int]) -> list[int]:
    """The rarest few terms, of which every match must hold one. Only they are indexed."""
    pool, needed = (each.anchors, each.anchors_needed) if each.anchors_needed else (each.weights, each.needed)
    left = sum(each.weights[term] for term in pool)
    triggers = []
    for term in sorted(pool, key=lambda term: spread[term] / each.weights[term] ** 2):
        if left < needed:
            break
        triggers.append(term)
        left -= each.weights[term]
    return triggers


def _enough(each: Print, shared: set[int]) -> bool:
    weight = each.weights.__getitem__
    return (
        sum(map(weight, shared)) >= each.needed
        and sum(map(weight, shared.intersection(each.anchors))) >= each.anchors_needed
    )


def _first_window(each: Print, hits: Sequence[tuple[int, int]]) -> int | None:
    """Slide the window over `hits`, which are places and terms, and give the start of the first tight match."""
    anchors = set(each.anchors)
    counts: Counter[int] = Counter()
    weight = anchor_weight = first = 0
    start = None
    for place, term in hits:
        counts[term] += 1
        if counts[term] == 1:
            weight += each.weights[term]
            anchor_weight += each.weights[term] * (term in anchors)
        while True:
            oldest_place, oldest = hits[first]
            if place - oldest_place < each.window:
                if weight < each.needed or anchor_weight < each.anchors_needed:
                    break
                start = oldest_place
            first += 1
            counts[oldest] -= 1
            if not counts[oldest]:
                weight -= each.weights[oldest]
                anchor_weight -= each.weights[oldest] * (oldest in anchors)
            if not weight:
                break
        if start is not None:
            return start
    return None
