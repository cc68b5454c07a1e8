"""Where in the order of facts each build's first evidence came, which fixes its policy and the corpora before it."""

from collections.abc import Iterable, Iterator

import msgspec

from ..bus.facts import Statement, type_name
from ..bus.gate_messages import CorpusPrompts, PolicyRegistered
from ..bus.messages import Batch
from ..rules.builds import Pin, build_name
from ..rules.days import to_ms
from ..rules.gate.naming import Names, Source, weights_of
from ..rules.gate.policy import Policy, default_policy
from .counts import Counts
from .facts import Facts, Registry, Stated
from .home import Home
from .journal import Journal, journal_schema
from .outcomes import OutcomeCounts
from .scores import Scores

_MIGRATIONS = (journal_schema("bindings", "private", "build TEXT NOT NULL UNIQUE, position INTEGER NOT NULL"),)
_NOT_YET = 2**62


def bind_before(home: Home, batches: Iterable[Batch[Statement] | None]) -> None:
    """Call before the registry accepts `batches`: builds that have evidence by then are not bound by them."""
    facts = (statement.fact for batch in batches if batch for statement in batch.events)
    if any(isinstance(fact, PolicyRegistered | CorpusPrompts) for fact in facts):
        Bindings(home).bind_seen()


def answer_sources(home: Home) -> set[Source]:
    return {Source(*names) for names in Counts(home).sources()}


def known_names(home: Home) -> Names:
    """The names that this home knows from its pins and, where it is the central one, from the fleet's answers."""
    return Names(Facts(home).of(Pin), answer_sources(home) if home.settings.central else ())


class Bindings:
    def __init__(self, home: Home) -> None:
        self._home, self._registry = home, Registry(home)
        self.journal = Journal(home.central_db, "bindings", _MIGRATIONS)

    def bind_seen(self) -> None:
        counts, pins = Counts(self._home), self._registry.pins()
        seen = {row.build for day in counts.days() for row in counts.rows(day, pins)}
        for host, _, score in Scores(self._home).all():
            seen.add(pins.build(score.tag, score.digest, score.wrapper, host, to_ms(score.started)).name)
        seen |= {build_name(*source) for source in OutcomeCounts(self._registry).sources}
        with self.journal.db.write() as connection:
            bound = {build for (build,) in connection.execute("SELECT build FROM bindings")}
            position = self._registry.journal.head(connection)[0]
            self.journal.append(("", b"", build, position) for build in sorted(seen - bound))

    def position(self, build: str) -> int:
        """The last fact before the build's first evidence, under its own name or a tag not yet pinned to it."""
        digest, _, wrapper = build.partition("+")
        first_digests = {pin.tag: pin.digest for pin in reversed(self._registry.of(Pin))}
        names = [build, *(build_name(tag, "", wrapper) for tag, first in first_digests.items() if first == digest)]
        found = (self.journal.db.value("SELECT position FROM bindings WHERE build = ?", (name,)) for name in names)
        return min((position for position in found if position is not None), default=_NOT_YET)

    def policy(self, build: str) -> Policy:
        sql = "SELECT body FROM registry WHERE type = ? AND n <= ? ORDER BY n DESC LIMIT 1"
        body = self.journal.db.value(sql, (type_name(PolicyRegistered), self.position(build)))
        return msgspec.json.decode(body, type=Stated[PolicyRegistered]).fact.policy if body else default_policy()

    def corpus_stamp(self) -> int | None:
        return self.journal.db.value("SELECT max(n) FROM registry WHERE type = ?", (type_name(CorpusPrompts),))

    def corpus_parts(self, build: str, names: Names) -> Iterator["CorpusPart"]:
        """The parts of each corpus that the build was, or may have been, trained on. One is in memory at a time."""
        db, position = self.journal.db, self.position(build)
        for (n,) in db.rows("SELECT n FROM registry WHERE type = ? ORDER BY n", (type_name(CorpusPrompts),)):
            stated = _read_part(db.value("SELECT body FROM registry WHERE n = ?", (n,)))
            trained = stated.fact.build and weights_of(names.resolve(stated.fact.build, stated.ts_ms).build)
            if trained == weights_of(build) or (not trained and n <= position):
                yield stated.fact


class CorpusPart(msgspec.Struct, frozen=True):
    """`CorpusPrompts` with its hashes, which were checked on arrival, left as JSON."""

    build: str
    corpus: str
    key_id: str
    part: int
    parts: int
    prompts: msgspec.Raw


_read_part = msgspec.json.Decoder(Stated[CorpusPart]).decode
