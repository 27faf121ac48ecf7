"""The class that says how one protocol is recorded, imported and compared. Its defaults need only a codec."""

import base64
import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, get_args

from .._engine.codec import Codec, Role
from .._engine.data import as_bytes, as_text, encode, parse_hex
from .._engine.message import Message
from .._errors import UsageError, suggestion
from .._format.protocol import Datagram, Protocol, Upgrade
from .._format.protocols import Protocols
from .change import Change
from .exchange import CapturedMessage, Exchange
from .learning.session import Call, CallOutput
from .redaction import readable
from .report import Report
from .rules.builder import FolderBuilder, literal, parsed
from .rules.interaction import Dialogue, Interaction, Spec
from .rules.matching import (
    body_when,
    echoes,
    new_interaction,
    path_to_host,
    pattern,
    request_ids,
    with_values,
)
from .tap import Relay, Tap

if TYPE_CHECKING:
    from .drift.asking import Credentials
    from .live.proxy import Proxy
    from .live.target import Target

# Gives a value of a `when` as the one to send, given its name, or raises `Unsendable`.
Exact = Callable[[Any, str], Any]
PUSH_PORT = "push_port"

_ID_BYTES = 32  # a field of bytes up to this size is one value, and a longer one may hold others


class Unsendable(Exception):
    """A rule does not say exactly what to send. The text says what is missing."""


