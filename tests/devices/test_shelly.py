import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest
import requests
from aioshelly.common import ConnectionOptions, get_info
from aioshelly.exceptions import InvalidAuthError, RpcCallError
from aioshelly.rpc_device import RpcDevice, RpcUpdateType


@asynccontextmanager
async def connected(session, device, **credentials):
    """The client, and a queue of the kinds of its updates."""
    options = ConnectionOptions(device.host, port=device.ports["http"], **credentials)
    client, updates = await RpcDevice.create(session, None, options), asyncio.Queue()
    try:
        async with asyncio.timeout(20):
            await client.initialize()
            client.subscribe_updates(lambda _, kind: updates.put_nowait(kind))
            yield client, updates
    finally:
        await client.shutdown()


@pytest.mark.parametrize(
    ("dump", "mac", "name", "celsius"),
    [(None, "02FA00000004", "Boiler", 40), ("shelly", "AABBCCDDEEFF", "Shelly 1 Mini Gen4 [DDEEFF]", 64.4)],
)
async def test_client_reads_commands_and_listens(serve, session, dump, mac, name, celsius):
    device = serve("shelly", dump)
    assert (await get_info(session, device.host, port=device.ports["http"]))["mac"] == mac
    async with connected(session, device) as (client, _), connected(session, device) as (other, updates):
        assert (client.name, client.status["switch:0"]["temperature"]["tC"]) == (name, celsius)
        assert client.firmware_supported

        assert await client.call_rpc("Switch.Set", {"id": 0, "on": True}) == {"was_on": False}
        assert await updates.get() is RpcUpdateType.STATUS
        assert other.status["switch:0"]["output"] is True
        assert await client.call_rpc("Switch.Toggle", {"id": 0}) == {"was_on": True}
        assert (await client.call_rpc("Switch.GetStatus", {"id": 0}))["output"] is False

        await client.call_rpc("Sys.SetConfig", {"config": {"device": {"name": "Pump"}}})
        while await updates.get() is not RpcUpdateType.EVENT:
            pass
        assert other.event["events"][0]["event"] == "config_changed"
        await other.update_config()
        assert other.name == (await client.call_rpc("Shelly.GetDeviceInfo"))["name"] == "Pump"

        await client.ble_setconfig(enable=True, enable_rpc=False)
        assert (await client.ble_getconfig())["rpc"] == {"enable": False}
        await client.update_outbound_websocket("ws://127.0.0.1:1/")
        assert (await client.ws_getconfig())["enable"]
        await client.wifi_setconfig(ap_enable=True)
        await client.kvs_set("a.b", {"c": 1})
        assert (await client.kvs_get("a.b"))["value"] == {"c": 1}
        assert await client.script_list() == await client.wifi_scan() == []
        assert not await client.supports_scripts()
        await client.poll()
        await client.trigger_ota_update()
        await client.trigger_reboot()
        while await updates.get() is not RpcUpdateType.DISCONNECTED:
            pass


@pytest.mark.parametrize(
    ("method", "params", "code", "unmatched"),
    [
        ("Cover.Open", {"id": 0}, 404, 1),
        ("Cover.GetStatus", {"id": 0}, 404, 1),
        ("Switch.Set", {"id": 7, "on": True}, -105, 0),
        ("Switch.GetStatus", {"id": 7}, -105, 0),
        ("Switch.Set", {"id": 0, "on": "yes"}, -103, 0),
        ("Switch.Toggle", None, -103, 0),
        ("KVS.Get", {"key": "none"}, -105, 0),
    ],
)
async def test_errors_follow_the_protocol(lan, session, method, params, code, unmatched):
    shelly = lan.add("shelly")
    lan.expect_unmatched()
    async with connected(session, shelly) as (client, _):
        with pytest.raises(RpcCallError) as error:
            await client.call_rpc(method, params)
    assert (error.value.code, len(shelly.journal.unmatched)) == (code, unmatched)


async def test_a_change_by_the_test_is_pushed_as_a_delta(lan, session):
    shelly = lan.add("shelly")
    async with session.ws_connect(f"{shelly.url}/rpc") as socket:
        await socket.send_json({"id": "a", "src": "me", "method": "Sys.GetStatus"})
        assert (await socket.receive_json())["id"] == "a"
        shelly.state["status"]["switch:0"]["apower"] = 9.5
        notice = await socket.receive_json()
    assert (notice["dst"], notice["params"]["switch:0"]) == ("me", {"id": 0, "apower": 9.5})


async def test_a_call_that_fails_also_names_the_caller(lan, session):
    shelly = lan.add("shelly")
    async with session.ws_connect(f"{shelly.url}/rpc") as socket:
        await socket.send_json({"id": 1, "src": "me", "method": "Switch.Toggle"})
        assert (await socket.receive_json())["error"]["code"] == -103
        shelly.state["status"]["switch:0"]["apower"] = 9.5
        assert (await socket.receive_json())["dst"] == "me"


def test_rpc_over_http(lan):
    rpc = f"{lan.add('shelly').url}/rpc"
    assert requests.get(f"{rpc}/Switch.Set?id=0&on=true").json() == {"was_on": False}
    assert requests.post(f"{rpc}/Switch.Set", json={"id": 0, "on": False}).json() == {"was_on": True}
    assert requests.get(f"{rpc}/Switch.Toggle?id=0").json() == {"was_on": False}
    assert requests.get(f"{rpc}/Switch.GetStatus?id=0").json()["output"] is True
    frame = requests.post(rpc, json={"id": 3, "method": "Switch.Toggle", "params": {"id": 0}}).json()
    assert (frame["id"], frame["result"]) == (3, {"was_on": True})
    assert requests.get(f"{rpc}/Shelly.GetStatus").json()["switch:0"]["source"] == "HTTP_in"
    assert requests.get(f"{rpc}/Switch.Set?id=0").json()["code"] == -103
    assert requests.get(f"{rpc}/Switch.GetConfig?id=7").json()["code"] == -105


async def test_password_on_the_websocket(lan, session):
    shelly = lan.add("shelly", state={"password": "secret"})
    for credentials in ({}, {"username": "admin", "password": "wrong"}):
        with pytest.raises(InvalidAuthError):
            async with connected(session, shelly, **credentials):
                pass
    async with (
        session.ws_connect(f"{shelly.url}/rpc") as stranger,
        connected(session, shelly, username="admin", password="secret") as (client, updates),
    ):
        await client.switch_set(0, True)
        assert await updates.get() is RpcUpdateType.STATUS
        await stranger.send_json({"id": 1, "src": "me", "method": "Shelly.GetDeviceInfo"})
        assert (await stranger.receive_json())["result"]["auth_en"]  # and no push came before it


def test_password_over_http(lan):
    shelly = lan.add("shelly", state={"password": "secret"})
    url = f"{shelly.url}/rpc/Shelly.GetStatus"
    realm = requests.get(f"{shelly.url}/shelly").json()["auth_domain"]
    assert f'realm="{realm}"' in requests.get(url).headers["WWW-Authenticate"]
    assert httpx.get(url, auth=httpx.DigestAuth("admin", "wrong")).status_code == 401
    assert httpx.get(url, auth=httpx.DigestAuth("admin", "secret")).status_code == 200
