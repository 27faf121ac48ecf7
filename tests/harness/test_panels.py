from datetime import datetime

import pytest
from pydantic import BaseModel

from fakelan import UsageError
from fakelan_harness import Action, Plugin, PluginError, TestClock, cell_text

WHEN = datetime(2030, 2, 1, 8, 5).timestamp()
SHOWN = "01/02/2030, 08:05"
RESET = {"label": "Reset", "action": "say", "input": {"text": "was reset"}}


def key_value(*pairs):
    return {"kind": "keyValue", "items": [{"label": label, "value": value} for label, value in pairs]}


def tiles(*fields):
    return {"kind": "tiles", "tiles": [{"label": "T", "value": 1} | one for one in fields]}


def notice(**fields):
    return {"kind": "notice", "tone": "warn", "text": "Hot"} | fields


def sections(*parts, **fields):
    return {"kind": "sections", "sections": [{"title": "S", "panel": part} | fields for part in parts]}


class Say(Action):
    id = "say"

    class Input(BaseModel):
        text: str = "hello"

    def run(self, input):
        return input.text


@pytest.fixture
def drawing(start_host):
    return lambda panel, **options: start_host(
        type("Sample", (Plugin,), {"panel": lambda self: panel, "actions": [Say]}), **options
    )


async def test_there_is_no_panel_by_default(start_host):
    host = await start_host(Plugin)
    assert (await host.panel(), await host.find()) == (None, [])


@pytest.mark.parametrize(
    "panel",
    [
        key_value(
            ("A", "text"), ("B", {"text": "x" * 1000, "tone": "muted", "until": 1, "since": 2, "at": 3})
        ),
        tiles(
            *[{"unit": "W", "decimals": 6, "tone": "ok", "min": 0, "max": 1.5, "until": 1, "hint": "h"}] * 12
        ),
        notice(title="T", text="x" * 2000, link={"label": "L", "href": "#/settings"}),
        sections(*[notice()] * 20, actions=[RESET]),
    ],
)
async def test_a_valid_panel_comes_back_as_drawn(drawing, panel):
    assert await (await drawing(panel)).panel() == panel


@pytest.mark.parametrize(
    ("panel", "place"),
    [
        ({"kind": "chart"}, "'chart'"),
        ("text", "panel: Input should be"),
        (key_value(("A", 5)), r"items\.0\.value"),
        (key_value(("A", {"text": "x" * 1001})), "at most 1000"),
        (key_value(("A", {"tone": "pink"})), "tone"),
        (key_value(("A", {"until": WHEN * 1000})), "until"),
        (tiles(*[{}] * 13), "at most 12"),
        (tiles({"decimals": 7}), "decimals"),
        (tiles({"value": True}), "value"),
        (tiles({"units": "W"}), "units"),
        (notice(text="x" * 2001), "at most 2000"),
        (notice(link={"label": "L", "href": "javascript:go()"}), "href"),
        (sections(*[notice()] * 21), "at most 20"),
        (sections(sections()), r"sections\.0\.panel"),
    ],
)
async def test_an_invalid_panel_is_refused_with_the_place(drawing, panel, place):
    with pytest.raises(PluginError, match=f"^invalid panel: .*{place}"):
        await (await drawing(panel)).panel()


def test_cell_text():
    assert [cell_text(cell) for cell in ("a", {"text": "b"}, {"tone": "ok"})] == ["a", "b", ""]


@pytest.mark.parametrize(
    ("panel", "label", "text"),
    [
        (key_value(("A", {"text": "On", "until": WHEN, "since": 0})), "A", f"On until {SHOWN}"),
        (key_value(("A", {"since": WHEN})), "A", f"since {SHOWN}"),
        (key_value(("A", {"at": WHEN})), "A", SHOWN),
        ({"kind": "keyValue", "items": [{"label": "A", "value": "On", "control": RESET}]}, "A", "On"),
        (tiles({"until": WHEN}), "T", f"until {SHOWN}"),
        (tiles({"value": None, "unit": "W"}), "T", "\N{EN DASH}"),
        (tiles({"value": 2.5, "decimals": 0, "unit": "W"}), "T", "3 W"),
        (tiles({"value": 2, "decimals": 2}), "T", "2.00"),
        (tiles({"value": 2.0}), "T", "2"),
        (tiles({"value": "idle"}), "T", "idle"),
        (notice(), "warn", "Hot"),
        (
            notice(title="N", link={"label": "Help", "href": "https://a.test"}),
            "N",
            "Hot (Help: https://a.test)",
        ),
    ],
)
async def test_an_older_host_gets_plain_text(drawing, panel, label, text):
    plain = key_value((label, text))
    assert await (await drawing(panel, host_features=[])).panel() == plain
    assert await (await drawing(sections(panel), host_features=[])).panel() == sections(plain)


async def test_panel_changes_are_throttled_to_a_second_and_stop_cancels_the_rest(start_host):
    host = await start_host(Plugin, clock=(clock := TestClock()))

    def pushes():
        return host.sent.count({"type": "panel.changed"})

    for _ in range(3):
        host.plugin.panel_changed()
    await clock.advance(0.999)
    assert pushes() == 1
    await clock.advance(0.001)
    assert pushes() == 2
    await clock.advance(5)
    host.plugin.panel_changed()
    host.plugin.panel_changed()
    assert pushes() == 3
    await host.stop()
    await clock.advance(5)
    assert pushes() == 3


async def test_an_older_host_hears_of_no_panel_change(start_host):
    host = await start_host(Plugin, host_features=[])
    host.plugin.panel_changed()
    assert host.sent == [{"type": "ready"}]


async def test_parts_are_found_and_buttons_pressed(drawing):
    item = {"label": "Relay", "value": {"text": "On"}, "control": {"label": "Greet", "action": "say"}}
    panel = sections({"kind": "keyValue", "items": [item]}, tiles({"unit": "kW"}), notice(), actions=[RESET])
    host = await drawing(panel)
    assert await host.find(kind="notice") == await host.find(text="Hot") == [notice()]
    assert await host.find(label="Relay") == await host.find(kind="item", text="On") == [item]
    assert await host.find(text="1 kW") == [{"label": "T", "value": 1, "unit": "kW"}]
    assert await host.find(kind="tile", label="Relay") == []
    assert len(await host.find(kind="section", label="S")) == 3
    assert await host.press("Greet") == "hello"
    assert await host.press((await host.find(label="Reset"))[0]) == "was reset"
    with pytest.raises(UsageError, match="3 buttons are labelled 'Reset'"):
        await host.press("Reset")
    with pytest.raises(UsageError, match="0 buttons are labelled 'Go'; the panel has: 'Greet', 'Reset'"):
        await host.press("Go")
    with pytest.raises(UsageError, match="unknown kind 'buttons'; the kinds are keyValue"):
        host.find(kind="buttons")
