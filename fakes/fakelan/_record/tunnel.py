"""A connection after its upgrade: WebSocket frames pass as they are, and their messages are recorded."""

import asyncio
from contextlib import suppress

from websockets.frames import Frame, Opcode

from .._engine.message import Message
from .._engine.reply import Reply
from .._recording.exchange import WebSocket
from .._recording.websocket_stream import Unit, WebSocketStream
from .recording import Recording
from .transfer import Side

_NO_CODE = 1005


class Tunnel:
    """Without an `exchange`, it only carries bytes."""

    def __init__(self, recording: Recording, peer: str, opening: Message, exchange: WebSocket | None) -> None:
        self._recording, self._peer, self._exchange = recording, peer, exchange
        self._opening = opening.replace(protocol="websocket", method=None)
        self._is_closing = False

    async def run(self, client: Side, device: Side) -> None:
        """Until either end closes."""
        if self._exchange:
            self._recording.changed(self._exchange)
            self._tell(self._opening.replace(kind="connect"), None)
        pumps = [
            asyncio.create_task(self._pump(client, device, True)),
            asyncio.create_task(self._pump(device, client, False)),
        ]
        try:
            for done in (await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED))[0]:
                done.result()
        finally:
            for pump in pumps:
                pump.cancel()
            await asyncio.wait(pumps)
        device.stream.feed(b"")
        device.writer.close()

    async def _pump(self, source: Side, to: Side, from_client: bool) -> None:
        stream = WebSocketStream()
        data = source.leftover() or await source.read()
        while True:
            wire = []
            for unit in stream.feed(data) if self._exchange else [Unit(data)]:
                is_text = unit.opcode == Opcode.TEXT
                swapped = source.links.swap(unit.data) if is_text and unit.is_whole else unit.data
                # A deflated message may refer to earlier ones, so after one has been changed, none is deflated.
                if swapped != unit.data or (unit.was_deflated and stream.keeps_whole):
                    stream.keeps_whole |= unit.was_deflated
                    wire.append(Frame(Opcode(unit.opcode or 0), swapped).serialize(mask=from_client))
                else:
                    wire.append(unit.raw)
                if is_text or unit.opcode == Opcode.BINARY:
                    self._message(from_client, swapped if from_client else unit.data, not is_text)
                elif unit.opcode == Opcode.CLOSE:
                    self._close(from_client, unit.data)
                    if not from_client:
                        await self._recording.saved()
            if stream.failure and self._exchange:
                self._recording.frontend.problem(
                    f"{self._exchange.entry}: the rest is not recorded: {stream.failure}"
                )
                self._exchange = None
            elif not self._exchange:
                wire += [unit.raw for unit in stream.feed(b"")]
            with suppress(OSError):
                await to.write(b"".join(wire))
            if not data:
                return
            data = await source.read()

    def _message(self, from_client: bool, data: bytes, binary: bool) -> None:
        if not self._exchange:
            return
        self._recording.add_frame(self._exchange, from_client, data, binary)
        if from_client:
            self._tell(self._opening.replace(body=data, binary=binary), None)
        else:
            self._tell(None, Reply(bytes=data, binary=binary))

    def _close(self, from_client: bool, data: bytes) -> None:
        if self._exchange and not self._is_closing and not from_client:
            self._exchange.close_reason = data[2:].decode(errors="replace")
            self._exchange.close_code = int.from_bytes(data[:2]) or _NO_CODE
            self._recording.changed(self._exchange)
        self._is_closing = True

    def _tell(self, request: Message | None, reply: Reply | None) -> None:
        if self._exchange:
            self._recording.frontend.saw(self._exchange.entry, "websocket", self._peer, request, reply)
