"""Read a statement into facts: a value or a name, with the words that say what it is."""

from bisect import bisect_right
from collections.abc import Iterator, Set
from itertools import pairwise, takewhile

import msgspec

from ..record import Span
from .sentences import Clause, terms_of
from .statements import SUBJECT_TOKENS, Statement, is_numbering
from .tables import Cell
from .tokens import Token
from .values import Value

_LABEL_WORDS = 3
_DATE_REACH = 6
SIGNS_OF_CHANGE = ("former", "change", "negation", "rejects")


class Fact(msgspec.Struct, gc=False):
    """A value, or a name where `value` is None. `label` holds the words set right beside it."""

    tokens: list[Token]
    value: Value | None
    label: Set[str]
    clause: Set[str]
    statement: Statement
    replaced: bool = False  # the 30 of "raised from 30 to 90"
    numbers: str = ""  # "room", where the value is the 4 of "room 4" and no quantity
    doubtful: bool = False  # a line's time stamp, or a word that may have its capital only from opening a sentence
    cell: Cell | None = None
    counts: str = ""  # the plural noun after a number

    @property
    def span(self) -> Span:
        return self.statement.source.span(self.tokens[0].start, self.tokens[-1].end)


def values_in(statement: Statement) -> list[Fact]:
    facts = list(_facts(statement, names=False))
    if statement.has("respectively"):
        _respectively(facts, statement)
    return facts


def names_in(statement: Statement) -> list[Fact]:
    return list(_facts(statement, names=True))


def _facts(statement: Statement, names: bool) -> Iterator[Fact]:
    for cell in statement.cells or ():
        words = [token for token in cell.tokens if token.kind != "mark"]
        terms, label = terms_of(words), cell.column | cell.row
        for first, after in _runs(words, names):
            yield Fact(words[first:after], words[first].value, label, terms, statement, cell=cell)
    counted, plural = "", False
    leading: list[Token] = []
    for clause in statement.sentence.clauses if statement.cells is None else ():
        words = clause.tokens
        continues = words[0].value is not None or (words[0].text == "and" and len(words) > 1 and bool(words[1].value))
        leading = leading if continues else words
        if not (runs := _runs(words, names)):
            continue
        terms = _with_subject(clause, statement)
        if continues and leading and not any(map(is_verb, words)):
            # "Landed 1,850 kg of hake and 420 kg of monkfish": the verb is said once, of both.
            lead = takewhile(lambda word: not word.value, leading[:SUBJECT_TOKENS])
            terms = terms | {word.stem for word in lead if is_verb(word)}
        for first, after in runs:
            value = words[first].value
            fact = Fact(words[first:after], value, _label(words, first, after), terms, statement)
            fact.replaced = _is_replaced(clause, first, statement)
            follower = words[after] if after < len(words) and words[after].start <= words[after - 1].end + 1 else None
            noun = follower if follower and follower.stem and not is_verb(follower) else None
            if value is None:
                if not _place_name(fact, words, first, describes=noun is not None):
                    continue
            elif value.kind == "number":
                fact.numbers = words[first - 1].stem if is_numbering(words, first) else ""
                fact.counts = follower.stem if follower and follower.text.endswith("s") and not value.unit else ""
                if noun and (fact.counts or not plural):
                    counted, plural = noun.stem, bool(fact.counts)
                elif counted and not value.unit and not fact.numbers and not value.is_year:
                    fact.label = {*fact.label, counted}  # "12,600 fry were moved and 340 were lost"
            else:
                fact.doubtful = value.kind == "time" and _is_stamp(words[first], statement)
            yield fact


def _place_name(fact: Fact, words: list[Token], first: int, describes: bool) -> bool:
    """Note how far a name is in doubt, and what it did. False where it is no name, as in "Ferry log"."""
    opens = words[first] is fact.statement.sentence.clauses[0].tokens[0] and len(fact.tokens) == 1
    before = words[first - 1].text if first else ""
    if before == "by":
        verbs = [word.stem for word in words[max(first - SUBJECT_TOKENS, 0) : first] if is_verb(word)]
        fact.label = {*fact.label, *verbs[-1:]}
    fact.doubtful = opens or before in ("at", "in", "on") or (describes and before == "the")
    return not (opens and describes)


def _runs(words: list[Token], names: bool) -> list[tuple[int, int]]:
    """Where the values stand, or else the runs of capitalised words and the handles."""
    if not names:
        return [(place, place + 1) for place, word in enumerate(words) if word.value]
    runs, first = [], None
    for place, word in enumerate(words):
        is_word = word.kind == "word" and bool(word.stem)
        named = is_word and word.capital and "role" not in word.tags
        if first is not None and not ((named or "joined" in word.tags) and word.start - words[place - 1].end <= 1):
            runs.append((first, place))
            first = None
        if first is None and (named or (is_word and place > 0 and words[place - 1].text == "by")):
            first = place
    return runs if first is None else [*runs, (first, len(words))]


