"""Whether a later statement replaces an earlier value."""

from .case import Case
from .facts import Fact

_MAX_RIVALS = 12


def updates(newer: Fact, older: Fact, case: Case) -> bool:
    """Whether `newer` is announced as a change to the thing that `older` describes."""
    if newer.replaced or newer.cell or not _same_type(newer, older):
        return False
    new, old = newer.statement, older.statement
    if new is old:
        return older.replaced
    if case.record.is_essay or new.order < old.order or not new.announces_change:
        return False
    reading = case.reading
    anchors = [stems for term, stems in reading.required if term.role == "anchor"]
    if anchors and any(not stems.isdisjoint(new.line) for stems in anchors):
        return True
    if not old.subject.isdisjoint(new.line) and new.passage is not old.passage:
        return True
    asked = any(not stems.isdisjoint(new.line) for _, stems in reading.required)
    return asked and (new.passage is old.passage or not anchors or not new.subject)


def successor(fact: Fact, rivals: list[Fact], case: Case) -> tuple[Fact, bool] | None:
    """The fact that replaces this one, and whether the record leaves no doubt of it."""
    reading = case.reading
    for newer in rivals[:_MAX_RIVALS]:
        if not updates(newer, fact, case):
            continue
        if newer.statement is fact.statement:
            return newer, True
        asked = [stems for term, stems in reading.required if term.role != "anchor"]
        shared = (fact.clause & newer.statement.line) - reading.matched
        on_topic = any(not stems.isdisjoint(newer.statement.line) for stems in asked)
        if (
            fact.value is not None
            and fact.value.kind == "number"
            and not fact.value.unit
            and not (on_topic or fact.label & newer.label)
        ):
            continue
        named = all(
            not stems.isdisjoint(newer.statement.passage) for term, stems in reading.required if term.role == "anchor"
        )
        return newer, named and (
            on_topic or bool(shared)
        ) and not fact.statement.announces_change and fact.value is not None
    return None


def _same_type(one: Fact, other: Fact) -> bool:
    if one.value is None or other.value is None:
        return one.value is other.value and not one.doubtful
    return (
        one.value.kind == other.value.kind
        and one.value.dimension == other.value.dimension
        and one.numbers == other.numbers
    )
