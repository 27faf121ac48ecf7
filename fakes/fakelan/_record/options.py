"""What a user says about a recording, on the command line or in a test."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True)
class Record:
    """The real device behind a fixture, for `lan.add(name, record=...)` when a URL alone is not enough.

    - `origin` says in the fixture what was recorded, such as the model and its firmware.
    - `insecure` accepts a certificate that can't be checked.
    - `udp` is the device's UDP port, if it has one beside HTTP.
    - `mdns` also records its mDNS services, which it is asked for at `mdns_port`.
    - `redact` adds fields to those that are redacted, and `keep` exempts fields. Both take globs.
    - `keep_unreadable` agrees to write payloads that can't be searched for secrets.
    """

    url: str
    _: KW_ONLY
    origin: str = "a device, through fakelan record"
    insecure: bool = False
    udp: int | None = None
    mdns: bool = False
    mdns_port: int = 5353
    redact: Sequence[str] = ()
    keep: Sequence[str] = ()
    keep_unreadable: bool = False
