"""Server-sent events (HTML standard, section 9.2), on the HTTP port."""

from collections.abc import Sequence

from fakelan.protocol import (
    Count,
    Endpoint,
    Handover,
    Headers,
    Loader,
    Message,
    Reply,
    Scope,
    Settings,
    Step,
    Upgrade,
    one_line,
)

from ..http.conditions import WithRequestLine
from ..http.opening import opening_conditions
from .codec import SseCodec


class SseSection(Settings):
    """A server-sent event stream on the HTTP port. `times` limits its connections."""

    path: str = "/"
    headers: Headers | None = None
    on_connect: Step | None = None
    times: Count | None = None


class Sse(WithRequestLine):
    """The protocol of event streams: an HTTP reply that never ends, with an event for each push."""

    name = "sse"
    carrier = Upgrade("http")
    codec = SseCodec
    settings = SseSection
    several = True
    reply_keys = {"event": str, "id": str}
    faulted_by_name = True
    takes_rules = False
    recorder = "fakelan.protocols.sse.recorder:SseRecorder"

    def load(self, loader: Loader) -> None:
        section: SseSection = loader.settings
        endpoint, headers = loader.add_endpoint(section.path), loader.headers(section.headers)

        def handshake(scope: Scope) -> list[Reply]:
            return [_head(scope["request"], endpoint, headers(scope))]

        loader.add_handler(opening_conditions(section.path, loader), handshake, section.times)

    def check(self, reply: Reply) -> None:
        for key in self.reply_keys:
            one_line(f"an event's {'name' if key == 'event' else key}", str(reply.get(key, "")))


def _head(request: Message, endpoint: Endpoint, extra: Sequence[tuple[str, str]]) -> Reply:
    given = {name.lower() for name, _ in extra}
    usual = [("Content-Type", "text/event-stream"), ("Cache-Control", "no-cache")]
    lines = [pair for pair in extra if pair[0].lower() != "content-encoding"]
    reply = Reply(headers=lines + [pair for pair in usual if pair[0].lower() not in given], framing="chunks")
    return reply if request.method == "HEAD" else reply.replace(opens=Handover(endpoint, {}))


PROTOCOL = Sse
