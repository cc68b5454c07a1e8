"""Turn two builds' graded answers into joint counts: each distinct prompt once, paired by the hash of its input."""

from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..days import DAY_MS
from ..record import LABELS
from .evidence import Audit, Backlog, Cell, TrafficEvidence
from .policy import TrafficPolicy

ANSWERABILITY = (False, True, None)
OPEN = ANSWERABILITY.index(None)
NOT_REGRADED = 7

_CANDIDATE_LABELS = (*LABELS, None)
_UNANSWERED = _CANDIDATE_LABELS.index(None)
_FABRICATED, _NO_CLAIM, _JUDGE = (LABELS.index(label) for label in ("FABRICATED", "NO_CLAIM", "JUDGE"))
_SEVERITY = np.array(
    [("CORRECT", "ABSTAINED", "NO_CLAIM", "JUDGE", "FABRICATED").index(label) for label in LABELS], np.uint8
)
_SHAPE = len(ANSWERABILITY), len(LABELS), len(_CANDIDATE_LABELS)
_CODE_BITS = 3

Codes = NDArray[np.uint8]
Mask = NDArray[np.bool_]


class Answers(NamedTuple):
    """One build's answers in the window, as columns in any order. Codes index `LABELS` and `ANSWERABILITY`."""

    prompt: NDArray[np.uint64]  # The leading bytes of the keyed hash, so that prompts sort in the regrade's order.
    time: NDArray[np.int64]  # Milliseconds from the window's start.
    label: Codes
    answerable: Codes
    regrade_label: Codes  # Or NOT_REGRADED.
    regrade_answerable: Codes


class _Grades(NamedTuple):
    label: Codes
    answerable: Codes
    regrade_label: Codes
    regrade_answerable: Codes


class _Prompts(NamedTuple):
    """Each distinct prompt in order, with the grades of the answer that counts for it."""

    prompt: NDArray[np.uint64]
    grades: _Grades
    days: NDArray[np.int16]  # Of every answer, in the same order...
    repeats: NDArray[np.int32]  # ...with this many for each prompt.


def pair(
    candidate: Answers, serving: Answers, corpus: NDArray[np.uint64], first_day: date, policy: TrafficPolicy
) -> TrafficEvidence:
    """The sample is the serving build's prompts outside `corpus`: the candidate can neither add to it nor drop any."""
    ours, theirs = _distinct(candidate, worst_of_ties=True), _distinct(serving, worst_of_ties=False)
    kept = ~_find(theirs.prompt, np.sort(corpus))[1]
    places, found = _find(theirs.prompt, ours.prompt)
    paired = found & kept
    our_paired = np.zeros(len(ours.prompt), bool)
    our_paired[places[paired]] = True
    covered = _days_covered(ours, our_paired, policy.days) & _days_covered(theirs, paired, policy.days)

    their_answers = _take(theirs.grades, kept)
    our_answers = _spread(_take(ours.grades, places[paired]), found[kept])
    answerable = _answerability(our_answers, their_answers)
    codes = np.ravel_multi_index((answerable, _settled_label(their_answers), _settled_label(our_answers)), _SHAPE)

    backlog = _backlog(_awaiting_regrade(our_answers, their_answers), policy.first_prefix)
    regraded = max((one.prompts for one in backlog if not one.answers), default=0)
    return TrafficEvidence(
        cells=_cells(codes),
        prefix=_cells(codes[:regraded]) if regraded < len(codes) else (),
        backlog=backlog,
        empty_days=tuple(first_day + timedelta(days=int(day)) for day in np.flatnonzero(~covered)),
        candidate_audit=_audit(our_answers),
        serving_audit=_audit(their_answers),
        in_corpus=int(np.count_nonzero(~kept)),
    )


