"""WebSockets, event streams and UDP: gives each message of the device to the episode that caused it."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._engine.parts import parse_fields
from ..address import HOST
from ..exchange import EventStream, Exchange, Frame, Udp, WebSocket
from .draft import Draft, Episode, Spec, literal, parsed
from .http import open_path, quoted
from .matching import body_when, echoes, ids, new_episode, request_field, varies, verb, with_values

# For this long after a command, a push is put down to it and not to a poll that came in between.
_REACTION_SECONDS = 1.0
_POLLS_BETWEEN = 20  # at most


@dataclass(eq=False)
class Connection:
    """`channel` is where a push for it goes. `waiting` has its unanswered episodes, by id or by verb.

    `answered` has the others by id, for the events that follow a subscription under its id.
    """

    exchange: WebSocket | EventStream | Udp
    channel: str
    greeting: Episode
    episodes: list[Episode] = field(default_factory=list)
    waiting: dict[object, Episode] = field(default_factory=dict)
    answered: dict[object, Episode] = field(default_factory=dict)
    kept_ids: int = 0


def connections(exchanges: Sequence[Exchange], calls: list[Episode], draft: Draft) -> list[Connection]:
    streams = [each for each in exchanges if isinstance(each, WebSocket | EventStream | Udp)]
    found = [_connection(stream, draft) for stream in streams]
    owners = {episode: each for each in found for episode in (each.greeting, *each.episodes)}
    causes = sorted([*calls, *(e for c in found for e in c.episodes)], key=lambda each: each.time)
    placer = _Placer(causes, owners)
    for connection in found:
        placer.place(connection)
    return found


def _connection(stream: WebSocket | EventStream | Udp, draft: Draft) -> Connection:
    channel = "udp" if isinstance(stream, Udp) else _opening(stream.target, draft)
    name = (
        channel
        if isinstance(stream, Udp)
        else f"{'ws' if isinstance(stream, WebSocket) else 'sse'} {channel.partition('?')[0]}"
    )
    connection = Connection(stream, channel, Episode(stream.time, None, f"{name} greeting"))
    sent = [frame for frame in stream.frames if frame.from_client]
    # A request id is used once. One that comes again beside others names a thing, such as a relay.
    plain = [each for frame in sent if (each := ids(parsed(frame.data)).get(("id",))) is not None]
    answers = {
        ids(parsed(frame.data)).get(("id",)) for frame in stream.frames if plain and not frame.from_client
    }
    is_request_id = len(set(plain)) == len(plain) and not answers.isdisjoint(plain)
    for frame in sent:
        episode = new_episode(frame.time, frame.data, name, is_request_id)
        episode.when = body_when(frame.data, episode, draft)
        connection.episodes.append(episode)
    return connection


def _opening(target: str, draft: Draft) -> str:
    """An endpoint's path, with its query. A field that varies from run to run takes any value."""
    path, _, query = target.partition("?")
    fields = []
    for pair in filter(None, quoted(query).split("&")):
        [(name, value)] = parse_fields(pair).items()
        fields.append(f"{pair.partition('=')[0]}={{any}}" if varies(name, value, draft) else pair)
    return open_path(path, draft) + (f"?{'&'.join(sorted(fields))}" if fields else "")


def _keys(document: Any, found: dict[tuple[str, ...], Any]) -> list[object]:
    return [(path[-1], value) for path, value in found.items()] or [verb(document)]


