"""One device's rules in the order they are tried: its guard, the test's layers from the newest, the fixture."""

from collections.abc import Callable

from .index import Index
from .message import Message
from .rule import Layer, Rule


class Rules:
    def __init__(self, layer: Layer, index: Index) -> None:
        self.guard = layer.guard
        self.fallbacks = dict(layer.fallbacks)
        self.watches = list(layer.watches)
        self.stamp = object()
        self._base, self._index = layer.rules, index
        self._over: list[Rule] = []
        self._over_index = Index()

    def lay(self, layer: Layer) -> None:
        for rule in reversed(layer.rules):
            self._over.append(rule)
            rule.order = -len(self._over)
            self._over_index.add(rule)
        self.guard = layer.guard or self.guard
        self.fallbacks.update(layer.fallbacks)
        self.watches += layer.watches
        self.stamp = object()

    def find(self, message: Message) -> list[Rule]:
        """The rules that fit the message. It remembers them, because a poller's message comes again."""
        found = self._index.find(message)
        if self._over:
            found = self._over_index.find(message) + found
        if message.method == "HEAD":
            found += self.find(message._but(method="GET"))
            found.sort(key=lambda rule: rule.order >= 0)
        if self.guard and message.protocol == "http":
            found.insert(0, self.guard)
        message._rules, message._stamp = found, self.stamp
        return found

    def so_far(self) -> Callable[[], list[Rule]]:
        """Gives, later, the rules as they are now. Rules are only ever added, so their number is enough."""
        laid = len(self._over)
        return lambda: self._over[:laid] + self._base
