"""Subject and stream names, under a prefix that can be set."""

import hashlib
import re
from typing import Literal

import msgspec

DEFAULT_PREFIX = "onrecord"
# The central home publishes the fleet's facts under this name, which no host can have.
FLEET = "_fleet"

Stream = Literal["answers", "grades", "facts", "probes", "results"]
STREAM_TOPICS: dict[Stream, tuple[str, ...]] = {
    "answers": ("answers.>",),
    "grades": ("grades.*",),
    "facts": ("facts.*",),
    "probes": ("probes.*",),
    "results": ("tables.*", "verdicts"),
}

_PLAIN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


def token(name: str) -> str:
    """`name` as one subject token. A name that is not plain is cut down and given a hash, so that none collide."""
    if _PLAIN.fullmatch(name):
        return name
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40] or "x"
    return f"{readable}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:10]}"


class Subjects(msgspec.Struct, frozen=True):
    prefix: str = DEFAULT_PREFIX

    def of(self, topic: str) -> str:
        """`gate.query` gives `onrecord.gate.query`."""
        return f"{self.prefix}.{topic}"

    def covers(self, topic: str, subject: str) -> bool:
        """Whoever may read a stream can have its messages delivered anywhere, under their own subject."""
        return subject.startswith(self.of(topic).removesuffix("*"))

    def stream(self, stream: Stream) -> str:
        return f"{token(self.prefix)}_{stream}"
