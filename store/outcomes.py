"""Pass/fail outcomes for the colony evaluator: kept once each, and counted by build."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ..bus.gate_messages import OUTCOMES_PER_PART, Outcome, OutcomeReceipt, Outcomes
from ..rules.builds import Pin
from ..rules.days import now_ms, to_ms
from ..rules.gate.evidence import ColonyEvidence, Trials
from ..rules.gate.naming import Source
from .facts import Facts, Registry

_MOST_TAGS_NAMED = 5


class _Held(NamedTuple):
    outcome: Outcome
    source: Literal["file", "bus"]
    host: str


def _standing(facts: Facts | Registry) -> dict[str, _Held]:
    """Of outcomes with one id the first from a file stands, or else the first from the bus."""
    held: dict[str, _Held] = {}
    for stated in sorted(facts.stated(Outcomes), key=lambda stated: stated.fact.source != "file"):
        for outcome in stated.fact.outcomes:
            held.setdefault(outcome.id, _Held(outcome, stated.fact.source, stated.host))
    return held


class OutcomeBook:
    """States the outcomes that this host does not know of yet. The gate drops whatever duplicates remain."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._sources = {name: held.source for name, held in _standing(facts).items()}

    def add(self, outcomes: Iterable[Outcome], source: Literal["file", "bus"]) -> OutcomeReceipt:
        fresh: dict[str, Outcome] = {}
        given = 0
        for outcome in outcomes:
            given += 1
            if self._sources.get(outcome.id) not in (source, "file"):
                fresh.setdefault(outcome.id, outcome)
        stated = tuple(fresh.values())
        starts = range(0, len(stated), OUTCOMES_PER_PART)
        self._facts.state(*(Outcomes(stated[start : start + OUTCOMES_PER_PART], source) for start in starts))
        new = len(fresh.keys() - self._sources.keys())
        self._sources |= dict.fromkeys(fresh, source)
        return OutcomeReceipt(new, given - new)


class OutcomeCounts:
    """Every standing outcome, under the digest that its tag meant at its time."""

    def __init__(self, facts: Facts | Registry) -> None:
        pins, stated, now = facts.pins(), facts.of(Pin), now_ms()
        moved = {
            pin.tag for pin in stated if any(pin.tag == other.tag and pin.digest != other.digest for other in stated)
        }
        self.counts: Counter[tuple[Source, bool]] = Counter()
        for outcome, _, host in _standing(facts).values():
            digest = outcome.digest
            # Without a time, a tag that has moved could mean any of its digests.
            if not digest and (outcome.ts or outcome.model not in moved):
                digest = pins.digest(outcome.model, host, to_ms(outcome.ts) if outcome.ts else now)
            self.counts[Source(outcome.model, digest, outcome.wrapper), outcome.passed] += 1
        self._pinned = {pin.tag for pin in stated}

    @property
    def sources(self) -> set[Source]:
        return {source for source, _ in self.counts}

    @property
    def unpinned(self) -> list[str]:
        return sorted({source.tag for source in self.sources if not source.digest} - self._pinned)

    def trials(self, build: str) -> Trials:
        digest, _, wrapper = build.partition("+")
        own = [key for key in self.counts if key[0].digest == digest and key[0].wrapper in ("", wrapper)]
        return Trials(sum(self.counts[key] for key in own if key[1]), sum(self.counts[key] for key in own))

    def evidence(self, candidate: str, serving: str) -> ColonyEvidence:
        return ColonyEvidence(self.trials(candidate), self.trials(serving), tuple(self.unpinned[:_MOST_TAGS_NAMED]))
