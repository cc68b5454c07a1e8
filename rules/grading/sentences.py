"""Group tokens into sentences and clauses."""

from itertools import pairwise

import msgspec

from .tokens import Token

_ENDS = frozenset(".!?…")
_OPENS, _CLOSES = frozenset("{["), frozenset("}]")


class Clause(msgspec.Struct, gc=False):
    tokens: list[Token]
    terms: set[str]
    negated: bool


class Sentence(msgspec.Struct, gc=False):
    """`tokens` holds the marks too; a clause holds only words and values."""

    tokens: list[Token]
    clauses: list[Clause]
    terms: set[str]
    tags: set[str]
    line: int


def split(tokens: list[Token]) -> list[tuple[int, list[Token]]]:
    """Each sentence with the number of its line. A JSON object is one sentence, however it is laid out."""
    found: list[tuple[int, list[Token]]] = []
    line = first = 0
    in_object = False
    last = len(tokens) - 1
    for place, token in enumerate(tokens):
        if token.kind != "mark":
            continue
        mark = token.text
        if mark == "{":
            in_object = any(later.text == '"' for later in tokens[place + 1 : place + 3])
        elif mark == "}" or (not in_object and (mark == "\n" or (mark in _ENDS and _ends(tokens, place, last)))):
            if mark == "\n" and _is_wrapped(tokens, place, last):
                continue
            if mark != "\n" or place > first:
                found.append((line, tokens[first : place + (mark != "\n")]))
            first, in_object = place + 1, False
            line += mark in "\n}"
    if first <= last:
        found.append((line, tokens[first:]))
    return found


def sentence(tokens: list[Token], line: int = 0) -> Sentence:
    clauses: list[Clause] = []
    every: set[str] = set()
    words: list[Token] = []
    terms: set[str] = set()
    negated = False
    for place, token in enumerate(tokens):
        tags = token.tags
        if "clause_break" in tags and words:
            if token.text == "=":  # in a log line, the key before the sign opens the next clause
                key = _key_before(tokens, place, len(words))
                if key < len(words):
                    clauses.append(_clause(words[:-key]) if key else _clause(words))
                    words = words[-key:] if key else []
                    every |= terms
                    terms, negated = terms_of(words), False
                continue
            if token.text == "," and _is_fronted(words):
                continue
            rejects = "rejects" in tags  # "repair rather than a new roof"
            if not rejects or (place + 1 < len(tokens) and tokens[place + 1].text in ("than", "of")):
                clauses.append(Clause(words, terms, negated))
                every |= terms
                words, terms, negated = [], set(), rejects
        if token.kind == "mark":
            continue
        words.append(token)
        if token.value:
            terms.update(token.value.terms)
        elif token.stem:
            terms.add(token.stem)
        if "negation" in tags:
            negated = True
    if words:
        clauses.append(Clause(words, terms, negated))
    return Sentence(tokens, clauses, every | terms, set().union(*[token.tags for token in tokens]), line)


def terms_of(tokens: list[Token]) -> set[str]:
    terms = {token.stem for token in tokens if token.stem}
    return terms.union(*[token.value.terms for token in tokens if token.value])


def words_of(tokens: list[Token]) -> list[str]:
    """What phrases are matched against. A value stands as its first word."""
    return [token.text for token in tokens if token.kind != "mark"]


def _is_fronted(words: list[Token]) -> bool:
    """Whether the words only say when or where the next clause holds: "On 6 April, ..."."""
    return "fronting" in words[0].tags and len(words) < 7 and not any("auxiliary" in word.tags for word in words)


def _clause(words: list[Token]) -> Clause:
    return Clause(words, terms_of(words), any("negation" in word.tags for word in words))


def _key_before(tokens: list[Token], place: int, most: int) -> int:
    """How many tokens make up the key in `error_rate=0.03`."""
    size = 1
    while (
        size < min(most, 4)
        and tokens[place - size].start - tokens[place - size - 1].end == 1
        and "joined" in tokens[place - size].tags
    ):
        size += 1
    return size


def _ends(tokens: list[Token], place: int, last: int) -> bool:
    if place == last:
        return True
    before, after = tokens[place - 1], tokens[place + 1]
    if after.text in _ENDS:
        return False
    if tokens[place].text != "." or not place:
        return True
    is_initial = (
        len(before.text) == 1 and before.capital and tokens[place - 2].capital and after.capital and bool(after.stem)
    )
    return not (
        is_initial or "abbreviation" in before.tags or (before.text == "no" and after.kind == "value" and place > 1)
    )


def _is_wrapped(tokens: list[Token], place: int, last: int) -> bool:
    """Whether a line break only wraps running prose."""
    if not 0 < place < last:
        return False
    before, after = tokens[place - 1], tokens[place + 1]
    return (
        before.kind == "word"
        and not before.stem
        and after.kind != "mark"
        and "clause_break" not in after.tags
        and "joiner" in before.tags
    )


def is_negative(clause: Clause) -> bool:
    """Two negatives cancel: "has not been halted"."""
    tokens = clause.tokens
    negated = clause.negated and not (len(tokens) == 1 and tokens[0].text == "no")
    is_off = any(
        (token.text == "off" and (len(tokens) <= 3 or before.text in ("is", "are", "was", "switched", "turned")))
        or (token.text == "out" and before.text in ("stay", "stays", "kept"))
        for before, token in pairwise(tokens)
    )
    return negated != (is_off or any("denial" in token.tags for token in tokens))


def is_foreign(words: list[Token], fewest: int) -> bool:
    """Whether they are in a language whose wording the rules do not know, by at least `fewest` signs."""
    foreign = sum(["foreign" in word.tags or (word.kind == "word" and word.text[0] > "\u036f") for word in words])
    return foreign >= fewest and foreign > sum(
        [word.kind == "word" and not word.stem and "also_foreign" not in word.tags for word in words]
    )
