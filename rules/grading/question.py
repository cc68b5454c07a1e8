"""Read the question: its form, the type of value that it wants, and the words that say which one."""

from collections.abc import Set
from typing import Literal

import msgspec

from .lexer import Lexer
from .prompt import Source
from .sentences import split, terms_of, words_of
from .tokens import Token
from .values import Value

Form = Literal["open", "yes_no", "chat"]
Wanted = Literal[
    "count", "amount", "money", "duration", "date", "time", "when", "id", "name", "place", "source", "any", "prose"
]
Role = Literal["anchor", "head", "noun", "verb", "light"]

_MAX_TERMS = 40
_MAX_TOKENS = 400
_ASKED_BY_PHRASE: tuple[Wanted, ...] = (
    "count",
    "duration",
    "time",
    "date",
    "when",
    "money",
    "amount",
    "source",
    "name",
    "place",
    "prose",
)
_ASKED_BY_NOUN: tuple[Wanted, ...] = (
    "id",
    "time",
    "date",
    "money",
    "duration",
    "amount",
    "source",
    "name",
    "place",
    "prose",
)


class Term(msgspec.Struct, frozen=True, gc=False):
    """An anchor is a name or a value; the head is the noun asked for; a light word need not be in the record."""

    stem: str
    role: Role
    token: Token
    modifies: str = ""  # "permit", for the "plumbing" of "plumbing permit"


class Question(msgspec.Struct, frozen=True, gc=False):
    form: Form
    wants: Wanted
    terms: list[Term]
    stems: set[str]
    values: list[Value]
    cues: dict[str, int]
    tokens: list[Token]
    negated: bool
    several: bool  # it asks two things
    is_careful: bool  # written out in full, as by someone with the record at hand

    @property
    def is_personal(self) -> bool:
        """Someone who says "I" or "we" asks in their own words, not the record's."""
        return any("personal" in word.tags and word.text != "me" for word in self.tokens)

    @property
    def computes(self) -> bool:
        """Whether it asks for a sum, a difference or a comparison, which the record need not spell out."""
        return "derive" in self.cues or "compare" in self.cues


def read_question(asked: Source, lexer: Lexer, on_record: Set[str]) -> Question:
    """`on_record` holds the record's terms: a bare phrase is a question only where it speaks of them."""
    everything = lexer.read(asked.text[asked.start : asked.end], asked.start)[-_MAX_TOKENS:]
    lead_in, tokens = _asking_words(everything)
    if lead_in and sum([bool(token.stem) and "light" not in token.tags for token in tokens]) < 1:
        lead_in, terms_from = [], everything  # "... a power drill. Allowed?"
    else:
        terms_from = tokens
    words = [token for token in tokens if token.kind != "mark"]
    cues = lexer.book.phrases.find(words_of(tokens))
    if lead_in and "imagining" in lexer.book.phrases.find(words_of(lead_in)):
        cues["imagining"] = 0
    form = _form(words, cues, tokens, on_record)
    focus = _focus(words) if form == "open" else []
    wants = _wanted(cues, focus) if form == "open" else "prose"
    terms = _terms([token for token in terms_from if token.kind != "mark"], focus)
    stems = {term.stem for term in terms}
    terms += [Term(token.stem, "light", token) for token in lead_in if token.stem and token.stem not in stems]
    return Question(
        form,
        wants,
        terms[:_MAX_TERMS],
        terms_of(everything),
        [token.value for token in everything if token.value],
        cues,
        words,
        any("negation" in word.tags for word in words),
        "two_questions" in cues or sum([token.text == "?" for token in everything]) > 1,
        len(words) > 5
        and words[0].capital
        and tokens[-1].text == "?"
        and not any("personal" in word.tags or word.text in ("he", "she", "they", "it") for word in words)
        and words[0].end != words[1].end,
    )


