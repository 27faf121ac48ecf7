"""What `fakelan check` looks for in a fixture that loads: rules that can't be reached, and broken bodies."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress

import msgspec

from .._engine.match import Condition, Equal, Regex, freeze
from .._engine.render import ReplyTemplate
from .._engine.reply import JSON
from .._engine.rule import Rule
from .._errors import FixtureError
from .document import Place
from .files import media_type
from .fixture import Fixture

# Text in quotes is matched too, so that what it holds is passed over.
_READ = re.compile(
    r"""(?<![\w.])state(?:\.(?P<name>\w+)\b(?!\()|\[["'](?P<quoted>[^"']*)["']\])"""
    r"""(?P<optional>\s*(?:is\s+(?:not\s+)?(?:un)?defined|\|\s*d(?:efault)?\b))?|'[^']*'|"[^"]*\""""
)


def mistakes(fixture: Fixture) -> Iterator[str]:
    yield from _unreachable(fixture)
    yield from _unknown_documents(fixture)
    yield from map(str, fixture.files.links.values())
    yield from _definition_as_body(fixture)
    for name in fixture.files:
        try:
            # A reply may name a broken body on purpose.
            if media_type(name) == JSON and name not in fixture.files.named:
                fixture.files.json(name)
            else:
                fixture.files.body(name)
        except FixtureError as error:
            yield str(error)


def _definition_as_body(fixture: Fixture) -> Iterator[str]:
    """A device.json defines the device only if it has a format."""
    if fixture.files.find("device.json") and not fixture.document.data:
        with suppress(FixtureError, msgspec.ValidationError):
            data = fixture.files.json("device.json")
            rest = {key: data[key] for key in data if key != "format"} if type(data) is dict else {}
            if rest.keys() - {"description"} and msgspec.convert(rest, type(fixture.spec)):
                label = fixture.files.label("device.json")
                yield f'{label}: this is served as a body; to define the device, it needs "format": 1'


def _values(at: Place, value: object) -> Iterator[tuple[Place, object]]:
    yield at, value
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            if step != "$exact":
                yield from _values(at / step, item)


def _unknown_documents(fixture: Fixture) -> Iterator[str]:
    """Loading lets these pass, because a test may add to the state."""
    known = ", ".join(fixture.spec.state) or "nothing"
    for at, value in _values(Place(fixture.document), fixture.document.data):
        names = _documents_in(value, is_condition=at.path[-1:] == ("if",), is_data="when" in at.path)
        if isinstance(value, dict) and at.path[-2:] == ("when", "state"):
            names = [re.split(r"[.\[]", path)[0] for path in value]
        elif at.path[-2:] == ("reply", "template") and (file := fixture.files.find(str(value))):
            names += _documents_in(fixture.files.text(file))
        for name in dict.fromkeys(names):
            if name and name not in fixture.spec.state:
                yield str(at.error(f"the state has no {name!r}; it has {known}"))


def _documents_in(value: object, is_condition: bool = False, is_data: bool = False) -> list[str]:
    """The state's documents that a value's templates read, less those for which they allow that it is missing."""
    if isinstance(value, dict):
        return [name for key in value for name in _documents_in(key, is_data=is_data)]
    if not isinstance(value, str) or (is_data and not is_condition):
        return []
    tags = [value] if is_condition else re.findall(r"\{[{%](.*?)[}%]\}", value, re.DOTALL)
    reads = [read for tag in tags for read in _READ.finditer(tag) if read["name"] or read["quoted"]]
    optional = {read["name"] or read["quoted"] for read in reads if read["optional"]}
    return [name for read in reads if (name := read["name"] or read["quoted"]) not in optional]


def _fact(condition: Condition) -> tuple[object, ...]:
    """Equal for conditions that test the same thing."""
    return (
        type(condition),
        condition.key,
        condition.frozen if type(condition) is Equal else condition.expected,
    )


def _implied(rule: Rule) -> set[Hashable]:
    """What holds for every message that the rule matches."""
    facts: set[Hashable] = {_fact(condition) for condition in rule.matcher.fixed + rule.matcher.live}
    for condition in rule.matcher.fixed:
        if type(condition) is not Equal:
            continue
        if type(condition.expected) is dict:
            field = condition.key[0]
            facts |= {(Equal, (*condition.key, n), freeze(v, field)) for n, v in condition.expected.items()}
        if condition.key == ("path",):
            facts |= {(Equal, ("segments", n), part) for n, part in enumerate(condition.expected.split("/"))}
    return facts


def _covers(condition: Condition, rule: Rule, facts: set[Hashable]) -> bool:
    """Whether the condition holds for every message that the rule, with these `facts`, matches."""
    if _fact(condition) in facts:
        return True
    values = [c.expected for c in rule.matcher.fixed if type(c) is Equal and c.key == condition.key]
    return isinstance(condition, Regex) and any(
        type(v) is str and condition.pattern.search(v) for v in values
    )


def _may_pass_on(rule: Rule) -> bool:
    """Whether a message that the rule matches may still go to a later one."""
    return rule.times is not None or any(
        step.handler or any(isinstance(make, ReplyTemplate) and make.may_decline for make in step.replies)
        for step in rule.steps
    )


def _is_in_one_file(*rules: Rule) -> bool:
    """A device that extends another hides a rule of its base on purpose."""
    places = [rule.place for rule in rules if isinstance(rule.place, Place)]
    return len({place.document.locate(place.path)[0].label for place in places}) < 2


def _unreachable(fixture: Fixture) -> Iterator[str]:
    rules = [rule for rule in fixture.layer.rules if not rule.is_default]
    earlier: dict[Hashable, list[Rule]] = defaultdict(list)
    for rule in rules:
        facts = _implied(rule)
        for other in (other for fact in facts for other in earlier.get(fact, ())):
            if _is_in_one_file(rule, other) and all(
                _covers(condition, rule, facts) for condition in other.matcher.fixed + other.matcher.live
            ):
                yield f"{rule.place}: unreachable: the rule at {other.place} takes every message that this one would"
                break
        if not _may_pass_on(rule):
            # Filed under its rarest fact, so that a large recording is not compared pair by pair.
            own = [_fact(condition) for condition in rule.matcher.fixed if type(condition) is Equal]
            earlier[min(own, key=lambda fact: len(earlier.get(fact, ())))].append(rule)
