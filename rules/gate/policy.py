"""The gate's policy: every number that a verdict depends on, named by its hash."""

import hashlib
import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from ..errors import BadInput, FrozenChanged

Evaluator = Literal["traffic", "probes", "colony"]

DEFAULT_POLICY_HASH = "7b27dcf4e9540700b41c222e5f92be49f74e04f7ce65b283eef22d9146ed33f2"

_Share = Annotated[float, Meta(gt=0, lt=1)]
_Confidence = Annotated[float, Meta(gt=0.5, lt=1)]
_Count = Annotated[int, Meta(ge=1, le=1_000_000)]
_Days = Annotated[int, Meta(ge=1, le=366)]


class TrafficPolicy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    days: _Days
    confidence: _Confidence
    fabrication_margin: _Share
    fabrication_all_margin: _Share
    correct_margin: _Share
    fail_alpha: Annotated[float, Meta(gt=0, lt=0.5)]
    first_prefix: _Count
    audit_confidence: _Confidence


class ProbePolicy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    sets: tuple[str, ...]
    runs: _Count
    item_gap: _Count
    item_samples: _Count
    confidence: _Confidence

    def __post_init__(self) -> None:
        if self.item_gap > self.item_samples:
            raise ValueError("`item_gap` cannot be more than `item_samples`")


class ColonyPolicy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    min_settled: _Count
    confidence: _Confidence


class StabilityPolicy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    days: _Days
    min_unanswerable: _Count
    homogeneity_p: _Share
    max_deviation: _Share


class CandidatePolicy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    max_days: _Days


class AlarmPolicy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    traffic_gain: _Share
    probe_gain: _Share


class Policy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The keys are explained in `default_policy.toml`."""

    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=64)]
    evaluators: tuple[Evaluator, ...]
    traffic: TrafficPolicy
    probes: ProbePolicy
    colony: ColonyPolicy
    stability: StabilityPolicy
    candidate: CandidatePolicy
    alarm: AlarmPolicy

    def __post_init__(self) -> None:
        if len(self.evaluators) < 2 or len(set(self.evaluators)) < len(self.evaluators):
            raise ValueError("`evaluators` must name at least two of traffic, probes and colony, each once")

    @property
    def hash(self) -> str:
        return content_hash(self)


def content_hash(value: object) -> str:
    """The SHA-256 of canonical JSON, so that comments, spacing and the order of keys do not matter."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def default_policy_text() -> str:
    return Path(__file__).with_name("default_policy.toml").read_text("utf-8")


@cache
def default_policy() -> Policy:
    policy = parse_policy(default_policy_text())
    if policy.hash != DEFAULT_POLICY_HASH:
        raise FrozenChanged(
            "the shipped default policy differs from its registered hash: reinstall onrecord, "
            "and put your own numbers in a file for `onrecord policy register`"
        )
    return policy


def parse_policy(text: str, source: str = "the policy") -> Policy:
    """Read a policy file. Keys that it leaves out take the default's values, all but `name`."""
    try:
        given = tomllib.loads(text)
        defaults = tomllib.loads(default_policy_text())
        del defaults["name"]
        return msgspec.convert(_merged(defaults, given), Policy)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        raise BadInput(f"{source}: {error}; `onrecord policy show --default` prints a file to start from") from None


def _merged(defaults: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    return defaults | {
        key: defaults[key] | value if isinstance(value, dict) and isinstance(defaults.get(key), dict) else value
        for key, value in given.items()
    }
