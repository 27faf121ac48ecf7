"""What the recorders of protocols on the HTTP port share, and how connections become endpoints."""

import re
from collections.abc import Iterable, Sequence

from msgspec.json import encode

from fakelan.protocol import FixtureError, Message, parse_fields
from fakelan.protocol.recording import (
    Call,
    CapturedMessage,
    Change,
    Dialogue,
    Exchange,
    FolderBuilder,
    Recorder,
    Spec,
    kept_headers,
    varies,
)

from .exchanges import FIXED
from .reader import Head
from .rules import open_path, quoted


class WebRecorder(Recorder):
    """The recorder of a protocol whose exchanges start with an HTTP request."""

    def plain(self, exchange: Exchange) -> Exchange:
        if not exchange.target.startswith("/"):
            raise FixtureError("it is not a request for a path")
        return exchange

    def changed(self, message: CapturedMessage, change: Change) -> CapturedMessage:
        return change.message(message, FIXED)

    def names(self, exchange: Exchange) -> Iterable[str]:
        return [re.sub(r":\d+$", "", exchange.messages[0].header("host")).strip("[]")]


class UpgradeRecorder(WebRecorder):
    """The recorder of a protocol that takes over an HTTP connection. `short_name` starts the names of its files."""

    short_name = ""

    def is_opened_by(self, reply: Head) -> bool:
        raise NotImplementedError

    def dialogues(self, exchanges: Sequence[Exchange], builder: FolderBuilder) -> list[Dialogue]:
        paths = ((each, _opening(each.target, builder)) for each in exchanges)
        return [
            self.dialogue(e, builder, path, f"{self.short_name} {path.partition('?')[0]}")
            for e, path in paths
        ]

    def describe(self, call: Call, request: Message, dialogue: Dialogue) -> None:
        """A handshake has nothing to learn from."""

    def endpoint(self, dialogue: Dialogue) -> Spec:
        """The settings of the endpoint that would open this connection."""
        return {
            "path": dialogue.channel,
            **kept_headers(dialogue.exchange.messages[1].headers, ("sec-websocket-",)),
        }

    def write(self, dialogues: Sequence[Dialogue], builder: FolderBuilder) -> None:
        """Connections in a row that open alike share an endpoint. One that opens differently gets the next."""
        runs: dict[str, list[tuple[Spec, list[Dialogue]]]] = {}
        for dialogue in dialogues:
            opening = self.endpoint(dialogue)
            if dialogue.greeting and (step := builder.step(dialogue.greeting)):
                opening["on_connect"] = step
            earlier = runs.setdefault(dialogue.channel, [])
            if earlier and encode(earlier[-1][0]) == encode(opening):
                earlier[-1][1].append(dialogue)
            else:
                earlier.append((opening, [dialogue]))
        specs = builder.document[self.name] = []
        builder.document.setdefault("http", {"files": False})
        # A path with no query takes any, so it goes after those that have one.
        for _, run in sorted(runs.items(), key=lambda each: "?" not in each[0]):
            everything = [one for _, members in run for each in members for one in each.interactions]
            for number, (opening, members) in enumerate(run, 1):
                own = [one for each in members for one in each.interactions]
                # A client that reconnects at other moments than the recorded one still gets its answers.
                asked = {encode(each.when) for each in own}
                rest = [e for e in everything if encode(e.when) not in asked] if len(run) <= 20 else []
                rules = builder.rules(own + rest)
                times = {"times": len(members)} if number < len(run) else {}
                specs.append(opening | times | ({"rules": rules} if rules else {}))


def _opening(target: str, builder: FolderBuilder) -> str:
    """An endpoint's path, with its query. A field that varies from run to run takes any value."""
    path, _, query = target.partition("?")
    fields = []
    for pair in filter(None, quoted(query).split("&")):
        [(name, value)] = parse_fields(pair).items()
        fields.append(f"{pair.partition('=')[0]}={{any}}" if varies(name, value, builder) else pair)
    return open_path(path, builder) + (f"?{'&'.join(sorted(fields))}" if fields else "")