def _label(words: list[Token], first: int, after: int) -> set[str]:
    """The nouns after a value, the words before it unless they belong to an earlier value, and its date."""
    label: set[str] = set()
    own = words[first].value
    for word in words[after : after + _LABEL_WORDS]:
        if word.value or not (word.stem or word.text == "of"):
            break
        label.add(word.stem)
    for word in words[after : after + _DATE_REACH]:
        if word.value:
            label.update(word.value.terms if word.value.is_year or word.value.kind in ("date", "weekday") else ())
            break
    lead: list[str] = []
    for word in reversed(words[max(first - _LABEL_WORDS - 2, 0) : first]):
        if word.value:
            if word.value.is_year or word.value.kind == "date":
                lead += word.value.terms if len(label) < 2 else ()
            elif word.value.kind == "number" and lead and not word.value.unit:
                lead.pop()
            break
        if word.stem:
            lead.append(word.stem)
        elif lead:
            break
    return label.union(lead, own.terms[:1] if own else ())


def _is_replaced(clause: Clause, first: int, statement: Statement) -> bool:
    """Whether the value is named as the old one: "from 30 to 90", "was 30", "not 30"."""
    tags = statement.sentence.tags
    if tags.isdisjoint(SIGNS_OF_CHANGE) and clause.tokens[first - 1].text != "from":
        return False
    before = clause.tokens[max(first - 4, 0) : first]
    texts = [word.text for word in before if word.text != "the"]
    if any("former" in word.tags for word in before) or texts[-1:] == ["not"]:
        return True
    if texts[-2:] in (["instead", "of"], ["rather", "than"], ["up", "from"], ["down", "from"]):
        return True
    if texts[-1:] == ["from"] and "shift" in tags and _goes_to_another(clause.tokens[first : first + 6]):
        return True
    if "change" not in tags:
        return False
    tokens = statement.sentence.tokens
    place = bisect_right(tokens, clause.tokens[first].start, key=lambda token: token.start)
    later = {word.text for word in tokens[place : place + 7]}
    if later & {"replaced", "superseded"} and later & {"by", "with"}:
        return True
    is_last = clause is statement.sentence.clauses[-1]
    if not is_last and "going" in [word.text for word in clause.tokens[max(first - 7, 0) : first]]:
        return True
    if texts[-1:] in (["for"], ["on"], ["at"]) and "was" in texts:
        return not any("change" in word.tags for word in before) or "from" in texts[-2:]
    return "from" in texts[-2:] or texts == ["was"]


def _goes_to_another(words: list[Token]) -> bool:
    own = words[0].value
    return own is not None and any(
        word.text == "to" and after.value is not None and after.value.kind == own.kind
        for word, after in pairwise(words)
    )


def _respectively(facts: list[Fact], statement: Statement) -> None:
    """Pair values with dates or names by their order: "was 5, 6 and 7 in 2019, 2018 and 2017, respectively"."""
    owners = [
        set(fact.value.terms) for fact in facts if fact.value and (fact.value.is_year or fact.value.kind == "date")
    ]
    if len(owners) < 2:
        owners = [terms_of(fact.tokens) for fact in names_in(statement) if not fact.doubtful]
    figures = [
        fact
        for fact in facts
        if fact.value and fact.value.kind == "number" and not fact.value.is_year and not fact.value.vague
    ]
    if len(owners) > 1 and len(figures) % len(owners) == 0:
        words = statement.sentence.terms.difference(*owners)
        for place, fact in enumerate(figures):
            fact.label, fact.clause = owners[place % len(owners)], words


def is_verb(word: Token) -> bool:
    return word.text.endswith("ed") or "verb" in word.tags or "past" in word.tags


def _with_subject(clause: Clause, statement: Statement) -> Set[str]:
    """A clause's terms, with the sentence's subject where the clause has none: "... and was moved to room 4"."""
    if clause.tokens[0].text not in ("and", "but"):
        return clause.terms
    opening, lead = statement.main_clause, clause.tokens[1:2]
    if clause is opening or not lead:
        return clause.terms
    if not (is_verb(lead[0]) or "auxiliary" in lead[0].tags or lead[0].text in ("it", "he", "she", "they", "now")):
        return clause.terms
    subject = takewhile(
        lambda word: not is_verb(word) and "auxiliary" not in word.tags, opening.tokens[:SUBJECT_TOKENS]
    )
    return clause.terms.union([word.stem for word in subject if word.kind == "word" and word.stem])


def _is_stamp(token: Token, statement: Statement) -> bool:
    """Whether a time only dates its line: "[21:40] mei:" or "control 05:48:"."""
    opening = statement.sentence.tokens[:4]
    return any(own is token and after.text in ("]", ":") for own, after in pairwise(opening))
