import pytest

BOILER, POWER = "switch.boiler", "sensor.boiler_power"


@pytest.mark.parametrize("password", [None, "secret"])
async def test_relay(mock_bluetooth, home, lan, password):
    relay = lan.add("shelly", state={"password": password})
    switch = relay.state["status"]["switch:0"]
    await home.start("zeroconf")
    entry = await home.accept("shelly", {"password": password} if password else {})
    assert (entry.unique_id, home.state(BOILER)) == ("02FA00000004", "off")

    await home.call("turn_on", BOILER)
    assert (switch["output"], home.state(BOILER)) == (True, "on")
    switch["apower"] = 1500.0
    assert await home.after(0, POWER) == "1500.0"

    relay.offline()
    assert await home.after(1, BOILER) == "unavailable"
    relay.online()
    assert await home.after(61, BOILER) == "on"

    await home.quiet_hour()
    switch["output"] = False
    assert await home.after(0, BOILER) == "off"
