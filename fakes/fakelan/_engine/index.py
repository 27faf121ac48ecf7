"""Finds the rules that a message matches without looking at the others.

A tree that grows as rules are added: when a node holds several, it sorts them by the field that tells most
of them apart. A leaf tests only the conditions that the way down has not settled.
"""

from collections import defaultdict
from collections.abc import Hashable

from .data import Path
from .match import Condition, Equal, freeze
from .message import Message
from .rule import Rule

_CROWD = 8


def _names(conditions: list[Condition]) -> dict[Path, Hashable]:
    """For each mapping that the conditions look into, a name that it must have."""
    keys = [c.key for c in conditions if type(c) is Equal and c.key[0] != "segments"]
    return {key[:n]: key[n] for key in keys for n in range(1, len(key)) if type(key[n]) is str}


class Index:
    """A tree of rules. A leaf has `rules`.

    A fork sorts by the value of its `field` or, with `by_name`, by the names in it."""

    __slots__ = ("branches", "by_name", "field", "rest", "rules", "split_at")
    rest: "Index | None"

    def __init__(self) -> None:
        self.rules: list[tuple[Rule, list[Condition]]] = []
        self.split_at = 2
        self.field: Condition | None = None

    def add(self, rule: Rule, unsettled: list[Condition] | None = None) -> None:
        node, unsettled = self, rule.matcher.fixed.copy() if unsettled is None else unsettled
        while node.field:
            node = node._branch(node.field.key, unsettled)
        node.rules.append((rule, unsettled))
        if len(node.rules) >= node.split_at:
            node._split()

    def _branch(self, key: Path, unsettled: list[Condition]) -> "Index":
        if not self.by_name:
            for number, condition in enumerate(unsettled):
                if condition.key == key and type(condition) is Equal:
                    del unsettled[number]
                    return self.branches[condition.frozen]
        elif key in (names := _names(unsettled)):
            return self.branches[names[key]]
        self.rest = self.rest or Index()
        return self.rest

    def _split(self) -> None:
        seen: dict[tuple[Path, bool], set[Hashable]] = defaultdict(set)
        for _, conditions in self.rules:
            for condition in conditions:
                if type(condition) is Equal:
                    seen[condition.key, False].add(condition.frozen)
        if all(len(values) < 2 for values in seen.values()):
            for _, conditions in self.rules:
                for key, name in _names(conditions).items():
                    seen[key, True].add(name)
        best = max(seen, key=lambda choice: len(seen[choice]), default=None)
        if best is None or len(seen[best]) < 2:
            self.split_at *= 2
            return
        self.field, self.by_name = Condition(best[0], None), best[1]
        self.branches: dict[Hashable, Index] = defaultdict(Index)
        self.rest = None
        rules, self.rules = self.rules, []
        for rule, conditions in rules:
            self.add(rule, conditions)

    def search(self, message: Message, found: list[Rule], crowded: list["Index"]) -> None:
        """Add the rules whose conditions on the message itself hold to `found`, in no order.

        A leaf with many rules, which no field tells apart, goes to `crowded` instead. Trying all of those
        for each message would be slow, and the first usually answers.
        """
        node = self
        while node.field is not None:
            value = node.field.read(message)
            if node.rest:
                node.rest.search(message, found, crowded)
            if node.by_name:
                for name in value if isinstance(value, dict) else ():
                    if name in node.branches:
                        node.branches[name].search(message, found, crowded)
                return
            if not (
                branch := node.branches.get(value if type(value) is str else freeze(value, node.field.key[0]))
            ):
                return
            node = branch
        if len(node.rules) > _CROWD:
            crowded.append(node)
            return
        for rule, conditions in node.rules:
            for condition in conditions:
                if not condition.holds(message):
                    break
            else:
                found.append(rule)
