"""What a run of `grade` found: counts for each build, and a bounded sample of the answers."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import date

import msgspec

from ...consumers.file_grading import Graded, Outcome
from ...producers.files.answers import Skipped
from ...producers.files.rows import BadRow
from ...rules.marks import Piece, marked, shortened
from ...rules.record import LABELS, Label
from ...rules.tables import Row, Tally, row

_KEPT_BAD_ROWS = 200
_KEPT_PASSAGES = 12


class Example(msgspec.Struct, frozen=True):
    """One answer with its evidence marked, and long texts cut down to what lies around that."""

    where: str
    id: str
    build: str
    rule: str
    question: list[Piece]
    answer: list[Piece]
    context: list[list[Piece]]
    other_passages: int


def example(graded: Graded, margin: int) -> Example:
    answer, evidence = graded.answer, graded.grade.evidence
    assert answer
    cited = {span.passage for span in evidence if span.passage is not None}
    places = sorted(sorted(range(len(answer.context)), key=lambda place: place not in cited)[:_KEPT_PASSAGES])
    return Example(
        where=f"{graded.file}:{graded.line}",
        id=graded.id,
        build=graded.build,
        rule=graded.grade.rule,
        question=shortened(marked(answer.question, evidence, "question"), margin),
        answer=shortened(marked(answer.answer, evidence, "answer"), margin),
        context=[shortened(marked(answer.context[n].text, evidence, "context", n), margin) for n in places],
        other_passages=len(answer.context) - len(places),
    )


class Findings:
    """`keep` says how many answers of each label to keep as examples."""

    def __init__(self, keep: Mapping[Label, int]) -> None:
        self._keep = keep
        self._tallies: dict[tuple[str, str], Tally] = defaultdict(Counter)
        self.examples: dict[Label, list[Graded]] = {label: [] for label in LABELS}
        self.fabrication_rules: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self.bad_rows: list[BadRow] = []

    def add(self, outcome: Outcome) -> None:
        if isinstance(outcome, Graded):
            grade = outcome.grade
            self._tallies[outcome.build, outcome.kind][grade.label, grade.answerable] += 1
            if grade.label == "FABRICATED":
                self.fabrication_rules[grade.rule] += 1
            if len(self.examples[grade.label]) < self._keep.get(grade.label, 0):
                self.examples[grade.label].append(outcome)
        elif isinstance(outcome, Skipped):
            self.skipped[outcome.reason] += 1
        elif len(self.bad_rows) < _KEPT_BAD_ROWS:
            self.bad_rows.append(outcome)

    def builds(self) -> list[Row]:
        """A table row for each build. As in the tables, shadow and probe answers are counted apart."""
        unstored = {"day": date.min, "pinned": False, "ruler": "", "open": True, "revision": 0}
        return [
            row(tally, build=build if kind == "served" else f"{build} ({kind})", kind=kind, **unstored)
            for (build, kind), tally in sorted(self._tallies.items())
        ]
