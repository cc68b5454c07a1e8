"""Find the build that a name means: a digest, its start or a tag, each with an optional `+WRAPPER`."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from ..builds import Pin, Pins, build_name

_SHORTEST_PREFIX = 7


class Source(NamedTuple):
    """How a piece of evidence named its build."""

    tag: str
    digest: str
    wrapper: str


class Named(NamedTuple):
    """`build` is the name as given where there is a `problem`; `choices` are then the builds that it may mean."""

    build: str
    problem: Literal["unknown", "unpinned", "ambiguous"] | None = None
    choices: tuple[str, ...] = ()


def weights_of(build: str) -> str:
    return build.partition("+")[0]


class Names:
    def __init__(self, pins: Sequence[Pin], sources: Iterable[Source]) -> None:
        self._pins, self._stated, self._sources = Pins(pins), pins, set(sources)
        self._digests = {pin.digest for pin in pins} | {source.digest for source in self._sources if source.digest}

    def resolve(self, name: str, at_ms: int) -> Named:
        """A tag means what it was pinned to at `at_ms`, or else the one digest that its evidence has carried."""
        weights, _, wrapper = name.partition("+")
        digests = sorted(self._meanings(weights, at_ms))
        if not digests:
            return Named(name, "unpinned" if any(source.tag == weights for source in self._sources) else "unknown")
        builds = tuple(build_name("", digest, wrapper) for digest in digests)
        return Named(builds[0]) if len(builds) == 1 else Named(name, "ambiguous", builds)

    def _meanings(self, weights: str, at_ms: int) -> set[str]:
        if weights in self._digests:
            return {weights}
        hosts = {pin.host for pin in self._stated if pin.tag == weights}
        pinned = {self._pins.digest(weights, host, at_ms) for host in hosts} - {""}
        carried = {source.digest for source in self._sources if source.tag == weights and source.digest}
        start = weights.removesuffix("…")
        begun = {
            digest
            for digest in self._digests
            if len(start.rpartition(":")[2]) >= _SHORTEST_PREFIX
            and (digest.startswith(start) or digest.rpartition(":")[2].startswith(start))
        }
        return pinned or carried or begun
