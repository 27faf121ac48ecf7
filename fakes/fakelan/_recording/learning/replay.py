"""Replays a session on a device folder, through the real loader and engine and with no socket."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._clock.clock import Clock
from ..._engine.dialect import Dialect
from ..._engine.effects import Effect
from ..._engine.engine import Engine
from ..._engine.journal import Log
from ..._engine.message import Message
from ..._engine.peer import Peer
from ..._engine.rule import Endpoint
from ..._engine.rules import Rules
from ..._engine.template import is_template
from ..._errors import FakelanError
from ..._format.sources import from_contents
from ..address import ADDRESS, HOST, TEMPLATES
from .formats import are_alike
from .session import Call, CallOutput


@dataclass(eq=False, slots=True)
class Turn:
    """A call as it arrived: its `message` of a `protocol`, on a `connection` that is any object.

    A greeting's message is the handshake. `closed` are the connections that were last heard of before it.
    """

    call: Call
    protocol: str
    message: Message
    connection: object = None
    closed: Sequence[object] = ()
    port: int | None = None


class _Listener(Peer):
    def __init__(self, dialect: Dialect, heard: dict[Peer, list[Message]], address: str = "") -> None:
        self.dialect, self.protocol, self.address, self._heard = dialect, dialect.name, address, heard
        self.channels = (dialect.name,)

    def encode(self, reply: Message, request: Message | None) -> Sequence[Effect]:
        self._heard.setdefault(self, []).append(reply)
        return ()


def mismatches(folder: Mapping[str, bytes], turns: Sequence[Turn], checked: Iterable[Call]) -> set[Call]:
    """The `checked` calls that the folder does not answer as recorded."""
    wanted = set(checked)
    try:
        replay = _Replay(folder)
    except FakelanError:
        return wanted
    return {turn.call for turn in turns if not replay.play(turn, turn.call in wanted)}


class _Replay:
    def __init__(self, folder: Mapping[str, bytes]) -> None:
        self._fixture = fixture = from_contents("recording", "recording", folder, {})
        self._heard: dict[Peer, list[Message]] = {}
        self._opened = Counter[Endpoint]()
        self._peers: dict[object, Peer] = {}
        self._engine = engine = Engine(
            fixture.name, Clock(), Log(1), self._dial, lambda message, values: message
        )
        engine.info = {"address": ADDRESS, "host": HOST}
        engine.rules = Rules(fixture.layer, fixture.index)
        scope = engine.scope()
        engine.boot({write.path(scope)[0]: write.value(scope) for write in fixture.state})

    def _dial(self, address: str) -> Peer:
        scheme, known = address.partition("://")[0], self._fixture.known.values()
        dialect = next(each for each in known if scheme in (each.name, *each.schemes) and each.takes_pushes)
        return _Listener(dialect, self._heard, address)

    def play(self, turn: Turn, is_checked: bool) -> bool:
        engine, heard = self._engine, self._heard
        for connection in turn.closed:
            engine.subscribers.pop(self._peers.pop(connection, None), None)
        heard.clear()
        engine.log.problems.clear()
        if turn.call.when is None:
            peer = self._open(turn)
        else:
            peer = self._peers.get(turn.connection) or _Listener(self._fixture.known[turn.protocol], heard)
            peer.dialled = turn.port
            if turn.connection:
                self._peers[turn.connection] = peer
            message = turn.message
            if peer.endpoint:
                message = message.replace(target=peer.opening.target, _endpoint=peer.endpoint)
            engine.receive(message, peer)
        return not is_checked or (not engine.log.problems and self._is_as_recorded(turn.call, peer))

    def _open(self, turn: Turn) -> Peer:
        protocol = self._fixture.known[turn.protocol]
        peer = self._peers[turn.connection] = _Listener(protocol, self._heard)
        peer.endpoint = self._endpoint(protocol.name, turn.call.channel)
        peer.opening, peer.dialled = turn.message.replace(kind="connect"), turn.port
        peer.channels = (protocol.name, peer.endpoint.path or "")
        self._engine.connect(peer)
        return peer

    def _endpoint(self, protocol: str, channel: str | None) -> Endpoint:
        """The first at this path that has connections left."""
        written = getattr(self._fixture.spec, protocol, None)
        own = [each for each in self._fixture.endpoints if each.protocol == protocol]
        for endpoint, section in zip(own, written if isinstance(written, list) else [written], strict=False):
            if endpoint.path in (None, channel) and self._opened[endpoint] != getattr(section, "times", None):
                self._opened[endpoint] += 1
                return endpoint
        return Endpoint(protocol)

    def _is_as_recorded(self, call: Call, peer: Peer) -> bool:
        """Others may also have been sent what the caller was sent unasked."""
        is_subscriber = peer in self._engine.subscribers
        own = [
            each for each in call.outputs if each.to is None or (is_subscriber and each.to in peer.channels)
        ]
        own.sort(key=lambda each: each.to is not None)
        if not _are_equal(self._heard.pop(peer, []), own):
            return False
        subscribers = set(self._engine.subscribers.values())
        dialled = [each for other, got in self._heard.items() if other not in subscribers for each in got]
        addressed = [each for each in call.outputs if each.to and ("://" in each.to or "{{" in each.to)]
        if (addressed or any("{{" in each for each in call.audience)) and not _are_equal(dialled, addressed):
            return False
        for other in subscribers - {peer}:
            names, got = set(other.channels), self._heard.get(other, [])
            pushes = [each for each in call.outputs if each.to in names]
            shared = [each for each in own if each.to is None] if call.channel in names else []
            got = [each for each in got if not any(_is_equal(each, output) for output in shared)]
            if (pushes or names & call.audience) and not _are_equal(got, pushes):
                return False
        return True


def _are_equal(sent: list[Message], recorded: list[CallOutput]) -> bool:
    recorded = [each for each in recorded if each.body or each.envelope]
    sent = sent if len(sent) == len(recorded) else [each for each in sent if each.body or each.fields]
    return len(sent) == len(recorded) and all(map(_is_equal, sent, recorded))


def _is_equal(sent: Message, recorded: CallOutput) -> bool:
    if not are_alike(sent.body, recorded.body):
        return False
    for key, value in recorded.envelope.items():
        if key == "headers" and type(value) is dict:
            lines = {"Content-Type": sent.media_type, **dict(sent.header_lines)}
            if not all(_is_rendered(lines.get(name), each) for name, each in value.items()):
                return False
        elif type(value) in (str, int, bool) and not _is_rendered(getattr(sent, key, None), value):
            return False
    return True


def _is_rendered(sent: Any, written: Any) -> bool:
    """A template that follows the clock, as a date does, may give anything."""
    if sent == written or type(written) is not str:
        return bool(sent == written) or type(written) in (dict, list)
    for marker, template in TEMPLATES.items():
        written = written.replace(template, marker)
    return bool(sent == written) or is_template(written)
