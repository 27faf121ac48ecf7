"""Raw TCP, SSDP, datagram pushes and webhooks, with real clients: recorded live, and imported from tshark's capture."""

import asyncio
import json
import socket

import pytest
import requests
from async_upnp_client.aiohttp import AiohttpNotifyServer, AiohttpRequester
from async_upnp_client.client_factory import UpnpFactory
from async_upnp_client.profiles.dlna import DmrDevice
from async_upnp_client.search import SsdpSearchListener
from kasa import Device, DeviceConfig
from pywizlight import PilotBuilder, wizlight
from pywizlight.push_manager import PushManager

import fakelan
from support import needs
from support.captures import imported
from support.real_software import tshark

REAL = "127.0.0.3"


async def use_kasa(device):
    client = await Device.connect(config=DeviceConfig(device.host, port_override=device.ports["tcp"]))
    try:
        seen = [client.model, client.is_on]
        await client.turn_off()
        await client.update()
        assert [*seen, client.is_on] == ["HS110", True, False]
    finally:
        await client.disconnect()


async def use_wiz(device):
    client, pushes = wizlight(device.host, port=device.ports["udp"]), asyncio.Queue()
    try:
        await client.getMac()
        assert await client.start_push(pushes.put_nowait)
        [first] = await pushes.get()
        await client.turn_on(PilotBuilder(brightness=26))
        [second] = await pushes.get()
        assert (first.pilotResult["dimming"], second.pilotResult["dimming"]) == (60, 10)
    finally:
        await client.async_close()
        await PushManager.get().stop_if_no_subs()


async def use_upnp(device):
    answers, news = asyncio.Queue(), asyncio.Event()
    listener = SsdpSearchListener(
        callback=answers.put_nowait,
        search_target="upnp:rootdevice",
        source=("127.0.0.1", 0),
        target=(device.host, device.ports["ssdp"]),
    )
    await listener.async_start()
    listener.async_search()
    location = (await answers.get())["location"]
    listener.async_stop()
    assert f":{device.ports['http']}/" in location
    server = AiohttpNotifyServer(requester := AiohttpRequester(), source=("127.0.0.1", 0))
    await server.async_start_server()
    try:
        client = DmrDevice(await UpnpFactory(requester).async_create_device(location), server.event_handler)
        client.on_event = lambda *_: news.set()

        async def until(condition):
            while not condition():
                news.clear()
                await news.wait()

        await client.async_subscribe_services()
        await until(lambda: client.volume_level is not None and client.transport_state is not None)
        assert client.volume_level != 0.77
        await client.async_set_volume_level(0.77)
        await until(lambda: client.volume_level == 0.77)
        await client.async_unsubscribe_services()
    finally:
        await server.async_stop_server()


async def use_shelly_webhook(device):
    with fakelan.Lan() as own:
        receiver = own.add({"http": [{}]})
        url = f"{receiver.url}/hook/{receiver.port}?is=on"  # another on each run
        hook = {"cid": 0, "enable": True, "event": "switch.on", "urls": [url]}
        assert requests.post(f"{device.url}/rpc/Webhook.Create", json=hook).ok
        assert requests.get(f"{device.url}/rpc/Switch.Set?id=0&on=false").ok
        assert not receiver.journal
        assert requests.get(f"{device.url}/rpc/Switch.Set?id=0&on=true").ok
        assert str((await receiver.wait_for(timeout=30)).request) == f"GET /hook/{receiver.port}?is=on"


# The bundled device, its client, its main protocol, its ports that must be the real ones, and its others.
CASES = {
    "kasa": (use_kasa, "tcp", {}, []),
    "wiz": (use_wiz, "udp", {"udp": 38899}, []),
    "upnp": (use_upnp, "http", {}, ["ssdp"]),
    "shelly": (use_shelly_webhook, "http", {}, []),
}


async def replay(folder, use):
    with fakelan.Lan() as lan:
        await asyncio.wait_for(use(lan.add(folder)), 60)


@pytest.mark.parametrize("name", CASES)
async def test_recorded_live(tmp_path, name):
    needs.isolation()  # the bulb's client binds a fixed port
    use, protocol, ports, others = CASES[name]
    with fakelan.Lan(host=REAL) as outside, fakelan.Lan(record_mode="once", reach=True) as lan:
        real = outside.add(name, ports=ports)
        url, also = f"{protocol}://{REAL}:{real.ports[protocol]}", {each: real.ports[each] for each in others}
        record = fakelan.Record(url, also=also, keep_unreadable=name == "kasa")
        await asyncio.wait_for(use(lan.add(tmp_path / "copy", record=record)), 60)
    await replay(tmp_path / "copy", use)


@pytest.mark.linux_only("captures on lo")
@pytest.mark.parametrize("name", CASES)
async def test_imported_from_tshark(tmp_path, name):
    needs.isolation()
    use, _, ports, _ = CASES[name]
    with fakelan.Lan(host=REAL) as outside, tshark(tmp_path / "c.pcapng", f"tcp or host {REAL}"):
        await asyncio.wait_for(use(outside.add(name, ports=ports)), 60)
    await replay(imported(tmp_path / "c.pcapng", "--pick", REAL, "--keep-unreadable"), use)


def test_a_device_that_answers_at_a_fixed_port_of_its_client(tmp_path):
    """As a Govee lamp does. The port is an option, since nothing in the traffic says it."""

    def use(device):
        sender.sendto(b'{"cmd": "devStatus"}', (device.host, device.ports["udp"]))
        assert json.loads(listener.recv(999)) == {"cmd": "devStatus", "onOff": 1}

    needs.isolation()
    with socket.socket(type=socket.SOCK_DGRAM) as listener, socket.socket(type=socket.SOCK_DGRAM) as sender:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(30)
        port = listener.getsockname()[1]
        push = {"to": f"udp://{{{{ peer.host }}}}:{port}", "json": {"cmd": "devStatus", "onOff": 1}}
        with fakelan.Lan(host=REAL) as outside, fakelan.Lan(record_mode="once") as lan:
            real = outside.add({"udp": [{"push": push}]})
            use(lan.add(tmp_path / "copy", record=fakelan.Record(real.url, options={"push_port": port})))
        with fakelan.Lan() as lan:
            use(lan.add(tmp_path / "copy"))
