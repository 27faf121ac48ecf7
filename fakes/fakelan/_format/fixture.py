"""A loaded device folder: everything that devices made from it share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .._codecs.framing import Codec, Delimited, Framing
from .._engine.index import Index
from .._engine.rule import Endpoint, Layer, Rule, Write
from .._engine.template import Render
from . import sections
from .document import Document
from .files import Files


class Service(NamedTuple):
    """An mDNS service. `type` ends in .local, and `port` is a protocol or a number."""

    type: str
    name: Render
    txt: dict[str, Render]
    port: str | int | None
    place: object


@dataclass
class Fixture:
    """`protocols` are those that it speaks, and `tls` those that it encrypts. `state` and `fleet` run at boot."""

    name: str
    spec: sections.Device
    files: Files
    document: Document
    folder: Path | None = None
    again: "Callable[[], Fixture] | None" = None  # the same version, with its device.py run afresh
    layer: Layer = field(default_factory=Layer)
    index: Index = field(default_factory=Index)
    state: list[Write] = field(default_factory=list)
    fleet: list[Write] = field(default_factory=list)
    protocols: set[str] = field(default_factory=set)
    channels: set[str] = field(default_factory=set)
    tls: set[str] = field(default_factory=set)
    subject: Render | None = None  # of its certificate
    codecs: dict[str, Codec] = field(default_factory=dict)
    framing: Framing = field(default_factory=lambda: Delimited(b"\n"))
    tcp: Endpoint | None = None
    websockets: list[Endpoint] = field(default_factory=list)
    services: list[Service] = field(default_factory=list)
    file_rules: list[Rule] = field(default_factory=list)  # the last of the layer's rules
