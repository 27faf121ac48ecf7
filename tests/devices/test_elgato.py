from types import SimpleNamespace

import pytest
import requests
from elgato import Elgato, ElgatoNoBatteryError, PowerOnBehavior


@pytest.mark.parametrize(
    ("dump", "serial", "brightness", "temperature"),
    [(None, "FL00K1A00001", 40, 250), ("elgato", "CN11A1A00001", 21, 297)],
)
async def test_client_reads_and_commands(serve, dump, serial, brightness, temperature):
    device = serve("elgato", dump)
    async with Elgato(device.host, port=device.ports["http"]) as client:
        assert (await client.info()).serial_number == serial
        assert (await client.state()).brightness == brightness

        await client.light(on=True, brightness=77)
        state = await client.state()
        assert (state.on, state.brightness, state.temperature) == (True, 77, temperature)
        await client.light(hue=120, saturation=50)
        assert (await client.state()).temperature is None
        await client.light(temperature=200)
        state = await client.state()
        assert (state.temperature, state.hue) == (200, None)

        await client.display_name("Studio")
        assert (await client.info()).display_name == "Studio"
        await client.power_on_behavior(behavior=PowerOnBehavior.USE_DEFAULTS)
        await client.transition_durations(switch_on=9)
        settings = await client.settings()
        assert (settings.power_on_behavior, settings.switch_on_duration) == (PowerOnBehavior.USE_DEFAULTS, 9)

        await client.identify()
        await client.restart()
        with pytest.raises(ElgatoNoBatteryError):
            await client.battery()


async def test_battery_settings_make_it_a_mini(lan):
    saving = {"enable": 0, "minimumBatteryLevel": 15, "disableWifi": 0}
    saving["adjustBrightness"] = {"enable": 0, "brightness": 10}
    light = lan.add("elgato", state={"settings": {"battery": {"bypass": 0, "energySaving": saving}}})
    async with Elgato(light.host, port=light.port) as client:
        assert (await client.battery()).level == 80
        await client.battery_bypass(on=True)
        await client.energy_saving(on=True)
        settings = await client.battery_settings()
        assert (settings.bypass, settings.energy_saving.enabled) == (True, True)


@pytest.mark.parametrize("body", ["{", '{"lights": {"on": 1}}'])
def test_a_bad_body_is_refused_and_unmatched(lan, body):
    light = lan.add("elgato")
    lan.expect_unmatched()
    assert requests.put(f"{light.url}/elgato/lights", data=body).status_code == 400
    assert len(light.journal.unmatched) == 1


async def test_a_firmware_update_is_accepted(lan):
    light = lan.add("elgato")
    async with Elgato(light.host, port=light.port) as client:
        await client.update_firmware(SimpleNamespace(board_type=53, data=bytes(5000)))
    assert [len(entry.request.body) for entry in light.journal.find("PUT /elgato/firmware-update/data")] == [
        4096,
        904,
    ]
