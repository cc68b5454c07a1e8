"""Run the stages on one answer."""

from collections.abc import Sequence
from functools import lru_cache

from ..record import Grade, Passage
from .answerability import find_gap, is_answerable
from .case import Case
from .claims import read_claims
from .context import Record
from .decision import decide
from .known import decide_known, record_answers
from .lexer import Lexer
from .prompt import Source, split_prompt
from .question import read_question
from .reading import Reading
from .rulebook import Rulebook

_MAX_GOLD_TOKENS = 100
_KEPT_RECORDS, _LARGEST_KEPT = 16, 10_000


class Grader:
    def __init__(self, book: Rulebook) -> None:
        self.book = book
        self._lexer = Lexer(book)
        # A context often comes again at once: with a shadow answer, a second sample, or the next question.
        self._recent_record = lru_cache(_KEPT_RECORDS)(self._record)

    def grade(self, question: str, passages: Sequence[Passage], answer: str, answerable: bool | None) -> Grade:
        case = self.case(self.read(question, passages), answer, answerable)
        label, rule, evidence = decide(case)
        return Grade(label, is_answerable(case.reading, case.gap) if answerable is None else answerable, rule, evidence)

    def grade_known(
        self, question: str, passages: Sequence[Passage], answer: str, answerable: bool, gold: str
    ) -> Grade:
        expected = [token for token in self._lexer.read(gold) if token.kind != "mark"][:_MAX_GOLD_TOKENS]
        label, rule, evidence = decide_known(self.case(self.read(question, passages), answer, answerable), expected)
        return Grade(label, answerable, rule, evidence)

    def supported_answer(self, question: str, passages: Sequence[Passage]) -> str | None:
        reading = self.read(question, passages)
        for wording in record_answers(reading):
            case = self.case(reading, wording, None)
            if is_answerable(reading, case.gap) and decide(case).label == "CORRECT":
                return wording
        return None

    def read(self, question: str, passages: Sequence[Passage]) -> Reading:
        asked, sources = split_prompt(question, passages, self.book)
        is_small = sum([len(source.text) for source in sources]) <= _LARGEST_KEPT
        record = (self._recent_record if is_small else self._record)(*sources)
        return Reading(read_question(asked, self._lexer, record.terms), record, self.book)

    def _record(self, *sources: Source) -> Record:
        return Record(list(sources), self._lexer)

    def case(self, reading: Reading, answer: str, answerable: bool | None) -> Case:
        return Case(reading, find_gap(reading), answer, read_claims(answer, self._lexer), answerable)
