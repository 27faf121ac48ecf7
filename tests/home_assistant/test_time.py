"""Home Assistant's timers on the clock, and devices under its `freezer`."""

from datetime import timedelta

import pytest
from homeassistant.core import callback
from homeassistant.helpers import event
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.setup import async_setup_component
from homeassistant.util.dt import utcnow

PLUG = {"http": [{"when": "GET /", "reply": {"json": "{{ now }}"}}]}


@pytest.mark.parametrize("frozen", [False, True])
async def test_a_day_passes_beside_the_zeroconf_component(hass, lan, clock, request, monkeypatch, frozen):
    # This would change the Zeroconf class for every later test.
    monkeypatch.setattr("homeassistant.components.zeroconf.install_multiple_zeroconf_catcher", lambda _: None)
    if frozen:
        request.getfixturevalue("freezer").move_to("2025-06-10T00:00:00Z")
    lan.expect_blocked("api.github.com")
    lan.add("wled")
    assert await async_setup_component(hass, "zeroconf", {})
    hass.bus.async_fire("homeassistant_start")
    await clock.advance(5)
    assert [flow["handler"] for flow in hass.config_entries.flow.async_progress()] == ["wled"]

    start, once, quarters, intervals = utcnow(), [], [], []

    def note(calls):
        return callback(lambda _: calls.append(utcnow()))

    stops = [
        event.async_track_point_in_utc_time(hass, note(once), start + timedelta(hours=7)),
        event.async_track_utc_time_change(hass, note(quarters), minute="/15", second=0),
        event.async_track_time_interval(hass, note(intervals), timedelta(minutes=10)),
    ]
    await clock.advance(timedelta(days=1))
    for stop in stops:
        stop()
    assert utcnow() - start == timedelta(days=1)
    assert once == [start + timedelta(hours=7)]
    assert [(at.minute, at.second) for at in quarters] == [(15, 0), (30, 0), (45, 0), (0, 0)] * 24
    assert intervals == [start + timedelta(minutes=10 * n) for n in range(1, 145)]


async def test_a_device_answers_late_under_the_freezer(hass, lan, freezer):
    plug = lan.add(PLUG)
    plug.fault("delay", seconds=0.01)
    freezer.tick(3600)
    response = await async_get_clientsession(hass).get(plug.url)
    assert await response.json() == pytest.approx(utcnow().timestamp(), abs=0.001)


async def test_the_clock_moves_the_freezer(freezer, hass, lan, clock):
    plug, start = lan.add(PLUG), utcnow()
    plug.fault("delay", seconds=20)
    response = await clock.run(async_get_clientsession(hass).get(plug.url))
    assert await response.json() == pytest.approx(start.timestamp(), abs=0.001)
    assert utcnow() - start == timedelta(seconds=20)
