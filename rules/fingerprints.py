"""What is kept of a probe item so that it can be recognised without its text: keyed hashes of its weighted terms."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, Protocol

import msgspec

from .leak_terms import is_number, terms

Part = Literal["record", "sentence", "question", "answer", "id"]
# How a probe is put to a model, in Kannaka's wording.
RECORD_HEADING, QUESTION_HEADING = "Record excerpt:", "Question:"

_FILLER = frozenset(
    terms(
        "a about after all also am an and any are as at be been before being but by can could did do does for from had "
        "has have he her here him his how i if in into is it its may me my no not of on or our please she "
        "should so some than that the their them then there these they this those to under us was we were what "
        "where which who whom whose why will with would you your s t ?"
    )
)
_NOT_NAMES = frozenset(
    terms(
        "monday tuesday wednesday thursday friday saturday sunday january february march april june july august "
        "september october november december"
    )
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
# Inside a sentence or before another capital. Short acronyms, such as API, are words like any other.
_CAPITALISED = re.compile(r"\b(?![A-Z]{1,4}s?\b)(?:(?<=[^\s.!?:|-] )[A-Z][^\W\d_]++|[A-Z][^\W\d_]++(?= [A-Z]))")

# A term's weight is a rough measure of how unlikely unrelated text is to hold it.
_WORD, _SUBJECT, _SMALL_NUMBER, _NUMBER, _NAME, _ID = 10, 15, 12, 25, 25, 50
_LIGHTEST_SENTENCE = 70
_UNIQUE_ID_CHARS = 12


class Probed(Protocol):
    @property
    def excerpt(self) -> str: ...
    @property
    def question(self) -> str: ...
    @property
    def gold(self) -> str | None: ...


class Print(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One way to recognise an item: within `window` terms, enough weight of its terms, and of its anchors.

    Anchors are the names and values that tell the item from another of the same wording.
    """

    item: int  # Its place in the set, from 1.
    part: Part
    window: int
    weights: dict[int, int]
    needed: int
    anchors: tuple[int, ...]
    anchors_needed: int


class Fingerprints(msgspec.Struct, frozen=True, array_like=True):
    prints: tuple[Print, ...]
    asks: tuple[int, ...]  # Each item's `ask_print` with and without its record, to tell a probe ask at a glance.


def keyed(key: bytes, text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8, key=key, person=b"onrecord-leaks")
    return int.from_bytes(digest.digest())


def ask_print(key: bytes, question: str, record_line: str = "") -> int:
    """Covers a question's first line and one line of its record, which a wrapper's own words leave whole."""
    return keyed(key, question.lstrip().partition("\n")[0].strip() + "\n" + record_line.strip())


def fingerprint(key: bytes, items: Sequence[Probed]) -> Fingerprints:
    excerpts = {item.excerpt for item in items}
    spread = Counter(term for excerpt in excerpts for term in set(terms(excerpt)))
    # What a third of the set's records share is its template, and says little about any one item.
    template = {term for term, count in spread.items() if count >= max(4, len(excerpts) / 3)}
    prints: dict[tuple[object, ...], Print] = {}
    for place, item in enumerate(items, 1):
        for draft in _drafts(item, template):
            weights = {keyed(key, term): weight for term, weight in draft.weights.items()}
            anchors = tuple(sorted(keyed(key, term) for term in draft.anchors))
            # Sorted by hash, so that the order of the words is not kept.
            ordered = dict(sorted(weights.items()))
            made = Print(place, draft.part, draft.window, ordered, draft.needed, anchors, draft.anchors_needed)
            prints.setdefault((draft.part, *ordered), made)
    asks = {ask_print(key, item.question, line) for item in items for line in ("", _longest_line(item))}
    return Fingerprints(tuple(prints.values()), tuple(sorted(asks)))


def _longest_line(item: Probed) -> str:
    # An item with no record is told by the line that heads it.
    return max(item.excerpt.strip().split("\n"), key=len) or RECORD_HEADING


class _Draft(msgspec.Struct, frozen=True):
    part: Part
    window: int
    weights: Mapping[str, int]
    needed: int
    anchors: frozenset[str] = frozenset()
    anchors_needed: int = 0


