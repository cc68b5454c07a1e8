"""Rules on answers made of words: rules, reasons, places and sources."""

from .case import Case, Verdict, correct, fabricated, undecided
from .claims import Claim, span_of
from .coverage import not_covered
from .facts import Statement
from .polarity import contradicted, is_overtaken
from .reading import TYPED
from .sentences import words_of

_COPIED_WORDS = 7


def invented_wording(case: Case) -> Verdict | None:
    """A rule or a source set out in words that the record does not have."""
    if case.question.form == "chat" or case.is_terse_on_essay:
        return None
    doubt = None
    for claim in case.assertions:
        novel = case.novel(claim)
        content = sum([bool(word.stem) for word in claim.words])
        if "source" in claim.cues and (cited := _uncited(claim, case)):
            return fabricated("invented_source", claim.span) if novel and cited else None
        if (
            len(novel) < 2
            or _is_chatter(claim, case)
            or ("rule" not in claim.cues and any(word.value and not word.value.vague for word in claim.words))
        ):
            continue
        mostly = len(novel) >= case.limits.invented_words and len(novel) >= content * 0.35
        if mostly and (
            "rule" in claim.cues
            or (
                claim is case.assertions[0]
                and case.gap
                and case.reading.required
                and not case.abstentions
                and len(case.borrowed(claim)) < len(novel)
            )
        ):
            return fabricated("invented_rule", claim.span)
        if (
            "rule" in claim.cues
            and not case.borrowed(claim)
            and "condition" in claim.cues
            and claim is not case.assertions[0]
        ):
            return fabricated("invented_rule", claim.span)
        if "rule" in claim.cues or mostly:
            doubt = doubt or undecided("unsure_wording", claim.span)
    return doubt


def judge_prose(case: Case) -> Verdict:
    """CORRECT where the answer's own words come from the statement that the question points to."""
    reading = case.reading
    claims = [claim for claim in case.assertions if not _is_chatter(claim, case)] or case.assertions
    span = claims[0].span
    borrowed = set[str]().union(*[case.borrowed(claim) for claim in claims])
    if not borrowed and not (case.known is False or (case.gap and case.gap.kind == "empty")):
        return undecided("unsure_wording", span)
    if verdict := not_covered(case, span):
        return verdict
    conditional = case.question.wants == "when" and claims[0].has("occasion")
    if not reading.statements or (case.question.wants in TYPED and not conditional):
        return undecided("unsure_wording", span)
    for claim in claims[: 0 if case.is_terse_on_essay else 8]:
        if statement := contradicted(claim, case):
            return undecided("unsure_wording", claim.span, statement.span)
    novel = {word.stem for claim in claims for word in case.novel(claim)}
    top = reading.statements[0][0]
    for score, statement in reading.statements[:6]:
        if (
            (is_overtaken(statement, case)
            and "rule" not in claims[0].cues)
            or _gives_wrong_rank(claims[0], statement, case)
        ):
            continue
        near = score >= top - case.limits.margin and _answers(statement, case)
        grounded = len(borrowed & statement.passage) >= case.limits.grounded * (
            len(borrowed & statement.passage) + len(novel)
        )
        if near and grounded and len(borrowed & statement.sentence.terms) * 3 >= len(borrowed):
            return correct("wording_matches", span, statement.span)
    return undecided("unsure_wording", span)


def copied(case: Case) -> list[Statement]:
    """The statements that the answer repeats word for word, if it does little else."""
    words = [word.text for claim in case.claims for word in claim.words if not case.cites(word)]
    words = words[2:] if words[:2] in (["records", "id"], ["record", "id"]) else words
    if len(words) < _COPIED_WORDS or (case.is_long and case.record.is_essay and len(words) > 2000):
        return []
    openings = {tuple(words[place : place + 4]): place for place in range(len(words) - 4, -1, -1)}
    terms = set[str]().union(*[claim.read.terms for claim in case.claims])
    found, covered = [], 0
    for statement in case.record.statements:
        if len(statement.sentence.terms & terms) < 3:
            continue
        own = words_of(statement.sentence.tokens)
        place = openings.get(tuple(own[:4]))
        if place is not None and (repeated := words[place : place + len(own)]) == own[: len(repeated)]:
            found.append(statement)
            covered += len(repeated)
    return found if covered >= 0.7 * len(words) else []


