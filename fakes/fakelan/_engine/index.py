"""Finds the rules that a message may match without looking at the others.

A tree that grows as rules are added: when a node holds too many, it sorts them by the field that tells
most of them apart. The index only narrows; each rule's matcher has the last word.
"""

from collections import defaultdict
from collections.abc import Hashable
from operator import attrgetter

from .data import Path
from .match import Equal, freeze, read
from .message import Message
from .rule import Rule

_SPLIT_AT = 3


def _value(rule: Rule, key: Path) -> list[Hashable]:
    return [c.frozen for c in rule.matcher.fixed if type(c) is Equal and c.key == key]


def _names(rule: Rule) -> dict[Path, Hashable]:
    """For each mapping that the rule looks into, a name that it must have."""
    keys = [c.key for c in rule.matcher.fixed if type(c) is Equal and c.key[0] != "segments"]
    return {key[:n]: key[n] for key in keys for n in range(1, len(key)) if type(key[n]) is str}


class Index:
    __slots__ = ("branches", "by_name", "key", "rest", "rules", "split_at")

    def __init__(self) -> None:
        self.rules: list[Rule] = []
        self.split_at = _SPLIT_AT
        self.key: Path = ()

    def add(self, rule: Rule) -> None:
        node = self
        while node.key:
            if node.by_name:
                values = [name for key, name in _names(rule).items() if key == node.key]
            else:
                values = _value(rule, node.key)
            node = node.branches[values[0]] if values else node.rest
        node.rules.append(rule)
        if len(node.rules) >= node.split_at:
            node._split()

    def _split(self) -> None:
        seen: dict[tuple[Path, bool], set[Hashable]] = defaultdict(set)
        for rule in self.rules:
            for condition in rule.matcher.fixed:
                if type(condition) is Equal:
                    seen[condition.key, False].add(condition.frozen)
        if all(len(values) < 2 for values in seen.values()):
            for rule in self.rules:
                for key, name in _names(rule).items():
                    seen[key, True].add(name)
        best = max(seen, key=lambda choice: len(seen[choice]), default=None)
        if best is None or len(seen[best]) < 2:
            self.split_at *= 2
            return
        self.key, self.by_name = best
        self.branches: dict[Hashable, Index] = defaultdict(Index)
        self.rest = Index()
        rules, self.rules = self.rules, []
        for rule in rules:
            self.add(rule)

    def find(self, message: Message) -> list[Rule]:
        """The rules whose conditions on the message itself hold, in the order to try them."""
        found = []
        nodes = [self]
        for node in nodes:
            key = node.key
            if not key:
                for rule in node.rules:
                    if rule.matcher.fits(message):
                        found.append(rule)
                continue
            value = read(message, key)
            if node.by_name:
                if isinstance(value, dict):
                    nodes += [node.branches[name] for name in value if name in node.branches]
            elif branch := node.branches.get(value if type(value) is str else freeze(value, key[0])):
                nodes.append(branch)
            nodes.append(node.rest)
        if len(found) > 1:
            found.sort(key=attrgetter("order"))
        return found
