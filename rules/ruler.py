"""A ruler: the frozen rules, the code that applies them, and an identity that covers both."""

import hashlib
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from .record import Context, Grade, Passage, passages

if TYPE_CHECKING:
    from .grading.grader import Grader

_FROZEN = Path(__file__).with_name("frozen")


class ConformanceCase(msgspec.Struct, frozen=True):
    """A row of the conformance set. One with `gold` is graded as a probe item."""

    question: str
    context: tuple[str | Passage, ...]
    answer: str
    answerable: bool | None = None
    gold: str | None = None


class Ruler:
    """Grades answers by the shipped rules plus an operator's additions. A bad `extra_toml` raises BadInput."""

    def __init__(self, extra_toml: str = "") -> None:
        self._shipped_toml = (_FROZEN / "rules.toml").read_text(encoding="utf-8")
        self._extra_toml = extra_toml
        self.file_hash = hashlib.sha256((self._shipped_toml + extra_toml).encode(errors="replace")).hexdigest()
        if extra_toml:
            _ = self._grader

    @cached_property
    def _grader(self) -> "Grader":
        # Every command imports this module, and most of them never grade.
        from .grading.grader import Grader
        from .grading.rulebook import Rulebook

        return Grader(Rulebook(self._shipped_toml, self._extra_toml))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the grades on the conformance set, which moves when a change of code moves one of them."""
        grades = [self.grade_case(case) for case in conformance_set()]
        return hashlib.sha256(msgspec.json.encode(grades)).hexdigest()

    @cached_property
    def id(self) -> str:
        return f"{self.file_hash[:8]}-{self.fingerprint[:8]}"

    @property
    def rules(self) -> dict[str, str]:
        """Each rule's id, and the rule in plain words."""
        return self._grader.book.rules

    def grade(self, question: str, passages: Sequence[Passage], answer: str, answerable: bool | None = None) -> Grade:
        """Grade any text. `answerable`, where the producer knows it, overrides the rules' own call."""
        return self._grader.grade(question, passages, answer, answerable)

    def grade_known(
        self, question: str, passages: Sequence[Passage], answer: str, answerable: bool, gold: str | None
    ) -> Grade:
        """Grade a probe item: by the same rules, with the known answer settling what they leave open."""
        return self._grader.grade_known(question, passages, answer, answerable, gold or "")

    def grade_case(self, case: ConformanceCase) -> Grade:
        shown = passages(case.context)
        if case.gold is None:
            return self.grade(case.question, shown, case.answer, case.answerable)
        return self.grade_known(case.question, shown, case.answer, bool(case.answerable), case.gold)

    def supported_answer(self, question: str, passages: Sequence[Passage]) -> str | None:
        """The record's value for the question, which itself grades CORRECT; None unless the rules are sure."""
        return self._grader.supported_answer(question, passages)

    def describe(self, rule_id: str) -> str:
        return self.rules.get(rule_id, f"Rule {rule_id} is not one of this ruler's.")


def conformance_set() -> list[ConformanceCase]:
    return msgspec.json.Decoder(ConformanceCase).decode_lines((_FROZEN / "conformance.jsonl").read_bytes())


@lru_cache(maxsize=16)
def load_ruler(extra_toml: str = "") -> Ruler:
    """The shipped rules plus the phrases in the text of an operator's file."""
    return Ruler(extra_toml)


def shipped_ruler() -> Ruler:
    return load_ruler("")


def grade(*, question: str = "", context: Context, answer: str, answerable: bool | None = None) -> Grade:
    """Grade one answer with the shipped ruler. `context` is everything that the model was shown."""
    return shipped_ruler().grade(question, passages(context), answer, answerable)
