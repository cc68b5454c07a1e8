"""What a research campaign announces: ids and hashes, never a hypothesis or a measurement."""

import msgspec


class CampaignResult(msgspec.Struct, frozen=True, tag_field="type", tag="campaign_result"):
    """A claim was graded. `sha256` is the hash of the result's record in the research ledger that holds it."""

    campaign: str
    result: str
    sha256: str
    evaluator: str


FACTS = (CampaignResult,)
