"""Durations and moments as users write them, turned into seconds."""

import math
from datetime import UTC, date, datetime, time, timedelta

from .._errors import UsageError

Duration = float | timedelta
Moment = float | str | date


def signed_seconds(value: Duration, name: str) -> float:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise UsageError(f"{name} must be a finite number of seconds or a timedelta, got {value!r}")
    return value


def seconds(value: Duration, name: str) -> float:
    result = signed_seconds(value, name)
    if result < 0:
        raise UsageError(f"{name} must not be negative, got {value!r}")
    return result


def epoch_seconds(value: Moment, name: str) -> float:
    """A moment without a zone is in UTC, so that a test means the same on every machine."""
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        if isinstance(moment, datetime):
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        if isinstance(moment, date):
            return datetime.combine(moment, time(), UTC).timestamp()
        if not isinstance(moment, bool) and math.isfinite(moment):
            return moment
    except (TypeError, ValueError):
        pass
    raise UsageError(f"{name} must be epoch seconds, an ISO 8601 string or a datetime, got {value!r}")
