"""Home Assistant finds a Fronius only by DHCP, and commands it only through SunSpec."""

SOLAR = "sensor.solarnet_power_photovoltaics"
LIMIT, IS_LIMITED = "number.roof_ac_power_limit", "switch.roof_ac_power_limiting"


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


async def test_power_limit(home, lan):
    inverter = lan.add("fronius")
    await home.add("fronius", {"host": inverter.host})
    assert float(home.state(LIMIT)) == 100

    await home.call("set_value", LIMIT, value=60)
    await home.call("turn_on", IS_LIMITED)
    assert (inverter.state["controls"]["WMaxLimPct"], inverter.state["controls"]["WMaxLim_Ena"]) == (60, 1)

    inverter.state["controls"]["WMaxLim_Ena"] = 0
    assert await home.after(310, IS_LIMITED) == "off"
