"""One client's TCP connection, joined to one of its own to the device."""

import asyncio
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from .._clock.timeout import real_timeout
from .._engine.reply import Reply
from .._net.addresses import join
from .._recording.exchange import header
from ..protocols.http import replies as http_reply
from .links import Links
from .recording import Recording, Route
from .transfer import Side, Transfer
from .tunnel import Tunnel
from .turn import Turn, as_message

_CONNECT_SECONDS = 10


class Relay:
    """Requests go on one at a time, so each can go to the real device or to a fake."""

    def __init__(self, recording: Recording, client: Side, from_device: Links) -> None:
        self._recording, self._client, self._from_device = recording, client, from_device
        self._peer = join(*(client.writer.get_extra_info("peername") or ("", 0))[:2])
        self._upstreams: dict[Route, Side] = {}
        self._current: Side | None = None  # the upstream of the latest request
        self._turns: dict[Side, Turn] = {}  # by upstream, the request that waits for its reply
        self._tasks: list[asyncio.Task[None]] = []
        self._answered: Turn | None = None  # the latest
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
                turn.not_recorded("it had no whole reply")

    def _begin(self, work: Coroutine[Any, Any, None]) -> None:
        """The relay is over when any of its tasks ends."""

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
            request = Transfer(client, head)
            await request.hold()
            route = self._recording.frontend.route(as_message(request))
            entry = "" if route else self._recording.entry(head.method or "connection")
            with ExitStack() as stack:
                self._current = None
                if entry:
                    stack.enter_context(self._recording.frontend.waiting())
                if not (upstream := self._upstreams.get(route) or await self._connect(route, entry)):
                    return
                turn = Turn(
                    self._recording,
                    self._peer,
                    client.links,
                    request,
                    entry,
                    self._recording.now(),
                    stack.pop_all(),
                )
            self._turns[upstream] = turn
            self._current, upstream.stream.method = upstream, head.method
            with suppress(OSError):  # a device may answer, and close, before it has read everything
                await upstream.write(await request.carry(upstream, is_verbatim=not entry))
            turn.record_late_body()
            # After an upgrade, or a request that could not be sent whole, what follows is no request.
            if not request.end or (header(head.headers, "upgrade") and not await turn.over):
                await self._is_over.wait()
        # A client may close its sending half and still wait for the reply.
        if turn and upstream and not turn.over.done() and upstream.writer.can_write_eof():
            upstream.writer.write_eof()
            turn.waiting.close()
            await turn.over

    async def _connect(self, route: Route, entry: str) -> Side | None:
        target = self._recording.target
        context = replace(target, insecure=True).tls if route else target.tls
        tls = {"ssl": context, "server_hostname": target.host} if context else {}
        failures = []
        for host, port in [route] if route else [(address, target.port) for address in target.addresses]:
            try:
                async with real_timeout(_CONNECT_SECONDS):
                    reader, writer = await asyncio.open_connection(host, port, **tls)  # type: ignore[arg-type]
            except OSError as error:
                failures.append(target.failure(error, self._recording.frontend.insecure_option))
                continue
            side = self._current = self._upstreams[route] = Side(
                reader, writer, self._from_device, replies=True
            )
            self._begin(self._replies(side))
            return side
        self._recording.frontend.problem(f"{entry}: not recorded: {failures[0]}")
        refusal = Reply(status=502, text=f"fakelan: {failures[0]}\n")
        await self._client.write(http_reply.encode(refusal.replace(close=True), 0)[0])  # type: ignore[arg-type]
        return None

    async def _replies(self, upstream: Side) -> None:
        while upstream.stream.buffer or await upstream.fill():
            if not (turn := self._turns.get(upstream)):
                surplus = upstream.leftover()
                if self._answered:
                    self._answered.record_surplus(surplus)
                await self._client.write(surplus)
            elif head := await upstream.head():
                await self._reply(upstream, turn, Transfer(upstream, head))
        if upstream is not self._current:
            # The client is talking to the other one, and knows nothing of this connection.
            self._upstreams = {route: side for route, side in self._upstreams.items() if side is not upstream}
            upstream.writer.transport.abort()
            await self._is_over.wait()

    async def _reply(self, upstream: Side, turn: Turn, reply: Transfer) -> None:
        head, recording, is_live = reply.head, self._recording, bool(turn.entry)
        self._answered, events = turn, None
        if _is_event_stream(turn.request, reply):
            events = turn.record_events(reply) if is_live else None
            reply.on_data = partial(recording.add_frame, events, False) if events else lambda data: None
            del self._turns[upstream]
            turn.waiting.close()
        await reply.hold()
        if not (reply.end or head.length):
            turn.waiting.close()  # it may never end
        last = await reply.carry(self._client, is_verbatim=not is_live)
        if 100 <= head.status < 200 and head.status != 101:
            await self._client.write(last)
            return
        turn.waiting.close()
        self._turns.pop(upstream, None)
        if head.status == 101:
            exchange = turn.record_upgrade(reply) if is_live else None
            turn.over.set_result(False)
            await self._client.write(last)
            await Tunnel(recording, self._peer, as_message(turn.request), exchange).run(
                self._client, upstream
            )
            return
        if is_live:
            if events:
                events.is_ended = not self._client.stream.is_closed
                recording.changed(events)
            else:
                turn.record_http(reply)
            await recording.saved()
        self._client.writer.write(last)
        turn.over.set_result(True)


def _is_event_stream(request: Transfer, reply: Transfer) -> bool:
    head = reply.head
    is_events = header(head.headers, "content-type").lower().startswith("text/event-stream")
    return is_events and request.head.method == "GET" and head.status == 200 and head.framing != "length"
