"""How Modbus is recorded and imported: as tables and a state or, where that is not wanted, as literal rules."""

import re
from collections.abc import Sequence
from struct import pack, unpack
from typing import Any

from msgspec.structs import replace

from fakelan.protocol import Message
from fakelan.protocol.recording import (
    CapturedMessage,
    Change,
    Dialogue,
    FolderBuilder,
    Interaction,
    Recorder,
    Spec,
    Tap,
)

from .functions import FUNCTIONS
from .learning import learn

# SunSpec's common model: its id 1 and its length, 48 registers of maker, model, options and version, and then SN.
_BEFORE_SERIAL = rb"\x00\x01\x00[\x41\x42][!-~][\x00 -~]{95}"
_TEXT = re.compile(
    rb"(?<=%b)(?P<serial>[!-~][ -~]{0,31})|[ -~](?:(?<!%b)[ -~]){5,}" % ((_BEFORE_SERIAL,) * 2)
)


class ModbusTap(Tap):
    """A tap that keeps the transaction id, which pairs the answers of a device that gives them out of order."""

    def captured_fields(self, message: Message) -> dict[str, Any]:
        fields = {name: value for name, value in message.fields.items() if name != "points"}
        return fields | {"transaction": message.get("_transaction")}


class ModbusRecorder(Recorder):
    """The recorder of Modbus TCP."""

    label = "Modbus"
    tap = ModbusTap

    def changed(self, message: CapturedMessage, change: Change) -> CapturedMessage:
        """A copy with the text in its registers changed.

        Numbers have no names here, so only text can be told for a secret. Its stand-in takes the same room.
        """

        def same_size(text: re.Match[bytes]) -> bytes:
            old = text[0].rstrip()
            new = change.data(old, text.lastgroup or "")
            return new[: len(old)].ljust(len(old), b"\0") + text[0][len(old) :]

        fields = dict(message.fields)
        if values := fields.get("values"):
            data = _TEXT.sub(same_size, pack(f">{len(values)}H", *values))
            fields["values"] = list(unpack(f">{len(values)}H", data))
        return replace(message, fields=fields, body=_TEXT.sub(same_size, message.body))

    def when(self, request: CapturedMessage, interaction: Interaction, builder: FolderBuilder) -> Spec:
        when = {name: value for name, value in request.fields.items() if name != "transaction"}
        return when if when["function"] in FUNCTIONS else when | {"bytes": request.body.hex(" ")}

    def reply(self, message: CapturedMessage, request: Interaction | None, dialogue: Dialogue) -> Spec:
        spec = {name: value for name, value in message.fields.items() if name != "transaction"}
        return spec | {"bytes": message.body.hex(" ")} if message.body else spec

    def write(self, dialogues: Sequence[Dialogue], builder: FolderBuilder) -> None:
        interactions = sorted(
            (e for each in dialogues for e in each.interactions), key=lambda each: each.time
        )
        interactions = [each for each in interactions if each.outputs]
        for dialogue in dialogues:
            omission = (f"a part of {dialogue.exchange.entry}", "a request had no answer")
            if (
                not all(each.outputs for each in dialogue.interactions)
                and omission not in builder.report.left_out
            ):
                builder.report.skip(*omission)
        # Tables are one for a whole folder, so they can't tell tests or ports apart as rules can.
        if builder.is_literal or builder.may_be_shared or len({each.exchange.port for each in dialogues}) > 1:
            section = {"rules": builder.rules(interactions)}
        else:
            section = _learned(interactions, builder)
        if section := {key: value for key, value in section.items() if value != []}:
            builder.document[self.name] = section


def _learned(interactions: Sequence[Interaction], builder: FolderBuilder) -> Spec:
    by_unit: dict[int, list[Interaction]] = {}
    for interaction in interactions:
        by_unit.setdefault(interaction.when["unit"], []).append(interaction)
    units, rules = list[Spec](), list[Spec]()
    for unit, own in sorted(by_unit.items()):
        lesson = learn(own, f"unit{unit}_" if len(by_unit) > 1 else "")
        rules += builder.rules(lesson.literal) + lesson.rules
        if lesson.tables:
            units.append({"unit": unit, **lesson.tables})
            builder.document.setdefault("state", {}).update(lesson.state)
        builder.report.add_lessons(f"Modbus unit {unit}: {note}" for note in lesson.notes)
    return {**(units[0] if len(units) == 1 else {"units": units}), "rules": rules}
