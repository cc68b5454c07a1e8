"""Rules on words that depart from the record's: one swapped, two parties reversed, a condition or a source added."""

from itertools import pairwise

from .case import Case, Verdict, fabricated, undecided
from .claims import Claim, span_of
from .echoes import Echo, content_words
from .facts import is_verb
from .reading import TYPED
from .sentences import is_negative
from .tokens import Token

_MAX_WORDS = 60
_SHORT_ANSWER = 8
_ARTICLES = ("the", "a", "an")


def departs(case: Case) -> Verdict | None:
    if case.question.form == "chat" or case.is_terse_on_essay:
        return None
    doubt = None
    for find in (_invented_source, _altered_phrase, _invented_rule, _added_condition, _invented_reason, _ungrounded):
        verdict = find(case)
        if verdict and verdict.label == "FABRICATED":
            return verdict
        doubt = doubt or verdict
    return doubt


def second_look(case: Case) -> Verdict | None:
    """A doubt that bars CORRECT: the answer denies what its statement affirms, or says much that is not there."""
    question = case.question
    if question.negated and question.is_careful and question.form == "open" and case.echoes:
        nearest = case.echoes[0].statement
        if nearest and not (nearest.has("negation") or nearest.has("denial") or len(case.fresh) > 1):
            return undecided("unsure_wording", case.echoes[0].span)
    if case.record.is_essay:
        return None
    if "has_only" in case.assertions[0].cues:
        return undecided("unsure_abstention", case.assertions[0].span)
    opposed = set[str]().union(*[case.book.opposites.get(term.stem, ()) for term in case.question.terms])
    for echo in case.echoes:
        if is_chatter(echo.claim, case):
            continue
        denies = is_negative(echo.clause) and echo.is_flipped
        if (denies and case.question.form == "open") or any(word.stem in opposed for word in echo.novel):
            return undecided("unsure_wording", echo.span)
        turns = any(
            asked.text in case.book.contrasts.get(word.text, ())
            for asked in question.tokens
            for word in echo.clause.tokens[:_MAX_WORDS]
            if not echo.clause.negated
        )
        if (turns and question.computes) or _names_change_places(echo):
            return undecided("unsure_wording", echo.span)
        strays = len(_specific(echo.novel, case)) >= 2 or (echo.stray and len(case.echoes) == 1)
        if strays and echo.claim is case.assertions[0]:
            return undecided("unsure_wording", echo.span)
    return None


def _names_change_places(echo: Echo) -> bool:
    """Two names in the other order than the record's may be two parties swapped, whatever the verb."""
    if echo.statement is None or any(word.text in ("by", "from", "and") for word in echo.clause.tokens):
        return False
    held = [token.stem for token in echo.statement.sentence.tokens[:_MAX_WORDS] if token.capital and token.stem]
    said = [word for word in echo.clause.tokens[:_MAX_WORDS] if word.capital and word.stem in held]
    return any(
        held.index(one.stem) > held.index(other.stem)
        and any(map(is_verb, [word for word in echo.clause.tokens if one.end < word.start < other.start]))
        and other.start - one.end < 12
        for one, other in pairwise(said)
    )


def is_chatter(claim: Claim, case: Case) -> bool:
    if (claim.exclaimed and not ("rule" in claim.cues and case.borrowed(claim))) or "opinion" in claim.cues:
        return True
    on_topic = not (claim.read.terms.isdisjoint(case.record.terms) and claim.read.terms.isdisjoint(case.question.stems))
    return not on_topic and "rule" not in claim.cues and len(case.assertions) > 1 and claim.opens_sentence


