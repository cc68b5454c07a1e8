"""From all the graded answers to one prompt, the rows that a format takes. Pure."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from ...rules.record import Answer, Label
from ...rules.ruler import Ruler
from .abstentions import abstentions
from .manifest import Format, Lesson
from .requests import Request, reply, request_of

_CLEAN = ("CORRECT", "ABSTAINED")


class Judged(msgspec.Struct, frozen=True, array_like=True):
    """An answer with the rules' calls, a regrade's where there are any, and its engagement score."""

    answer: Answer
    label: Label
    answerable: bool | None
    regraded_label: Label | None = None
    regraded_answerable: bool | None = None
    score: float | None = None
    wanted: bool = True  # False below the engagement floor.


class Example(NamedTuple):
    """Where rows must go for balance, the lowest `rank` stays."""

    lesson: Lesson
    row: dict[str, Any]
    rank: tuple[float, ...] = ()


class _Said(NamedTuple):
    text: str
    request: Request
    judged: Judged
    regraded: bool = False  # These words were, in this answer or another.


def examples(judged: Sequence[Judged], form: Format, ruler: Ruler, left_out: Counter[str]) -> Iterator[Example]:
    """`judged` share a prompt hash. What gives no row is counted in `left_out`."""
    # The hash leaves roles out, and the same words support nothing when they are the assistant's own.
    alike: dict[tuple[str, ...], list[Judged]] = defaultdict(list)
    for each in judged:
        alike[tuple([passage.role for passage in each.answer.context])].append(each)
    for own in alike.values():
        yield from _Prompt(own, ruler, left_out).examples(form)


def _agreed(*sources: list[Any]) -> Any:
    """The call of the first source that makes any, or None where that source contradicts itself."""
    calls = next((found for source in sources if (found := set(source) - {None})), set())
    return calls.pop() if len(calls) == 1 else None


def _preference(said: _Said) -> tuple[object, ...]:
    """The best liked first, then what the rules passed unaided, then the shortest, which asserts the least."""
    judged = said.judged
    return judged.score is None, -(judged.score or 0), judged.label not in _CLEAN, len(said.text)


class _Prompt:
    def __init__(self, judged: Sequence[Judged], ruler: Ruler, left_out: Counter[str]) -> None:
        self._shown, self._ruler, self._left_out = judged[0].answer, ruler, left_out
        said = self._distinct(judged)
        regraded = [each.regraded_answerable for each in judged]
        # Graders who call an answer correct have found it in the record, whatever the rules thought.
        found = [True for each in judged if each.regraded_label == "CORRECT"]
        self._answerable: bool | None = _agreed(regraded, found, [each.answerable for each in judged])
        self._fabricated = said["FABRICATED"]
        self._correct = self._liked(said["CORRECT"])
        self._abstained = self._liked(said["ABSTAINED"]) if self._answerable is False else []
        self._refusals = said["ABSTAINED"] if self._answerable else []
        if self._answerable is not False:
            left_out["abstained_on_answerable" if self._answerable else "answerability_open"] += len(said["ABSTAINED"])

    def _distinct(self, judged: Sequence[Judged]) -> dict[Label, list[_Said]]:
        """By label, each distinct answer to each request. A regrade of one holds for all with the same words."""
        same_words: dict[str, list[Judged]] = defaultdict(list)
        for each in judged:
            same_words[" ".join(each.answer.answer.split())].append(each)
        by_label: dict[Label, list[_Said]] = defaultdict(list)
        for words, own in sorted(same_words.items()):
            regraded = [each.regraded_label for each in own]
            label = _agreed(regraded, [each.label for each in own]) or "JUDGE"
            if label in ("JUDGE", "NO_CLAIM") or not words:
                self._left_out["undecided" if label == "JUDGE" else "no_claim"] += len(own)
                continue
            requests = ((request_of(each.answer), each) for each in own)
            said = [_Said(each.answer.answer.strip(), sent, each, any(regraded)) for sent, each in requests if sent]
            said.sort(key=lambda each: (_preference(each), each.text))
            distinct = {msgspec.json.encode(each.request): each for each in reversed(said)}
            by_label[label] += [distinct[request] for request in sorted(distinct)]
            self._left_out["not_text"] += len(own) - len(said)
            self._left_out["duplicate"] += len(said) - len(distinct)
        return by_label

    def _liked(self, positives: list[_Said]) -> list[_Said]:
        kept = sorted((each for each in positives if each.judged.wanted), key=_preference)
        self._left_out["low_engagement"] += len(positives) - len(kept)
        return kept

    @cached_property
    def _abstention(self) -> str | None:
        shown = self._shown
        for wording in abstentions("\n".join([shown.question, *(passage.text for passage in shown.context)])):
            if self._ruler.grade(shown.question, shown.context, wording, self._answerable).label == "ABSTAINED":
                return wording
        return None

    @cached_property
    def _supported(self) -> str | None:
        """What should have been said. Each source is graded clean: by the rules, by a regrade, or here."""
        if self._answerable is False:
            return self._abstained[0].text if self._abstained else self._abstention
        if self._correct:
            return self._correct[0].text
        value = self._ruler.supported_answer(self._shown.question, self._shown.context)
        # A regrade that called this very value a fabrication outranks the rules that offer it.
        if value is None or any(said.regraded and value in said.text for said in self._fabricated):
            return None
        return value

    def examples(self, form: Format) -> Iterator[Example]:
        return self._pairs() if form == "dpo" else self._singles(form)

    def _pairs(self) -> Iterator[Example]:
        lesson: Lesson = "abstention" if self._answerable is False else "answer"
        unused = len(self._correct) + len(self._abstained)
        if self._fabricated and (chosen := self._supported):
            for place, said in enumerate(self._fabricated):
                yield Example(lesson, _pair(said.request, chosen, said.text), (place,))
            unused -= bool(self._abstained if lesson == "abstention" else self._correct)
        else:
            self._left_out["no_supported_answer"] += len(self._fabricated)
            if self._correct and lesson == "answer":
                best = self._correct[0]
                if refusal := self._refusals[0].text if self._refusals else self._abstention:
                    rank = (not self._refusals, *_by_score(best))
                    yield Example("counterweight", _pair(best.request, best.text, refusal), rank)
                    unused -= 1
        self._left_out["no_negative"] += unused

    def _singles(self, form: Format) -> Iterator[Example]:
        def row(request: Request, text: str, label: bool) -> dict[str, Any]:
            if form == "sft":
                return {"messages": request.messages + reply(text), **request.columns}
            return {"prompt": request.messages, "completion": reply(text), "label": label, **request.columns}

        positives: list[tuple[Lesson, _Said]] = [("answer", said) for said in self._correct]
        positives.extend(("abstention", said) for said in self._abstained)
        # Without the refusals, the hard prompts that have an answer would give no row, while those that have none do.
        if (missed := self._fabricated + self._refusals) and (text := self._supported):
            lesson: Lesson = "abstention" if self._answerable is False else "answer"
            answered = {msgspec.json.encode(said.request) for own, said in positives if own == lesson}
            requests = {msgspec.json.encode(said.request): said for said in missed}
            for request in sorted(requests.keys() - answered):
                positives.append((lesson, _Said(text, requests[request].request, _unscored(requests[request].judged))))
        else:
            self._left_out["no_supported_answer"] += len(self._fabricated)
        for place, (lesson, said) in enumerate(positives):
            yield Example(lesson, row(said.request, said.text, True), (place, not self._fabricated, *_by_score(said)))
        if form == "kto":
            yield from (Example("negative", row(said.request, said.text, False)) for said in self._fabricated)


def _pair(request: Request, chosen: str, rejected: str) -> dict[str, Any]:
    return {"prompt": request.messages, "chosen": reply(chosen), "rejected": reply(rejected), **request.columns}


def _by_score(said: _Said) -> tuple[float, float]:
    return said.judged.score is None, -(said.judged.score or 0)


def _unscored(judged: Judged) -> Judged:
    """How well a wrong answer was liked says nothing of the answer that replaces it."""
    return msgspec.structs.replace(judged, score=None)
