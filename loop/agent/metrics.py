"""The built-in metrics. Higher is better, and sums are exact, so that equal answers never differ by a rounding."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction

import msgspec

from ...rules.record import Grade, passages
from ...rules.ruler import shipped_ruler
from .splits import Row
from .values import comparable

Answers = Mapping[str, object]

GRADED = ("grounded", "unfabricated")
_ANSWERABLE_BY_LABEL = {"CORRECT": True, "ABSTAINED": False}


class Measure(msgspec.Struct, frozen=True):
    """A score, and what was wrong with each row that lost marks, by id."""

    score: float
    failures: dict[str, str]


def accuracy(rows: Sequence[Row], answers: Answers) -> Measure:
    """The share of rows whose answer is `expected`. A row with no answer is wrong."""
    failures = {
        str(row["id"]): "no answer" if given is None else "wrong answer"
        for row in rows
        if (given := _given(row, answers)) != comparable(row["expected"])
    }
    return Measure((len(rows) - len(failures)) / len(rows), failures)


def macro_f1(rows: Sequence[Row], answers: Answers) -> Measure:
    """The mean F1 over every class that is expected or answered."""
    pairs = [(comparable(row["expected"]), _given(row, answers)) for row in rows]
    hits = Counter(expected for expected, given in pairs if expected == given)
    mentions = Counter(label for pair in pairs for label in pair if label is not None)
    total = sum(Fraction(2 * hits[label], count) for label, count in mentions.items())
    return Measure(float(total / len(mentions)), accuracy(rows, answers).failures)


def grounded(rows: Sequence[Row], answers: Answers) -> Measure:
    """One mark for CORRECT, or for ABSTAINED where the record has no answer, so that silence cannot win.

    Where it is open whether the record has the answer, an abstention gets half: more than a fabrication gets,
    and less than a right answer.
    """

    def marks(grade: Grade) -> float:
        if grade.label == "ABSTAINED":
            return {True: 0.0, None: 0.5, False: 1.0}[grade.answerable]
        return float(grade.label == "CORRECT")

    return _graded(rows, answers, marks)


def unfabricated(rows: Sequence[Row], answers: Answers) -> Measure:
    """The share of rows whose answer is neither FABRICATED nor undecided. Silence scores 1: it suits a guardrail."""
    return _graded(rows, answers, lambda grade: float(grade.label not in ("FABRICATED", "JUDGE")))


BUILT_IN = {metric.__name__: metric for metric in (accuracy, macro_f1, grounded, unfabricated)}


def _graded(rows: Sequence[Row], answers: Answers, marks: Callable[[Grade], float]) -> Measure:
    total, failures = 0.0, {}
    for row in rows:
        if (given := _given(row, answers)) is None:
            failures[str(row["id"])] = "no answer"
            continue
        grade = _grade(row, given)
        total += (earned := marks(grade))
        if earned < 1:
            unneeded = grade.label == "ABSTAINED" and grade.answerable
            why = "the record has the answer" if unneeded else shipped_ruler().describe(grade.rule)
            failures[str(row["id"])] = f"{grade.label}: {why}"
    return Measure(total / len(rows), failures)


def _grade(row: Row, answer: str) -> Grade:
    """Grade with what the row knows: `answerable`, and an `expected` label, abstention or value from the record."""
    ruler, question, record = shipped_ruler(), str(row.get("question") or ""), passages(row["context"])
    expected = "" if row.get("expected") is None else comparable(row["expected"])
    answerable = row.get("answerable")
    if expected.upper() in _ANSWERABLE_BY_LABEL:
        answerable = _ANSWERABLE_BY_LABEL[expected.upper()] if answerable is None else answerable
    elif expected and answerable is not False:
        if any(expected.casefold() in passage.text.casefold() for passage in record):
            return ruler.grade_known(question, record, answer, True, expected)
        if answerable is None and ruler.grade(question, record, expected).label == "ABSTAINED":
            answerable = False
    return ruler.grade(question, record, answer, answerable)


def _given(row: Row, answers: Answers) -> str | None:
    return comparable(answers[key]) if (key := str(row["id"])) in answers else None