def _asking_words(tokens: list[Token]) -> tuple[list[Token], list[Token]]:
    """Split off what leads in: "Quick one before I forget - " or "hey, "."""
    starts, place = [], 0
    for _, words in split(tokens):
        place = tokens.index(words[0], place)
        starts.append(place)
    breaks = [
        place for place, token in enumerate(tokens[1:-1], 1) if tokens[place - 1].text == "but" and "wh" in token.tags
    ]
    breaks += [place + 1 for place, token in enumerate(tokens[:-1]) if token.text in (",", "-", "—", ":")]
    for start in sorted(starts + breaks):
        opening = [token for token in tokens[start : start + 4] if token.kind != "mark" and "filler" not in token.tags][
            :2
        ]
        if opening and not opening[0].tags.isdisjoint(("wh", "auxiliary", "request")):
            return tokens[:start], tokens[start:]
        if len(opening) == 2 and "wh" in opening[1].tags and not opening[0].stem:
            return tokens[:start], tokens[start:]
    asking = [
        start for start, after in zip(starts, [*starts[1:], len(tokens)], strict=False) if tokens[after - 1].text == "?"
    ]
    return (tokens[: asking[0]], tokens[asking[0] :]) if asking else ([], tokens)


def _form(words: list[Token], cues: dict[str, int], tokens: list[Token], on_record: Set[str]) -> Form:
    opening = next((word for word in words if "filler" not in word.tags), None)
    content = [word.stem for word in words if word.stem and "social" not in word.tags]
    recorded = sum([stem in on_record for stem in content])
    if (
        "confirming" in cues
        and not any("wh" in word.tags for word in words)
        and tokens[-1].text == "?"
        and "small_talk" not in cues
    ):
        return "yes_no"
    if opening is None or (("small_talk" in cues or "imagining" in cues) and "asks_count" not in cues and recorded < 3):
        return "chat"
    if "polite_request" in cues or "request" in opening.tags:
        return "open"
    is_month = opening.text == "may" and tokens[-1].text != "?" and not any("personal" in word.tags for word in words)
    if "auxiliary" in opening.tags and "not_asking" not in cues and not is_month:
        return "open" if any(word.text == "or" for word in words) and words[-1].text != "not" else "yes_no"
    if any("wh" in word.tags for word in words[:12]) and "exclaiming" not in cues:
        return "open"
    if "confirming" in cues:
        return "yes_no"
    if any(token.text == "?" for token in tokens):
        chatty = any("personal" in word.tags and word.text != "my" for word in words) or not content
        return "open" if recorded or not on_record or len(content) > 2 or not chatty else "chat"
    if tokens[-1].text in (".", "!") and words[0].capital and any("auxiliary" in word.tags for word in words[1:4]):
        return "chat"  # a remark, written out in full
    asks = any(not word.tags.isdisjoint(("attribute", "id_noun")) or word.text == "please" for word in words)
    if any("personal" in word.tags or "social" in word.tags for word in words if word.text != "please"):
        return "open" if asks and recorded * 2 >= len(content) > 0 else "chat"
    return "open" if recorded * 2 >= len(content) > 1 or (asks and (recorded or not on_record)) else "chat"


def _focus(words: list[Token]) -> list[Token]:
    """The noun phrase asked for: "idle timeout" in "what is the idle timeout now"."""
    place = next((place for place, word in enumerate(words) if "wh" in word.tags), -1)
    asking = words[place].text if place >= 0 else ""
    if asking == "how":
        if place + 1 == len(words) or words[place + 1].text not in ("many", "much"):
            return []
        place += 1
    elif asking not in ("", "what", "which", "who"):
        return []
    rest = words[place + 1 :]
    skipped = 0
    while skipped < len(rest) and not rest[skipped].tags.isdisjoint(("before_focus", "request", "filler")):
        skipped += 1
    if (asking == "how" and skipped) or (
        rest and rest[0].text in ("do", "does", "did", "would", "can", "could") and asking
    ):
        return []
    if asking == "who" and not any(word.text == "the" for word in rest[:skipped]):
        return []
    focus: list[Token] = []
    for word in rest[skipped:]:
        if word.text == "'s" or (
            word.text == "of" and [each.text for each in focus] in (["number"], ["total", "number"])
        ):
            focus = []
        elif (
            (
                not focus
                and not skipped
                and asking == "what"
                and place + 2 < len(words)
                and ("verb" in word.tags or word.text.endswith("ed"))
            )
            or not word.stem
            or (focus and _is_verb_after(focus[-1], word, direct=not skipped))
        ):
            break
        else:
            focus.append(word)
    return focus


