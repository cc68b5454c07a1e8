"""Rules on values and names that the record does not hold."""

import re
from itertools import pairwise

from .case import Case, Said, Verdict, fabricated, undecided
from .claims import Claim, span_of
from .derived import calendar_days, counted, derivation, may_follow
from .reading import fits
from .tokens import Token
from .values import Value, near_miss, same, squash

MAX_SEARCHES = 24
_LETTER_AND_NUMBER = re.compile(r"([a-z])(\d{1,3})")
_MAX_GROUPED = 200
_SCALES = {"thousand": 1e3, "million": 1e6, "billion": 1e9, "000": 1e3}


def is_held(value: Value, case: Case) -> bool:
    """Whether the record holds the value, in any spelling."""
    return any(states(value, held, case) for held, _, _ in case.record.values)


def states(said: Value, held: Value, case: Case) -> bool:
    """As `same`, and allowing for a table that is headed "in thousands"."""
    if same(said, held, case.limits):
        if said.dimension == "percent" and not held.unit and said.amount == held.amount:
            return case.record.has_shares
        if case.question.wants == "id" and said.kind == held.kind == "number" and "." in said.key:
            return said.key == held.key  # Version 2.1 is not 2.10.
        year = said.days[0][0] if said.days else 0
        return not year or str(year) in case.record.terms or str(year) in case.question.stems or said.key == held.key
    if said.kind == "date" and held.ordinal:  # "the 12th", where the month is plain from the rest
        return any(day == held.amount and f"month {month}" in case.record.terms for _, month, day in said.days)
    if said.kind != "number" or held.kind != "number" or held.scale > 1 or said.amount < 1000:
        return False
    scales = [scale for word, scale in _SCALES.items() if word in case.record.terms]
    return any(abs(said.amount - held.amount * scale) < 1e-3 for scale in scales)


def unsupported(case: Case) -> list[Said] | None:
    """The asserted values that the record lacks, or None where there are too many to search for."""
    if not case.fresh:
        return []
    exact = {held for held, _, _ in case.record.values}
    others = {said.value: said for said in reversed(case.fresh)}
    rest = [said for value, said in reversed(others.items()) if value not in exact]
    lacking = [said for said in rest[:MAX_SEARCHES] if not is_held(said.value, case) and not _is_respelled(said, case)]
    return None if len(rest) > MAX_SEARCHES and not lacking else sorted(lacking, key=lambda said: said.token.start)


def invented_value(case: Case, lacking: list[Said], foreign: bool) -> Verdict | None:
    """FABRICATED for the first value that nothing explains; JUDGE for one that might have an honest source."""
    doubt = None
    for said in lacking:
        value, span = said.value, span_of(said.token)
        if _is_turn_of_phrase(said, case) or is_worked_out(said, case):
            continue
        if _is_doubtful(said, case, foreign) or (case.known is not False and may_follow(value, case)):
            doubt = doubt or undecided("unsure_value", span)
        elif value.kind == "id":
            for held, token, statement in case.record.values:
                if near_miss(value, held):
                    return fabricated("altered_id", span, statement.source.span(token.start, token.end))
            return fabricated("invented_id", span)
        else:
            return fabricated("invented_number" if value.kind == "number" else "invented_date", span)
    return doubt


def is_worked_out(said: Said, case: Case) -> bool:
    """Whether the value may be a count or a result. One that follows "I don't know" is a guess all the same."""
    value = said.value
    guessed = (
        case.abstentions
        and not case.question.computes
        and (fits(value, case.question.wants) or case.question.form == "yes_no")
    )
    if case.known is False or guessed or (case.abstentions and "guess" in said.claim.cues):
        return False
    return counted(value, case) is not None or derivation(value, case) is not None


