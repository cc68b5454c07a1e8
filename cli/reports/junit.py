"""JUnit XML: a test for each row. A fabrication fails, JUDGE is skipped, and a bad row is an error."""

import re
import shutil
import tempfile
from collections import Counter
from html import escape
from pathlib import Path

from ...consumers.file_grading import Graded, Outcome
from ...producers.files.rows import BadRow
from ...rules.marks import Piece
from ...rules.ruler import Ruler
from .findings import example

_MARGIN = 300
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class JUnit:
    """The counts come first in the file and last in the run, so the tests wait in a temporary file."""

    def __init__(self, ruler: Ruler) -> None:
        self._ruler = ruler
        self._tests = tempfile.TemporaryFile()  # noqa: SIM115
        self._counts: Counter[str] = Counter()

    def add(self, outcome: Outcome) -> None:
        if isinstance(outcome, BadRow):
            self._add(outcome, f"line {outcome.line}" if outcome.line else "file", "error", outcome.cause)
        elif not isinstance(outcome, Graded):
            self._add(outcome, f"line {outcome.line}", "skipped", f"not an answer: {outcome.reason}")
        elif (grade := outcome.grade).label == "FABRICATED":
            found = example(outcome, _MARGIN)
            cited = [("context", passage) for passage in found.context if any(mark for _, mark in passage)]
            parts = [("question", found.question), *cited, ("answer", found.answer)]
            detail = "\n".join(f"{name}: {_bracketed(pieces)}" for name, pieces in parts)
            self._add(outcome, outcome.id, "failure", f"{grade.rule}: {self._ruler.describe(grade.rule)}", detail)
        elif grade.label == "JUDGE":
            self._add(outcome, outcome.id, "skipped", f"JUDGE: {self._ruler.describe(grade.rule)}")
        else:
            self._add(outcome, outcome.id)

    def _add(self, row: Outcome, name: str, result: str = "", message: str = "", detail: str = "") -> None:
        self._counts[result] += 1
        inside = f'<{result} message="{_xml(message)}">{_xml(detail)}</{result}>' if result else ""
        file = _xml(row.file)
        test = f'<testcase classname="{file}" name="{_xml(name)}" file="{file}" line="{row.line}">{inside}</testcase>\n'
        self._tests.write(test.encode())

    def write(self, path: Path) -> None:
        counts = self._counts
        totals = f'tests="{counts.total()}" failures="{counts["failure"]}" errors="{counts["error"]}"'
        opening = (
            f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {totals}>\n'
            f'<testsuite name="onrecord" {totals} skipped="{counts["skipped"]}">\n'
            f'<properties><property name="ruler" value="{_xml(self._ruler.id)}"/></properties>\n'
        )
        with self._tests, path.open("wb") as file:
            file.write(opening.encode())
            self._tests.seek(0)
            shutil.copyfileobj(self._tests, file)
            file.write(b"</testsuite>\n</testsuites>\n")


def _bracketed(pieces: list[Piece]) -> str:
    return "".join(f"[[{text}]]" if is_evidence else text for text, is_evidence in pieces)


def _xml(text: str) -> str:
    return escape(_NOT_XML.sub("\ufffd", text))
