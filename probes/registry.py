"""The fleet's registered probe sets: a name, a hash and keyed fingerprints, once and for good."""

from collections import Counter
from datetime import UTC, datetime

import msgspec

from ..bus.probe_messages import SetFingerprints, SetRegistered
from ..bus.subjects import token
from ..rules.errors import BadInput, FrozenChanged, OnrecordError
from ..rules.fingerprints import Fingerprints, fingerprint
from ..rules.leak_guard import LeakGuard
from ..store.facts import Facts
from ..store.home import Home
from .sets import KNOWN, ProbeSet

# Base64 makes this 171 KB on the bus.
_PART_BYTES = 128_000


class FingerprintsMissing(OnrecordError):
    """A registered set cannot be looked for on this host, so nothing can be called clean."""


def registered_sets(home: Home) -> list[SetRegistered]:
    """Every registration, oldest first. Two hosts that were cut off from each other may have used one name twice."""
    first: dict[str, SetRegistered] = {}
    for registration in Facts(home).of(SetRegistered):
        first.setdefault(registration.hash, registration)
    return list(first.values())


def register(home: Home, probe_set: ProbeSet, name: str) -> tuple[SetRegistered, bool]:
    """The set's registration, and whether it is new. A set that has a name keeps it."""
    if token(name) != name:
        raise BadInput("a set's name has at most 64 letters, digits, '-' and '_', and begins with a letter or a digit")
    with home.lock("probe-sets").held():
        sets = registered_sets(home)
        held = next((each.hash for each in sets if each.name == name), None)
        held = held or next((digest for digest, known in KNOWN.items() if known == name), probe_set.hash)
        if held != probe_set.hash:
            raise FrozenChanged(
                f"probe set {name} is frozen with hash {held[:12]}, and this file has {probe_set.hash[:12]}; "
                "restore the file, or register it under a new name"
            )
        if standing := next((each for each in sets if each.hash == probe_set.hash), None):
            return standing, False
        data = msgspec.msgpack.encode(fingerprint(home.key.material, probe_set.items))
        parts = [
            SetFingerprints(probe_set.hash, home.key.id, part, data[start : start + _PART_BYTES])
            for part, start in enumerate(range(0, len(data), _PART_BYTES))
        ]
        size = len(probe_set.items)
        registration = SetRegistered(name, probe_set.hash, size, len(parts), home.key.id, datetime.now(UTC))
        Facts(home).state(registration, *parts)
    return registration, True


def registration_of(home: Home, probe_set: ProbeSet) -> SetRegistered:
    """The registration with this very hash, or a refusal. A set that is known by its hash is registered on sight."""
    sets = registered_sets(home)
    if own := next((each for each in sets if each.hash == probe_set.hash), None):
        if next(each for each in sets if each.name == own.name) is not own:
            raise FrozenChanged(f"another file was registered as probe set {own.name} first, and that one stands")
        return own
    if probe_set.hash in KNOWN:
        return register(home, probe_set, KNOWN[probe_set.hash])[0]
    if original := copied_from(home, probe_set, sets):
        raise FrozenChanged(
            f"this file holds items of probe set {original.name}, but its hash {probe_set.hash[:12]} differs from the "
            f"registered {original.hash[:12]}; restore the file, or register it under a new name"
        )
    raise FrozenChanged(
        f"this file is not registered: no probe set has its hash, {probe_set.hash[:12]}; "
        "freeze it first with `onrecord probe register FILE --name NAME`"
    )


def copied_from(home: Home, probe_set: ProbeSet, others: list[SetRegistered]) -> SetRegistered | None:
    """The one of `others` whose records make up a quarter or more of this set's."""
    arrived = fingerprints(home)
    guard = LeakGuard(home.key.material, {each.hash: arrived[each.hash] for each in others if each.hash in arrived})
    excerpts = {item.excerpt for item in probe_set.items}
    shared = Counter(
        found for excerpt in excerpts for found in {leak.set for leak in guard.find(excerpt) if leak.part == "record"}
    )
    return max(
        (each for each in others if 4 * shared[each.hash] >= len(excerpts)),
        key=lambda each: shared[each.hash],
        default=None,
    )


def fingerprints(home: Home) -> dict[str, Fingerprints]:
    """By hash, the sets whose fingerprints have all arrived, made with this home's key."""
    parts = {
        (each.hash, each.part): each.data
        for each in reversed(Facts(home).of(SetFingerprints))
        if each.key_id == home.key.id
    }
    whole = {}
    for each in registered_sets(home):
        own = [parts.get((each.hash, part), b"") for part in range(each.parts)]
        if own and all(own):
            whole[each.hash] = msgspec.msgpack.decode(b"".join(own), type=Fingerprints)
    return whole
