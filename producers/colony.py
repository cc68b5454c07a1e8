"""Read kannaka-grid colony verdicts, and users' own pass/fail rows, as outcomes."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from ..bus.gate_messages import Outcome
from ..rules.errors import BadInput
from .files.cells import as_bool, as_text, as_time, is_blank
from .files.rows import BadRow, read_rows

# Whether a verdict of each tier is a success; None where it says nothing about the build.
TIERS = {
    **dict.fromkeys(("reproduced", "growing", "enduring", "established"), True),
    **dict.fromkeys(("new", "unborn"), False),
    **dict.fromkeys(("preexisting", "unknown", "rejected"), None),
}
_COLUMNS = ("request_id", "model_alias", "tier", "id", "passed", "model", "digest")


def read_outcomes(path: str | Path) -> Iterator[Outcome | BadRow | None]:
    """Each row's outcome, or None for a row that is left out."""
    for row in read_rows(path, _COLUMNS):
        try:
            yield row if isinstance(row, BadRow) else as_outcome(row.named)
        except BadInput as error:
            yield BadRow(row.file, row.line, str(error))


def as_outcome(fields: Mapping[str, Any]) -> Outcome | None:
    """None for a colony's record that is not a settled verdict."""
    if "passed" in fields and "tier" not in fields:
        return _own_outcome(fields)
    if as_text(fields.get("kind"), "kind").lower() not in ("", "verdict"):
        return None
    tier = as_text(fields.get("tier"), "tier").lower()
    if tier not in TIERS:
        raise BadInput(f"`tier` must be one of {', '.join(TIERS)}; an outcome of your own needs `id` and `passed`")
    if (passed := TIERS[tier]) is None:
        return None
    names = {"id": _required(fields, "request_id"), "model": _required(fields, "model_alias")}
    return _checked(names | {"passed": passed, "ts": as_time(fields.get("ts"), "ts")})


def _own_outcome(fields: Mapping[str, Any]) -> Outcome:
    if is_blank(fields["passed"]):
        raise BadInput("`passed` must be true or false")
    names = {name: as_text(fields.get(name), name) for name in ("model", "digest", "wrapper")}
    passed, ts = as_bool(fields["passed"], "passed"), as_time(fields.get("ts"), "ts")
    return _checked(names | {"id": _required(fields, "id"), "passed": passed, "ts": ts})


def _required(fields: Mapping[str, Any], name: str) -> str:
    if not (value := as_text(fields.get(name), name)):
        raise BadInput(f"`{name}` is missing")
    return value


def _checked(fields: dict[str, Any]) -> Outcome:
    try:
        return msgspec.convert(fields, Outcome)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadInput(str(error)) from None
