"""What can be done to a campaign. Each step is checked against the ledger and appended in one transaction."""

import math
from collections.abc import Sequence
from pathlib import Path

from ...rules.errors import BadInput, FrozenChanged
from ...store.home import Home
from ...store.research import (
    Amendment,
    Correction,
    Failure,
    Finding,
    Hypothesis,
    Preregistration,
    Record,
    ResearchLedger,
    Result,
    Run,
    Verdict,
)
from ..agent.changes import file_hash
from . import evaluators
from .measurements import read_arms, read_column
from .proposal import Exact, Paired, Proposal, canonical_hash, fixed_evaluator, read_proposal
from .repeats import refuse_repeats
from .standing import Branch, Campaign, Graded, campaigns

MAX_USD = 1e12


class Research:
    def __init__(self, home: Home) -> None:
        self.ledger = ResearchLedger(home)

    def campaigns(self, *names: str) -> list[Campaign]:
        """The named campaigns, or all."""
        known = campaigns(self.ledger.records())
        return [_named(known, name) for name in dict.fromkeys(names or known)]

    def register(self, path: Path, *, dry_run: bool = False) -> Preregistration:
        """Fix a proposal's hypotheses and evaluator. Registering the same proposal again changes nothing."""
        proposal = read_proposal(path)
        with self.ledger.writing() as records:
            known = campaigns(records)
            if campaign := known.get(proposal.name):
                if _unregistered(campaign, proposal, path):
                    raise FrozenChanged(f"{proposal.name} is registered; add hypotheses with `onrecord campaign amend`")
                return campaign.registration
            evaluator = fixed_evaluator(proposal.evaluator, path.parent)
            if missing := [name for name, digest in evaluator["sha256"].items() if not digest]:
                raise BadInput(f"{path}: the evaluator's file {path.parent / missing[0]} does not exist")
            _fixed_data(proposal.evaluator, path.parent)
            refuse_repeats(proposal.hypotheses, _excluded(known))
            registration = Preregistration(
                campaign=proposal.name,
                question=proposal.question,
                evaluator=evaluator,
                evaluator_hash=canonical_hash(evaluator),
                hypotheses=proposal.hypotheses,
                hypotheses_hash=canonical_hash(proposal.hypotheses),
            )
            if not dry_run:
                self.ledger.append(registration)
            return registration

    def amend(self, path: Path, reason: str) -> Sequence[Hypothesis]:
        """Register the hypotheses that were added to the file, and return them."""
        proposal = read_proposal(path)
        with self.ledger.writing() as records:
            known = campaigns(records)
            if not (added := _unregistered(_open(known, proposal.name), proposal, path)):
                raise BadInput(f"{path} has no hypothesis that is not registered already")
            refuse_repeats(added, _excluded(known))
            digest = canonical_hash(added)
            self.ledger.append(
                Amendment(campaign=proposal.name, reason=_said(reason), hypotheses=added, hypotheses_hash=digest)
            )
        return added

    def grade(self, path: Path, hypothesis: str, measurements: Path, claimed: Verdict, usd: float) -> Graded:
        """Record a run and its result. The same measurements again give the same result, and are not paid twice."""
        proposal = read_proposal(path)
        campaign = self.campaigns(proposal.name)[0]
        _unregistered(campaign, proposal, path)
        place = campaign.branches.index(_branch(campaign, hypothesis))
        # A large file is evaluated outside the transaction, whose lock the grader needs too.
        finding = _evaluate(proposal.evaluator, path.parent, campaign.hypotheses[place], measurements)
        digest = file_hash(measurements)
        with self.ledger.writing() as records:
            known = campaigns(records)
            branch = known[campaign.name].branches[place]
            if earlier := [result for result in branch.results if result.measurements == digest]:
                return earlier[0]
            _unregistered(_open(known, campaign.name), proposal, path)
            _require_unsettled(branch)
            allowed = proposal.evaluator.max_runs if isinstance(proposal.evaluator, Paired) else math.inf
            if sum(result.finding.complete for result in branch.results) >= allowed:
                raise BadInput(f"{branch.name} has had all its runs (max_runs is {allowed}); a new test needs a new id")
            name, evaluator = campaign.name, campaign.registration.evaluator_hash
            run = Run(campaign=name, hypothesis=hypothesis, measurements=digest, claimed=claimed, usd=_price(usd))
            run_id = self.ledger.append(run).id
            result = Result(campaign=name, hypothesis=hypothesis, run=run_id, evaluator_hash=evaluator, finding=finding)
            self.ledger.announce(self.ledger.append(result), evaluator)
        return next(r for r in self.campaigns(name)[0].branches[place].results if r.measurements == digest)

    def drop(self, name: str, hypothesis: str, stage: str, reason: str, usd: float) -> Record:
        stage, reason, usd = _said(stage, "stage"), _said(reason), _price(usd)
        with self.ledger.writing() as records:
            _require_unsettled(_branch(_open(campaigns(records), name), hypothesis))
            return self.ledger.append(
                Failure(campaign=name, hypothesis=hypothesis, stage=stage, reason=reason, usd=usd)
            )

    def correct(self, record_id: str, reason: str, usd: float | None, withdraws: bool) -> Record:
        """A result is priced by its run, so either id serves for both."""
        with self.ledger.writing() as records:
            target = next((record for record in records if record.id == record_id), None)
            if isinstance(target, Run):
                target = next(record for record in records if isinstance(record, Result) and record.run == record_id)
            if not isinstance(target, Result | Failure):
                raise BadInput(f"{record_id} is no run, result or failure; `onrecord campaign export` lists the ids")
            usd = None if usd is None else _price(usd)
            correction = self.ledger.append(
                Correction(
                    campaign=target.campaign, corrects=target.id, reason=_said(reason), usd=usd, withdraws=withdraws
                )
            )
            if withdraws and isinstance(target, Result):
                self.ledger.announce(correction, target.evaluator_hash)
        return correction

    def close(self, name: str, reason: str) -> None:
        with self.ledger.writing() as records:
            _open(campaigns(records), name)
            self.ledger.append(Amendment(campaign=name, reason=_said(reason), closes=True))