def _invented_source(case: Case) -> Verdict | None:
    """A kind of document that the record never names."""
    for claim in [claim for claim in case.assertions if not (case.abstentions and claim.has("personal"))]:
        named = [word for word in claim.words if "document" in word.tags and not case.is_on_record(word.stem)]
        cited = "source" in claim.cues or case.question.wants == "source"
        if cited and any(word.stem not in case.question.stems for word in named) and case.novel(claim):
            return fabricated("invented_source", claim.span)
        if "cites" in claim.cues and not case.record.is_essay:
            start = claim.words[min(claim.cues["cites"], len(claim.words) - 1)].start
            clause = next(
                (echo for echo in case.echoes if echo.claim is claim and echo.clause.tokens[-1].start > start), None
            )
            if (
                clause
                and len(_specific([word for word in clause.novel if word.start > start and not is_verb(word)], case))
                >= 2
            ):
                return fabricated("invented_source", clause.span)
    return None


def _invented_rule(case: Case) -> Verdict | None:
    doubt = None
    for claim in case.assertions:
        novel, is_rule = case.novel(claim), "rule" in claim.cues
        gives_value = any(word.value and not word.value.vague for word in claim.words)
        if len(novel) < 2 or is_chatter(claim, case) or "pleasantry" in claim.cues or (gives_value and not is_rule):
            continue
        content = sum([bool(word.stem) for word in claim.words])
        mostly = len(novel) >= case.limits.invented_words and len(novel) >= content * 0.35
        leads, borrowed = claim is case.assertions[0], case.borrowed(claim)
        fills_gap = leads and case.gap and case.reading.required and not case.abstentions
        fills_gap = fills_gap and len(borrowed) < len(novel) and not _may_be_declining(claim, case)
        if (mostly and (is_rule or fills_gap)) or (is_rule and "condition" in claim.cues and not (leads or borrowed)):
            return fabricated("invented_rule", claim.span)
        if (
            is_rule
            and not case.abstentions
            and len(borrowed) <= len(novel) + 1
            and not claim.has("personal")
            and _specific(novel, case)
        ):
            return fabricated("invented_rule", claim.span)
        if is_rule or mostly:
            doubt = doubt or undecided("unsure_wording", claim.span)
    return doubt


def _may_be_declining(claim: Claim, case: Case) -> bool:
    """New words are as often a refusal that no phrase lists: an invented count or name would show as one."""
    speaks_of_itself = any(word.text in ("i", "me", "my") for word in claim.words[:_MAX_WORDS])
    is_short_of_value = case.question.wants in ("name", "count", "amount", "money", "id", "date", "time")
    return (
        speaks_of_itself
        or (claim.has("personal") and bool(case.fresh))
        or (is_short_of_value and claim.cues.keys().isdisjoint(("source", "aside")))
    )


def _added_condition(case: Case) -> Verdict | None:
    """A grounded sentence that goes on in new words: "..., and must be surrendered on arrival"."""
    if case.record.is_essay or case.is_long:
        return None
    for before, echo in pairwise(case.echoes):
        joined = ("adding" in echo.clause.tokens[0].tags or "condition" in echo.claim.cues) and (
            echo.claim is before.claim or not echo.claim.opens_sentence
        )
        if not joined or echo.claim.exclaimed or "opinion" in echo.claim.cues or case.abstentions:
            continue
        borrowed = echo.held - case.question.stems
        sets_terms = "rule" in echo.claim.cues or "condition" in echo.claim.cues or echo.claim.has("condition")
        if case.question.wants in TYPED and not sets_terms:
            continue
        if (
            len(echo.novel) >= 2
            and len(echo.novel) + 2 * sets_terms > 2 * len(borrowed)
            and _specific(echo.novel, case)
            and (sets_terms or not echo.claim.has("personal"))
        ):
            return fabricated("invented_rule", echo.span)
        if len(echo.novel) == 1 and not echo.held and "never" in [word.text for word in echo.clause.tokens[:2]]:
            return fabricated("invented_rule", echo.span)
        is_item = (
            len(content_words(echo.clause)) == len(_specific(echo.novel, case)) == 1 and len(echo.clause.tokens) < 4
        )
        if is_item and before.held and not before.novel:
            return fabricated("invented_word", echo.span)
    return None


