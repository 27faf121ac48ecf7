"""The steps from one device's exchanges to its device file."""

from collections.abc import Sequence
from functools import partial

from ..._format.protocol import Datagram, Stream
from ..exchange import Exchange
from ..recorder import Recorders
from .builder import FolderBuilder
from .interaction import Spec
from .learned import learned
from .placing import place


def build_rules(
    exchanges: Sequence[Exchange], recorders: Recorders, builder: FolderBuilder, literal: bool
) -> Spec:
    """The sections of a device file, empty if there is nothing to serve. Unless `literal`, the state is learned."""
    builder.is_literal = literal or any(each.is_written for each in exchanges)
    groups: dict[str, list[Exchange]] = {name: [] for name in recorders.known}
    for exchange in exchanges:
        groups[exchange.protocol].append(exchange)
        protocol = recorders.known[recorders[exchange.protocol].port_name]
        if isinstance(protocol.carrier, Stream | Datagram) and not (
            protocol.is_discovery or protocol.service
        ):
            ports = builder.ports.setdefault(protocol.name, [])
            ports += [exchange.port] if exchange.port and exchange.port not in ports else []
    # A protocol that only sends goes first, since it says which parts of a request are its addresses.
    used = sorted(filter(groups.get, groups), key=lambda name: recorders.known[name].carrier is not None)
    dialogues = {name: recorders[name].dialogues(groups[name], builder) for name in used}
    builder.dialogues = [each for own in dialogues.values() for each in own]
    place(builder)
    if builder.is_literal:
        return write_sections(recorders, builder)
    return learned(builder, recorders.known, partial(write_sections, recorders))


def write_sections(recorders: Recorders, builder: FolderBuilder) -> Spec:
    """Has each protocol write its placed dialogues. The sections come in the order of the protocols."""
    for name in recorders.known:
        if own := [each for each in builder.dialogues if each.exchange.protocol == name]:
            recorders[name].write(own, builder)
    document = builder.document
    sections = {name: document[name] for name in recorders.known if name in document}
    if not sections:
        return {}
    ports = {
        name: numbers if len(numbers) > 1 else numbers[0]
        for name in sections
        if (numbers := builder.ports.get(name))
    }
    others = {key: value for key, value in document.items() if key not in sections}
    return others | ({"ports": ports} if ports else {}) | sections
