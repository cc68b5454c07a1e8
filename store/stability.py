"""How far the central home is from its first stable week."""

from ..rules.days import today
from ..rules.stability import Stability, stability
from .builds import policy_in_force
from .facts import Facts
from .home import Home
from .rulers import ruler_in_force
from .tables import Tables


def stable_week(home: Home) -> Stability:
    """From the stored tables alone, so it is cheap and needs no bus."""
    facts = Facts(home)
    rows = (row for table in Tables(home).stored().values() for row in table.rows)
    return stability(rows, ruler_in_force(facts).id, today(), policy_in_force(facts).stability)
