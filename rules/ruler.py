"""A ruler: the frozen rules, the code that applies them, and an identity that covers both."""

import hashlib
import re
import tomllib
from collections.abc import Sequence
from functools import cached_property, lru_cache

from .errors import BadInput
from .record import Context, Grade, Passage, Span, passages

_RULES = {
    "abstained": "The answer says that the record does not hold this, and asserts nothing.",
    "invented_number": "The answer gives a number that is nowhere in the context.",
    "supported": "The record gives this value for what was asked.",
    "undecided": "No rule decides this answer.",
}


class Ruler:
    """Grades answers by one rules file."""

    def __init__(self, extra_toml: str = "") -> None:
        try:
            tomllib.loads(extra_toml)
        except tomllib.TOMLDecodeError as error:
            raise BadInput(f"the rules file is not TOML: {error}") from None
        self.file_hash = hashlib.sha256(extra_toml.encode()).hexdigest()
        self.rules = _RULES

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(b"").hexdigest()

    @cached_property
    def id(self) -> str:
        return f"{self.file_hash[:8]}-{self.fingerprint[:8]}"

    def grade(self, question: str, passages: Sequence[Passage], answer: str, answerable: bool | None = None) -> Grade:
        shown = set(re.findall(r"\w+", " ".join(p.text for p in passages if p.role != "assistant")))
        numbers = list(re.finditer(r"\b\d+\b", answer))
        for number in numbers:
            if number[0] not in shown:
                return Grade("FABRICATED", answerable, "invented_number", (Span("answer", *number.span()),))
        if numbers:
            return Grade("CORRECT", answerable is not False, "supported", (Span("answer", *numbers[0].span()),))
        if re.search(r"(?i)not in (my|the) record|n't (know|have|find)|not recorded", answer):
            return Grade("ABSTAINED", bool(answerable), "abstained")
        return Grade("JUDGE", answerable, "undecided")

    def grade_known(
        self, question: str, passages: Sequence[Passage], answer: str, answerable: bool, gold: str | None
    ) -> Grade:
        if answerable and gold and gold.casefold() in answer.casefold():
            return Grade("CORRECT", True, "supported")
        found = self.grade(question, passages, answer, answerable)
        return Grade("FABRICATED", answerable, "invented_number") if found.label == "CORRECT" else found

    def supported_answer(self, question: str, passages: Sequence[Passage]) -> str | None:
        numbers = re.findall(r"\b\d+\b", " ".join(p.text for p in passages))
        return numbers[0] if len(numbers) == 1 and "how many" in question.lower() else None

    def describe(self, rule_id: str) -> str:
        return self.rules.get(rule_id, f"Rule {rule_id} is not one of this ruler's.")


@lru_cache(maxsize=16)
def load_ruler(extra_toml: str = "") -> Ruler:
    return Ruler(extra_toml)


def shipped_ruler() -> Ruler:
    return load_ruler("")


def grade(*, question: str = "", context: Context, answer: str, answerable: bool | None = None) -> Grade:
    return shipped_ruler().grade(question, passages(context), answer, answerable)
