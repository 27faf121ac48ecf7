"""One client's TCP connection, joined to one of its own to the device."""

import asyncio
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from .._capture.exchange import EventStream, Http, WebSocket, header
from .._codecs import http_reply
from .._codecs.http_request import RequestReader
from .._engine.message import Message
from .._engine.reply import Reply
from .._limits import BODY_BYTES
from .._time.timeout import real_timeout
from .._transports.sockets import join
from .links import Links
from .passage import Passage, Side
from .tape import Tape
from .tunnel import Tunnel

_CONNECT_SECONDS = 10

Route = tuple[str, int] | None  # a fake's address, or None for the real device


@dataclass
class _Turn:
    """A request that waits for its reply. `over` says whether the connection is still HTTP."""

    request: Passage
    entry: str
    time: float
    waiting: ExitStack
    exchange: Http | None = None
    over: asyncio.Future[bool] = field(default_factory=asyncio.Future)


class Relay:
    """Requests go on one at a time, so each can go to the real device or to a fake."""

    def __init__(self, tape: Tape, client: Side, from_device: Links) -> None:
        self._tape, self._client, self._from_device = tape, client, from_device
        self._peer = join(*(client.writer.get_extra_info("peername") or ("", 0))[:2])
        self._upstreams: dict[Route, Side] = {}
        self._current: Side | None = None
        self._turns: dict[Side, _Turn] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._last: tuple[Http, Passage] | None = None
        self._is_over = asyncio.Event()

    async def run(self) -> None:
        self._begin(self._requests())
        try:
            await self._is_over.wait()
            await self._stop_tasks()
            for side in self._upstreams.values():
                side.writer.close()
            self._client.writer.close()
            with suppress(OSError):
                await self._client.writer.wait_closed()
        finally:
            await self._stop_tasks()
            for side in (self._client, *self._upstreams.values()):
                side.writer.transport.abort()
            for turn in self._turns.values():
                turn.waiting.close()
                self._tape.onlooker.problem(f"{turn.entry}: not recorded: it had no whole reply")

    def _begin(self, work: Any) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            self._is_over.set()
            if not task.cancelled() and not isinstance(task.exception(), OSError):
                task.result()

        self._tasks.append(asyncio.create_task(work))
        self._tasks[-1].add_done_callback(ended)

    async def _stop_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)

    async def _requests(self) -> None:
        client, turn, upstream = self._client, None, None
        while head := await client.head():
            if turn:
                await turn.over
            request = Passage(client, head)
            await request.hold()
            route = self._tape.onlooker.route(_message(request))
            entry = "" if route else self._tape.entry(head.method or "connection")
            with ExitStack() as stack:
                self._current = None
                stack.enter_context(self._tape.onlooker.waiting() if entry else ExitStack())
                if not (upstream := self._upstreams.get(route) or await self._connect(route, entry)):
                    return
                turn = self._turns[upstream] = _Turn(request, entry, self._tape.now(), stack.pop_all())
            self._current, upstream.stream.method = upstream, head.method
            with suppress(OSError):  # a device may answer, and close, before it has read everything
                await upstream.write(await request.carry(upstream, bool(route)))
            if turn.exchange and turn.exchange.request_body != (body := self._sent_body(request)):
                turn.exchange.request_body = body
                self._tape.changed(turn.exchange)
            if (header(head.headers, "upgrade") or not request.end) and not (await turn.over and request.end):
                await self._is_over.wait()
        # A client may close its sending half and still wait for the reply.
        if turn and upstream and not turn.over.done() and upstream.writer.can_write_eof():
            upstream.writer.write_eof()
            turn.waiting.close()
            await turn.over

    async def _connect(self, route: Route, entry: str) -> Side | None:
        target = self._tape.target
        context = replace(target, insecure=True).tls if route else target.tls
        tls = {"ssl": context, "server_hostname": target.host} if context else {}
        failures = []
        for host, port in [route] if route else [(address, target.port) for address in target.addresses]:
            try:
                async with real_timeout(_CONNECT_SECONDS):
                    reader, writer = await asyncio.open_connection(host, port, **tls)  # type: ignore[arg-type]
            except OSError as error:
                failures.append(target.failure(error, self._tape.onlooker.insecure_option))
                continue
            side = self._current = self._upstreams[route] = Side(
                reader, writer, self._from_device, replies=True
            )
            self._begin(self._replies(side))
            return side
        self._tape.onlooker.problem(f"{entry}: not recorded: {failures[0]}")
        refusal = Reply(status=502, text=f"fakelan: {failures[0]}\n")
        await self._client.write(http_reply.encode(refusal, None)[0])  # type: ignore[arg-type]
        return None

    async def _replies(self, upstream: Side) -> None:
        while upstream.stream.buffer or await upstream.fill():
            if not (turn := self._turns.get(upstream)):
                await self._surplus(upstream.leftover())
            elif head := await upstream.head():
                await self._reply(upstream, turn, Passage(upstream, head))
        if upstream is not self._current:
            # The client is talking to the other one, and knows nothing of this connection.
            self._upstreams = {route: side for route, side in self._upstreams.items() if side is not upstream}
            upstream.writer.transport.abort()
            await self._is_over.wait()

    async def _surplus(self, data: bytes) -> None:
        """Bytes that no request asked for, as from firmware whose Content-Length is too small."""
        if self._last and data.strip() and not data.startswith(b"HTTP/"):
            exchange, reply = self._last
            if len(reply.raw) < BODY_BYTES:
                reply.raw += data
                exchange.raw = bytes(reply.raw)
                self._tape.changed(exchange)
        await self._client.write(data)

    async def _reply(self, upstream: Side, turn: _Turn, reply: Passage) -> None:
        head, tape, is_live = reply.head, self._tape, bool(turn.entry)
        self._last = events = None
        is_events = header(head.headers, "content-type").lower().startswith("text/event-stream")
        if (
            is_events
            and head.framing != "length"
            and head.status == 200
            and turn.request.head.method == "GET"
        ):
            events = self._events(turn, reply) if is_live else None
            reply.on_data = partial(tape.add_frame, events, False) if events else lambda data: None
            del self._turns[upstream]
            turn.waiting.close()
        await reply.hold()
        if not (reply.end or head.length):
            turn.waiting.close()  # it may never end
        last = await reply.carry(self._client, not is_live)
        if 100 <= head.status < 200 and head.status != 101:
            await self._client.write(last)
            return
        turn.waiting.close()
        self._turns.pop(upstream, None)
        if head.status == 101:
            tunnel = Tunnel(tape, self._peer, _message(turn.request), self._socket(turn, reply))
            turn.over.set_result(False)
            await self._client.write(last)
            await tunnel.run(self._client, upstream)
            return
        if is_live:
            if events:
                events.is_ended = not self._client.stream.is_closed
                tape.changed(events)
            else:
                self._exchange(turn, reply)
            await tape.saved()
        self._client.writer.write(last)
        turn.over.set_result(True)

    def _sent_body(self, request: Passage) -> bytes:
        return self._tape.shared(self._client.links.swap(bytes(request.body)))

    def _opening(self, turn: _Turn, reply: Passage) -> dict[str, Any]:
        """The request as the device saw it."""
        swap, target = self._client.links.swap, self._tape.target

        def theirs(text: str) -> str:
            return swap(text.encode(errors="surrogateescape")).decode(errors="surrogateescape")

        head = turn.request.head
        sent = [(n, target.authority if n.lower() == "host" else theirs(v)) for n, v in head.headers]
        path = theirs(head.target)
        return {
            "time": turn.time,
            "entry": turn.entry,
            "target": path if path[:1] in "/*" else "/" + "".join(path.split("/", 3)[3:]),
            "request_headers": sent,
            "headers": reply.head.headers,
        }

    def _exchange(self, turn: _Turn, reply: Passage) -> None:
        request, head, tape = turn.request, reply.head, self._tape
        if not request.head.method or request.is_too_large or reply.is_too_large:
            cause = (
                f"a body is over the limit of {BODY_BYTES} bytes" if request.head.method else "it is not HTTP"
            )
            tape.onlooker.problem(f"{turn.entry}: not recorded: {cause}")
            return
        is_cut = bool(reply.end and reply.end.is_cut)
        exchange = turn.exchange = tape.add(
            Http,
            **self._opening(turn, reply),
            method=request.head.method,
            request_body=self._sent_body(request),
            status=head.status,
            reason=head.reason,
            body=tape.shared(reply.body),
            framing="close" if is_cut else head.framing,
            raw=tape.shared(reply.raw) if head.is_sloppy or is_cut else None,
        )
        self._last = exchange, reply
        tape.onlooker.saw(turn.entry, "http", self._peer, _message(request), _journalled(reply))

    def _events(self, turn: _Turn, reply: Passage) -> EventStream:
        tape = self._tape
        exchange = tape.add(EventStream, **self._opening(turn, reply), frames=[])
        tape.changed(exchange)
        opening = _message(turn.request)._but(protocol="sse", kind="connect", method=None)
        tape.onlooker.saw(turn.entry, "sse", self._peer, opening, None)
        return exchange

    def _socket(self, turn: _Turn, reply: Passage) -> WebSocket | None:
        if turn.entry and header(reply.head.headers, "upgrade").lower() == "websocket":
            return self._tape.add(WebSocket, **self._opening(turn, reply), frames=[])
        if turn.entry:
            self._tape.onlooker.problem(f"{turn.entry}: not recorded: it upgrades to another protocol")
        return None


def _message(request: Passage) -> Message:
    """The request so far, as a device's rules and journal would have it."""
    for event in RequestReader({}).feed(bytes(request.raw)):
        if isinstance(event, Message):
            return event
    head = request.head
    message = Message("http", bytes(request.body), head.target)
    message.method = head.method
    message._raw_headers = [
        (name.encode(errors="surrogateescape"), value.encode(errors="surrogateescape"))
        for name, value in head.headers
    ]
    return message


def _journalled(reply: Passage) -> Reply:
    if reply.head.is_sloppy:
        return Reply(bytes=bytes(reply.raw), binary=False, raw=True)
    journalled = Reply(
        bytes=reply.plain or bytes(reply.body), binary=False, status=max(100, reply.head.status)
    )
    journalled._pairs = tuple(reply.head.headers)
    return journalled
