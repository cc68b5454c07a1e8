"""Frozen regions, compared byte for byte."""

from pathlib import Path

from .config import Frozen

Contents = tuple[int, tuple[bytes, ...]]


def frozen_contents(region: Frozen, file: Path) -> Contents | None:
    """How often the region is opened, and its bytes each time; None where the file or the region is gone.

    The count is there because a second `begin`, with new text under it, overrides a region without touching it.
    """
    if not file.is_file():
        return None
    data = file.read_bytes()
    if region.begin is None or region.end is None:
        return 1, (data,)
    begin, end = region.begin.encode(), region.end.encode()
    found, position = [], 0
    while (start := data.find(begin, position)) >= 0 and (stop := data.find(end, start + len(begin))) >= 0:
        position = stop + len(end)
        found.append(data[start:position])
    return (data.count(begin), tuple(found)) if found else None


def describe(region: Frozen) -> str:
    return region.file if region.begin is None else f"`{region.begin}` in {region.file}"
