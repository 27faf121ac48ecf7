"""The public names for writing a protocol. The built-in ones use them too.

Subclass `Protocol` to declare one, and `Codec` or `FrameCodec` for its bytes. Then put the class in a device's
`device.py`, or offer it from a package under the entry point group `fakelan.protocols`.
"""

from .._engine.codec import Answered, Codec, Event, FrameCodec, Invalid, More, Role
from .._engine.data import as_text
from .._engine.effects import Effect, Effects, End, Urgent, Wait
from .._engine.frozen import FrozenDict, FrozenList
from .._engine.match import Check, Condition, Equal, Matcher, Regex
from .._engine.message import Message
from .._engine.misbehaviour import DATAGRAM_FAULTS, STREAM_FAULTS, FaultKind, Victim
from .._engine.parts import decode_path, parse_fields
from .._engine.peer import Peer, deliver
from .._engine.reply import Reply, one_line
from .._engine.rule import Absent, Declined, Endpoint, Handover, Rule
from .._engine.scope import Scope
from .._errors import FakelanError, FixtureError, UsageError
from .._format.loader import Loader
from .._format.protocol import Datagram, Protocol, Stream, Upgrade
from .._format.schema import Count, Headers, Port, Step, Text, When
from .._format.schema import Reply as ReplySettings
from .._format.schema import Spec as Settings
from .._format.sections import Conversation, DatagramSection, Section, StreamSection
from .._lan.extensions import Agent, Service
from .._limits import BODY_BYTES, FRAME_BYTES, HEAD_BYTES
from .._net.addresses import is_allowed
from .._net.connection import Connection
from .._net.runner import Runner

__all__ = [
    "BODY_BYTES",
    "DATAGRAM_FAULTS",
    "FRAME_BYTES",
    "HEAD_BYTES",
    "STREAM_FAULTS",
    "Absent",
    "Agent",
    "Answered",
    "Check",
    "Codec",
    "Condition",
    "Connection",
    "Conversation",
    "Count",
    "Datagram",
    "DatagramSection",
    "Declined",
    "Effect",
    "Effects",
    "End",
    "Endpoint",
    "Equal",
    "Event",
    "FakelanError",
    "FaultKind",
    "FixtureError",
    "FrameCodec",
    "FrozenDict",
    "FrozenList",
    "Handover",
    "Headers",
    "Invalid",
    "Loader",
    "Matcher",
    "Message",
    "More",
    "Peer",
    "Port",
    "Protocol",
    "Regex",
    "Reply",
    "ReplySettings",
    "Role",
    "Rule",
    "Runner",
    "Scope",
    "Section",
    "Service",
    "Settings",
    "Step",
    "Stream",
    "StreamSection",
    "Text",
    "Upgrade",
    "Urgent",
    "UsageError",
    "Victim",
    "Wait",
    "When",
    "as_text",
    "decode_path",
    "deliver",
    "is_allowed",
    "one_line",
    "parse_fields",
]