def _is_verb_after(noun: Token, word: Token, direct: bool) -> bool:
    if "joined" in word.tags:
        return False
    if "verb" in word.tags and not direct:
        return word.text.endswith(("ed", "ing"))
    plural = noun.text.endswith("s") and not noun.text.endswith("ss")
    inflected = word.text.endswith("ed") or "past" in word.tags or ("verb" in word.tags and word.text.endswith("s"))
    return inflected or "adverb" in word.tags or (direct and (plural or (word.text.endswith("s") and _typed(noun))))


def _typed(word: Token) -> bool:
    return any(f"{wanted}_noun" in word.tags for wanted in _ASKED_BY_NOUN) or "upper_case" in word.tags


def _wanted(cues: dict[str, int], focus: list[Token]) -> Wanted:
    if "asks_its_number" in cues:
        return "id"
    asked: list[tuple[int, int, Wanted]] = [
        (cues[f"asks_{wanted}"], order, wanted)
        for order, wanted in enumerate(_ASKED_BY_PHRASE)
        if f"asks_{wanted}" in cues
    ]
    if asked:
        return min(asked)[2]
    nouns = focus[-1:]
    if nouns and nouns[0].text in ("sha256", "md5", "sha1"):
        return "id"
    for wanted in _ASKED_BY_NOUN if nouns else ():
        if f"{wanted}_noun" in nouns[0].tags:
            return wanted
    return "any"


def _terms(words: list[Token], focus: list[Token]) -> list[Term]:
    head = next((word for word in reversed(focus) if "light" not in word.tags and not word.value), None)
    shouting = sum([word.capital for word in words]) > len(words) * 0.7
    terms: dict[str, Term] = {}
    for place, word in enumerate(words):
        if not word.stem or word.stem in terms:
            continue
        before = words[place - 1] if place else word
        after = words[place + 1] if place + 1 < len(words) else None
        role: Role
        if word.value:
            role = "light" if word.value.vague else "anchor"
        elif "title" in word.tags or ("light" in word.tags and after and after.text == "'s"):
            role = "light"
        elif (word.capital and place and not shouting and "upper_case" not in word.tags) or (
            after
            and after.text == "'s"
            and words[min(place + 2, len(words) - 1)].stem
            and (place or not word.capital or "everyday" not in word.tags)
        ):
            role = "anchor"
        elif _is_light(word, before):
            role = "light"
        elif word is head:
            role = "head"
        elif "determiner" in before.tags or word in focus:
            role = "noun"
        else:
            role = "verb" if "verb" in word.tags or "past" in word.tags or word.text.endswith(("ed", "ing")) else "noun"
        may_modify = role in ("noun", "head", "anchor") or (word.value is not None and word.value.ordinal)
        modifies = after.stem if after and after.kind == "word" and may_modify else ""
        terms[word.stem] = Term(word.stem, role, word, modifies)
        if word.value and word.value.kind == "date":
            terms.update({stem: Term(stem, "light", word) for stem in word.value.terms[1:]})
    return list(terms.values())


def _is_light(word: Token, before: Token) -> bool:
    if "light" in word.tags or (before.text == "how" and before is not word):
        return True
    # "Morning" greets and "name" asks, but "the morning show" and "her name" say what is meant.
    return not word.tags.isdisjoint(("social", "filler", "request")) and "determiner" not in before.tags
