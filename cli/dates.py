"""Days as people type them."""

import re
from datetime import date

import click

from ..rules.days import to_date, today


class Day(click.ParamType):
    """A UTC day: 2027-01-31, `today`, `yesterday`, or `7d` for seven days ago."""

    name = "DAY"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> date:
        text = str(value).strip().lower()
        text = {"today": "0d", "yesterday": "1d"}.get(text, text)
        if ago := re.fullmatch(r"(\d{1,5})d", text):
            return to_date(today() - int(ago[1]))
        try:
            return date.fromisoformat(text.replace("/", "-"))
        except ValueError:
            self.fail(f"{value!r} is not a day; write it as 2027-01-31, today, yesterday or 7d", param, ctx)
