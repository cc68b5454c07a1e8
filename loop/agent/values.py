"""Users' settings and values, as the agent loop and campaigns both read them."""

import json
import tomllib
import unicodedata
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ...rules.errors import BadInput

Settings = TypeVar("Settings", bound=msgspec.Struct)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text, which TOML must be") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path}: {error}") from None


def as_struct(table: dict[str, Any], kind: type[Settings], path: Path) -> Settings:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise BadInput(f"{path}: {error}") from None


def comparable(value: object) -> str:
    """A value as it is compared: 3, 3.0 and " 3" are one, and so are objects with their keys in any order."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value.strip() if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)
    return unicodedata.normalize("NFC", text)
