"""What the bus carries about probe sets and their runs. No message holds an item, an item's id or an answer."""

from datetime import datetime
from typing import Literal

import msgspec

from ..rules.agreement import Agreement
from ..rules.fitness import ItemScore

Arm = Literal["serve", "bare"]


class SetRegistered(msgspec.Struct, frozen=True, tag=True, tag_field="type"):
    """A probe set is frozen under a name. Its fingerprints follow in `parts` messages."""

    name: str
    hash: str
    items: int
    parts: int
    key_id: str
    ts: datetime


class SetFingerprints(msgspec.Struct, frozen=True, tag=True, tag_field="type"):
    """One part, counted from 0, of a set's keyed leak fingerprints."""

    hash: str
    key_id: str
    part: int
    data: bytes


class SetOpened(msgspec.Struct, frozen=True, tag=True, tag_field="type"):
    """A run of a set has begun, so the set is no longer fresh. With `admission` the set is spent on that."""

    name: str
    hash: str
    run: str
    admission: bool
    ts: datetime


class Admission(msgspec.Struct, frozen=True, tag=True, tag_field="type"):
    """Whether a serve path was fit to answer on a fresh set. A later one for the same run replaces it."""

    name: str
    hash: str
    run: str
    tag: str
    digest: str
    wrapper: str
    admitted: bool
    ts: datetime


FACTS = (SetRegistered, SetFingerprints, SetOpened, Admission)


class ProbeScore(msgspec.Struct, frozen=True, kw_only=True):
    """A complete run's score. Of one run's scores, the one with the highest revision stands."""

    run: str
    set: str
    set_hash: str
    tag: str
    digest: str  # Empty where the operator gave none; the tag is then resolved through the pins.
    wrapper: str
    arm: Arm
    ruler: str
    temperatures: tuple[float | None, ...]  # Ascending; None alone where the path chooses its own.
    samples: int  # For each item at each temperature.
    started: datetime
    ts: datetime  # When the run was completed. Revisions keep it.
    items: tuple[ItemScore, ...]  # In the set's order, which its hash fixes.
    revision: int = 0
    admission: bool = False
    agreement: Agreement = Agreement()
