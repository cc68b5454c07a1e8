"""Pure logic: the answer record, grading, statistics and the gate's decision."""

from .record import LABELS, Answer, Grade, Label, Passage, Span
from .ruler import Ruler, grade, load_ruler, shipped_ruler

__all__ = ["LABELS", "Answer", "Grade", "Label", "Passage", "Ruler", "Span", "grade", "load_ruler", "shipped_ruler"]
