"""The gate's facts, its query and its verdict. Names of builds, hashes and reason codes: never text or a score."""

from datetime import date, datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from ..rules.gate.policy import Evaluator, Policy
from ..rules.gate.reasons import Needs, Reason, Ruling, Status
from ..rules.record import MAX_NAME_CHARS

QUERY_TOPIC = "gate.query"
OUTCOMES_TOPIC = "outcomes"
VERDICTS_TOPIC = "verdicts"
# kannaka-grid's own subject, outside the prefix.
COLONY_SUBJECT = "GRID.*.verdict"

# Both keep a fact under 200 KB.
HASHES_PER_PART = 2_500
OUTCOMES_PER_PART = 50

_Name = Annotated[str, Meta(max_length=MAX_NAME_CHARS)]
_Build = Annotated[str, Meta(min_length=1, max_length=2 * MAX_NAME_CHARS + 1)]
_Time = Annotated[datetime, Meta(tz=True)]


class PolicyRegistered(msgspec.Struct, frozen=True, tag_field="type", tag="policy"):
    """From `ts` on, new candidates are bound to this policy."""

    policy: Policy
    ts: _Time


class ServingNamed(msgspec.Struct, frozen=True, tag_field="type", tag="serving"):
    """From `ts` on, `build` is the baseline."""

    build: _Build
    ts: _Time


class CandidateRegistered(msgspec.Struct, frozen=True, tag_field="type", tag="candidate"):
    """Hosts shadow `build`, by asking their endpoint for `model`, until it is retired, replaced or serving."""

    build: _Build
    model: _Name
    ts: _Time


class CandidateRetired(msgspec.Struct, frozen=True, tag_field="type", tag="candidate_retired"):
    """Hosts stop shadowing `build`, and the gate stops reporting on it unasked."""

    build: _Build
    ts: _Time


class CorpusPrompts(msgspec.Struct, frozen=True, tag_field="type", tag="corpus_prompts"):
    """Part `part` (from 0) of `parts` of the keyed hashes of the prompts that `build` was trained on.

    With an empty `build`, any build whose first evidence comes later is taken to have been trained on them.
    """

    build: Annotated[str, Meta(max_length=2 * MAX_NAME_CHARS + 1)]
    corpus: _Name  # The corpus file's hash.
    key_id: _Name
    part: Annotated[int, Meta(ge=0)]
    parts: Annotated[int, Meta(ge=1)]
    prompts: tuple[Annotated[str, Meta(pattern=r"^[0-9a-f]{32}$")], ...]


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One settled trial of a build, named by `digest` or by a pinned `model` tag. An `id` counts once."""

    id: Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS)]
    passed: bool
    model: _Name = ""
    digest: _Name = ""
    wrapper: _Name = ""  # Without one, the outcome counts for the weights behind any wrapper.
    ts: _Time | None = None

    def __post_init__(self) -> None:
        if not (self.model or self.digest):
            raise ValueError("an outcome needs a `model` or a `digest`")


class Outcomes(msgspec.Struct, frozen=True, tag_field="type", tag="outcomes"):
    """Evidence for the colony evaluator. Where both hold an id, a `file` outranks the `bus`."""

    outcomes: tuple[Outcome, ...]
    source: Literal["file", "bus"] = "bus"


FACTS = (PolicyRegistered, ServingNamed, CandidateRegistered, CandidateRetired, CorpusPrompts, Outcomes)


class OutcomeReport(msgspec.Struct, frozen=True):
    """Pass/fail outcomes from a judge of the user's own. Sent as a request, it is answered once they are on disk."""

    outcomes: tuple[Outcome, ...]
    v: int = 1


class OutcomeReceipt(msgspec.Struct, frozen=True):
    new: int
    duplicates: int
    v: int = 1


class GateQuery(msgspec.Struct, frozen=True):
    """May `candidate` replace the serving build? Naming another `serving` build makes it a what-if."""

    candidate: _Build
    serving: _Build | None = None
    v: int = 1


class Verdict(msgspec.Struct, frozen=True, kw_only=True):
    """The gate's answer. `id` is derived from the policy and the evidence, so the same evidence repeats it."""

    v: int = 1
    id: str
    verdict: Ruling
    candidate: str
    serving: str | None
    evaluators: dict[Evaluator, Status]  # Those that the policy names.
    reasons: tuple[Reason, ...]
    messages: tuple[str, ...]  # A sentence for each reason.
    needs: Needs | None
    what_if: bool
    first_day: date
    last_day: date
    policy_name: str
    policy: str
    ruler: str | None
    evidence: str
    ts: datetime
