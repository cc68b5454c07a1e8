"""`onrecord corpus`."""

import math
from datetime import date
from pathlib import Path

import click
import msgspec

from ..loop.corpus.manifest import LESSONS, REASONS, Format, Manifest, manifest_path
from .dates import Day
from .fleet_facts import require_fleet_facts
from .render import note, print_json, printable, progress
from .running import deliver, open_home, settle, wait_option

_FILE = click.Path(dir_okay=False, path_type=Path)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print the manifest, less its index of rows.")


@click.group(invoke_without_command=True, no_args_is_help=True, subcommand_metavar="[merge ...]")
@click.option(
    "--format", "form", type=click.Choice(["dpo", "kto", "sft"], case_sensitive=False), help="Which TRL format."
)
@click.option("--out", type=_FILE, help="The JSON Lines file to write. Its manifest goes beside it.")
@click.option("--since", type=Day(), help="The first UTC day: 2027-01-31, yesterday, or 30d.  [default: all history]")
@click.option("--until", type=Day(), help="The last UTC day.")
@click.option(
    "--engagement",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Rows of `id` and `score`. Where positives compete for a place, the higher score gets it.",
)
@click.option("--min-engagement", type=float, metavar="SCORE", help="Leave out positives that scored less.")
@_json_option
@wait_option
@click.pass_context
def corpus(
    context: click.Context,
    form: Format | None,
    out: Path | None,
    since: date | None,
    until: date | None,
    engagement: Path | None,
    min_engagement: float | None,
    as_json: bool,
    wait: float,
) -> None:
    """Write training data from this host's graded answers.

    Each fabrication is paired with what the record supported. No row that holds a registered probe item is written,
    and the gate is told which prompts were used.

    \b
    Example:
      onrecord corpus --format dpo --out week.jsonl
    """
    if context.invoked_subcommand:
        if form or out or since or until or engagement or min_engagement is not None or as_json:
            raise click.UsageError("Options of an export cannot go before `merge`; see `onrecord corpus merge --help`.")
        return
    if not form or not out:
        raise click.UsageError("Give --format and --out.")
    if min_engagement is not None and not (engagement and math.isfinite(min_engagement)):
        raise click.UsageError("--min-engagement takes a finite number, and needs --engagement FILE.")
    from ..loop.corpus.engagement import read_engagement
    from ..loop.corpus.export import export

    scores = read_engagement(engagement, min_engagement) if engagement else None
    home = open_home()
    require_fleet_facts(home)
    settle(home, wait)
    answers = sum(home.ledger_named(name).journal.mark().head for name in home.ledger_names())
    with progress("Exporting", 2 * answers) as advance:
        manifest = export(home, form, out, since=since, until=until, engagement=scores, on_answers=advance)
    _print_manifest(manifest, out, as_json)
    if scores and (unjoined := scores.unjoined_note()):
        note(unjoined)
    deliver(home)


@corpus.command()
@click.argument("exports", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--out", type=_FILE, required=True, help="The JSON Lines file to write. Its manifest goes beside it.")
@click.option("--host", "hosts", multiple=True, help="A host that must have an export, besides those this home knows.")
@_json_option
def merge(exports: tuple[Path, ...], out: Path, hosts: tuple[str, ...], as_json: bool) -> None:
    """Join several hosts' exports, given as files or folders.

    Each is checked against its manifest and guarded again. On the central home, every host that holds answers must
    have an export.

    \b
    Example:
      onrecord corpus merge exports/ --out fleet.jsonl
    """
    from ..loop.corpus.merge import merge as merge_exports

    home = open_home()
    require_fleet_facts(home)
    _print_manifest(merge_exports(home, exports, out, hosts), out, as_json)
    if not home.settings.central and not hosts:
        note("Only the central home knows the fleet's hosts, so none was missed here; name them with --host.")
    deliver(home)


def _print_manifest(manifest: Manifest, out: Path, as_json: bool) -> None:
    if as_json:
        print_json({name: value for name, value in msgspec.structs.asdict(manifest).items() if name != "index"})
    else:
        click.echo(printable("\n".join(_described(manifest, out))))
    if not manifest.rows:
        note("The corpus is empty." + ("" if manifest.answers else " No answer is on record for these days."))
    elif not manifest.balanced:
        note("Too few correct answers are known to balance the abstentions. Do not train on this corpus.")


def _described(manifest: Manifest, out: Path) -> list[str]:
    window, width = manifest.window, len(f"{max(manifest.rows, manifest.answers):,}") + 2
    days = f" of {window.first_day} to {window.last_day}" if window.first_day else ""
    return [
        f"Wrote {manifest.rows:,} {manifest.format.upper()} rows to {out}, from {manifest.answers:,} answers{days}.",
        *(f"{count:>{width},} {LESSONS[lesson]}" for lesson, count in manifest.counts.items()),
        *(["Left out:"] if manifest.left_out else []),
        *(f"{count:>{width},} {REASONS.get(reason, reason)}" for reason, count in manifest.left_out.items()),
        f"Guarded against: {', '.join(manifest.probe_sets) or 'nothing, since no probe set is registered'}.",
        f"Ruler {manifest.ruler}, SHA-256 {manifest.sha256[:12]}, manifest {manifest_path(out)}.",
    ]
