"""SSDP datagrams, which are HTTP heads with no body."""

from collections.abc import Sequence

from fakelan.protocol import Codec, Effect, Event, Invalid, Message, one_line


class SsdpCodec(Codec):
    """The codec of SSDP, in both roles. A message with a `method` is a search or a NOTIFY; the rest answer."""

    def decode(self, data: bytes) -> Sequence[Event]:
        first, *lines = data.replace(b"\r\n", b"\n").partition(b"\n\n")[0].split(b"\n")
        words = first.decode("latin-1").split()
        headers = [(name, value) for name, _, value in (line.partition(b":") for line in lines) if name]
        head = Message(protocol="ssdp", headers=headers, _overhead=len(data))
        if len(words) == 3 and words[2].startswith("HTTP/"):
            return [head.replace(method=words[0], target=words[1])]
        if len(words) > 1 and words[0].startswith("HTTP/") and len(words[1]) == 3 and words[1].isdecimal():
            return [head.replace(status=int(words[1]), reason=" ".join(words[2:]))]
        return [Invalid(f"not SSDP: {data[:60]!r}")]

    def encode(self, message: Message, request: Message | None = None) -> Sequence[Effect]:
        if message.raw:
            return (message.body,)
        first = f"HTTP/1.1 {message.status} {one_line('a reason', message.get('reason') or 'OK')}"
        if message.method:
            first = one_line("a request line", f"{message.method} {message.target or '*'} HTTP/1.1")
        lines = [first, *(f"{name}: {value}".rstrip() for name, value in message.headers.pairs)]
        return ("\r\n".join([*lines, "", ""]).encode() + message.body,)
