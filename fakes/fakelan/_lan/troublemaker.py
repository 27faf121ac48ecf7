"""A case is one trouble at one exchange. This module names exchanges, and makes one case happen."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from .._engine.dialect import Dialect
from .._engine.faults import Trouble, TroubleSource
from .._engine.message import Message
from .._engine.reply import Reply
from .._errors import UsageError
from .device_server import DeviceServer
from .troubles import field_troubles, is_unfair, json_of, troubles

_NAME = re.compile(r"(?P<exchange>.+?)(?: #(?P<number>[1-9]\d*)(?P<lasts>\+)?)?: (?P<trouble>.+)", re.DOTALL)


class Case(NamedTuple):
    """A trouble at a device's `number`th exchange of one name. If it `lasts`, at all later ones too."""

    device: str
    exchange: str
    number: int
    trouble: str
    lasts: bool = False

    @property
    def on_device(self) -> str:
        """Its name, for `Device.trouble`."""
        count = f" #{self.number}{'+' * self.lasts}" if self.number > 1 or self.lasts else ""
        return f"{self.exchange}{count}: {self.trouble}"

    def __str__(self) -> str:
        return f"{self.device} {self.on_device}"


class Exchange(NamedTuple):
    """An exchange of a run with no trouble. `repeat` counts the same requests before it."""

    device: str
    name: str
    number: int
    repeat: int
    troubles: list[str]
    field_troubles: list[str]


def exchange_name(dialect: Dialect, request: Message | None, replies: Sequence[Reply]) -> str | None:
    """A name that is the same in each run, so it has no query and no id. None if there is nothing to spoil."""
    if request and request.kind == "refused":
        return "connect"
    if getattr(dialect, "is_discovery", False) or not (replies or (request and request.kind == "ping")):
        return None
    message = request or replies[-1]
    document = json_of(message)
    call = document.get("method") if isinstance(document, dict) else None  # as in JSON-RPC
    words = [
        (request and request.method) or dialect.name,
        {"message": "", "connect": "greeting"}.get(request.kind, request.kind) if request else "push",
        message.path or message.get("topic") or message.get("packet"),
        call,
    ]
    text = " ".join(word for word in words if word and isinstance(word, str))
    return re.sub(r": | #", "_", text if text.isprintable() else ascii(text)[1:-1])


class Troublemaker:
    """Counts the exchanges of one run, and brings about its `case`. Without a case, it lists `exchanges`.

    It is used on the LAN's thread. `hits` counts the troubles that it has made.
    """

    def __init__(self, case: Case | None, with_fields: bool = False) -> None:
        self.case = case
        self.exchanges: list[Exchange] = []
        self.hits = 0
        self.is_on = True
        self.is_asked_again = False  # whether the exchange came again after its trouble
        self._with_fields = with_fields
        self._counts: Counter[object] = Counter()

    def source(self, server: DeviceServer) -> TroubleSource:
        return partial(self._see, server)

    def _see(
        self, server: DeviceServer, dialect: Dialect, request: Message | None, replies: Sequence[Reply]
    ) -> Trouble | None:
        case = self.case
        if not self.is_on or (name := exchange_name(dialect, request, replies)) is None:
            return None
        self._counts[server.name, name] += 1
        number = self._counts[server.name, name]
        fitting = troubles(server, dialect, request, replies)
        if case is None:
            same = server.name, name, request and (request.target, request.body, request.preview())
            plain = [each for each, _ in fitting if not is_unfair(each, request)]
            fields = [each for each, _ in field_troubles(replies)] if self._with_fields else []
            self.exchanges.append(Exchange(server.name, name, number, self._counts[same], plain, fields))
            self._counts[same] += 1
            return None
        if (server.name, name) != case[:2] or number < case.number:
            return None
        self.is_asked_again = number > case.number
        if number == case.number or case.lasts:
            for trouble, make in chain(fitting, field_troubles(replies)):
                if trouble == case.trouble:
                    self.hits += 1
                    server.lan.troubles_due.pop(self, None)
                    return make()
        return None


def parse(device: str, name: str) -> Case:
    if not (found := _NAME.fullmatch(name)):
        raise UsageError(
            f'a case is named like "GET /status: 503" or "GET /status #2: reset", not {name!r:.80}'
        )
    return Case(device, found["exchange"], int(found["number"] or 1), found["trouble"], bool(found["lasts"]))


def arrange(server: DeviceServer, name: str, place: str) -> None:
    """Have the case of this name happen on a device."""
    maker = Troublemaker(parse(server.name, name))
    server.engine.trouble_sources.append(maker.source(server))
    server.lan.troubles_due[maker] = (
        f"the trouble {name!r} at {place} never came about: {server.name} had no such exchange after that "
        "line, or the trouble does not fit it"
    )
