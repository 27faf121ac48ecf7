"""The built-in protocols, a folder for each. Each declares itself as `PROTOCOL`, on `fakelan.protocol`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .mdns.discover import Service, discover

    __all__ = ["Service", "discover"]

# The names that they add to the package, and their commands, each with its module.
EXPORTS = {"discover": "protocols.mdns.discover", "Service": "protocols.mdns.discover"}
COMMANDS = {"discover": "protocols.mdns.command"}
