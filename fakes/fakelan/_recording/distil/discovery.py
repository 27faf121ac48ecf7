"""mDNS services and SSDP announcements, as the device format has them."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from ..exchange import Mdns, Ssdp, header
from .draft import Draft, Spec, kept_headers, literal
from .matching import clean

_OURS = ("host", "nt", "nts", "st", "usn", "location", "ext")


def services(records: Sequence[Mdns], ports: dict[str, int], draft: Draft) -> list[Spec]:
    found = {}
    for record in records:
        if not re.fullmatch(r"_[^.]{1,62}\._(?:tcp|udp)", record.type):
            draft.report.skip(record.entry, "its mDNS service type is malformed")
            continue
        service: Spec = {"type": record.type, "name": literal(record.name)}
        if record.txt:
            service["txt"] = {clean(key): value and literal(value) for key, value in record.txt.items()}
        if record.port:
            service["port"] = next((name for name, port in ports.items() if port == record.port), record.port)
        if record.txt or (record.type, record.name) not in found:
            found[record.type, record.name] = service
    return list(found.values())


def search(records: Sequence[Ssdp]) -> Spec | list[Spec]:
    """An entry for each UDN. Root devices come first, so that those which share their location are embedded."""
    by_udn: dict[str, list[Ssdp]] = {}
    for record in sorted(records, key=lambda each: "rootdevice" not in header(each.headers, "usn")):
        by_udn.setdefault(header(record.headers, "usn").partition("::")[0], []).append(record)
    devices = [_device(udn, own) for udn, own in by_udn.items()]
    return devices[0] if len(devices) == 1 else devices


def _device(udn: str, records: list[Ssdp]) -> Spec:
    kinds = (header(each.headers, "st") or header(each.headers, "nt") for each in records)
    location = urlsplit("//host/" + header(records[0].headers, "location").split("/", 3)[-1])
    return {
        "udn": literal(udn),
        "location": literal(location.path + (f"?{location.query}" if location.query else "")),
        "types": list(
            dict.fromkeys(clean(kind) for kind in kinds if kind not in ("", "upnp:rootdevice", udn))
        ),
        **kept_headers([each for each in records[0].headers if each[0].lower() not in _OURS]),
    }
