"""The values that move by themselves, as a step's `readings`."""

from ..._engine.data import MISSING, Path, get
from ..rules.interaction import Spec
from .events import Event
from .model import Model
from .trees import spelled


def readings(model: Model, uses: list[Event]) -> Spec:
    """The value of each moving place at each of these uses of a rule, up to its last move."""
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
