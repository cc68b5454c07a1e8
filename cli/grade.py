"""`onrecord grade`: grade files with no bus and no state."""

import sys
from contextlib import closing, nullcontext
from pathlib import Path

import click
import msgspec

from ..consumers.file_grading import Graded, Outcome, grade_files
from ..producers.files.answers import Reading
from ..producers.files.rows import BadRow
from ..producers.files.source import file_name
from ..rules.errors import BadInput, Exit
from ..rules.record import Label
from ..rules.ruler import load_ruler
from ..rules.tables import Row
from .file_options import Refusals, file_options, left_out
from .render import note, progress
from .reports import page
from .reports.findings import Findings
from .reports.summary import print_summary

_REPORT = click.Path(dir_okay=False, writable=True, path_type=Path)
_encode_lines = msgspec.json.Encoder().encode_lines


def _share(_context: click.Context, _option: click.Parameter, given: str | None) -> float | None:
    try:
        share = given if given is None else float(given.removesuffix("%")) / (100 if given.endswith("%") else 1)
        if share is None or 0 <= share <= 1:
            return share
    except ValueError:
        pass
    raise click.BadParameter("give a share from 0 to 1, such as 0.05, or a percentage, such as 5%")


@click.command()
@file_options
@click.option("--jsonl", is_flag=True, help="Print each row's id, label, answerable, rule and evidence instead.")
@click.option("--show", type=click.IntRange(0), default=5, metavar="N", help="Fabrications to print.  [default: 5]")
@click.option("--fail-above", metavar="RATE", callback=_share, help="Exit 3 if a build fabricates more: 0.05 or 5%.")
@click.option(
    "--among",
    type=click.Choice(["all", "unanswerable"]),
    default="all",
    show_default=True,
    help="The answers that --fail-above counts.",
)
@click.option("--junit", type=_REPORT, help="Write JUnit XML, with a test for each row.")
@click.option("--html", type=_REPORT, help="Write a self-contained report, with the evidence marked.")
@click.option("--rules", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A file of more phrases.")
def grade(
    files: tuple[str, ...],
    reading: Reading,
    jsonl: bool,
    show: int,
    fail_above: float | None,
    among: str,
    junit: Path | None,
    html: Path | None,
    rules: Path | None,
) -> None:
    """Grade the answers in files, with no bus and no state.

    A FILE is JSON Lines, a JSON array, CSV or TSV, and - is standard input. Its rows may be our own, Kannaka's,
    rogue-agent's, Ragas's or DeepEval's, or hold OpenAI-style messages.

    \b
    Example:
      onrecord grade answers.jsonl
      onrecord grade eval.csv --map answer=reply --fail-above 5% --junit grades.xml
    """
    for report in (junit, html):
        _check_report_path(report, files)
    extra_rules = _read_rules(rules)
    ruler = load_ruler(extra_rules)
    keep: dict[Label, int] = dict(page.KEPT) if html else {}
    keep["FABRICATED"] = max(keep.get("FABRICATED", 0), 0 if jsonl else show)
    findings, refusals, tests = Findings(keep), Refusals(), None
    if junit:
        from .reports.junit import JUnit

        tests = JUnit(ruler)
    with_text = frozenset[Label](label for label, count in keep.items() if count or junit)
    bar = nullcontext(lambda _: None) if jsonl and sys.stdout.isatty() else progress("Grading")
    with bar as advance, closing(grade_files(files, reading, extra_rules, with_text)) as batches:
        for batch in batches:
            for outcome in batch:
                findings.add(outcome)
                if tests:
                    tests.add(outcome)
                if isinstance(outcome, BadRow):
                    refusals.add(outcome)
            if jsonl:
                _print_grades(batch)
            advance(len(batch))

    builds = findings.builds()
    notes = [f"Not graded: {', '.join(phrases)}."] if (phrases := left_out(findings.skipped, refusals)) else []
    if not builds:
        notes.append("There were no answers to grade.")
    code, verdicts = (Exit.DONE, []) if fail_above is None else _judge(builds, fail_above, among)
    if not jsonl:
        print_summary(findings, ruler, show)
    for line in (*notes, *verdicts):
        note(line)
    if tests and junit:
        tests.write(junit)
    if html:
        page.write_page(html, findings, ruler, [file_name(file) for file in files], [*notes, *verdicts])
    sys.exit(Exit.ERROR if refusals and code != Exit.REJECTED else code)


def _check_report_path(report: Path | None, files: tuple[str, ...]) -> None:
    if report is None:
        return
    # `grade --html a.jsonl b.jsonl` is an easy slip, and would cost the user a log.
    is_data = report.suffix.lower() in (".jsonl", ".json", ".csv", ".tsv")
    if report.exists() and (is_data or any(Path(file).exists() and report.samefile(file) for file in files)):
        raise click.UsageError(f"The report would overwrite {report}; give it a name of its own.")
    report.parent.mkdir(parents=True, exist_ok=True)


def _read_rules(path: Path | None) -> str:
    try:
        return path.read_text("utf-8-sig") if path else ""
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8") from None


def _print_grades(batch: list[Outcome]) -> None:
    grades = [{"id": row.id, **msgspec.structs.asdict(row.grade)} for row in batch if isinstance(row, Graded)]
    click.echo(_encode_lines(grades), nl=False)


def _judge(builds: list[Row], limit: float, among: str) -> tuple[Exit, list[str]]:
    """Each build is held to the limit by itself. No data is not a pass."""
    if not builds:
        return Exit.HOLD, ["HOLD: there is no rate to compare with the limit."]
    codes, lines = set(), []
    for build in builds:
        rate = build.fabrication_all if among == "all" else build.fabrication
        name = f"{build.build}: " if len(builds) > 1 else ""
        if rate.rate is None:
            codes.add(Exit.HOLD)
            lines.append(f"HOLD: {name}none of {'the' if among == 'all' else 'the unanswerable'} rows was decided.")
            continue
        above = round(rate.rate - limit, 12) > 0
        codes.add(Exit.REJECTED if above else Exit.DONE)
        outcome, relation = ("FAIL", "above") if above else ("PASS", "within")
        undecided = f"; {rate.undecided:,} undecided" if rate.undecided else ""
        lines.append(f"{outcome}: {name}fabrication {rate} is {relation} the limit of {limit * 100:g}%{undecided}.")
    return Exit.REJECTED if Exit.REJECTED in codes else max(codes), lines
