"""How answers get in."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .citizen import BlockingCitizen, Citizen

__all__ = ["BlockingCitizen", "Citizen"]


def __getattr__(name: str) -> Any:
    # On demand, so that reading a file does not import the bus client.
    if name in __all__:
        from . import citizen

        return getattr(citizen, name)
    raise AttributeError(name)
