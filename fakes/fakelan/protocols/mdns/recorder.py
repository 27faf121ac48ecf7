"""How mDNS services are recorded and imported."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from fakelan.protocol import UsageError
from fakelan.protocol.recording import (
    CapturedMessage,
    Change,
    Dialogue,
    Exchange,
    FolderBuilder,
    Recorder,
    Report,
    Spec,
    Tap,
    Target,
    literal,
    valid_text,
)

from .adverts import Record

_SECONDS = 1


class MdnsTap(Tap):
    """A tap that keeps the records of an answer. They become services once all of a host's are known."""

    def from_device(self, data: bytes, to: object = None) -> None:
        for message in self.decode(False, data):
            if not (packet := message.get("_packet")).is_query:
                self.add(CapturedMessage(self.relay.now(), False, b"", {"records": packet.records}))


class MdnsRecorder(Recorder):
    """The recorder of mDNS.

    Each service is an exchange on its own port, whose one message has its `type`, `name`, `txt` and `hostname`.
    """

    label = "mDNS"
    tap = MdnsTap
    is_relayed = False

    def recognises(self, data: bytes) -> bool | None:
        return b"\x05local\x00" in data or None

    def ask(self, target: Target, port: int) -> list[Exchange]:
        """The questions go to the device alone, by unicast (RFC 6762 section 5.5)."""
        address = target.addresses[0]
        with ThreadPoolExecutor(1) as pool:  # the caller may be async code
            records = pool.submit(asyncio.run, _browse(address, port)).result()
        if not (found := services(records, Exchange(protocol="mdns", host=address, port=0, entry="mDNS"))):
            raise UsageError(f"{target.host} named no mDNS service when asked at port {port}")
        return found

    def arrange(self, exchanges: list[Exchange], report: Report) -> list[Exchange]:
        found, hosts = list[Exchange](), dict[str, list[Exchange]]()
        for exchange in exchanges:
            is_answer = "records" in exchange.messages[0].fields
            (hosts.setdefault(exchange.host, []) if is_answer else found).append(exchange)
        for answers in hosts.values():
            found += (
                named := services([r for e in answers for r in e.messages[0].get("records")], answers[0])
            )
            if not named:
                report.skip(answers[0].entry, "its host's mDNS answers have no SRV record")
        return found

    def changed(self, message: CapturedMessage, change: Change) -> CapturedMessage:
        txt = message.get("txt").items()
        pairs = [
            (change.text(key), None) if value is None else change.header(key, value) for key, value in txt
        ]
        name, kind = change.label(message.get("name")), change.text(message.get("type"))
        return replace(message, fields={"name": name, "type": kind, "txt": dict(pairs)})

    def names(self, exchange: Exchange) -> Iterable[str]:
        return [exchange.messages[0].get("hostname", "").rstrip(".")]

    def dialogues(self, exchanges: Sequence[Exchange], builder: FolderBuilder) -> list[Dialogue]:
        return [Dialogue(each, self) for each in exchanges]

    def write(self, dialogues: Sequence[Dialogue], builder: FolderBuilder) -> None:
        found: dict[tuple[str, str], Spec] = {}
        ports = {
            ports[0]: name for name, ports in builder.ports.items() if ports and name in builder.document
        }
        for exchange in (each.exchange for each in dialogues):
            kind, name, txt = (exchange.messages[0].get(key) for key in ("type", "name", "txt"))
            if not re.fullmatch(r"_[^.]{1,62}\._(?:tcp|udp)", kind):
                builder.report.skip(exchange.entry, "its mDNS service type is malformed")
                continue
            service: Spec = {"type": kind, "name": literal(name)}
            if txt:
                service["txt"] = {valid_text(key): value and literal(value) for key, value in txt.items()}
            if exchange.port:
                service["port"] = ports.get(exchange.port, exchange.port)
            if txt or (kind, name) not in found:
                found[kind, name] = service
        if found:
            builder.document[self.name] = list(found.values())


async def _browse(address: str, port: int) -> list[Record]:
    from .discover import ask, service_types

    kinds = await service_types(address, port, _SECONDS)
    answers = await asyncio.gather(*(ask(kind, address, port, _SECONDS) for kind in kinds))
    return [record for records in answers for record in records]


def services(records: list[Record], first: Exchange) -> list[Exchange]:
    """The services that these records of one host describe, each with the host, time and entry of `first`."""
    found = []
    texts = {record.name: record.data for record in records if record.type == "TXT"}
    for instance, (hostname, port) in {r.name: r.data for r in records if r.type == "SRV"}.items():
        name, _, kind = instance.removesuffix(".local").rpartition("._")
        name, _, service = name.rpartition("._")
        pairs = (e.decode(errors="backslashreplace").partition("=") for e in texts.get(instance, ()) if e)
        txt = {key: value if sign else None for key, sign, value in pairs}
        if name:
            fields = {"type": f"_{service}._{kind}", "name": name, "txt": txt, "hostname": hostname}
            found.append(
                replace(first, port=port, messages=[CapturedMessage(first.time, False, b"", fields)])
            )
    return found
