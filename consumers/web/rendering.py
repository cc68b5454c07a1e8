"""The templates, which escape every value, and the ways in which they write figures, times and links."""

from datetime import datetime
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from ...rules.builds import short_build
from ...rules.days import now_ms, to_date, to_moment
from ...rules.marks import marked, shortened
from ...rules.phrasing import ago, counted
from ...rules.rates import rate
from ...rules.record import LABELS, in_utc
from .access import Visitor
from .site import Shown, Site


def link(visitor: Visitor, path: str, **query: object) -> str:
    """An address within the page. Empty fields are left out, and a list repeats its field."""
    fields = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return visitor.base + path + (f"?{fields}" if fields else "")


@pass_context
def _link(context: Context, path: str, **query: object) -> str:
    return link(context["visitor"], path, **query)


def _percent(share: float | None) -> str:
    """Never rounds to 0% or 100% a share that is neither."""
    if share is None:
        return "no data"
    return "<0.1%" if 0 < share < 0.0005 else ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def _utc(moment: datetime | int) -> str:
    return f"{to_moment(moment) if isinstance(moment, int) else in_utc(moment):%Y-%m-%d %H:%M}"


def _with_code(message: str) -> Markup:
    """One of onrecord's own messages, with its `commands` set as code."""
    pieces = enumerate(short_build(message).split("`"))
    return Markup().join(Markup("<code>{}</code>").format(piece) if place % 2 else piece for place, piece in pieces)


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(link=_link, marked=marked, shortened=shortened, rate=rate, LABELS=LABELS)
_TEMPLATES.filters.update(
    percent=_percent,
    date=to_date,
    utc=_utc,
    ago=lambda ts_ms: ago((now_ms() - ts_ms) // 1000),
    counted=counted,
    with_code=_with_code,
    short=short_build,
    number=partial(str.format, "{:,}"),
)


def compile_templates() -> None:
    for name in _TEMPLATES.list_templates():
        _TEMPLATES.get_template(name)


def render(template: str, visitor: Visitor | None, site: Site | None, shown: Shown) -> str:
    # Nothing of the home, not even its name, is in reach of a template that anyone but the operator sees.
    site = site if visitor and visitor.role == "operator" else None
    return _TEMPLATES.get_template(f"{template}.html").render(shown, visitor=visitor, site=site)
