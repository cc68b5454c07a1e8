"""What a model was shown, from the shapes that files give it."""

import ast
import re
import warnings
from contextlib import suppress
from typing import Any

from ...rules.errors import BadInput
from ...rules.record import Passage
from ..chat import as_json
from .json_rows import parse_json
from .source import fold

_TEXT_KEYS = ("text", "content", "page_content")
_ID_KEYS = ("id", "memory_id")
_SCORES = frozenset({"similarity", "strength", "score", "distance", "relevance"})
_OPENS_A_VALUE = re.compile(r"""\s*(\[\s*["'{\]]|\{\s*["'}])""")
_STRING_OR_SPACE = re.compile(r"""('(?>(?:[^'\\\n]++|\\.)*)'?|"(?>(?:[^"\\\n]++|\\.)*)"?)(\s*+(?=['"]))?|\s+""")
_MAX_PYTHON_CHARS = 2**21


def unpacked(value: Any) -> Any:
    """A list or object that was written into one cell, as JSON or as Python prints it. Any other value, as it is."""
    if not isinstance(value, str) or not _OPENS_A_VALUE.match(value):
        return value
    with suppress(BadInput):
        return parse_json(value)
    if len(value) <= _MAX_PYTHON_CHARS:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            listed = _STRING_OR_SPACE.sub(_as_python, value.strip())
            return parse_json(as_json(ast.literal_eval(listed)))
    return value


def _as_python(match: re.Match[str]) -> str:
    # NumPy prints no commas between items, and Python would join such strings into one.
    return (match[1] or " ") + ("" if match[2] is None else ",")


def context_of(value: Any, name: str) -> tuple[Passage, ...]:
    """A list of strings or of objects with a text. Any other string is one passage, and a blank one is none."""
    items = unpacked(value)
    found = [_passage(item) for item in (items if isinstance(items, list) else [items])]
    if isinstance(value, str) and (not isinstance(items, list) or None in found):
        return (Passage(value),) if value.strip() else ()
    if None in found:
        raise BadInput(f"item {found.index(None) + 1} of `{name}` must be a string, or an object with a string `text`")
    return tuple(passage for passage in found if passage is not None)


def shown(value: Any) -> list[Passage]:
    """Passages from any JSON at all, less its retrieval scores, whose digits must support nothing."""
    value = unpacked(value)
    if isinstance(value, list):
        return [passage for item in value for passage in shown(item)]
    if value is None or value in ("", {}):
        return []
    return [_passage(value) or Passage(as_json(_unscored(value)))]


def _passage(item: object) -> Passage | None:
    if isinstance(item, str):
        return Passage(item)
    if isinstance(item, dict):
        named = {fold(key): value for key, value in item.items()}
        for key in _TEXT_KEYS:
            if isinstance(text := named.get(key), str):
                name = next((named[key] for key in _ID_KEYS if named.get(key) is not None), "")
                return Passage(text, str(name), str(named.get("role") or ""))
    return None


def _unscored(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unscored(item) for key, item in value.items() if fold(key) not in _SCORES}
    return [_unscored(item) for item in value] if isinstance(value, list) else value
