"""Match the frozen file's phrases against a run of words.

A phrase is a row of slots: `a|b` is either word, `@name` any word of that list, `a?` may be left out, `..` skips a
few words, and `^` and `$` tie it to the start and the end. Skips are short and few, so the work for each word has
a fixed bound.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import BadInput

MAX_SKIP = 4
MAX_LOOSE_SLOTS = 4
_START, _END, _SKIP = "^", "$", ".."


class _Slot(NamedTuple):
    words: frozenset[str] | None  # None skips words
    optional: bool


class Phrases:
    """Every phrase list, indexed by first word so that one pass finds them all."""

    def __init__(self, lists: Mapping[str, Sequence[str]], words: Mapping[str, frozenset[str]]) -> None:
        self._by_first: dict[str, list[tuple[str, tuple[_Slot, ...]]]] = {}
        slots: dict[str, _Slot] = {}
        for name, phrases in lists.items():
            for phrase in phrases:
                parts = phrase.split()
                row = [slots.get(part) or slots.setdefault(part, _slot(part, words)) for part in parts]
                if not row or row[0].optional or sum([slot.optional for slot in row]) > MAX_LOOSE_SLOTS:
                    raise BadInput(
                        f"phrase {phrase!r} in `{name}` must start with a word, "
                        f"and hold at most {MAX_LOOSE_SLOTS} skips and optional words"
                    )
                entry = (name, tuple(row[1:]))
                for word in row[0].words or ():
                    self._by_first.setdefault(word, []).append(entry)

    def find(self, words: list[str]) -> dict[str, int]:
        """The lists that have a phrase in `words`, each with the place where its first match begins."""
        found: dict[str, int] = {}
        row = [_START, *words, _END]
        for place, word in enumerate(row):
            for name, rest in self._by_first.get(word, ()):
                if name not in found and _matches(rest, 0, row, place + 1):
                    found[name] = max(place - 1, 0)
        return found


def _slot(part: str, lists: Mapping[str, frozenset[str]]) -> _Slot:
    if part == _SKIP:
        return _Slot(None, True)
    words: set[str] = set()
    for choice in part.removesuffix("?").split("|"):
        if not choice.startswith("@"):
            words.add(choice)
        elif choice[1:] in lists:
            words |= lists[choice[1:]]
        else:
            raise BadInput(f"a phrase uses `{choice}`, but there is no such word list")
    return _Slot(frozenset(words), part.endswith("?"))


def _matches(slots: tuple[_Slot, ...], first: int, row: list[str], place: int) -> bool:
    for index in range(first, len(slots)):
        words, optional = slots[index]
        if words is None:
            for later in range(place, min(place + MAX_SKIP + 1, len(row))):
                if _matches(slots, index + 1, row, later):
                    return True
            return False
        if place < len(row) and row[place] in words:
            if optional and _matches(slots, index + 1, row, place):
                return True
            place += 1
        elif not optional:
            return False
    return True
