"""Time as it is stored and sent: Unix milliseconds, and UTC days counted from 1970."""

import time
from datetime import UTC, date, datetime, timedelta

from .record import in_utc

DAY_MS = 86_400_000
LAST_MS = 253_402_300_799_999  # The end of the year 9999.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def today() -> int:
    return now_ms() // DAY_MS


def to_ms(moment: datetime) -> int:
    return (in_utc(moment) - _EPOCH) // _MILLISECOND


def to_moment(ms: int) -> datetime:
    return _EPOCH + ms * _MILLISECOND


def to_date(day: int) -> date:
    return _EPOCH.date() + timedelta(days=day)


def to_day(when: date) -> int:
    return when.toordinal() - _EPOCH.toordinal()
