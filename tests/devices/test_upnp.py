import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest
import requests
from async_upnp_client.aiohttp import AiohttpNotifyServer, AiohttpRequester
from async_upnp_client.client_factory import UpnpFactory
from async_upnp_client.exceptions import UpnpActionResponseError
from async_upnp_client.profiles.dlna import DmrDevice, TransportState
from async_upnp_client.search import SsdpSearchListener

from support import needs

RENDERER = "urn:schemas-upnp-org:device:MediaRenderer:1"


async def search(device):
    """The first answer, however long it takes: async_search listens for a fixed time."""
    answers = asyncio.Queue()
    listener = SsdpSearchListener(
        callback=answers.put_nowait,
        search_target=RENDERER,
        source=("127.0.0.1", 0),
        target=(device.host, device.ports["ssdp"]),
    )
    await listener.async_start()
    try:
        listener.async_search()
        return await asyncio.wait_for(answers.get(), 20)
    finally:
        listener.async_stop()


@asynccontextmanager
async def subscribed(location):
    """The client, and a function that waits until its events have made a condition true."""
    requester, news = AiohttpRequester(), asyncio.Event()
    server = AiohttpNotifyServer(requester, source=("127.0.0.1", 0))
    await server.async_start_server()
    client = DmrDevice(await UpnpFactory(requester).async_create_device(location), server.event_handler)
    client.on_event = lambda *_: news.set()

    async def until(condition):
        while not condition():
            news.clear()
            await news.wait()

    try:
        await client.async_subscribe_services()
        yield client, lambda condition: asyncio.wait_for(until(condition), 20)
    finally:
        await client.async_unsubscribe_services()
        await server.async_stop_server()


@pytest.mark.parametrize(
    ("dump", "name", "volume"), [(None, "Kitchen speaker", 0.25), ("upnp", "Dummy TV", 0.03)]
)
async def test_client_searches_commands_and_listens(serve, dump, name, volume):
    needs.isolation()
    answer = await search(serve("upnp", dump))
    async with subscribed(answer["location"]) as (client, until):
        assert (client.name, answer["usn"]) == (name, f"{client.udn}::{RENDERER}")
        await until(
            lambda: client.volume_level == volume and client.transport_state and client.sink_protocol_info
        )
        await client.async_set_volume_level(0.5)
        await client.async_mute_volume(True)
        await until(lambda: client.volume_level == 0.5 and client.is_volume_muted)

        url, title = "http://127.0.0.1:1/a.mp3?x=1&y=2", 'Tom & "Jerry" <3'
        metadata = await client.construct_play_media_metadata(
            url, title, override_mime_type="audio/mpeg", override_dlna_features="*"
        )
        await client.async_set_transport_uri(url, title, metadata)
        await until(lambda: client.can_play and client.media_title)
        assert (client.current_track_uri, client.media_title) == (url, title)
        await client.async_play()
        await until(lambda: client.transport_state is TransportState.PLAYING)
        await client.async_seek_rel_time(timedelta(seconds=42))
        await client.async_update()
        assert (client.media_position, client.media_duration) == (42, 180)
        await client.async_subscribe_services()  # a renewal
        await client.async_pause()
        await until(lambda: client.transport_state is TransportState.PAUSED_PLAYBACK)
        await client.async_stop()
        await until(lambda: client.transport_state is TransportState.STOPPED)


async def test_client_polls_without_events(lan):
    speaker = lan.add("upnp", state={"RenderingControl": {"Volume": 70}})
    client = DmrDevice(
        await UpnpFactory(AiohttpRequester()).async_create_device(f"{speaker.url}/device.xml"), None
    )
    await client.async_update()
    assert (client.volume_level, client.transport_state) == (0.7, TransportState.NO_MEDIA_PRESENT)
    with pytest.raises(UpnpActionResponseError) as error:
        await (
            client.device.service_id("urn:upnp-org:serviceId:AVTransport")
            .action("Stop")
            .async_call(InstanceID=0)
        )
    assert error.value.error_code == 701


async def test_client_subscribes_again_after_a_reboot(lan):
    speaker = lan.add("upnp")
    async with subscribed(f"{speaker.url}/device.xml") as (client, until):
        await until(lambda: client.volume_level)
        speaker.reboot()
        await client.async_subscribe_services()
        speaker.state["RenderingControl"]["Volume"] = 9
        await until(lambda: client.volume_level == 0.09)
    assert speaker.state["subscriptions"] == {}


@pytest.mark.parametrize(("action", "code", "unmatched"), [("SetVolume", 402, 0), ("Explode", 401, 1)])
def test_errors_are_soap_faults(lan, action, code, unmatched):
    speaker = lan.add("upnp")
    lan.expect_unmatched()
    headers = {"SOAPAction": f'"urn:schemas-upnp-org:service:RenderingControl:1#{action}"'}
    body = "<a><DesiredVolume>101</DesiredVolume></a>"
    response = requests.post(f"{speaker.url}/upnp/control/RenderingControl1", body, headers=headers)
    assert (response.status_code, len(speaker.journal.unmatched)) == (500, unmatched)
    assert f"<errorCode>{code}</errorCode>" in response.text
