"""How the real device's answer to a read differs from those that the fixture has."""

from ..._engine.data import MISSING
from ..._engine.message import Message
from . import shapes
from .reads import Read

_REFUSALS = (401, 403)


def _kind(answer: Message) -> str:
    return "empty" if not answer.body.strip() else "not JSON" if answer.document is MISSING else "JSON"


def is_refused(read: Read, live: Message | Exception) -> bool:
    """Whether the device wants credentials for a request that the fixture has a real answer to."""
    if isinstance(live, Exception) or live.status not in _REFUSALS:
        return False
    return any(answer.status not in _REFUSALS for answer in read.answers)


def changes(read: Read, live: Message | Exception) -> list[str]:
    """A line for each difference. `live` is an error if no answer came."""
    if isinstance(live, Exception):
        # Not the error's text, which may have the user's values in it.
        return [f"no answer: {type(live).__name__}"] if read.answers else []
    if not read.answers:
        return ["an answer, where there was none"]
    if not (alike := [answer for answer in read.answers if answer.status == live.status]):
        was = " or ".join(sorted({str(answer.status) for answer in read.answers}))
        return [f"status: was {was}, now {live.status}"]
    compared = read.recorder.compared
    found = list(shapes.changes([compared(answer) for answer in alike], [compared(live)]))
    kinds = sorted(set(map(_kind, alike)))
    if _kind(live) not in kinds:
        return [*found, f"body: was {' or '.join(kinds)}, now {_kind(live)}"]
    documents = [answer.document for answer in alike if _kind(answer) == "JSON"]
    return [*found, *shapes.changes(documents, [live.document])] if _kind(live) == "JSON" else found
