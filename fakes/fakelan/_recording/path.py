"""The one path from exchanges to a device folder: decode, swap the address, redact, distil."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from .._errors import FixtureError
from .._limits import FILE_BYTES
from .address import OwnAddress
from .bodies import decoded
from .device_file import device_file
from .distil import Draft, describe
from .exchange import EventStream, Exchange, Frame, Http, Stub, Web, header
from .folder import Folder
from .originals import accept_originals
from .payloads import changed, payloads
from .redaction import LABEL, Fields, Redactor, readable
from .redaction.layers import binary, text
from .report import Report

_EVENT = re.compile(rb".*?(?:\r\n|\n|\r(?!\n)){2}", re.S)


@dataclass(frozen=True)
class Options:
    """`origin` says what was recorded. `add` and `exempt` are field names or globs. `tls` is for the fake."""

    origin: str = "a device"
    redact: bool = True
    add: Sequence[str] = ()
    exempt: Sequence[str] = ()
    keep_unreadable: bool = False
    tls: bool = False


class Distiller:
    """Learns the secrets of a whole capture. `folder` then takes one device's part of `exchanges`.

    A folder is empty if there is nothing to serve. The same input gives the same bytes.

    `earlier` is what stays of earlier recordings in the same folder. Their stand-ins are not given again.
    """

    def __init__(
        self, exchanges: Sequence[Exchange], options: Options, report: Report, earlier: Sequence[bytes] = ()
    ) -> None:
        self.options, self.report = options, report
        self._redactor = redactor = Redactor(Fields(options.add, options.exempt), earlier)
        self.exchanges: list[Exchange] = []
        size = 0
        for exchange in report.counting("looking for secrets", sorted(exchanges, key=lambda each: each.time)):
            try:
                plain = _plain(exchange)
            except FixtureError as error:
                report.skip(exchange.entry, str(error))
                changed(exchange, self._learn)
                continue
            size += sum(map(len, payloads(plain))) - sum(map(len, payloads(exchange)))
            if size > FILE_BYTES:
                raise FixtureError(f"the bodies unpack to more than the limit of {FILE_BYTES} bytes")
            self.exchanges.append(plain)
            changed(plain, self._learn)
        for host in dict.fromkeys(exchange.host for exchange in exchanges):
            redactor.learn(binary(host))
        report.kept_unreadable = options.keep_unreadable
        if options.redact:
            for (kind, name), count in redactor.found.items():
                report.replaced[kind, self.safe(name)] += count

    def _learn(self, data: bytes, name: str) -> bytes:
        self._redactor.learn(data, name)
        return data

    def safe(self, name: str) -> str:
        """Without secrets, to show or to name a file."""
        return text(self._redactor.rewrite(binary(name), LABEL)) if self.options.redact else name

    def without_known_secrets(self, data: bytes) -> bytes:
        """For what was redacted earlier: only this capture's secrets are replaced, and no stand-in is."""
        return self._redactor.rewrite_known(data) if self.options.redact else data

    def folder(self, exchanges: Sequence[Exchange]) -> Folder:
        options, redactor = self.options, self._redactor
        own = OwnAddress(exchanges, options.tls)
        change = (lambda data, name: redactor.rewrite(own(data, name), name)) if options.redact else own
        kept = [each for each in map(self._writable, exchanges) if each]
        clean = [changed(each, change) for each in self.report.counting("redacting", kept)]
        credentials = redactor.credentials.values() if options.redact else redactor.credentials.keys()
        size = max(len(clean), sum(len(getattr(each, "frames", ())) for each in clean))
        draft = Draft(redactor.fields, set(credentials), {}, self.report, size, options.redact)
        if not (document := describe(clean, draft)):
            return {}
        if options.redact:
            accept_originals(document, redactor.originals)
        source = "written" if isinstance(clean[0], Stub) else "recorded"
        document = {"format": 1, "origin": {source: self.safe(options.origin)}, **document}
        if options.tls and "http" in document:
            document["http"]["tls"] = True
        return {**device_file(document, draft.is_large), **draft.files}

    def _writable(self, exchange: Exchange) -> Exchange | None:
        """Without what can't be read, unless the user lets it be written."""
        if not self.options.redact:
            return exchange
        raw = getattr(exchange, "raw", None)
        if raw and re.search(rb"(?im)^transfer-encoding:.*chunked", raw):
            cause = "a malformed reply in chunks"
        elif not all(map(readable, payloads(exchange))):
            cause = "binary data"
        else:
            return exchange
        self.report.unreadable.append((exchange.entry, cause))
        if self.options.keep_unreadable:
            return exchange
        frames = [frame for frame in getattr(exchange, "frames", ()) if readable(frame.data)]
        return replace(exchange, frames=frames) if frames else None


def _plain(exchange: Exchange) -> Exchange:
    if isinstance(exchange, Web) and not exchange.target.startswith("/"):
        raise FixtureError("it is not a request for a path")
    if isinstance(exchange, EventStream):
        return replace(exchange, frames=_events(exchange.frames))
    if not isinstance(exchange, Http):
        return exchange
    body = decoded(exchange.body, exchange.headers, exchange.maybe_plain)
    # Firmware that packs a body whatever the client accepts does so on replay too.
    unasked = (
        body is not exchange.body
        and header(exchange.headers, "content-encoding") == "gzip"
        and "gzip" not in header(exchange.request_headers, "accept-encoding")
    )
    return replace(
        exchange,
        body=body,
        headers=[each for each in exchange.headers if unasked or each[0].lower() != "content-encoding"],
        request_body=decoded(exchange.request_body, exchange.request_headers, exchange.maybe_plain),
    )


def _events(pieces: Sequence[Frame]) -> list[Frame]:
    """Whole events, so that no secret lies across two frames. A client drops an unfinished one too."""
    events, rest = [], b""
    for piece in pieces:
        rest, done = rest + piece.data, 0
        while event := _EVENT.match(rest, done):
            events.append(Frame(piece.time, False, event[0]))
            done = event.end()
        rest = rest[done:]
    return events
