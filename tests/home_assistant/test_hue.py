import pytest
from homeassistant.exceptions import HomeAssistantError

SOFA, MOTION = "light.living_room_sofa", "binary_sensor.hall_sensor_motion"


def first(bridge, kind):
    return next(each for each in bridge.state["resources"] if each["type"] == kind)


async def test_bridge(home, lan):
    bridge = lan.add("hue", state={"link_button": False})
    await home.start("zeroconf")
    [flow] = home.hass.config_entries.flow.async_progress()
    refused = await home.clock.run(home.hass.config_entries.flow.async_configure(flow["flow_id"], {}))
    assert refused["errors"] == {"base": "register_failed"}
    bridge.state["link_button"] = True
    entry = await home.accept("hue")
    assert (entry.data["api_version"], entry.data["api_key"]) == (2, "fakelan")
    assert (home.state(SOFA), home.state(SOFA, "brightness")) == ("on", 204)

    await home.call("turn_on", SOFA, brightness=51, color_temp_kelvin=4000)
    sofa = first(bridge, "light")
    assert (sofa["dimming"]["brightness"], sofa["color_temperature"]["mirek"]) == (20, 250)
    await home.call("turn_on", "scene.living_room_living_room_dusk")
    assert await home.after(1, "light.living_room_ceiling") == "on"
    first(bridge, "motion")["motion"]["motion_report"]["motion"] = True
    assert await home.after(1, MOTION) == "on"

    # The integration never shows a bridge as unavailable. Commands fail, and its event stream reconnects.
    bridge.offline()
    await home.clock.advance(60)
    with pytest.raises(HomeAssistantError):
        await home.call("turn_off", SOFA)
    bridge.online()
    await home.clock.advance(60)
    await home.call("turn_off", SOFA)
    assert home.state(SOFA) == "off"

    await home.quiet_hour()
    sofa["on"]["on"] = True
    assert await home.after(1, SOFA) == "on"
    await entry.runtime_data.api.close()  # the integration leaves its event stream open when it is unloaded
