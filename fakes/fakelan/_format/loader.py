"""What a protocol is handed to take in its section of a device file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import ValidationError, convert

from .._engine.data import Path, Select
from .._engine.match import Condition, Equal, Matcher
from .._engine.render import HeaderLines, ReplyTemplate
from .._engine.rule import Endpoint, Handler, MakeReply, Rule, Step
from .._engine.template import NAMES, Compiler, Render
from .._errors import UsageError
from . import schema, sections
from .document import Place
from .files import Files
from .fixture import Fixture
from .protocol import Protocol
from .replies import header_lines, reply_template
from .steps import NAMES_AT_START, Builder
from .when import matcher, when_conditions


@dataclass
class Loader:
    """One section of a device file, and the calls that turn its parts into rules.

    `settings` is the section, checked against the protocol's `settings`. `at` is its place: `at / "key"` is
    a place inside it, `at.error(text)` an error that names it, and `with at:` gives that name to any error.
    With `is_layer`, the section is being laid over a device that runs, whose endpoints are `running`.
    """

    protocol: Protocol
    settings: Any
    at: Place
    is_layer: bool
    running: Sequence[Endpoint]
    _rules_at: Place
    _fixture: Fixture
    _builder: Builder

    @property
    def files(self) -> Files:
        """The device's data files."""
        return self._fixture.files

    @property
    def state(self) -> Mapping[str, Any]:
        """The device file's `state`, as it is written."""
        return self._fixture.spec.state

    @property
    def setups(self) -> list[Any]:
        """What this protocol's sections in this file have given so far. The later ones will join this list."""
        return self._fixture.setups.setdefault(self.protocol.name, [])

    def has_port(self, name: str) -> bool:
        """Whether the device has a port with this key under `ports`."""
        protocol = self._fixture.known.by_port_name.get(name)
        return protocol is not None and protocol.name in self._fixture.protocols

    def add_rules(self, endpoint: Endpoint | None = None) -> None:
        """Add the section's `rules` and `fallback`, for every message of the protocol or for one endpoint's."""
        section, layer = self.settings, self._fixture.layer
        if not isinstance(section, sections.Section):
            return
        extra = [Equal(("endpoint",), endpoint)] if endpoint else []
        for group, group_at in self._rules_at.each(section.rules):
            for rule, place in group_at.each(group):
                self.add_rule(rule, place, *extra)
        if section.fallback is not None:
            at = self.at / "fallback"
            replies = [self.reply(reply, place) for reply, place in at.each(section.fallback)]
            layer.fallbacks[endpoint or self.protocol.name] = Rule(Matcher([]), [Step(replies)], at)

    def rule(self, data: Mapping[str, Any], at: Place) -> Any:
        """The settings of a rule that a shorter key at `at` stands for."""
        with at:
            try:
                return convert(data, self._builder.known.schema(schema.Rule))
            except ValidationError as error:
                raise UsageError(str(error)) from None

    def add_rule(self, rule: schema.Rule, at: Place, *conditions: Condition) -> None:
        """Add a rule below those that are added already."""
        built = self._builder.rule(rule, self.protocol, at, *conditions)
        self._fixture.layer.rules.append(built)
        self._fixture.written.append((self.protocol.name, rule, built))

    def state_path(self, path: str, at: Place) -> Path:
        """A path in the state, for a handler to give to `Scope.read` and `Scope.write`."""
        with at:
            self._builder.require_document(path)
            steps: Path = Compiler(()).path(path)({})
        return steps

    def state_template(self, path: str, at: Place) -> str:
        """The template that gives the value at a path in the state."""
        text = "state"
        for step in self.state_path(path, at):
            is_item = isinstance(step, Select)
            text = f"({text} | find({step.key}={step.value!r}))" if is_item else f"{text}[{_key(step)}]"
        return f"{{{{ {text} }}}}"

    def add_handler(
        self,
        conditions: list[Condition],
        handler: Handler,
        times: int | None = None,
        is_default: bool = False,
    ) -> None:
        """Add a rule that `handler` answers. Its conditions are from `conditions`, and may be another protocol's.

        With `is_default`, `fakelan check` lets a written rule take all of its messages.
        """
        rule = Rule(Matcher(conditions), [Step(handler=handler)], self.at, times, is_default=is_default)
        self._fixture.layer.rules.append(rule)

    def add_guard(self, handler: Handler, at: Place) -> None:
        """Add a handler that sees each message before any rule, and passes it on by giving None."""
        self._fixture.layer.guards[self.protocol.name] = Rule(Matcher([]), [Step(handler=handler)], at)

    def add_file_rule(self, conditions: list[Condition], reply: MakeReply, name: str) -> None:
        """Add a rule that nobody wrote, which serves the file of this name."""
        matcher = Matcher(conditions + self.conditions(None, self.at))
        is_constant = isinstance(reply, ReplyTemplate) and reply.is_fixed
        rule = Rule(matcher, [Step([reply])], self.files.label(name), constant=is_constant, is_default=True)
        self._fixture.layer.rules.append(rule)
        self._fixture.file_rules.append(rule)

    def add_endpoint(self, path: str | None = None, base: Endpoint | None = None) -> Endpoint:
        """Add a place for connections that stay open, with the section's `on_connect` and `conversation`.

        With `base`, it lies over that running endpoint, whose rules go on holding.
        """
        section, at = self.settings, self.at
        endpoint = Endpoint(
            self.protocol.name, base.path if base else path, base.on_connect if base else None, base=base
        )
        if section.on_connect:
            endpoint.on_connect = self._builder.event(section.on_connect, self.protocol, at / "on_connect")
        steps = (at / "conversation").each(getattr(section, "conversation", None))
        endpoint.conversation = [self._conversation_step(step, place) for step, place in steps]
        self._fixture.channels.add(path or "")
        if not base:
            self._fixture.endpoints.append(endpoint)
        return endpoint

    def _conversation_step(self, step: schema.Rule, at: Place) -> Rule:
        if step.times or step.sequence:
            raise at.error("a step of a conversation happens once, so it has no times or sequence")
        rule = self._builder.rule(step, self.protocol, at)
        rule.hidden, rule.constant = step.when is None, False
        return rule

    def conditions(
        self, when: str | Mapping[str, Any] | None, at: Place, protocol: str = ""
    ) -> list[Condition]:
        """The conditions of a `when`, for the section's protocol or for another."""
        known = self._builder.known
        spec = known.schema(schema.When)(**when) if isinstance(when, Mapping) else when
        return when_conditions(spec, known[protocol] if protocol else self.protocol, known, at)

    def matcher(self, when: str | schema.When, at: Place) -> Matcher:
        """For a `when` among the settings."""
        return matcher(when, self._builder.known, at)

    def reply(self, reply: schema.Reply, at: Place) -> ReplyTemplate:
        """For a reply among the settings."""
        return reply_template(reply, self.protocol, self._builder.known, at, Compiler(), self.files)

    def value(self, template: Any, has_request: bool = True) -> Render:
        """What renders data with templates in it, given a rule's scope."""
        return Compiler(NAMES if has_request else NAMES_AT_START).value(template)

    def text(self, template: Any, has_request: bool = True) -> Callable[[Mapping[str, Any]], str]:
        """What renders a template as text, given a rule's scope."""
        return Compiler(NAMES if has_request else NAMES_AT_START).text(template)

    def headers(self, headers: schema.Headers | None) -> HeaderLines:
        with self.at / "headers":
            return header_lines(headers, Compiler())

    def find(self, name: str, at: Place, *methods: str) -> Any:
        """An object of the device's `device.py`, which must have these methods."""
        return self._builder.find(name, at, *methods)


def _key(step: str | int) -> str:
    return str(step) if str(step).isdigit() else repr(step)
