"""A run's chart, as SVG: lines follow the accepted state, and hollow marks show what was rejected."""

import math
from collections.abc import Sequence

from .ledger import Iteration, Scores

_WIDTH, _HEIGHT = 760, 400
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 730, 84, 340
_SERIES = (("a", "A, shown", "#0072b2"), ("b", "B, decides", "#d55e00"), ("c", "C, gold", "#009e73"))
_MOST_LABELS = 20


def chart(title: str, baseline: Scores, iterations: Sequence[Iteration]) -> str:
    everything = [baseline, *(line.scores for line in iterations)]
    ticks = _ticks([score for s in everything for score in (s.a, s.b, s.c) if score is not None] or [0.0, 1.0])

    def x(iteration: int) -> float:
        return round(_LEFT + 20 + (_RIGHT - _LEFT - 40) * iteration / max(len(iterations), 1), 1)

    def y(score: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (score - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    parts = [f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>', _text(_LEFT, 28, title, "start", size=16)]
    if any(line.alarm for line in iterations):
        parts.append(_text(_RIGHT, 28, "ALARM: B gained and C did not", "end", "#b00020", 14))
    for tick in ticks:
        parts.append(f'<path d="M{_LEFT} {y(tick)}H{_RIGHT}" stroke="#e2e2e2"/>')
        parts.append(_text(_LEFT - 8, y(tick) + 4, f"{tick:g}", "end"))
    for number in range(0, len(everything), math.ceil(len(everything) / _MOST_LABELS)):
        parts.append(_text(x(number), _BOTTOM + 22, str(number or "baseline")))
    parts.append(_text((_LEFT + _RIGHT) / 2, _BOTTOM + 46, "iteration"))
    for place, (split, name, colour) in enumerate(_SERIES):
        kept, points, marks = None, [], []
        for number, scores in enumerate(everything):
            accepted, score = number == 0 or iterations[number - 1].accepted, getattr(scores, split)
            kept = score if accepted else kept
            points += [] if kept is None else [f"{x(number)},{y(kept)}"]
            marks += [] if score is None else [_mark(x(number), y(score), colour, accepted, 6 - place)]
        parts.append(f'<polyline points="{" ".join(points)}" fill="none" stroke="{colour}" stroke-width="2"/>')
        left = _LEFT + 120 * place
        parts += [*marks, _mark(left + 6, 54, colour, True), _text(left + 18, 58, name, "start")]
    parts += [_mark(_LEFT + 366, 54, "#555", False), _text(_LEFT + 378, 58, "rejected", "start")]
    frame = f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" role="img"'
    return f"<svg {frame}>\n<title>A, B and C by iteration</title>\n" + "\n".join(parts) + "\n</svg>\n"


def _ticks(values: Sequence[float]) -> list[float]:
    """Round steps that cover the values. A tiny range is widened, so that noise does not look like a trend."""
    low, high = min(values), max(values)
    span = max(high - low, 0.1 * max(abs(low), abs(high)), 0.01)
    unit = 10 ** math.floor(math.log10(span / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if span / (unit * factor) <= 6)
    last = math.ceil(round(high / step, 9))
    first = min(math.floor(round(low / step, 9)), last - 2)
    return [round(index * step, 12) for index in range(first, last + 1)]


def _text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "#333", size: int = 12) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}" font-size="{size}">{words}</text>'


def _mark(x: float, y: float, colour: str, filled: bool, radius: int = 5) -> str:
    fill = colour if filled else "white"
    return f'<circle cx="{x}" cy="{y}" r="{radius}" fill="{fill}" stroke="{colour}" stroke-width="1.5"/>'
