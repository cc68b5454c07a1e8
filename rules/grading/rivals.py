"""Whether another fact has the better claim to be the answer."""

from .case import Case
from .claims import Claim
from .facts import Fact
from .sentences import terms_of
from .supersession import follows

_MAX_RIVALS = 12
_SLACK = 0.3  # a term may sit one scope further from the rival, such as a subject that two clauses share


def could_replace(rival: Fact, fact: Fact, case: Case) -> bool:
    """Whether `rival` is of a type that could fill the same slot as `fact`."""
    value, own, wants = rival.value, fact.value, case.question.wants
    if value is None or own is None or value.vague or value.ordinal != own.ordinal:
        return False
    if value.kind != own.kind:
        return wants == "id" and value.kind == "id"
    if value.kind == "id":
        return value.is_version == own.is_version
    if wants != "id" and (
        (value.is_year and not own.is_year)
        or (rival.numbers and not fact.numbers and rival.numbers not in case.question.stems)
    ):
        return False
    if fact.cell or rival.cell or value.dimension == own.dimension:
        return True
    if not value.unit and not rival.counts and rival.statement is fact.statement and rival.span.start > fact.span.start:
        return True  # "44 mg in January and 37 in February"
    return wants == "count" or case.record.is_essay or (wants != "any" and not own.unit)


def outranks(rival: Fact, fact: Fact, lead: float, case: Case) -> bool:
    """Whether the rival is tied to the question more tightly, by a margin and on nearly every term."""
    reading, limits, question = case.reading, case.limits, case.question
    if (
        "compare" in question.cues
        or question.several
        or (lead <= limits.tie and not _has_all_that_is_asked(rival, fact, case))
    ):
        return False
    gains = [reading.nearness(stems, rival) - reading.nearness(stems, fact) for _, stems in reading.required] or [0.0]
    if rival.cell:
        return _outranks_as_cell(rival, fact, lead, min(gains), case)
    if _has_all_that_is_asked(rival, fact, case):
        return True
    if min(gains) < -_SLACK:
        return False
    labelled = {
        term.role
        for term, stems in reading.required
        if not stems.isdisjoint(rival.label) and stems.isdisjoint(fact.label)
    }
    if case.record.is_essay:
        dated = "anchor" in labelled and rival.statement is fact.statement and bool(question.values)
        return dated or (lead >= 3 * limits.margin and not reading.missing)
    if rival.doubtful and rival.value:
        return False
    if reading.missing or not reading.asked or "how_so" in question.cues:
        # What is asked of the thing is unknown, so only its being another thing's value tells against the answer.
        gaining = [term for (term, _), gain in zip(reading.required, gains, strict=False) if gain >= limits.heading]
        return (
            any(term.role == "anchor" or term.stem in case.terms for term in gaining)
            and not rival.doubtful
            and not follows(fact, rival, case)
        )
    if fact.statement.announces_change and fact.statement.order > rival.statement.order:
        return False
    return lead >= limits.margin or ("head" in labelled and max(gains) >= limits.margin)


def refutes(claim: Claim, own: list[Fact], rivals: list[Fact], case: Case) -> Fact | None:
    """A rival that the answer's own sentence describes, as "four dryers" refutes "it has six dryers"."""
    values = [word for word in claim.words if word.value and not case.in_question(word.value)]
    if case.record.is_essay or len(values) > 1 or len(claim.read.clauses) > 2 or claim.has("negation"):
        return None
    given = {token.stem for fact in own for token in fact.tokens}
    words = [word for word in claim.words[:30] if word.kind == "word" and "light" not in word.tags]
    terms = [
        {stem}
        for stem in dict.fromkeys([word.stem for word in words])
        if stem in case.record.terms and stem not in given
    ]
    nearness = case.reading.nearness
    best = [max([nearness(term, fact) for fact in own[:4]]) for term in terms]
    for rival in rivals[:_MAX_RIVALS]:
        gains = [nearness(term, rival) - near for term, near in zip(terms, best, strict=True)]
        tight = any(
            gain >= _SLACK - 0.01 and nearness(term, rival) >= case.limits.clause
            for term, gain in zip(terms, gains, strict=True)
        )
        if (
            not tight
            or (own[0].value and own[0].value.vague)
            or (rival.doubtful and rival.value)
            or _says_what_it_is(own, case)
        ):
            continue
        if min(gains) >= -_SLACK * (sum(gains) > 0.7) - 0.01 and sum(gains) >= case.limits.margin:
            return None if any(follows(fact, rival, case) for fact in own[:4]) else rival
    return None


