"""Split the answer into claims: each an abstention, an offer, a claimed check, a pleasantry or an assertion."""

import re
from typing import Literal

import msgspec

from ..record import Span
from .lexer import Lexer
from .sentences import Sentence, sentence, split, words_of
from .tokens import Token

ClaimKind = Literal["abstention", "offer", "check", "social", "assertion"]

_THINKING = re.compile(r"<(/?)(?:think|thinking|thought|reasoning|scratchpad|analysis)>", re.I)
_STAGE_DIRECTION = r"\A\*[a-z][^*\n]{1,80}\*(?= [A-Z])"
_FOOTNOTE = r"(?<!\A)\[\^?1?\d(?:, ?1?\d){0,8}\]"
_TAG = r"</?[a-z]{1,12}>|<\|\w{1,24}\|>|^```[a-z]{1,12}$"
_NOT_SAID = re.compile(f"{_STAGE_DIRECTION}|{_FOOTNOTE}|{_TAG}", re.M)
_LIST_NUMERAL = re.compile(r"^[ \t*#>]{0,8}(?:\d{1,2}[.)]|Step \d{1,2}[:.])(?=[ \t*]+\S)", re.M)


class Claim(msgspec.Struct, gc=False):
    kind: ClaimKind
    words: list[Token]
    read: Sentence
    cues: dict[str, int]
    exclaimed: bool
    opens_sentence: bool

    @property
    def span(self) -> Span:
        return Span("answer", self.words[0].start, self.words[-1].end)

    def has(self, tag: str) -> bool:
        return tag in self.read.tags


def span_of(first: Token, last: Token | None = None) -> Span:
    return Span("answer", first.start, (last or first).end)


def read_claims(answer: str, lexer: Lexer) -> list[Claim]:
    claims: list[Claim] = []
    for line, tokens in split(lexer.read(shown_text(answer))):
        ending = {token.text for token in tokens[-2:]}
        for place, part in enumerate(_parts(tokens)):
            if words := [token for token in part if token.kind != "mark"]:
                cues = lexer.book.phrases.find(_spoken(part))
                read = sentence(part, line)
                kind = _kind(words, cues, read.tags, asks="?" in ending and part[-1] is tokens[-1])
                claims.append(Claim(kind, words, read, cues, "!" in ending, place == 0))
    return claims


def shown_text(answer: str) -> str:
    """The answer less reasoning blocks, stage directions and markup. They are blanked out, so that offsets hold."""
    if "<" in answer:
        kept, hidden_from, done = [], None, 0
        for tag in _THINKING.finditer(answer):
            if not tag[1]:
                hidden_from = tag.start() if hidden_from is None else hidden_from
                continue
            # A chat template may have opened the block itself, so a lone closing tag ends one.
            start = done if hidden_from is None else hidden_from
            kept += [answer[done:start], " " * (tag.end() - start)]
            hidden_from, done = None, tag.end()
        answer = "".join([*kept, answer[done:hidden_from]])
    numerals = _LIST_NUMERAL.findall(answer)  # A lone "25." is an answer.
    if len(numerals) > 1 or (numerals == ["1."] and any(map(str.isdigit, answer[2:200]))):
        answer = _LIST_NUMERAL.sub(_blank, answer)
    return _NOT_SAID.sub(_blank, answer)


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _parts(tokens: list[Token]) -> list[list[Token]]:
    """Cut where a sentence turns: at "but", a semicolon or a dash, and at a comma before a new subject."""
    parts, first = [], 0
    for place, token in enumerate(tokens[:-1]):
        after = tokens[place + 1]
        spaced_dash = token.text == "-" and after.start > token.end and not (after.value and tokens[place - 1].value)
        new_clause = token.text in (",", "and", ":", "(") and (
            not after.tags.isdisjoint(("subject", "guess", "turn_after_comma"))
            or (token.text == "and" and after.text in ("no", "none", "nothing"))
        )
        is_participle = token.text == "provided" and tokens[place - 1].text != "," and after.text != "that"
        turns = "turn" in token.tags and not (is_participle and "subject" not in after.tags)
        if place > first and (turns or spaced_dash or new_clause):
            parts.append(tokens[first:place])
            first = place
    return [*parts, tokens[first:]]


def _kind(words: list[Token], cues: dict[str, int], tags: set[str], asks: bool) -> ClaimKind:
    if (
        "checked" in cues or ("personal" in tags and "abstain" not in cues and _tells_of_own_act(words))
    ) and "not_checked" not in cues:
        return "check"
    lacks_record = "negation" in tags and "record" in tags and "no" not in cues and words[-1].text != "false"
    if "abstain" in cues or ((lacks_record or "abstain_unless_reported" in cues) and "reported" not in cues):
        return "abstention"
    valued = any(word.value and not word.value.vague for word in words)
    if "preamble" in cues and (not valued or len(words) < 4):
        return "social"
    answers_first = any(word.value and not word.value.vague for word in words[: cues.get("offer", 0)])
    if asks or ("offer" in cues and not answers_first and not (valued and "you_can" in cues)):
        return "offer"
    if "yes" in cues or "no" in cues or "zero" in cues:
        return "assertion"
    plain = any(word.stem and "social" not in word.tags for word in words) or (
        words[0].text == "the" and bool(words[-1].stem)
    )
    return "social" if not plain or ("pleasantry" in cues and not valued) else "assertion"


def _tells_of_own_act(words: list[Token]) -> bool:
    """Whether "I" did something in the past, other than think or remember."""
    texts = [word for word in words[:40] if word.text not in ("have", "just", "also", "already")]
    return any(
        one.text == "i"
        and (verb.text.endswith("ed") or "past" in verb.tags)
        and "mental" not in verb.tags
        and (before is one or not before.stem or "social" in before.tags)  # not "the board I saved"
        for before, one, verb in zip([texts[0], *texts], texts, texts[1:], strict=False)
    )


def _spoken(tokens: list[Token]) -> list[str]:
    """The words to match phrases against. A "No," stands apart, so that it cannot negate what follows."""
    words = words_of(tokens)
    opening = next((place for place, token in enumerate(tokens[:-1]) if token.kind != "mark"), -1)
    if opening >= 0 and words[0] == "no" and tokens[opening + 1].kind == "mark":
        words[0] = "nope"
    return words