def _distinct(answers: Answers, worst_of_ties: bool) -> _Prompts:
    """A prompt's first answer counts. Among answers of the same instant, the doubt goes against the candidate."""
    order = np.argsort(answers.prompt).astype(np.int32)
    prompts = answers.prompt[order]
    starts = np.flatnonzero(np.concatenate([[True], prompts[1:] != prompts[:-1]])[: len(prompts)]).astype(np.int32)
    prompts, repeats = prompts[starts], np.diff(starts, append=np.int32(len(order)))

    # One number holds an answer's time, severity and codes, so its minimum does not depend on the order of arrival.
    severity = _SEVERITY[_settled_label(answers)]
    rank = answers.time[order]
    days = (rank // DAY_MS).astype(np.int16)
    for codes in (len(LABELS) - severity if worst_of_ties else severity, *answers[2:]):
        rank <<= _CODE_BITS
        rank |= codes[order]
    first = np.minimum.reduceat(rank, starts)
    shifts = reversed(range(0, len(_Grades._fields) * _CODE_BITS, _CODE_BITS))
    grades = _Grades(*((first >> shift).astype(np.uint8) % 2**_CODE_BITS for shift in shifts))
    return _Prompts(prompts, grades, days, repeats)


def _find(wanted: NDArray[np.uint64], ordered: NDArray[np.uint64]) -> tuple[NDArray[np.intp], Mask]:
    if not len(ordered):
        return np.zeros(len(wanted), np.intp), np.zeros(len(wanted), bool)
    places = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return places, ordered[places] == wanted


def _days_covered(prompts: _Prompts, paired: Mask, days: int) -> Mask:
    return np.bincount(prompts.days[np.repeat(paired, prompts.repeats)], minlength=days) > 0


def _take(grades: _Grades, rows: Mask | NDArray[np.intp]) -> _Grades:
    return _Grades(*(codes[rows] for codes in grades))


def _spread(grades: _Grades, answered: Mask) -> _Grades:
    spread = _Grades(*(np.full(len(answered), code, np.uint8) for code in (_UNANSWERED, OPEN, NOT_REGRADED, OPEN)))
    for column, codes in zip(spread, grades, strict=True):
        column[answered] = codes
    return spread


def _is_settled(grades: _Grades | Answers) -> Mask:
    return (grades.regrade_label != NOT_REGRADED) & (grades.regrade_label != _JUDGE)


def _settled_label(grades: _Grades | Answers) -> Codes:
    return np.where(_is_settled(grades), grades.regrade_label, grades.label)


def _answerability(ours: _Grades, theirs: _Grades) -> Codes:
    """A regrade outranks the rules. Where the two builds' calls contradict each other, the prompt stays open."""
    regraded = (ours.regrade_answerable != OPEN) | (theirs.regrade_answerable != OPEN)
    first = np.where(regraded, ours.regrade_answerable, ours.answerable)
    second = np.where(regraded, theirs.regrade_answerable, theirs.answerable)
    return np.where(first == OPEN, second, np.where((second == OPEN) | (second == first), first, np.uint8(OPEN)))


def _awaiting_regrade(ours: _Grades, theirs: _Grades) -> Codes:
    """For each prompt, how many of its two answers a regrade has yet to see. One that it left undecided is done."""
    our_unseen, their_unseen = ours.regrade_label == NOT_REGRADED, theirs.regrade_label == NOT_REGRADED
    small_talk = (ours.label == _NO_CLAIM) & (theirs.label == _NO_CLAIM)
    is_open = (ours.answerable == OPEN) & (theirs.answerable == OPEN) & our_unseen & their_unseen & ~small_talk
    waiting = (is_open | (our_unseen & (ours.label == _JUDGE))).astype(np.uint8)
    waiting += is_open | (their_unseen & (theirs.label == _JUDGE))
    return np.where(ours.label == _UNANSWERED, np.uint8(0), waiting)


def _backlog(waiting: Codes, first_prefix: int) -> tuple[Backlog, ...]:
    sizes = [size for step in range(len(waiting).bit_length()) if (size := first_prefix << step) < len(waiting)]
    return tuple(Backlog(size, int(waiting[:size].sum())) for size in [*sizes, len(waiting)] if size)


def _cells(codes: NDArray[np.intp]) -> tuple[Cell, ...]:
    counts = np.bincount(codes, minlength=np.prod(_SHAPE)).reshape(_SHAPE)
    return tuple(
        Cell(
            ANSWERABILITY[answerable],
            LABELS[serving],
            _CANDIDATE_LABELS[candidate],
            int(counts[answerable, serving, candidate]),
        )
        for answerable, serving, candidate in np.argwhere(counts)
    )


def _audit(grades: _Grades) -> Audit:
    checked = _is_settled(grades) & (grades.label != _JUDGE) & (grades.label != _FABRICATED)
    return Audit(int(np.count_nonzero(checked)), int(np.count_nonzero(checked & (grades.regrade_label == _FABRICATED))))
