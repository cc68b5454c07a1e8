"""Values that follow from the record: sums, differences, counts, and spans of time."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import chain, combinations, permutations, product
from typing import NamedTuple

from msgspec.structs import replace

from .case import Case
from .facts import Fact
from .sentences import words_of
from .statements import Statement
from .values import Value, rounds_to, same

_MAX_OPERANDS = 12
_MAX_WORKING = 6
_MAX_FACTS = 40
_DAY = 86_400.0
_COMMON_YEAR = 2001


class Operand(NamedTuple):
    value: Value
    facts: list[Fact]  # none for a figure that the question gives


Results = Iterator[tuple[float, Sequence[Operand]]]


def derivation(value: Value, case: Case) -> list[Fact] | None:
    """The facts that `value` can be worked out from, taken from those nearest the question."""
    if value.kind == "number" and not value.amount:
        return None
    facts = _operands(case)
    if value.kind == "number":
        return _arithmetic(value, facts, case) or _elapsed(value, facts, case) or _from_working(value, facts, case)
    return _shifted(value, facts, case) if value.kind in ("date", "time") else None


def may_follow(value: Value, case: Case) -> bool:
    """Whether some looser reckoning gives the value. That proves nothing, but it is no sure invention."""
    if case.abstentions or case.record.is_essay or not _is_quantity(value) or case.echoes_missing:
        return False
    if case.question.wants == "count" and not value.unit and value.amount >= 3:
        sizes = [statement.list_size for statement in case.record.statements[:_MAX_FACTS]]
        if ":" in case.answer[:12] or value.amount in sizes or value.amount + 1 in sizes:
            return True
    figures = [
        (fact.value.amount, fact.statement)
        for fact in case.record.facts[:_MAX_FACTS]
        if fact.value and _is_quantity(fact.value)
    ]
    return any(
        result == value.amount and result.is_integer()
        for (a, one), (b, other) in permutations(figures, 2)
        if one is other and a > b > 1
        for result in (a - b, a / b)
    )


def counted(value: Value, case: Case) -> Statement | None:
    """A statement that lists that many things, or opens that many like statements."""
    if value.kind != "number" or value.unit or not 1 < value.amount <= case.limits.largest_count:
        return None
    return next((statement for size, statement in _counts(case) if size == value.amount), None)


def _counts(case: Case) -> Iterator[tuple[int, Statement]]:
    """Each way of counting what the question speaks of: the items of a list, or the entries that name it."""
    nearest = [statement for _, statement in case.reading.statements[:6]]
    for statement in nearest:
        if statement.list_size > 1:
            yield statement.list_size, statement
    every = case.record.statements
    for _, _, stems in case.reading.found[:8]:
        naming = [statement for statement in every if not stems.isdisjoint(statement.sentence.terms)]
        if len(naming) > 1:
            yield len(naming), naming[0]
            yield len({id(statement.passage) for statement in naming}), naming[0]
    for statement in nearest[:1]:
        items = [other for other in every if other.passage is statement.passage and _is_item(other)]
        if items:
            yield len({id(item.line) for item in items}), items[0]


def _is_item(statement: Statement) -> bool:
    return bool(statement.cells) or statement.sentence.tokens[0].text in ("-", "*", "•")


def _operands(case: Case) -> list[Fact]:
    facts = [fact for fact in case.record.facts if fact.value and fact.value.kind != "id" and not fact.numbers]
    if len(facts) <= _MAX_OPERANDS:
        return facts
    said = {said.value.key for said in case.said}
    ranked = [fact for _, fact in case.reading.ranked(facts)]
    return sorted(ranked, key=lambda fact: fact.tokens[0].value.key not in said)[:_MAX_OPERANDS]  # type: ignore[union-attr]


def _arithmetic(value: Value, facts: list[Fact], case: Case) -> list[Fact] | None:
    operands = [Operand(fact.value, [fact]) for fact in facts if fact.value and _is_quantity(fact.value)]
    operands += [Operand(given, []) for given in case.question.values[:3] if _is_quantity(given)]
    for result, used in chain(
        _of_one(operands, value, case), _of_two(operands, value, case), _of_several(operands, value, case)
    ):
        if rounds_to(value, result, case.limits, converted=value.dimension == "percent"):
            return [fact for operand in used for fact in operand.facts] or None
    return None


def _from_working(value: Value, facts: list[Fact], case: Case) -> list[Fact] | None:
    """A result of the answer's other figures, as in "£30: ten singles are £380, and the block is £350"."""
    others = [said.value for said in case.said[:_MAX_WORKING] if said.value is not value and _is_quantity(said.value)]
    shown = [
        Operand(other, used)
        for other in others
        if (
            used := [fact for fact in facts if fact.value and same(other, fact.value, case.limits)][:1]
            or _arithmetic(other, facts, case)
        )
    ]
    if shown:  # "Three more nights at £26" needs no source for its three.
        small = [other for other in others if other.spelled and 1 < other.amount <= case.limits.largest_count]
        shown += [Operand(other, shown[0].facts) for other in small if all(other is not each.value for each in shown)]
    near = [Operand(fact.value, [fact]) for fact in facts if fact.value and _is_quantity(fact.value)]
    for result, used in _of_working(shown, near, value):
        if rounds_to(value, result, case.limits, converted=result % 1 > 0 and result > 10):
            return [fact for operand in used for fact in operand.facts]
    return None


