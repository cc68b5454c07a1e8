"""The fleet's facts about builds: pins, the serving build, the candidate, the policy and what a corpus held.

Each function that states a fact only stores it; the host's outbox takes it to the fleet.
"""

from collections.abc import Iterable
from datetime import UTC, datetime

from ..bus.gate_messages import (
    HASHES_PER_PART,
    CandidateRegistered,
    CandidateRetired,
    CorpusPrompts,
    PolicyRegistered,
    ServingNamed,
)
from ..bus.subjects import token
from ..rules.builds import Pin
from ..rules.days import now_ms
from ..rules.errors import BadInput, FrozenChanged
from ..rules.gate.policy import Policy, default_policy
from ..rules.record import MAX_NAME_CHARS
from .facts import Facts, Registry


def serving_build(facts: Facts | Registry) -> str | None:
    return next((fact.build for fact in reversed(facts.of(ServingNamed))), None)


def name_serving(facts: Facts, build: str) -> None:
    facts.state(ServingNamed(checked_name(build, "a build"), datetime.now(UTC)))


def current_candidate(facts: Facts | Registry) -> CandidateRegistered | None:
    """The candidate registered last, unless it has since been retired or has gone into service."""
    last = next(reversed(facts.of(CandidateRegistered)), None)
    return last if last and last.build not in finished_builds(facts) else None


def finished_builds(facts: Facts | Registry) -> set[str]:
    """The builds that were retired or went into service, and have not been registered again since."""
    registered = {fact.build: fact.ts for fact in facts.of(CandidateRegistered)}
    endings = [*facts.of(CandidateRetired), *facts.of(ServingNamed)]
    return {fact.build for fact in endings if fact.ts >= registered.get(fact.build, fact.ts)}


def register_candidate(facts: Facts, build: str, model: str) -> None:
    """`model` is the tag by which each host's endpoint knows the build."""
    facts.state(CandidateRegistered(checked_name(build, "a build"), checked_name(model, "a tag"), datetime.now(UTC)))


def retire_candidate(facts: Facts, build: str) -> None:
    facts.state(CandidateRetired(checked_name(build, "a build"), datetime.now(UTC)))


def pin_tag(facts: Facts, tag: str, digest: str, host: str = "", since_ms: int | None = None) -> Pin | None:
    """Tie a tag to a digest, or return None if it is so already.

    Without `since_ms`, a tag's first pin covers all its history, and a later one starts now.
    """
    tag, digest, host = checked_name(tag, "a tag"), checked_name(digest, "a digest"), host and token(host)
    if "+" in digest:
        raise BadInput("a digest cannot hold `+`, which sets off a wrapper; pin the tag to the digest alone")
    pins, now = facts.pins(), now_ms()
    if since_ms is None and pins.digest(tag, host, now) == digest:
        return None
    if since_ms is None:
        since_ms = now if pins.digest(tag, host, now) else 0
    facts.state(pin := Pin(tag, digest, host, since_ms))
    return pin


def policy_in_force(facts: Facts | Registry) -> Policy:
    """The policy to which a build with no evidence yet will be bound."""
    return next((fact.policy for fact in reversed(facts.of(PolicyRegistered))), None) or default_policy()


def known_policies(facts: Facts | Registry) -> dict[str, Policy]:
    return {policy.name: policy for policy in (default_policy(), *(fact.policy for fact in facts.of(PolicyRegistered)))}


def register_policy(facts: Facts, policy: Policy) -> None:
    """Put a policy in force. A name stands for one content for good."""
    known = known_policies(facts).get(policy.name, policy)
    if known != policy:
        raise FrozenChanged(
            f"the policy {policy.name!r} is registered with hash {known.hash[:12]}, and this one has "
            f"{policy.hash[:12]}; give a changed policy a new `name`"
        )
    if policy != policy_in_force(facts):
        facts.state(PolicyRegistered(policy, datetime.now(UTC)))


def state_corpus(facts: Facts, prompt_hashes: Iterable[str], corpus_hash: str, key_id: str, build: str = "") -> None:
    """Tell the gate which prompts are no evidence for `build` or, without one, for any build first seen from now on."""
    ordered = sorted(set(prompt_hashes))
    parts = [tuple(ordered[start : start + HASHES_PER_PART]) for start in range(0, len(ordered), HASHES_PER_PART)]
    facts.state(
        *(CorpusPrompts(build, corpus_hash, key_id, place, len(parts), part) for place, part in enumerate(parts))
    )


def checked_name(name: str, what: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME_CHARS or not name.isprintable():
        raise BadInput(f"{what} needs a name of 1 to {MAX_NAME_CHARS} printable characters")
    return name
