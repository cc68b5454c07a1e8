"""JSON Lines, and JSON arrays of any length, split into rows."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

import msgspec

from ...rules.errors import BadInput
from ...rules.record import MAX_NESTING, MAX_ROW_BYTES, check_nesting
from .source import NOT_UTF8, TOO_LONG, Fault, Lines, RawRow, is_utf8

_TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"
_BLOCK_CHARS = 2**16
_BETWEEN_ROWS = re.compile(r"(?>(?:[\s,]++|```\w*)*)")
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")
_decode = msgspec.json.Decoder().decode


def is_filler(line: str) -> bool:
    """A blank line, a comment or a code fence."""
    start = line.lstrip()
    return not start or start.startswith(("#", "//", "```"))


def json_lines(lines: Lines) -> Iterator[RawRow]:
    for numbered in lines:
        line = numbered[1]
        if isinstance(line, Fault) or line[0] == "{" or not is_filler(line):
            yield numbered


def json_values(text: TextIO, buffer: str, line: int) -> Iterator[RawRow]:
    """The items of an array, or objects written over several lines each. `buffer` was already read from `text`."""
    find_end = json.JSONDecoder(parse_int=len).raw_decode
    start, in_array, ended = 0, False, False
    while True:
        gap = _BETWEEN_ROWS.match(buffer, start)
        assert gap
        line, start = line + gap[0].count("\n"), gap.end()
        if buffer.startswith("]" if in_array else "[", start):
            start, in_array = start + 1, not in_array
            continue
        try:
            end = find_end(buffer, start)[1]
        except RecursionError:
            fault = _TOO_DEEP
        except json.JSONDecodeError as error:
            at_buffer_end = error.pos > len(buffer) - len("-Infinity") or error.msg.startswith("Unterminated")
            if at_buffer_end and not ended and len(buffer) - start <= MAX_ROW_BYTES:
                # Doubling keeps the cost of one large row linear.
                more = text.read(max(_BLOCK_CHARS, len(buffer) - start))
                buffer, start, ended = buffer[start:] + more, 0, not more
                continue
            if start == len(buffer) and not in_array:
                return
            if at_buffer_end:
                fault = "the JSON is cut off" if ended else TOO_LONG
            else:
                line += buffer.count("\n", start, error.pos)
                fault = _not_json(error)
        else:
            yield line, buffer[start:end] if end - start <= MAX_ROW_BYTES else Fault(TOO_LONG)
            line, start = line + buffer.count("\n", start, end), end
            continue
        yield line, Fault(f"{fault}; nothing after this was read")
        return


def parse_json(text: str | bytes) -> Any:
    """Parse JSON as logs and clients really write it, within the nesting limit."""
    try:
        try:
            value = _decode(text)
        except (msgspec.DecodeError, UnicodeError):
            value = _parse_loosely(text if isinstance(text, str) else text.decode(errors="surrogateescape"))
    except RecursionError:
        raise BadInput(_TOO_DEEP) from None
    if not isinstance(text, str) or text.count("{") + text.count("[") > MAX_NESTING:
        check_nesting(value)
    return value


def _parse_loosely(text: str) -> Any:
    """Python writes NaN for a missing value, and JavaScript half a surrogate pair where it cuts an emoji."""
    if not is_utf8(text):
        raise BadInput(NOT_UTF8)
    try:
        # A byte-order mark comes mid-file where files were joined.
        value = json.loads(text.lstrip("\ufeff").rstrip().removesuffix(","), parse_constant=lambda _: None)
    except json.JSONDecodeError as error:
        raise BadInput(f"{_not_json(error)} at column {error.colno}") from None
    except ValueError:
        raise BadInput("a number has too many digits") from None
    return json.loads(_HALF_A_PAIR.sub("\ufffd", json.dumps(value, ensure_ascii=False)))


def _not_json(error: json.JSONDecodeError) -> str:
    return f"not valid JSON: {error.msg.removesuffix(' at').removesuffix(' starting').lower()}"
