"""Which ruler is in force on a host, and how far back a new one grades."""

from ..bus.facts import RulerRegistered
from ..bus.gate_messages import PolicyRegistered
from ..rules.days import DAY_MS, today
from ..rules.gate.policy import default_policy
from ..rules.ruler import Ruler, load_ruler
from .facts import Facts


def phrases_in_force(facts: Facts) -> str:
    """The rules file that the operator chose last; empty for the shipped rules alone."""
    return next((ruler.phrases for ruler in reversed(facts.of(RulerRegistered)) if ruler.chosen), "")


def ruler_in_force(facts: Facts) -> Ruler:
    return load_ruler(phrases_in_force(facts))


def regrade_window_start(facts: Facts) -> int:
    """The time from which a new ruler grades again: the longest window that any policy gives the gate."""
    policies = [default_policy(), *(registered.policy for registered in facts.of(PolicyRegistered))]
    return (today() - max(policy.traffic.days for policy in policies)) * DAY_MS
