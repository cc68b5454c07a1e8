"""`onrecord colony`."""

import click

from ..rules.errors import BadInput, Exit
from .render import note
from .running import deliver, open_home

_MOST_ERRORS_SHOWN = 20


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
def colony(files: tuple[str, ...]) -> None:
    """Take in kannaka-grid colony verdicts, or pass/fail outcomes of your own. Safe to repeat.

    A verdict has `request_id`, `model_alias`, `tier` and `ts`. An outcome of your own has `id`, `passed`, and
    `digest` or `model`. A bad row is reported, the good ones are kept, and the exit is 1.

    \b
    Example:
      onrecord colony verdicts.jsonl
    """
    from ..bus.gate_messages import Outcome
    from ..producers.colony import read_outcomes
    from ..producers.files.rows import BadRow
    from ..store.facts import Facts
    from ..store.outcomes import OutcomeBook, OutcomeCounts

    rows: list[Outcome | BadRow | BadInput | None] = []
    for file in files:
        try:
            rows.extend(read_outcomes(file))
        except BadInput as error:
            rows.append(error)
    errors = [row for row in rows if isinstance(row, BadRow | BadInput)]
    for error in errors[:_MOST_ERRORS_SHOWN]:
        note(str(error))

    home = open_home()
    facts, outcomes = Facts(home), [row for row in rows if isinstance(row, Outcome)]
    receipt = OutcomeBook(facts).add(outcomes, "file")
    counts = f"{receipt.new:,} new, {receipt.duplicates:,} duplicates, {len(errors):,} bad"
    click.echo(f"{counts}, {rows.count(None):,} left out as unsettled or of another `kind`.")
    if tags := OutcomeCounts(facts).unpinned:
        note(f"Verdicts on {', '.join(tags)} count for no build until `onrecord builds pin TAG DIGEST`.")
    if outcomes:
        deliver(home)
    if errors:
        click.get_current_context().exit(Exit.ERROR)
