"""Settle the claims whose kind depends on the record: a refusal or the record's own "not", a check or a memory."""

from itertools import pairwise

from .claims import Claim, ClaimKind
from .reading import Reading
from .sentences import is_negative, words_of

_TOOL_ROLES = ("tool", "function")
_TURNS = ("but", "and", "though", "just", "no", "not")
_NEAREST = 4
_MAX_TITLES = 40


def reread(claim: Claim, claims: list[Claim], reading: Reading) -> ClaimKind:
    if claim.kind == "check" and _could_have_checked(claim, reading):
        if "abstain" in claim.cues or "abstain_unless_reported" in claim.cues:
            return "abstention"
        return (
            "social"
            if claim.read.terms.isdisjoint(reading.record.terms) and not any(word.value for word in claim.words)
            else "assertion"
        )
    if claim.kind == "abstention" and (
        _repeats_record(claim, reading)
        or _denies_having(claim, reading)
        or _counts_records(claim, reading)
        or _repeats_denial(claim, claims, reading)
    ):
        return "assertion"
    if claim.kind == "abstention" and "abstain" not in claim.cues:
        answered = reading.question.form == "yes_no" and "no" in claims[0].cues and claims[0].kind == "assertion"
        return (
            "assertion"
            if answered or (claim.words[0].text != "my" and _is_denied_on_record(claim, reading))
            else "abstention"
        )
    if claim.kind == "offer" and len(claims) == 1 and claim.words[0].stem in reading.question.stems - {""}:
        return "assertion"  # "Ask Gareth", where the question is whom to ask.
    if claim.kind == "assertion" and "has_only" in claim.cues and reading.question.form != "chat":
        return "abstention" if _is_all_that_it_has(claims, reading) else "assertion"
    if claim.kind == "assertion" and claim.has("negation") and _notes_a_lack(claim, claims, reading):
        return "abstention"
    return claim.kind


def _repeats_record(claim: Claim, reading: Reading) -> bool:
    """Whether the words that sound like a refusal are the record's own: "the technician was unable to find it"."""
    is_quoted = any(token.text == '"' for token in claim.read.tokens)
    if claim.has("personal") and not is_quoted:
        return False
    asked = reading.question.stems
    told = [word.stem for word in claim.words if word.stem and not word.tags.isdisjoint(("telling", "record"))]
    if told and reading.question.form == "yes_no" and asked.issuperset(told):  # "Are calls recorded?"
        return any(
            each.has("negation") and each.sentence.terms.issuperset(told) for _, each in reading.statements[:_NEAREST]
        )
    place = claim.cues.get("abstain")
    if claim.has("record") or claim.has("attribute") or place is None:
        if claim.has("telling") or len(claim.words) > 4:
            return False
        place = 0  # "File not found."
    phrase = " ".join([word.text for word in claim.words[place : place + 3]])
    return " " in phrase and any(
        phrase in " ".join(words_of(statement.sentence.tokens)) for _, statement in reading.statements[:_NEAREST]
    )


def _counts_records(claim: Claim, reading: Reading) -> bool:
    """Asked how many entries there are, "it has no entries" is a count."""
    if "abstain" in claim.cues or claim.has("telling") or claim.has("personal") or reading.question.wants != "count":
        return False
    nouns = [word.stem for word in claim.words if "record" in word.tags]
    return bool(nouns) and reading.question.stems.issuperset(nouns) and "" not in nouns


def _repeats_denial(claim: Claim, claims: list[Claim], reading: Reading) -> bool:
    """After a plain "No,", a denial by someone else is part of the answer."""
    first = claims[0]
    plain_no = first.words[0].text in ("no", "nope") and first.read.clauses[0].tokens == first.words[:1]
    names_record = any("record" in word.tags and word.stem not in reading.record.terms for word in claim.words)
    own = claim.has("personal") or claim.has("telling") or names_record
    return plain_no and not own and not claim.read.terms.isdisjoint(reading.record.terms)


