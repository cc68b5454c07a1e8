"""The rows, and their split: A is shown to the agent, B decides, and C is only recorded."""

import hashlib
import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from ...producers.files.cells import as_bool
from ...producers.files.rows import BadRow, read_rows
from ...producers.files.rows import Row as FileRow
from ...producers.files.source import fold
from ...rules.errors import BadInput
from ...rules.record import check_nesting, passages
from .values import comparable

Row = dict[str, Any]

SHARE_OF_A = 0.7
MAX_DATA_BYTES = 512 * 2**20

_STRAY_RATIO = 5
_OUR_KEYS = ("id", "expected", "question", "context", "answerable")
# These say where a row came from. Two rows that differ only in them are one input.
_BOOKKEEPING = ("id", "ts", "timestamp", "created_at", "annotator", "citizen", "model", "digest")


class Splits(msgspec.Struct, frozen=True):
    """`gold_in_pool` counts gold rows left out of C, since an input that is in the pool is not held out."""

    a: list[Row]
    b: list[Row]
    c: list[Row]
    gold_in_pool: int


def read_data(path: Path, needs: Iterable[str] = ()) -> dict[str, Row]:
    """A file's rows by where they stand. Each has an `id` of its own, and the keys in `needs`.

    One bad row refuses the file: leaving it out would change the ruler unseen.
    """
    if path.stat().st_size > MAX_DATA_BYTES:
        raise BadInput(f"{path} is larger than the limit of {MAX_DATA_BYTES // 2**20} MiB")
    rows: dict[str, Row] = {}
    first_line: dict[str, int] = {}
    for found in read_rows(path, _OUR_KEYS):
        if isinstance(found, BadRow):
            raise BadInput(str(found))
        try:
            row = _checked(found, needs)
        except BadInput as error:
            raise BadInput(f"{found.where}: {error}") from None
        if (key := str(row["id"])) in first_line:
            raise BadInput(f"{found.where}: the row has the same `id` as the one on line {first_line[key]}")
        first_line[key] = found.line
        rows[f"{found.where} (id {key})"] = row
    if not rows:
        raise BadInput(f"{path} has no rows")
    if "expected" in needs:
        _refuse_stray_spellings(rows)
    return rows


def _refuse_stray_spellings(rows: dict[str, Row]) -> None:
    """One `Billing.` among many `billing` would be a class that no answer can match."""
    labels = {where: comparable(row["expected"]) for where, row in rows.items()}
    counts = Counter(labels.values())
    plain = {label: str(_folded(label)).removesuffix(".") for label in counts}
    usual = {plain[label]: label for label, _ in reversed(counts.most_common())}
    for where, label in labels.items():
        if counts[other := usual[plain[label]]] >= _STRAY_RATIO * counts[label]:
            raise BadInput(f"{where}: `expected` is another spelling of a label that {counts[other]} rows have; fix it")


def _checked(found: FileRow, needs: Iterable[str]) -> Row:
    # A label under another spelling, such as `Expected`, must not pass for an input and reach the scored code.
    row = {fold(key) if fold(key) in _OUR_KEYS else key: value for key, value in found.fields.items()}
    check_nesting(row)
    if missing := [key for key in ("id", *needs) if key not in row]:
        raise BadInput(f"the row has no `{missing[0]}`")
    if not isinstance(row["id"], str | int) or row["id"] == "":
        raise BadInput("`id` must be an integer, or a string that is not empty")
    if "context" in needs:
        if not isinstance(row["context"], str | list | dict):
            raise BadInput("`context` must be a string or a list")
        passages(row["context"])
        if "answerable" in row:
            row["answerable"] = as_bool(row["answerable"], "answerable")
    return row


def inputs(row: Row, labels: Iterable[str]) -> Row:
    """A row as the scored code gets it."""
    return {key: value for key, value in row.items() if key not in labels}


def split(pool: Iterable[Row], gold: Iterable[Row], seed: int, labels: tuple[str, ...] = ("expected",)) -> Splits:
    """Shuffle the pool 70/30 into A and B, keeping rows with one input together.

    The order is that of seeded hashes, so it depends on neither Python's version nor the order of the file.
    """
    groups, gold_groups = _by_input(pool, seed, labels), _by_input(gold, seed, labels)
    if len(groups) < 2:
        raise BadInput("the pool needs at least two different inputs, one for A and one for B")
    wanted = SHARE_OF_A * sum(map(len, groups.values()))
    first, *middle, last = groups.values()
    a, b = list(first), list(last)
    for rows in middle:
        (a if len(a) + len(rows) / 2 <= wanted else b).extend(rows)
    c = [row for key, rows in gold_groups.items() if key not in groups for row in rows]
    return Splits(a, b, c, sum(map(len, gold_groups.values())) - len(c))


def _by_input(rows: Iterable[Row], seed: int, labels: tuple[str, ...]) -> dict[bytes, list[Row]]:
    groups: defaultdict[bytes, list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: str(row["id"])):
        # A row with nothing else names its input by its id.
        content = _folded(inputs(row, (*_BOOKKEEPING, *labels))) or str(row["id"])
        groups[hashlib.sha256(json.dumps([seed, content], sort_keys=True).encode()).digest()].append(row)
    return dict(sorted(groups.items()))


def _folded(value: object) -> object:
    """An input without what leaves it the same input: letter case, spacing, and the ids of its passages."""
    if isinstance(value, str):
        return " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    if isinstance(value, list):
        return [_folded(item) for item in value]
    if isinstance(value, dict):
        return {key: _folded(item) for key, item in value.items() if key != "id" or "text" not in value}
    return value
