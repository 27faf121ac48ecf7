"""The sections of `device.yaml`, which hold the rules. The docstrings also go into the JSON Schema."""

from typing import Annotated, Any

from msgspec import Meta

from .schema import Fault, Port, Reply, Rule, Seconds, Spec, Step, Text

FORMAT = 1


class OnChange(Step):
    """A step for each change of the state at or under the path `of`. A "*" in it stands for each child."""

    of: str | None = None


class Timer(Step):
    """A step that runs `every` so many seconds, or once `after` so many."""

    every: Annotated[float, Meta(ge=0.001, le=1e9)] | None = None
    after: Seconds | None = None


class Section(Spec):
    """The rules of one protocol. `fallback` answers a message that none matches; it is still unmatched.

    A list among the `rules` stands for its items, so that sections can share rules through a YAML alias.
    """

    rules: list[Rule | list[Rule]] = []
    fallback: Reply | list[Reply] | None = None


class Conversation(Section):
    """A section for connections that stay open. Each takes the rules of `conversation` once, in order."""

    on_connect: Step | None = None
    conversation: list[Rule] = []


class StreamSection(Conversation):
    """A section for a protocol on a stream. With `tls`, its port is encrypted."""

    tls: bool = False


class DatagramSection(Section):
    """A section for a protocol of datagrams. Its ports also hear the multicast `groups`."""

    groups: list[str] = []


class Origin(Spec):
    """Where the fixture came from: `recorded` from what, or `written` from which documentation."""

    recorded: str | None = None
    written: str | None = None


class Certificate(Spec):
    """The device's TLS certificate. `subject` is its common name, or a whole name such as CN=lamp,O=Vendor."""

    subject: Text


class Device(Spec):
    """A fakelan device. Beside these keys, it has a section for each protocol that it speaks.

    `ports` and `hostnames` are the real device's. Each entry of `state` is a value, or {file: NAME} with an optional
    `merge` of overrides, and `type: json` for JSON under another name.
    `fleet` is set on the second and later devices from one folder, to tell them apart.
    `extends` names a device to build on. `model_files` are the names or globs of the files that differ from model
    to model: they all come from one dump, and one that it lacks is something that this model doesn't have.
    """

    format: int = FORMAT
    extends: str | None = None
    description: str = ""
    origin: Origin | None = None
    ports: dict[str, Port | list[Port]] = {}
    hostnames: list[str] = []
    certificate: Certificate | None = None
    model_files: list[str] = []
    state: dict[str, Any] = {}
    fleet: dict[str, Any] = {}
    on_change: OnChange | list[OnChange] | None = None
    timers: Timer | list[Timer] | None = None
    faults: list[str | Fault] = []
