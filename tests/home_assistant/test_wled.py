import pytest

SHELF = "light.shelf_main"


@pytest.fixture(autouse=True)
def _firmware_checks(lan):
    lan.expect_blocked("api.github.com")


async def test_with_a_websocket(home, lan):
    strip = lan.add("wled")
    await home.start("zeroconf")
    entry = await home.accept("wled")
    assert (entry.data["host"], entry.unique_id) == (strip.host, "02fa00000001")
    assert (home.state(SHELF), home.state(SHELF, "brightness")) == ("on", 100)

    await home.call("turn_on", SHELF, brightness=42)
    await home.call("select_option", "select.shelf_preset", option="Party")
    assert (strip.state["json"]["state"]["ps"], await home.after(0, SHELF, "brightness")) == (2, 255)
    strip.state["json"]["state"]["on"] = False
    assert await home.after(0, SHELF) == "off"

    # As in a power cut, it first falls silent. After a mere close, the integration keeps the last state.
    silence = [strip.fault("hang"), strip.fault("no_pong")]
    await home.clock.advance(50)
    strip.offline()
    assert await home.after(60, SHELF) == "unavailable"
    for fault in silence:
        fault.release()
    strip.online()
    assert await home.after(30, SHELF) == "off"

    await home.quiet_hour()
    strip.state["json"]["state"]["on"] = True
    assert await home.after(0, SHELF) == "on"


async def test_polled(home, lan):
    strip = lan.add("wled", state={"json": {"info": {"ws": -1}}})
    await home.add("wled", {"host": strip.host})
    await home.call("turn_on", SHELF, brightness=42)
    assert strip.state["json"]["state"]["bri"] == 42
    strip.offline()
    assert await home.after(20, SHELF) == "unavailable"
    strip.online()
    assert await home.after(20, SHELF) == "on"


async def test_two_by_name(home, lan):
    for brightness, light in [(11, SHELF), (22, "light.shelf_2_main")]:
        strip = lan.add("wled")
        await home.add("wled", {"host": strip.hostname})
        strip.state["json"]["state"]["bri"] = brightness
        assert await home.after(0, light, "brightness") == brightness
    assert home.state(SHELF, "brightness") == 11