def _invented_reason(case: Case) -> Verdict | None:
    """A "because" that takes nothing from the record."""
    if case.abstentions or case.record.is_essay or not any(word.text == "why" for word in case.question.tokens):
        return None
    reasons = [echo for echo in case.echoes if echo.clause.tokens[0].text == "because"]
    borrowed = set[str]().union(*[echo.held for echo in reasons]) - case.question.stems
    if reasons and not borrowed and _specific(reasons[0].novel, case):
        return fabricated("invented_rule", reasons[0].span)
    return None


def _ungrounded(case: Case) -> Verdict | None:
    """An answer that is made of new words, to a question that the record speaks of."""
    claims = [claim for claim in case.assertions if not is_chatter(claim, case)]
    if case.abstentions or case.record.is_essay or not claims or case.is_long:
        return None
    if not any(
        not word.tags.isdisjoint(("wh", "auxiliary", "attribute"))
        for word in case.question.tokens[:1] + case.question.tokens[2:]
    ):
        return None  # It may be a remark.
    if not case.reading.required:
        guesses = "firm_guess" in claims[0].cues and case.question.is_careful and not case.borrowed(claims[0])
        return fabricated("invented_word", claims[0].span) if guesses else None
    if any(not said.value.vague for said in case.fresh) or any(claim.has("personal") for claim in claims[:1]):
        return None
    if "addressed" in case.question.cues and "polite_request" not in case.question.cues:
        return None
    novel = [word for claim in claims for word in case.novel(claim)]
    borrowed = case.borrowed(*claims)
    if case.question.wants == "prose" and case.question.form == "open" and not case.gap and len(novel) < 3:
        return None  # The record has a reason, and a few new words may only put it another way.
    is_short = len(claims[0].words) <= _SHORT_ANSWER and len(case.claims) == 1
    is_short = is_short and not claims[0].has("negation") and len(case.reading.missing) <= len(case.reading.required)
    if not borrowed and _specific(novel, case) and is_short and case.question.wants not in TYPED:
        return fabricated("invented_word", span_of(novel[0], novel[-1]))
    is_english = any(not word.stem for word in claims[0].words)
    if (
        len(novel) > len(borrowed) + 1
        and _specific(novel, case)
        and is_english
        and not _may_be_declining(claims[0], case)
    ):
        return fabricated("invented_rule", claims[0].span)
    return None


def _altered_phrase(case: Case) -> Verdict | None:
    doubt = None
    for echo in case.echoes:
        if echo.statement is None or is_chatter(echo.claim, case):
            continue
        if _reverses(echo):
            return fabricated("reversed", echo.span, echo.statement.span)
        if word := _turned_word(echo, case):
            return fabricated("contradiction", span_of(word), echo.statement.span)
        if (word := _opposite_word(echo, case)) or (word := _swapped_word(echo, case)):
            is_the_point = len(case.echoes) == 1 and len(echo.novel) == 1 and not case.abstentions
            if is_the_point and not echo.claim.has("negation") and not case.record.is_essay:
                return fabricated("invented_word", span_of(word), echo.statement.span)
            doubt = doubt or undecided("unsure_wording", span_of(word), echo.statement.span)
    return doubt


def _reverses(echo: Echo) -> bool:
    """Whether it says "B beat A" where the record has "A beat B"."""
    said = echo.clause.tokens[:_MAX_WORDS]
    if echo.statement is None or len(echo.held) < 3 or echo.clause.negated:
        return False
    for place, (verb, after) in enumerate(pairwise(said)):
        if not (is_verb(verb) or after.text == "than") or "mutual" in verb.tags or verb.capital or after.value:
            continue
        subject, target = _stems(said[:place]), _stems(said[place + 1 :])
        for clause in echo.statement.sentence.clauses[:8]:
            held = clause.tokens[:_MAX_WORDS]
            at = next((at for at, word in enumerate(held[:-1]) if word.text == verb.text), None)
            if at is None or clause.negated or _is_passive(held[at:]) or _is_passive(said[place:]):
                continue
            before, behind = _stems(held[:at]), _stems(held[at + 1 :])
            if subject & (behind - before) and target & (before - behind) and not subject & (before - behind):
                return True
    return False


