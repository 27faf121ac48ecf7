"""The public names for writing a protocol's own `Recorder`. A protocol that only has a codec needs none.

They are apart from `fakelan.protocol`, so that serving does not load them. Import them in the module of your recorder.
"""

from .._recording.drift.asking import Credentials
from .._recording.exchange import CapturedMessage, Exchange, header
from .._recording.learning.session import Call
from .._recording.learning.session import Output as Told
from .._recording.links import Links
from .._recording.live.proxy import Proxy
from .._recording.live.target import Target
from .._recording.payloads import Change
from .._recording.recorder import Exact, Recorder, Unsendable
from .._recording.redaction import readable
from .._recording.report import Report
from .._recording.rules.builder import FolderBuilder, kept_headers, literal, parsed
from .._recording.rules.interaction import Dialogue, Interaction, Output, Spec
from .._recording.tap import Relay, Tap

__all__ = [
    "Call",
    "CapturedMessage",
    "Change",
    "Credentials",
    "Dialogue",
    "Exact",
    "Exchange",
    "FolderBuilder",
    "Interaction",
    "Links",
    "Output",
    "Proxy",
    "Recorder",
    "Relay",
    "Report",
    "Spec",
    "Tap",
    "Target",
    "Told",
    "Unsendable",
    "header",
    "kept_headers",
    "literal",
    "parsed",
    "readable",
]
