"""The exception root and the exit codes. A message names the cause and, where there is one, the fix."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    ERROR = 1
    USAGE = 2
    REJECTED = 3
    FROZEN = 4
    HOLD = 5


class OnrecordError(Exception):
    """Something the operator can act on. It is shown without a traceback."""

    exit_code = Exit.ERROR


class BadInput(OnrecordError):
    """A file, row or argument cannot be used as it is."""


class Conflict(BadInput):
    """An id is already on record with other content."""


class FrozenChanged(OnrecordError):
    """A ruler, policy, probe set or evaluator differs from its registered hash."""

    exit_code = Exit.FROZEN


class StoreError(OnrecordError):
    """The home cannot be read or written."""


class BusError(OnrecordError):
    """The bus, or a service on it, cannot be reached."""
