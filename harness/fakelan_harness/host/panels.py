"""Panels: their shape, their form for an older host, and finding things in one."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

from ..plugin.messages import Message
from ..plugin.values import is_number, number_text
from .declarations import validated

KINDS = ("keyValue", "tiles", "notice", "sections", "section", "item", "tile", "button")

Tone = Literal["ok", "warn", "error", "info", "muted"]
# Epoch seconds, up to the year 3000, so that milliseconds given by mistake are refused.
Time = Annotated[float, Field(ge=0, le=32_503_680_000)]


class _Shape(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class _Cell(_Shape):
    text: Annotated[str, Field(max_length=1000)] | None = None
    tone: Tone | None = None
    until: Time | None = None
    since: Time | None = None
    at: Time | None = None


class _Button(_Shape):
    label: str
    action: str
    input: dict[str, Any] | None = None


class _Item(_Shape):
    label: str
    value: Annotated[
        Annotated[str, Tag("text")] | Annotated[_Cell, Tag("cell")],
        Discriminator(lambda value: "cell" if isinstance(value, dict) else "text"),
    ]
    control: _Button | None = None


class _KeyValue(_Shape):
    kind: Literal["keyValue"]
    items: list[_Item]


class _Tile(_Shape):
    label: str
    value: float | str | None
    unit: str | None = None
    decimals: Annotated[int, Field(ge=0, le=6)] | None = None
    tone: Tone | None = None
    min: float | None = None
    max: float | None = None
    until: Time | None = None
    hint: str | None = None


class _Tiles(_Shape):
    kind: Literal["tiles"]
    tiles: Annotated[list[_Tile], Field(max_length=12)]


class _Link(_Shape):
    label: str
    href: Annotated[str, Field(pattern=r"^(https?://|#/)")]


class _Notice(_Shape):
    kind: Literal["notice"]
    tone: Tone
    title: str | None = None
    text: Annotated[str, Field(max_length=2000)]
    link: _Link | None = None


class _Section(_Shape):
    title: str
    panel: Annotated[_KeyValue | _Tiles | _Notice, Field(discriminator="kind")]
    actions: list[_Button] | None = None


class _Sections(_Shape):
    kind: Literal["sections"]
    sections: Annotated[list[_Section], Field(max_length=20)]


class _Drawn(_Shape):
    panel: Annotated[_KeyValue | _Tiles | _Notice | _Sections, Field(discriminator="kind")]


def shown(panel: Any, features: Collection[str]) -> Message | None:
    """Validate `panel`, and give it as a host with these `features` shows it."""
    if panel is None:
        return None
    validated(_Drawn, {"panel": panel}, "panel")
    return dict(panel) if "panel.v2" in features else _older(panel)


def cell_text(cell: str | Message) -> str:
    """The text of a cell, which is a string or a dict, or "" if it has none."""
    return cell if isinstance(cell, str) else cell.get("text") or ""


def _older(part: Message) -> Message:
    match part["kind"]:
        case "sections":
            return part | {"sections": [s | {"panel": _older(s["panel"])} for s in part["sections"]]}
        case "keyValue":
            items = [(item["label"], _older_cell(item["value"])) for item in part["items"]]
        case "tiles":
            items = [(tile["label"], _older_tile(tile)) for tile in part["tiles"]]
        case _:
            link = " ({label}: {href})".format(**part["link"]) if part.get("link") else ""
            items = [(part.get("title") or part["tone"], part["text"] + link)]
    return {"kind": "keyValue", "items": [{"label": label, "value": value} for label, value in items]}


def _older_cell(cell: str | Message) -> str:
    if isinstance(cell, dict):
        for key, word in (("until", "until"), ("since", "since"), ("at", "")):
            if cell.get(key) is not None:
                return " ".join(filter(None, [cell_text(cell), word, _time(cell[key])]))
    return cell_text(cell)


def _older_tile(tile: Message) -> str:
    if tile.get("until") is not None:
        return f"until {_time(tile['until'])}"
    if (value := tile["value"]) is None:
        return "\N{EN DASH}"
    if is_number(value):
        value = number_text(value, tile.get("decimals"))
    return " ".join(filter(None, [value, tile.get("unit")]))


def _time(epoch: float) -> str:
    return datetime.fromtimestamp(epoch).strftime("%d/%m/%Y, %H:%M")


def find(panel: Message | None, kind: str | None, label: str | None, text: str | None) -> list[Message]:
    """The parts of `panel` that fit all that is given, in drawing order."""
    return [
        part
        for its_kind, part in (_parts(panel["kind"], panel) if panel else ())
        if kind in (None, its_kind)
        and (label is None or label == part.get("label", part.get("title")))
        and (text is None or text in _text(its_kind, part))
    ]


def _text(kind: str, part: Message) -> str:
    if kind == "tile":
        return _older_tile(part)
    return (
        cell_text(part["value"]) if kind == "item" else part.get("label" if kind == "button" else "text", "")
    )


def _parts(kind: str, part: Message) -> Iterator[tuple[str, Message]]:
    yield kind, part
    if part.get("panel"):
        yield from _parts(part["panel"]["kind"], part["panel"])
    if part.get("control"):
        yield "button", part["control"]
    for key, inner in (("sections", "section"), ("items", "item"), ("tiles", "tile"), ("actions", "button")):
        for child in part.get(key) or ():
            yield from _parts(inner, child)
