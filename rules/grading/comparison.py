"""Questions that compare the cells of a table: "in which year was revenue highest?"."""

from .case import Case, Verdict, correct
from .facts import Fact


def judge_comparison(case: Case) -> Verdict | None:
    """CORRECT where the answer names the winning column of the row asked about, or the winning row of the column."""
    question = case.question
    if "compare" not in question.cues or not any(
        word.text in ("which", "who", "when", "what") for word in question.tokens[:3]
    ):
        return None
    cells = [fact for fact in case.record.facts if fact.cell and fact.value and fact.value.kind == "number"]
    said = set[str]().union(*[claim.read.terms for claim in case.assertions[:1]]) - question.stems
    rows: dict[int, list[Fact]] = {}
    columns: dict[tuple[int, frozenset[str]], list[Fact]] = {}
    for fact in cells:
        if fact.cell:
            rows.setdefault(fact.statement.order, []).append(fact)
            columns.setdefault((id(fact.statement.passage), fact.cell.column), []).append(fact)
    lines = [(line, False) for line in rows.values()] + [(line, True) for line in columns.values()]
    scored = sorted([(_fit(line, down, case), place) for place, (line, down) in enumerate(lines)], reverse=True)
    if not scored or scored[0][0] <= 0 or (len(scored) > 1 and scored[1][0] == scored[0][0]):
        return None
    line, down = lines[scored[0][1]]
    names = [_name(fact, not down) for fact in line]
    shared = frozenset.intersection(*names)
    named = [fact for fact, name in zip(line, names, strict=True) if not said.isdisjoint(name - shared)]
    if len(line) < 2 or not named or not _wins(named[0], line, case):
        return None
    return correct("table_comparison", case.assertions[0].span, named[0].span)


def _name(fact: Fact, by_column: bool) -> frozenset[str]:
    return frozenset() if fact.cell is None else fact.cell.column if by_column else fact.cell.row


def _fit(line: list[Fact], down: bool, case: Case) -> float:
    name = _name(line[0], down)
    return len(name & case.question.stems) - case.limits.spare_label_word * len(name - case.question.stems)


def _wins(fact: Fact, line: list[Fact], case: Case) -> bool:
    smaller = "smaller" in case.question.cues
    amounts = [each.value.amount for each in line if each.value]
    own = fact.value.amount if fact.value else 0.0
    bounds = [
        value for value in case.question.values if value.kind == "number" and not value.is_year and not value.vague
    ]
    if not bounds:
        return own == (min(amounts) if smaller else max(amounts))
    # The table's figures may be in thousands or millions; the bound is meant at the scale that divides them.
    limits = [bounds[0].amount / scale for scale in (1, 1e3, 1e6)]
    limit = next((limit for limit in limits if min(amounts) <= limit <= max(amounts)), None)
    return limit is not None and (own < limit if smaller else own > limit)
