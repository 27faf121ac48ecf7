"""What this machine's own files say about names."""

from functools import cache
from pathlib import Path

from .sockaddr import Target, numeric

_DNS_PORT = 53


def _rows(path: str) -> list[list[str]]:
    try:
        lines = Path(path).read_text(errors="replace").lower().splitlines()
    except OSError:
        return []
    return [line.partition("#")[0].split() for line in lines]


@cache
def name_servers() -> set[Target]:
    """Those on loopback, such as systemd-resolved's and Docker's, pass a question on to the real network."""
    listed = (numeric(row[1]) for row in _rows("/etc/resolv.conf") if row[1:] and row[0] == "nameserver")
    return {(address, _DNS_PORT) for address in listed if address}


@cache
def hosts_file() -> list[tuple[str, str]]:
    """Names and their addresses, IPv4 first."""
    rows = _rows("/etc/hosts")
    pairs = [(name, address) for row in rows for name in row[1:] if (address := numeric(row[0]))]
    return sorted(pairs, key=lambda pair: ":" in pair[1])
