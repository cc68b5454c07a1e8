"""The summary that `grade` prints."""

from collections.abc import Sequence

import click

from ...rules.builds import UNKNOWN
from ...rules.marks import Piece
from ...rules.phrasing import counted
from ...rules.rates import Rate
from ...rules.ruler import Ruler
from ...rules.tables import Row
from ..render import printable
from .findings import Findings, example

_MARGIN = 90


def print_summary(findings: Findings, ruler: Ruler, shown: int) -> None:
    examples = [example(graded, _MARGIN) for graded in findings.examples["FABRICATED"][:shown]]
    for found in examples:
        click.echo(f"{click.style('FABRICATED', fg='red', bold=True)}  {_line(found.where)}  {_line(found.id)}")
        if found.question:
            click.echo(f"  question  {_marked(found.question)}")
        for passage in found.context:
            if any(is_evidence for _, is_evidence in passage):
                click.echo(f"  context   {_marked(passage)}")
        click.echo(f"  answer    {_marked(found.answer)}")
        click.echo(f"  why       {ruler.describe(found.rule)}\n")
    if examples and (more := findings.fabrication_rules.total() - len(examples)):
        click.echo(f"{counted(more, 'more fabrication')}; see them with --show N or --html FILE.\n")
    for build in findings.builds():
        _print_build(build)


def _print_build(build: Row) -> None:
    name = "" if build.build == UNKNOWN else f"{_line(build.build)}: "
    click.echo(click.style(f"{name}{counted(build.answers, 'answer')}", bold=True))
    click.echo("  " + "   ".join(f"{label} {count:,}" for label, count in build.counts.items()))
    for title, rate in rates_of(build):
        undecided = f", {rate.undecided:,} undecided" if rate.undecided else ""
        click.echo(f"  {title:<34}{rate}{undecided}")
    click.echo("")


def rates_of(build: Row) -> Sequence[tuple[str, Rate]]:
    return (
        ("fabricated, of all answers", build.fabrication_all),
        ("fabricated, of the unanswerable", build.fabrication),
        ("correct, of the answerable", build.correct),
    )


def _marked(pieces: list[Piece]) -> str:
    """Brackets keep the marks where there is no colour."""
    return "".join(
        click.style(f"[[{_line(text)}]]", fg="red", bold=True) if is_evidence else _line(text)
        for text, is_evidence in pieces
    )


def _line(text: str) -> str:
    return printable(text).replace("\n", " ")