def _of_working(shown: list[Operand], near: list[Operand], value: Value) -> Results:
    amounts = [_in_unit(operand.value, value) for operand in shown]
    for amount, operand in zip(amounts, shown, strict=True):
        if amount != operand.value.amount:
            yield amount, [operand]
    for (a, one), (b, other) in permutations(zip(amounts, shown, strict=True), 2):
        if b and value.amount not in (a, b):
            yield from [(result, (one, other)) for result in (a + b, a - b, a * b, a / b, 100 * a / b)]
    for (a, one), other in product(zip(amounts, shown, strict=True), near):
        b = _in_unit(other.value, value)
        if b and value.amount not in (a, b) and one.facts[0].statement.passage is other.facts[0].statement.passage:
            yield abs(a - b), (one, other)
            yield from [(100 * a / b, (one, other))] if value.dimension == "percent" else []
    for (a, b, c), used in zip(permutations(amounts[:4], 3), permutations(shown[:4], 3), strict=True):
        yield from [(a * b + c, used), (a * b * c, used)]
    if len(shown) > 2:  # The last figure often carries the unit for all.
        yield sum(amounts), shown
        yield sum([operand.value.amount for operand in shown]) * amounts[-1] / (shown[-1].value.amount or 1), shown


def _elapsed(value: Value, facts: list[Fact], case: Case) -> list[Fact] | None:
    if value.dimension not in ("", "duration", "unsure"):
        return None
    moments = [(fact.value.kind, second, fact) for fact in facts if fact.value for second in _seconds(fact.value)]
    for (kind, one, first), (other_kind, other, second) in combinations(moments, 2):
        if kind != other_kind or first is second:
            continue
        gap = abs(one - other)
        spans = (gap, gap + _DAY, _DAY - gap)  # over midnight, or counting both ends
        factor = value.unit.factor if value.dimension == "duration" and value.unit else 60 if kind == "time" else _DAY
        if kind == "time" and factor == 1:  # 02:48 as minutes and seconds
            spans = (gap, gap / 60)
        if any(rounds_to(value, span / factor, case.limits, converted=factor > 7 * _DAY) for span in spans):
            return [first, second]
    return None


def _shifted(value: Value, facts: list[Fact], case: Case) -> list[Fact] | None:
    """A date or a time that lies a stated duration from a stated one."""
    is_month = value.kind == "date" and not value.days[0][2]
    targets = _seconds(replace(value, days=((*value.days[0][:2], 15),)) if is_month else value)
    for start in facts if value.kind == "date" and _tells_of_next_day(case) else ():
        if start.value and any(abs(target - moment) == _DAY for moment in _seconds(start.value) for target in targets):
            return [start]
    for start, length in permutations(facts, 2):
        if start.value and length.value and start.value.kind == value.kind and length.value.dimension == "duration":
            slack = (16 if is_month else 2) * _DAY if length.value.base > 27 * _DAY else 0
            for moment in _seconds(start.value, value.days[0][0] if value.days else 0):
                if any(abs(abs(target - moment) - length.value.base) <= slack for target in targets):
                    return [start, length]
    return None


def _tells_of_next_day(case: Case) -> bool:
    nearest = [words_of(each.sentence.tokens) for _, each in case.reading.statements[:2]]
    return any("day_apart" in case.book.phrases.find(words) for words in nearest)


def _seconds(value: Value, default_year: int = 0) -> list[float]:
    if value.kind == "time":
        return [minute * 60 for minute in value.amounts]
    if value.kind == "weekday":
        return []
    return [day.toordinal() * _DAY for day in calendar_days(value, default_year or _COMMON_YEAR)]


def calendar_days(value: Value, default_year: int) -> list[date]:
    return [
        date(year or default_year, month, 1) + timedelta(day - 1)
        for year, month, day in value.days
        if day and 0 < (year or default_year) < 9999
    ]


def _is_quantity(value: Value) -> bool:
    return value.kind == "number" and not value.ordinal


def _in_unit(number: Value, like: Value) -> float:
    if number.unit and like.unit and number.dimension == like.dimension:
        return number.amount * number.unit.factor / like.unit.factor
    return number.amount


