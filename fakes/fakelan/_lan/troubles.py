"""The troubles that fit one exchange. Its protocol names most of them, and the rest suit any protocol."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from .._engine.data import MISSING, Path, decode, encode, put, spell
from .._engine.dialect import Dialect
from .._engine.faults import ActiveFault, FaultPlan, Trouble
from .._engine.message import Message
from .._engine.misbehaviour import FaultKind, stall
from .._engine.reply import Reply
from .device_server import DeviceServer

_REBOOT_SECONDS = 10
_LATE_SECONDS = 90  # past the timeouts that clients set for themselves, so that a reply comes to nobody
_DRIP_PARTS = 4
# No client can know that a push was lost, so it rightly goes on waiting.
_SILENT = ("hang", "drop")

Named = Iterator[tuple[str, Callable[[], Trouble]]]


def troubles(
    server: DeviceServer, dialect: Dialect, request: Message | None, replies: Sequence[Reply]
) -> Named:
    """Each trouble's name, and the call that makes it. The plainest come first."""
    event = request.kind if request else "message"
    if event == "connect":  # a greeting, which faults take for a push
        event, request = "message", None
    is_whole = event == "message" and bool(replies) and not replies[-1].raw

    def replaced(name: str, reply: Reply) -> tuple[str, Callable[[], Trouble]]:
        return name, partial(Trouble, name, [*replies[:-1], reply])

    def faulted(name: str, kind: FaultKind, **options: float) -> tuple[str, Callable[[], Trouble]]:
        plan = FaultPlan(name, {dialect.name: kind}, True, {**kind.options, **options})
        return name, lambda: Trouble(name, replies, ActiveFault(plan, f"{server.lan.seed}/{server.name}"))

    if is_whole:
        last = replies[-1]
        yield from (replaced(name, reply) for name, reply in dialect.bad_replies(request, last).items())
        if last.body:
            yield replaced("cut body", last.replace(last.body[: len(last.body) // 2]))
            yield replaced("no body", last.replace(b""))
    for name, kind in dialect.faults.items():
        if kind.event != event or name == "hold":  # a hold that nobody releases is a hang
            continue
        if name == "delay":
            yield faulted(name, kind, seconds=_LATE_SECONDS)
        elif name == "drip":
            yield faulted(name, kind, bytes=max(len(reply.body) for reply in replies) // _DRIP_PARTS + 1)
        else:
            yield faulted(name, kind)
    if is_whole and dialect.in_turn and "drip" in dialect.faults and replies[-1].body:
        yield faulted("stall", FaultKind(stall))
    if event == "message":
        yield faulted("reboot", FaultKind(lambda victim: [partial(_go_away, server, _REBOOT_SECONDS)]))
        yield faulted("offline", FaultKind(lambda victim: [partial(_go_away, server, None)]))


def is_unfair(name: str, request: Message | None) -> bool:
    return request is None and name in _SILENT


def _go_away(server: DeviceServer, seconds: float | None) -> None:
    def come_back() -> None:
        if server.lan.devices.get(server.hostname) is server and not server.is_online:
            server.engine.note("", "reboot")
            server.reboot()

    loop = server.lan.loop.aio
    loop.call_soon(server.offline)  # not now, in the middle of its own connection's work
    if seconds is not None:
        loop.call_later(seconds, come_back)


def field_troubles(replies: Sequence[Reply]) -> Named:
    """Each field of a JSON reply missing, null and of another type. The outermost fields come first."""
    document = json_of(replies[-1]) if replies else None
    if document is None:
        return

    def changed(name: str, path: Path, value: Any) -> Trouble:
        return Trouble(name, [*replies[:-1], replies[-1].replace(encode(put(document, path, value)))])

    for path, value in _fields(document):
        for word, other in (("missing", MISSING), ("null", None), ("retyped", _retyped(value))):
            if other is not value and (path or other is not MISSING):
                name = f"{word} {spell(path) or '$'}"
                yield name, partial(changed, name, path, other)


def json_of(message: Message) -> Any:
    """Its body, if that is a JSON object or array."""
    if message.raw or message.body.lstrip()[:1] not in (b"{", b"["):
        return None
    try:
        return decode(message.body)
    except ValueError:
        return None


def _fields(document: Any) -> Iterator[tuple[Path, Any]]:
    """Of a list's items, only the first of each shape."""
    found: list[tuple[Path, Any]] = [((), document)]
    for path, value in found:
        yield path, value
        if isinstance(value, dict):
            found += [((*path, key), child) for key, child in value.items()]
        elif isinstance(value, list):
            shapes: dict[object, tuple[Path, Any]] = {}
            for number, item in enumerate(value):
                shape = frozenset(item) if isinstance(item, dict) else type(item)
                shapes.setdefault(shape, ((*path, number), item))
            found += shapes.values()


def _retyped(value: Any) -> Any:
    if isinstance(value, dict | list):
        return [] if isinstance(value, dict) else {}
    return 0 if isinstance(value, str) else encode(value).decode()
