"""What `Device.on` and `Device.fault` give back."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, Unpack

from .._engine.dialect import NO_DIALECT, check_reply
from .._engine.faults import ActiveFault
from .._engine.match import Matcher
from .._engine.reply import JSON, Reply
from .._engine.rule import Layer, Rule, Step
from .._errors import UsageError
from .._format.files import Files, media_type, shown
from .._format.protocol import Protocol
from .._format.steps import python_handler
from .arguments import ReplyArguments
from .device_server import DeviceServer
from .request import Request


def make_reply(arguments: ReplyArguments, server: DeviceServer) -> Reply:
    given: dict[str, Any] = dict(arguments)
    if (file := given.pop("file", None)) is None:
        return Reply(**given)
    if given.keys() & {"json", "text", "bytes"}:
        raise UsageError("a reply has one body: json, text, bytes or file")
    files, name = _find_file(file, server)
    kind = media_type(name)
    given.setdefault("binary", not (kind == JSON or kind.startswith("text/")))
    return Reply(bytes=files.body(name), **given).replace(media_type=kind)


def _find_file(file: str | os.PathLike[str], server: DeviceServer) -> tuple[Files, str]:
    """A name is looked for among the device's data files, then in the fixture folders, then as a path."""
    own, name = server.fixture.files, os.fspath(file)
    if isinstance(file, str) and (listed := own.find(name)):
        return own, listed
    is_bare = isinstance(file, str) and not name.startswith(".") and not os.path.isabs(name)
    folders = server.lan.folders if is_bare else ()
    for path in [*(Path(folder, name) for folder in folders), Path(name)]:
        if os.path.isfile(path):
            files = Files(str(path.parent), {path.name: path.read_bytes()})
            return files, files.require(path.name)
    return own, own.require(name, [*(shown(os.fspath(each)) for each in folders), "the working directory"])


class RuleBuilder:
    """A rule that a test is writing. It holds from its first step.

    Each further step is for the next message, and the last repeats."""

    def __init__(
        self, server: DeviceServer, protocol: Protocol | None, matcher: Matcher, place: str, times: int | None
    ) -> None:
        self._server = server
        self._dialect = protocol or NO_DIALECT
        self._rule = Rule(matcher, [], place, times)
        server.lan.unanswered[self._rule] = None

    @property
    def hits(self) -> int:
        """How many messages it has answered since the device last booted."""
        return self._server.lan.call_here(lambda: self._server.engine.uses.get(self._rule, 0))

    def reply(self, *replies: Reply, **fields: Unpack[ReplyArguments]) -> Self:
        """Answer with the arguments of `Reply`, or with several replies. With nothing: 200, or silence."""
        self._server.lan.unanswered.pop(self._rule, None)  # a refused reply is an error already
        if not all(isinstance(reply, Reply) for reply in replies):
            raise UsageError("name the body, as in reply(json=...) or reply(text=...)")
        fixed = [*replies, *([make_reply(fields, self._server)] if fields else [])]
        for each in fixed:
            check_reply(each, self._server.known.values(), self._dialect)
        return self._add(Step([lambda scope, reply=reply: reply for reply in fixed]))

    def call(self, handler: Callable[[Request], Reply | list[Reply] | None]) -> Self:
        """Answer with what `handler` returns. If that is None, the next rule is tried."""
        self._server.lan.unanswered.pop(self._rule, None)
        return self._add(Step(handler=python_handler(handler, self._server.known)))

    def _add(self, step: Step) -> Self:
        rule = self._rule

        def add() -> None:
            if not rule.steps:
                self._server.engine.rules.lay(Layer([rule]))
                self._server.test_rules.append(rule)
                self._server.update_agents()
            rule.steps.append(step)

        self._server.lan.call_here(add)
        return self


class Fault:
    """A fault on a device. As a context manager, it is released at the end of the block."""

    def __init__(self, server: DeviceServer, fault: ActiveFault) -> None:
        self._server, self._fault = server, fault
        self.kind = fault.plan.kind

    @property
    def hits(self) -> int:
        """How many messages it has applied to."""
        return self._server.lan.call_here(lambda: self._fault.hits)

    def release(self) -> None:
        """End the fault, and send the replies that it holds."""
        self._server.lan.loop.call(lambda: self._server.release(self._fault))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __repr__(self) -> str:
        return f"<fault {self.kind} on {self._server.name}>"