def _of_one(operands: list[Operand], value: Value, case: Case) -> Results:
    """A rate over another period, or a figure that the record says is halved or doubled."""
    periods = [
        unit.factor
        for word in case.question.tokens
        if (unit := case.book.units.get(word.text)) and unit.dimension == "duration"
    ]
    periods += [given.base for given in case.question.values[:3] if given.dimension == "duration"]
    for operand in operands:
        amount, per = _in_unit(operand.value, value), operand.value.per
        if per and per.dimension == "duration":
            yield from [
                (amount * (round(period / per.factor) or period / per.factor), [operand]) for period in periods[:3]
            ]
        yield from [
            (amount * times, [operand]) for times in (0.5, 2) if not case.record.terms.isdisjoint(("halv", "doubl"))
        ]
        if "both" in case.question.cues:
            yield amount * 2, [operand]


def _of_two(operands: list[Operand], value: Value, case: Case) -> Results:
    asked = "derive" in case.question.cues
    for one, other in combinations(operands, 2):
        a, b = _in_unit(one.value, value), _in_unit(other.value, value)
        dimensions = {one.value.dimension, other.value.dimension}
        results: list[float] = []
        may_add_unit = case.question.computes and value.dimension != "duration"
        alike = dimensions <= {"", value.dimension} and (value.dimension in dimensions or may_add_unit)
        if (alike or (len(dimensions) == 1 and not value.unit)) and not _is_so_many_each(one, other):
            results += [a + b, abs(a - b), *([(a + b) / 2] if "average" in case.question.cues else [])]
        if a and b and 1 not in (a, b):
            keeps_unit = (
                not value.unit
                or (value.dimension in dimensions and len(dimensions) > 1)
                or (dimensions == {""} and may_add_unit)
            )
            if keeps_unit and (asked or ((value.amount > 31 or not other.facts) and value.dimension in dimensions)):
                results += [a * b, a / b, b / a] if asked else [a * b]
            if value.dimension == "percent" and len(dimensions) == 1 and (asked or _stand_together(one, other)):
                results += [100 * part / whole for whole in (a, b, a + b) for part in (a, b, abs(a - b)) if whole]
            elif "percent" in dimensions and value.dimension != "percent":
                whole = a if other.value.dimension == "percent" else b
                results += [a * b / 100, whole + a * b / 100, whole - a * b / 100]
        yield from [(result, (one, other)) for result in results]


def _of_several(operands: list[Operand], value: Value, case: Case) -> Results:
    """The sum of a sentence's or a column's figures; and, where a total is asked for, of any three or four."""
    groups: dict[object, list[Operand]] = {}
    for fact in case.record.facts:
        if fact.value and _is_quantity(fact.value) and not fact.numbers:
            place = (id(fact.statement.passage), fact.cell.column) if fact.cell else fact.statement.order
            operand, dimension = Operand(fact.value, [fact]), fact.value.dimension
            groups.setdefault((place, dimension), []).append(operand)
            if not dimension and (first := groups.get((place, value.dimension))) and value.dimension:
                first.append(operand)  # A list gives its unit once.
    for group in [group for group in groups.values() if len(group) > 1 and not _is_so_many_each(*group[:2])]:
        total = sum([_in_unit(operand.value, value) for operand in group])
        yield total, group[:_MAX_OPERANDS]
        if "derive" in case.question.cues and len(value.key.strip("0")) > 2:
            others = [each for each in operands if each.value.dimension == group[0].value.dimension]
            yield from [(abs(total - _in_unit(each.value, value)), [*group[:_MAX_OPERANDS], each]) for each in others]
    if "derive" in case.question.cues:
        # "The two bays" is no third figure to add.
        operands = [each for each in operands if each.facts or not each.value.spelled][:10]
        for some in chain(combinations(operands, 3), combinations(operands, 4)):
            if len({operand.value.dimension for operand in some}) == 1:
                amounts = [_in_unit(operand.value, value) for operand in some]
                total = sum(amounts)
                yield from [(total, some), (2 * max(amounts) - total, some)]
                if "average" in case.question.cues:
                    yield total / len(some), some


def _is_so_many_each(one: Operand, other: Operand) -> bool:
    """As in "6 pallets with 20 boxes on each", where a sum means nothing."""
    facts = [*one.facts, *other.facts]
    if len(facts) < 2 or facts[0].statement is not facts[1].statement or facts[0].counts == facts[1].counts:
        return False
    return any(token.text == "each" for token in facts[0].statement.sentence.tokens)


def _stand_together(one: Operand, other: Operand) -> bool:
    """As in "4 out of 10"."""
    return bool(one.facts and other.facts) and one.facts[0].clause == other.facts[0].clause and not one.value.unit
