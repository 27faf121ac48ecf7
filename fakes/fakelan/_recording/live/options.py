"""What a user says about a recording, on the command line or in a test."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from ..._table import RecordShorthands
from ..recorder import Recorders
from .target import Target


@dataclass(frozen=True)
class Record(RecordShorthands):
    """The real device behind a fixture, for `lan.add(name, record=...)` when a URL alone is not enough.

    - `origin` says in the fixture what was recorded, such as the model and its firmware.
    - `insecure` accepts a certificate that can't be checked.
    - `also` maps the device's other protocols to their ports, or to None for the usual one. `udp=PORT` and
      `mdns=True`, with `mdns_port`, are short for that.
    - `options` are the protocols' own, such as a `framing`.
    - `redact` adds fields to those that are redacted, and `keep` exempts fields. Both take globs.
    - `keep_unreadable` agrees to write payloads that can't be searched for secrets.
    - `literal` plays the recorded answers back in order, and learns no state.
    """

    url: str
    _: KW_ONLY
    origin: str = "a device, through fakelan record"
    insecure: bool = False
    also: Mapping[str, int | None] = field(default_factory=dict)
    options: Mapping[str, object] = field(default_factory=dict)
    redact: Sequence[str] = ()
    keep: Sequence[str] = ()
    keep_unreadable: bool = False
    literal: bool = False

    def _target(self) -> Target:
        return Target.parse(self.url, self.insecure, {**self.shorthand_ports(), **self.also})

    def _recorders(self, target: Target) -> Recorders:
        recorders = Recorders(target.known, {name: str(value) for name, value in self.options.items()})
        recorders.check_options(target.ports)
        return recorders
