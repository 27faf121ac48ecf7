"""Turns clean exchanges into the rules of a device file."""

from collections.abc import Sequence
from typing import Any

from ..exchange import EventStream, Exchange, Http, Mdns, Ssdp, Stub, Udp, Web, WebSocket
from . import discovery, http, streams
from .draft import Draft, Episode
from .endpoints import endpoints
from .stubs import stub_rule

__all__ = ["Draft", "describe"]


def describe(exchanges: Sequence[Exchange], draft: Draft) -> dict[str, Any]:
    """The sections of a device file. Empty if there is nothing to serve."""
    calls = http.episodes([each for each in exchanges if type(each) is Http], draft)
    connections = streams.connections(exchanges, calls, draft)
    rules = draft.rules(calls) + [stub_rule(each, draft) for each in exchanges if isinstance(each, Stub)]
    datagrams: list[Episode] = [e for c in connections if isinstance(c.exchange, Udp) for e in c.episodes]
    added: dict[str, Any] = {
        "http": rules,
        "websocket": endpoints(connections, WebSocket, draft),
        "sse": endpoints(connections, EventStream, draft),
        "udp": draft.rules(datagrams, retried=True),
    }
    ports = {"http": next((e.port for e in exchanges if isinstance(e, Web)), 0)}
    ports["udp"] = next((e.port for e in exchanges if isinstance(e, Udp)), 0) if datagrams else 0
    added["mdns"] = discovery.services([e for e in exchanges if isinstance(e, Mdns)], ports, draft)
    search = discovery.search([e for e in exchanges if isinstance(e, Ssdp)])
    if not any(added.values()) and not search:
        return {}
    document: dict[str, Any] = {}
    if any(isinstance(each, Stub) and b'"scenarios.' in each.rule for each in exchanges):
        document["state"] = {"scenarios": {}}
    if any(ports.values()):
        document["ports"] = {name: port for name, port in ports.items() if port}
    if rules or added["websocket"] or added["sse"] or search:
        document["http"] = {"files": False}
    for name, items in added.items():
        if items:
            document[name] = {**document.get(name, {}), "rules": items} if name in ("http", "udp") else items
    return document | ({"ssdp": search} if search else {})
