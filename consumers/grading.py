"""Grades what a host's ledgers hold beyond the ruler's cursors. The ledgers are the truth; the bus only wakes this."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from ..bus.facts import RulerRegistered
from ..bus.messages import GradeEvent, Mark
from ..probes.recognise import probe_asks
from ..rules.days import DAY_MS, today
from ..rules.record import Answer, Grade
from ..rules.ruler import load_ruler
from ..store.facts import Facts
from ..store.grades import Cursor, Grades, Storable, as_regrade, storable
from ..store.home import Home
from ..store.ledger import read_answer, read_event
from ..store.rulers import phrases_in_force, regrade_window_start
from .workers import Workers

ERASED = Grade("JUDGE", None, "erased")
UNREADABLE = Grade("JUDGE", None, "unreadable")
# One ledger's turn, so that a long backlog does not starve the others.
_TURN_CHUNKS = 64
_CHUNK_ROWS = 400
_IDLE_WORKER_SECONDS = 20


class _Chunk(NamedTuple):
    phrases: str
    ruler: str
    is_probe: Callable[[Answer], bool] | None
    ledger: str
    rows: list[tuple[bytes, bytes | None]]


# A chunk's ledger, the sequence numbers after which it starts and at which it ends, and its answers' regrades.
_Span = tuple[str, int, int, dict[int, GradeEvent]]


def _grade_chunk(chunk: _Chunk) -> list[Storable]:
    ruler, grades = load_ruler(chunk.phrases), []
    for event_json, text in chunk.rows:
        recorded = read_event(event_json)
        grade, kind = ERASED, recorded.kind
        if text:
            try:
                answer = read_answer(text)
                kind = "probe" if chunk.is_probe and chunk.is_probe(answer) else kind
                grade = ruler.grade(answer.question, answer.context, answer.answer, answer.answerable)
            except (ValueError, LookupError, ArithmeticError, RecursionError):
                # One damaged or freakish row must not stop the host's grading for good.
                grade = UNREADABLE
        event = GradeEvent(
            ledger=chunk.ledger,
            seq=recorded.seq,
            ts_ms=recorded.ts_ms,
            citizen=recorded.citizen,
            channel=recorded.channel,
            kind=kind,
            tag=recorded.tag,
            digest=recorded.digest,
            wrapper=recorded.wrapper,
            prompt=recorded.prompt,
            key_id=recorded.key_id,
            ruler=chunk.ruler,
            source="rules",
            label=grade.label,
            rule=grade.rule,
            answerable=grade.answerable,
        )
        grades.append(storable(event, grade.evidence))
    return grades


class Grading:
    """Blocking, for a thread. `on_grades` is called after each commit."""

    def __init__(self, home: Home, on_grades: Callable[[], object]) -> None:
        self._home, self._on_grades = home, on_grades
        self.grades, self._facts = Grades(home), Facts(home)
        self._workers, self._worked_at = Workers(), 0.0
        self._turn, self._stopping = threading.Lock(), False
        self._facts_stamp: object = None
        self._phrases, self._is_probe, self.ruler = "", None, ""
        self._names: dict[str, str] = {}

    def catch_up(self, ledgers: set[str] | None = None) -> list[Mark]:
        """Grade the ledgers with these ids, or all, as far as they reach now, and return their marks."""
        with self._turn:
            self._follow_facts()
            if ledgers is not None and ledgers <= self._names.keys():
                marks = [self._home.ledger_mark(self._names[ledger]) for ledger in ledgers]
            else:
                marks = self._home.ledger_marks()
                self._names = {mark.outbox: mark.name for mark in marks}
            while not self._stopping and self._take_turns(marks):
                self._worked_at = time.monotonic()
            if time.monotonic() - self._worked_at > _IDLE_WORKER_SECONDS:
                self._workers.close()
            return marks

    def stop(self) -> None:
        self._stopping = True
        with self._turn:
            self._workers.close()

    def report(self) -> tuple[list[Mark], bool]:
        """The ledgers' marks with how far each is graded, and whether no answer of a closed day waits."""
        settled = not self._home.lock("import").in_use(shared=True)
        cursors, marks = self.grades.cursors(self.ruler), []
        for mark in self._home.ledger_marks():
            graded = cursors.get(mark.outbox, Cursor()).seq
            marks.append(msgspec.structs.replace(mark, graded=graded))
            if settled and graded < mark.head:
                settled = not self._home.ledger_named(mark.name).holds_older(graded, today() * DAY_MS)
        return marks, settled

    def _follow_facts(self) -> None:
        if (stamp := self._facts.stamp()) == self._facts_stamp:
            return
        self._phrases, self._is_probe = phrases_in_force(self._facts), probe_asks(self._home)
        ruler = load_ruler(self._phrases)
        if all(known.ruler != ruler.id for known in self._facts.of(RulerRegistered)):
            self._facts.state(RulerRegistered(ruler.id, ruler.file_hash))
        self.grades.adopt(ruler.id, regrade_window_start(self._facts))
        self.ruler, self._facts_stamp = ruler.id, stamp

    def _take_turns(self, marks: list[Mark]) -> bool:
        cursors = self.grades.cursors(self.ruler)
        spans: deque[_Span] = deque()

        def chunks() -> Iterator[_Chunk]:
            for mark in marks:
                yield from self._chunks(mark, cursors.get(mark.outbox, Cursor()), spans)

        worked = False
        for grades in self._workers.map(_grade_chunk, chunks()):
            ledger, start, end, regrades = spans.popleft()
            # A regrade is about the answer, so it holds under a new ruler too.
            carried = [
                storable(as_regrade(msgspec.json.decode(body, type=GradeEvent), regrade.label, regrade.answerable))
                for body, _, seq, _, _ in (grades if regrades else ())
                if (regrade := regrades.get(seq))
            ]
            self.grades.advance(ledger, self.ruler, start, end, grades + carried)
            self._on_grades()
            worked = True
        return worked

    def _chunks(self, mark: Mark, cursor: Cursor, spans: deque[_Span]) -> Iterator[_Chunk]:
        after = cursor.seq
        for _ in range(_TURN_CHUNKS):
            if (
                self._stopping
                or after >= mark.head
                or not (page := self._home.ledger_named(mark.name).page(after, _CHUNK_ROWS))
            ):
                return
            end, regrades = page[-1][0], {}
            if after < cursor.graded:
                page = [row for row in page if row[0] > cursor.graded or row[1] >= cursor.since_ms]
                earlier = self.grades.of_answers(mark.outbox, after + 1, end) if page else []
                done = {graded.event.seq for graded in earlier if graded.event.ruler == self.ruler}
                page = [row for row in page if row[0] not in done]
                regrades = {graded.event.seq: graded.regrade for graded in earlier if graded.regrade}
            spans.append((mark.outbox, after, end, regrades))
            yield _Chunk(self._phrases, self.ruler, self._is_probe, mark.outbox, [(row[-2], row[-1]) for row in page])
            after = end
