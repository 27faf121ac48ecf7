"""What the importers of documents share: one bad entry never costs the others."""

from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlsplit

from ..exchange import Exchange
from ..report import Report


class Unfit(Exception):
    """An entry can't be represented. The text says why, and quotes nothing that could be a secret."""


def converted(
    items: Sequence[tuple[str, Any]], convert: Callable[[Any, int], Exchange], report: Report
) -> list[Exchange]:
    """Each item has a name for the report. `convert` gets the item and its index."""
    found = []
    for number, (name, item) in enumerate(report.counting("reading", items)):
        try:
            found.append(exchange := convert(item, number))
            exchange.entry = name
        except Unfit as why:
            report.skip(name, str(why))
        except KeyError as key:
            report.skip(name, f"it has no {key}")
        except (TypeError, ValueError, AttributeError, IndexError, OverflowError):
            report.skip(name, "it is malformed")
    return found


def place(url: str) -> dict[str, Any]:
    """The fields of an exchange that its URL gives."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https", "ws", "wss") or not parts.hostname:
        raise Unfit("its URL is not for HTTP or WebSocket")
    port = parts.port or (443 if parts.scheme in ("https", "wss") else 80)
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return {"host": parts.hostname, "port": port, "target": target}
