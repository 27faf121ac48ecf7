"""What passes between a plugin and its host: dicts with a "type"."""

import json
from collections.abc import Callable
from typing import Any

Message = dict[str, Any]
Send = Callable[[Message], None]


def to_json(value: object, **options: Any) -> str:
    """Compact JSON, in which every size is counted. Raises TypeError or ValueError for what isn't JSON."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False, **options)


def present(**fields: object) -> Message:
    """A message with only those of `fields` that aren't None."""
    return {name: value for name, value in fields.items() if value is not None}
