"""What every view is handed: the home with what is remembered of it, and the request's fields."""

from collections.abc import Mapping
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from ...rules.days import to_day
from ...rules.errors import BadInput
from ...store.answer_index import AnswerIndex
from ...store.home import Home
from .access import Visitor

if TYPE_CHECKING:
    from ..standing import Gate

# The values that a view gives its template.
Shown = dict[str, Any]


class NotFound(BadInput):
    """The address names something that this home does not hold."""


class Site:
    def __init__(self, home: Home) -> None:
        self.home, self.central = home, home.settings.central
        self._warmed: object = None

    @cached_property
    def answers(self) -> AnswerIndex:
        return AnswerIndex(self.home)

    @cached_property
    def gate(self) -> "Gate":
        # Imported here, so that a host that is not central never loads the gate's numerical libraries.
        from ..standing import Gate

        return Gate(self.home)

    def warm(self) -> None:
        """Do ahead of any request the reading that grows with the number of answers."""
        self.answers.counts()
        if self.central and (stamp := self.gate.stamp()) != self._warmed:
            self.gate.standings()
            self._warmed = stamp


class Asked(msgspec.Struct, frozen=True):
    """A request's path, query and form fields, by name. `address` is the page's as the browser knows it."""

    visitor: Visitor
    address: str
    fields: Mapping[str, list[str]]

    def text(self, name: str) -> str:
        return self.fields.get(name, [""])[0]

    def number(self, name: str, default: int = 0) -> int:
        text = self.text(name)
        if text and not (text.isdecimal() and len(text) <= 18):
            raise BadInput(f"`{name}` must be a whole number of at most 18 digits")
        return int(text) if text else default

    def day(self, name: str) -> int | None:
        try:
            return to_day(date.fromisoformat(text)) if (text := self.text(name)) else None
        except ValueError:
            raise BadInput(f"`{name}` must be a date such as 2027-01-31") from None
