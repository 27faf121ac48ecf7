"""Reads one HTTP connection into exchanges, and hands it on when a reply opens another protocol."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from fakelan.protocol import BODY_BYTES, Message, Upgrade
from fakelan.protocol.recording import CapturedMessage, Exchange, Recorder, Relay, Tap

from .exchanges import Pairs, handshake
from .passing import HELD_BYTES, HttpMessage
from .reader import Head, WireReader
from .upgrades import UpgradeRecorder

_FOR_EVER = float("inf")
_NO_CALLBACKS = re.compile(rb"(?im)^(?:origin|referer):.*")


@dataclass
class Turn:
    """One request, at `time`. `entry` names it in reports, and is empty if a fake answers it."""

    request: HttpMessage
    entry: str
    time: float
    recorded: tuple[Exchange, HttpMessage] | None = None  # with its reply


class HttpTap(Tap):
    """The tap of HTTP. Requests go on one at a time, so each can go to the real device or to a fake."""

    def __init__(self, recorder: Recorder, relay: Relay, opening: Message | None = None) -> None:
        super().__init__(recorder, relay, opening)
        self._requests, self._replies = WireReader(replies=False), WireReader(replies=True)
        self._arriving: HttpMessage | None = None  # the request that has not all been passed on
        self._reply: HttpMessage | None = None
        self._turn: Turn | None = None  # the latest
        self._is_waiting = self._is_over = False
        self._heir: Tap | None = None  # has the whole connection
        self._listener: Tap | None = None  # hears the body of a reply that may never end
        self._timers: dict[HttpMessage, Callable[[], object]] = {}

    @property
    def is_full(self) -> bool:  # type: ignore[override]
        return len(self._requests.buffer) > HELD_BYTES

    def opened(self) -> None:
        """The first request says who is to answer it."""

    def from_client(self, data: bytes) -> None:
        if self._heir:
            self._heir.from_client(data)
        else:
            self._requests.feed(data)
            self._pass_requests()

    def from_device(self, data: bytes, to: object = None) -> None:
        if self._heir:
            self._heir.from_device(data)
        else:
            self._replies.feed(data)
            self._pass_replies()

    from_fake = from_device

    def _holds(self, message: HttpMessage, resume: Callable[[], None]) -> bool:
        def give_up() -> None:
            message.has_waited = True
            resume()

        if not (self.relay.is_live and (seconds := message.seconds_to_hold)):
            self._timers.pop(message, lambda: None)()
            return False
        if message not in self._timers:
            self._timers[message] = self.relay.later(seconds, give_up)
        return True

    def _pass_requests(self) -> None:
        relay, reader = self.relay, self._requests
        while not (self._is_over or self._heir or self._replies.is_closed):
            if not self._arriving:
                if self._is_waiting or not isinstance(head := reader.next(), Head):
                    break
                self._arriving = HttpMessage(head)
            request = self._arriving
            request.collect(reader)
            if self._holds(request, self._pass_requests):
                return
            turn = self._turn if request.has_begun and self._turn else self._begin(request)
            relay.to_device(request.take(relay.links_to_device if turn.entry else None), not turn.entry)
            if not request.end:
                return
            self._arriving = None
            self._record_late_body(turn)
        if reader.is_closed and not (self._heir or (reader.buffer and self._is_waiting)):
            relay.wait_for_device(0)
            relay.end_to_device() if self._is_waiting else relay.close()

    def _begin(self, request: HttpMessage) -> Turn:
        relay = self.relay
        is_for_fake = relay.has_fake_rules() and relay.is_for_fake(request.as_request())
        entry = "" if is_for_fake else relay.entry(request.head.method or "connection")
        self._turn, self._is_waiting = Turn(request, entry, relay.now()), True
        if entry and relay.is_live:
            relay.wait_for_device(_FOR_EVER)
            relay.open_callbacks(_NO_CALLBACKS.sub(b"", request.head.raw) + request.body)
        return self._turn

    def _pass_replies(self) -> None:
        relay, reader = self.relay, self._replies
        while not (self._is_over or self._heir):
            if not (self._turn and self._is_waiting):
                self._pass_surplus()
                return
            turn = self._turn
            if not self._reply:
                reader.method = turn.request.head.method
                if not isinstance(head := reader.next(), Head):
                    return
                self._reply = self._begin_reply(turn, head)
            reply = self._reply
            reply.collect(reader)
            if self._holds(reply, self._pass_replies):
                return
            data = reply.take(relay.links_to_client if turn.entry else None)
            if not reply.end:
                if not reply.head.length:  # it may never end
                    relay.wait_for_device(0)
                relay.to_client(data)
                return
            self._reply = None
            if 100 <= reply.head.status < 200 and reply.head.status != 101:
                relay.to_client(data)
            else:
                self._end_turn(turn, reply, data)

    def _begin_reply(self, turn: Turn, head: Head) -> HttpMessage:
        reply = HttpMessage(head)
        if head.is_event_stream(turn.request.head.method):
            listener = self._listener = self._upgraded(turn, reply) if turn.entry else None
            reply.on_data = lambda data: listener.from_device(data) if listener and data else None
        return reply

    def _end_turn(self, turn: Turn, reply: HttpMessage, last: bytes) -> None:
        relay, self._is_waiting = self.relay, False
        if reply.head.status == 101:
            self._heir = (turn.entry and self._upgraded(turn, reply)) or _Passing(self.recorder, relay, turn)
        elif self._listener:
            if not self._requests.is_closed:
                self._listener.from_device(b"")
            self._listener = None
        elif turn.entry and not reply.on_data:
            self.record(turn, reply)
        relay.to_client(last, after_save=bool(turn.entry))
        relay.wait_for_device(0)
        if not self._heir:
            if not self._replies.buffer.startswith(b"HTTP/") or relay.is_live:
                self._pass_surplus()
            self._pass_requests()
            return
        for reader, take in ((self._requests, self.from_client), (self._replies, self.from_device)):
            rest = reader.leftover()
            for data in [rest] * bool(rest) + [b""] * reader.is_closed:
                take(data)

    def _upgraded(self, turn: Turn, reply: HttpMessage) -> Tap | None:
        """The tap of the protocol that this reply opens, with its exchange begun."""
        relay = self.relay
        for recorder in self.recorder.others.where(lambda each: each.carrier == Upgrade("http")):
            if isinstance(recorder, UpgradeRecorder) and recorder.is_opened_by(reply.head):
                opening = turn.request.as_request().replace(
                    protocol=recorder.name, kind="connect", method=None
                )
                tap = recorder.tap(recorder, relay, opening.replace(_reply_headers=tuple(reply.head.headers)))
                tap.exchange = relay.begin(recorder.name, turn.entry, turn.time)
                relay.add(tap.exchange, *handshake(turn.time, *self._as_sent(turn), self._as_got(reply)))
                relay.show(tap.exchange, opening, None)
                return tap
        relay.skip(turn.entry, "it upgrades to another protocol")
        return None

    def record(self, turn: Turn, reply: HttpMessage) -> None:
        request, head, relay = turn.request, reply.head, self.relay
        if not request.head.method:
            return relay.skip(turn.entry, "it is not HTTP")
        if request.is_too_large or reply.is_too_large:
            return relay.skip(turn.entry, f"a body is over the limit of {BODY_BYTES} bytes")
        is_cut = bool(reply.end and reply.end.is_cut)
        is_raw, (target, sent) = head.is_sloppy or is_cut, self._as_sent(turn)
        asked = {"method": request.head.method, "target": target, "headers": sent}
        answered = {"status": head.status, "reason": head.reason, "headers": self._as_got(reply)}
        answered["framing"] = "close" if is_cut else head.framing
        body = bytes(reply.raw) if is_raw else relay.links_to_client.swap_callbacks(bytes(reply.body))
        exchange = relay.begin("http", turn.entry, turn.time)
        relay.add(
            exchange,
            CapturedMessage(turn.time, True, self._sent_body(turn), asked),
            CapturedMessage(relay.now(), False, body, answered, raw=is_raw),
        )
        turn.recorded = exchange, reply
        if relay.is_live:
            relay.show(exchange, request.as_request(), reply.as_reply())

    def _record_late_body(self, turn: Turn) -> None:
        """A device may answer before the request's body has come."""
        if turn.recorded and (request := turn.recorded[0].messages[0]).body != (
            body := self._sent_body(turn)
        ):
            self.relay.amend(turn.recorded[0], 0, replace(request, body=body))

    def _pass_surplus(self) -> None:
        """Bytes after the reply's end, as from firmware whose Content-Length is too small."""
        data = self._replies.leftover()
        if self._turn and self._turn.recorded and data.strip() and not data.startswith(b"HTTP/"):
            exchange, reply = self._turn.recorded
            if len(reply.raw) < BODY_BYTES:
                reply.raw += data
                self.relay.amend(exchange, 1, replace(exchange.messages[1], body=bytes(reply.raw), raw=True))
        self.relay.to_client(data)

    def _sent_body(self, turn: Turn) -> bytes:
        return self.relay.links_to_device.swap_device(bytes(turn.request.body))

    def _as_sent(self, turn: Turn) -> tuple[str, Pairs]:
        """The request's target and headers, as they would be had the client dialled the device."""
        head, links = turn.request.head, self.relay.links_to_device
        own = {"host": links.device.authority} if links.device else {}
        sent = [(name, own.get(name.lower()) or _swapped(v, links.swap_device)) for name, v in head.headers]
        target = _swapped(head.target, links.swap_device)
        return re.sub(r"(?i)^https?://[^/?]*/?", "/", target), sent  # as clients write to a proxy

    def _as_got(self, reply: HttpMessage) -> Pairs:
        swap = self.relay.links_to_client.swap_callbacks
        return [(name, _swapped(value, swap)) for name, value in reply.head.headers]

    def unreachable(self, why: str) -> None:
        self._is_over, self._is_waiting = True, False
        self.relay.skip(self._turn.entry if self._turn else "", why)
        body = f"fakelan: {why}\n".encode()
        head = b"HTTP/1.1 502 Bad Gateway\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n"
        self.relay.to_client(b"%bContent-Length: %d\r\n\r\n%b" % (head, len(body), body))

    def finish(self) -> None:
        self._is_over = True
        for cancel in self._timers.values():
            cancel()
        if self._heir:
            self._heir.finish()
        elif (
            self._is_waiting and self._turn and self._turn.entry and not (self._reply and self._reply.on_data)
        ):
            self.relay.skip_unanswered(self._turn.entry)
        if not (self.relay.is_live or self._heir) and self._requests.buffer.strip():
            self.relay.skip_unanswered(self.relay.entry("connection"))


class _Passing(Tap):
    """A connection whose bytes go on, and are not recorded."""

    def __init__(self, recorder: Recorder, relay: Relay, turn: Turn) -> None:
        super().__init__(recorder, relay)
        self._is_for_fake = not turn.entry

    def from_client(self, data: bytes) -> None:
        self.relay.to_device(data, self._is_for_fake) if data else self.relay.close()

    def from_device(self, data: bytes, to: object = None) -> None:
        self.relay.to_client(data)


def _swapped(text: str, swap: Callable[[bytes], bytes]) -> str:
    return swap(text.encode(errors="surrogateescape")).decode(errors="surrogateescape")
