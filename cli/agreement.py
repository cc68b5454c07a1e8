"""The disagreement table, as it is printed beside a score and in a regrade's report."""

import click

from ..rules.agreement import Agreement
from ..rules.record import LABELS
from .render import print_table


def kappa_text(kappa: float | None) -> str:
    return "undefined" if kappa is None else f"{kappa:.2f}"


def print_agreement(agreement: Agreement) -> None:
    counts = {(cell.first, cell.second): cell.count for cell in agreement.table}
    labels = [label for label in LABELS if any(label in pair for pair in counts)]
    by_model = f" A model was a grader of {agreement.by_model}." if agreement.by_model else ""
    click.echo(
        f"Blind regrade: two graders agreed on {agreement.agreed} of {agreement.compared} answers, "
        f"Cohen's kappa {kappa_text(agreement.kappa)}; {agreement.unsettled} unsettled.{by_model}"
    )
    rows = [[first, *(counts.get((first, second), 0) for second in labels)] for first in labels]
    print_table(["first \\ second", *labels], rows)
    click.echo(f"The audit overturned the rules: {agreement.overturned}")