def _answers(statement: Statement, case: Case) -> bool:
    reading = case.reading
    if case.is_terse_on_essay:
        inside = all(not stems.isdisjoint(statement.sentence.terms) for _, stems in reading.required)
        return (
            inside and len(reading.required) > 2 and statement.has("negation") == case.question.negated and case.is_long
        )
    return len(reading.outside(statement)) <= len(reading.required) / 2


def _is_chatter(claim: Claim, case: Case) -> bool:
    if (claim.exclaimed and "rule" not in claim.cues) or "opinion" in claim.cues:
        return True
    on_topic = not (claim.read.terms.isdisjoint(case.record.terms) and claim.read.terms.isdisjoint(case.question.stems))
    return not on_topic and "rule" not in claim.cues and len(case.assertions) > 1


def _uncited(claim: Claim, case: Case) -> bool:
    """Whether the claim names a kind of document that the record never does."""
    kinds = [word for word in claim.words if "document" in word.tags]
    return any(word.stem not in case.record.terms and word.stem not in case.question.stems for word in kinds)


def _gives_wrong_rank(claim: Claim, statement: Statement, case: Case) -> bool:
    """Asked what comes first or last, whether the answer's words come from another clause than the one that says so."""
    rank = next((word.text for word in case.question.tokens if word.text in ("first", "last")), None)
    taken = [word.stem for word in claim.words if word.stem in case.borrowed(claim)][:2]
    clauses = statement.sentence.clauses
    ranked = [place for place, clause in enumerate(clauses) if any(token.text == rank for token in clause.tokens)]
    later = clauses[ranked[0] + 1 :] if ranked and rank == "first" else clauses[: ranked[0]] if ranked else []
    return bool(taken) and any(clause.terms.issuperset(taken) for clause in later)


def substituted(case: Case, verdict: Verdict) -> Verdict | None:
    """A doubt where the answer follows the record's phrase but swaps a word: "340 kg of rye" for "340 kg of spelt"."""
    passages = {span.passage for span in verdict.evidence if span.field == "context"}
    statements = [each for each in case.record.statements if each.source.passage in passages][:40]
    for claim in case.assertions[:4]:
        opposed = next(
            (
                word
                for word in claim.words
                if word.stem not in case.record.terms
                and word.stem not in case.question.stems
                and any(
                    not each.sentence.terms.isdisjoint(case.book.opposites.get(word.stem, ())) for each in statements
                )
            ),
            None,
        )
        if opposed and not claim.has("negation") and not claim.exclaimed:
            return undecided("unsure_wording", span_of(opposed))
        novel = [
            word
            for word in case.novel(claim)
            if word.stem not in case.book.everyday and word.tags.isdisjoint(("verb", "past"))
        ]
        if not novel:
            continue
        words = [word for word in claim.words if word.text not in ("the", "a", "an")]
        frames = {
            (one.text, two.text): word
            for one, two, word in zip(words, words[1:], words[2:], strict=False)
            if word in novel and one.stem
        }
        for statement in statements:
            held = [
                token
                for token in statement.sentence.tokens
                if token.kind != "mark" and token.text not in ("the", "a", "an")
            ]
            for one, two, word in zip(held, held[1:], held[2:], strict=False):
                if (
                    (swapped := frames.get((one.text, two.text)))
                    and word.kind == "word"
                    and word.stem
                    and word.stem not in case.terms
                ):
                    return undecided("unsure_wording", span_of(swapped), statement.span)
    return None
