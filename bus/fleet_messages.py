"""What a restored home tells the fleet, and what `verify` on a host asks the central home."""

from msgspec import Struct

from .messages import Count, Number

# Asked as `audit.marks.<host>` and `audit.counts.<host>`, so that the server keeps a host to its own records.
AUDIT_TOPIC = "audit"


class Renamed(Struct, frozen=True):
    """An outbox that held `head` events when it was restored, and goes on under a new id."""

    name: str
    was: str
    now: str
    head: Count


class HomeRestored(Struct, frozen=True, tag_field="type", tag=True):
    """The stating host went back to a backup. Its grades are counted afresh, from its new outbox alone."""

    outboxes: tuple[Renamed, ...]


class LossAccepted(Struct, frozen=True, tag_field="type", tag=True):
    """The operator gave up records that `host` once reported: for each ledger or outbox, the head it had reached."""

    host: str
    heads: dict[str, Count]


FACTS = (HomeRestored, LossAccepted)


class MarksQuery(Struct, frozen=True, kw_only=True):
    v: int = 1
    host: str
    grades: str  # The id of the host's outbox of grades.


class PublishedHead(Struct, frozen=True):
    outbox: str
    name: str
    head: Count
    chain: str


class Marks(Struct, frozen=True, kw_only=True):
    """The highest head that the host ever published for each chain. Its first `counted` grades have all arrived."""

    v: int = 1
    heads: list[PublishedHead]
    counted: Count


class CountsQuery(Struct, frozen=True, kw_only=True):
    v: int = 1
    host: str
    ledger: str
    first: Number
    last: Number


class Counted(Struct, frozen=True, array_like=True, gc=False):
    """One answer under one ruler, as the central counts hold it. `series` is a checksum of its build and citizen."""

    seq: int
    ruler: str
    series: int
    ts_ms: int
    prompt: str
    label: int
    answerable: int
    regrade_label: int
    regrade_answerable: int


class CountsPage(Struct, frozen=True, kw_only=True):
    v: int = 1
    answers: list[Counted]
