"""Whether a later statement replaces an earlier value."""

from .case import Case, Verdict, fabricated
from .claims import span_of
from .facts import SIGNS_OF_CHANGE, Fact
from .question import Term
from .statements import Statement

_MAX_RIVALS = 12
_MAX_RATIO = 20  # a figure is seldom revised by more


def follows(newer: Fact, older: Fact, case: Case) -> bool:
    """Whether `newer` is a later value of the same type for what may be the same thing."""
    new, old, reading = newer.statement, older.statement, case.reading
    if new.order <= old.order or newer.replaced or newer.cell or newer.doubtful or not _same_type(newer, older):
        return False
    if case.record.is_essay and (
        new.passage is old.passage or older.cell or len(new.passage) > case.limits.long_passage
    ):
        return False
    if newer.value and newer.value.kind == "id" and newer.value.key in old.sentence.terms:
        return False
    if newer.counts and any(
        term.role == "head" and term.stem in older.label - newer.clause for term, _ in reading.asked
    ):
        return False
    on_topic = any(not stems.isdisjoint(new.line) for _, stems in reading.required)
    if new.passage is old.passage:
        verbs = [
            stems for term, stems in reading.asked if term.role == "verb" and not stems.isdisjoint(old.sentence.terms)
        ]
        other_event = (
            new.line is old.line
            and bool(verbs)
            and "change" not in new.sentence.clauses[0].tokens[0].tags
            and not new.has("moves")
        )
        return new.has("change") and not old.has("change") and (on_topic or new.line is old.line) and not other_event
    anchors = [stems for term, stems in reading.required if term.role == "anchor"]
    if any(not stems.isdisjoint(new.passage) and not stems.isdisjoint(old.passage) for stems in anchors):
        return True
    about_another = bool(new.subject - old.passage) and bool(old.subject - new.passage)
    if not old.subject.isdisjoint(new.passage):
        return new.has("change") or not about_another
    return on_topic and not (about_another and anchors)


def updates(newer: Fact, older: Fact, case: Case) -> bool:
    """Whether `newer` is announced as a change to the thing that `older` describes."""
    if newer.statement is older.statement:
        return older.replaced and not newer.replaced and _same_type(newer, older)
    return (newer.statement.announces_change or "latest" in case.question.cues) and follows(newer, older, case)


def successor(fact: Fact, rivals: list[Fact], case: Case) -> tuple[Fact, bool] | None:
    """The fact that may replace this one, and whether the record leaves no doubt of it."""
    reading = case.reading
    if fact.replaced and (newer := next((rival for rival in rivals if updates(rival, fact, case)), None)):
        return newer, True
    for newer in rivals[:_MAX_RIVALS]:
        if not updates(newer, fact, case):
            continue
        new = newer.statement
        scope = new.sentence.terms if new.line is fact.statement.line else new.line
        on_topic = any(not stems.isdisjoint(scope) for _, stems in reading.asked) or not fact.label.isdisjoint(
            newer.label
        )
        is_moment = fact.value is not None and fact.value.kind in ("date", "time", "weekday")
        if reading.asked and not on_topic and not is_moment:
            continue
        anchors = [stems for term, stems in reading.required if term.role == "anchor" and not _is_moment(term)]
        named = all(not stems.isdisjoint(new.passage) for stems in anchors)
        plain = (
            (new.has("change") or ("latest" in case.question.cues and on_topic and bool(anchors)))
            and not fact.statement.has("change")
            and not case.question.several
        )
        return newer, named and plain and (
            on_topic or not reading.asked or bool((fact.clause & new.line) - reading.matched)
        )
    return None


def _same_type(one: Fact, other: Fact) -> bool:
    if one.value is None or other.value is None:
        return one.value is other.value and not one.doubtful
    if one.counts and other.counts and one.counts != other.counts:
        return False
    if one.value.kind == other.value.kind == "number" and one.value.dimension == other.value.dimension:
        small, large = sorted((abs(one.value.base), abs(other.value.base)))
        if large > _MAX_RATIO * small > 0:
            return False
    if one.value.kind == other.value.kind == "id":
        return abs(len(one.value.key) - len(other.value.key)) <= 1
    numbered_alike = one.numbers == other.numbers or (other.cell is not None and one.numbers in other.cell.column)
    return numbered_alike and (one.value.kind, one.value.dimension) == (other.value.kind, other.value.dimension)


def restates(newer: Fact, older: Fact, case: Case) -> bool:
    """Whether a later passage gives the thing asked about another value of the type, with no word of change."""
    reading, new = case.reading, newer.statement
    if newer.value is None or older.value is None or new.order <= older.statement.order or new.is_general:
        return False
    if new.passage is not older.statement.passage and older.value.terms[0] in new.passage and _same_type(newer, older):
        return not case.record.is_essay  # It is brought up again, beside another.
    if _is_set_to(newer) and _same_type(newer, older) and not case.record.is_essay:
        takes_up = (
            "fronting" not in new.main_clause.tokens[0].tags
            and new.main_clause.tokens[0].stem in older.statement.heading
        )
        return new.line is older.statement.line or takes_up or not reading.matched.isdisjoint(new.passage)
    if new.passage is older.statement.passage or not follows(newer, older, case):
        return False
    named = any(term.role == "anchor" and not stems.isdisjoint(new.line) for term, stems in reading.required)
    return named and all(not stems.isdisjoint(new.passage) for _, stems in reading.asked)


def gives_old_value(case: Case) -> Verdict | None:
    """A value that the record goes on to replace, given without the new one."""
    if case.record.is_essay or "past" in case.question.cues or not case.fresh:
        return None
    said = [each for each in case.fresh[:_MAX_RIVALS] if not each.value.vague]
    if not any(not each.sentence.tags.isdisjoint((*SIGNS_OF_CHANGE, "shift")) for each in case.record.statements):
        return None
    given = [
        (each, fact)
        for fact in case.record.facts
        for each in said
        if fact.value and fact.value.terms[0] == each.value.terms[0]
    ]
    last = {id(each): max([fact.statement.order for own, fact in given if own is each], default=0) for each in said}
    for each, fact in given:
        if not fact.replaced or fact.statement.order < last[id(each)]:
            continue
        newer = [
            other for other in case.record.facts if other.statement is fact.statement and updates(other, fact, case)
        ]
        if newer and not any(other is kept for other in newer for _, kept in given):
            return fabricated("superseded", span_of(each.token), newer[0].span)
    return None


def _is_moment(term: Term) -> bool:
    """A date or a time in the question may be the very thing that changed."""
    return term.token.value is not None and term.token.value.kind not in ("id", "number")


def _is_set_to(fact: Fact) -> bool:
    """As in "cut it to 3,500", and not "9 to 5"."""
    tokens = fact.statement.sentence.tokens
    return any(
        link.text == "to" and token is fact.tokens[0] and not before.value
        for before, link, token in zip(tokens, tokens[1:], tokens[2:], strict=False)
    )


def is_overtaken(statement: Statement, case: Case) -> bool:
    """Whether something later returns to the same subject, so that the statement may no longer hold."""
    reading = case.reading
    about = statement.subject & reading.matched
    for _, later in reading.statements[:8]:
        if later.order <= statement.order:
            continue
        asked = later.sentence.terms & reading.matched
        if later.passage is statement.passage:
            if later.announces_change and (asked or later.line is not statement.line or later.has("moves")):
                return True
        elif (
            later.announces_change
            or "still" in case.question.cues
            or not about.isdisjoint(asked)
            or (asked and len(later.sentence.terms & statement.sentence.terms) > 1 and not later.is_general)
        ):
            return True
    return False
