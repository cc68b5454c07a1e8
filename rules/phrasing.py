"""Counts and ages in words, for whatever speaks to the operator."""

_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def ago(seconds: int) -> str:
    return next((f"{seconds // size} {unit} ago" for unit, size in _UNITS if seconds >= size), "just now")
