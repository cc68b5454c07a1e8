"""A user's file as numbered lines, and the words for what is wrong with one."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO, TextIO, cast

import msgspec

from ...rules.errors import BadInput
from ...rules.record import MAX_ROW_BYTES

STDIN = "-"
TOO_LONG = f"the row is larger than the limit of {MAX_ROW_BYTES // 2**20} MiB"
NOT_UTF8 = "the row is not UTF-8; save the file as UTF-8"

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\s_-]+")


class Fault(msgspec.Struct, frozen=True):
    """Stands in for a line or row that cannot be read. The cause never quotes it."""

    cause: str


Lines = Iterator[tuple[int, str | Fault]]
# The line on which a row begins, and the row: JSON that is still to be parsed, or a table's cells by column.
RawRow = tuple[int, str | dict[str, str] | Fault]


def file_name(path: str | Path) -> str:
    return "<stdin>" if str(path) == STDIN else str(path).encode(errors="surrogateescape").decode(errors="replace")


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """One spelling for a column's name: `Request ID`, `requestId` and `request-id` are all `request_id`."""
    return _WORD_BREAK.sub("_", name.strip()).casefold()


def open_bytes(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


@contextmanager
def open_text(path: str | Path) -> Iterator[TextIO]:
    """Open a file, or standard input for `-`. A file that cannot be read to its end raises `BadInput`."""
    try:
        binary = _standard_input() if str(path) == STDIN else open_bytes(Path(path))
        with binary:
            encoding = json.detect_encoding(cast(io.BufferedReader, binary).peek(4))
            yield io.TextIOWrapper(binary, encoding, "surrogateescape")
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise BadInput(getattr(error, "strerror", None) or "the file is cut off or damaged") from None


def _standard_input() -> BinaryIO:
    # A reader of our own: one left waiting on `sys.stdin` by a thread would abort the interpreter's exit.
    buffer = sys.stdin.buffer
    return io.BufferedReader(buffer) if isinstance(buffer, io.BytesIO) else open(buffer.fileno(), "rb", closefd=False)


def numbered(text: TextIO, first: int = 1, opening: str = "") -> Lines:
    """Lines with their ends; the first one's `opening` was already read. One past the limit is passed over."""
    read = partial(text.readline, MAX_ROW_BYTES + 1)
    begun = [opening if opening.endswith("\n") else opening + read()] if opening else []
    for number, line in enumerate(chain(begun, iter(read, "")), first):
        if len(line) <= MAX_ROW_BYTES:
            yield number, line
            continue
        rest = line
        while rest and not rest.endswith("\n"):
            rest = text.readline(2**20)
        yield number, Fault(TOO_LONG)


def is_utf8(text: str) -> bool:
    """Bytes that could not be decoded stand in the text as surrogates, which cannot be encoded again."""
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False
