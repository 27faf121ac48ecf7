"""What this machine's own files say about names."""

from functools import cache

from .. import _system
from .sockaddr import Target, numeric

_DNS_PORT = 53


@cache
def name_servers() -> set[Target]:
    """Those on loopback, such as systemd-resolved's and Docker's, pass a question on to the real network."""
    return {(address, _DNS_PORT) for address in map(numeric, _system.listed_name_servers()) if address}


@cache
def hosts_file() -> list[tuple[str, str]]:
    """Names and their addresses, IPv4 first."""
    rows = _system.hosts_rows()
    pairs = [(name, address) for row in rows for name in row[1:] if (address := numeric(row[0]))]
    return sorted(pairs, key=lambda pair: ":" in pair[1])
