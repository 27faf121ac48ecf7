"""Webhooks: HTTP requests that a device sends to a callback URL."""

from collections.abc import Mapping
from typing import Any

from fakelan.protocol import DATAGRAM_FAULTS, FaultKind, Reply

from ..http.conditions import WithRequestLine
from ..http.replies import check_encoding
from .outbox import Outboxes


class Webhook(WithRequestLine):
    """The protocol of pushes to URLs. What the receiver answers is journalled."""

    name = "webhook"
    carrier = None
    schemes = {"http": 80, "https": 443}
    reply_keys = {"method": str, "headers": Any}
    agent = Outboxes
    faulted_by_name = True
    takes_rules = False
    recorder = "fakelan.protocols.webhook.recorder:WebhookRecorder"

    @property
    def faults(self) -> Mapping[str, FaultKind]:
        return {**super().faults, **{kind: DATAGRAM_FAULTS[kind] for kind in ("drop", "duplicate")}}

    def check(self, reply: Reply) -> None:
        super().check(reply)
        check_encoding(reply)

    def describe(self, reply: Reply) -> str:
        return reply.preview_body(80)


PROTOCOL = Webhook
