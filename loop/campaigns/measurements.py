"""The files that an evaluator reads. A row belongs to its `input`; any id, nonce or label beside it is ignored."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...producers.files.cells import as_number
from ...producers.files.rows import BadRow, read_rows
from ...rules.errors import BadInput
from ...rules.record import check_nesting
from ..agent.values import comparable

ARMS = ("baseline", "candidate")
MAX_FILE_BYTES = 2**30
# Squares of larger values overflow.
MAX_VALUE = 1e100

_SUMMARIES = ("total", "totals", "grand total", "subtotal", "average")

Arms = dict[str, dict[str, list[float]]]


def read_arms(path: Path) -> Arms:
    """Values by arm and input, from rows of `input`, `arm` and `value`, or of `input`, `baseline` and `candidate`."""
    arms: Arms = {arm: defaultdict(list) for arm in ARMS}

    def take(key: str, row: dict[str, Any]) -> None:
        values = {str(row["arm"]).strip().lower(): row.get("value")} if "arm" in row else row
        if key.casefold().rstrip(":") in _SUMMARIES:
            raise BadInput(f"`{key}` looks like a sum of the other rows, not an input; remove the row or rename it")
        if not (named := [arm for arm in ARMS if arm in values]):
            raise BadInput("the row needs `baseline` or `candidate`: as a field, or as its `arm` beside a `value`")
        for arm in named:
            value = values[arm]
            number = float(value) if isinstance(value, bool) else as_number(value, "value" if "arm" in row else arm)
            # Leaving a failed measurement out would favour the arm that failed.
            if number is None:
                raise BadInput(f"the {arm} has no value")
            if abs(number) > MAX_VALUE:
                raise BadInput(f"the {arm}'s value is beyond the limit of {MAX_VALUE:g}")
            arms[arm][key].append(number)

    _read(path, ("arm", "value", *ARMS), take)
    return {arm: dict(values) for arm, values in arms.items()}


def read_column(path: Path, column: str) -> dict[str, set[str]]:
    """The different values that each input has under `column`."""
    found: dict[str, set[str]] = defaultdict(set)

    def take(key: str, row: dict[str, Any]) -> None:
        if column not in row:
            raise BadInput(f"the row has no `{column}`")
        found[key].add(comparable(row[column]))

    _read(path, (column,), take)
    return dict(found)


def _read(path: Path, columns: tuple[str, ...], take: Callable[[str, dict[str, Any]], None]) -> None:
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise BadInput(f"{path} must be a file, of at most {MAX_FILE_BYTES // 2**30} GiB")
    count = 0
    for found in read_rows(path, {"input", *columns}):
        if isinstance(found, BadRow):
            raise BadInput(str(found))
        try:
            check_nesting(row := found.named)
            if row.get("input") in (None, ""):
                raise BadInput("the row has no `input`; rows are matched by what was put in, never by a label")
            take(comparable(row["input"]), row)
        except BadInput as error:
            raise BadInput(f"{found.where}: {error}") from None
        count += 1
    if not count:
        raise BadInput(f"{path} has no rows")
