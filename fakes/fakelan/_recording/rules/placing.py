"""Gives each message of a device to the interaction that caused it, on whatever connection that came."""

from bisect import bisect_right
from collections import Counter, deque
from typing import Any

from ..._format.protocol import Stream
from ..exchange import CapturedMessage
from .builder import FolderBuilder, parsed
from .interaction import Dialogue, Interaction, Output, Spec
from .matching import request_ids, verb

# For this long after a command, a push is put down to it and not to a poll that came in between.
_REACTION_SECONDS = 1.0
_POLLS_BETWEEN = 20  # at most


def place(builder: FolderBuilder) -> None:
    placer = _Placer(builder)
    for dialogue in builder.dialogues:
        if dialogue.unplaced:
            placer.place(dialogue)


def _keys(document: Any, found: dict[tuple[str, ...], Any]) -> list[object]:
    return [(path[-1], value) for path, value in found.items()] or [verb(document)]


class _Placer:
    """Makes each of the device's messages a reply or a push of one of the interactions."""

    def __init__(self, builder: FolderBuilder) -> None:
        self._builder, dialogues = builder, builder.dialogues
        self._owners = {e: d for d in dialogues if d.greeting for e in (d.greeting, *d.interactions)}
        self._causes = sorted((e for d in dialogues for e in d.interactions), key=lambda each: each.time)
        self._times = [cause.time for cause in self._causes]
        self._commands = [cause for cause in self._causes if not cause.is_bare]
        self._repeats = Counter(cause.name for cause in self._causes)
        self._command_times = [cause.time for cause in self._commands]
        # A push goes to all of a channel's connections, so one of them speaks for the rest.
        self._speakers: dict[tuple[Interaction, str], Dialogue] = {}

    def place(self, dialogue: Dialogue) -> None:
        assert dialogue.greeting
        recorder, asked, last = dialogue.recorder, iter(dialogue.interactions), dialogue.greeting
        waiting: dict[object, Interaction] = {}  # those with no answer yet, by id or by verb
        in_turn: deque[Interaction] = deque()
        previous = None
        for message in dialogue.unplaced:
            if message.from_client:
                last = next(asked)
                waiting |= dict.fromkeys(recorder.keys(message) or _keys(last.document, last.ids), last)
                in_turn += [last] if recorder.protocol.in_turn else []
            elif message.kind == "close":
                self._place_close(dialogue, message, previous, last)
            else:
                document = parsed(message.body)
                own = recorder.keys(message)
                keys = [] if message.to else own or [*_keys(document, request_ids(document)), verb(document)]
                answered = next((waiting.pop(key) for key in keys if key and key in waiting), None)
                if in_turn and not (own or message.to):
                    answered = in_turn.popleft()
                if answered:
                    dialogue.answered |= dict.fromkeys(_keys(None, answered.ids), answered)
                    answered.outputs.append(
                        Output(message, recorder.reply(message, answered, dialogue), True)
                    )
                else:
                    self._place_unasked(dialogue, message, last, document)
            previous = message

    def _place_unasked(
        self, dialogue: Dialogue, message: CapturedMessage, last: Interaction, document: Any
    ) -> None:
        """Place a message that no id ties to a request. `last` is the client's last message, or its connecting."""
        recorder = dialogue.recorder
        has_id = bool(last.ids or (last.request and recorder.keys(last.request)))
        is_awaited = not last.replies and not has_id and message.time - last.time < _REACTION_SECONDS
        is_answer = is_awaited and not message.to and last is not dialogue.greeting
        cause = last if is_answer else self._cause(message.time, dialogue)
        owner = self._owners.get(cause)
        spec = recorder.reply(message, cause if owner is dialogue else None, dialogue)
        if verb(document):
            spec["name"] = f"push {verb(document)}"
        to: Spec = {"to": dialogue.channel}
        if message.to:
            if not (address := recorder.push_address(message, dialogue, self._builder)):
                return
            to = {"to": address}
        elif owner is dialogue:
            to = {}
        elif owner and owner.channel == dialogue.channel and self._heard(owner, message, document):
            return  # the client that caused it was told too, in its own replies
        elif self._speakers.setdefault((cause, dialogue.channel), dialogue) is not dialogue:
            return
        cause.outputs.append(Output(message, to | spec, is_answer))

    def _place_close(
        self, dialogue: Dialogue, close: CapturedMessage, previous: CapturedMessage | None, last: Interaction
    ) -> None:
        """Place the device's close after the last thing that this connection was sent."""
        has_own_port = isinstance(dialogue.recorder.protocol.carrier, Stream)
        if has_own_port and previous and close.time - previous.time > _REACTION_SECONDS:
            return  # the device dropped an idle connection, which no message caused
        cause = last
        if previous and not previous.from_client:
            is_own = has_own_port and any(each.message is previous for each in last.outputs)
            cause = last if is_own else self._cause(previous.time, dialogue)
        to = {} if self._owners.get(cause) is dialogue else {"to": dialogue.channel}
        cause.outputs.append(Output(close, to | dialogue.recorder.closing(close), False))

    def _cause(self, time: float, dialogue: Dialogue) -> Interaction:
        opened, recorder = dialogue.greeting, dialogue.recorder
        assert opened
        is_connected = not recorder.is_datagram and recorder.protocol.carrier is not None
        since = opened.time if recorder.protocol.carrier else -float("inf")
        at = bisect_right(self._times, time)
        recent = self._causes[max(0, at - _POLLS_BETWEEN) : at][::-1]
        # A command may be as bare as a poll, but it is sent less often.
        latest = min(
            (each for each in recent if time - each.time < _REACTION_SECONDS and each.time > since),
            key=lambda each: self._repeats[each.name],
            default=recent[0] if recent else opened,
        )
        at = bisect_right(self._command_times, time)
        if not (at or is_connected):
            return latest
        command = self._commands[at - 1] if at else opened
        if is_connected:
            latest, command = (opened if each.time < opened.time else each for each in (latest, command))
        return command if time - command.time < _REACTION_SECONDS else latest

    def _heard(self, owner: Dialogue, message: CapturedMessage, document: Any) -> bool:
        others = owner.unplaced
        start = bisect_right(others, message.time - _REACTION_SECONDS, key=lambda each: each.time)
        return any(
            (each.body, each.fields) == (message.body, message.fields)
            or (verb(document) and verb(parsed(each.body)) == verb(document))
            for each in others[start : start + 20]
            if not each.from_client and each.time < message.time + _REACTION_SECONDS
        )
