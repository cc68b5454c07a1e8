"""`onrecord explain`."""

import textwrap
from pathlib import Path

import click

from ..producers.files.answers import Found, Reading, row_id
from ..producers.files.cells import DateOrder
from ..producers.files.rows import BadRow
from ..rules.errors import BadInput
from ..rules.marks import marked
from ..rules.record import Answer, Grade
from ..rules.ruler import Ruler, shipped_ruler
from .file_options import dates_option, map_option
from .marking import with_marks
from .render import printable
from .running import open_home, settle, wait_option

_ANSWERABLE = {True: "answerable", False: "unanswerable", None: "answerability open"}


@click.command()
@click.argument("target", metavar="ID|FILE:LINE")
@click.option("--file", type=click.Path(exists=True, dir_okay=False), help="Look the id up in this file.")
@click.option("--citizen", help="Whose answer, where several citizens used the id.")
@map_option
@dates_option
@wait_option
def explain(
    target: str, file: str | None, citizen: str | None, columns: dict[str, str], dates: DateOrder | None, wait: float
) -> None:
    """Show why an answer got its label, with the evidence marked.

    An ID is looked up in this host's ledgers. A file's row is graded on the spot, by the shipped rules.

    \b
    Example:
      onrecord explain a1
      onrecord explain answers.jsonl:12
    """
    path, _, line = target.rpartition(":")
    reading = Reading(tuple(columns.items()), dates=dates)
    if file:
        _explain_row(reading, file, target, None)
    elif line.isdecimal() and Path(path).is_file():
        _explain_row(reading, path, None, int(line))
    else:
        _explain_recorded(target, citizen, wait)


def _explain_row(reading: Reading, path: str, answer_id: str | None, line: int | None) -> None:
    unread = ""
    for number, item in enumerate(reading.read(path), 1):
        if isinstance(item, Found) and (item.line == line or row_id(item.answer, number) == answer_id):
            answer, ruler = item.answer, shipped_ruler()
            grade = ruler.grade(answer.question, answer.context, answer.answer, answer.answerable)
            return _show(f"{path}:{item.line}", answer, grade, ruler, ruler.id)
        if isinstance(item, BadRow):
            if item.line in (line, 0):
                raise BadInput(str(item))
            unread = unread or f", unless in a row that cannot be read, such as {item}"
    wanted = f"that starts on line {line}" if answer_id is None else f"with id {answer_id!r}{unread}"
    raise BadInput(f"{path} has no answer {wanted}")


def _explain_recorded(answer_id: str, citizen: str | None, wait: float) -> None:
    from ..rules.builds import build_name
    from ..rules.days import to_moment
    from ..store.facts import Facts
    from ..store.grades import Grades
    from ..store.rulers import ruler_in_force

    home = open_home()
    ledgers = map(home.ledger_named, home.ledger_names())
    found = [
        (ledger.id, entry)
        for ledger in ledgers
        if (entry := ledger.find(answer_id)) and citizen in (None, entry.event.citizen)
    ]
    if not found:
        raise BadInput(f"no ledger on this host holds id {answer_id!r}; for a file's row, give FILE:LINE")
    if len(found) > 1:
        names = ", ".join(entry.event.citizen for _, entry in found)
        raise BadInput(f"several citizens used id {answer_id!r} ({names}); choose one with --citizen")
    (ledger_id, entry), grades = found[0], Grades(home)
    event, ruler = entry.event, ruler_in_force(Facts(home))
    if not grades.of_answer(ledger_id, event.seq):
        settle(home, wait)
    if not (history := grades.of_answer(ledger_id, event.seq)):
        raise BadInput(f"id {answer_id!r} is recorded but not graded yet")
    graded = next((each for each in history if each.event.ruler == ruler.id), history[-1])
    build = build_name(event.tag, event.digest, event.wrapper)
    title = f"{entry.id}  {event.citizen}  {build}  {event.kind}  {to_moment(event.ts_ms):%Y-%m-%d %H:%M:%S} UTC"
    grade = Grade(graded.event.label, graded.event.answerable, graded.event.rule, graded.evidence)
    _show(title, entry.answer, grade, ruler, graded.event.ruler)
    if graded.regrade:
        click.echo(f"\nAfter blind regrade: {graded.label}, {_ANSWERABLE[graded.answerable]}.")


def _show(title: str, answer: Answer | None, grade: Grade, ruler: Ruler, ruler_id: str) -> None:
    click.echo(printable(title))
    click.echo(f"{click.style(grade.label, bold=True)}, {_ANSWERABLE[grade.answerable]} (ruler {ruler_id})")
    click.echo(f"Rule {grade.rule}" + (f": {ruler.describe(grade.rule)}" if grade.rule in ruler.rules else ""))
    if answer is None:
        click.echo("\nIts text was erased.")
        return
    context = [
        f"{printable(' '.join(filter(None, (passage.id, passage.role))) or str(place + 1))}: "
        + with_marks(marked(passage.text, grade.evidence, "context", place))
        for place, passage in enumerate(answer.context)
    ]
    for heading, text in (
        ("Question", with_marks(marked(answer.question, grade.evidence, "question"))),
        ("Context", "\n".join(context)),
        ("Answer", with_marks(marked(answer.answer, grade.evidence, "answer"))),
    ):
        click.echo(f"\n{click.style(heading, bold=True)}\n{textwrap.indent(text or '(empty)', '  ')}")
