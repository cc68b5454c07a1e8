"""Estimate what would decide a held comparison, supposing that further evidence looks like the evidence so far."""

from bisect import bisect_left
from collections.abc import Sequence
from math import ceil

from .evidence import Cell, TrafficEvidence
from .paired import look
from .policy import TrafficPolicy
from .reasons import Needs

MOST_PROMPTS = 1_000_000

# At the size where the expected counts just decide, chance leaves half of all samples undecided.
_HEADROOM = 1.5
# Sample sizes a fifth apart: the estimate is no finer than that.
_SIZES = [*(round(20 * 1.2**step) for step in range(60)), MOST_PROMPTS]


def estimate_needs(evidence: TrafficEvidence, policy: TrafficPolicy) -> Needs | None:
    """None where neither regrades nor `MOST_PROMPTS` prompts are expected to decide, unanswered prompts apart."""
    answered = [cell for cell in evidence.cells if cell.candidate is not None]
    have = sum(cell.prompts for cell in evidence.cells)
    waiting = [backlog for backlog in evidence.backlog if backlog.answers]
    if not waiting:
        size = _deciding_size(answered, policy)
        return None if size is None else Needs(prompts=_rounded_up(max(_HEADROOM * size - have, have / 10)))

    # A regraded prefix is a fair sample. The prompts that the rules could decide are only the next best thing.
    size = _deciding_size(evidence.prefix or [cell for cell in answered if _decided(cell)], policy)
    if size is None:
        return Needs(regrades=_rounded_up(waiting[0].answers))
    wanted = _HEADROOM * size
    if size <= have:
        enough = next((backlog for backlog in waiting if backlog.prompts >= wanted), waiting[-1])
        return Needs(regrades=_rounded_up(enough.answers))
    return Needs(prompts=_rounded_up(wanted - have), regrades=_rounded_up(waiting[-1].answers * wanted / have))


def _decided(cell: Cell) -> bool:
    small_talk = cell.serving == cell.candidate == "NO_CLAIM"
    return small_talk or (cell.answerable is not None and "JUDGE" not in (cell.serving, cell.candidate))


def _deciding_size(cells: Sequence[Cell], policy: TrafficPolicy) -> int | None:
    total = sum(cell.prompts for cell in cells)

    def decides(size: int) -> bool:
        scaled = [Cell(c.answerable, c.serving, c.candidate, round(c.prompts * size / total)) for c in cells]
        projected = look(scaled, policy)
        return projected.passes or projected.fails

    place = bisect_left(_SIZES, True, key=decides) if total else len(_SIZES)
    return _SIZES[place] if place < len(_SIZES) else None


def _rounded_up(count: float) -> int:
    """To two significant figures, and to tens at least."""
    step = 10 ** max(len(str(ceil(count))) - 2, 1)
    return ceil(count / step) * step