def invented_name(case: Case) -> Verdict | None:
    doubt = None
    for claim in case.assertions:
        if handle := _unknown_handle(claim, case):
            return fabricated("invented_name", span_of(handle))
        for run in _capitalised(claim, case):
            unknown = [word for word in run if not _is_known(word, case)]
            if not unknown:
                if _is_spliced(run, claim, case):
                    doubt = doubt or undecided("unsure_name", span_of(run[0], run[-1]))
                continue
            span = span_of(run[0], run[-1])
            if _is_surely_a_name(run, unknown, claim, case):
                return fabricated("invented_name", span)
            if run[0] is not claim.words[0] and not claim.exclaimed:
                doubt = doubt or undecided("unsure_name", span)
    return doubt


def _is_respelled(said: Said, case: Case) -> bool:
    """Whether the record has the same letters and digits cut up differently: "OPS 4471", or a phone number."""
    value = said.value
    if _is_spaced_id(said, case):
        return True
    if (
        value.kind in ("id", "date")
        and len(pair := said.token.text.replace(":", "/").split("/")) == 2
        and all(part.isdigit() for part in pair)
    ):
        return any(each.sentence.terms.issuperset(pair) for each in case.record.statements)  # 118/74
    if value.kind == "id" and (lettered := _LETTER_AND_NUMBER.fullmatch(value.key)):  # pontoon C, berth 14
        letter, number = lettered.groups()
        holding = [each.sentence.tokens for each in case.record.statements if number in each.sentence.terms]
        if any(token.capital and token.text == letter for tokens in holding[:MAX_SEARCHES] for token in tokens[1:]):
            return True
    if value.kind != "id" and not (
        value.kind == "number" and len(value.key) >= 3 and value.step == 1 and value.amount > 0 and not value.unit
    ):
        return False
    for statement in case.record.statements:
        words = [token for token in statement.sentence.tokens if token.kind != "mark"]
        keys = [token.value.key if token.value else token.text for token in words]
        for first, key in enumerate(keys):
            if value.key.startswith(key) and any(
                value.key == "".join(keys[first : first + size]) for size in (2, 3, 4, 5)
            ):
                return True
        if value.kind == "id" and any(
            len(key) > len(value.key) + 3
            and ("/" in word.text or "@" in word.text or "_" in word.text)
            and value.key in key
            for key, word in zip(keys, words, strict=True)
        ):
            return True
    return False


def _is_turn_of_phrase(said: Said, case: Case) -> bool:
    value, question = said.value, case.question
    if value.kind == "weekday":
        beside = [
            other.value
            for other in case.said[:MAX_SEARCHES]
            if other.claim is said.claim and other.value.kind == "date"
        ]
        held = [held for held, _, _ in case.record.values if any(same(day, held, case.limits) for day in beside)]
        dated = [day for each in held if each.days[0][0] for day in calendar_days(each, 0)]
        if held:
            return not dated or any(day.weekday() == value.amount for day in dated)
        if fits(value, question.wants):
            return question.wants == "any" and said.claim.exclaimed
        on_topic = len(said.claim.read.terms & case.record.terms) > 0 and not said.claim.exclaimed
        return not (on_topic and any(held.kind == "weekday" for held, _, _ in case.record.values))
    if value.kind == "number" and value.amount == 0 and "zero" in said.claim.cues and question.form == "open":
        return question.wants in ("count", "amount", "money")  # the rule on "none" judges it
    if value.spelled and value.amount == 1 and case.abstentions and "aside" in said.claim.cues:
        return True
    if value.vague and not (counter := case.answer[said.token.end : said.token.end + 1]).isascii():
        # A lone Han numeral counts where the record has a number before the same counter.
        return not any(each.source.text[token.end : token.end + 1] == counter for _, token, each in case.record.values)
    if value.vague:
        if value.ordinal and len(said.claim.words) < 5 and not case.borrowed(said.claim):  # "She finished second."
            return not any(held.ordinal for held, _, _ in case.record.values) or question.form != "open"
        if case.answer[max(said.token.start - 4, 0) : said.token.start] == "the ":  # "the one to ask"
            return True
        if value.kind == "time":
            return question.wants not in ("time", "when")
        is_the_answer = (
            (question.wants in ("count", "duration") or (question.wants == "when" and value.unit is not None))
            and fits(value, question.wants)
            and said is case.fresh[0]
            and "aside" not in said.claim.cues
            and not (case.abstentions and case.borrowed(said.claim))
        )
        return not is_the_answer
    is_quip = said.claim.exclaimed and said.claim.read.terms.isdisjoint(case.record.terms | question.stems)
    if value.spelled and not value.unit and is_quip and any(other.claim is not said.claim for other in case.fresh[:2]):
        return True
    if value.spelled and not value.unit and value.amount <= 3:
        return question.wants not in ("count", "amount") and said.claim.exclaimed
    return (
        question.form == "chat"
        and not case.reading.required
        and value.kind != "id"
        and (value.spelled or not case.borrowed(said.claim))
    )


