"""Asks one device for its mDNS services. The questions go to it alone, by unicast (RFC 6762 section 5.5)."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from .._capture.exchange import Mdns
from .._codecs.dns import Record
from .._lan.discover import _services, ask

_SECONDS = 1
_TYPES = 50


def services(address: str, port: int) -> list[Mdns]:
    """Blocks, also in async code."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, _browse(address, port)).result()


async def _browse(address: str, port: int) -> list[Mdns]:
    listed = await ask("_services._dns-sd._udp.local", address, port, _SECONDS)
    kinds = sorted({record.data for record in listed if record.type == "PTR"})[:_TYPES]
    answers = await asyncio.gather(*(ask(kind, address, port, _SECONDS) for kind in kinds))
    return [
        Mdns(
            host=address,
            port=service.port,
            entry=f"mDNS service {number}",
            type=kind.removesuffix(".local"),
            name=service.name,
            txt=_txt(f"{service.name}.{kind}", records),
            hostname=service.host,
        )
        for number, (kind, records) in enumerate(zip(kinds, answers, strict=True), 1)
        for service in _services(kind, records)
    ]


def _txt(instance: str, records: list[Record]) -> dict[str, str | None]:
    """As it was sent: keys keep their case, and a key without a value has None."""
    entries = (each.data for each in records if each.type == "TXT" and each.name.lower() == instance.lower())
    pairs = (entry.decode(errors="surrogateescape").partition("=") for entry in next(entries, ()))
    return {key: value if sign else None for key, sign, value in pairs if key}
