KETTLE, POWER = "switch.kettle", "sensor.kettle_current_consumption"


async def test_plug(home, lan):
    plug = lan.add("kasa")
    await home.start("tplink")  # which broadcasts
    assert (await home.accept("tplink")).unique_id == "02:fa:00:00:00:07"
    assert (home.state(KETTLE), home.state(POWER)) == ("on", "115.0")

    await home.call("turn_off", KETTLE)
    info = plug.state["modules"]["system"]["get_sysinfo"]
    assert (info["relay_state"], await home.after(6, POWER)) == (0, "0.0")
    info["relay_state"] = 1
    assert await home.after(6, KETTLE) == "on"

    plug.offline()
    assert await home.after(30, KETTLE) == "unavailable"
    plug.online()
    assert await home.after(30, KETTLE) == "on"

    await home.quiet_hour()
    plug.state["modules"]["emeter"]["get_realtime"]["power_mw"] = 2_000_000
    assert await home.after(6, POWER) == "2000.0"
