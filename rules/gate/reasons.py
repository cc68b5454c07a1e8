"""What a verdict can say: its outcomes and its reason codes."""

from typing import Literal

import msgspec

Ruling = Literal["PROMOTE", "REJECT", "HOLD"]
Status = Literal["pass", "fail", "hold"]
Reason = Literal[
    "no_serving_build",
    "candidate_is_serving",
    "candidate_unknown",
    "candidate_unpinned",
    "candidate_ambiguous",
    "serving_unknown",
    "serving_unpinned",
    "serving_ambiguous",
    "hosts_incomplete",
    "host_not_shadowing",
    "no_traffic",
    "days_missing",
    "mixed_rulers",
    "mixed_keys",
    "corpus_incomplete",
    "more_fabrication",
    "more_fabrication_all",
    "fewer_correct",
    "prompts_unanswered",
    "regrade_needed",
    "too_few_prompts",
    "too_close_to_call",
    "audit_missed_fabrications",
    "no_probe_set",
    "probe_set_unregistered",
    "probe_runs_missing",
    "probe_temperatures_differ",
    "probe_samples_undecided",
    "probe_score_lower",
    "probe_item_regressed",
    "probe_set_worse",
    "learned_the_grader",
    "too_few_outcomes",
    "colony_worse",
]


class Finding(msgspec.Struct, frozen=True):
    """A reason code, with a sentence on what it means and what to do. Neither holds a score or an item."""

    code: Reason
    message: str


class Needs(msgspec.Struct, frozen=True):
    """About how much more evidence would decide a held traffic evaluator, rounded up."""

    prompts: int = 0
    regrades: int = 0
