"""The values that move by themselves, as a step's `readings`."""

from ..._engine.data import MISSING, Path, get
from .events import Event
from .model import Model
from .session import Spec
from .trees import spelled


def readings(model: Model, uses: list[Event]) -> Spec:
    """For each place that moved at one of these uses of a rule, its value at each, up to the last move."""
    lengths: dict[Path, int] = {}
    states = []
    for number, event in enumerate(uses):
        state = model.after[event.time]
        for shown in event.shown:
            state = model.seen.get(shown, state)
            for path in model.moved.get(shown, ()):
                lengths[path] = number + 1
        states.append(state)
    return {
        spelled(path): [
            {"$present": False} if (value := get(state, path)) is MISSING else value
            for state in states[:length]
        ]
        for path, length in lengths.items()
    }
