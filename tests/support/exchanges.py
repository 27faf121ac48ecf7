"""Captured traffic of the built-in protocols, built in tests."""

from fakelan.protocol.recording import CapturedMessage, Exchange
from fakelan.protocols.http.exchanges import handshake, request_with_reply

http = request_with_reply


def udp(**keys):
    return Exchange(protocol="udp", **keys)


def websocket_exchange(target, messages=(), **keys):
    return Exchange(protocol="websocket", messages=[*handshake(0, target, [], []), *messages], **keys)


def mdns(type, name, txt=None, **keys):
    service = CapturedMessage(0, False, fields={"type": type, "name": name, "txt": txt or {}})
    return Exchange(protocol="mdns", messages=[service], **keys)