def _is_doubtful(said: Said, case: Case, foreign: bool) -> bool:
    value, record = said.value, case.record
    lengthy = case.is_long and record.is_essay
    if value.kind == "id":
        shaped = any(
            held.kind == "id" and len(held.key) == len(value.key) and held.key[0] == value.key[0]
            for held, _, _ in record.values
        )
        return lengthy or (len(value.key) <= 3 and not fits(value, case.question.wants) and not shaped)
    if value.kind == "weekday":
        kinds = {held.kind for held, _, _ in record.values}
        return ("date" in kinds and "weekday" not in kinds) or not record.terms.isdisjoint(
            ("tomorrow", "yesterday", "today", "weekend", "weekday")
        )
    if foreign and not value.vague:
        digits = {part for _, token, _ in record.values for part in _digit_runs(token.text)}
        own = _digit_runs(said.token.text)
        respelled = sum([part in digits for part in own]) >= max(len(own) - (value.kind == "date"), 1) or not digits
        in_date = value.kind == "number" and any(
            value.amount in day for held, _, _ in record.values for day in held.days
        )
        return value.spelled or respelled or in_date
    if (
        value.kind == "date"
        and value.days[0][2]
        and any(same(value, held, case.limits) for held, _, _ in record.values)
    ):
        return not any(
            term.isdigit() and len(term) == 4 and term[:2] == "20" for term in record.terms
        )  # it only adds the year
    if value.kind == "number" and not case.abstentions and _works_a_sum(said, case):
        return True
    if lengthy:
        return value.spelled or value.kind != "number" or (value.amount < 100 and not value.unit) or value.rough
    if value.kind == "number" and not (value.unit or value.ordinal) and value.amount <= case.limits.largest_count:
        return value.spelled and value.amount <= 3 and not fits(value, case.question.wants) and not case.abstentions
    return False


def _works_a_sum(said: Said, case: Case) -> bool:
    """Whether the answer sets the number beside several that the record does hold, as one does in reckoning."""
    others = [other for other in case.fresh[:MAX_SEARCHES] if other is not said and other.value.kind == "number"]
    held = [other for other in others if is_held(other.value, case)]
    return (
        len(others) > 1
        and (len(held) > 1 or any(other.claim is said.claim for other in held))
        and case.question.wants in ("count", "amount", "money", "any")
        and not case.is_long
        and bool(case.own_terms or case.question.wants != "any")
    )


def _digit_runs(text: str) -> list[str]:
    return [run.lstrip("0") for run in "".join([letter if letter.isdigit() else " " for letter in text]).split()]


def _capitalised(claim: Claim, case: Case) -> list[list[Token]]:
    """Runs of capitalised words, less headings such as "**Next steps:**"."""
    runs: list[list[Token]] = []
    tokens = claim.read.tokens
    colon = next((place for place, token in enumerate(tokens[:8]) if token.text == ":"), 0)
    if tokens[0].text == "#":
        return []
    for place, token in enumerate(tokens):
        if token.capital and token.stem and token.kind == "word" and place >= colon:
            if runs and (
                tokens[place - 1] is runs[-1][-1]
                or (tokens[place - 1].text in ("&", "'s") and tokens[place - 2] is runs[-1][-1])
            ):
                runs[-1].append(token)
            else:
                runs.append([token])
    return runs


