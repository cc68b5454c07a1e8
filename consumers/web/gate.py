"""Each candidate's standing now, and the verdicts on record."""

from typing import TYPE_CHECKING

from ...rules.errors import BadInput
from ...store.builds import serving_build
from ...store.facts import Facts
from .series import MEASURES
from .site import Asked, NotFound, Shown, Site

if TYPE_CHECKING:
    from ...store.verdicts import Case

_HISTORY = 50
_MOST_HISTORY = 2_000


def standings(site: Site, asked: Asked) -> Shown:
    from ...store.verdicts import Verdicts

    serving = serving_build(Facts(site.home))
    if not site.central:
        return {"serving": serving}
    most = min(asked.number("verdicts", _HISTORY), _MOST_HISTORY)
    history = Verdicts(site.home).history(most + 1)
    return {
        "serving": serving,
        "cases": [_with_figures(case) for case in site.gate.standings()],
        "history": history[:most],
        "more": most * 4 if len(history) > most and most < _MOST_HISTORY else None,
        "measures": MEASURES,
    }


def stored_verdict(site: Site, asked: Asked) -> Shown:
    from ...store.verdicts import Verdicts

    try:
        case = Verdicts(site.home).find(asked.text("verdict"))
    except BadInput as error:
        raise NotFound(str(error)) from None
    return {"shown": _with_figures(case), "measures": MEASURES}


def _with_figures(case: "Case") -> Shown:
    from ..standing import replay

    return {"case": case, "decision": replay(case)}
