"""Topic names and topic filters (section 4.7 of both standards), and the topics that rules test."""

import re
from collections.abc import Iterable
from typing import Generic, TypeVar

from fakelan.protocol import Condition, Equal, Regex, Rule, UsageError

K = TypeVar("K")
V = TypeVar("V")
SHARED = "$share/"
_CAPTURE = re.compile(r"\{(\*?)([A-Za-z_]\w*)\}")


def _check_text(what: str, text: str) -> None:
    if not text or "\0" in text or (len(text) > 16_000 and len(text.encode()) > 65_535):
        raise UsageError(f"{what} has 1 to 65,535 bytes, and no NUL; got {text!r:.80}")


def check_topic(topic: str) -> None:
    _check_text("a topic", topic)
    if "+" in topic or "#" in topic:
        raise UsageError(f"a message's topic can't hold the wildcards + and #: {topic!r:.80}")


def check_filter(text: str) -> None:
    _check_text("a topic filter", text)
    levels = text.split("/")
    if "#" in levels[:-1] or any(len(each) > 1 and ("+" in each or "#" in each) for each in levels):
        raise UsageError(f"in a topic filter, + is a whole level, and # is the whole last one: {text!r:.80}")
    if text.startswith(SHARED) and not (levels[1] not in ("", "+", "#") and "/".join(levels[2:])):
        raise UsageError(f"a shared subscription is like $share/GROUP/FILTER, not {text!r:.80}")


def unshared(text: str) -> str:
    """The filter without the group of a shared subscription."""
    return text.split("/", 2)[2] if text.startswith(SHARED) else text


def matches(text: str, topic: str) -> bool:
    """Whether a filter takes a topic. One that starts with a wildcard takes none that starts with $."""
    wanted, levels = text.split("/"), topic.split("/")
    if topic.startswith("$") and wanted[0] in ("+", "#"):
        return False
    if wanted[-1] == "#":
        del wanted[-1], levels[len(wanted) :]
    return len(wanted) == len(levels) and all(a in ("+", b) for a, b in zip(wanted, levels, strict=True))


class FilterTree(Generic[K, V]):
    """A tree of topic filters, a level to a node, with values by key. `find` visits only what fits its topic."""

    def __init__(self) -> None:
        self._values: dict[K, V] = {}
        self._children: dict[str, FilterTree[K, V]] = {}

    def put(self, text: str, key: K, value: V) -> None:
        node = self
        for level in text.split("/"):
            node = node._children.setdefault(level, FilterTree())
        node._values[key] = value

    def remove(self, text: str, key: K) -> None:
        levels, nodes = text.split("/"), [self]
        for level in levels:
            nodes.append(nodes[-1]._children[level])
        del nodes[-1]._values[key]
        while levels and not ((node := nodes.pop())._values or node._children):
            del nodes[-1]._children[levels.pop()]

    def find(self, topic: str) -> list[V]:
        found: list[V] = []
        nodes, has_wildcards = [self], not topic.startswith("$")
        for level in topic.split("/"):
            parents, nodes = nodes, []
            for parent in parents:
                children = parent._children
                if child := children.get(level):
                    nodes.append(child)
                if has_wildcards and (child := children.get("+")):
                    nodes.append(child)
                if has_wildcards and (child := children.get("#")):
                    found += child._values.values()
            has_wildcards = True
        for node in nodes:
            found += node._values.values()
            if child := node._children.get("#"):  # it also takes its parent
                found += child._values.values()
        return found


class _Pattern(str):
    """A rule's topic as it was written."""

    @property
    def filter(self) -> str:
        levels = [(level, _CAPTURE.search(level)) for level in self.split("/")]
        return "/".join(("#" if found[1] else "+") if found else level for level, found in levels)


def topic_conditions(text: str) -> list[Condition]:
    """The conditions for a rule's topic filter. {name} captures within a level, and a last {*name} the rest."""
    pattern = _Pattern(text)
    check_filter(pattern.filter)
    if "+" not in pattern.filter and "#" not in pattern.filter:
        return [Equal(("topic",), text)]
    source = "" if text[0] not in "+#{" else r"(?!\$)"
    for part in re.split(r"(\+|/?#|\{\*?[A-Za-z_]\w*\})", text):
        if found := _CAPTURE.fullmatch(part):
            source += f"(?P<{found[2]}>{'.*' if found[1] else '[^/]*'})"
        else:
            source += {"+": "[^/]*", "#": ".*", "/#": "(/.*)?"}.get(part, re.escape(part))
    try:
        return [Regex(("topic",), pattern, re.compile(rf"\A{source}\Z", re.DOTALL))]
    except re.error as error:
        raise UsageError(f"bad topic {text!r}: {error}") from None


def filter_of(rule: Rule) -> str | None:
    """The filter that brings a device the messages for a rule, if the rule spells its topic out."""
    for condition in rule.matcher.fixed:
        if condition.key == ("topic",) and isinstance(condition.expected, _Pattern):
            return condition.expected.filter
        if condition.key == ("topic",) and type(condition) is Equal and isinstance(condition.expected, str):
            return condition.expected
    return None


def first_match(filters: Iterable[str], topic: str) -> str | None:
    return next((each for each in filters if matches(unshared(each), topic)), None)
