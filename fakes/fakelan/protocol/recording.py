"""The public names for writing a protocol's own `Recorder`. A protocol that only has a codec needs none.

They are apart from `fakelan.protocol`, so that serving does not load them. Import them in the module of your recorder.
"""

from .._net.addresses import join as join_address
from .._recording.change import Change
from .._recording.drift.asking import Credentials
from .._recording.exchange import CapturedMessage, Exchange, header
from .._recording.learning.session import Call, CallOutput
from .._recording.links import Links
from .._recording.live.proxy import Proxy
from .._recording.live.target import Target
from .._recording.recorder import Exact, Recorder, Unsendable
from .._recording.redaction import has_stand_in, readable
from .._recording.report import Report
from .._recording.rules.builder import (
    FolderBuilder,
    Rank,
    is_header_name,
    kept_headers,
    literal,
    parsed,
    valid_text,
)
from .._recording.rules.interaction import Dialogue, Interaction, Output, Spec
from .._recording.rules.matching import (
    body_when,
    echoes,
    new_interaction,
    pattern,
    request_field,
    request_ids,
    varies,
    with_values,
)
from .._recording.tap import Relay, Tap

__all__ = [
    "Call",
    "CallOutput",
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
    "Rank",
    "Recorder",
    "Relay",
    "Report",
    "Spec",
    "Tap",
    "Target",
    "Unsendable",
    "body_when",
    "echoes",
    "has_stand_in",
    "header",
    "is_header_name",
    "join_address",
    "kept_headers",
    "literal",
    "new_interaction",
    "parsed",
    "pattern",
    "readable",
    "request_field",
    "request_ids",
    "valid_text",
    "varies",
    "with_values",
]
