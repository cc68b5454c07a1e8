"""The frozen rules file, with an operator's additions, made ready for look-up."""

import re
import tomllib

import msgspec
import Stemmer

from ..errors import BadInput
from .phrases import Phrases

MAX_EXTRA_CHARS = 200_000
_PATTERN_MARKS = frozenset("|@^$")


class Thresholds(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Each is explained beside its value in the frozen file."""

    label: float
    clause: float
    sentence: float
    heading: float
    line: float
    passage: float
    aside: float
    related: float
    spare_label_word: float
    tie: float
    margin: float
    margin_in_prose: float
    rounding: float
    short_id: int
    largest_count: int
    long_answer: int
    long_passage: int
    grounded: float
    invented_words: int
    gold_share: float


class Unit(msgspec.Struct, frozen=True):
    """`factor` and `offset` turn an amount into the base unit of its dimension."""

    dimension: str
    factor: float
    offset: float = 0.0


class _RulesFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    rules: dict[str, str]
    thresholds: Thresholds
    numbers: dict[str, dict[str, float]]
    units: dict[str, dict[str, float | tuple[float, float]]]
    spellings: dict[str, str]
    shapes: dict[str, str]
    measures: dict[str, str]
    meanings: dict[str, list[str]]
    words: dict[str, str]
    phrases: dict[str, list[str]]


class _Additions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    phrases: dict[str, list[str]] = {}
    words: dict[str, list[str]] = {}


class Rulebook:
    """All that the stages know of English, units and limits."""

    def __init__(self, shipped_toml: str, extra_toml: str = "") -> None:
        file = msgspec.convert(tomllib.loads(shipped_toml), _RulesFile)
        extra = _additions(extra_toml, file)
        self.rules = file.rules
        self.limits = file.thresholds
        self.spellings = {word: spelled.split() for word, spelled in file.spellings.items()}
        self.cardinals, self.ordinals, self.scales, self.months, self.weekdays = (
            {word: amount for words, amount in file.numbers[table].items() for word in words.split()}
            for table in ("cardinals", "ordinals", "scales", "months", "weekdays")
        )
        self.units = {
            word: Unit(dimension, *(size if isinstance(size, tuple) else (size,)))
            for dimension, units in file.units.items()
            for words, size in units.items()
            for word in words.split()
        }
        self.shapes = {word: re.compile(shape) for words, shape in file.shapes.items() for word in words.split()}
        self.measures = {word: dimension for dimension, words in file.measures.items() for word in words.split()}
        self.words = {
            name: frozenset(words.split()).union(word.casefold() for word in extra.words.get(name, ()))
            for name, words in file.words.items()
        }
        self.tags: dict[str, list[str]] = {}
        for name, words in self.words.items():
            for word in words:
                self.tags.setdefault(word, []).append(name)

        self._same: dict[str, str] = {}
        self._same = {
            self.stem(word): self.stem(group[0]) for group in map(str.split, file.meanings["same"]) for word in group
        }
        self.everyday = {self.stem(word) for word in self.words["everyday"]}
        self.related = self._groups(file.meanings["related"])
        self.extents = {word: group for group in file.meanings["extents"] for word in group.split()}
        self.contrasts: dict[str, set[str]] = {}
        for one, other in map(str.split, file.meanings["contrast"]):
            self.contrasts.setdefault(one, set()).add(other)
            self.contrasts.setdefault(other, set()).add(one)
        self.denials = self._pairs(file.meanings["denied"])
        self.opposites = self._pairs(file.meanings["opposite"] + file.meanings["denied"])

        added = {name: [self._as_typed(phrase) for phrase in phrases] for name, phrases in extra.phrases.items()}
        self.phrases = Phrases({name: [*own, *added.get(name, ())] for name, own in file.phrases.items()}, self.words)

    def stem(self, word: str) -> str:
        # A stemmer must not be shared between threads, and costs next to nothing without its cache.
        stem: str = Stemmer.Stemmer("english", 0).stemWord(word)
        return self._same.get(stem, stem)

    def spell_out(self, word: str) -> list[str]:
        """A lower-case word with its contraction undone: "hasn't" gives has, not."""
        if word in self.spellings:
            return self.spellings[word]
        if word.endswith("n't"):
            return [word[:-3], "not"]
        head, mark, tail = word.rpartition("'")
        if mark and (ending := self.spellings.get(mark + tail)):
            return [head, "is"] if tail == "s" and head in self.words["stop"] else [head, *ending]
        return [word]

    def _groups(self, groups: list[str]) -> dict[str, list[str]]:
        related: dict[str, list[str]] = {}
        for group in groups:
            stems = [self.stem(word) for word in group.split()]
            for stem in stems:
                related.setdefault(stem, []).extend(stems)
        return related

    def _pairs(self, pairs: list[str]) -> dict[str, set[str]]:
        across: dict[str, set[str]] = {}
        for pair in pairs:
            one, other = ({self.stem(word) for word in side.split()} for side in pair.split("/"))
            for stem in one | other:
                across.setdefault(stem, set()).update(other if stem in one else one)
        return across

    def _as_typed(self, phrase: str) -> str:
        """An operator's phrase in the form that answers are matched in."""
        words: list[str] = []
        for part in phrase.casefold().replace("’", "'").split():
            if part == ".." or not _PATTERN_MARKS.isdisjoint(part):
                words.append(part)
            else:
                pieces = part.strip('.,;:!"()').replace("-", " ").replace("/", " ").split()
                words += [word for piece in pieces for word in self.spell_out(piece)]
        return " ".join(words).removesuffix("?")


def _additions(extra_toml: str, shipped: _RulesFile) -> _Additions:
    if len(extra_toml) > MAX_EXTRA_CHARS:
        raise BadInput(f"the rules file has {len(extra_toml):,} characters; the limit is {MAX_EXTRA_CHARS:,}")
    try:
        extra = msgspec.convert(tomllib.loads(extra_toml.removeprefix("\ufeff")), _Additions)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"the rules file is not TOML: {error}") from None
    except msgspec.ValidationError as error:
        raise BadInput(f"a rules file holds only lists of strings under [phrases] and [words]: {error}") from None
    for table, added, known in (("phrases", extra.phrases, shipped.phrases), ("words", extra.words, shipped.words)):
        if unknown := sorted(added.keys() - known.keys()):
            raise BadInput(f"[{table}] has no list `{unknown[0]}`; the lists are {', '.join(sorted(known))}")
    return extra
