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


def search(records: Sequence[Ssdp], draft: Draft) -> Spec:
    """A device has one UDN: that of its root."""
    if not records:
        return {}
    root = next((each for each in records if "rootdevice" in header(each.headers, "usn")), records[0])
    udn = header(root.headers, "usn").partition("::")[0]
    types: dict[str, None] = {}
    for record in records:
        kind = header(record.headers, "st") or header(record.headers, "nt")
        if header(record.headers, "usn").partition("::")[0] != udn:
            draft.report.skip(record.entry, "it announces a second UPnP device of the same host")
        elif kind not in ("", "upnp:rootdevice", udn):
            types[clean(kind)] = None
    location = urlsplit("//host/" + header(root.headers, "location").split("/", 3)[-1])
    return {
        "udn": literal(udn),
        "location": literal(location.path + (f"?{location.query}" if location.query else "")),
        "types": list(types),
        **kept_headers([each for each in root.headers if each[0].lower() not in _OURS]),
    }
