"""The one path from exchanges to a device folder: unpack, swap the address, redact, build the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from .._errors import FixtureError
from .._format.protocol import Stream
from .._format.protocols import built_in
from .._limits import FILE_BYTES
from .address import OwnAddress
from .change import Change, with_texts_changed
from .device_file import device_file
from .exchange import Exchange
from .folder import Folder
from .originals import accept_originals
from .recorder import Recorders
from .redaction import LABEL, Fields, Redactor
from .redaction.layers import binary, text
from .report import Report
from .rules.build import build_rules
from .rules.builder import FolderBuilder


@dataclass(frozen=True)
class Options:
    """How a folder is made.

    `origin` says what was recorded. `add` and `exempt` are field names or globs. `tls` is for the fake.
    """

    origin: str = "a device"
    redact: bool = True
    add: Sequence[str] = ()
    exempt: Sequence[str] = ()
    keep_unreadable: bool = False
    tls: bool = False
    literal: bool = False  # play answers back in order, and learn no state


class Distiller:
    """The maker of device folders from one capture, whose secrets it learns first.

    `folder` takes one device's part of `exchanges`. A folder is empty if there is nothing to serve.
    The same input gives the same bytes.

    `earlier` is what stays of earlier recordings in the same folder. Their stand-ins are not given again.
    """

    def __init__(
        self, exchanges: Sequence[Exchange], options: Options, report: Report, earlier: Sequence[bytes] = ()
    ) -> None:
        self.options, self.report = options, report
        self._redactor = redactor = Redactor(Fields(options.add, options.exempt), earlier)
        self.recorders = Recorders(built_in().including(dict.fromkeys(each.protocol for each in exchanges)))
        self.exchanges: list[Exchange] = []
        learn, size = Change(self._learn, self._learn_fields), 0
        for exchange in report.counting("looking for secrets", self._arranged(exchanges)):
            try:
                plain = self.recorders[exchange.protocol].plain(exchange)
            except FixtureError as error:
                report.skip(exchange.entry, str(error))
                self._changed(exchange, learn)
                continue
            if (size := size + _size(plain) - _size(exchange)) > FILE_BYTES:
                raise FixtureError(f"the bodies unpack to more than the limit of {FILE_BYTES} bytes")
            self.exchanges.append(plain)
            self._changed(plain, learn)
        for host in dict.fromkeys(exchange.host for exchange in exchanges):
            redactor.learn(binary(host))
        report.kept_unreadable = options.keep_unreadable
        if options.redact:
            for (kind, name), count in redactor.found.items():
                report.replaced[kind, self.safe(name)] += count

    def _arranged(self, exchanges: Sequence[Exchange]) -> list[Exchange]:
        """The exchanges as their recorders mend them, in time order."""
        groups: dict[str, list[Exchange]] = {}
        for exchange in sorted(exchanges, key=lambda each: each.time):
            groups.setdefault(exchange.protocol, []).append(exchange)
        found = (
            each for name, own in groups.items() for each in self.recorders[name].arrange(own, self.report)
        )
        return sorted(found, key=lambda each: each.time)

    def _learn(self, data: bytes, name: str) -> bytes:
        self._redactor.learn(data, name)
        return data

    def _learn_fields(self, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        self._redactor.learn(fields)
        return fields

    def _changed(self, exchange: Exchange, change: Change) -> Exchange:
        recorder = self.recorders[exchange.protocol]
        return replace(exchange, messages=[recorder.changed(each, change) for each in exchange.messages])

    def safe(self, name: str) -> str:
        """The name without its secrets, to show or to name a file."""
        return text(self._redactor.rewrite(binary(name), LABEL)) if self.options.redact else name

    def without_known_secrets(self, data: bytes) -> bytes:
        """Data that was redacted earlier, less this capture's secrets. Its stand-ins stay."""
        return self._redactor.rewrite_known(data) if self.options.redact else data

    def folder(
        self, exchanges: Sequence[Exchange], is_shared: bool = False, may_be_shared: bool = False
    ) -> Folder:
        """A recording that `is_shared` with others in its folder stays literal, since they have one state.

        One that `may_be_shared` is a test's, so others can join it later.
        """
        options, redactor, recorders = self.options, self._redactor, self.recorders
        spoken = {recorders[each.protocol].port_name for each in exchanges}
        streams = [
            n for n, each in recorders.known.items() if n in spoken and isinstance(each.carrier, Stream)
        ]
        change = self._change(exchanges, streams[0] if streams else "")
        kept = [each for each in map(self._writable, exchanges) if each]
        clean = [self._changed(each, change) for each in self.report.counting("redacting", kept)]
        credentials = redactor.credentials.values() if options.redact else redactor.credentials.keys()
        size = sum(
            1 if recorders[e.protocol].protocol.in_turn and len(e.messages) == 2 else len(e.messages)
            for e in clean
        )
        builder = FolderBuilder(self.report, redactor.fields, credentials, size)
        builder.redacted, builder.may_be_shared = options.redact, may_be_shared
        if not (document := build_rules(clean, recorders, builder, options.literal or is_shared)):
            return {}
        if options.redact:
            accept_originals(document, redactor.originals)
        source = "written" if clean[0].is_written else "recorded"
        document = {"format": 1, "origin": {source: self.safe(options.origin)}, **document}
        if options.tls and streams and isinstance(document.get(streams[0]), dict):
            document[streams[0]]["tls"] = True
        return {**device_file(document, builder.is_large), **builder.files}

    def _change(self, exchanges: Sequence[Exchange], main: str) -> Change:
        """What swaps the device's address and redacts. `main` is the protocol of the port that links lead to."""
        recorders, redactor = self.recorders, self._redactor
        names = {name for each in exchanges for name in (each.host, *recorders[each.protocol].names(each))}
        ports = {each.port for each in exchanges if recorders[each.protocol].port_name == main}
        own = OwnAddress(names, ports, self.options.tls)
        if not self.options.redact:
            return Change(own, lambda fields: with_texts_changed(fields, own))
        return Change(
            lambda data, name: redactor.rewrite(own(data, name), name),
            lambda fields: redactor.rewrite(with_texts_changed(fields, own)),
        )

    def _writable(self, exchange: Exchange) -> Exchange | None:
        """The exchange without its unreadable messages, unless the user lets them be written."""
        recorder = self.recorders[exchange.protocol]
        causes = [recorder.unreadable(each) for each in exchange.messages] if self.options.redact else []
        if not any(causes):
            return exchange
        self.report.unreadable.append((exchange.entry, next(filter(None, reversed(causes)))))
        if self.options.keep_unreadable:
            return exchange
        rest = [each for each, cause in zip(exchange.messages, causes, strict=True) if not cause]
        # Where each request has its answer, one would be wrong without the other.
        is_useful = not recorder.protocol.in_turn and any(each.kind == "message" for each in rest)
        return replace(exchange, messages=rest) if is_useful else None


def _size(exchange: Exchange) -> int:
    return sum(len(each.body) for each in exchange.messages)
