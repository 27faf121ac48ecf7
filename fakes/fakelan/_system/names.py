"""What this machine's own settings say about names and proxies."""

import os
import sys
from pathlib import Path

from . import which


def hosts_rows() -> list[list[str]]:
    """The hosts file: on each line an address and its names, in lower case."""
    if sys.platform == "win32":
        return _rows(Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32/drivers/etc/hosts"))
    return _rows(Path("/etc/hosts"))


def listed_name_servers() -> list[str]:
    """Windows has no such file, and a service asks on a program's behalf."""
    rows = [] if sys.platform == "win32" else _rows(Path("/etc/resolv.conf"))
    return [row[1] for row in rows if row[1:] and row[0] == "nameserver"]


def has_proxy_settings() -> bool:
    """Whether clients ask the system for a proxy if the environment has no word on proxies."""
    return which.NAME in ("win32", "darwin")


def _rows(path: Path) -> list[list[str]]:
    try:
        lines = path.read_text("utf-8-sig", "replace").lower().splitlines()
    except OSError:
        return []
    return [line.partition("#")[0].split() for line in lines]
