import pytest
from pyfronius import BadStatusError, Fronius, NotSupportedError
from sunspec2.modbus.client import SunSpecModbusClientDeviceTCP
from sunspec2.modbus.modbus import ModbusClientException

from support import needs


@pytest.mark.parametrize(
    ("dump", "logger", "grid", "charge"),
    [(None, "240.100001", -2000, 65), ("fronius", "240.123456", 367.722145, 8)],
)
async def test_client_reads_everything(serve, session, dump, logger, grid, charge):
    client = Fronius(session, serve("fronius", dump).url)
    answers = await client.fetch()  # which leaves out the calls that fail
    assert [client.error_code(answer) for answer in answers] == [0] * 12
    assert (await client.current_logger_info())["unique_identifier"]["value"] == logger
    assert (await client.current_power_flow())["power_grid"]["value"] == grid
    assert (await client.current_storage_data())["state_of_charge"]["value"] == charge
    assert (await client.current_led_data())["power_led"] == {"color": "green", "state": "on"}
    with pytest.raises(BadStatusError, match="DeviceNotAvailable"):
        await client.current_inverter_data("2")


async def test_client_sees_the_state_change(lan, session):
    inverter = lan.add("fronius")
    inverter.state["power_flow"]["Body"]["Data"]["Site"]["P_PV"] = 12
    assert (await Fronius(session, inverter.url).current_power_flow())["power_photovoltaics"]["value"] == 12


async def test_a_dump_can_add_a_meter(lan, session, tmp_path):
    (tmp_path / "GetMeterRealtimeData.Device.3.json").write_text(
        '{"Head": {"Timestamp": "", "Status": {"Code": 0}}, "Body": {"Data": {"PowerReal_P_Sum": 7}}}'
    )
    (tmp_path / "GetAPIVersion.json").write_text('{"APIVersion": 1, "BaseURL": "/solar_api/v1/"}')
    client = Fronius(session, lan.add("fronius", fixtures=tmp_path).url)
    assert (await client.current_meter_data("3"))["power_real"]["value"] == 7


async def test_an_unknown_call_is_unsupported(lan, session):
    client = Fronius(session, lan.add("fronius").url)
    client.api_version, client.base_url = (await client.fetch_api_version())[0], "/solar_api/v9/"
    lan.expect_unmatched()
    with pytest.raises(NotSupportedError):
        await client.current_power_flow()


@pytest.fixture
def sunspec():
    """Scans a unit as the SunSpec Alliance's client does, against its model definitions."""
    clients = []

    def scan(device, unit=1):
        clients.append(client := SunSpecModbusClientDeviceTCP(unit, device.host, 502, timeout=10))
        client.scan()
        return client

    yield scan
    for client in clients:
        client.disconnect()


def points(model, *names):
    model.read()
    return [model.points[name].cvalue for name in names]


def test_sunspec_models_are_whole_and_at_the_addresses_of_a_datamanager(lan, sunspec):
    device = lan.add("fronius")
    inverter, meter = sunspec(device), sunspec(device, 240)
    starts = {model.model_id: model.model_addr + 1 for model in inverter.model_list}
    assert starts == {
        1: 40003,
        113: 40070,
        120: 40132,
        121: 40160,
        122: 40192,
        123: 40238,
        160: 40264,
        124: 40314,
    }
    assert [model.model_id for model in meter.model_list] == [1, 213]
    for model in inverter.model_list:
        assert not model.error_info
        for name, point in model.points.items():
            assert point.value is not None or point.pdef.get("mandatory") != "M" or name == "TmpCab", name
            assert point.value is None or point.pdef["type"] != "sunssf" or -3 <= point.value <= 1, name


def test_sunspec_shows_the_state_of_the_solar_api(lan, sunspec):
    device = lan.add("fronius")
    inverter, meter = sunspec(device).models, sunspec(device, 240).models
    assert points(inverter[1][0], "Mn", "SN") == ["Fronius", "100001"]
    assert points(inverter[113][0], "W", "PhVphC", "Hz", "WH", "St", "VA") == [4140, 230, 50, 18e6, 4, None]
    assert points(inverter[120][0], "WRtg", "ARtg", "WHRtg") == [5000, 8.3, 9000]
    assert points(inverter[124][0], "ChaState", "InBatV", "ChaSt") == [65, 400, 4]
    assert points(meter[213][0], "W", "TotWhExp", "TotWhImp") == [-2000, 9.1e6, 5.2e6]
    first, second = inverter[160][0].module
    assert [first.DCA.cvalue, first.DCV.cvalue, first.DCW.cvalue, second.ID.cvalue] == [9, 480, 5140, 2]

    device.state["inverter"]["Body"]["Data"]["PAC"]["Value"] = 12.5
    device.state["inverter"]["Body"]["Data"]["DeviceStatus"]["StatusCode"] = 10
    assert points(inverter[113][0], "W", "St") == [12.5, 7]


def test_sunspec_on_a_dump_from_the_night_has_no_power(lan, sunspec):
    device = lan.add("fronius", fixtures=needs.outside_data("recordings") / "fronius")
    assert points(sunspec(device).models[113][0], "W", "WH", "St") == [None, 26213502, 3]
    assert points(sunspec(device, 240).models[213][0], "W") == [pytest.approx(-367.722)]


def test_sunspec_takes_a_power_limit_but_not_an_impossible_one(lan, sunspec):
    device = lan.add("fronius")
    [controls] = sunspec(device).models[123]
    controls.WMaxLimPct.cvalue, controls.WMaxLim_Ena.cvalue = 62.5, 1
    controls.write()
    controls.WMaxLimPct.cvalue = 101
    with pytest.raises(ModbusClientException, match="3"):
        controls.write()
    assert (device.state["controls"]["WMaxLimPct"], device.state["controls"]["WMaxLim_Ena"]) == (62.5, 1)