class _Placer:
    """Makes each of the device's messages a reply or a push of one of `causes`, which are in time order."""

    def __init__(self, causes: list[Episode], owners: dict[Episode, Connection]) -> None:
        self._causes, self._owners = causes, owners
        self._times = [cause.time for cause in causes]
        self._commands = [cause for cause in causes if not cause.is_bare]
        self._repeats = Counter(cause.name for cause in causes)
        self._command_times = [cause.time for cause in self._commands]
        # A push goes to all of a channel's connections, so one of them speaks for the rest.
        self._speakers: dict[tuple[Episode, str], Connection] = {}

    def place(self, connection: Connection) -> None:
        stream, asked = connection.exchange, iter(connection.episodes)
        last = connection.greeting
        for frame in stream.frames:
            if frame.from_client:
                last = next(asked)
                connection.waiting |= dict.fromkeys(_keys(last.document, last.ids), last)
                continue
            document = parsed(frame.data)
            keys = [] if frame.to else [*_keys(document, ids(document)), verb(document)]
            answered = next((connection.waiting.pop(k) for k in keys if k and k in connection.waiting), None)
            if answered:
                connection.answered |= dict.fromkeys(_keys(None, answered.ids), answered)
                answered.replies.append(self._spec(connection, frame, answered, document))
                continue
            is_awaited = not last.replies and not last.ids and frame.time - last.time < _REACTION_SECONDS
            is_own = is_awaited and not frame.to and last is not connection.greeting
            self._push(connection, frame, last if is_own else self._cause(frame.time, connection), document)
        self._place_close(connection, last)

    def _place_close(self, connection: Connection, last: Episode) -> None:
        """`last` is the client's last message, or its connecting."""
        stream = connection.exchange
        if isinstance(stream, EventStream) and stream.is_ended:
            cause = self._cause(stream.frames[-1].time, connection) if stream.frames else last
            if cause is connection.greeting:
                cause.replies.append({"close": True})
            else:
                cause.pushes.append({"to": connection.channel, "close": True})
        if isinstance(stream, WebSocket) and stream.close_code is not None:
            code = stream.close_code
            sendable = 1000 <= code <= 1003 or 1007 <= code <= 1014 or 3000 <= code <= 4999
            close: Spec = {"close": code if sendable else True}
            if sendable and stream.close_reason:
                close["reason"] = literal(stream.close_reason.encode()[:123].decode(errors="ignore"))
            # After the last thing that this connection was sent.
            end = max([stream.time, *(frame.time for frame in stream.frames[-1:])])
            cause = (
                self._cause(end, connection) if stream.frames and not stream.frames[-1].from_client else last
            )
            if self._owners.get(cause) is connection:
                cause.replies.append(close)
            else:
                cause.pushes.append({"to": connection.channel, **close})

    def _cause(self, time: float, connection: Connection) -> Episode:
        opened = connection.greeting
        is_udp = isinstance(connection.exchange, Udp)
        at = bisect_right(self._times, time)
        recent = self._causes[max(0, at - _POLLS_BETWEEN) : at][::-1]
        # A command may be as bare as a poll, but it is sent less often.
        latest = min(
            (each for each in recent if time - each.time < _REACTION_SECONDS and each.time > opened.time),
            key=lambda each: self._repeats[each.name],
            default=recent[0] if recent else opened,
        )
        command = self._commands[at - 1] if (at := bisect_right(self._command_times, time)) else opened
        if not is_udp:
            latest, command = (opened if each.time < opened.time else each for each in (latest, command))
        return command if time - command.time < _REACTION_SECONDS else latest

    def _push(self, connection: Connection, frame: Frame, cause: Episode, document: Any) -> None:
        owner = self._owners.get(cause)
        spec = self._spec(connection, frame, cause if owner is connection else None, document)
        if verb(document):
            spec["name"] = f"push {verb(document)}"
        if frame.to:
            cause.pushes.append({"to": self._subscribed(connection, frame.time, *frame.to), **spec})
        elif owner is connection:
            cause.replies.append(spec)
        elif owner and owner.channel == connection.channel and self._heard(owner, frame, document):
            return  # the client that caused it was told too, in its own replies
        elif self._speakers.setdefault((cause, connection.channel), connection) is connection:
            cause.pushes.append({"to": connection.channel, **spec})

    def _heard(self, owner: Connection, frame: Frame, document: Any) -> bool:
        frames = owner.exchange.frames
        start = bisect_right(frames, frame.time - _REACTION_SECONDS, key=lambda each: each.time)
        return any(
            each.data == frame.data or (verb(document) and verb(parsed(each.data)) == verb(document))
            for each in frames[start : start + 20]
            if not each.from_client and each.time < frame.time + _REACTION_SECONDS
        )

    def _subscribed(self, connection: Connection, time: float, host: str, port: int) -> str:
        """If a message asked for pushes at this host, the same field says where they go on replay."""
        for episode in connection.episodes:
            if episode.time <= time and (path := _path_to(episode.document, host)):
                if not episode.subscribe:
                    for each in connection.episodes:
                        if each.when == episode.when:
                            each.subscribe = {"to": f"udp://{{{{ request.json{path} }}}}:{port}"}
                return "udp"
        return f"udp://127.0.0.1:{port}"

    def _spec(self, connection: Connection, frame: Frame, request: Episode | None, document: Any) -> Spec:
        if isinstance(connection.exchange, EventStream):
            return {"raw": True, "body": frame.data}
        is_call = request and request.document is not None and document is not None
        sets = echoes(request, document) if request and is_call else {}
        for path, value in ids(document).items() if isinstance(connection.exchange, WebSocket) else ():
            if path not in sets and (subscription := connection.answered.get((path[-1], value))):
                sets[path] = f"connection.get({_kept_id(connection, subscription, path[-1])!r}, {value!r})"
        spec = with_values(frame.data, sets)
        if isinstance(connection.exchange, WebSocket) and (frame.binary or document is None):
            spec["binary"] = frame.binary
        return spec


def _kept_id(connection: Connection, subscription: Episode, key: str) -> str:
    """The name under which a connection keeps the id that its client gave this request."""
    if not subscription.keeps:
        connection.kept_ids += 1
        path = next(path for path in subscription.ids if path[-1] == key)
        subscription.keeps = f"subscription_{connection.kept_ids}", request_field(path)
    return subscription.keeps[0]


def _path_to(value: Any, host: str) -> str:
    for key, item in value.items() if isinstance(value, dict) else ():
        if key.isidentifier() and (item in (host, HOST) or _path_to(item, host)):
            return f".{key}{_path_to(item, host)}"
    return ""