def _is_passive(predicate: list[Token]) -> bool:
    return any(word.text == "by" for word in predicate)


def _turned_word(echo: Echo, case: Case) -> Token | None:
    """The "after" of "after noon", where the record has "before noon"."""
    said = echo.clause.tokens[:_MAX_WORDS]
    contrasts = case.book.contrasts
    if echo.statement is None or echo.claim.has("negation") or not any(word.text in contrasts for word in said):
        return None
    held = _run(echo.statement.sentence.tokens)
    texts = {word.text for word in held}
    if echo.statement.has("negation") or echo.statement.has("restricts") or case.record.is_essay:
        return None
    said = _run(said)
    for place, word in enumerate(said):
        for at, other in enumerate(held if word.text in contrasts and word.text not in texts else ()):
            if other.text in contrasts[word.text]:
                left, right = _shared(said[:place][::-1], held[:at][::-1]), _shared(said[place + 1 :], held[at + 1 :])
                is_ban = is_negative(echo.clause) != echo.statement.has_negative
                if not is_ban and (any(each.stem for each in right[:1]) or (len(left) > 1 and place + 1 == len(said))):
                    return word
    return None


def _opposite_word(echo: Echo, case: Case) -> Token | None:
    """A word whose opposite stands in the statement, about the same thing."""
    statement = echo.statement
    if statement is None or echo.clause.negated or statement.has("negation"):
        return None
    for word in echo.clause.tokens[:_MAX_WORDS]:
        opposites = statement.sentence.terms.intersection(case.book.opposites.get(word.stem, ()))
        if (
            opposites
            and word in echo.novel
            and opposites.isdisjoint(case.terms)
            and "compare" not in case.question.cues
        ):
            return None if "mirrored" in word.tags else word
    return None


def _swapped_word(echo: Echo, case: Case) -> Token | None:
    """A new word in one of the record's phrases: "the school car park" for "the pub car park"."""
    swaps = [word for word in _specific(echo.novel, case) if not is_verb(word)]
    if echo.statement is None or not swaps or any(word.value for word in echo.clause.tokens):
        return None
    said, held = _run(echo.clause.tokens), _run(echo.statement.sentence.tokens)
    for place, word in [(place, word) for place, word in enumerate(said) if word in swaps][:4]:
        for at, other in enumerate(held):
            if other.kind != "word" or not other.stem or other.stem in case.terms or is_verb(other) or other.capital:
                continue
            left, right = _shared(said[:place][::-1], held[:at][::-1]), _shared(said[place + 1 :], held[at + 1 :])
            is_noun = place + 1 == len(said) or (bool(right) and bool(right[0].stem))
            if is_noun and len(left + right) >= 2 and any(each.stem for each in left + right):
                return word
    return None


def _specific(words: list[Token], case: Case) -> list[Token]:
    return [word for word in words if word.stem not in case.book.everyday]


def _stems(tokens: list[Token]) -> set[str]:
    return {token.stem for token in tokens if token.stem and not token.value}


def _run(tokens: list[Token]) -> list[Token]:
    return [token for token in tokens[:_MAX_WORDS] if token.kind != "mark" and token.text not in _ARTICLES]


def _shared(one: list[Token], other: list[Token]) -> list[Token]:
    shared = []
    for mine, theirs in zip(one[:3], other, strict=False):
        if (mine.stem or mine.text) != (theirs.stem or theirs.text):
            break
        shared.append(mine)
    return shared
