"""The messages that carry answers, grades and tables. None holds text."""

from datetime import date
from typing import Annotated, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from ..rules.days import LAST_MS
from ..rules.errors import OnrecordError
from ..rules.record import Kind, Label
from ..rules.tables import Row

VERSION = 1
MAX_EVENT_BYTES = 256 * 1024

Number = Annotated[int, Meta(ge=1, le=2**53)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Millis = Annotated[int, Meta(ge=0, le=LAST_MS)]
KeyedHash = Annotated[str, Meta(min_length=32, max_length=32)]
Event = TypeVar("Event")
Message = TypeVar("Message")


class Poison(OnrecordError):
    """A message that no retry can mend. Its argument is a reason code, since a decoder's own words may quote it."""


class AnswerEvent(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """An answer was recorded. Its key is the batch's `outbox`, which is its ledger's id, and `seq`."""

    seq: Number
    ts_ms: Millis
    citizen: str
    channel: str = ""
    kind: Kind
    tag: str = ""
    digest: str = ""
    wrapper: str = ""
    prompt: KeyedHash
    content: KeyedHash
    key_id: str


class GradeEvent(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """An answer's grade, standing alone. In a regrade, JUDGE or a null `answerable` leaves the rules' call in force."""

    ledger: str
    seq: Number
    ts_ms: Millis
    citizen: str
    channel: str = ""
    kind: Kind
    tag: str = ""
    digest: str = ""
    wrapper: str = ""
    prompt: KeyedHash
    key_id: str
    ruler: str
    source: Literal["rules", "regrade"]
    label: Label
    rule: str
    answerable: bool | None


class Batch(Struct, Generic[Event], frozen=True, kw_only=True):
    """Consecutive events of one outbox, numbered from `first`. `chain` is the hash chain's head after the last."""

    v: int = VERSION
    host: str
    outbox: str
    first: Number
    chain: str
    events: Annotated[list[Event], Meta(min_length=1)]

    @property
    def last(self) -> int:
        return self.first + len(self.events) - 1


class Mark(Struct, frozen=True):
    """How far an outbox is written and sent. Events up to `due` bear on the gate; `graded` is for ledgers."""

    outbox: str
    name: str
    head: Count
    chain: str
    sent: Count
    due: Count = 0
    graded: Count = 0


class Heartbeat(Struct, frozen=True, kw_only=True):
    """A host's high-water marks. `settled` says that no answer of a closed day waits there for a grade."""

    v: int = VERSION
    host: str
    ts_ms: Millis
    key_id: str
    ruler: str
    settled: bool
    ledgers: list[Mark]
    outboxes: list[Mark]
    registries: dict[str, Count]
    gauges: dict[str, int]
    private: list[Mark] = []  # Chains that stay on the host, whose heads alone are published.


class Gap(Struct, frozen=True):
    outbox: str
    first: Number
    last: Number


class Replay(Struct, frozen=True, kw_only=True):
    """Asks a host to publish these events again, and in any case to look for new work and send its marks."""

    v: int = VERSION
    gaps: list[Gap] = []


class ProgressQuery(Struct, frozen=True, kw_only=True):
    """Asks the aggregator whether it holds these outboxes up to these numbers."""

    v: int = VERSION
    heads: dict[str, Count]


class Progress(Struct, frozen=True, kw_only=True):
    v: int = VERSION
    missing_events: int
    unstored_days: int
    registry: str
    registry_head: int


class Table(Struct, frozen=True, kw_only=True):
    """A closed day's table, or a later revision that replaces it."""

    v: int = VERSION
    day: date
    revision: int
    rows: list[Row]


class TableQuery(Struct, frozen=True, kw_only=True):
    v: int = VERSION
    since: date | None = None
    by: Literal["citizen", "channel"] | None = None
    skip: Count = 0


class TablePage(Struct, frozen=True, kw_only=True):
    v: int = VERSION
    rows: list[Row]
    more: bool


class _Versioned(Struct):
    v: int


def decode(data: bytes, shape: type[Message]) -> Message:
    """Read a message, or raise Poison."""
    try:
        if msgspec.json.decode(data, type=_Versioned).v != VERSION:
            raise Poison("other_version")
        return msgspec.json.decode(data, type=shape)
    except (ValueError, RecursionError):
        raise Poison("malformed") from None
