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


def rpc(device, method, **params):
    """The result of a call, or its error code."""
    frame = requests.post(f"{device.url}/rpc", json={"id": 1, "method": method, "params": params}).json()
    return frame["error"]["code"] if "error" in frame else frame["result"]


def test_every_listed_method_also_works_as_a_path_in_any_case(lan):
    shelly = lan.add("shelly")
    methods = rpc(shelly, "Shelly.ListMethods")["methods"]
    assert {"Script.List", "Wifi.Scan", "Webhook.Create", "Input.GetStatus"} <= set(methods)
    for method in methods:
        answer = requests.get(f"{shelly.url}/rpc/{method.upper()}?id=0")
        assert answer.ok or answer.json()["code"] in (-103, -105)
    assert requests.get(f"{shelly.url}/rpc/Script.List").json() == {"scripts": []}


def test_webhooks_are_called_on_their_event(lan):
    shelly, receiver = lan.add("shelly"), lan.add({"http": [{"when": "GET /{name}"}]})
    for event in rpc(shelly, "Webhook.ListSupported")["types"]:
        rpc(
            shelly, "Webhook.Create", event=event, cid=0, enable=True, urls=[f"{receiver.url}/hook?e={event}"]
        )
    hooks = {hook["event"]: hook["id"] for hook in rpc(shelly, "Webhook.List")["hooks"]}
    rpc(shelly, "Switch.Toggle", id=0)
    receiver.wait_for("GET /hook?e=switch.on")
    rpc(shelly, "Webhook.Update", id=hooks["switch.off"], enable=False)
    rpc(shelly, "Webhook.Delete", id=hooks["switch.on"])
    rpc(shelly, "Switch.Toggle", id=0)
    rpc(shelly, "Switch.Toggle", id=0)
    shelly.state["status"]["input:0"]["state"] = True
    receiver.wait_for("GET /hook?e=input.toggle_on")
    assert len(receiver.journal) == 2
    assert rpc(shelly, "Webhook.DeleteAll") == {"rev": len(hooks) + 3}
    assert rpc(shelly, "Webhook.List")["hooks"] == []


HOOK = {"event": "switch.on", "cid": 0, "urls": ["http://127.0.0.1:1/"]}


@pytest.mark.parametrize(
    ("method", "params", "code"),
    [
        ("Webhook.Create", HOOK | {"event": "cover.open"}, -103),
        ("Webhook.Create", HOOK | {"cid": 1}, -103),
        ("Webhook.Create", HOOK | {"urls": HOOK["urls"] * 6}, -103),
        ("Webhook.Delete", {"id": 1}, -105),
        ("KVS.Set", {"key": "new", "value": 1, "etag": "x"}, -105),
        ("KVS.Set", {"key": "k" * 43, "value": 1}, -103),
        ("KVS.Set", {"key": "k", "value": "v" * 254}, -103),
        ("KVS.Set", {"key": "k"}, -103),
        ("Switch.Set", {"id": "0", "on": True}, -103),
        ("Switch.SetConfig", {"id": 0, "config": {"name": "Pump", "auto_on": "yes"}}, -103),
        ("Switch.SetConfig", {"id": 0, "config": {"in_mode": "folow"}}, -103),
    ],
)
def test_a_refused_call_changes_nothing(lan, method, params, code):
    shelly = lan.add("shelly")
    before = shelly.state.copy()
    assert rpc(shelly, method, **params) == code
    assert shelly.state == before


def test_the_store_keeps_null_and_checks_etags(lan):
    shelly = lan.add("shelly")
    etag = rpc(shelly, "KVS.Set", key="a", value=None)["etag"]
    assert rpc(shelly, "KVS.Get", key="a") == {"etag": etag, "value": None}
    assert rpc(shelly, "KVS.Set", key="a", value=2, etag=etag)["rev"] == 2
    assert rpc(shelly, "KVS.Set", key="a", value=3, etag=etag) == -109
    rpc(shelly, "KVS.Set", key="b", value=4)
    assert [item["value"] for item in rpc(shelly, "KVS.GetMany", match="a*")["items"]] == [2]
    rpc(shelly, "KVS.Delete", key="a")
    assert list(rpc(shelly, "KVS.List")["keys"]) == ["b"]


def test_a_wifi_password_is_never_given_back(lan):
    shelly = lan.add("shelly")
    rpc(shelly, "WiFi.SetConfig", config={"sta": {"ssid": "home", "pass": "hunter22"}})
    assert rpc(shelly, "Wifi.GetConfig")["sta"]["is_open"] is False
    for method in ("Wifi.GetConfig", "Shelly.GetConfig", "Shelly.GetComponents"):
        assert "home" in (text := str(rpc(shelly, method)))
        assert "hunter22" not in text


def test_a_reboot_restarts_the_uptime(lan, clock):
    shelly = lan.add("shelly")
    clock.advance(100)
    assert rpc(shelly, "Sys.GetStatus")["uptime"] == 700
    rpc(shelly, "Shelly.Reboot")
    clock.advance(5)
    assert rpc(shelly, "Sys.GetStatus")["uptime"] == 5


def test_a_timer_flips_the_switch_back_unless_another_command_comes_first(lan, clock):
    shelly = lan.add("shelly")
    status = shelly.state["status"]
    rpc(shelly, "Switch.Set", id=0, on=True, toggle_after=30)
    clock.advance(29)
    assert status["switch:0"]["output"]
    clock.advance(1)
    assert (status["switch:0"]["output"], status["switch:0"]["source"]) == (False, "timer")
    rpc(shelly, "Switch.Set", id=0, on=True, toggle_after=30)
    rpc(shelly, "Switch.Set", id=0, on=True)
    clock.advance(60)
    assert status["switch:0"]["output"]


async def test_a_socket_is_notified_only_after_a_call_with_a_source(lan, session):
    shelly = lan.add("shelly")
    async with session.ws_connect(f"{shelly.url}/rpc") as socket:
        shelly.state["status"]["switch:0"]["apower"] = 9.5
        await socket.send_json({"id": 1, "src": "me", "method": "Script.List"})
        assert (await socket.receive_json())["id"] == 1


def test_a_misspelt_path_is_explained_by_the_method_that_was_meant(lan):
    shelly = lan.add("shelly")
    lan.expect_unmatched()
    requests.get(f"{shelly.url}/rpc/Switch.Sett")
    assert "expected /rpc/Switch.Set," in str(shelly.journal.unmatched[0].problem)
