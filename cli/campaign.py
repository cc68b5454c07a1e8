"""`onrecord campaign`: research under the loop's rule, that the evaluator is fixed before any run."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from ..rules.errors import Exit
from .render import print_json, print_table, printable
from .running import deliver, open_home

if TYPE_CHECKING:
    from ..loop.campaigns.research import Research
    from ..store.research import Verdict

_FILE = click.Path(dir_okay=False, path_type=Path)
_proposal = click.argument("proposal", type=_FILE)
_reason = click.option("--reason", required=True, help="Why; it stays in the ledger.")
_usd = click.option("--usd", type=float, default=0.0, help="What it cost, in dollars.")
_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
_EXITS = {"holds": Exit.DONE, "breaks": Exit.REJECTED, "inconclusive": Exit.HOLD}


def _research() -> "Research":
    from ..loop.campaigns.research import Research

    return Research(open_home())


def _name(campaign: str) -> str:
    """A campaign is known by its name, or by its proposal file."""
    from ..loop.campaigns.proposal import read_proposal

    return read_proposal(Path(campaign)).name if campaign.endswith(".toml") else campaign


@click.group()
def campaign() -> None:
    """Keep a research ledger: hypotheses and their evaluator are registered first, and failures are kept.

    \b
    Example:
      onrecord campaign register c004.toml
      onrecord campaign run c004.toml h1 timings.jsonl --usd 1.20
      onrecord campaign brief
    """


@campaign.command()
@_proposal
@click.option("--dry-run", is_flag=True, help="Check the proposal, against the exclusions too, and register nothing.")
@_json
def register(proposal: Path, dry_run: bool, as_json: bool) -> None:
    """Fix a proposal's hypotheses and evaluator by hash. Exits with 3 if it repeats an excluded hypothesis.

    \b
    Example:
      onrecord campaign register c004.toml

    \b
    where c004.toml holds:
      name = "c004"
      [evaluator]
      kind = "paired"     # or "exact", with outcomes = "FILE" of `input` and `expected`
      better = "lower"
      [[hypotheses]]
      id = "h1"
      claim = "Caching the lookup table lowers latency"
    """
    record = _research().register(proposal, dry_run=dry_run)
    if as_json:
        print_json(record)
        return
    click.echo(f"{record.campaign} {'can be' if dry_run else 'is'} registered.")
    click.echo(f"evaluator   {record.evaluator_hash}\nhypotheses  {record.hypotheses_hash}")


@campaign.command()
@_proposal
@_reason
def amend(proposal: Path, reason: str) -> None:
    """Register hypotheses that were added to the proposal. Nothing else in it may change.

    \b
    Example:
      onrecord campaign amend c004.toml --reason "h1's profile suggests it"
    """
    added = _research().amend(proposal, reason)
    click.echo(f"Added {', '.join(hypothesis.id for hypothesis in added)}.")


@campaign.command()
@_proposal
@click.argument("hypothesis")
@click.argument("measurements", type=_FILE)
@click.option("--claim", type=click.Choice(list(_EXITS)), default="holds", help="Your own verdict; by default, holds.")
@_usd
@_json
def run(proposal: Path, hypothesis: str, measurements: Path, claim: "Verdict", usd: float, as_json: bool) -> None:
    """Grade a run's measurements: exit 0 holds, 3 breaks, 5 inconclusive, 4 the evaluator changed.

    A paired evaluator reads rows of `input`, `arm` (baseline or candidate) and `value`; an exact one, rows of
    `input` and `output`.

    \b
    Example:
      onrecord campaign run c004.toml h1 timings.jsonl --usd 1.20
    """
    graded = _research().grade(proposal, hypothesis, measurements, claim, usd)
    finding = graded.finding
    verdict = "inconclusive" if graded.withdrawn else finding.verdict
    if as_json:
        print_json({"verdict": verdict, **msgspec.structs.asdict(graded)})
    else:
        standing = "withdrawn" if graded.withdrawn else "upheld" if graded.upheld else "not upheld"
        click.echo(f"{hypothesis} {verdict}: {finding.reason}.")
        click.echo(f"The claim `{graded.claimed}` is {standing}. Result {graded.result}, sha256 {graded.sha256}")
    deliver(open_home())
    sys.exit(_EXITS[verdict])


@campaign.command()
@click.argument("name", metavar="CAMPAIGN")
@click.argument("hypothesis")
@click.option("--stage", required=True, help="Where it stopped, such as design or build.")
@_reason
@_usd
def drop(name: str, hypothesis: str, stage: str, reason: str, usd: float) -> None:
    """Close a branch that gave no verdict, with its stage, reason and price. It becomes an exclusion.

    \b
    Example:
      onrecord campaign drop c004 h2 --stage build --reason "needs 40 GB" --usd 3
    """
    record = _research().drop(_name(name), hypothesis, stage, reason, usd)
    click.echo(f"Dropped {record.campaign}/{hypothesis}, as record {record.id}.")


@campaign.command()
@click.argument("record")
@_reason
@click.option("--usd", type=float, help="The right price.")
@click.option("--withdraw", is_flag=True, help="The result or failure no longer stands.")
def correct(record: str, reason: str, usd: float | None, withdraw: bool) -> None:
    """Append a correction to a run, result or failure. The record itself stays as it was.

    \b
    Example:
      onrecord campaign correct r3 --withdraw --reason "the machine was throttled"
    """
    correction = _research().correct(record, reason, usd, withdraw)
    click.echo(f"Corrected {record}, as record {correction.id}.")
    if withdraw:
        deliver(open_home())


@campaign.command()
@click.argument("name", metavar="CAMPAIGN")
@_reason
def close(name: str, reason: str) -> None:
    """Close a campaign. It takes no further run or hypothesis.

    \b
    Example:
      onrecord campaign close c004 --reason "the budget is spent"
    """
    _research().close(_name(name), reason)
    click.echo(f"Closed {_name(name)}.")


@campaign.command()
@click.argument("names", metavar="[CAMPAIGN]...", nargs=-1)
@_json
def show(names: tuple[str, ...], as_json: bool) -> None:
    """Show where each hypothesis stands, failures beside passes.

    \b
    Example:
      onrecord campaign show c004
    """
    campaigns = _research().campaigns(*map(_name, names))
    if as_json:
        print_json(campaigns)
        return
    if not campaigns:
        click.echo("No campaign is registered; see `onrecord campaign register --help`.")
    for each in campaigns:
        rows = [
            (b.id, b.claim, b.status, b.stage, f"${b.usd:.2f}", " ".join(r.result for r in b.results), b.reason)
            for b in each.branches
        ]
        title = f"{each.name}: {each.state}, ${each.usd:.2f}, evaluator {each.registration.evaluator_hash[:12]}"
        print_table(("id", "claim", "status", "stage", "price", "results", "reason"), rows, title)
        click.echo()


@campaign.command()
@click.argument("names", metavar="[CAMPAIGN]...", nargs=-1)
@_json
def brief(names: tuple[str, ...], as_json: bool) -> None:
    """Print the priors and exclusions for the next campaign's proposer.

    \b
    Example:
      onrecord campaign brief --json
    """
    from ..loop.campaigns.brief import brief as brief_of

    result = brief_of(_research().campaigns(*map(_name, names)))
    if as_json:
        print_json(result)
    else:
        click.echo(printable(str(result)))


@campaign.command()
def export() -> None:
    """Print the ledger as JSON Lines. A result's announced hash is the SHA-256 of its line.

    \b
    Example:
      onrecord campaign export > research.jsonl
    """
    for record in _research().ledger.records():
        click.echo(msgspec.json.encode(record))
