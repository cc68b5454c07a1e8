"""Match the frozen file's phrases against a run of words.

A phrase is a row of slots: `a|b` is either word, `@name` any word of that list, `a?` may be left out, `..` skips a
few words, and `^` and `$` tie it to the start and the end. Every slot of every phrase is one bit of a long integer,
so all phrases advance together in a few operations a word (the Shift-And method), and nothing is ever tried twice.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import BadInput

MAX_SKIP = 4
_START, _END, _SKIP = "^", "$", ".."


class _Phrase(NamedTuple):
    name: str
    first: frozenset[str]
    shortest: int


class Phrases:
    def __init__(self, lists: Mapping[str, Sequence[str]], words: Mapping[str, frozenset[str]]) -> None:
        self._phrases: dict[int, _Phrase] = {}
        slots: dict[str, int] = {_SKIP: 0}
        starts = ends = optional = 0
        bit = 1
        for name, phrases in lists.items():
            for phrase in phrases:
                parts = phrase.split()
                if not parts or _is_optional(parts[0]):
                    raise BadInput(f"phrase {phrase!r} in `{name}` must start with a word")
                starts |= bit
                for part in parts:
                    width = MAX_SKIP if part == _SKIP else 1
                    bits = (bit << width) - bit
                    slots[part] = slots.get(part, 0) | bits
                    optional |= bits if _is_optional(part) else 0
                    bit <<= width
                ends |= bit >> 1
                shortest = sum([not _is_optional(part) for part in parts])
                self._phrases[bit.bit_length() - 1] = _Phrase(name, _choices(parts[0], words), shortest)
        self._any_word = slots.pop(_SKIP)
        self._fits: dict[str, int] = {}
        for part, bits in slots.items():
            for word in _choices(part, words):
                self._fits[word] = self._fits.get(word, self._any_word) | bits
        self._starts, self._ends, self._optional = starts, ends, optional
        self._before_runs, self._run_ends = (optional >> 1) & ~optional, optional & ~(optional >> 1)

    def find(self, words: list[str]) -> dict[str, int]:
        """The lists that have a phrase in `words`, each with the place where its first match begins."""
        found: dict[str, int] = {}
        row = [_START, *words, _END]
        fits, any_word, starts, ends = self._fits.get, self._any_word, self._starts, self._ends
        optional, before_runs, run_ends = self._optional, self._before_runs, self._run_ends
        reached = 0
        for place, word in enumerate(row):
            reached = ((reached << 1) | starts) & fits(word, any_word)
            if not reached:
                continue
            # A borrow runs up to the lowest slot reached in each run of optional ones; those above it come free.
            capped = reached | run_ends
            reached |= optional ^ (optional & ((capped - before_runs) ^ capped))
            complete = reached & ends
            while complete:
                top = complete.bit_length()
                complete ^= 1 << (top - 1)
                name, first, shortest = self._phrases[top]
                if name not in found:
                    start = place - shortest + 1
                    while row[start] not in first:
                        start -= 1
                    found[name] = max(start - 1, 0)
        return found


def _is_optional(part: str) -> bool:
    return part == _SKIP or part.endswith("?")


def _choices(part: str, lists: Mapping[str, frozenset[str]]) -> frozenset[str]:
    choices = part.removesuffix("?").split("|")
    if "@" not in part:
        return frozenset(choices)
    if unknown := [choice for choice in choices if choice.startswith("@") and choice[1:] not in lists]:
        raise BadInput(f"a phrase uses `{unknown[0]}`, but there is no such word list")
    return frozenset[str]().union(*[lists[each[1:]] if each.startswith("@") else [each] for each in choices])
