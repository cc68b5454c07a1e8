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
_JSON = re.compile(r'^[ \t]*((?:\[\s*)?\{\s*"[^"\n]*"\s*:)', re.MULTILINE)


class Turn(msgspec.Struct, frozen=True):
    """`usd` is None where the agent reported no cost; `complete` is the text after the sigil."""

    usd: float | None
    complete: str | None


def read_turn(output: str, prompt: str) -> Turn:
    """Read plain text with any JSON among it, on one line or several. The last report counts."""
    plain, reports = _parts(output)
    costs = [cost for report in reports if (cost := _cost(report)) is not None]
    results = [report for report in reports if "result" in report] or reports
    said = [text for report in results[-1:] for text in report.values() if isinstance(text, str)]
    # Some agents echo their prompt, which names the sigil.
    found = _SIGIL.search("\n".join([*plain, *said]).replace(prompt.strip() or "\0", ""))
    return Turn(costs[-1] if costs else None, found[1].strip(" *_`\r")[:300] if found else None)


def _parts(output: str) -> tuple[list[str], list[dict[str, Any]]]:
    """The stretches of plain text, and the JSON objects that begin a line, alone or in an array."""
    plain, reports, position = [], [], 0
    for opening in _JSON.finditer(output):
        if opening.start() < position:
            continue
        try:
            value, end = json.JSONDecoder().raw_decode(output, opening.start(1))
        except (ValueError, RecursionError):
            continue
        plain.append(output[position : opening.start()])
        reports += [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]
        position = end
    return [*plain, output[position:]], reports


def _cost(report: dict[str, Any]) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        cost = float(report.get("total_cost_usd", report.get("cost_usd")))  # pyright: ignore[reportArgumentType]
        return cost if math.isfinite(cost) and cost >= 0 else None
    return None
