"""A loaded device folder: everything that devices made from it share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._engine.index import Index
from .._engine.rule import Endpoint, Layer, Rule, Write
from .._engine.template import Render
from . import schema, sections
from .document import Document
from .files import Files
from .protocols import Protocols


@dataclass
class Fixture:
    """A device file, ready to run.

    Of the `known` protocols it speaks `protocols`, and encrypts those in `tls`. `setups` has what each of
    their sections gave on loading. `state` and `fleet` are the writes that run at boot.
    """

    name: str
    spec: sections.Device
    files: Files
    document: Document
    known: Protocols
    folder: Path | None = None
    bases: list[Path] = field(default_factory=list)  # the folders that it extends
    again: "Callable[[], Fixture] | None" = None  # the same version, with its device.py run afresh
    layer: Layer = field(default_factory=Layer)
    index: Index = field(default_factory=Index)
    state: list[Write] = field(default_factory=list)
    fleet: list[Write] = field(default_factory=list)
    subject: Render | None = None  # of its certificate
    protocols: set[str] = field(default_factory=set)
    setups: dict[str, list[Any]] = field(default_factory=dict)
    channels: set[str] = field(default_factory=set)
    tls: set[str] = field(default_factory=set)
    groups: dict[str, list[str]] = field(default_factory=dict)  # the multicast groups of each protocol
    client_ports: set[tuple[str, int]] = field(default_factory=set)  # fixed ones that it sends to, by scheme
    endpoints: list[Endpoint] = field(default_factory=list)
    written: list[tuple[str, schema.Rule, Rule]] = field(default_factory=list)  # protocol, settings and rule
    file_rules: list[Rule] = field(default_factory=list)

    @property
    def boots_with_user_code(self) -> bool:
        """Whether starting a device may run a handler, or the agent or service of a protocol from outside."""
        acting = [each for name in self.protocols if (each := self.known[name]).agent or each.service]
        return any(not type(each).__module__.startswith("fakelan.") for each in acting) or any(
            self.known[each.protocol].agent for each in self.endpoints
        )
