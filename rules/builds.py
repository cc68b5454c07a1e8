"""What a build is: a digest, or else an unpinned tag, with an optional wrapper."""

import re
from collections import defaultdict
from collections.abc import Iterable

import msgspec

UNKNOWN = "unknown"


class Pin(msgspec.Struct, frozen=True, tag_field="type", tag=True):
    """From `since_ms` on, `tag` means `digest`: on one host, or on all where `host` is empty."""

    tag: str
    digest: str
    host: str = ""
    since_ms: int = 0


class Build(msgspec.Struct, frozen=True):
    name: str
    pinned: bool


def build_name(tag: str, digest: str, wrapper: str = "") -> str:
    weights = digest or tag or UNKNOWN
    return f"{weights}+{wrapper}" if wrapper else weights


def short_build(build: str) -> str:
    """A build with its digest cut to twelve hex digits, for showing."""
    return re.sub(r"\b([0-9a-f]{12})[0-9a-f]{52}\b", r"\1", build)


class Pins:
    """Resolves tags on reading. The latest start wins; on a tie, a host's own pin, then the one stated last."""

    def __init__(self, pins: Iterable[Pin] = ()) -> None:
        self._by_tag: dict[str, list[Pin]] = defaultdict(list)
        for pin in sorted(pins, key=lambda pin: (pin.since_ms, bool(pin.host))):
            self._by_tag[pin.tag].append(pin)

    def digest(self, tag: str, host: str, ts_ms: int) -> str:
        """The digest that `tag` meant on `host` at that time, or the empty string."""
        return next((pin.digest for pin in reversed(self._on(tag, host)) if pin.since_ms <= ts_ms), "")

    def build(self, tag: str, digest: str, wrapper: str, host: str, ts_ms: int) -> Build:
        digest = digest or self.digest(tag, host, ts_ms)
        return Build(build_name(tag, digest, wrapper), bool(digest))

    def periods(self, tag: str, host: str, start_ms: int, end_ms: int) -> list[tuple[int, int]]:
        """Split a half-open span of time at each point where the tag may have moved."""
        moves = sorted({pin.since_ms for pin in self._on(tag, host) if start_ms < pin.since_ms < end_ms})
        return list(zip([start_ms, *moves], [*moves, end_ms], strict=True))

    def _on(self, tag: str, host: str) -> list[Pin]:
        return [pin for pin in self._by_tag.get(tag, ()) if pin.host in ("", host)]
