"""Keeps clients off the proxy that the environment names. It can't find the devices, and it hides a leak."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

NO_PROXY = ("no_proxy", "NO_PROXY")
_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "ws_proxy", "wss_proxy")
_SPELLINGS = [*_VARIABLES, *map(str.upper, _VARIABLES)]
# For a URL with no port. 1080 is what curl and SOCKS clients take.
_USUAL_PORTS = (80, 443, 1080)


def proxy_urls(environment: Mapping[str, str]) -> list[str]:
    return [url for name in _SPELLINGS if (url := environment.get(name))]


def bypassing(environment: Mapping[str, str], hosts: Iterable[str]) -> dict[str, str]:
    """The variables that send clients straight to `hosts`, where "*" is all. Empty if no proxy is set."""
    if not proxy_urls(environment):
        return {}
    listed = dict.fromkeys(filter(None, [environment.get("no_proxy") or environment.get("NO_PROXY"), *hosts]))
    return dict.fromkeys(NO_PROXY, "*" if "*" in listed else ",".join(listed))


def proxy_addresses(urls: Iterable[str]) -> Iterator[tuple[str, int]]:
    """The hosts, as they are written, and the ports of these proxies."""
    for url in urls:
        with suppress(ValueError):
            parts = urlsplit(url if "://" in url else f"//{url}")
            yield from (
                (parts.hostname or "", port) for port in ([parts.port] if parts.port else _USUAL_PORTS)
            )
