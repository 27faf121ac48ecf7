"""The short line for a JSON document that is read and written at one path."""

from functools import partial
from typing import Annotated, Any

from msgspec import Meta, field

from fakelan.protocol import Loader, ReplySettings, Settings

from .files import lack


class Document(Settings):
    """A part of the `state` that GET reads, and that the methods in `write` merge a JSON mapping into.

    With `keys`, a write may have only those, in a mapping each with its type, and no request a query.
    A write is answered with the
    document, or with `reply`. `indent` and `etag` are as in a reply, and `read` as in a rule.
    """

    state: str
    write: str | list[str] = field(default_factory=lambda: ["PUT", "PATCH", "POST"])
    keys: list[str] | dict[str, str] | None = None
    reply: ReplySettings | None = None
    indent: Annotated[int, Meta(ge=0, le=16)] | None = None
    etag: bool = False
    read: bool = False


def add_documents(loader: Loader, shared: Any) -> None:
    """`shared` gives a rule with the section's headers."""
    for path, written in loader.settings.documents.items():
        document, at = (
            Document(written) if isinstance(written, str) else written,
            loader.at / "documents" / path,
        )
        source = loader.state.get(document.state.partition(".")[0])
        if type(source) is dict and type(file := source.get("file")) is str and loader.files.is_absent(file):
            loader.add_handler(loader.conditions(path, at), partial(lack, file))
            continue
        keys = dict.fromkeys(document.keys, True) if isinstance(document.keys, list) else document.keys
        body = {"json": {key: {"$optional": kind} for key, kind in (keys or {}).items()}}
        whole = {
            "json": loader.state_template(document.state, at),
            "indent": document.indent,
            "etag": document.etag,
        }
        target = path if keys is None else f"{path}?"
        loader.add_rule(
            shared(loader.rule({"when": f"GET {target}", "reply": whole, "read": document.read}, at)), at
        )
        for method in [document.write] if isinstance(document.write, str) else document.write:
            when = {"request": f"{method} {target}", **body, **({} if keys is None else {"strict": "json"})}
            rule = loader.rule(
                {"when": when, "merge": {document.state: "{{ request.json }}"}, "reply": whole}, at
            )
            rule.reply = document.reply or rule.reply
            loader.add_rule(shared(rule), at)
