PLUG, POWER = "switch.tasmota", "sensor.tasmota_energy_power"


async def test_plug(hass, home, lan, tmp_path):
    hass.config.config_dir = str(tmp_path)  # the mqtt integration reads this file
    (tmp_path / "configuration.yaml").touch()
    home.clock.stall_timeout = 60  # it also imports some thirty platforms
    plug = lan.add("tasmota")
    lan.mqtt.overlay(mqtt={"users": {"ha": "secret"}})
    host, port = lan.mqtt
    answer = {"broker": host, "port": port, "username": "ha", "password": "secret"}
    await home.add("mqtt", {**answer, "other_settings": {"set_client_cert": False, "set_ca_cert": "off"}})
    await home.clock.advance(10)
    await home.accept("tasmota")
    assert await home.after(10, PLUG) == "off"
    assert lan.mqtt.journal.find(packet="connect", username="ha")[-1].request.version == 5

    await home.call("turn_on", PLUG)
    assert (plug.state["power"], home.state(PLUG)) == (True, "on")
    plug.state["energy"]["Power"] = 1500
    assert await home.after(300, POWER) == "1500"

    plug.offline()
    assert await home.after(1, PLUG) == "unavailable"
    plug.online()
    assert await home.after(1, PLUG) == "on"
    lan.mqtt.offline()
    assert await home.after(1, PLUG) == "unavailable"
    lan.mqtt.reboot()
    assert await home.after(30, PLUG) == "on"

    await home.quiet_hour()
    plug.state["power"] = False
    assert await home.after(0, PLUG) == "off"
