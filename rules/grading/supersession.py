"""Whether a later statement replaces an earlier value."""

from .case import Case
from .facts import Fact

_MAX_RIVALS = 12


def updates(newer: Fact, older: Fact, case: Case) -> bool:
    """Whether `newer` is announced as a change to the thing that `older` describes."""
    if newer.statement is older.statement:
        return older.replaced and not newer.replaced and _same_type(newer, older)
    return newer.statement.announces_change and follows(newer, older, case)


def successor(fact: Fact, rivals: list[Fact], case: Case) -> tuple[Fact, bool] | None:
    """The fact that replaces this one, and whether the record leaves no doubt of it."""
    reading = case.reading
    if fact.replaced and (newer := next((rival for rival in rivals if updates(rival, fact, case)), None)):
        return newer, True
    asked = [stems for term, stems in reading.required if term.role != "anchor"]
    for newer in rivals[:_MAX_RIVALS]:
        if not updates(newer, fact, case):
            continue
        new = newer.statement
        on_topic = any(not stems.isdisjoint(new.sentence.terms) for stems in asked) or not fact.label.isdisjoint(
            newer.label
        )
        if not on_topic and asked and (fact.value is None or (fact.value.kind == "number" and not fact.value.unit)):
            continue
        named = all(
            not stems.isdisjoint(new.passage)
            for term, stems in reading.required
            if term.role == "anchor" and not term.token.value
        )
        shared = bool((fact.clause & new.line) - reading.matched)
        plain = new.has("change") and not fact.statement.has("change") and not case.question.several
        return newer, named and plain and (on_topic or ((shared or not asked) and fact.value is not None))
    return None


def _same_type(one: Fact, other: Fact) -> bool:
    if one.value is None or other.value is None:
        return one.value is other.value and not one.doubtful
    return (
        one.value.kind == other.value.kind
        and one.value.dimension == other.value.dimension
        and one.numbers == other.numbers
    )


def follows(newer: Fact, older: Fact, case: Case) -> bool:
    """Whether `newer` is a later value of the same type for what may be the same thing."""
    new, old, reading = newer.statement, older.statement, case.reading
    if newer.replaced or newer.cell or newer.doubtful or not _same_type(newer, older):
        return False
    if (
        len(new.passage) > 2 * case.limits.long_passage
        or (case.record.is_essay and (new.passage is old.passage or older.cell))
        or new.order <= old.order
    ):
        return False
    if newer.counts != older.counts and newer.counts and older.counts:
        return False
    anchors = [stems for term, stems in reading.required if term.role == "anchor"]
    asked = any(not stems.isdisjoint(new.line) for _, stems in reading.required)
    if new.passage is old.passage:
        return asked or (new.line is old.line and new.announces_change and not old.announces_change)
    if any(not stems.isdisjoint(new.passage) for stems in anchors) or not old.subject.isdisjoint(new.passage):
        return True
    return asked and (not anchors or not new.subject or new.announces_change)