def _denies_having(claim: Claim, reading: Reading) -> bool:
    """ "I have had no dreams" and "a clean record" count nothing; they do not decline to count."""
    if reading.question.wants != "count":
        return False
    if reading.question.negated and not claim.has("personal") and any(word.value for word in claim.words[:2]):
        return True  # "Nine could not be found."
    none_given = claim.words[0].text == "no" and len(claim.words) > 3 and claim.words[1].stem in reading.question.stems
    none_given = none_given and not (
        claim.has("telling") or claim.has("record") or claim.has("attribute") or claim.has("personal")
    )
    return none_given or "had_none" in claim.cues


def _could_have_checked(claim: Claim, reading: Reading) -> bool:
    """A tool ran, or it only read what it was shown, or the record itself tells of the check."""
    if "read_record" in claim.cues or reading.question.form == "chat":
        return True
    if any(source.role in _TOOL_ROLES for source in reading.record.sources):
        return True
    if "checked" not in claim.cues and "check_sign" not in claim.cues:
        # Some other act: it may be one that the record remembers, or only the reading of the record.
        acts = {word.stem for word in claim.words if word.text.endswith("ed") or "past" in word.tags}
        if (
            claim.has("record")
            or reading.record.is_essay
            or not acts.isdisjoint(reading.record.terms | reading.question.stems)
        ):
            return True
    terms = claim.read.terms
    return len(terms) > 1 and any(
        len(terms & statement.sentence.terms) >= 0.8 * len(terms) and statement.has("personal")
        for statement in reading.record.statements
    )


def _is_denied_on_record(claim: Claim, reading: Reading) -> bool:
    """Whether the record itself says so, as with "the policy does not cover floods"."""
    terms = {word.stem for word in claim.words if word.stem and word.tags.isdisjoint(("light", "record", "telling"))}
    if not terms and claim.words[0].text == "none" and not claim.has("record"):  # "None were reported."
        terms = {term.stem for term, _ in reading.asked}
    return bool(terms) and any(
        is_negative(clause) and terms <= statement.passage and len(terms & clause.terms) * 2 >= len(terms)
        for _, statement in reading.statements[:_NEAREST]
        for clause in statement.sentence.clauses
    )


def _is_all_that_it_has(claims: list[Claim], reading: Reading) -> bool:
    """ "I only have the start time" declines, where the record does lack something of the question."""
    return (bool(reading.missing) or not reading.required) and not any(claim.kind == "abstention" for claim in claims)


def _speaks_of_passage(claim: Claim, reading: Reading) -> bool:
    """Whether it calls a passage by its title: "the diary never gets into that", of "Bell tower diary:"."""
    titles = {statement.title_word for statement in reading.record.statements[:_MAX_TITLES]} - reading.question.stems
    words = claim.words[:_MAX_TITLES]
    return any(
        article.text in ("the", "this", "that", "my") and noun.stem and noun.stem in titles
        for article, noun in pairwise(words)
    )


def _notes_a_lack(claim: Claim, claims: list[Claim], reading: Reading) -> bool:
    """Whether a denial is of what was asked for, as in "I have the part number, but no purchase order"."""
    question, first = reading.question, claims[0]
    gives_value = any(word.value and not word.value.vague and word.stem not in question.stems for word in claim.words)
    if question.form != "open" or gives_value or _is_denied_on_record(claim, reading):
        return False
    names_record = any("record" in word.tags and word.stem not in question.stems for word in claim.words[2:])
    if (names_record and claim.words[0].text == "no") or _speaks_of_passage(claim, reading):
        return True
    if claim is not first and claim.words[0].text in _TURNS and first.kind == "assertion" and "zero" not in first.cues:
        names_it = claim.has("attribute") or any(
            term.role != "anchor" and term.stem in claim.read.terms for term in question.terms
        )
        return names_it or "aside" in first.cues or claim.words[-1].text in ("it", "there", "one")
    if "nobody" in claim.cues or ("zero" in claim.cues and question.wants in ("count", "amount", "money")):
        return False
    borrowed = {word.stem for word in claim.words if word.kind == "word" and not word.capital} & reading.record.terms
    borrowed -= question.stems
    lacks_it = any(term.stem in claim.read.terms for term in reading.missing)
    if lacks_it and question.wants in ("name", "id", "date", "time", "place") and "zero" not in claim.cues:
        return True  # "Kaiser's vet is not on his booking."
    if claim.has("telling") or "not_held" in claim.cues:
        return len(borrowed) < 2 or lacks_it
    return claim.has("attribute") and not borrowed
