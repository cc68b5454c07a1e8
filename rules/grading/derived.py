"""Values that follow from the record: sums, differences, counts, and spans of time."""

from collections.abc import Iterator
from datetime import date, timedelta
from itertools import combinations, permutations

from .case import Case
from .facts import Fact, Statement
from .values import Value, rounds_to

_MAX_OPERANDS = 12
_DAY = 86_400.0
_COMMON_YEAR = 2001


def derivation(value: Value, case: Case) -> list[Fact] | None:
    """The facts that `value` can be worked out from, taken from those nearest the question."""
    facts = _operands(case)
    if value.kind == "number":
        return _arithmetic(value, facts, case) or _elapsed(value, facts, case)
    return _shifted(value, facts, case) if value.kind in ("date", "time") else None


def counted(amount: float, case: Case) -> Statement | None:
    """A statement that lists `amount` things, or opens that many like statements."""
    for size, statement in counts(case):
        if size == amount:
            return statement
    return None


def counts(case: Case) -> Iterator[tuple[int, Statement]]:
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
    numbers = [
        (fact.value, [fact]) for fact in facts if fact.value and fact.value.kind == "number" and not fact.value.ordinal
    ]
    numbers += [(given, []) for given in case.question.values[:3] if given.kind == "number"]
    factor = value.unit.factor if value.unit else 1.0

    def in_unit(number: Value) -> float:
        return (
            number.amount * number.unit.factor / factor
            if number.unit and value.dimension == number.dimension
            else number.amount
        )

    def gives(result: float) -> bool:
        return rounds_to(value, result, case.limits, converted=value.dimension == "percent")

    for (one, first), (other, second) in combinations(numbers, 2):
        a, b = in_unit(one), in_unit(other)
        alike = one.dimension == other.dimension or not (one.unit and other.unit)
        results = [a + b, abs(a - b)] if alike and (not value.unit or one.dimension in ("", value.dimension)) else []
        if a and b and 1 not in (a, b):
            results += [a * b, a / b, b / a] if "derive" in case.question.cues else [a * b] if value.amount > 31 else []
            if value.dimension == "percent":
                results += [100 * part / whole for whole in (a, b) for part in (a + b - whole, abs(a - b))] + [
                    100 * a / (a + b or 1),
                    100 * b / (a + b or 1),
                ]
            elif "percent" in (one.dimension, other.dimension):
                whole = a if other.dimension == "percent" else b
                results += [a * b / 100, whole + a * b / 100, whole - a * b / 100]
            if "average" in case.question.cues:
                results.append((a + b) / 2)
        if any(map(gives, results)):
            return first + second
    for word, times in (("halv", 0.5), ("doubl", 2)):
        if word in case.record.terms and (
            held := next((held for number, held in numbers if gives(in_unit(number) * times)), None)
        ):
            return held
    if "derive" not in case.question.cues:
        return None
    for size in (3, 4):
        for group in combinations(numbers[:10], size):
            amounts = [in_unit(number) for number, _ in group]
            total = sum(amounts)
            if len({number.dimension for number, _ in group}) == 1 and (
                gives(total) or gives(2 * max(amounts) - total) or gives(total / size)
            ):
                return [fact for _, held in group for fact in held]
    return _column_total(value, case)


def _column_total(value: Value, case: Case) -> list[Fact] | None:
    groups: dict[object, list[Fact]] = {}
    for fact in case.record.facts:
        if fact.value and fact.value.kind == "number":
            key = fact.cell.column if fact.cell else fact.value.dimension
            groups.setdefault((id(fact.statement.passage), key), []).append(fact)
    for group in groups.values():
        if len(group) > 1 and rounds_to(value, sum([fact.value.amount for fact in group if fact.value]), case.limits):
            return group[:_MAX_OPERANDS]
    return None


def _elapsed(value: Value, facts: list[Fact], case: Case) -> list[Fact] | None:
    if value.dimension not in ("", "duration", "unsure"):
        return None
    moments = [(fact.value.kind, second, fact) for fact in facts if fact.value for second in _seconds(fact.value)]
    for (kind, one, first), (other_kind, other, second) in combinations(moments, 2):
        if kind != other_kind or first is second:
            continue
        gap = abs(one - other)
        spans = (gap, _DAY - gap) if kind == "time" else (gap, gap + _DAY)  # over midnight; counting both ends
        factors = (
            [value.unit.factor] if value.dimension == "duration" and value.unit else [60.0 if kind == "time" else _DAY]
        )
        if any(
            rounds_to(value, span / factor, case.limits, converted=factor > 7 * _DAY)
            for span in spans
            for factor in factors
        ):
            return [first, second]
    return None


def _shifted(value: Value, facts: list[Fact], case: Case) -> list[Fact] | None:
    """A date or a time that lies a stated duration from a stated one."""
    targets = _seconds(value)
    for start, length in permutations(facts, 2):
        if start.value and length.value and start.value.kind == value.kind and length.value.dimension == "duration":
            slack = 2 * _DAY if length.value.base > 27 * _DAY else 0
            for moment in _seconds(start.value, value.days[0][0] if value.days else 0):
                if any(abs(abs(target - moment) - length.value.base) <= slack for target in targets):
                    return [start, length]
    return None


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
