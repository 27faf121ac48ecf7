"""What the control API takes and gives. These types check requests, and make the OpenAPI description."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct

from .._format.schema import Count, Keyed, Port, Seconds, Spec, When

NO_LIMIT = 2**31
Amount = Annotated[int, Meta(ge=0, le=NO_LIMIT)]
Timeout = Annotated[float, Meta(ge=0, le=3600)]
BodyBytes = Annotated[Amount, Meta(description="Cut each body to so many bytes.")]


class NewDevice(Spec):
    """A device to start. `source` is a bundled device or one named at the start; without it, there are no rules."""

    source: str | None = None
    name: str | None = None
    state: dict[str, Any] | None = None
    ports: dict[str, Port] | None = None
    tls: bool | None = None


class Edit(Spec):
    """The state as it was read, and the same with some changes."""

    before: dict[str, Any]
    after: dict[str, Any]


class Sending(Keyed):
    """A message to push. Its body is one of json, text and bytes (hex), and is no template.

    `to` is a channel, or an address with its scheme; the default is every subscriber.
    """

    to: str | None = None
    json: Any = UNSET
    text: str | None = None
    bytes: str | None = None
    binary: bool | None = None
    sign: dict[str, str] | None = None
    raw: bool = False
    delay: Seconds = 0
    close: bool | int = False


class Selection(Spec):
    """A choice of messages, by default all. `when` is a line such as "GET /status", or like a rule's `when`."""

    when: str | When | None = None


class Wait(Selection):
    """A wait for a journal entry. Entries from before the call count too. `timeout` is in seconds."""

    kind: Literal["message", "connect", "close", "ping"] = "message"
    count: Count = 1
    timeout: Timeout = 5


class SubscriberWait(Spec):
    """A wait for subscribers. `timeout` is in seconds."""

    channel: str | None = None
    count: Count = 1
    timeout: Timeout = 5


class Reading(Spec):
    limit: Annotated[Amount, Meta(description="Give only so many of the newest entries.")] = NO_LIMIT
    body: BodyBytes = NO_LIMIT


class Search(Reading):
    request: Annotated[str, Meta(description='Only requests like this one, such as "GET /status".')] = ""
    protocol: Annotated[str, Meta(description="Only entries of this protocol.")] = ""
    unmatched: Annotated[bool, Meta(description="Only messages that no rule matched.")] = False


class Following(Spec):
    device: Annotated[str, Meta(description="Only this device's entries.")] = ""
    recent: Annotated[int, Meta(ge=0, le=1000, description="Begin with so many earlier entries.")] = 0
    rate: Annotated[Amount, Meta(description="Skip entries past so many a second; 0 is no limit.")] = 0
    body: BodyBytes = NO_LIMIT


class Shape(Struct, omit_defaults=True, kw_only=True):
    """The base of every answer."""


class Health(Shape):
    status: Literal["ok"]


class Error(Shape):
    error: str


class Total(Shape):
    """The number of receivers or subscribers."""

    count: int


class DeviceInfo(Shape):
    """A running device.

    `entries` and `problems` count what its journal has seen. `fault_kinds` are those that it can express, and
    `example` is a curl command that it answers.
    """

    name: str
    host: str
    url: str
    ports: dict[str, int]
    hostname: str
    description: str
    online: bool
    subscribers: int
    entries: int
    problems: int
    faults: list[str]
    fault_kinds: list[str]
    example: str | None
    ca_file: str | None = None


class FaultKindInfo(Shape):
    """A way in which one protocol can misbehave. `options` maps each number that it takes to its default.

    With `by_name`, only a fault that names the protocol applies to it.
    """

    kind: str
    protocol: str
    by_name: bool
    description: str
    options: dict[str, float | None]


class FaultInfo(Shape):
    """A fault that has not been released.

    `selective` says that it strikes only some requests. It is `spent` when `hits` has reached `times`.
    It has `when` if it was added here with one, and `rule` if it belongs to that rule.
    """

    id: str
    kind: str
    protocols: list[str]
    options: dict[str, float | None]
    selective: bool
    times: int | None
    after: int
    chance: float | None
    hits: int
    spent: bool
    when: Any = None
    rule: str | None = None


class Content(Shape):
    """A message or a reply. Its body is `text`, with `json` if it parses, or else `bytes` in hex.

    `size` is that of the whole body, even if it is `cut`. `target` is the path and query as sent.
    `fields` has the protocol's own.
    """

    size: int
    kind: str | None = None
    method: str | None = None
    target: str | None = None
    path: str | None = None
    query: dict[str, Any] | None = None
    status: int | None = None
    event: str | None = None
    headers: dict[str, str] | None = None
    fields: dict[str, Any] | None = None
    text: str | None = None
    json: Any = UNSET
    bytes: str | None = None
    cut: bool = False


class Difference(Shape):
    field: str
    expected: str
    got: str


class Problem(Shape):
    """Why an entry fails a test. `closest` is where the nearest rule was declared, and `text` the whole report."""

    unmatched: bool
    title: str
    closest: str | None
    differences: list[Difference]
    text: str


class Entry(Shape):
    """One message with its replies, one push (no `request`), the `answer` to a push, or one `note`.

    `time` is in seconds since 1970. `replies` are as they were before any `faults`.
    """

    id: str
    time: float
    device: str
    protocol: str
    peer: str
    summary: str
    request: Content | None
    replies: list[Content]
    rule: str | None
    faults: list[str]
    problem: Problem | None
    answer: Content | None = None
    note: str = ""


class Entries(Shape):
    """Journal entries, oldest first. `dropped` entries are no longer kept, so a count may be short."""

    entries: list[Entry]
    dropped: int
