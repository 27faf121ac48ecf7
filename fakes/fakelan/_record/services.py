"""Asks one device for its mDNS services. The questions go to it alone, by unicast (RFC 6762 section 5.5)."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from .._errors import UsageError
from .._recording.exchange import Mdns
from .._recording.importers.pcap import services as described
from ..protocols.mdns.discover import ask, service_types
from .target import Target

_SECONDS = 1


def services(target: Target, port: int) -> list[Mdns]:
    """Blocks, also in async code."""
    with ThreadPoolExecutor(1) as pool:
        found = pool.submit(asyncio.run, _browse(target.addresses[0], port)).result()
    if not found:
        raise UsageError(f"{target.host} named no mDNS service when asked at port {port}")
    return found


async def _browse(address: str, port: int) -> list[Mdns]:
    kinds = await service_types(address, port, _SECONDS)
    answers = await asyncio.gather(*(ask(kind, address, port, _SECONDS) for kind in kinds))
    return described([record for records in answers for record in records], address, entry="mDNS")
