"""Keeps clients off the proxy that the environment names. It can't find the devices, and it hides a leak."""

from collections.abc import Iterable, Mapping


def bypassing(environment: Mapping[str, str], hosts: Iterable[str]) -> dict[str, str]:
    """The variables that send clients straight to `hosts`, where "*" is all. Empty if no proxy is set."""
    names = sorted(name for name in environment if name.lower().endswith("_proxy"))  # lower case wins
    given = {name.lower(): environment[name] for name in names if environment[name]}
    if given.keys().isdisjoint(("http_proxy", "https_proxy", "all_proxy", "ws_proxy", "wss_proxy")):
        return {}
    listed = dict.fromkeys(filter(None, [given.get("no_proxy"), *hosts]))
    return dict.fromkeys(("no_proxy", "NO_PROXY"), "*" if "*" in listed else ",".join(listed))
