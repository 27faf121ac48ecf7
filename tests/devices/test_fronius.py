import pytest
from pyfronius import BadStatusError, Fronius, NotSupportedError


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