def _says_what_it_is(own: list[Fact], case: Case) -> bool:
    """Whether the answer says what its value is in the record's words, and in none of the question's."""
    return case.terms.isdisjoint(case.reading.matched) and not case.own_terms.isdisjoint(
        own[0].statement.sentence.terms
    )


def may_accuse(rival: Fact, fact: Fact, case: Case) -> bool:
    """A reworded question can point at the wrong value, so nearness alone does not convict a careful answer."""
    if (fact.value and fact.value.vague) or (
        rival.doubtful and not fact.doubtful and case.question.wants == "name" and rival.statement is fact.statement
    ):
        return False
    if case.record.is_essay or rival.cell or not case.terms.isdisjoint(case.reading.matched):
        return len(case.own_terms & fact.statement.sentence.terms) < 2 and not (
            fact.statement.order > rival.statement.order and fact.statement.announces_change
        )
    if case.own_terms or len(case.fresh) > 1 or case.reading.missing:
        return False
    if fact.value is None:
        return case.question.wants == "name" and not case.question.is_personal and not rival.doubtful
    return not (rival.statement is fact.statement and fact.statement.announces_change)


def in_like_sentence(fact: Fact, rivals: list[Fact], case: Case) -> Fact | None:
    """Of two sentences that name the same subject, the one with what was asked, where the answer's has none of it."""
    reading, own = case.reading, fact.statement.sentence.terms
    named = {term.stem for term, _ in reading.required if term.role == "anchor"}
    if (
        not named
        or not named <= own
        or fact.cell
        or reading.missing
        or case.record.is_essay
        or fact.statement.announces_change
    ):
        return None
    lacking = {term.stem for term, _ in reading.asked if term.stem not in own}
    if not lacking or case.question.computes:
        return None
    return next((rival for rival in rivals[:_MAX_RIVALS] if named | lacking <= rival.statement.sentence.terms), None)


def in_parallel(own: list[Fact], rivals: list[Fact], case: Case) -> Fact | None:
    """The rival in a list such as "Yara does bins, Piet the bathroom", where the answer's own item is another's."""
    fact, reading = own[0], case.reading
    if case.record.is_essay or case.question.computes or case.question.several or fact.cell or len(own) > 1:
        return None
    asked = [
        stems
        for term, _, stems in reading.found
        if (term.stem in stems and term.role != "light") or term.modifies in fact.label
    ]
    own_words = fact.clause - reading.matched - {term for token in fact.tokens for term in terms_of([token])}
    if not own_words or not own_words.isdisjoint(case.terms) or len(case.fresh) > 1:
        return None
    for rival in rivals[:_MAX_RIVALS]:
        if (
            rival.statement is fact.statement
            and rival.clause != fact.clause
            and not rival.doubtful
            and not rival.replaced
        ):
            gains = [stems.isdisjoint(fact.clause) - stems.isdisjoint(rival.clause) for stems in asked]
            is_list = (
                fact.statement.main_clause.terms.isdisjoint(rival.clause)
                or rival.value is None
                or rival.tokens[0].start > fact.tokens[0].start
            )
            if gains and max(gains) > 0 and min(gains) >= 0 and is_list and not fact.statement.announces_change:
                return rival
    return None


def _outranks_as_cell(rival: Fact, fact: Fact, lead: float, worst_gain: float, case: Case) -> bool:
    if rival.cell is None or fact.cell is None:
        return lead >= 2 * case.limits.margin
    # A row that the question names in full is a fair reading, whatever else matches better.
    named = bool(fact.cell.row) and fact.cell.row <= case.question.stems and not fact.cell.row <= rival.cell.row
    if named and rival.statement is not fact.statement and rival.cell.column == fact.cell.column:
        return False
    return (worst_gain >= 0 and lead > 2 * case.limits.spare_label_word) or lead >= case.limits.margin


def _has_all_that_is_asked(rival: Fact, fact: Fact, case: Case) -> bool:
    """Within one passage about the thing named, the rival's sentence has every asked word and the fact's has none."""
    reading, own, other = case.reading, fact.statement, rival.statement
    if (
        case.record.is_essay
        or not reading.asked
        or reading.specific
        or own.passage is not other.passage
        or rival.cell
        or own.has("change")
    ):
        return False
    if reading.outside(other) or any(term.stem not in stems for term, stems in reading.asked) or own.opens_with_pronoun:
        return False
    names_another = (
        any(name.statement is other and not name.doubtful and name is not rival for _, name in reading.names)
        and rival.value is not None
    )
    return not names_another and all(
        term.stem in other.sentence.terms and term.stem not in own.sentence.terms and term.stem not in own.heading
        for term, _ in reading.asked
    )
