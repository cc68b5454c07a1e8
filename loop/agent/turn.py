"""What an agent says of its own turn: what it cost, and whether the work is complete."""

import json
import math
import re
from contextlib import suppress
from typing import Any

import msgspec

SIGIL = "LOOP-COMPLETE:"

# The sigil opens a line or a sentence. Mentioned inside one, as in "I will not print …", it is no stop.
_SIGIL = re.compile(rf"(?:^|[.!] )[ \t*_#>`-]{{0,12}}{SIGIL}(.*)", re.MULTILINE)
_JSON = re.compile(r'\s*\[?\s*[{"]')


class Turn(msgspec.Struct, frozen=True):
    """`usd` is None where the agent reported no cost; `complete` is the text after the sigil."""

    usd: float | None
    complete: str | None


def read_turn(output: str, prompt: str) -> Turn:
    """Read plain text, one JSON value, or JSON lines. The last report counts."""
    reports = _objects(output) or [report for line in output.split("\n") for report in _objects(line)]
    costs = [cost for report in reports if (cost := _cost(report)) is not None]
    said = [text for report in reports for key in ("result", "response") if isinstance(text := report.get(key), str)]
    plain = "\n".join(line for line in output.split("\n") if not _JSON.match(line))
    # Some agents echo their prompt, which names the sigil.
    found = _SIGIL.search("\n".join([plain, *said[-1:]]).replace(prompt.strip() or "\0", ""))
    return Turn(costs[-1] if costs else None, found[1].strip(" *_`\r")[:300] if found else None)


def _objects(text: str) -> list[dict[str, Any]]:
    if not text.lstrip().startswith(("{", "[")):
        return []
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]
    return []


def _cost(report: dict[str, Any]) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        cost = float(report.get("total_cost_usd", report.get("cost_usd")))  # pyright: ignore[reportArgumentType]
        return cost if math.isfinite(cost) and cost >= 0 else None
    return None
