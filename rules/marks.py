"""Split a text at its evidence, for whatever shows it marked."""

from collections.abc import Iterable

from .record import Span

Piece = tuple[str, bool]


def marked(text: str, evidence: Iterable[Span], field: str, passage: int | None = None) -> list[Piece]:
    """Pieces that join to `text`, each with whether it is evidence. Spans that overlap or touch become one piece."""
    spans = sorted((span.start, span.end) for span in evidence if span.field == field and span.passage == passage)
    cuts = [0]
    for start, end in spans:
        if len(cuts) > 1 and start <= cuts[-1]:
            cuts[-1] = max(cuts[-1], end)
        elif start < end:
            cuts += (start, end)
    bounds = zip(cuts, [*cuts[1:], len(text)], strict=True)
    return [(piece, place % 2 == 1) for place, (start, end) in enumerate(bounds) if (piece := text[start:end])]


def shortened(pieces: list[Piece], margin: int) -> list[Piece]:
    """Keep about `margin` characters on each side of the evidence, or the opening of a text that has none."""
    kept: list[Piece] = []
    for place, (text, is_evidence) in enumerate(pieces):
        if len(text) <= 2 * margin:
            kept.append((text, is_evidence))
        elif len(pieces) == 1:
            kept.append((text[: 2 * margin] + "…", is_evidence))
        else:
            head = text[:margin] if is_evidence or place > 0 else ""
            tail = text[-margin:] if is_evidence or place < len(pieces) - 1 else ""
            kept.append((f"{head}…{tail}", is_evidence))
    return kept