def _unregistered(campaign: Campaign, proposal: Proposal, path: Path) -> tuple[Hypothesis, ...]:
    """The proposal's hypotheses that the campaign lacks. Any other difference is refused."""
    then, now = campaign.registration.evaluator, fixed_evaluator(proposal.evaluator, path.parent)
    if now != then:
        settings = [key for key in now if key != "sha256" and now[key] != then.get(key)]
        files = [name for name, digest in then["sha256"].items() if now["sha256"].get(name) != digest]
        raise FrozenChanged(
            f"the evaluator of {campaign.name} differs from the registered one in {', '.join(settings or files)}; "
            "restore it, or register a new campaign"
        )
    proposed = {hypothesis.id: hypothesis for hypothesis in proposal.hypotheses}
    for hypothesis in campaign.hypotheses:
        if proposed.pop(hypothesis.id, None) != hypothesis:
            raise FrozenChanged(f"{path} changes or lacks the registered hypothesis {hypothesis.id}; restore it")
    return tuple(proposed.values())


def _fixed_data(evaluator: Paired | Exact, folder: Path) -> dict[str, set[str]]:
    if isinstance(evaluator, Paired):
        inputs = read_column(folder / evaluator.inputs, "input") if evaluator.inputs else {}
        if 0 < len(inputs) < evaluator.min_pairs:
            raise BadInput(f"{evaluator.inputs} has {len(inputs)} different inputs; min_pairs is {evaluator.min_pairs}")
        return inputs
    outcomes = read_column(folder / evaluator.outcomes, "expected")
    if any(len(values) > 1 for values in outcomes.values()):
        raise BadInput(f"{evaluator.outcomes} gives one input two different outcomes, so no run could pass")
    return outcomes


def _evaluate(evaluator: Paired | Exact, folder: Path, hypothesis: Hypothesis, measurements: Path) -> Finding:
    fixed = _fixed_data(evaluator, folder)
    if isinstance(evaluator, Paired):
        return evaluators.paired(read_arms(measurements), evaluator, fixed.keys(), hypothesis.min_effect)
    return evaluators.exact(read_column(measurements, "output"), fixed)


def _named(known: dict[str, Campaign], name: str) -> Campaign:
    if name not in known:
        raise BadInput(
            f"no campaign named {name} is registered; `onrecord campaign register FILE` comes before any run"
        )
    return known[name]


def _open(known: dict[str, Campaign], name: str) -> Campaign:
    if (campaign := _named(known, name)).state == "closed":
        raise BadInput(f"{name} is closed; further work belongs in a new campaign")
    return campaign


def _branch(campaign: Campaign, hypothesis: str) -> Branch:
    branches = {branch.id: branch for branch in campaign.branches}
    if hypothesis not in branches:
        raise BadInput(f"{campaign.name} has no registered hypothesis {hypothesis}; it has {', '.join(branches)}")
    return branches[hypothesis]


def _excluded(known: dict[str, Campaign]) -> list[Branch]:
    return [branch for campaign in known.values() for branch in campaign.branches if branch.excluded]


def _require_unsettled(branch: Branch) -> None:
    if branch.status not in ("untested", "inconclusive"):
        raise BadInput(f"{branch.name} is settled ({branch.status}); a new test needs a new id")


def _said(text: str, what: str = "reason") -> str:
    if not text.strip():
        raise BadInput(f"the {what} cannot be empty")
    return text.strip()


def _price(usd: float) -> float:
    if not 0 <= usd <= MAX_USD:
        raise BadInput(f"a price must be between 0 and {MAX_USD:g} dollars")
    return usd
