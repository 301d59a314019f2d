"""The time range that a command reads, and the parsing of `--since` and `--until`."""

import re
from datetime import datetime, time, timedelta
from time import time as now
from typing import NamedTuple

DAY_S = 86_400
_UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": DAY_S, "weeks": 7 * DAY_S}
_UNITS |= {"secs": 1, "mins": 60, "hrs": 3600}
_DAYS_AGO = {"today": 0, "yesterday": 1}
_LATEST_S = 2**33
_NO_END = _LATEST_S + 1
_JUST_NOW_S = 5


class TimeRange(NamedTuple):
    """The time from `since_s` up to, but not including, `until_s`."""

    since_s: float
    until_s: float

    def with_no_end_if_now(self) -> "TimeRange":
        """Drop an end that is now, because items are dated later if the clock was set back."""
        ends_now = 0 <= now() - self.until_s < _JUST_NOW_S
        return TimeRange(self.since_s, _NO_END) if ends_now else self

    @property
    def shown_until_s(self) -> float:
        """The end to display, which is now if the range has no end."""
        return now() if self.until_s == _NO_END else self.until_s

    @property
    def nanoseconds(self) -> range:
        """The range in nanoseconds since the epoch, as OTLP counts time."""
        return range(int(self.since_s * 1e9), int(self.until_s * 1e9))


def parse_time(text: str, now_s: float) -> float:
    """Parse `24h`, `7d`, `yesterday` or an ISO date, in local time. A day means its midnight."""
    word = " ".join(text.lower().split())
    if word == "now":
        return now_s
    if word in _DAYS_AGO:
        day = datetime.fromtimestamp(now_s).date() - timedelta(_DAYS_AGO[word])
        return datetime.combine(day, time()).timestamp()
    if ago := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([a-z]+)(?: ago)?", word):
        for unit, seconds in _UNITS.items():
            if unit.startswith(ago[2]):
                return max(0, now_s - float(ago[1]) * seconds)
    try:
        return min(max(0, datetime.fromisoformat(word.upper()).timestamp()), _LATEST_S)
    except (ValueError, OverflowError, OSError):
        raise ValueError(
            "give a time such as 30m, 24h, 7d, yesterday, 2026-12-24 or '2026-12-24 18:30'"
        ) from None


def local(time_s: float) -> datetime:
    """Return a timestamp in the local time zone, clamped to what every platform can convert."""
    return datetime.fromtimestamp(min(max(DAY_S, time_s), _LATEST_S)).astimezone()
