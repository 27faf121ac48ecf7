"""The keys of a rule and of its parts, to which each protocol adds its own.

The docstrings here also go into the JSON Schema for editors.
"""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, field

Seconds = Annotated[float, Meta(ge=0, le=1e9)]
Count = Annotated[int, Meta(ge=1)]
Port = Annotated[int, Meta(ge=1, le=65535)]
# A string that may hold templates, or {$exact: string}, which is taken as it is.
Text = str | dict[Literal["$exact"], str]
# A mapping, or a list of one-entry mappings where a name repeats.
Headers = dict[str, Any] | list[dict[str, Any]]


class Spec(Struct, forbid_unknown_fields=True, gc=False):
    """The base of every part of the format."""


class Keyed(Spec):
    """The base of a part that also takes the keys of every protocol's replies."""


class When(Spec):
    """What a message must be like. Every key that is given must hold.

    A value is compared for equality, or is one of {$regex: pattern}, {$exact: value} and
    {$present: true, false or a type}. Mappings match as subsets, but for the parts that `strict` names, where
    a key may be {$optional: type}. `bytes` is hex. `state` and `connection` map paths
    to values. `port` is the real port that the client dialled. `if` is a template expression.
    """

    json: Any = UNSET
    form: dict[str, Any] | None = None
    xml: dict[str, Any] | None = None
    text: Any = UNSET
    bytes: Any = UNSET
    strict: str | list[str] | None = None
    state: dict[str, Any] | None = None
    connection: dict[str, Any] | None = None
    port: Port | None = None
    protocol: str | None = None
    if_: str | None = field(default=None, name="if")


class Fault(Spec):
    """A way to misbehave: always, for the next `times` messages, or by a seeded `chance`.

    `after` lets that many messages pass first. `seconds` is for delay and drip, `jitter` for delay, and
    `bytes` for truncate, drip and garbage.
    """

    kind: str
    when: str | When | None = None
    protocol: str | None = None
    times: Count | None = None
    after: Annotated[int, Meta(ge=0)] = 0
    chance: Annotated[float, Meta(ge=0, le=1)] | None = None
    seconds: Seconds | None = None
    jitter: Seconds | None = None
    bytes: Annotated[int, Meta(ge=0, le=2**27)] | None = None


class Reply(Keyed):
    """Something that the device sends. The body is one of json, text, bytes (hex), file and template.

    A `file` is sent as it is, and a `template` is a file that is rendered. `set` writes into a JSON body by
    path, and `replace` swaps literal text in any body. `indent` spaces JSON out.
    With `raw`, the body is the wire bytes. `close` ends
    the connection after the reply; where the protocol has close codes, it may be one.
    """

    json: Any = UNSET
    text: Text | None = None
    bytes: str | None = None
    file: Text | None = None
    template: str | None = None
    set: dict[str, Any] | None = None
    replace: dict[str, Any] | None = None
    indent: Annotated[int, Meta(ge=0, le=16)] | None = None
    binary: bool | None = None
    raw: bool = False
    delay: Seconds = 0
    close: bool | int = False
    if_: str | None = field(default=None, name="if")


class Sign(Spec):
    """An HMAC of the body, sent in a header."""

    secret: Text
    header: str = "X-Signature"
    prefix: str = ""
    algorithm: Literal["sha1", "sha256", "sha512"] = "sha256"
    encoding: Literal["hex", "base64"] = "hex"


class Push(Reply):
    """A reply that nobody asked for.

    `to` is a channel (a protocol, an endpoint's path, or a name from `subscribe`), or an address with its
    scheme. The default is every subscriber. `sign` adds a header with the body's signature.
    """

    to: str | None = None
    sign: Sign | None = None


class Subscribe(Spec):
    """An address with its scheme, to add as a subscriber, with `connection` as its own state.

    A later subscription with the same `id` (by default the address) replaces it. `push` is sent to the new
    subscriber alone, after the reply.
    """

    to: str
    id: str | None = None
    channel: str | None = None
    connection: dict[str, Any] | None = None
    push: Push | list[Push] | None = None


class Step(Spec):
    """What the device does: let; set, merge and delete in the order written; subscribe; reply; push.

    `readings` gives a path in the state, or a name, the next value of a list at each use.
    `let` names values before anything is written. `lists` says how `merge` treats a list of that name: by
    an item's key, or by "index"; others are replaced. `ignore` names keys that `merge` leaves out.
    `handler` names a function in device.py. `each` is a list: a write that reads `item` is done for each item.
    """

    readings: dict[str, Annotated[list[Any], Meta(min_length=1)]] | None = None
    let: dict[str, Any] | None = None
    each: str | list[Any] | None = None
    set: dict[str, Any] | None = None
    merge: dict[str, Any] | None = None
    lists: dict[str, str] | None = None
    ignore: list[str] | None = None
    delete: str | list[str] | None = None
    subscribe: Subscribe | None = None
    unsubscribe: str | None = None
    handler: str | None = None
    reply: Reply | list[Reply] | None = None
    push: Push | list[Push] | None = None


class Rule(Step):
    """A step for the messages that match `when`. The first rule that matches is used.

    With `sequence`, each use takes the next step, and the last one repeats. `times` limits the uses.
    `read` marks a request that `fakelan diff` may send to the real device.
    """

    when: str | When | None = None
    sequence: Annotated[list[Step], Meta(min_length=1)] | None = None
    times: Count | None = None
    fault: str | Fault | list[str | Fault] | None = None
    read: bool = False