class Recorder:
    """One protocol's part in a recording, an import or a diff. Subclass it only where the defaults fall short.

    `options` maps each `--option` that it takes to a line of help, and `chosen` has those that were given.
    `label` names the protocol in reports. Without `is_relayed`, the proxy opens no port for it. With
    `is_device_per_port`, each of a host's ports for it in a capture becomes a device of its own.
    """

    tap: Callable[["Recorder", Relay, Message | None], Tap] = Tap
    is_relayed = True
    is_device_per_port = False
    is_fallback = False  # it takes the traffic on its carrier that no other protocol recognises

    def __init__(self, protocol: Protocol, others: "Recorders") -> None:
        self.protocol, self.name, self.others = protocol, protocol.name, others
        self.chosen = others.chosen
        self.is_datagram = isinstance(protocol.carrier, Datagram)
        self.port_name = protocol.carrier.of if isinstance(protocol.carrier, Upgrade) else protocol.name

    @property
    def label(self) -> str:
        return self.name

    @property
    def options(self) -> Mapping[str, str]:
        return {PUSH_PORT: "the client's port that the device pushes to"} if self.is_datagram else {}

    # Reading traffic.

    def settings(self) -> dict[str, Any]:
        """The keys that its section needs beside the rules, given the `chosen` options."""
        return {}

    def codec(self, role: Role, opening: Message | None = None) -> Codec:
        """A new codec. It has a setup only where a device file is being added to or compared."""
        return self.protocol.codec(role, self.others.setups.get(self.name), opening)

    def recognises(self, data: bytes) -> bool | None:
        """Whether a capture's connection or datagram that starts so is in this protocol. None: its port decides."""
        return None

    def push_port(self, port: int) -> int | None:
        """The fixed port on its client's host that a device on this `port` pushes datagrams to."""
        given = self.chosen.get(PUSH_PORT)
        if given and not (given.isdecimal() and 0 < int(given) < 65536):
            raise UsageError(f"{PUSH_PORT} is a number from 1 to 65535")
        return int(given) if given else None

    def ask(self, target: "Target", port: int) -> list[Exchange]:
        """What the device says when the recorder itself asks, before a live recording starts. May block."""
        return []

    def start(self, proxy: "Proxy", port: int) -> None:
        """A live recording has begun. `proxy.connect` opens a connection of the recorder's own, to subscribe."""

    def read_file(self, path: Path, data: bytes | None, report: Report) -> tuple[list[Exchange], str] | None:
        """The exchanges in a file of a kind that it knows, and the name of that kind. A folder has no `data`."""
        return None

    # From exchanges to rules.

    def arrange(self, exchanges: list[Exchange], report: Report) -> list[Exchange]:
        """Its exchanges from a whole capture, mended before redaction. Those given must stay unchanged."""
        return exchanges

    def plain(self, exchange: Exchange) -> Exchange:
        """The exchange with its bodies unpacked. A `FixtureError` leaves it out, with that cause."""
        return exchange

    def changed(self, message: CapturedMessage, change: Change) -> CapturedMessage:
        """A copy with `change` applied to each part that can hold a secret or an address."""
        return change.message(message)

    def unreadable(self, message: CapturedMessage) -> str:
        """What the message is, if it can't be searched for secrets."""
        blocks = [each for each in message.fields.values() if type(each) is bytes and len(each) > _ID_BYTES]
        return "" if all(map(readable, [message.body, *blocks])) else "binary data"

    def names(self, exchange: Exchange) -> Iterable[str]:
        """The device's other host names that the exchange shows."""
        return ()

    def dialogues(self, exchanges: Sequence[Exchange], builder: FolderBuilder) -> list[Dialogue]:
        """An interaction for each message of a client. The device's messages are placed in them afterwards."""
        found = [self.dialogue(each, builder, self.name, self.name) for each in exchanges]
        if len({each.port for each in exchanges}) > 1:
            for dialogue in found:
                for interaction in dialogue.interactions:
                    interaction.when["port"] = dialogue.exchange.port
        return found

    def dialogue(self, exchange: Exchange, builder: FolderBuilder, channel: str, name: str) -> Dialogue:
        """One exchange as interactions.

        `channel` is the `to` that reaches its connection, and `name` starts the names of its files.
        """
        dialogue = Dialogue(exchange, self, channel, Interaction(exchange.time, None, f"{name} greeting"))
        dialogue.unplaced = [each for each in exchange.messages if each.kind != "connect"]
        sent = [each for each in dialogue.unplaced if each.from_client]
        # A request id is used once. One that comes again beside others names a thing, such as a relay.
        plain = [found for each in sent if (found := request_ids(parsed(each.body)).get(("id",))) is not None]
        answers = {
            request_ids(parsed(e.body)).get(("id",)) for e in dialogue.unplaced if plain and not e.from_client
        }
        is_request_id = len(set(plain)) == len(plain) and not answers.isdisjoint(plain)
        for message in sent:
            dialogue.interactions.append(interaction := new_interaction(message, name, is_request_id))
            interaction.when = self.when(message, interaction, builder)
        return dialogue

    def when(self, request: CapturedMessage, interaction: Interaction, builder: FolderBuilder) -> Spec:
        """The conditions for a request: its body, and each field that is no id and is not ignored."""
        protocol, when, tests = self.protocol, Spec(), []
        for name, value in request.fields.items():
            if name in protocol.ids or name in protocol.ignored:
                continue
            kind = protocol.when_keys.get(name, type(value))
            data = _as_data(name, value, kind)
            matcher, is_exact = pattern(data, builder, path=(name,))
            if name in protocol.when_keys:
                if is_exact or kind is Any:
                    when[name] = matcher if kind is Any else data
            elif is_exact and kind is bytes:
                tests.append(f'request.{name} | base64 == "{base64.b64encode(value).decode()}"')
            elif is_exact:
                tests.append(f"request.{name} == {json.dumps(value, ensure_ascii=False)}")
        if request.body or not when:
            when |= body_when(request.body, interaction, builder)
        if tests := [*tests, *([when["if"]] if "if" in when else [])]:
            when["if"] = " and ".join(tests)
        return when

    def keys(self, message: CapturedMessage) -> list[object]:
        """What a request and its answer both have, the surest first. By default, the protocol's `ids`."""
        found = tuple(repr(message.fields[name]) for name in self.protocol.ids if name in message.fields)
        return [found] if found else []

    def reply(self, message: CapturedMessage, request: Interaction | None, dialogue: Dialogue) -> Spec:
        """A message of the device as a device file has it, but with its bytes under "body".

        `request` is what it answers or follows, if that came on the same connection.
        """
        if message.raw:
            return {"raw": True, "body": message.body}
        protocol, spec = self.protocol, Spec()
        asked = request.request if request else None
        for name, value in message.fields.items():
            if name in protocol.ids and asked and asked.get(name) == value:
                spec |= {name: f"{{{{ request.{name} }}}}"} if name in protocol.reply_keys else {}
            elif name in protocol.reply_keys and value is not None:
                spec[name] = _as_literal(_as_data(name, value, protocol.reply_keys[name]))
        if message.body or not message.fields:
            spec |= with_values(message.body, echoes(request, parsed(message.body)))
        return spec or {"bytes": ""}

    def closing(self, message: CapturedMessage) -> Spec:
        """The reply that ends a connection as the device did."""
        return {"close": True}

    def push_address(self, message: CapturedMessage, dialogue: Dialogue, builder: FolderBuilder) -> str:
        """The `to` for a message that went to another address. If a request named that, its field does on replay."""
        assert message.to
        host, port = message.to
        for interaction in dialogue.interactions:
            if interaction.time <= message.time and (path := path_to_host(interaction.document, host)):
                for each in dialogue.interactions if not interaction.subscribe else ():
                    if each.when == interaction.when:
                        each.subscribe = {"to": f"{self.name}://{{{{ request.json{path} }}}}:{port}"}
                return self.name
        return f"{self.name}://127.0.0.1:{port}"

    def describe(self, call: Call, request: Message, dialogue: Dialogue) -> None:
        """Complete what the learner is told of an interaction. By default, with the fields of its `when`."""
        call.fields = {
            name: value for name, value in (call.when or {}).items() if name in (*request.fields, "port")
        }
        # Only bodies are learned from, and a condition on other fields must stay as it is.
        tests = str((call.when or {}).get("if"))
        call.is_literal = any(f"request.{name} " in tests for name in request.fields) or bool(
            call.fields and not call.body
        )

    def unwrap(self, output: CallOutput) -> None:
        """Change a message of the device to the form in which its data can be learned, if that is another."""

    def write(self, dialogues: Sequence[Dialogue], builder: FolderBuilder) -> None:
        """Put its section, and whatever else it needs, into `builder.document`."""
        interactions = [each for dialogue in dialogues for each in dialogue.interactions]
        section: Spec = {}
        if not self.is_datagram:
            greetings = [builder.step(each.greeting) for each in dialogues if each.greeting]
            if greeting := next(filter(None, greetings), None):
                section["on_connect"] = greeting
            for dialogue, own in zip(dialogues, greetings, strict=False):
                if own and own != greeting:
                    cause = "it is greeted as the first connection was"
                    builder.report.incomplete.append((dialogue.exchange.entry, cause))
        if rules := builder.rules(interactions, retried=self.is_datagram):
            section["rules"] = rules
        if section:
            builder.document[self.name] = dialogues[0].exchange.settings | section

    # Comparing with the real device.

    def when_of(self, line: str) -> Spec:
        """The mapping that a `when` stands for when it is a bare string."""
        return {"text": line}

    def request(self, when: Spec, exact: Exact) -> Message:
        """The one request that a `when` describes. Raises `Unsendable` if it leaves something open."""
        protocol = self.protocol
        fields = {name: exact(value, name) for name, value in when.items() if name in protocol.when_keys}
        body = self.request_body(when, exact)
        if body is None and ("xml" in when or not fields):
            raise Unsendable("it does not give the whole message")
        kinds = {**protocol.when_keys, **protocol.reply_keys}
        fields |= {name: as_bytes(value) for name, value in fields.items() if kinds[name] is bytes}
        own: Spec = {
            name: "1" if str in (kinds.get(name), *get_args(kinds.get(name))) else 1 for name in protocol.ids
        }
        own |= {name: as_bytes(exact("01", name)) for name in own if kinds.get(name) is bytes}
        return Message(body or b"", protocol=self.name, **(own | fields))

    def request_body(self, when: Spec, exact: Exact) -> bytes | None:
        if "json" in when:
            return encode(exact(when["json"], "json"))
        if "text" in when:
            return as_text(exact(when["text"], "text")).encode()
        return parse_hex(exact(when["bytes"], "bytes")) if "bytes" in when else None

    async def call(
        self, request: Message, send: Callable[[Message], Awaitable[Message]], credentials: "Credentials"
    ) -> Message:
        """The real device's answer. `send` asks it once, on a new connection."""
        return await send(request)

    def compared(self, reply: Message) -> dict[str, Any]:
        """The fields of an answer whose names and types must not drift."""
        left_out = (*self.protocol.ids, *self.protocol.ignored, "status", "reason", "headers")
        return {name: value for name, value in reply.fields.items() if name not in left_out}


