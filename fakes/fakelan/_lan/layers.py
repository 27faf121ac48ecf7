"""A device's fixture with those that a test has laid over it."""

from typing import Any

from .._engine.rule import Endpoint
from .._format.build import spoken_by
from .._format.fixture import Fixture


class Layers:
    """The `fixtures`, oldest first, and what they have together. Adding one never walks the others."""

    def __init__(self) -> None:
        self.fixtures: list[Fixture] = []
        self.spoken: set[str] = set()
        self.channels: set[str] = set()
        self.client_ports: set[tuple[str, int]] = set()
        self.endpoints: list[Endpoint] = []
        self.groups: dict[str, set[str]] = {}
        self.setups: dict[str, list[Any]] = {}

    def add(self, fixture: Fixture) -> None:
        self.fixtures.append(fixture)
        self.spoken |= spoken_by(fixture)
        self.channels |= fixture.channels
        self.client_ports |= fixture.client_ports
        self.endpoints += fixture.endpoints
        for protocol, groups in fixture.groups.items():
            self.groups.setdefault(protocol, set()).update(groups)
        for protocol, setups in fixture.setups.items():
            self.setups.setdefault(protocol, []).extend(setups)