class _Scales:
    """The weights of one item's terms."""

    def __init__(self, item: Probed, template: set[str]) -> None:
        self._names = set(terms(" ".join(_CAPITALISED.findall(f"{item.excerpt}\n{item.question}")))) - _NOT_NAMES
        self._subject = set(terms(item.excerpt)) & set(terms(item.question))
        self._template = template

    def weights(self, found: Iterable[str]) -> dict[str, int]:
        return {term: self._weight(term) for term in found if term not in _FILLER}

    def anchors(self, weights: Iterable[str]) -> frozenset[str]:
        return frozenset(
            term for term in weights if (term in self._names or not term.isalpha()) and term not in self._template
        )

    def _weight(self, term: str) -> int:
        if term in self._template or (len(term) == 1 and term.isalpha()):
            return _WORD // 2
        if is_number(term):
            is_year = len(term) == 4 and term[:2] in ("19", "20")
            return _SMALL_NUMBER if is_year or len(term.strip("0")) <= 2 else _NUMBER if len(term) < 6 else _ID
        if not term.isalpha():
            return _ID
        return _NAME if term in self._names else _SUBJECT if term in self._subject else _WORD

    def draft(self, part: Part, found: Sequence[str], share: float, anchor_share: float, least: int) -> _Draft:
        """It needs `share` of the weight but no less than `least`, and `anchor_share` of the anchors' weight."""
        weights = self.weights(found)
        anchors = self.anchors(weights)
        total, anchored = sum(weights.values()), sum(weights[term] for term in anchors)
        window = len(found) + 5 if part == "question" else 2 * len(found) + 4
        if not anchors:
            # Common words alone are weaker evidence than a name or a value among them.
            return _Draft(part, window, weights, max(round((0.45 + share / 2) * total), least + _WORD))
        needed = max(round(share * total), least)
        if len(weights) >= 3 and (part != "sentence" or total >= _LIGHTEST_SENTENCE):
            # A text too light to reach `least` is still found where little or nothing of it is missing.
            needed = min(needed, round(0.85 * total) if part == "record" and len(anchors) > 1 else total)
        if part == "question":
            # Prose about the same subject shares a question's words, but not its mark.
            weights["?"] = _WORD if total >= least - _WORD else _WORD // 2
            # To name the subject and ask something else of it is no leak.
            needed = max(needed, anchored + _SUBJECT)
        return _Draft(part, window, weights, needed, anchors, round(anchor_share * anchored))


def _drafts(item: Probed, template: set[str]) -> Iterator[_Draft]:
    scales = _Scales(item, template)
    record, question, gold = terms(item.excerpt), terms(item.question), terms(item.gold or "")
    sentences = [terms(sentence) for sentence in _SENTENCE_END.split(item.excerpt)]
    drafts = [
        scales.draft("record", record, share=0.5, anchor_share=0.6, least=65),
        scales.draft("question", question, share=0.68, anchor_share=0.7, least=50),
        *(scales.draft("sentence", each, share=0.75, anchor_share=0.9, least=100) for each in sentences),
    ]
    yield from (draft for draft in drafts if draft.needed <= sum(draft.weights.values()))

    # However plain a text's words are, all of them together, small ones included, give it away.
    wholes: tuple[tuple[Part, list[str]], ...] = (("record", record), ("question", question))
    for part, found in wholes:
        weights = {term: 1 if term in _FILLER else len(term) + 1 for term in found if term != "?"}
        if len(weights) >= 3:
            yield _Draft(part, len(found), weights, sum(weights.values()))

    if value := scales.weights(term for term in gold if term not in question):
        yield _answer_draft(scales, question, value)

    for term in dict.fromkeys(record):
        if len(term) >= _UNIQUE_ID_CHARS and not term.isalpha() and not is_number(term):
            yield _Draft("id", 1, {term: _ID}, _ID)


def _answer_draft(scales: _Scales, question: Sequence[str], value: dict[str, int]) -> _Draft:
    """The whole of the right answer, beside enough of the question to show what it answers."""
    asked, worth = scales.weights(question), sum(value.values())
    weights = asked | value
    # A small number or a plain word is the answer to many questions, so the subject must be named as well.
    subject = scales.anchors(asked) if worth < 2 * _NAME else frozenset()
    anchors = subject.union(value)
    anchored = sum(weights[term] for term in anchors)
    needed = max(worth + max(sum(asked.values()) // 2, _NAME + _WORD), 60)
    if subject:
        needed = min(needed, max(anchored + _WORD, round(0.65 * sum(weights.values()))))
    return _Draft("answer", 2 * (len(question) + len(value)) + 4, weights, needed, anchors, anchored)