def _as_data(name: str, value: Any, kind: Any = None) -> Any:
    """A field's value as a device file has it. Only its declared type can say that text there is hex."""
    if isinstance(value, bytes):
        if kind is not bytes:
            raise UsageError(f"can't record the field {name}: to hold bytes, its type must be bytes")
        return value.hex()
    if isinstance(value, list | tuple):
        return [_as_data(name, each) for each in value]
    return {k: _as_data(name, v) for k, v in value.items()} if isinstance(value, dict) else value


def _as_literal(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_literal(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_as_literal, value))
    return literal(value) if isinstance(value, str) else value


class Recorders:
    """The recorders of the `known` protocols for one job, each made when it is first needed.

    `chosen` has the user's options. `setups` has, by protocol, what a device file gave on loading.
    """

    def __init__(
        self,
        known: Protocols,
        chosen: Mapping[str, str] | None = None,
        setups: Mapping[str, Any] | None = None,
    ) -> None:
        self.known, self.chosen, self.setups = known, dict(chosen or {}), dict(setups or {})
        self._made: dict[str, Recorder] = {}

    def __getitem__(self, name: str) -> Recorder:
        if name not in self._made:
            protocol = self.known.named(name)
            kind = protocol.recorder or Recorder
            self._made[name] = (resolve_name(kind) if isinstance(kind, str) else kind)(protocol, self)
        return self._made[name]

    def where(self, test: Callable[[Protocol], object]) -> list[Recorder]:
        return [self[name] for name, protocol in self.known.items() if test(protocol)]

    def check_options(self, names: Iterable[str]) -> None:
        """Refuse an option that none of these protocols takes, or a wrong value."""
        recorders = [self[name] for name in names]
        offered = sorted({option for each in recorders for option in each.options})
        for option in sorted(self.chosen.keys() - set(offered)):
            advice = suggestion(option, offered) if offered else "this protocol takes none"
            raise UsageError(f"there is no option {option!r:.40}; {advice}")
        for recorder in recorders:
            recorder.settings()
            recorder.push_port(0)
