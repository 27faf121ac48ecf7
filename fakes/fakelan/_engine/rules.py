"""One device's rules in the order they are tried: its guard, the test's layers from the newest, the fixture."""

from collections.abc import Callable, Iterable, Iterator
from heapq import merge
from itertools import chain, islice
from operator import attrgetter

from .index import Index
from .match import Condition
from .message import Message, Reading
from .rule import Layer, Rule

_ORDER = attrgetter("order")


class Uses(dict[Rule, int]):
    """How often each rule has been used since the device booted.

    Devices share a fixture's index, and a reboot brings used-up rules back, so the index keeps them. This
    keeps what is left of each crowded leaf, so that a used-up rule is passed over only once.
    """

    def __init__(self) -> None:
        self._left: dict[Index, list[tuple[Rule, list[Condition]]]] = {}  # the first to try is the last
        self._seen: dict[Index, int] = {}

    def is_used_up(self, rule: Rule) -> bool:
        return rule.times is not None and self.get(rule, 0) >= rule.times

    def fitting(self, leaf: Index, message: Message) -> Iterator[Rule]:
        """The leaf's rules that fit the message and are not used up, in the order to try them."""
        left, seen = self._left.setdefault(leaf, []), self._seen.get(leaf, 0)
        if seen < len(leaf.rules):  # those that came since lie over the rest
            left += sorted(leaf.rules[seen:], key=lambda each: -each[0].order)
            self._seen[leaf] = len(leaf.rules)
        for position in range(len(left) - 1, -1, -1):
            rule, conditions = left[position]
            if self.is_used_up(rule):
                del left[position]
                continue
            for condition in conditions:
                if not condition.holds(message):
                    break
            else:
                yield rule


class Rules:
    """A fixture's rules, with the layers that a test has laid over them."""

    def __init__(self, layer: Layer, index: Index) -> None:
        self.guards = dict(layer.guards)
        self.fallbacks = dict(layer.fallbacks)
        self.watches = list(layer.watches)
        self._base, self._index = layer.rules, index
        self._over: list[Rule] = []
        self._over_index = Index()

    def lay(self, layer: Layer) -> None:
        for rule in reversed(layer.rules):
            self._over.append(rule)
            rule.order = -len(self._over)
            self._over_index.add(rule)
        self.guards.update(layer.guards)
        self.fallbacks.update(layer.fallbacks)
        self.watches += layer.watches

    def find(self, message: Message, uses: Uses) -> Iterable[Rule]:
        """The rules that fit the message, in the order to try them. Some may be used up."""
        found: list[Rule] = []
        crowded: list[Index] = []
        if self._over:
            self._over_index.search(message, found, crowded)
        self._index.search(message, found, crowded)
        if len(found) > 1:
            found.sort(key=_ORDER)
        rules: Iterable[Rule] = found
        if crowded:
            fitting = merge(found, *(uses.fitting(leaf, message) for leaf in crowded), key=_ORDER)
            rules = chain(fitting, _one_used_up(crowded, message, uses))
        if message.stands_for:
            others = (
                rule
                for rule in self.find(Reading(message.stands_for), uses)
                if rule not in self.guards.values()
            )
            rules = merge(rules, others, key=lambda rule: rule.order >= 0)
        if self.guards and (guard := self.guards.get(message.protocol)):
            return chain([guard], rules)
        return rules

    def so_far(self) -> Callable[[], list[Rule]]:
        """Gives, later, the rules as they are now. Rules are only ever added, so their number is enough."""
        laid = len(self._over)
        return lambda: self._over[:laid] + self._base


def _one_used_up(leaves: list[Index], message: Message, uses: Uses) -> Iterator[Rule]:
    """If no other rule answers, this one explains the miss."""
    rules = (rule for leaf in leaves for rule, _ in leaf.rules)
    yield from islice((rule for rule in rules if uses.is_used_up(rule) and rule.matcher.fits(message)), 1)
