"""Gives the learner a recording's dialogues as the calls that it takes, and as the turns that replay them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._engine.data import encode
from ..._engine.message import Message
from ..._format.protocol import Datagram
from ..address import templates_in
from ..rules.interaction import Dialogue, Interaction, Output, Spec
from .replay import Turn
from .session import Call, CallOutput

if TYPE_CHECKING:
    from ..recorder import Recorder

_NOT_ENVELOPE = ("body", "type", "name", "to", "set", "indent")


def turns(dialogues: Sequence[Dialogue]) -> dict[Interaction, Turn]:
    """The turn of each interaction, in time order."""
    found: dict[Interaction, Turn] = {}
    senders = {id(message): each.recorder for each in dialogues for message in each.unplaced}
    for dialogue in dialogues:
        protocol = dialogue.recorder.protocol
        if protocol.carrier and not (protocol.is_discovery or protocol.service):
            found |= {each: _turn(dialogue, each, senders) for each in _interactions(dialogue)}
    found = dict(sorted(found.items(), key=lambda each: each[0].time))
    _add_audiences(found, [each for each in dialogues if each.greeting and each.exchange.messages])
    return found


def _interactions(dialogue: Dialogue) -> list[Interaction]:
    """A datagram that got no answer was lost, if an equal one was answered. It is dropped from the dialogue."""
    if not isinstance(dialogue.recorder.protocol.carrier, Datagram):
        return [*filter(None, [dialogue.greeting]), *dialogue.interactions]
    answered = {encode(each.when) for each in dialogue.interactions if each.outputs or each.subscribe}
    dialogue.interactions[:] = [
        each
        for each in dialogue.interactions
        if each.outputs or each.subscribe or encode(each.when) not in answered
    ]
    return dialogue.interactions


def _turn(dialogue: Dialogue, interaction: Interaction, senders: dict[int, "Recorder"]) -> Turn:
    recorder, request = dialogue.recorder, interaction.request
    when = recorder.when_of(interaction.when) if isinstance(interaction.when, str) else interaction.when
    call = Call((recorder.name, dialogue.channel), when, body=request.body if request else b"")
    call.outputs = [_output(each, interaction) for each in interaction.outputs]
    for placed, output in zip(interaction.outputs, call.outputs, strict=True):
        senders.get(id(placed.message), recorder).unwrap(output)
    call.actions = {
        key: each for key, each in (("subscribe", interaction.subscribe), ("set", interaction.sets)) if each
    }
    if dialogue.greeting and not recorder.is_datagram:
        call.channel = dialogue.channel
    opening = dialogue.exchange.messages[0] if dialogue.exchange.messages else None
    sent = request or (opening if opening and opening.kind == "connect" and opening.from_client else None)
    fields: Spec = (sent.fields if sent else {}) | {"protocol": recorder.name}
    message = Message(sent.body if sent else b"", **fields)
    recorder.describe(call, message, dialogue)
    return Turn(
        call, recorder.name, message, dialogue if dialogue.greeting else None, port=dialogue.exchange.port
    )


def _output(placed: Output, interaction: Interaction) -> CallOutput:
    """The learner's form of an output, with the body as it was recorded.

    Of the ids that a literal reply sets, those of the connection stay.
    """
    spec, body = placed.spec, placed.message.body if "body" in placed.spec else b""
    envelope = {key: value for key, value in spec.items() if key not in _NOT_ENVELOPE}
    if kept := {path: value for path, value in spec.get("set", {}).items() if "connection." in value}:
        envelope["set"] = kept
    if swaps := templates_in(body):
        envelope["replace"] = swaps
    is_notice = not placed.is_answer and "to" not in spec
    return CallOutput(body, envelope, spec.get("to"), is_notice and interaction.request is not None)


def _add_audiences(found: dict[Interaction, Turn], connections: list[Dialogue]) -> None:
    """A listener is known to be there from its connecting or subscribing until it was last heard of."""
    ends: list[tuple[float, object]] = [(each.exchange.messages[-1].time, each) for each in connections]
    starts: dict[Interaction, dict[object, str]] = {}
    last_pushes: dict[str, float] = {}
    giver = None
    for interaction, turn in found.items():
        if turn.call.when is None or interaction.subscribe:
            starts[interaction] = {turn.connection: turn.call.channel or turn.protocol}
        giver = interaction if interaction.sets else giver
        given_addresses = (each.to for each in turn.call.outputs if each.to and "{{" in each.to)
        for to in given_addresses:
            if to not in last_pushes:
                starts.setdefault(giver or interaction, {})[to] = to
            last_pushes[to] = interaction.time
    ends = sorted([*ends, *((time, to) for to, time in last_pushes.items())], key=lambda each: -each[0])
    listening: dict[object, str] = {}
    audience = frozenset[str]()
    for interaction, turn in found.items():
        closed = []
        while ends and ends[-1][0] < interaction.time:
            closed.append(ends.pop()[1])
            listening.pop(closed[-1], None)
        if closed or interaction in starts:
            listening |= starts.get(interaction, {})
            turn.closed, audience = closed, frozenset(listening.values())
        turn.call.audience = audience
