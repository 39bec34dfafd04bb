"""Lengths of time, as pandas, Python and databases spell them."""

import datetime
import re

# Without it a length of under a day would look like a time of day.
NO_DAYS = "0 days, "
_DURATION = re.compile(
    r"(?:(?P<days>[+-]?\d{1,9}) days?)?,? ?"
    r"(?:(?P<sign>[+-]?)(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:\.\d+)?))?",
    re.IGNORECASE,
)


def duration_text(duration: datetime.timedelta) -> str:
    """Spell a duration so that `is_duration` knows it."""
    text = str(duration)
    return text if "day" in text else NO_DAYS + text


def duration_days(label: str) -> float | None:
    """Return the days that "2 days 12:00:00" or "60:00:00" stands for, or None for other text."""
    parts = _DURATION.fullmatch(label)
    if not parts or not (parts["days"] or parts["hours"]):
        return None
    hours, minutes, seconds = (float(parts[unit] or 0) for unit in ("hours", "minutes", "seconds"))
    clock = (3600 * hours + 60 * minutes + seconds) / 86400
    return int(parts["days"] or 0) + (-clock if parts["sign"] == "-" else clock)


def is_duration(label: str) -> bool:
    """Whether `label` is a duration that cannot be a time of day."""
    days = duration_days(label)
    return days is not None and ("day" in label.lower() or not 0 <= days <= 1)
