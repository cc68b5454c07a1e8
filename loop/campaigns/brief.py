"""What the next campaign's proposer is handed: priors to build on, and exclusions not to repeat."""

from collections.abc import Iterable
from math import fsum

import msgspec

from .standing import Branch, Campaign


class Brief(msgspec.Struct, frozen=True):
    """`claims` counts the researcher's own verdicts that were graded, and `upheld` those that the evaluator shared."""

    campaigns: list[str]
    priors: list[Branch]
    exclusions: list[Branch]
    claims: int
    upheld: int
    usd: float

    def __str__(self) -> str:
        if not self.campaigns:
            return "No campaign is on record: there are no priors and no exclusions."
        lines = [
            f"From {', '.join(self.campaigns)}: ${self.usd:.2f} spent; "
            f"the evaluators upheld {self.upheld} of {self.claims} claims."
        ]
        for title, branches in (
            ("Priors", self.priors),
            ("Exclusions: a proposal that repeats one is refused unless its `new` says what is new", self.exclusions),
        ):
            lines += ["", title, *([line for branch in branches for line in _entry(branch)] or ["- none"])]
        return "\n".join(lines)


def brief(campaigns: Iterable[Campaign]) -> Brief:
    campaigns = list(campaigns)
    branches = [branch for campaign in campaigns for branch in campaign.branches]
    graded = [result for branch in branches for result in branch.results]
    return Brief(
        campaigns=[campaign.name for campaign in campaigns],
        priors=[branch for branch in branches if not branch.excluded],
        exclusions=[branch for branch in branches if branch.excluded],
        claims=len(graded),
        upheld=sum(result.upheld and not result.withdrawn for result in graded),
        usd=fsum(campaign.usd for campaign in campaigns),
    )


def _entry(branch: Branch) -> list[str]:
    claim, new, reason = (" ".join(text.split()) for text in (branch.claim, branch.new, branch.reason))
    return [
        f"- {branch.name}, {branch.status}: {claim}",
        *([f"  New in it: {new}"] if new else []),
        f"  At {branch.stage}, for ${branch.usd:.2f}{': ' * bool(reason)}{reason}",
    ]
