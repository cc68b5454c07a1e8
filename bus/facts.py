"""Facts: what one host states and the whole fleet must know. The central home gives them one order."""

from typing import Any, Union

import msgspec

from ..rules.builds import Pin
from . import campaign_messages, fleet_messages, gate_messages, probe_messages
from .messages import Millis


class RulerRegistered(msgspec.Struct, frozen=True, tag_field="type", tag=True):
    """A ruler, by hash. `phrases` is the operator's rules file; the last one that is `chosen` is in force."""

    ruler: str
    file_hash: str
    phrases: str = ""
    chosen: bool = False


class HostRetired(msgspec.Struct, frozen=True, tag_field="type", tag=True):
    """The gate no longer waits for this host; with `retired` false, it does again."""

    host: str
    retired: bool = True


_AREAS = (probe_messages, gate_messages, campaign_messages, fleet_messages)
FACTS = (Pin, RulerRegistered, HostRetired, *(fact for area in _AREAS for fact in area.FACTS))
AnyFact: Any = Union[FACTS]  # noqa: UP007  # pyright: ignore[reportInvalidTypeArguments]


class Statement(msgspec.Struct, frozen=True):
    """A fact, with who stated it and when. `id` is the key for duplicates."""

    id: str
    host: str
    ts_ms: Millis
    fact: AnyFact  # pyright: ignore[reportInvalidTypeForm]


def type_name(fact: type[msgspec.Struct]) -> str:
    return str(fact.__struct_config__.tag)
