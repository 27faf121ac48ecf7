"""Home Assistant's `modbus` is set up in YAML, so it has no discovery."""

from homeassistant.setup import async_setup_component

from support.modbus import HEAT_PUMP

ENTITIES = {
    "sensors": [
        {"name": "Outside", "address": 0, "input_type": "input", "data_type": "int16", "scale": 0.1, "precision": 1},
        {"name": "Energy", "address": 1, "input_type": "input", "data_type": "uint32"},
    ],
    "binary_sensors": [{"name": "Alarm", "address": 4, "input_type": "discrete_input"}],
    "switches": [{"name": "Pump", "address": 0, "write_type": "coil", "verify": {}}],
}  # fmt: skip


async def test_heat_pump(home, hass, lan, clock):
    pump = lan.add(HEAT_PUMP)
    hub = {"name": "cellar", "type": "tcp", "host": pump.host, "port": 502, **ENTITIES}
    assert await clock.run(async_setup_component(hass, "modbus", {"modbus": [hub]}))
    assert await home.after(20, "sensor.outside") == "-3.5"
    assert [home.state(each) for each in ("sensor.energy", "binary_sensor.alarm")] == ["70000", "on"]

    await home.call("turn_on", "switch.pump")
    write = {"hub": "cellar", "address": 100, "value": 190}
    await clock.run(hass.services.async_call("modbus", "write_register", write, True))
    assert (pump.state["running"], pump.state["setpoint"]) == (True, 19)
    assert await home.after(1, "switch.pump") == "on"

    pump.state["outside"], pump.state["running"] = 4, False
    assert await home.after(15, "sensor.outside") == "4.0"
    assert home.state("switch.pump") == "off"

    pump.offline()
    assert await home.after(60, "sensor.outside") == "unavailable"
    pump.online()
    assert await home.after(120, "sensor.outside") == "4.0"

    pump.journal.clear()
    await home.quiet_hour()
    assert len(pump.journal.find(point="outside")) == 3600 / 15
    await clock.run(hass.services.async_call("modbus", "stop", {"hub": "cellar"}, True))
