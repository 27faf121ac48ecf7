"""The sections of `device.yaml`, which hold the rules. The docstrings also go into the JSON Schema."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from .schema import Count, Fault, Headers, Port, Reply, Rule, Seconds, Spec, Step, Text, When

FORMAT = 1


class OnChange(Step):
    """A step for each change of the state at or under the path `of`. A "*" in it stands for each child."""

    of: str | None = None


class Timer(Step):
    """A step that runs `every` so many seconds, or once `after` so many."""

    every: Annotated[float, Meta(ge=0.001, le=1e9)] | None = None
    after: Seconds | None = None


class Auth(Spec):
    """Who may call. Without a `password` or `tokens`, any credential passes, but one must be given.

    The scheme "key" reads a token from `header`. `open` lists the requests that need no credential, and
    `reply` replaces the 401.
    """

    scheme: Literal["basic", "digest", "bearer", "key"]
    user: Text | None = None
    password: Text | None = None
    tokens: str | list[str] | None = None
    header: str | None = None
    realm: Text = "fakelan"
    algorithm: Literal["MD5", "SHA-256"] = "MD5"
    open: list[str | When] = []
    reply: Reply | None = None


class Section(Spec):
    """The rules of one protocol. `fallback` answers a message that none matches; it is still unmatched.

    A list among the `rules` stands for its items, so that sections can share rules through a YAML alias.
    """

    rules: list[Rule | list[Rule]] = []
    fallback: Reply | list[Reply] | None = None


def rules_of(section: Section | list[Rule] | None) -> list[Rule]:
    """In order, whichever way the section is written."""
    items = section.rules if isinstance(section, Section) else section or []
    return [rule for item in items for rule in (item if isinstance(item, list) else [item])]


class Http(Section):
    """HTTP. Below the rules, each file that no reply names answers a GET of its path, unless `files: false`."""

    files: bool = True
    tls: bool = False
    auth: Auth | None = None


class Stream(Section):
    """A connection that stays open. Each connection takes the rules of `conversation` once, in order."""

    on_connect: Step | None = None
    conversation: list[Rule] = []


class WebSocket(Stream):
    """A WebSocket endpoint on the HTTP port, by default at any path.

    `times` limits its connections; a later endpoint at the same path then takes over.
    """

    path: str | None = None
    subprotocols: list[str] = []
    headers: Headers | None = None
    times: Count | None = None


class Sse(Spec):
    """A server-sent event stream on the HTTP port. `times` limits its connections."""

    path: str = "/"
    headers: Headers | None = None
    on_connect: Step | None = None
    times: Count | None = None


class Udp(Section):
    """UDP. `codec` names an object in device.py with decode(bytes) and encode(bytes)."""

    codec: str | None = None


class Framing(Spec):
    """Where a TCP message ends. Give one of `delimiter`, `length` (the size of a prefix) and `custom`.

    `custom` names an object in device.py with split(buffer) and frame(body).
    """

    delimiter: Annotated[str, Meta(min_length=1)] | None = None
    length: Literal[1, 2, 4, 8] | None = None
    byteorder: Literal["big", "little"] = "big"
    custom: str | None = None


class Tcp(Stream):
    """Raw TCP. `codec` names an object in device.py with decode(bytes) and encode(bytes)."""

    framing: Literal["line"] | Framing = "line"
    codec: str | None = None
    tls: bool = False


class Service(Spec):
    """An mDNS service, such as _wled._tcp. `port` is one of the device's protocols, or a number."""

    type: str
    name: Text | None = None
    txt: dict[str, Any] = {}
    port: Literal["http", "udp", "tcp"] | Port | None = None


class Ssdp(Spec):
    """What the device answers to an SSDP search. `location` is a path on its HTTP port."""

    udn: Text
    location: Text
    types: list[str] = []
    headers: Headers | None = None


class Origin(Spec):
    """Where the fixture came from: `recorded` from what, or `written` from which documentation."""

    recorded: str | None = None
    written: str | None = None


class Certificate(Spec):
    """The device's TLS certificate. `subject` is its common name, or a whole name such as CN=lamp,O=Vendor."""

    subject: Text


class Device(Spec):
    """A fakelan device.

    `ports` and `hostnames` are the real device's. Each entry of `state` is a value, or {file: NAME} with an optional
    `merge` of overrides. `fleet` is set on the second and later devices from one folder, to tell them apart.
    """

    format: int = FORMAT
    description: str = ""
    origin: Origin | None = None
    ports: dict[Literal["http", "udp", "tcp"], Port] = {}
    hostnames: list[str] = []
    certificate: Certificate | None = None
    state: dict[str, Any] = {}
    fleet: dict[str, Any] = {}
    http: Http | list[Rule] | None = None
    websocket: WebSocket | list[WebSocket] | None = None
    sse: Sse | list[Sse] | None = None
    udp: Udp | list[Rule] | None = None
    tcp: Tcp | list[Rule] | None = None
    mdns: Service | list[Service] | None = None
    ssdp: Ssdp | None = None
    on_change: OnChange | list[OnChange] | None = None
    timers: Timer | list[Timer] | None = None
    faults: list[str | Fault] = []