def _is_known(word: Token, case: Case) -> bool:
    known = word.stem in case.record.terms or word.stem in case.question.stems
    if known or not word.tags.isdisjoint(("no_name", "social", "title")) or len(word.text) < 2:
        return True
    if any(
        word.stem.startswith(form) and word.text.endswith(("an", "ish", "ese"))
        for form in case.record.forms_of(word.stem)
    ):
        return True  # European, of Europe
    if "upper_case" in word.tags and _are_initials(word.text, case):
        return True
    return any(squash(word.text) in held.key for held, _, _ in case.record.values if held.kind == "id")


def _are_initials(letters: str, case: Case) -> bool:
    return any(
        letters in "".join([token.text[0] for token in statement.sentence.tokens if token.stem])
        for statement in case.record.statements[:200]
    )


def _is_surely_a_name(run: list[Token], unknown: list[Token], claim: Claim, case: Case) -> bool:
    if case.is_chat or (case.is_long and case.record.is_essay):
        return False
    wanted = case.question.wants in ("name", "source", "place")
    words = claim.words
    opens = run[0] is words[0] or _follows_colon(run[0], claim)
    if opens and unknown == run[:1]:
        common = not run[0].tags.isdisjoint(
            ("common", "verb", "past", "light", "role", "adverb", "record", "attribute")
        )
        if common or case.question.wants != "name" or run[0].text.endswith(("ly", "ing", "ed")) or claim.exclaimed:
            return False
        if len(run) > 1:
            return not case.borrowed(claim) - {word.stem for word in run} and len(words) == len(run)
        return len(case.assertions) == 1 or bool(claim.read.terms & case.question.stems)
    if all("upper_case" in word.tags for word in unknown) and not wanted:
        return False
    on_topic = (
        len(case.assertions) == 1
        or claim is case.assertions[0]
        or not claim.read.terms.isdisjoint(case.record.terms | case.question.stems)
    )
    return (on_topic and not (claim.exclaimed and not wanted)) or (len(unknown) > 1 and not claim.exclaimed)


def _follows_colon(word: Token, claim: Claim) -> bool:
    before = [
        token.text for token in claim.read.tokens[:12] if token.end <= word.start and token.text not in ("*", '"')
    ]
    return before[-1:] in ([":"], ["-"], ["—"])


def _is_spaced_id(said: Said, case: Case) -> bool:
    """Whether the value is one group of an id or a long number that the answer sets out with spaces."""
    words = said.claim.words[:_MAX_GROUPED]
    keys = [word.value.key if word.value else word.text for word in words]
    place = next((place for place, word in enumerate(words) if word is said.token), -1)
    held = {value.key for value, _, _ in case.record.values if len(value.key) > len(said.value.key)}
    starts = range(max(place - 6, 0), place + 1)
    return any("".join(keys[first:after]) in held for first in starts for after in range(place + 1, place + 8))


def _unknown_handle(claim: Claim, case: Case) -> Token | None:
    """A user name such as "ottoline-k", given in answer to "who"."""
    if case.question.wants != "name":
        return None
    pairs = pairwise(claim.words)
    return next(
        (
            word
            for word, after in pairs
            if word.stem
            and word.kind == "word"
            and not word.capital
            and "joined" in after.tags
            and len(after.text) == 1
            and not _is_known(word, case)
        ),
        None,
    )


def _is_spliced(run: list[Token], claim: Claim, case: Case) -> bool:
    """Whether known words make up a name that the record lacks, such as one person's name with another's surname."""
    parts = [
        word.stem for word in run if word.tags.isdisjoint(("title", "role", "no_name")) and word is not claim.words[0]
    ]
    if len(parts) < 2 or case.is_long or set(parts) <= case.question.stems:
        return False
    return not any(statement.sentence.terms.issuperset(parts) for statement in case.record.statements)
