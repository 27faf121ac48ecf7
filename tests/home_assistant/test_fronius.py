"""Home Assistant finds a Fronius only by DHCP, and the Solar API takes no commands."""

SOLAR = "sensor.solarnet_power_photovoltaics"


async def test_inverter(home, lan):
    inverter = lan.add("fronius")
    site = inverter.state["power_flow"]["Body"]["Data"]["Site"]
    entry = await home.add("fronius", {"host": inverter.host})
    assert entry.unique_id == inverter.state["logger"]["Body"]["LoggerInfo"]["UniqueID"]
    assert float(home.state(SOLAR)) == site["P_PV"]

    site["P_PV"] = 300
    assert await home.after(15, SOLAR) == "300"

    inverter.offline()
    assert await home.after(60, SOLAR) == "unavailable"
    inverter.online()
    assert await home.after(300, SOLAR) == "300"

    await home.quiet_hour()
    site["P_PV"] = 20
    assert await home.after(15, SOLAR) == "20"
