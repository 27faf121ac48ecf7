import pytest

DESK = "light.desk"


@pytest.fixture(autouse=True)
def _firmware_checks(lan):
    lan.expect_blocked("gc-updates.elgato.com")


async def test_key_light(home, lan):
    light = lan.add("elgato")
    await home.start("zeroconf")
    assert (await home.accept("elgato")).unique_id == "FL00K1A00001"
    assert home.state(DESK) == "off"

    await home.call("turn_on", DESK, brightness=255)
    assert light.state["lights"]["lights"] == [{"on": 1, "brightness": 100, "temperature": 250}]
    light.state["lights"]["lights"][0]["temperature"] = 200
    assert await home.after(15, DESK, "color_temp_kelvin") == 5000

    light.offline()
    assert await home.after(15, DESK) == "unavailable"
    light.online()
    assert await home.after(15, DESK) == "on"

    polls = len(light.journal.find("GET /elgato/lights"))
    await home.quiet_hour()
    assert len(light.journal.find("GET /elgato/lights")) - polls == pytest.approx(360, abs=2)


async def test_at_an_address_of_its_own(home, lan):
    light = lan.add("elgato", own_address=True)
    await home.add("elgato", {"host": light.host})
    await home.call("turn_on", DESK)
    assert light.state["lights"]["lights"][0]["on"] == 1
